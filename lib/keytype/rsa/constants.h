/* What follows from a key's parameters. All of it is public. docs/threshold-rsa.md defines the symbols. */
#pragma once

#include <stdatomic.h>

#include <hermes/flow.h>
#include <hermes/modexp.h>

#include "type.h"

_Static_assert(GMP_NUMB_BITS == 64 && sizeof(unsigned long) == 8, "e must fit in a limb and in an unsigned long");

struct rsa_constants {
    struct hermes_modulus *modulus;
    size_t limbs;     /* of a residue */
    size_t mask_bits; /* rho */
    mpz_t delta;
    mpz_t factor; /* F and B: a node raises its input to F u + B */
    mpz_t addend;
    _Atomic(mp_limb_t *) comb_of_g; /* made on first use, since a client never needs it */
};

/* AUTO_MPZ(name) declares a zero. GMP allocates for it, so it must never hold a secret. */
static inline void mpz_clear_at_exit(mpz_t *number)
{
    mpz_clear(*number);
}
#define AUTO_MPZ(name)                     \
    CLEANUP(mpz_clear_at_exit) mpz_t name; \
    mpz_init(name)

static inline size_t limbs_for_bits(size_t bits)
{
    return (bits + GMP_NUMB_BITS - 1) / GMP_NUMB_BITS;
}

static inline size_t bytes_for_bits(size_t bits)
{
    return (bits + 7) / 8;
}

size_t modulus_bits(const struct key_params *params);

/* W(k), and the bytes of a signed sub-share. */
size_t scheme_share_bits(const struct scheme *scheme, unsigned threshold);
size_t scheme_subshare_size(const struct scheme *scheme);

/* c_j, for a member of the set. */
void scheme_weight(mpz_t weight, const struct scheme *scheme, unsigned index, index_set set);

/* The secret d' solves divisor * d' = numerator modulo phi(N). */
void scheme_secret_ratio(mpz_t numerator, mpz_t divisor, const struct scheme *scheme);
