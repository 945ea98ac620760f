/* What is measured (a key performance indicator, or KPI), when, and the statistics that come out. */
#pragma once

#include <gmp.h>

#include <hermes/paillier_threshold.h>
#include <hermes/reader.h>

HERMES_BEGIN_API

enum {
    PAILLIER_NAME_SIZE = 64, /* with the terminator */
    PAILLIER_UNIT_SIZE = 16,
    PAILLIER_PERIOD_TEXT_SIZE = 16,
    PAILLIER_VALUE_BITS = 48, /* a value times 10^decimals lies in [-2^47, 2^47) */
    PAILLIER_TOTALS_SIZE = 128,
    PAILLIER_MIN_CONTRIBUTORS = 8,
    PAILLIER_MAX_CONTRIBUTORS = 1024,
    PAILLIER_MIN_COHORT = 4,
    PAILLIER_MAX_COHORT = 7,
    PAILLIER_MAX_EDGES = 31,
    PAILLIER_MAX_CLOSING_DAYS = 730
};

/* The length of a period, in months. */
enum paillier_frequency {
    PAILLIER_MONTHLY = 1,
    PAILLIER_QUARTERLY = 3,
    PAILLIER_YEARLY = 12
};

struct paillier_kpi {
    char name[PAILLIER_NAME_SIZE]; /* not empty, and without control characters */
    uint8_t decimals;
    enum paillier_frequency frequency;
    bool lower_is_better;
    bool quartile_mean; /* the mean of the top quarter, in place of the value at which it starts */
    uint16_t key_bits;
    bool threshold;                       /* under a threshold key, and so without exact ranks */
    uint8_t key_hash[PAILLIER_HASH_SIZE]; /* of that key, unless the KPI is tallied */
    char unit[PAILLIER_UNIT_SIZE];        /* such as "%" or "EUR"; may be empty */

    /* A threshold KPI for paillier_tally.h. The rest is zero for any other. */
    bool tallied;
    uint16_t closing_days; /* from the end of a period to its closing date */
    uint8_t edge_count;
    int64_t edges[PAILLIER_MAX_EDGES]; /* ascending values; bucket i reaches from edge i - 1 to just below edge i */
};

HERMES_MUST_USE hermes_status paillier_kpi_check(const struct paillier_kpi *kpi);
bool paillier_kpi_equal(const struct paillier_kpi *a, const struct paillier_kpi *b);

/* The encoding carries a version. */
void paillier_kpi_write(struct hermes_buffer *out, const struct paillier_kpi *kpi);
HERMES_MUST_USE hermes_status paillier_kpi_read(struct hermes_reader *in, struct paillier_kpi *kpi);

/* As paillier_fixed_parse, with the KPI's decimals and the range of values. */
HERMES_MUST_USE hermes_status paillier_value_parse(const struct paillier_kpi *kpi, const char *text, int64_t *value);

/* A period is the number of its first month: 12 * year + month - 1. Its text is 2026, 2026-Q3 or 2026-07, by the
 * KPI's frequency; "Q3 2026" and other separators are read too. */
HERMES_MUST_USE hermes_status paillier_period_parse(const struct paillier_kpi *kpi, const char *text, uint32_t *period);
const char *paillier_period_format(const struct paillier_kpi *kpi, uint32_t period,
                                   char text[PAILLIER_PERIOD_TEXT_SIZE]);

/* Requires the start of one of the KPI's periods, no later than the given time in UTC. */
HERMES_MUST_USE hermes_status paillier_period_check(const struct paillier_kpi *kpi, uint32_t period,
                                                    uint64_t unix_time);

/* The latest period that has ended by this time, in UTC. */
uint32_t paillier_period_ended(const struct paillier_kpi *kpi, uint64_t unix_time);

/* The end of a period, plus the KPI's closing days. */
uint64_t paillier_period_closing(const struct paillier_kpi *kpi, uint32_t period);

/* The outcome of a run or a tally. */
struct paillier_summary {
    struct paillier_kpi kpi;
    uint32_t period;
    uint16_t count;
    uint8_t totals[PAILLIER_TOTALS_SIZE]; /* the one plaintext that was opened */
};

/* Ranks count from the worst value, which has rank 1. */
enum paillier_statistic {
    PAILLIER_MEAN,
    PAILLIER_VARIANCE,     /* of a sample: divided by count - 1 */
    PAILLIER_BEST,         /* the maximum, or the minimum if lower is better */
    PAILLIER_MEDIAN,       /* rank ceil(count / 2) */
    PAILLIER_TOP_QUARTILE, /* rank floor(3 count / 4) + 1 */
    PAILLIER_STATISTICS
};

/* Sets an initialised fraction to the exact value, in the KPI's unit. False for the ranks of a threshold KPI. */
bool paillier_summary_get(const struct paillier_summary *summary, enum paillier_statistic statistic, mpq_t out);

/* The rank, as above, of PAILLIER_BEST, PAILLIER_MEDIAN or PAILLIER_TOP_QUARTILE. */
size_t paillier_summary_rank(const struct paillier_summary *summary, enum paillier_statistic statistic);

/* For a KPI with edges: how many values lie in a bucket from 0 to edge_count, and which bucket holds a rank. */
size_t paillier_summary_in_bucket(const struct paillier_summary *summary, size_t bucket);
size_t paillier_summary_bucket_of(const struct paillier_summary *summary, size_t rank);

/* Whether count inputs could have these totals. This limits what a provider can pack into them to 300 bits. */
bool paillier_summary_is_plausible(const struct paillier_summary *summary);

/* The bucket that a value falls into. */
size_t paillier_value_bucket(const struct paillier_kpi *kpi, int64_t value);

HERMES_END_API
