/* KPIs' names are compared as in sheets: without regard to letter case or Unicode's spellings. The database is the
 * provider's or a member's, each of which has a table of KPIs. */
#pragma once

#include <hermes/paillier_kpi.h>

#include "common/schema.h"

bool kpi_names_match(const char *a, const char *b);

/* The row of the KPI that a typed name means, or 0. Stored names may match each other, as "Maße" and "Masse" do, and
 * then only the spelling tells them apart. */
HERMES_MUST_USE hermes_status kpi_names_find(struct database *database, const char *typed, int64_t *id);

/* Refuses a name that matches another KPI's, if either is tallied: one column could then enter two sums. */
HERMES_MUST_USE hermes_status kpi_names_check_distinct(struct database *database, const struct paillier_kpi *kpi);
