/* How an attempt gets enough partials, which depends on how the key's nodes work together. */
#pragma once

#include "engine/contacts.h"

struct strategy {
    hermes_status (*prepare)(struct attempt *attempt);

    /* Before the first news, unless the attempt begins with a trial. */
    void (*begin)(struct attempt *attempt);
    void (*take_news)(struct attempt *attempt);

    /* Whether enough is under way, and on time, to give a result. */
    bool (*is_covered)(const struct attempt *attempt);

    /* Sends what is to be sent. Returns false if there is nothing left to wait for. */
    bool (*press_on)(struct attempt *attempt);
    hermes_status (*combine)(struct attempt *attempt, uint8_t *y, uint64_t until_ms);

    /* For what it has beyond the contacts. Each may be NULL. */
    uint64_t (*alarm)(const struct attempt *attempt);
    void (*conclude)(struct attempt *attempt);
    void (*release)(struct attempt *attempt);
};

/* Any k partials of one sharing combine. */
extern const struct strategy INDEPENDENT_PARTIALS;

/* The k signers are named first. */
extern const struct strategy JOINT_RUNS;
