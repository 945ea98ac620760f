/* One question on every route of a view at once, for the tools, which want each node's answer. */
#pragma once

#include "driver/wires.h"

struct branch {
    const struct route *route;
    struct link *link;
    struct request *request; /* NULL in a query, and until the link is open */
    uint64_t asked_us;
};

/* The routes on which a deadline has passed. They are not waited for again. */
struct silence {
    size_t count;
    struct route_id *routes;
};

void silence_clear(struct silence *silence);

struct fan_out {
    struct wires wires;
    struct links links;
    const struct view *view;
    struct silence *silence;
    struct branch *branches; /* by route */
    struct hermes_bytes message;
    uint64_t deadline_us;
    node_set done; /* nodes whose other addresses are not worth waiting for; the caller adds to it */
};

/* Sends the message to these nodes, or with an empty one asks them for the key's members. */
HERMES_MUST_USE hermes_status fan_out_start(struct fan_out *fan_out, const struct view *view, node_set nodes,
                                            struct silence *silence, struct hermes_bytes message, uint32_t deadline_ms);
void fan_out_free(struct fan_out *fan_out);

struct arrival {
    const struct route *route; /* NULL once none is left, or at the deadline */
    hermes_status status;      /* the thread's message gives the cause of a failure */
    bool answered;             /* true also of a node that is too busy */
    struct hermes_bytes reply; /* valid until the next call */
    uint64_t latency_us;       /* from request to reply */
};

HERMES_MUST_USE hermes_status fan_out_next(struct fan_out *fan_out, struct arrival *out);
