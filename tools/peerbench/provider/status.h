/* What the provider's operator is shown of a KPI: its groups, who is still missing, and the results. */
#pragma once

#include "provider/store.h"
#include "report/outcome.h"

HERMES_MUST_USE hermes_status status_describe(struct hermes_buffer *out, struct database *store,
                                              const struct roll *roll, const struct stored_kpi *kpi);

/* Fills an empty series with every group's results, by period and then by group. */
HERMES_MUST_USE hermes_status status_results(struct series *series, struct database *store, struct roll *roll,
                                             const struct stored_kpi *kpi);
