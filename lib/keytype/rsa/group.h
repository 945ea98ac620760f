/* Powers of the base g, in which shares are committed to. Only squares are ever compared, since anybody can multiply
 * by -1. */
#pragma once

#include <keytype/commitment.h>

#include "dealing.h"

enum {
    NONCE_EXTRA_BITS = 256 /* of a proof, over its share: 128 for the challenge, and 128 to hide the product */
};

struct group {
    const struct scheme *scheme;
    mp_limb_t *h;
    mp_limb_t *g;
};

HERMES_MUST_USE hermes_status group_open(struct group *group, const struct scheme *scheme);
void group_close(struct group *group);
#define AUTO_GROUP CLEANUP(group_close)

/* out = base^exponent, for a public exponent of either sign. out may be the base. */
HERMES_MUST_USE hermes_status group_power_var(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *base,
                                              const mpz_t exponent);

/* g^exponent in constant time, for masks, shares and the nonces of proofs. */
HERMES_MUST_USE hermes_status group_raise(const struct group *group, const struct hermes_comb_job *jobs, size_t count);

/* A_0, which is g^s in every sharing of the key. */
HERMES_MUST_USE hermes_status group_secret_power(mp_limb_t *out, const struct group *group);

/* What g^value is for member `index`, if `constant` is the power of the secret and the commitments are those of masks.
 * The form must have been checked. */
HERMES_MUST_USE hermes_status group_evaluate(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *constant,
                                             const struct committed *committed, unsigned index);

/* In constant time, up to the answer. Overwrites both. */
HERMES_MUST_USE hermes_status group_compare(bool *equal, const struct scheme *scheme, mp_limb_t *a, mp_limb_t *b);

/* Appends g^mask for each mask. */
HERMES_MUST_USE hermes_status group_commit(struct hermes_buffer *out, const struct scheme *scheme,
                                           const struct wide *masks, size_t count);
