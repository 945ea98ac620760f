/* Numbers modulo n, the order of P-256. Every call takes constant time unless its name says "public", allows its result
 * to be one of its inputs, and may leave secrets on the stack: see hermes_secret_wipe_stack. */
#pragma once

#include <keytype/scheme.h>

#include "constant_time.h"

enum {
    SCALAR_LIMBS = 4,
    SCALAR_WIDE_SIZE = 48, /* random bytes for one scalar; 32 would be biased by 2^-32 */
};

/* Always below n. {0} is zero. */
struct scalar {
    uint64_t limbs[SCALAR_LIMBS];
};

static inline struct scalar scalar_of(uint64_t value)
{
    return (struct scalar){{value}};
}

/* Big-endian. Parsing fails for n and above, and reveals only whether it did. */
HERMES_MUST_USE bool scalar_parse(struct scalar *out, const uint8_t bytes[P256_SCALAR_SIZE]);
void scalar_write(uint8_t out[P256_SCALAR_SIZE], const struct scalar *a);

/* Big-endian and reduced, as ECDSA reads a digest or a coordinate. */
void scalar_reduce(struct scalar *out, const uint8_t bytes[P256_SCALAR_SIZE]);

/* Little-endian and reduced: uniform bytes give a uniform scalar. */
void scalar_from_wide(struct scalar *out, const uint8_t bytes[SCALAR_WIDE_SIZE]);

void scalar_add(struct scalar *out, const struct scalar *a, const struct scalar *b);
void scalar_subtract(struct scalar *out, const struct scalar *a, const struct scalar *b);
void scalar_negate(struct scalar *out, const struct scalar *a);
void scalar_multiply(struct scalar *out, const struct scalar *a, const struct scalar *b);

/* Adds b where the mask says so. */
void scalar_add_if(struct scalar *a, ct_mask mask, const struct scalar *b);

/* A sum of fewer than 2^64 products, which is reduced only at its end. {0} is zero. */
struct scalar_sum {
    uint64_t limbs[2 * SCALAR_LIMBS + 1];
};

static inline struct scalar_sum scalar_sum_of(const struct scalar *a)
{
    return (struct scalar_sum){{a->limbs[0], a->limbs[1], a->limbs[2], a->limbs[3]}};
}

void scalar_sum_add_product(struct scalar_sum *sum, const struct scalar *a, const struct scalar *b);
void scalar_sum_reduce(struct scalar *out, const struct scalar_sum *sum);

ct_mask scalar_is_zero(const struct scalar *a);
ct_mask scalar_equal(const struct scalar *a, const struct scalar *b);

/* The value at `index` of the polynomial with these coefficients, the constant one first. */
void scalar_evaluate(struct scalar *out, const struct scalar *coefficients, size_t count, unsigned index);

/* Zero gives zero. */
void scalar_invert_public(struct scalar *out, const struct scalar *a);

/* The weight of member `index` when the shares of `set` are interpolated at zero. Not in constant time. */
void scalar_lagrange(struct scalar *out, unsigned index, index_set set);
