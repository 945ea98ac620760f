/* All that an operation needs to reach a key's nodes, worked out once for each member list. */
#pragma once

#include <hermes/flow.h>
#include <hermes/graphene_identity.h>
#include <threshold/combine.h>

#include "membership.h"

/* One way to one node. Health is kept, and links are pooled, by this. It has no padding, so memcmp compares it. */
struct route_id {
    struct identity node;
    struct hermes_address address;
    uint32_t key_size; /* a partial of a larger key takes much longer */
};

struct route {
    struct route_id id;
    unsigned node; /* position in the view */
};

struct view_node {
    struct member member;
    const struct graphene_record *record;
    bool former; /* not in the newest roster, but it may still hold a share or know the way on */
};

/* Immutable and counted. The members of the newest roster come first. */
struct view {
    atomic_uint references;
    struct membership membership;
    struct scheme *scheme;
    struct graphene_identity *identity;
    struct channel_key client;
    size_t node_count;
    struct view_node *nodes;
    size_t route_count;
    struct route *routes;
};

/* Former members are those of the floor's roster, of the previous view, which may be NULL, and of the file. */
HERMES_MUST_USE hermes_status view_new(struct view **out, const struct key_file *file,
                                       const struct membership *membership, const struct view *previous);
struct view *view_keep(struct view *view);
void view_release(struct view *view);
DEFINE_AUTO(struct view, view_release)

bool route_id_equal(const struct route_id *a, const struct route_id *b);

static inline node_set node_bit(unsigned node)
{
    return (node_set)1 << node;
}
