/* Keeps the stored peer groups up to date as members come and go. */
#pragma once

#include "provider/store.h"

/* The traits are one signed 64-bit number each. Once there are groups, the newcomer is placed at once. */
HERMES_MUST_USE hermes_status grouping_register(struct database *store, const struct stored_kpi *kpi,
                                                const uint8_t *member, struct hermes_bytes traits);
HERMES_MUST_USE hermes_status grouping_leave(struct database *store, const struct stored_kpi *kpi,
                                             const uint8_t *member);

/* From traits as they are stored. */
struct paillier_point grouping_point(struct hermes_bytes traits);

/* Forms the first groups, and lets those into cohorts whose rest has ended by this period. */
HERMES_MUST_USE hermes_status grouping_prepare(struct database *store, const struct stored_kpi *kpi, uint32_t period);

/* The same, but it writes nothing unless a rest has ended. */
HERMES_MUST_USE hermes_status grouping_end_rests(struct database *store, const struct stored_kpi *kpi, uint32_t period);

/* Within the caller's transaction. */
HERMES_MUST_USE hermes_status grouping_remove_revoked(struct database *store, const struct roll *roll);

/* Puts members straight into the first group, for simulations. */
HERMES_MUST_USE hermes_status grouping_impose(struct database *store, const struct stored_kpi *kpi,
                                              const struct paillier_seat *seats, size_t count);
