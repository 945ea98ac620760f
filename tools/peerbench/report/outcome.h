/* One period's result beside the member's own value, and its figures as numbers and as text. */
#pragma once

#include <hermes/flow.h>
#include <hermes/paillier_kpi.h>

struct outcome {
    struct paillier_summary summary;
    bool contributed;
    bool has_own;
    int64_t own;
    uint32_t group; /* in the provider's results, which have no own value; 0 in a member's */
};

/* The periods of one KPI, ascending. */
struct series {
    struct paillier_kpi kpi;
    struct outcome *outcomes;
    size_t count;
};

HERMES_MUST_USE hermes_status series_append(struct series *series, const struct outcome *outcome);

/* Start from {0}. */
struct collection {
    struct series *series;
    size_t count;
};

void collection_free(struct collection *collection);

/* From the columns that a verified tally is kept in. */
HERMES_MUST_USE hermes_status summary_restore(struct paillier_summary *summary, const struct paillier_kpi *kpi,
                                              int64_t period, int64_t count, struct hermes_bytes totals);

enum figure {
    FIGURE_MEAN = PAILLIER_MEAN,
    FIGURE_VARIANCE = PAILLIER_VARIANCE,
    FIGURE_BEST = PAILLIER_BEST,
    FIGURE_MEDIAN = PAILLIER_MEDIAN,
    FIGURE_TOP_QUARTILE = PAILLIER_TOP_QUARTILE,
    FIGURE_OWN = PAILLIER_STATISTICS,
    FIGURE_BOTTOM_QUARTILE, /* only ever a range */
    FIGURES
};

enum {
    FIGURE_TEXT_SIZE = 128
};

/* The order in which people are shown them. */
extern const enum figure figure_order[FIGURES];

/* For people, and for JSON. */
const char *figure_title(const struct paillier_kpi *kpi, enum figure figure);
const char *figure_key(const struct paillier_kpi *kpi, enum figure figure);

/* A threshold KPI has no ranks, but with buckets it has the median and the quartiles as ranges. */
bool figure_exists(const struct paillier_kpi *kpi, enum figure figure);
bool figure_is_range(const struct paillier_kpi *kpi, enum figure figure);

/* The values of one bucket, with both ends included. The outermost buckets have one end. */
struct range {
    bool has_from, has_to;
    int64_t from, to;
};

struct range bucket_range(const struct paillier_kpi *kpi, size_t bucket);

/* It has no ends if the figure is no range. */
struct range figure_range(const struct outcome *outcome, enum figure figure);

/* NAN if it is not known, or is a range. */
double figure_value(const struct outcome *outcome, enum figure figure);

/* Members' values are exact, and means and the variance are rounded. A range reads "5.00 to 7.49", "at most 4.99" or
 * "at least 7.50". A dash if it is not known. */
const char *figure_text(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE]);

/* Such as "-7/2". Empty if it is not known. */
const char *figure_fraction(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE]);

/* Where the member stands, such as "in the top quartile". Empty if its value is not known. */
const char *outcome_position(const struct outcome *outcome);

/* A value in the KPI's unit, and with its decimals. */
double value_number(const struct paillier_kpi *kpi, int64_t value);
const char *value_text(const struct paillier_kpi *kpi, int64_t value, char text[FIGURE_TEXT_SIZE]);
