/* The base oblivious transfers of a pairing, in one direction: Masny and Rindal's, on ristretto255. Bob ends with two
 * seeds for each column. Alice ends with the one that her bit of Delta chose, and Bob does not learn which. */
#pragma once

#include "derive.h"

enum {
    COLUMNS = 8 * BLOCK_SIZE,
    ELEMENT_SIZE = 32,
};

struct base_offer {
    uint8_t nonce[DERIVED_SIZE];
    uint8_t points[COLUMNS][2][ELEMENT_SIZE];
};

struct base_answer {
    uint8_t points[COLUMNS][2][ELEMENT_SIZE];
};

/* What Alice keeps between her offer and the answer. */
struct base_chooser {
    uint8_t context[DERIVED_SIZE];
    uint8_t delta[BLOCK_SIZE];
    uint8_t exponents[COLUMNS][ELEMENT_SIZE];
};

struct alice_seeds {
    uint8_t delta[BLOCK_SIZE];
    uint8_t chosen[COLUMNS][BLOCK_SIZE];
};

struct bob_seeds {
    uint8_t both[COLUMNS][2][BLOCK_SIZE];
};

/* Bits count from the lowest of the first byte. */
static inline ct_mask bit_mask(const uint8_t *bits, size_t index)
{
    return ct_opaque(0 - (uint64_t)(bits[index / 8] >> index % 8 & 1));
}

/* `direction` names the sharing, Alice and Bob. All randomness comes from `seed`. */
HERMES_MUST_USE hermes_status base_transfer_offer(struct base_chooser *chooser, struct base_offer *offer,
                                                  const uint8_t direction[DERIVED_SIZE],
                                                  const uint8_t seed[DERIVED_SIZE]);
HERMES_MUST_USE hermes_status base_transfer_answer(struct bob_seeds *seeds, struct base_answer *answer,
                                                   const uint8_t direction[DERIVED_SIZE],
                                                   const uint8_t seed[DERIVED_SIZE], const struct base_offer *offer);
HERMES_MUST_USE hermes_status base_transfer_finish(struct alice_seeds *seeds, const struct base_chooser *chooser,
                                                   const struct base_answer *answer);
