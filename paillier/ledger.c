/* The rules that keep a member's value from being found by subtracting one published sum from another. */
#include <string.h>

#include "member.h"

static void hash_cohort(uint8_t out[PAILLIER_HASH_SIZE], const struct member_run *run)
{
    const struct paillier_seat *seats = run->description.seats;
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, PAILLIER_HASH_SIZE);
    for (size_t i = 0; i < run->description.count; i++)
        if (seats[i].cohort == seats[run->seat].cohort)
            crypto_generichash_update(&state, seats[i].id, PAILLIER_ID_SIZE);
    crypto_generichash_final(&state, out, PAILLIER_HASH_SIZE);
}

hermes_status paillier_ledger_check_period(const struct paillier_member_options *options)
{
    char text[PAILLIER_PERIOD_TEXT_SIZE];

    TRY(paillier_period_check(&options->kpi, options->period, options->unix_time));
    REQUIRE(options->period >= options->ledger.spent_until, HERMES_ERR_STALE,
            "this member has already contributed to %s or a later period",
            paillier_period_format(&options->kpi, options->period, text));
    return HERMES_OK;
}

hermes_status paillier_ledger_check_cohort(const struct paillier_member_options *options, const struct member_run *run)
{
    const struct paillier_ledger *ledger = &options->ledger;
    uint32_t free_from = ledger->bound_until + PAILLIER_COOLDOWN * options->kpi.frequency;
    char text[PAILLIER_PERIOD_TEXT_SIZE];
    uint8_t cohort[PAILLIER_HASH_SIZE];

    hash_cohort(cohort, run);
    REQUIRE(memcmp(cohort, ledger->cohort, sizeof cohort) == 0 || options->period >= free_from, HERMES_ERR_DENIED,
            "this member's cohort has changed, which it accepts only from %s",
            paillier_period_format(&options->kpi, free_from, text));
    return HERMES_OK;
}

static hermes_status store(struct paillier_member_options *options, const struct paillier_ledger *ledger)
{
    TRY(options->store(options->context, ledger));
    options->ledger = *ledger;
    return HERMES_OK;
}

/* Done before submitting, because a majority can open the totals without this member. */
hermes_status paillier_ledger_bind(struct paillier_member_options *options, const struct member_run *run)
{
    struct paillier_ledger ledger = options->ledger;
    uint32_t end = options->period + options->kpi.frequency;

    hash_cohort(ledger.cohort, run);
    if (end > ledger.bound_until)
        ledger.bound_until = end;
    return store(options, &ledger);
}

hermes_status paillier_ledger_spend(struct paillier_member_options *options)
{
    struct paillier_ledger ledger = options->ledger;

    ledger.spent_until = options->period + options->kpi.frequency;
    return store(options, &ledger);
}
