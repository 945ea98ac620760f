/* All private operations of a process, as one state machine. It has no clock, no lock and no socket: the driver tells
 * it the time, and a transport carries its links.
 *
 * Whoever runs it advances every call. Only the arithmetic is left to a call's owner, who can do that unlocked. */
#pragma once

#include "engine/attempt.h"

enum call_state {
    CALL_QUEUED,    /* its key has as many calls with the nodes as they can take */
    CALL_WAITING,   /* for the nodes */
    CALL_COMBINING, /* for its owner: call_combine, and then engine_resume */
    CALL_ENDED,
};

struct call {
    enum call_state state;
    uint64_t alarm_us; /* when its owner must attend to it at the latest; 0 for now */

    /* Once it has ended. */
    hermes_status status;
    struct hermes_buffer problem;
    struct hermes_buffer notices; /* see attempt_conclude */

    TAILQ_ENTRY(call) entry;
    struct order order;
    struct known_key *known;
    struct attempt *attempt;
    bool has_place; /* in its key's window */
};

struct engine {
    struct links links;
    struct known_key *keys;
    TAILQ_HEAD(, call) admitted;
    void (*alarm_set)(struct call *call);
};

void engine_init(struct engine *engine, struct transport *transport, void (*alarm_set)(struct call *call));

/* No call may be under way. */
void engine_free(struct engine *engine);

/* The time of the transport's events, and of whatever is done next. */
void engine_set_time(struct engine *engine, uint64_t now_us);

/* Starts a zeroed call. `operation` and `x` must last until it has ended. */
void engine_begin(struct engine *engine, struct call *call, struct client_key *key, struct hermes_bytes operation,
                  const uint8_t *x);

/* Advances every call that has news, or whose alarm is due. `own`, which may be NULL, is that of whoever runs it. */
void engine_run(struct engine *engine, struct call *own);

/* Needs no lock. y holds the result if the call then ends well. The search stops at a time of hermes_now_ms. */
void call_combine(struct call *call, uint8_t *y, uint64_t until_ms);
void engine_resume(struct engine *engine, struct call *call);

/* Ends a call, unless it has ended, with the thread's message. */
void engine_abort(struct engine *engine, struct call *call, hermes_status status);

/* For a call that has ended: sets the thread's message. */
HERMES_MUST_USE hermes_status call_outcome(const struct call *call);
void call_free(struct call *call);
