/* Where one company's sheet has a KPI's values, and where it names their periods: down the rows, or across. */
#pragma once

#include "sheet/periods.h"
#include "sheet/sheet.h"

enum {
    LABEL_SIZE = 128
};

struct layout {
    struct sheet_line values;
    const struct sheet_row *header;
    struct sheet_line labels; /* without a sheet if there is one row, whose period is given */
    struct sheet_line years;  /* without a sheet unless years have a column of their own */
    bool numbers_quarters;    /* a label's 3 is Q3 */
    enum date_order date_order;
};

HERMES_MUST_USE hermes_status layout_find(struct layout *layout, const struct sheet *sheet, struct sheet_name name,
                                          const struct paillier_kpi *kpi, const struct answers *answers);

/* What the sheet gives as the period of a value. */
const char *layout_label(const struct layout *layout, size_t index, char text[LABEL_SIZE]);
