/* Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5, 1.2345E+03, and (12.5) for -12.5. */
#pragma once

#include <hermes/paillier_kpi.h>

#include "sheet/sheet.h"

struct number_column {
    const struct sheet *sheet;
    const char *name;
    size_t index;
    char decimal_mark;
};

/* With a decimal mark of 0 the column's cells decide, and it is an error if they leave it open. */
HERMES_MUST_USE hermes_status numbers_open(struct number_column *out, const struct sheet *sheet, const char *name,
                                           char decimal_mark);

/* The fewest decimals that hold every number of the column, up to the most that a KPI can have. */
uint8_t numbers_decimals(const struct number_column *column);

/* The message names the row and the cause. It leaves the value out, which is confidential. */
HERMES_MUST_USE hermes_status numbers_read(const struct number_column *column, const struct sheet_row *row,
                                           const struct paillier_kpi *kpi, int64_t *value);
