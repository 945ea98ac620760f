#include "network/lobby.h"

#include <string.h>

#include <hermes/clock.h>

#include "process.h"
#include "report/counters.h"

enum {
    IPV6_NETWORK_SIZE = 8
};

struct visitor {
    TAILQ_ENTRY(visitor) link; /* among the guests */
    struct graphene_session *session;
    enum standing standing;
    bool has_place;
    uint64_t since_ms;
};

struct lobby {
    const struct keyring *keyring;
    struct event *review;
    size_t free_places;
    size_t guest_count;
    TAILQ_HEAD(, visitor) guests; /* oldest first */
};

struct channel_key session_peer(const struct graphene_session *session)
{
    struct channel_key key;

    memcpy(key.bytes, graphene_session_dh_key(session).data, sizeof key.bytes);
    return key;
}

static void on_review(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *lobby)
{
    lobby_review(lobby);
}

struct lobby *lobby_new(struct event_base *base, const struct keyring *keyring, size_t client_places)
{
    struct lobby *lobby = NEW(struct lobby);

    lobby->keyring = keyring;
    lobby->review = or_exit(event_new(base, -1, 0, on_review, lobby));
    lobby->free_places = client_places;
    TAILQ_INIT(&lobby->guests);
    return lobby;
}

void lobby_free(struct lobby *lobby)
{
    if (lobby)
        event_free(lobby->review);
    free(lobby);
}

static enum standing standing_now(const struct lobby *lobby, const struct graphene_session *session)
{
    struct channel_key peer = session_peer(session);

    return keyring_standing(lobby->keyring, &peer);
}

static void seat(struct lobby *lobby, struct visitor *visitor, enum standing standing)
{
    static const size_t frame_limits[STANDINGS] = {
        [STANDING_CLUSTER] = GRAPHENE_FRAME_LIMIT,
        [STANDING_CLIENT] = CLIENT_FRAME_LIMIT,
        [STANDING_GUEST] = GUEST_FRAME_LIMIT,
    };

    visitor->standing = standing;
    counters.sessions[standing]++;
    graphene_session_set_frame_limit(visitor->session, frame_limits[standing]);
    if (standing != STANDING_GUEST)
        return;
    visitor->since_ms = hermes_now_ms();
    TAILQ_INSERT_TAIL(&lobby->guests, visitor, link);
    if (++lobby->guest_count > GUESTS_MAX) /* no session may be ended during an admission */
        event_active(lobby->review, 0, 0);
}

static void unseat(struct lobby *lobby, struct visitor *visitor)
{
    counters.sessions[visitor->standing]--;
    if (visitor->standing == STANDING_GUEST) {
        TAILQ_REMOVE(&lobby->guests, visitor, link);
        lobby->guest_count--;
    }
}

void lobby_enter(struct lobby *lobby, struct graphene_session *session)
{
    struct visitor *visitor = NEW(struct visitor);

    visitor->session = session;
    graphene_session_set_data(session, visitor);
    seat(lobby, visitor, standing_now(lobby, session));
}

void lobby_leave(struct lobby *lobby, struct graphene_session *session)
{
    struct visitor *visitor = graphene_session_data(session);

    if (!visitor)
        return;
    graphene_session_set_data(session, NULL);
    unseat(lobby, visitor);
    lobby->free_places += visitor->has_place;
    free(visitor);
}

static void reseat(struct lobby *lobby, struct visitor *visitor)
{
    enum standing standing = standing_now(lobby, visitor->session);

    if (standing != visitor->standing) {
        unseat(lobby, visitor);
        seat(lobby, visitor, standing);
    }
}

/* Only a request earns a place, because the first message of a handshake can be replayed. */
enum standing lobby_judge(struct lobby *lobby, struct graphene_session *session)
{
    struct visitor *visitor = graphene_session_data(session);

    if (!visitor)
        return STANDING_GUEST;
    reseat(lobby, visitor);
    if (visitor->standing == STANDING_CLIENT && !visitor->has_place && lobby->free_places > 0) {
        visitor->has_place = true;
        lobby->free_places--;
    }
    if (visitor->standing == STANDING_CLUSTER || visitor->has_place)
        graphene_session_keep(session);
    return visitor->standing;
}

static bool same_source(const struct visitor *first, const struct visitor *second)
{
    const struct hermes_address *a = graphene_session_address(first->session);
    const struct hermes_address *b = graphene_session_address(second->session);

    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_INET)
        return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    size_t size = IN6_IS_ADDR_V4MAPPED(&a->v6.sin6_addr) ? sizeof a->v6.sin6_addr : IPV6_NETWORK_SIZE;
    return memcmp(&a->v6.sin6_addr, &b->v6.sin6_addr, size) == 0;
}

/* The oldest guest from the source that has most, so that a flood from one place pushes out only itself. */
static struct visitor *least_welcome(const struct lobby *lobby)
{
    struct visitor *choice = NULL;
    size_t most = 0;

    for (struct visitor *guest = TAILQ_FIRST(&lobby->guests); guest; guest = TAILQ_NEXT(guest, link)) {
        size_t alike = 0;
        for (const struct visitor *other = guest; other; other = TAILQ_NEXT(other, link))
            alike += same_source(guest, other);
        if (alike > most) {
            most = alike;
            choice = guest;
        }
        if (2 * most > lobby->guest_count)
            break;
    }
    return choice;
}

static void show_out(struct lobby *lobby, struct visitor *guest)
{
    struct graphene_session *session = guest->session;

    lobby_leave(lobby, session);
    graphene_session_end(session);
}

void lobby_review(struct lobby *lobby)
{
    uint64_t now = hermes_now_ms();
    struct visitor *next = NULL;

    for (struct visitor *guest = TAILQ_FIRST(&lobby->guests); guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        reseat(lobby, guest);
        if (guest->standing == STANDING_GUEST && guest->since_ms + GUEST_LIFETIME_MS < now)
            show_out(lobby, guest);
    }
    while (lobby->guest_count > GUESTS_MAX) {
        show_out(lobby, least_welcome(lobby));
        count(&counters.shed[SHED_GUEST]);
    }
}
