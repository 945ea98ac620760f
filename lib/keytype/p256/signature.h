/* The client's last step, in which the signers' partials become an ECDSA signature. */
#pragma once

#include <hermes/buffer.h>

#include "point.h"

enum {
    P256_PARTIAL_SIZE = P256_POINT_SIZE + 2 * P256_SCALAR_SIZE, /* R, u and w */
};

/* Takes one partial from each signer of a run, in any order. Writes r and the lower s, and only if they verify under
 * the key. Otherwise HERMES_ERR_VERIFY: some signer deviated, and nobody can tell which. */
HERMES_MUST_USE hermes_status signature_from_partials(uint8_t out[P256_SIGNATURE_SIZE], const struct key_params *key,
                                                      const uint8_t digest[P256_SCALAR_SIZE],
                                                      const struct hermes_bytes *partials, size_t count);
