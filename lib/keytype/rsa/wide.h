/* Secret signed integers, in two's complement at one width that holds every sub-share of the largest key.
 * Time and memory accesses depend on none of them; an mpz argument is public. Keep them in secret memory. */
#pragma once

#include <hermes/buffer.h>

#include "constant_time.h"
#include "constants.h"

enum {
    WIDE_BITS = KEY_MAX_BITS + 1024, /* the longest, a proof's response, is 997 bits longer than the modulus */
    WIDE_LIMBS = WIDE_BITS / GMP_NUMB_BITS,
};

struct wide {
    mp_limb_t limb[WIDE_LIMBS];
};

/* Big-endian, of at most WIDE_BITS. wide_write drops the top. */
void wide_read(struct wide *out, struct hermes_bytes bytes);
void wide_read_signed(struct wide *out, struct hermes_bytes bytes);
void wide_write(struct hermes_buffer *out, const struct wide *value, size_t size);

void wide_set(struct wide *out, const mpz_t value);

/* Uniform from 2^bits up to 2^(bits+1). */
void wide_random(struct wide *out, size_t bits);

void wide_add(struct wide *sum, const struct wide *term);
void wide_subtract(struct wide *difference, const struct wide *term);

/* sum += value * factor, where sum is neither of the two. The factor of wide_add_product may be secret. */
void wide_add_multiple(struct wide *sum, const struct wide *value, const mpz_t factor);
void wide_add_product(struct wide *sum, const struct wide *value, const struct wide *factor);

/* Takes value as unsigned, and leaves the remainder in it. The divisor is positive. */
HERMES_MUST_USE hermes_status wide_divide(struct wide *quotient, struct wide *value, const mpz_t divisor);

/* Both are below the odd modulus. Overwrites value. */
HERMES_MUST_USE hermes_status wide_invert(struct wide *inverse, ct_mask *exists, struct wide *value,
                                          const mpz_t modulus);

/* Whether it is from 0 up to 2^bits. */
ct_mask wide_fits(const struct wide *value, size_t bits);

static inline ct_mask wide_is_zero(const struct wide *value)
{
    return wide_fits(value, 0);
}
