/* The inside of a share, and the step that a split and a reshare have in common. */
#pragma once

#include <keytype/share.h>

#include "wide.h"

_Static_assert(8 * SUBSHARE_MAX_SIZE == WIDE_BITS, "a sub-share is no longer than what holds it");

/* In secret memory. */
struct share {
    atomic_uint references;
    struct scheme *scheme;
    unsigned threshold;
    size_t bits;          /* W(k) */
    size_t exponent_bits; /* the same for every share of one scheme and threshold */
    mp_limb_t *exponent;  /* F u + B; follows the value */
    mp_limb_t value[];    /* u */
};

/* HERMES_ERR_VERIFY unless the value is above 0 and below 2^W(k). */
HERMES_MUST_USE hermes_status share_of_value(struct share **out, struct scheme *scheme, unsigned threshold,
                                             const struct wide *value);

HERMES_MUST_USE hermes_status sharing_shape_check(const struct scheme *scheme, struct sharing_shape shape);

/* Appends to subshares[i] the sub-share of w for each member i. */
HERMES_MUST_USE hermes_status deal_subshares(struct hermes_buffer subshares[INDEX_MAX + 1],
                                             struct hermes_buffer *commitments, const struct scheme *scheme,
                                             const struct wide *w, struct sharing_shape target);
