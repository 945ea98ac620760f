#include "totals.h"

#include <string.h>

#include "number.h"

typedef unsigned __int128 slot_value;

static const int64_t input_offset = (int64_t)1 << (PAILLIER_VALUE_BITS - 1);
static const slot_value input_bound = (slot_value)1 << PAILLIER_VALUE_BITS;

hermes_status paillier_input_of(const struct paillier_kpi *kpi, int64_t value, uint64_t *input)
{
    int64_t unit = 1;

    for (unsigned i = 0; i < kpi->decimals; i++)
        unit *= 10;
    REQUIRE((uint64_t)value + input_offset < input_bound, HERMES_ERR_LIMIT,
            "out of range: with %u decimals, values reach about %lld either way", kpi->decimals,
            (long long)(input_offset / unit));
    *input = kpi->lower_is_better ? input_offset - 1 - value : input_offset + value;
    return HERMES_OK;
}

static const uint8_t *slot_bytes(const struct paillier_summary *summary, enum slot slot)
{
    return summary->totals + (size_t)(SLOTS - 1 - slot) * SLOT_SIZE;
}

static size_t quartile_members(const struct paillier_summary *summary)
{
    return summary->kpi.quartile_mean ? summary->count - quartile_rank(summary->count) + 1 : 1;
}

/* No test is skipped, so that the time says nothing of which one failed. A product may wrap only if a bound fails. */
bool paillier_summary_is_plausible(const struct paillier_summary *summary)
{
    slot_value slots[SLOTS] = {0};
    slot_value n = summary->count;
    bool plausible = true;

    for (enum slot slot = 0; slot < SLOTS; slot++)
        for (size_t i = 0; i < SLOT_SIZE; i++)
            slots[slot] = slots[slot] << BYTE_BITS | slot_bytes(summary, slot)[i];

    slot_value best = summary->kpi.threshold ? input_bound - 1 : slots[SLOT_BEST];
    plausible &= best < input_bound;
    plausible &= slots[SLOT_SUM] <= n * best;
    plausible &= slots[SLOT_SQUARES] <= slots[SLOT_SUM] * best;
    plausible &= slots[SLOT_SUM] * slots[SLOT_SUM] <= n * slots[SLOT_SQUARES];
    if (summary->kpi.threshold) {
        for (enum slot slot = SLOT_BEST; slot < SLOTS; slot++)
            plausible &= slots[slot] == 0;
    } else {
        slot_value k = quartile_members(summary);
        plausible &= slots[SLOT_BEST_COUNT] == 1;
        plausible &= slots[SLOT_MEDIAN_COUNT] == 1;
        plausible &= slots[SLOT_QUARTILE_COUNT] == k;
        plausible &= slots[SLOT_MEDIAN] <= best;
        plausible &= slots[SLOT_MEDIAN] * k <= slots[SLOT_QUARTILE];
        plausible &= slots[SLOT_QUARTILE] <= best * k;
    }
    explicit_bzero(slots, sizeof slots);
    return plausible;
}

/* The mean of the values whose inputs a slot sums. */
static void get_mean(mpq_t out, const struct paillier_summary *summary, enum slot slot, size_t count)
{
    mpz_ptr sum = mpq_numref(out);

    integer_read(sum, slot_bytes(summary, slot), SLOT_SIZE);
    if (summary->kpi.lower_is_better)
        mpz_ui_sub(sum, count * (input_offset - 1), sum);
    else
        mpz_sub_ui(sum, sum, count * input_offset);
    mpz_ui_pow_ui(mpq_denref(out), 10, summary->kpi.decimals);
    mpz_mul_ui(mpq_denref(out), mpq_denref(out), count);
}

/* (n squares - sum^2) / (n (n - 1)), which neither the offset nor the direction changes. */
static void get_variance(mpq_t out, const struct paillier_summary *summary)
{
    unsigned long n = summary->count;
    INTEGER(sum);

    integer_read(sum, slot_bytes(summary, SLOT_SUM), SLOT_SIZE);
    integer_read(mpq_numref(out), slot_bytes(summary, SLOT_SQUARES), SLOT_SIZE);
    mpz_mul_ui(mpq_numref(out), mpq_numref(out), n);
    mpz_submul(mpq_numref(out), sum, sum);
    mpz_ui_pow_ui(mpq_denref(out), 10, 2UL * summary->kpi.decimals);
    mpz_mul_ui(mpq_denref(out), mpq_denref(out), n * (n - 1));
}

bool paillier_summary_get(const struct paillier_summary *summary, enum paillier_statistic statistic, mpq_t out)
{
    if (summary->count < 2 || statistic >= (summary->kpi.threshold ? PAILLIER_BEST : PAILLIER_STATISTICS))
        return false;
    if (statistic == PAILLIER_MEAN)
        get_mean(out, summary, SLOT_SUM, summary->count);
    else if (statistic == PAILLIER_VARIANCE)
        get_variance(out, summary);
    else if (statistic == PAILLIER_TOP_QUARTILE)
        get_mean(out, summary, SLOT_QUARTILE, quartile_members(summary));
    else
        get_mean(out, summary, statistic == PAILLIER_BEST ? SLOT_BEST : SLOT_MEDIAN, 1);
    mpq_canonicalize(out);
    return true;
}
