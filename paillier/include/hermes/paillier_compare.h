/* The blinded comparison: a party without the key compares ciphertexts, and the key's holder learns the signs.
 *
 * For a difference d it sends r d + r', where the length of r is random and 0 <= r' < r. This is not zero knowledge:
 * the length of the result says a little about the length of d. Several results share one plaintext, in slots. */
#pragma once

#include <hermes/paillier.h>

HERMES_BEGIN_API

enum {
    PAILLIER_COMPARE_BITS = 58, /* the values are different from each other, and below 2^58 */
    PAILLIER_SHORTEST_BLINDING = 32,
    PAILLIER_DEFAULT_BLINDING = 452
};

struct paillier_layout {
    uint16_t blinding_bits; /* the longest r */
    uint8_t slots;          /* comparisons a ciphertext */
};

/* As many slots as fit a key of this size. */
struct paillier_layout paillier_layout_packed(unsigned key_bits, uint16_t blinding_bits);

HERMES_MUST_USE hermes_status paillier_layout_check(struct paillier_layout layout, unsigned key_bits);

/* The ciphertexts in one row, which compares one of count values with all the others. */
size_t paillier_row_length(struct paillier_layout layout, size_t count);

struct paillier_comparer;

/* Prepares count ciphertexts, at least two. The key must outlive the comparer, which threads may share. */
HERMES_MUST_USE hermes_status paillier_comparer_new(struct paillier_comparer **out, const struct paillier_public *key,
                                                    struct paillier_layout layout, const uint8_t *ciphertexts,
                                                    size_t count);
void paillier_comparer_free(struct paillier_comparer *comparer);

/* Writes the row of one value: freshly shuffled, blinded and randomised. */
HERMES_MUST_USE hermes_status paillier_compare_row(const struct paillier_comparer *comparer, size_t index,
                                                   uint8_t *row);

/* The rank of the row's value among the count values, ascending from 1. What the row decrypts to is never a reason to
 * fail, since that would tell the sender something about a plaintext. */
HERMES_MUST_USE hermes_status paillier_row_rank(const struct paillier_private *key, struct paillier_layout layout,
                                                const uint8_t *row, size_t count, size_t *rank);

HERMES_END_API
