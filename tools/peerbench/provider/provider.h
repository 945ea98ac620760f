/* The provider: serves members on one thread, and runs each round on a thread of its own. */
#pragma once

#include "common/wire.h"

/* Nothing is copied. */
struct provider_options {
    const struct identity *identity;
    const char *database;
    struct hermes_address address;
    uint64_t gather_ms; /* how long a round waits for its last members */
    uint64_t step_ms;   /* how long a step waits for its last answer */
    bool quiet;

    /* For experiments; leave them zero. */
    uint16_t least_contributors;
    bool sequential; /* ask one member at a time */
    struct paillier_layout layout;
};

struct provider;

HERMES_MUST_USE hermes_status provider_start(struct provider **out, const struct provider_options *options);
const struct hermes_address *provider_address(const struct provider *provider);

/* Calls its rounds off. Those that have reached AGREE go on when the members find it running again. */
void provider_stop(struct provider *provider);
DEFINE_AUTO(struct provider, provider_stop)
