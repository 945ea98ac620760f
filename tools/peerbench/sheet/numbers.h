/* Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5, 1.2345E+03, 6.25%, $12, and (12.5)
 * for -12.5. Messages name the place and the cause. They leave the value out, which is confidential. */
#pragma once

#include <hermes/paillier_kpi.h>

#include "sheet/sheet.h"

enum {
    NUMBER_TEXT_SIZE = 48
};

/* A line of numbers, and how it writes them. */
struct numbers {
    struct sheet_line line;
    const char *name;
    const char *unit; /* may be empty */
    const struct answers *answers;
    char decimal_mark;
    int plain_places, percent_places; /* by how many the point moves, in cells without and with a % */
};

/* A cell's approximate value, for comparisons. */
struct amount {
    double value; /* NAN if it is no number */
    uint8_t shown_decimals;
    uint8_t needed_decimals; /* without the zeros at the end */
};

/* Settles how the line is written, and asks where the sheet leaves that open. The KPI is NULL if the cells themselves
 * are to give the unit and the decimals. */
HERMES_MUST_USE hermes_status numbers_open(struct numbers *out, struct sheet_line line, const char *name,
                                           const struct paillier_kpi *kpi, const struct answers *answers);

/* A cell that can only be read with the other decimal mark is read with that. */
struct amount numbers_amount(const struct numbers *numbers, size_t index);

/* Requires a number, and yields the unit that its cell shows, which may be empty. */
HERMES_MUST_USE hermes_status numbers_check(const struct numbers *numbers, size_t index, const char **unit);

/* Rounds to the KPI's decimals. */
HERMES_MUST_USE hermes_status numbers_read(const struct numbers *numbers, size_t index, const struct paillier_kpi *kpi,
                                           int64_t *value, bool *rounded);

/* Whether a cell without a number names a multiple of the unit, as "kEUR" does for EUR, or another common unit. */
bool numbers_is_other_unit(const char *cell, const char *unit);

/* With no marks for thousands and no zeros after the point, so that 912000 and 912 cannot be taken for each other. */
const char *numbers_format(const struct paillier_kpi *kpi, int64_t value, char text[NUMBER_TEXT_SIZE]);
