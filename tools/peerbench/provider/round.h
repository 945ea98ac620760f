/* A round: gathers one peer group for one period, and runs the protocol until a result is stored. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "provider/mailroom.h"
#include "provider/provider.h"
#include "provider/store.h"

struct round {
    struct round *next;
    const struct provider_options *options;
    struct stored_kpi kpi;
    struct run_key key;
    uint8_t opener[KEY_SIZE]; /* the member whose poll began it */
    struct paillier_threshold *threshold_key;
    size_t least; /* contributors */
    int wake_fd;

    struct mailroom *room;
    pthread_t thread;
    bool started;
    atomic_bool ended;
    bool failed;
};

/* Starts a round whose fields from options to opener, and wake_fd, are set. The others are zero. */
HERMES_MUST_USE hermes_status round_start(struct round *round, struct database *store, const struct roll *roll);

/* Calls it off, waits for its thread and frees it. */
void round_free(struct round *round);
DEFINE_AUTO(struct round, round_free)
