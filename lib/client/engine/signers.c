#include "engine/signers.h"

#include <sodium.h>

enum {
    SHUFFLES = 64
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

static void shuffle(struct candidates *candidates)
{
    uint16_t luck[COMBINER_NODES];

    randombytes_buf(luck, sizeof luck);
    for (unsigned i = 1; i < candidates->count; i++) {
        unsigned other = luck[i] % (i + 1);
        uint8_t node = candidates->nodes[i];

        candidates->nodes[i] = candidates->nodes[other];
        candidates->nodes[other] = node;
    }
}

/* Takes, again and again, the first of the candidates that add the least weight. */
static struct choice take_in_order(const struct candidates *candidates, unsigned threshold,
                                   const struct open_disputes *open)
{
    struct choice choice = {0};

    for (unsigned taken = 0; taken < threshold; taken++) {
        struct choice next = {0, UINT64_MAX};

        for (unsigned i = 0; i < candidates->count && next.weight > choice.weight; i++) {
            node_set with = choice.signers | node_bit(candidates->nodes[i]);
            uint64_t weight = with == choice.signers ? UINT64_MAX : weight_within(open, with);

            if (weight < next.weight)
                next = (struct choice){with, weight};
        }
        choice = next;
    }
    return choice;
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

    struct choice best = take_in_order(&candidates, threshold, &open);
    for (unsigned i = 0; i < SHUFFLES && best.weight > 0 && candidates.count > threshold; i++) {
        shuffle(&candidates);

        struct choice other = take_in_order(&candidates, threshold, &open);
        best = other.weight < best.weight ? other : best;
    }
    return best;
}
