/* Which k nodes to name for a joint run. One faulty signer spoils a run, and often nobody can tell which. So all that
 * is kept are disputes: sets of nodes that have not worked together. */
#pragma once

#include "engine/view.h"

enum {
    DISPUTES_MAX = 64
};

/* Start from zero. When it is full, a new dispute replaces the one that ends first. */
struct disputes {
    struct dispute {
        node_set nodes;
        uint64_t until_us;
        uint32_t weight;
    } all[DISPUTES_MAX];
};

void disputes_add(struct disputes *disputes, struct dispute dispute);

void disputes_lift(struct disputes *disputes, node_set nodes, uint32_t weight);

/* These nodes have signed together. */
void disputes_settle(struct disputes *disputes, node_set signers);

struct candidates {
    unsigned count;
    uint8_t nodes[INDEX_MAX]; /* members of one roster, best first */
};

struct choice {
    node_set signers; /* none if there are too few candidates */
    uint64_t weight;  /* of the disputes among them */
};

/* Looks for the set with the least weight, by the disputes of both lists that have not ended. */
struct choice choose_signers(struct candidates candidates, unsigned threshold, const struct disputes *const lists[2],
                             uint64_t now_us);
