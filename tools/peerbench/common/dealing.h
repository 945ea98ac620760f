/* What the roll says of threshold keys. */
#pragma once

#include "common/roll.h"

DEFINE_AUTO(struct paillier_threshold, paillier_threshold_free)

/* One deal for a tallied KPI. Members learn of it from the roll, so the provider cannot keep them on older keys. */
struct deal_record {
    uint64_t edition;
    uint32_t binds_from; /* the first period that cannot have begun under an older edition */
    uint16_t colluders;
};

HERMES_MUST_USE hermes_status dealing_record(struct roll *roll, const struct paillier_kpi *kpi,
                                             struct deal_record record);

/* The latest deal that binds this period, or zeros. */
HERMES_MUST_USE hermes_status dealing_latest(struct deal_record *out, const struct roll *roll,
                                             const struct paillier_kpi *kpi, uint32_t period);

/* Releases up to 0.3.0 put whole keys on the roll, and the KPIs that were defined with one still use it. */
HERMES_MUST_USE hermes_status dealing_key(struct paillier_threshold **out, const struct roll *roll,
                                          const uint8_t *hash);

/* Appends the member's share to a secret buffer. */
HERMES_MUST_USE hermes_status dealing_share(struct hermes_buffer *share, const struct roll *roll, const uint8_t *hash,
                                            const struct identity *member);
