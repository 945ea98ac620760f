/* One period's result beside the member's own value, and its figures as numbers and as text. */
#pragma once

#include <hermes/flow.h>
#include <hermes/paillier_kpi.h>

struct outcome {
    struct paillier_summary summary;
    bool contributed;
    bool has_own;
    int64_t own;
};

/* The periods of one KPI, ascending. */
struct series {
    struct paillier_kpi kpi;
    struct outcome *outcomes;
    size_t count;
};

enum figure {
    FIGURE_MEAN = PAILLIER_MEAN,
    FIGURE_VARIANCE = PAILLIER_VARIANCE,
    FIGURE_BEST = PAILLIER_BEST,
    FIGURE_MEDIAN = PAILLIER_MEDIAN,
    FIGURE_TOP_QUARTILE = PAILLIER_TOP_QUARTILE,
    FIGURE_OWN = PAILLIER_STATISTICS,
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

/* A threshold KPI has no ranks. */
bool figure_exists(const struct paillier_kpi *kpi, enum figure figure);

/* NAN if it is not known. */
double figure_value(const struct outcome *outcome, enum figure figure);

/* Members' values are exact, and means and the variance are rounded. A dash if it is not known. */
const char *figure_text(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE]);

/* Such as "-7/2". Empty if it is not known. */
const char *figure_fraction(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE]);

/* Where the member stands, such as "in the top quartile". Empty if its value is not known. */
const char *outcome_position(const struct outcome *outcome);
