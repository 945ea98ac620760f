/* The random choices of the comparison. */
#pragma once

#include <hermes/paillier_compare.h>

#include "key.h"

DEFINE_AUTO(struct paillier_comparer, paillier_comparer_free)

struct blinding {
    struct number factor; /* r */
    struct number offset; /* r' */
};

struct blinding paillier_draw_blinding(struct workspace *space, size_t longest_bits);

/* Fills order with 0 to count - 1, in random order. */
void paillier_draw_permutation(uint32_t *order, size_t count);
