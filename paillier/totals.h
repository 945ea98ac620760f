/* The one plaintext that a run opens: eight slots of 128 bits.
 *
 * A tally has the first two, and above them a counter of 16 bits for each bucket. */
#pragma once

#include <hermes/paillier_kpi.h>

enum {
    SLOT_BITS = 128,
    SLOT_SIZE = SLOT_BITS / 8,
    SELECTIONS = 3 /* best, median, quartile */
};

/* From the lowest. */
enum slot {
    SLOT_SUM,
    SLOT_SQUARES,
    SLOT_BEST,
    SLOT_MEDIAN,
    SLOT_QUARTILE,
    SLOT_BEST_COUNT,
    SLOT_MEDIAN_COUNT,
    SLOT_QUARTILE_COUNT,
    SLOTS
};

static inline size_t median_rank(size_t count)
{
    return (count + 1) / 2;
}

static inline size_t quartile_rank(size_t count)
{
    return 3 * count / 4 + 1;
}

/* The number that is encrypted for a value: below 2^48, and larger if the value is better. */
HERMES_MUST_USE hermes_status paillier_input_of(const struct paillier_kpi *kpi, int64_t value, uint64_t *input);

/* Writes what one value adds to a tally. */
HERMES_MUST_USE hermes_status paillier_totals_of(const struct paillier_kpi *kpi, int64_t value,
                                                 uint8_t totals[PAILLIER_TOTALS_SIZE]);
