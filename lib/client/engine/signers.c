#include "engine/signers.h"

enum {
    SETS_WEIGHED_MAX = 1024 /* every set, with up to twelve nodes */
};

void disputes_add(struct disputes *disputes, struct dispute dispute)
{
    struct dispute *place = disputes->all;

    for (struct dispute *old = disputes->all; old < disputes->all + DISPUTES_MAX; old++) {
        if (old->nodes == dispute.nodes && old->weight == dispute.weight) {
            dispute.until_us = old->until_us > dispute.until_us ? old->until_us : dispute.until_us;
            place = old;
            break;
        }
        place = old->until_us < place->until_us ? old : place;
    }
    *place = dispute;
}

void disputes_lift(struct disputes *disputes, node_set nodes, uint32_t weight)
{
    for (struct dispute *dispute = disputes->all; dispute < disputes->all + DISPUTES_MAX; dispute++) {
        if (dispute->nodes == nodes && dispute->weight == weight)
            *dispute = (struct dispute){0};
    }
}

void disputes_settle(struct disputes *disputes, node_set signers)
{
    for (struct dispute *dispute = disputes->all; dispute < disputes->all + DISPUTES_MAX; dispute++) {
        if ((dispute->nodes & ~signers) == 0)
            *dispute = (struct dispute){0};
    }
}

struct open_disputes {
    size_t count;
    const struct dispute *at[2 * DISPUTES_MAX];
};

static uint64_t weight_within(const struct open_disputes *open, node_set nodes)
{
    uint64_t weight = 0;

    for (size_t i = 0; i < open->count; i++)
        weight += (open->at[i]->nodes & ~nodes) == 0 ? open->at[i]->weight : 0;
    return weight;
}

static unsigned disputes_of(const struct open_disputes *open, unsigned node)
{
    unsigned count = 0;

    for (size_t i = 0; i < open->count; i++)
        count += (open->at[i]->nodes & node_bit(node)) != 0;
    return count;
}

/* A faulty node is in every dispute that it causes, so those in the fewest go first. Equals keep their order. */
static void sort_by_disputes(struct candidates *candidates, const struct open_disputes *open)
{
    for (unsigned i = 1; i < candidates->count; i++) {
        uint8_t node = candidates->nodes[i];
        unsigned at = i;

        for (; at > 0 && disputes_of(open, candidates->nodes[at - 1]) > disputes_of(open, node); at--)
            candidates->nodes[at] = candidates->nodes[at - 1];
        candidates->nodes[at] = node;
    }
}

static node_set nodes_at(const struct candidates *candidates, uint64_t places)
{
    node_set nodes = 0;

    for (; places; places &= places - 1)
        nodes |= node_bit(candidates->nodes[__builtin_ctzll(places)]);
    return nodes;
}

/* The next higher number with as many bits set, so sets of better candidates come first. */
static uint64_t next_places(uint64_t places)
{
    uint64_t carried = places + (places & -places);

    return carried | ((places ^ carried) >> 2 >> __builtin_ctzll(places));
}

struct choice choose_signers(struct candidates candidates, unsigned threshold, const struct disputes *const lists[2],
                             uint64_t now_us)
{
    struct open_disputes open = {0};

    if (candidates.count < threshold)
        return (struct choice){0};
    for (size_t i = 0; i < COUNT_OF(open.at); i++) {
        const struct dispute *dispute = &lists[i / DISPUTES_MAX]->all[i % DISPUTES_MAX];

        if (dispute->until_us > now_us)
            open.at[open.count++] = dispute;
    }
    sort_by_disputes(&candidates, &open);

    struct choice best = {0, UINT64_MAX};
    uint64_t places = ((uint64_t)1 << threshold) - 1;
    for (unsigned i = 0; i < SETS_WEIGHED_MAX && best.weight > 0 && places >> candidates.count == 0; i++) {
        node_set nodes = nodes_at(&candidates, places);
        uint64_t weight = weight_within(&open, nodes);

        best = weight < best.weight ? (struct choice){nodes, weight} : best;
        places = next_places(places);
    }
    return best;
}
