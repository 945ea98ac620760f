#include "network/session_limits.h"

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
    enum standing standing; /* as which it is counted */
    bool has_place;
    uint64_t since_ms;
};

struct session_limits {
    const struct keyring *keyring;
    struct event *review;
    size_t free_places;
    size_t sessions_each; /* for each admin or node */
    size_t guest_count;
    TAILQ_HEAD(, visitor) visitors[STANDINGS]; /* oldest first */
};

struct channel_key session_peer(const struct graphene_session *session)
{
    struct channel_key key;

    memcpy(key.bytes, graphene_session_dh_key(session).data, sizeof key.bytes);
    return key;
}

static void on_review(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *limits)
{
    session_limits_review(limits);
}

struct session_limits *session_limits_new(struct event_base *base, const struct keyring *keyring, size_t max_sessions)
{
    struct session_limits *limits = NEW(struct session_limits);

    limits->keyring = keyring;
    limits->review = or_exit(event_new(base, -1, 0, on_review, limits));
    limits->free_places = max_sessions - max_sessions / 4;
    limits->sessions_each = MIN(max_sessions / 8, CLUSTER_SESSIONS_MAX);
    for (size_t i = 0; i < STANDINGS; i++)
        TAILQ_INIT(&limits->visitors[i]);
    return limits;
}

void session_limits_free(struct session_limits *limits)
{
    if (limits)
        event_free(limits->review);
    free(limits);
}

static size_t cluster_sessions_of(const struct session_limits *limits, const struct channel_key *peer)
{
    const struct visitor *visitor;
    size_t sessions = 0;

    TAILQ_FOREACH (visitor, &limits->visitors[STANDING_CLUSTER], link)
        sessions += channel_key_equal(&visitor->peer, peer);
    return sessions;
}

/* A node may be in an attacker's hands, so its sessions beyond a fair number count as guests. */
static enum standing due_standing(const struct session_limits *limits, const struct visitor *visitor)
{
    enum standing standing = keyring_standing(limits->keyring, &visitor->peer);
    bool rising = standing == STANDING_CLUSTER && visitor->standing != STANDING_CLUSTER;

    return rising && cluster_sessions_of(limits, &visitor->peer) >= limits->sessions_each ? STANDING_GUEST : standing;
}

static void count_in(struct session_limits *limits, struct visitor *visitor, enum standing standing)
{
    visitor->standing = standing;
    visitor->since_ms = hermes_now_ms();
    counters.sessions[standing]++;
    graphene_session_set_frame_limit(visitor->session,
                                     standing == STANDING_CLIENT ? CLIENT_FRAME_LIMIT : OBJECTS_FRAME_LIMIT);
    TAILQ_INSERT_TAIL(&limits->visitors[standing], visitor, link);

    /* No session may be ended during an admission. */
    if (standing == STANDING_GUEST && ++limits->guest_count > GUESTS_MAX)
        event_active(limits->review, 0, 0);
}

static void count_out(struct session_limits *limits, struct visitor *visitor)
{
    counters.sessions[visitor->standing]--;
    TAILQ_REMOVE(&limits->visitors[visitor->standing], visitor, link);
    limits->guest_count -= visitor->standing == STANDING_GUEST;
    limits->free_places += visitor->has_place;
    visitor->has_place = false;
}

void session_limits_enter(struct session_limits *limits, struct graphene_session *session)
{
    struct visitor *visitor = NEW(struct visitor);

    *visitor = (struct visitor){.session = session, .peer = session_peer(session), .standing = STANDING_GUEST};
    graphene_session_set_data(session, visitor);
    count_in(limits, visitor, due_standing(limits, visitor));
    if (keyring_standing(limits->keyring, &visitor->peer) == STANDING_GUEST) /* anybody can finish a handshake */
        graphene_session_charge(session);
}

void session_limits_leave(struct session_limits *limits, struct graphene_session *session)
{
    struct visitor *visitor = graphene_session_data(session);

    if (!visitor)
        return;
    graphene_session_set_data(session, NULL);
    count_out(limits, visitor);
    free(visitor);
}

static void recount(struct session_limits *limits, struct visitor *visitor)
{
    enum standing standing = due_standing(limits, visitor);

    if (standing != visitor->standing) {
        count_out(limits, visitor);
        count_in(limits, visitor, standing);
    }
}

/* Only a request earns a place, because the first message of a handshake can be replayed. */
enum standing session_limits_judge(struct session_limits *limits, struct graphene_session *session)
{
    struct visitor *visitor = graphene_session_data(session);

    if (!visitor)
        return STANDING_GUEST;
    recount(limits, visitor);
    if (visitor->standing == STANDING_CLIENT && !visitor->has_place && limits->free_places > 0) {
        visitor->has_place = true;
        limits->free_places--;
    }
    if (visitor->standing == STANDING_CLUSTER || visitor->has_place)
        graphene_session_keep(session);
    return keyring_standing(limits->keyring, &visitor->peer);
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
static struct visitor *least_welcome(const struct session_limits *limits)
{
    struct visitor *choice = NULL;
    size_t most = 0;

    for (struct visitor *guest = TAILQ_FIRST(&limits->visitors[STANDING_GUEST]); guest;
         guest = TAILQ_NEXT(guest, link)) {
        size_t alike = 0;
        for (const struct visitor *other = guest; other; other = TAILQ_NEXT(other, link))
            alike += same_source(guest, other);
        if (alike > most) {
            most = alike;
            choice = guest;
        }
        if (2 * most > limits->guest_count)
            break;
    }
    return choice;
}

static void show_out(struct session_limits *limits, struct visitor *guest)
{
    struct graphene_session *session = guest->session;

    session_limits_leave(limits, session);
    graphene_session_end(session);
}

void session_limits_review(struct session_limits *limits)
{
    uint64_t now = hermes_now_ms();
    struct visitor *next = NULL;

    for (struct visitor *guest = TAILQ_FIRST(&limits->visitors[STANDING_GUEST]); guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        recount(limits, guest);
        if (guest->standing == STANDING_GUEST && guest->since_ms + GUEST_LIFETIME_MS < now)
            show_out(limits, guest);
    }
    while (limits->guest_count > GUESTS_MAX) {
        show_out(limits, least_welcome(limits));
        count(&counters.shed[SHED_GUEST]);
    }
}

static void review_known(struct session_limits *limits, enum standing standing)
{
    for (struct visitor *visitor = TAILQ_FIRST(&limits->visitors[standing]), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, link);
        recount(limits, visitor);
        if (visitor->standing == STANDING_GUEST && limits->guest_count > GUESTS_MAX)
            show_out(limits, visitor);
    }
}

void session_limits_sweep(struct session_limits *limits)
{
    review_known(limits, STANDING_CLUSTER);
    review_known(limits, STANDING_CLIENT);
    session_limits_review(limits);
}
