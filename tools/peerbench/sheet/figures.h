/* The two kinds of sheet: one company's figures over the periods, or a row for each company. Both take UTF-8. */
#pragma once

#include "sheet/numbers.h"

struct own_value {
    uint32_t period;
    int64_t value;
};

/* Start from {.values.secret = true}, and free the values. */
struct history {
    struct own_value chosen;
    bool rounded;
    char place[SHEET_PLACE_SIZE];
    struct hermes_buffer values; /* a struct own_value for the chosen period, and each finished one that can be read */
};

/* Chooses the period that the answers name, or else the sheet's latest that has ended. The name is what the sheet calls
 * the KPI. HERMES_ERR_NOT_FOUND if the sheet lacks it. */
HERMES_MUST_USE hermes_status figures_of_periods(struct hermes_bytes text, struct sheet_name name,
                                                 const struct paillier_kpi *kpi, const struct answers *answers,
                                                 uint64_t unix_time, struct history *history);

/* Appends an int64_t for each company, and sets the KPI's decimals to what they need. */
HERMES_MUST_USE hermes_status figures_of_companies(struct hermes_bytes text, const char *column,
                                                   const struct answers *answers, struct paillier_kpi *kpi,
                                                   struct hermes_buffer *values);
