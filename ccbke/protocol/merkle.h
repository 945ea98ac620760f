/* The Merkle tree that lets a wave of nodes share one signature. An odd last hash moves up a level unchanged. */
#pragma once

#include "common.h"

enum {
    CCBKE_MAX_HEIGHT = 8
};

_Static_assert(CCBKE_MAX_WAVE == 1 << CCBKE_MAX_HEIGHT, "the tree must hold a whole wave");

/* Level after level, from the leaves to the root. */
struct ccbke_tree {
    size_t leaves;
    uint8_t hashes[2 * CCBKE_MAX_WAVE + CCBKE_MAX_HEIGHT][GRAPHENE_HASH_SIZE];
};

/* Fill in the leaves first; there must be at least one. Returns the root. */
const uint8_t *ccbke_tree_build(struct ccbke_tree *tree);

/* Returns a view of out. */
struct hermes_bytes ccbke_tree_path(const struct ccbke_tree *tree, size_t index,
                                    uint8_t out[CCBKE_MAX_HEIGHT * GRAPHENE_HASH_SIZE]);

/* Turns a leaf into the root that its path leads to. */
HERMES_MUST_USE hermes_status ccbke_tree_climb(uint8_t hash[GRAPHENE_HASH_SIZE], size_t index, size_t leaves,
                                               struct hermes_bytes path);
