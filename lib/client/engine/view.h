/* All that an operation needs to reach a key's nodes, worked out once for each member list. */
#pragma once

#include <hermes/flow.h>
#include <hermes/graphene_identity.h>
#include <keytype/combine.h>

#include "key_file/membership.h"

/* One way to one node. Health and links are kept by this. It has no padding, so memcmp compares it. */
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

static inline unsigned node_count_of(node_set nodes)
{
    return (unsigned)__builtin_popcountll(nodes);
}

/* The members of the newest roster. */
static inline node_set view_members(const struct view *view)
{
    return node_bit((unsigned)view->membership.roster->count) - 1;
}

/* The roster of a deleted key says zero, but its former nodes are still asked, in case it has been split again. */
static inline unsigned view_threshold(const struct view *view)
{
    return view->membership.roster->threshold > 2 ? view->membership.roster->threshold : 2;
}
