/* The two layouts of a file: a row for each period of one company, or a row for each company. */
#pragma once

#include "sheet/numbers.h"

struct own_value {
    uint32_t period;
    int64_t value;
};

struct history_options {
    const char *period; /* the one to contribute; NULL for the latest that has begun */
    char decimal_mark;
    uint64_t unix_time;
};

/* Appends a struct own_value for each period that has one, and sets chosen. A file of one row needs no column "period"
 * if the options name it. HERMES_ERR_NOT_FOUND if the KPI has no column. */
HERMES_MUST_USE hermes_status figures_of_periods(struct hermes_bytes file, const struct paillier_kpi *kpi,
                                                 const struct history_options *options, struct hermes_buffer *values,
                                                 struct own_value *chosen);

/* Appends an int64_t for each company, and sets the KPI's decimals to what they need. */
HERMES_MUST_USE hermes_status figures_of_companies(struct hermes_bytes file, const char *column, char decimal_mark,
                                                   struct paillier_kpi *kpi, struct hermes_buffer *values);
