/* Requests that wait for the control thread. Each standing has a bounded lane of its own and the lanes take turns, so
 * neither guests nor a stolen client credential can keep a revocation out. It has no lock. */
#pragma once

#include "keyring.h"
#include "mailbox.h"

struct lane {
    struct letters waiting;
    size_t count; /* admitted and not yet released, whether waiting or not */
    size_t bytes;
};

struct lanes {
    struct lane by_standing[STANDINGS];
    size_t turn;
};

void lanes_init(struct lanes *lanes);

/* Claims room for a request, which is false if its lane is full. */
bool lanes_admit(struct lanes *lanes, enum standing standing, size_t size);
void lanes_release(struct lanes *lanes, enum standing standing, size_t size);

void lanes_push(struct lanes *lanes, enum standing standing, struct letter *request);

/* NULL if none waits. */
struct letter *lanes_pop(struct lanes *lanes);
