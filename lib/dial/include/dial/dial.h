/* Graphene as the cluster speaks it. Providers, nodes and admins all reach a node through here. */
#pragma once

#include <cluster/identity.h>
#include <hermes/graphene_client.h>

HERMES_MUST_USE hermes_status dial_identity_new(struct graphene_identity **out, const struct secret_identity *self);

struct dial {
    struct graphene_identity *self;
    const struct identity *node; /* which whoever answers must prove */
    const struct hermes_address *addresses;
    size_t address_count;
    size_t frame_limit; /* 0 for Graphene's default */
};

/* Both make a client, which connects at its first request. The second is for plain queries, where nobody is proved. */
HERMES_MUST_USE hermes_status dial_node(struct graphene_client **out, struct dial dial);
HERMES_MUST_USE hermes_status dial_for_queries(struct graphene_client **out, const struct hermes_address *address);
