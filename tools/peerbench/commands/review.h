/* What contribute does before it sends: reads the file, shows what it has read, and asks. */
#pragma once

#include "commands/arguments.h"
#include "sheet/figures.h"

#define WITH_REVIEW_OPTIONS                                                                            \
    (WITH_SHEET_OPTIONS | WITH_OPTION(PERIOD) | WITH_OPTION(PERIOD_COLUMN) | WITH_OPTION(DATE_ORDER) | \
     WITH_OPTION(PERCENT) | WITH_OPTION(YES) | WITH_OPTION(DRY_RUN))

struct contribution {
    struct paillier_kpi kpi;
    struct own_value chosen;
    uint8_t shown_key[PAILLIER_HASH_SIZE]; /* of a tallied KPI; zeros if none could be shown */
};

/* Appends a struct contribution for each KPI that was named or, with no names, for each that the file has, and keeps
 * the file's values in the member's folder. With --dry-run it appends and keeps nothing. */
HERMES_MUST_USE hermes_status review_file(const struct arguments *arguments, struct hermes_buffer *contributions);
