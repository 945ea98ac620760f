/* An attempt's ways to its nodes: dialling, asking, giving up, and fetching the member list. Whom to ask is for a
 * strategy to say. Times are in microseconds. */
#pragma once

#include "engine/attempt.h"

enum {
    SPARE_DIALS = 2
};

enum contact_state {
    CONTACT_UNUSED,
    CONTACT_DIALING,
    CONTACT_READY, /* connected, and held in reserve */
    CONTACT_ASKED,
    CONTACT_ANSWERED,
    CONTACT_FAILED,
    CONTACT_WRITTEN_OFF, /* its route is down, and has had its chance */
};

/* One for each route. */
struct contact {
    const struct route *route;
    struct health *health;
    uint64_t rank;
    enum contact_state state;
    struct link *link;
    struct request *request;
    bool probe;      /* only to see whether the node is back; nothing counts on it */
    bool has_failed; /* in any round */
    bool on_trial;
    uint64_t first_tried;
    uint64_t started;   /* the dial or the request */
    uint64_t delay;     /* after which it is late */
    uint64_t handshake; /* how long that took; 0 on a kept link */
    uint64_t failed_after;
    uint64_t queued; /* how long its request waited at the node; all the time allowed if it was turned away */
    unsigned ahead;  /* the requests that were pending on the route when it asked */

    struct link *query;
    bool queried;
};

struct attempt {
    const struct strategy *strategy;
    struct order *order;
    struct known_key *known;
    struct links *links;
    struct view *view;
    struct answers *answers;
    struct joint *joint; /* of JOINT_RUNS */
    node_set shunned;
    bool may_linger, begun;

    uint64_t now, started;
    uint64_t fastest_handshake; /* 0 before the first */
    unsigned rounds;
    uint64_t next_round;
    uint64_t linger_until; /* for a member list, once the result is there */
    uint64_t trial_ends;   /* 0 until it has joined one */
    bool began_trial;

    size_t count;
    struct contact contacts[]; /* best first */
};

/* NOLINTBEGIN(*-macro-parentheses) */
#define FOR_CONTACTS(contact, attempt) \
    for (__auto_type contact = (attempt)->contacts; contact < (attempt)->contacts + (attempt)->count; contact++)
/* NOLINTEND(*-macro-parentheses) */

static inline unsigned node_of(const struct contact *contact)
{
    return contact->route->node;
}

static inline const struct answer *answer_of(const struct attempt *attempt, const struct contact *contact)
{
    return &attempt->answers->of[node_of(contact)];
}

static inline bool is_open(const struct contact *contact)
{
    return contact->state == CONTACT_DIALING || contact->state == CONTACT_ASKED;
}

static inline bool is_shunned(const struct attempt *attempt, const struct contact *contact)
{
    return (attempt->shunned & node_bit(node_of(contact))) != 0;
}

static inline bool is_former(const struct attempt *attempt, const struct contact *contact)
{
    return attempt->view->nodes[node_of(contact)].former;
}

static inline bool is_down(const struct attempt *attempt, const struct contact *contact)
{
    return health_is_down(contact->health, attempt->order->allowed_us);
}

static inline bool is_outdated(const struct attempt *attempt)
{
    return attempt->view != attempt->known->view;
}

static inline uint64_t patience(const struct attempt *attempt)
{
    return order_patience_us(attempt->order);
}

/* ---- One contact ---- */

/* Leaves it ready if the process has an open link, and otherwise dialling, failed or written off. */
void contact_open(struct attempt *attempt, struct contact *contact);

/* Fills in the key and the patience. */
HERMES_MUST_USE hermes_status request_encode(struct hermes_buffer *out, const struct attempt *attempt,
                                             struct operate_request request);
void contact_ask(struct attempt *attempt, struct contact *contact, struct operate_request request);

enum contact_event {
    EVENT_NONE,
    EVENT_CONNECTED,
    EVENT_ANSWERED, /* the caller takes the request, and sets the state */
};

/* Acts on what has happened to its link. */
enum contact_event contact_advance(struct attempt *attempt, struct contact *contact);

uint64_t contact_late_at(const struct attempt *attempt, const struct contact *contact);

/* ---- All of them ---- */

HERMES_MUST_USE hermes_status contacts_rank(struct attempt *attempt);
void contacts_hang_up(struct attempt *attempt);

/* Too few nodes are up to do without the others. */
bool contacts_need_trial(const struct attempt *attempt);

/* Opens those that are down. False if it is not yet time to wait for them. */
bool contacts_begin_trial(struct attempt *attempt);

/* For when the others are not enough: a probe of a route that is down is waited for, if a trial is due. */
void contacts_count_on_probes(struct attempt *attempt);

/* Whether any is open and worth a wait. */
bool contacts_give_hope(const struct attempt *attempt);

/* Whether those that have failed should have another round, and its start. */
bool contacts_may_return(const struct attempt *attempt);
void contacts_plan_round(struct attempt *attempt);
void contacts_begin_round(struct attempt *attempt);

/* The soonest time at which one is late or is given up. */
uint64_t contacts_alarm(const struct attempt *attempt);

/* Tells the routes' health how the attempt went. */
void contacts_record(struct attempt *attempt, bool failed);

/* ---- The member list ---- */

/* On a hint that this node has a newer one. */
void query_on_hint(struct attempt *attempt, struct contact *contact);

/* When too few nodes answer. */
void query_everybody(struct attempt *attempt);
void queries_advance(struct attempt *attempt);
bool is_querying(const struct attempt *attempt);
