#include "report/outcome.h"

#include <math.h>
#include <stdio.h>

#include <hermes/array.h>

enum {
    EXTRA_DECIMALS = 2
};

hermes_status series_append(struct series *series, const struct outcome *outcome)
{
    struct outcome *added = ARRAY_APPEND(series->outcomes, series->count);

    REQUIRE_MEMORY(added);
    *added = *outcome;
    return HERMES_OK;
}

void collection_free(struct collection *collection)
{
    for (size_t i = 0; i < collection->count; i++)
        free(collection->series[i].outcomes);
    free(collection->series);
}

hermes_status summary_restore(struct paillier_summary *summary, const struct paillier_kpi *kpi, int64_t period,
                              int64_t count, struct hermes_bytes totals)
{
    struct hermes_reader in = hermes_reader_of(totals);

    *summary = (struct paillier_summary){.kpi = *kpi, .period = (uint32_t)period, .count = (uint16_t)count};
    hermes_read(&in, summary->totals, sizeof summary->totals);
    TRY(hermes_reader_end(&in, "stored result"));
    REQUIRE(paillier_summary_is_plausible(summary), HERMES_ERR_MALFORMED, "a stored result of %s is damaged",
            kpi->name);
    return HERMES_OK;
}

const enum figure figure_order[FIGURES] = {
    FIGURE_OWN, FIGURE_BOTTOM_QUARTILE, FIGURE_MEDIAN, FIGURE_TOP_QUARTILE, FIGURE_BEST, FIGURE_MEAN, FIGURE_VARIANCE};

static const struct {
    const char *title, *key;
} names[FIGURES] = {
    [FIGURE_MEAN] = {"Mean", "mean"},
    [FIGURE_VARIANCE] = {"Variance", "variance"},
    [FIGURE_BEST] = {"Maximum", "maximum"},
    [FIGURE_MEDIAN] = {"Median", "median"},
    [FIGURE_TOP_QUARTILE] = {"Top quartile", "top_quartile"},
    [FIGURE_OWN] = {"You", "own"},
    [FIGURE_BOTTOM_QUARTILE] = {"Bottom quartile", "bottom_quartile"},
};

const char *figure_title(const struct paillier_kpi *kpi, enum figure figure)
{
    if (figure == FIGURE_TOP_QUARTILE && kpi->quartile_mean)
        return "Top quarter's mean";
    return figure == FIGURE_BEST && kpi->lower_is_better ? "Minimum" : names[figure].title;
}

const char *figure_key(const struct paillier_kpi *kpi, enum figure figure)
{
    return figure == FIGURE_BEST && kpi->lower_is_better ? "minimum" : names[figure].key;
}

bool figure_is_range(const struct paillier_kpi *kpi, enum figure figure)
{
    return kpi->edge_count > 0 &&
           (figure == FIGURE_BOTTOM_QUARTILE || figure == FIGURE_MEDIAN || figure == FIGURE_TOP_QUARTILE);
}

bool figure_exists(const struct paillier_kpi *kpi, enum figure figure)
{
    return figure <= FIGURE_VARIANCE || figure == FIGURE_OWN || figure_is_range(kpi, figure) ||
           (!kpi->threshold && figure != FIGURE_BOTTOM_QUARTILE);
}

struct range bucket_range(const struct paillier_kpi *kpi, size_t bucket)
{
    struct range range = {.has_from = bucket > 0, .has_to = bucket < kpi->edge_count};

    range.from = range.has_from ? kpi->edges[bucket - 1] : 0;
    range.to = range.has_to ? kpi->edges[bucket] - 1 : 0;
    return range;
}

/* The bottom quartile lies as far from the worst value as the top one does from the best. */
static size_t bucket_of(const struct paillier_summary *summary, enum figure figure)
{
    size_t rank = paillier_summary_rank(summary, figure == FIGURE_MEDIAN ? PAILLIER_MEDIAN : PAILLIER_TOP_QUARTILE);

    return paillier_summary_bucket_of(summary, figure == FIGURE_BOTTOM_QUARTILE ? summary->count + 1 - rank : rank);
}

struct range figure_range(const struct outcome *outcome, enum figure figure)
{
    const struct paillier_kpi *kpi = &outcome->summary.kpi;

    return figure_is_range(kpi, figure) ? bucket_range(kpi, bucket_of(&outcome->summary, figure)) : (struct range){0};
}

static void fraction_clear(mpq_t *fraction)
{
    mpq_clear(*fraction);
}

#define FRACTION(name)                  \
    CLEANUP(fraction_clear) mpq_t name; \
    mpq_init(name)

static bool get(mpq_t out, const struct outcome *outcome, enum figure figure)
{
    if (figure != FIGURE_OWN)
        return paillier_summary_get(&outcome->summary, (enum paillier_statistic)figure, out);
    mpz_set_si(mpq_numref(out), outcome->own);
    mpz_ui_pow_ui(mpq_denref(out), 10, outcome->summary.kpi.decimals);
    mpq_canonicalize(out);
    return outcome->has_own;
}

double figure_value(const struct outcome *outcome, enum figure figure)
{
    FRACTION(value);

    return get(value, outcome, figure) ? mpq_get_d(value) : NAN;
}

static unsigned decimals_of(const struct paillier_kpi *kpi, enum figure figure)
{
    if (figure == FIGURE_VARIANCE && kpi->decimals > EXTRA_DECIMALS)
        return 2 * kpi->decimals;
    if (figure <= FIGURE_VARIANCE || (figure == FIGURE_TOP_QUARTILE && kpi->quartile_mean))
        return kpi->decimals + EXTRA_DECIMALS;
    return kpi->decimals;
}

/* Halves round away from zero, as in a spreadsheet. */
static const char *number_text(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE])
{
    unsigned decimals = decimals_of(&outcome->summary.kpi, figure);
    mpz_t unit, whole, part;
    FRACTION(value);

    if (!get(value, outcome, figure))
        return "-";
    mpz_inits(unit, whole, part, NULL);
    mpz_ui_pow_ui(unit, 10, decimals);
    mpz_abs(whole, mpq_numref(value));
    mpz_mul(whole, whole, unit);
    mpz_fdiv_q_2exp(part, mpq_denref(value), 1);
    mpz_add(whole, whole, part);
    mpz_fdiv_q(whole, whole, mpq_denref(value));

    const char *sign = mpq_sgn(value) < 0 && mpz_sgn(whole) != 0 ? "-" : "";
    mpz_fdiv_qr(whole, part, whole, unit);
    gmp_snprintf(text, FIGURE_TEXT_SIZE, decimals ? "%s%Zd.%0*Zd" : "%s%Zd", sign, whole, (int)decimals, part);
    mpz_clears(unit, whole, part, NULL);
    return text;
}

double value_number(const struct paillier_kpi *kpi, int64_t value)
{
    return (double)value / pow(10, kpi->decimals);
}

const char *value_text(const struct paillier_kpi *kpi, int64_t value, char text[FIGURE_TEXT_SIZE])
{
    return number_text(&(struct outcome){.summary.kpi = *kpi, .has_own = true, .own = value}, FIGURE_OWN, text);
}

const char *figure_text(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE])
{
    const struct paillier_kpi *kpi = &outcome->summary.kpi;
    struct range range = figure_range(outcome, figure);
    char from[FIGURE_TEXT_SIZE], to[FIGURE_TEXT_SIZE];

    if (!figure_is_range(kpi, figure))
        return number_text(outcome, figure, text);
    value_text(kpi, range.from, from);
    value_text(kpi, range.to, to);
    if (range.has_from && range.has_to)
        snprintf(text, FIGURE_TEXT_SIZE, "%.32s to %.32s", from, to);
    else
        snprintf(text, FIGURE_TEXT_SIZE, "at %s %.32s", range.has_from ? "least" : "most", range.has_from ? from : to);
    return text;
}

const char *figure_fraction(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE])
{
    FRACTION(value);

    if (!get(value, outcome, figure))
        return "";
    gmp_snprintf(text, FIGURE_TEXT_SIZE, "%Qd", value);
    return text;
}

/* Positive if the member's value is the better one. */
static int compare_own(const struct outcome *outcome, enum figure figure)
{
    FRACTION(own);
    FRACTION(other);

    get(own, outcome, FIGURE_OWN);
    get(other, outcome, figure);
    return outcome->summary.kpi.lower_is_better ? mpq_cmp(other, own) : mpq_cmp(own, other);
}

/* Positive if the member's value is in a better bucket. */
static int compare_buckets(const struct outcome *outcome, enum figure figure)
{
    const struct paillier_kpi *kpi = &outcome->summary.kpi;
    int higher = (int)paillier_value_bucket(kpi, outcome->own) - (int)bucket_of(&outcome->summary, figure);

    return kpi->lower_is_better ? -higher : higher;
}

/* Says only what is certain, wherever in their buckets the others lie. */
static const char *position_among_buckets(const struct outcome *outcome)
{
    int to_median = compare_buckets(outcome, FIGURE_MEDIAN);

    if (compare_buckets(outcome, FIGURE_TOP_QUARTILE) > 0)
        return "in the top quartile";
    return to_median > 0 ? "better than the median" : to_median < 0 ? "worse than the median" : "in the median's range";
}

const char *outcome_position(const struct outcome *outcome)
{
    if (!outcome->has_own)
        return "";
    if (figure_is_range(&outcome->summary.kpi, FIGURE_MEDIAN))
        return position_among_buckets(outcome);
    if (outcome->summary.kpi.threshold) {
        int to_mean = compare_own(outcome, FIGURE_MEAN);
        return to_mean > 0 ? "better than the mean" : to_mean < 0 ? "worse than the mean" : "at the mean";
    }
    if (compare_own(outcome, FIGURE_BEST) >= 0)
        return "best in the group";
    if (compare_own(outcome, FIGURE_TOP_QUARTILE) >= 0)
        return "in the top quartile";

    int to_median = compare_own(outcome, FIGURE_MEDIAN);
    return to_median > 0 ? "better than the median" : to_median < 0 ? "worse than the median" : "at the median";
}
