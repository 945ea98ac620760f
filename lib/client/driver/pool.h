/* The engine of a process, shared by its threads and coroutines. */
#pragma once

#include "engine/engine.h"

/* Holds the lock. In a forked child it first lets go of what was the parent's. */
struct engine *pool_enter(struct client_pool *pool);
void pool_leave(struct client_pool *pool);

/* Finds the result y for the input x. If the call is abandoned, `release(owned)` is to free the caller's own memory. */
struct errand {
    struct client_key *key;
    struct hermes_bytes operation;
    const uint8_t *x;
    uint8_t *y;
    const struct client_hooks *hooks;
    void (*release)(void *owned);
    void *owned;
};

HERMES_MUST_USE hermes_status pool_run(const struct errand *errand);
