/* One try at an operation with one member list: whom to dial, whom to ask, and when to stop waiting. */
#pragma once

#include "engine/known_key.h"
#include "engine/links.h"

/* What is to be done, and by when. It must outlive the attempt. */
struct order {
    struct hermes_bytes operation; /* encoded */
    const uint8_t *x;              /* see operation_input */
    uint64_t allowed_us;           /* for the whole operation */
    uint64_t deadline_us;
    bool news; /* something has happened that the attempt has not seen yet */
};

/* A fraction of the time allowed that leaves enough to try something else. */
static inline uint64_t order_patience_us(const struct order *order)
{
    return order->allowed_us / 4;
}

enum progress {
    PROGRESS_WAITING,   /* for news, or for the alarm */
    PROGRESS_COMBINING, /* attempt_combine comes next */
    PROGRESS_OUTDATED,  /* a newer member list has turned up, and is needed */
    PROGRESS_ENDED,
};

struct attempt;

HERMES_MUST_USE hermes_status attempt_new(struct attempt **out, struct order *order, struct known_key *known,
                                          struct links *links);
void attempt_free(struct attempt *attempt); /* accepts NULL */

/* Acts on what has happened, as of the links' time. */
enum progress attempt_advance(struct attempt *attempt);

/* When to advance even if no node stirs. */
uint64_t attempt_alarm_us(const struct attempt *attempt);

/* As answers_combine. It touches nothing that other attempts share. */
HERMES_MUST_USE hermes_status attempt_combine(struct attempt *attempt, uint8_t *y, uint64_t until_ms);

/* Passes on what the attempt has taught, and says why if it has no result. Appends lines for the log, each with its
 * terminating zero. */
HERMES_MUST_USE hermes_status attempt_conclude(struct attempt *attempt, struct hermes_buffer *notices);
