/* Making a key that is never whole: each member deals a random secret, and the key is their sum.
 *
 * A contribution is the public part of one such dealing. A dealer that sees the others' before it is bound to its own
 * can choose the key, so the caller must have every dealer pledge first. */
#pragma once

#include <keytype/commitment.h>

bool key_type_can_be_generated(enum key_type type);

/* Appends the contribution, and the sub-share for each member i to subshares[i], which must be secret buffers.
 * `hedge` is mixed into the randomness: give a secret of the dealer, and something that names this generation. */
HERMES_MUST_USE hermes_status generation_deal(struct hermes_buffer subshares[INDEX_MAX + 1],
                                              struct hermes_buffer *contribution, enum key_type type,
                                              struct sharing_shape shape, struct hermes_bytes hedge);

/* HERMES_ERR_VERIFY unless the contribution is well formed and fixes this sub-share for the receiver. */
HERMES_MUST_USE hermes_status generation_check(enum key_type type, struct sharing_shape shape,
                                               struct hermes_bytes contribution, unsigned receiver,
                                               struct hermes_bytes subshare);

/* Given params with a type, a mode and an index limit, fills in the rest. Appends the commitments of the key's first
 * sharing, whose shares come from share_assemble. HERMES_ERR_VERIFY for a malformed contribution. */
HERMES_MUST_USE hermes_status generation_finish(struct key_params *params, struct hermes_buffer *commitments,
                                                struct sharing_shape shape, const struct hermes_bytes *contributions,
                                                size_t count);
