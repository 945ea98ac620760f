/* Modular exponentiation, single and batched.
 *
 * Numbers are GMP limb arrays, least significant limb first. Bases and results have as many limbs as the modulus, and
 * a base must be below it. A result may be its own base. A modulus never changes, so threads may share it. Working
 * memory is secret memory, and is wiped before each call returns. A call takes less than 8 KiB of stack. */
#pragma once

#include <gmp.h>
#include <stddef.h>

#include <hermes/status.h>

HERMES_BEGIN_API

enum {
    HERMES_MODEXP_MAX_BITS = 16384,
    HERMES_COMB_TEETH = 15
};

struct hermes_modulus;

/* The value must be odd and above 1, with a top limb that is not zero. It may be secret; its length is not.
 * Chooses the fastest path that the CPU has, or the one that the environment variable HERMES_MODEXP names; naming one
 * that it lacks is HERMES_ERR_INVALID. */
HERMES_MUST_USE hermes_status hermes_modulus_new(struct hermes_modulus **out, const mp_limb_t *value, size_t limbs);
void hermes_modulus_free(struct hermes_modulus *modulus);

size_t hermes_modulus_limbs(const struct hermes_modulus *modulus);
const mp_limb_t *hermes_modulus_value(const struct hermes_modulus *modulus);

/* The path that serves this modulus: "ifma", "ifma-single", "ifma-batch", "adx", "adx-single", "avx2" or "gmp". More
 * may follow. */
const char *hermes_modulus_path(const struct hermes_modulus *modulus);

/* A batch costs least per job when its count is a multiple of this. */
size_t hermes_modulus_batch_size(const struct hermes_modulus *modulus);

struct hermes_modexp_job {
    mp_limb_t *result;
    const mp_limb_t *base;
    const mp_limb_t *exponent; /* below 2^exponent_bits, in as many limbs as that takes */
};

/* Time and memory accesses depend on the sizes and the count alone. */
HERMES_MUST_USE hermes_status hermes_modexp_batch(const struct hermes_modulus *modulus,
                                                  const struct hermes_modexp_job *jobs, size_t count,
                                                  size_t exponent_bits);

/* A batch of one. */
HERMES_MUST_USE hermes_status hermes_modexp(const struct hermes_modulus *modulus, mp_limb_t *result,
                                            const mp_limb_t *base, const mp_limb_t *exponent, size_t exponent_bits);

/* For a base that is raised again and again. Its comb is HERMES_COMB_TEETH numbers of the modulus's length. Making it
 * costs about two thirds of a power, and each power then about a quarter. */
HERMES_MUST_USE hermes_status hermes_comb_prepare(const struct hermes_modulus *modulus, mp_limb_t *comb,
                                                  const mp_limb_t *base, size_t exponent_bits);

struct hermes_comb_job {
    mp_limb_t *result;
    const mp_limb_t *exponent; /* below 2^exponent_bits */
    size_t exponent_limbs;
};

/* exponent_bits must be that of the comb. Time and memory accesses depend on the sizes and the count alone. */
HERMES_MUST_USE hermes_status hermes_comb_raise(const struct hermes_modulus *modulus, const mp_limb_t *comb,
                                                size_t exponent_bits, const struct hermes_comb_job *jobs, size_t count);

struct hermes_power {
    const mp_limb_t *base;
    const mp_limb_t *exponent;
    size_t exponent_limbs;
};

/* The product of count powers, sharing their squarings. Time depends on the exponents, which must be public, but not
 * on the bases. The result may be one of the bases. */
HERMES_MUST_USE hermes_status hermes_modexp_product_var(const struct hermes_modulus *modulus, mp_limb_t *result,
                                                        const struct hermes_power *powers, size_t count);

/* a * b, in constant time. The result may be either factor. */
HERMES_MUST_USE hermes_status hermes_modmul(const struct hermes_modulus *modulus, mp_limb_t *result, const mp_limb_t *a,
                                            const mp_limb_t *b);

/* Big-endian bytes to limbs and back, in constant time. The destination is padded with zeros, or loses the top. */
void hermes_limbs_from_bytes(mp_limb_t *out, size_t limbs, const unsigned char *bytes, size_t size);
void hermes_limbs_to_bytes(unsigned char *out, size_t size, const mp_limb_t *value, size_t limbs);

HERMES_END_API
