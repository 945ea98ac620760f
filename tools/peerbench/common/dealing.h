/* Threshold keys on the roll. The authority deals each, and seals every share to its holder. */
#pragma once

#include "common/roll.h"

DEFINE_AUTO(struct paillier_threshold, paillier_threshold_free)

/* Deals a new key to all current members. A threshold of 0 means the smallest majority. Takes seconds. */
HERMES_MUST_USE hermes_status dealing_add(struct roll *roll, unsigned key_bits, unsigned threshold);

/* A NULL hash finds the newest key. */
HERMES_MUST_USE hermes_status dealing_key(struct paillier_threshold **out, const struct roll *roll,
                                          const uint8_t *hash);

/* Appends the member's share to a secret buffer. */
HERMES_MUST_USE hermes_status dealing_share(struct hermes_buffer *share, const struct roll *roll, const uint8_t *hash,
                                            const struct identity *member);
