/* One try at an operation, with one member list. It is given up for a new one if a newer list turns up and is needed.
 *
 *   attempt.c   the loop
 *   choice.c    whom to ask, and when
 *   contacts.c  dialling, asking and reading replies
 *   queries.c   fetching the member list
 *   verdict.c   what the pool, the log and the caller learn from it
 *
 * All times are values of hermes_now_us. */
#pragma once

#include <threshold/certificate.h>

#include "pool.h"

/* Everything that a call holds while it waits is reachable from here, so that it can be abandoned. */
struct client_call {
    const struct client_key *key;
    const struct client_hooks *hooks;
    struct hermes_buffer operation; /* encoded */
    uint8_t *x;
    uint8_t *y;
    struct blinding *blinding;
    uint64_t started;
    uint64_t deadline;
    struct attempt *attempt; /* NULL outside call_run */
};

enum contact_state {
    CONTACT_UNUSED,
    CONTACT_DIALING,
    CONTACT_READY, /* connected, and held in reserve */
    CONTACT_ASKED,
    CONTACT_ANSWERED,
    CONTACT_FAILED,
};

/* One for each route. */
struct contact {
    const struct route *route;
    struct health health; /* as the attempt found it */
    uint64_t rank;
    enum contact_state state;
    struct link *link;
    bool probe;       /* only to see whether the node is back; nothing counts on it */
    bool has_failed;  /* in any round */
    uint64_t started; /* the dial or the request */
    uint64_t hedge_at;
    uint64_t redial_at; /* a kept link that is silent for this long is taken for dead */
    uint64_t handshake; /* how long that took; 0 on a kept link */

    struct link *query;
    bool queried;
};

enum outcome {
    OUTCOME_NONE,
    OUTCOME_UNREACHED, /* at every address that was tried */
    OUTCOME_REFUSED,
    OUTCOME_WRONG,
    OUTCOME_NO_SHARE,
    OUTCOME_PARTIAL,
};

/* One for each node: the last that was heard of it. */
struct answer {
    enum outcome outcome;
    bool settled; /* it is not to be asked again in this round, except for a newer sharing */
    hermes_status status;
    char problem[PROBLEM_SIZE];
    uint64_t roster_version;
    struct sharing_id floor;
    struct sharing_id sharing;
    node_set floors_tried; /* the nodes whose floors it has been asked for */
    unsigned redirections; /* how often a floor has been named to it in this round */
    bool own_floor_tried;
};

struct attempt {
    struct client_call *call;
    struct client_pool *pool;
    struct key_knowledge known;
    const struct view *view;
    uint64_t now;

    struct contact *contacts; /* best first */
    size_t contact_count;
    struct answer *answers;
    struct link **watched; /* room for each contact's link and query */
    struct pollfd *fds;    /* likewise */

    struct combiner *combiner;
    hermes_status combined; /* what it last said */
    bool has_partials;

    uint64_t fastest_handshake; /* 0 before the first */
    unsigned rounds;
    uint64_t next_round;
    uint64_t linger_until; /* for a member list, once the result is there */
    bool outdated;         /* the pool has a newer view by now */
};

/* Finds the call's y, such that y^e = x. */
HERMES_MUST_USE hermes_status call_run(struct client_call *call);

/* Gives the links back to the pool, and frees the rest. */
void attempt_free(struct attempt *attempt);

static inline struct answer *answer_of(const struct attempt *attempt, const struct contact *contact)
{
    return &attempt->answers[contact->route->node];
}

static inline bool contact_is_open(const struct contact *contact)
{
    return contact->state == CONTACT_DIALING || contact->state == CONTACT_ASKED;
}

static inline bool answer_has_floor(const struct answer *answer)
{
    return answer->outcome == OUTCOME_NO_SHARE || answer->outcome == OUTCOME_PARTIAL;
}

/* A fraction of the deadline that leaves time to try something else. */
static inline uint64_t call_patience(const struct client_call *call)
{
    return (call->deadline - call->started) / 4;
}

/* ---- choice.c ---- */

void choice_rank(struct attempt *attempt);
unsigned choice_missing(const struct attempt *attempt);
void choice_probe(struct attempt *attempt);

/* Whether enough contacts are open and on time to give a result. */
bool choice_is_covered(const struct attempt *attempt);

/* Asks and dials until that is so, if it can. */
void choice_engage(struct attempt *attempt);

/* Once nobody is left to ask: schedules or starts another round, if that may help. */
void choice_next_round(struct attempt *attempt);

/* ---- contacts.c ---- */

/* Leaves the contact ready if there is a kept link, and otherwise dialling or failed. */
void contact_open(struct attempt *attempt, struct contact *contact);

/* wanted may be NULL. */
void contact_ask(struct attempt *attempt, struct contact *contact, const struct sharing_id *wanted);

/* Acts on what has happened to its link. */
void contact_advance(struct attempt *attempt, struct contact *contact);

/* ---- queries.c ---- */

/* On a hint that this node has a newer member list. */
void query_on_hint(struct attempt *attempt, struct contact *contact);

/* When too few nodes answer. */
void query_everybody(struct attempt *attempt);
void query_advance(struct attempt *attempt, struct contact *contact);

/* ---- verdict.c ---- */

/* Tells the pool and the log. */
void verdict_record(struct attempt *attempt);

/* Sets the message. */
HERMES_MUST_USE hermes_status verdict_explain(const struct attempt *attempt);
