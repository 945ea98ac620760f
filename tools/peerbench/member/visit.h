/* A member's side of tallied KPIs. Each call is a short visit to the provider, with a home that has been synced. */
#pragma once

#include "member/home.h"
#include "report/outcome.h"

/* Offers a share key, and checks in for each period of the KPI that has closed. A period that the member refuses gets
 * a warning, and does not stop the others. */
HERMES_MUST_USE hermes_status visit_check_in(struct home *home, const struct paillier_kpi *kpi);

/* The same for all of the member's tallied KPIs. */
HERMES_MUST_USE hermes_status visit_check_in_everywhere(struct home *home);

/* Shows the member the group that it would submit to, and yields the hash of its key. It syncs the home itself. */
HERMES_MUST_USE hermes_status visit_preview(struct home *home, const struct paillier_kpi *kpi, uint32_t period,
                                            uint8_t shown_key[PAILLIER_HASH_SIZE]);

/* Submits or corrects a value under the key that was shown, and appends a few lines on what came of it. Repeating the
 * value that a closed period has is no failure. */
HERMES_MUST_USE hermes_status visit_submit(struct home *home, const struct paillier_kpi *kpi, struct own_value own,
                                           const uint8_t shown_key[PAILLIER_HASH_SIZE], struct hermes_buffer *report);

/* Verifies and keeps the results that are new, and notes on standard error which periods have none yet. */
HERMES_MUST_USE hermes_status visit_collect(struct home *home, const struct paillier_kpi *kpi);

/* Appends the results that are kept to a series that has its KPI. */
HERMES_MUST_USE hermes_status visit_results(struct home *home, struct series *series);
