#include "report/outcome.h"

#include <math.h>
#include <stdio.h>

enum {
    EXTRA_DECIMALS = 2
};

const enum figure figure_order[FIGURES] = {FIGURE_OWN,  FIGURE_MEDIAN, FIGURE_TOP_QUARTILE,
                                           FIGURE_BEST, FIGURE_MEAN,   FIGURE_VARIANCE};

static const struct {
    const char *title, *key;
} names[FIGURES] = {
    [FIGURE_MEAN] = {"Mean", "mean"},
    [FIGURE_VARIANCE] = {"Variance", "variance"},
    [FIGURE_BEST] = {"Maximum", "maximum"},
    [FIGURE_MEDIAN] = {"Median", "median"},
    [FIGURE_TOP_QUARTILE] = {"Top quartile", "top_quartile"},
    [FIGURE_OWN] = {"You", "own"},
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

bool figure_exists(const struct paillier_kpi *kpi, enum figure figure)
{
    return !kpi->threshold || figure == FIGURE_OWN || figure <= FIGURE_VARIANCE;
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
const char *figure_text(const struct outcome *outcome, enum figure figure, char text[FIGURE_TEXT_SIZE])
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

const char *outcome_position(const struct outcome *outcome)
{
    if (!outcome->has_own)
        return "";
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
