/* Machine 0 of a cluster, taken out of its world, whose invariants hold only among peers that cannot forge.
 * It is given a run of steps, each sender (1) | kind (1) | message (field16), and the clock moves on between them.
 * Kind 0 is a request, and any other answers one of its open calls. The same steps always do the same. */
#pragma once

#include <hermes/reader.h>

#include "world.h"

enum {
    KIND_REQUEST = 0,
    SENDER_ADMIN = MACHINES,
    CALLS_MAX = 64
};

struct probe_call {
    struct node_call *call;
    struct channel_key to;
    struct hermes_buffer request;
};

struct probe {
    struct world *world;
    struct node *node;
    struct node_time now;
    unsigned events; /* a bit for each kind that it has reported */
    size_t call_count;
    struct probe_call calls[CALLS_MAX];
};

struct world *probe_world(void);
void probe_start(struct probe *probe, struct world *world);
void probe_stop(struct probe *probe);

/* Takes one step from `in`. */
void probe_step(struct probe *probe, struct hermes_reader *in, struct hermes_buffer *reply);

/* Returns the events. */
unsigned probe_run(struct world *world, struct hermes_bytes steps);
