/* The threshold keys that releases up to 0.3.0 put on the roll. The KPIs that were defined with one still use it. */
#pragma once

#include "common/roll.h"

DEFINE_AUTO(struct paillier_threshold, paillier_threshold_free)

HERMES_MUST_USE hermes_status dealing_key(struct paillier_threshold **out, const struct roll *roll,
                                          const uint8_t *hash);

/* Appends the member's share to a secret buffer. */
HERMES_MUST_USE hermes_status dealing_share(struct hermes_buffer *share, const struct roll *roll, const uint8_t *hash,
                                            const struct identity *member);
