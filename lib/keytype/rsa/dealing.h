/* The inside of a share, and the step that a split and a reshare have in common. */
#pragma once

#include <keytype/rsa.h>

#include "entries.h"
#include "wide.h"

_Static_assert(8 * SUBSHARE_MAX_SIZE == WIDE_BITS, "a sub-share is no longer than what holds it");

struct rsa_share {
    size_t bits;          /* W(k) */
    size_t exponent_bits; /* the same for every share of one scheme and threshold */
    mp_limb_t *exponent;  /* F u + B; follows the value */
    mp_limb_t value[];    /* u */
};

/* HERMES_ERR_VERIFY unless the value is above 0 and below 2^W(k). */
HERMES_MUST_USE hermes_status share_of_value(struct share **out, struct scheme *scheme, unsigned threshold,
                                             const struct wide *value);

/* Appends to subshares[i] the sub-share of w for each member i. */
HERMES_MUST_USE hermes_status deal_subshares(struct hermes_buffer *subshares, struct hermes_buffer *commitments,
                                             const struct scheme *scheme, const struct wide *w,
                                             struct sharing_shape target);
