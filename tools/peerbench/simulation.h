/* An authority, a provider and a thread for each member in one process, speaking the real protocol over loopback. */
#pragma once

#include <hermes/paillier_protocol.h>

struct simulation {
    struct paillier_kpi kpi; /* yearly */
    const int64_t *values;
    size_t count;
    bool show_progress;

    /* For experiments; leave them zero. */
    uint16_t least_contributors;
    bool sequential;
    struct paillier_layout layout;
    unsigned delay_ms; /* added to each round trip */
};

struct simulation_result {
    struct paillier_summary summary; /* as fetched and verified by a member */
    uint64_t requests;               /* that members answered */
    uint64_t request_bytes;
};

HERMES_MUST_USE hermes_status simulate(const struct simulation *simulation, struct simulation_result *result);
