/* Decisions without branches. A mask has all bits set for yes, and none for no. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t ct_mask;

/* Hides the value from the optimizer, which could otherwise turn a mask back into a branch. */
static inline uint64_t ct_opaque(uint64_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

static inline ct_mask ct_top_bit(uint64_t value)
{
    return ct_opaque(0 - (value >> 63));
}

static inline ct_mask ct_is_zero(uint64_t value)
{
    return ct_top_bit(~value & (value - 1));
}

static inline ct_mask ct_equal(uint64_t a, uint64_t b)
{
    return ct_is_zero(a ^ b);
}

/* Both must be below 2^63. */
static inline ct_mask ct_less(uint64_t a, uint64_t b)
{
    return ct_top_bit(a - b);
}

static inline uint64_t ct_select(ct_mask mask, uint64_t yes, uint64_t no)
{
    return (mask & yes) | (ct_opaque(~mask) & no);
}

/* Marks each place where something computed from a secret becomes public. It does nothing; the constant-time tests
 * link their own, which tells Valgrind. */
void ct_publish(const void *data, size_t size);

static inline bool ct_verdict(ct_mask mask)
{
    ct_publish(&mask, sizeof mask);
    return mask != 0;
}
