#include "network/lobby.h"

#include <string.h>
#include <sys/param.h>

#include <hermes/clock.h>

#include "process.h"
#include "report/counters.h"

enum {
    IPV6_NETWORK_SIZE = 8
};

struct visitor {
    TAILQ_ENTRY(visitor) link;
    struct graphene_session *session;
    struct channel_key peer;
    enum standing standing; /* as which it is seated */
    bool has_place;
    uint64_t since_ms;
};

struct lobby {
    const struct keyring *keyring;
    struct event *review;
    size_t free_places;
    size_t seats_each; /* for each admin or node */
    size_t guest_count;
    TAILQ_HEAD(, visitor) seated[STANDINGS]; /* oldest first */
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

struct lobby *lobby_new(struct event_base *base, const struct keyring *keyring, size_t max_sessions)
{
    struct lobby *lobby = NEW(struct lobby);

    lobby->keyring = keyring;
    lobby->review = or_exit(event_new(base, -1, 0, on_review, lobby));
    lobby->free_places = max_sessions - max_sessions / 4;
    lobby->seats_each = MIN(max_sessions / 8, CLUSTER_SEATS_MAX);
    for (size_t i = 0; i < STANDINGS; i++)
        TAILQ_INIT(&lobby->seated[i]);
    return lobby;
}

void lobby_free(struct lobby *lobby)
{
    if (lobby)
        event_free(lobby->review);
    free(lobby);
}

static size_t cluster_seats_of(const struct lobby *lobby, const struct channel_key *peer)
{
    const struct visitor *visitor;
    size_t seats = 0;

    TAILQ_FOREACH (visitor, &lobby->seated[STANDING_CLUSTER], link)
        seats += channel_key_equal(&visitor->peer, peer);
    return seats;
}

/* A node may be in an attacker's hands, so its sessions beyond a fair number count as guests. */
static enum standing due_seat(const struct lobby *lobby, const struct visitor *visitor)
{
    enum standing standing = keyring_standing(lobby->keyring, &visitor->peer);
    bool rising = standing == STANDING_CLUSTER && visitor->standing != STANDING_CLUSTER;

    return rising && cluster_seats_of(lobby, &visitor->peer) >= lobby->seats_each ? STANDING_GUEST : standing;
}

static void seat(struct lobby *lobby, struct visitor *visitor, enum standing standing)
{
    visitor->standing = standing;
    visitor->since_ms = hermes_now_ms();
    counters.sessions[standing]++;
    graphene_session_set_frame_limit(visitor->session,
                                     standing == STANDING_CLIENT ? CLIENT_FRAME_LIMIT : OBJECTS_FRAME_LIMIT);
    TAILQ_INSERT_TAIL(&lobby->seated[standing], visitor, link);

    /* No session may be ended during an admission. */
    if (standing == STANDING_GUEST && ++lobby->guest_count > GUESTS_MAX)
        event_active(lobby->review, 0, 0);
}

static void unseat(struct lobby *lobby, struct visitor *visitor)
{
    counters.sessions[visitor->standing]--;
    TAILQ_REMOVE(&lobby->seated[visitor->standing], visitor, link);
    lobby->guest_count -= visitor->standing == STANDING_GUEST;
    lobby->free_places += visitor->has_place;
    visitor->has_place = false;
}

void lobby_enter(struct lobby *lobby, struct graphene_session *session)
{
    struct visitor *visitor = NEW(struct visitor);

    *visitor = (struct visitor){.session = session, .peer = session_peer(session), .standing = STANDING_GUEST};
    graphene_session_set_data(session, visitor);
    seat(lobby, visitor, due_seat(lobby, visitor));
    if (keyring_standing(lobby->keyring, &visitor->peer) == STANDING_GUEST) /* anybody can finish a handshake */
        graphene_session_charge(session);
}

void lobby_leave(struct lobby *lobby, struct graphene_session *session)
{
    struct visitor *visitor = graphene_session_data(session);

    if (!visitor)
        return;
    graphene_session_set_data(session, NULL);
    unseat(lobby, visitor);
    free(visitor);
}

static void reseat(struct lobby *lobby, struct visitor *visitor)
{
    enum standing standing = due_seat(lobby, visitor);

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
    return keyring_standing(lobby->keyring, &visitor->peer);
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

    for (struct visitor *guest = TAILQ_FIRST(&lobby->seated[STANDING_GUEST]); guest; guest = TAILQ_NEXT(guest, link)) {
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

    for (struct visitor *guest = TAILQ_FIRST(&lobby->seated[STANDING_GUEST]); guest; guest = next) {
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

static void review_known(struct lobby *lobby, enum standing standing)
{
    for (struct visitor *visitor = TAILQ_FIRST(&lobby->seated[standing]), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, link);
        reseat(lobby, visitor);
        if (visitor->standing == STANDING_GUEST && lobby->guest_count > GUESTS_MAX)
            show_out(lobby, visitor);
    }
}

void lobby_sweep(struct lobby *lobby)
{
    review_known(lobby, STANDING_CLUSTER);
    review_known(lobby, STANDING_CLIENT);
    lobby_review(lobby);
}
