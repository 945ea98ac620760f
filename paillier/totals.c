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

enum {
    COUNTER_SIZE = 2,
    COUNTERS = (SLOTS - SLOT_BEST) * SLOT_SIZE / COUNTER_SIZE
};

static size_t counter_offset(size_t bucket)
{
    return (COUNTERS - 1 - bucket) * COUNTER_SIZE;
}

static size_t count_buckets(const struct paillier_kpi *kpi)
{
    return kpi->edge_count ? kpi->edge_count + 1 : 0;
}

hermes_status paillier_totals_of(const struct paillier_kpi *kpi, int64_t value, uint8_t totals[PAILLIER_TOTALS_SIZE])
{
    size_t own_bucket = paillier_value_bucket(kpi, value);
    uint64_t input;

    TRY(paillier_input_of(kpi, value, &input));
    memset(totals, 0, PAILLIER_TOTALS_SIZE);
    for (size_t i = 0; i < SLOT_SIZE; i++) {
        totals[PAILLIER_TOTALS_SIZE - 1 - i] = (uint8_t)((slot_value)input >> i * BYTE_BITS);
        totals[PAILLIER_TOTALS_SIZE - 1 - SLOT_SIZE - i] = (uint8_t)((slot_value)input * input >> i * BYTE_BITS);
    }
    for (size_t bucket = 0; bucket < count_buckets(kpi); bucket++)
        totals[counter_offset(bucket) + 1] = bucket == own_bucket;
    return HERMES_OK;
}

size_t paillier_summary_in_bucket(const struct paillier_summary *summary, size_t bucket)
{
    const uint8_t *counter = summary->totals + counter_offset(bucket);

    return (size_t)counter[0] << BYTE_BITS | counter[1];
}

size_t paillier_summary_bucket_of(const struct paillier_summary *summary, size_t rank)
{
    size_t from_lowest = summary->kpi.lower_is_better ? summary->count + 1 - rank : rank;
    size_t bucket = 0;

    for (size_t passed = 0; bucket < summary->kpi.edge_count; bucket++) {
        passed += paillier_summary_in_bucket(summary, bucket);
        if (passed >= from_lowest)
            break;
    }
    return bucket;
}

size_t paillier_summary_rank(const struct paillier_summary *summary, enum paillier_statistic statistic)
{
    if (statistic == PAILLIER_BEST)
        return summary->count;
    return statistic == PAILLIER_MEDIAN ? median_rank(summary->count) : quartile_rank(summary->count);
}

/* Every value is in one bucket, if there are any, and the other counters are zero. */
static bool counters_add_up(const struct paillier_summary *summary)
{
    size_t buckets = count_buckets(&summary->kpi);
    size_t inside = 0, outside = 0;

    for (size_t i = 0; i < COUNTERS; i++)
        *(i < buckets ? &inside : &outside) += paillier_summary_in_bucket(summary, i);
    return (inside == (buckets ? summary->count : 0)) & (outside == 0);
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
        plausible &= counters_add_up(summary);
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
