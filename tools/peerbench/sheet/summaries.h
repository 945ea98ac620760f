/* Finds the rows of a table that sum up others, by their labels and by their arithmetic. */
#pragma once

#include "sheet/numbers.h"

enum {
    MAX_COMPARED_COLUMNS = 12
};

enum summary_label {
    LABEL_PLAIN,
    LABEL_HINTS,       /* such as "North total", but also "Total Energies" */
    LABEL_IS_STATISTIC /* such as "Minimum" */
};

struct table_row {
    size_t number;
    struct amount amounts[MAX_COMPARED_COLUMNS]; /* the KPI's comes first */
    enum summary_label label;
    bool named_like_others; /* as "Plant 7" is beside "Plant 6" */
    uint32_t form;          /* the same in rows that look alike */
    bool kept, left_out;    /* by the user's word, or as settled earlier */

    /* The findings. */
    const char *doubt;     /* such as "is the sum of rows above it"; NULL for a company */
    size_t column;         /* the amount of which that is true */
    bool certain;          /* label and arithmetic agree */
    unsigned subtotals[2]; /* its statistics of a group, which later searches expect of the other groups */
};

enum summary_label summary_label(const char *label);

void summaries_find(struct table_row *rows, size_t count, size_t columns);
