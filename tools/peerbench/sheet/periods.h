/* Periods as spreadsheets write them: 2026-Q3, Q3/26, 3. Quartal 2026, Jul-26, 07/2026, or a first or last day. */
#pragma once

#include <hermes/paillier_kpi.h>

#include "sheet/answers.h"

enum period_fit {
    PERIOD_UNKNOWN,
    PERIOD_LONGER, /* such as a year, for a quarterly KPI */
    PERIOD_FITS
};

/* Sets the period only if it fits. With an open order, 01/07/2026 is read in the way that gives a first day. */
enum period_fit period_read(const char *text, enum paillier_frequency frequency, enum date_order order,
                            uint32_t *period);
