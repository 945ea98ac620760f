#include "commands/review.h"

#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/clock.h>

#include "commands/dialogue.h"
#include "common/kpi_names.h"
#include "member/home.h"
#include "member/results.h"
#include "member/visit.h"
#include "sheet/text.h"

struct item {
    struct paillier_kpi kpi;
    struct history history;
    uint8_t shown_key[PAILLIER_HASH_SIZE];
};

struct review {
    const struct arguments *arguments;
    struct home home;
    struct answers answers;
    struct hermes_buffer text;
    struct hermes_buffer registered; /* a struct paillier_kpi for each, named or not */
    struct item *items;
    size_t count;
};

static void review_free(struct review *review)
{
    for (size_t i = 0; i < review->count; i++)
        hermes_buffer_free(&review->items[i].history.values);
    free(review->items);
    hermes_buffer_free(&review->registered);
    hermes_buffer_free(&review->text);
    home_close(&review->home);
}

/* "Maße" and "Masse" can be two KPIs, and then neither may take the other's column. */
static bool folds_like_another(const struct review *review, const struct paillier_kpi *kpi)
{
    const struct paillier_kpi *others = (const struct paillier_kpi *)review->registered.data;

    for (size_t i = 0; i < review->registered.size / sizeof *others; i++)
        if (kpi_names_match(others[i].name, kpi->name) && strcmp(others[i].name, kpi->name) != 0)
            return true;
    return false;
}

static hermes_status read_item(const struct review *review, struct item *item)
{
    struct sheet_name name = {item->kpi.name, item->kpi.unit, folds_like_another(review, &item->kpi)};

    TRY_IN(figures_of_periods(hermes_buffer_bytes(&review->text), name, &item->kpi, &review->answers,
                              hermes_unix_time(), &item->history),
           "%s", review->arguments->words[0]);
    return HERMES_OK;
}

static hermes_status read_items(struct review *review)
{
    const struct text_list *named = &review->arguments->kpis;
    AUTO_BUFFER struct hermes_buffer kpis = {0};

    TRY(home_kpis(&review->home, named->items, named->count, &kpis));
    TRY(home_kpis(&review->home, NULL, 0, &review->registered));
    TRY(text_load(&review->text, review->arguments->words[0], &review->answers));
    for (size_t i = 0; i < kpis.size / sizeof(struct paillier_kpi); i++) {
        struct item *item = ARRAY_APPEND(review->items, review->count);
        REQUIRE_MEMORY(item);
        *item = (struct item){((const struct paillier_kpi *)kpis.data)[i], {.values.secret = true}};

        hermes_status status = read_item(review, item);
        if (status != HERMES_ERR_NOT_FOUND || named->count > 0) {
            TRY(status);
            continue;
        }
        cli_warn("%s", hermes_error_message());
        review->count--;
    }
    REQUIRE(review->count > 0, HERMES_ERR_NOT_FOUND, "the file has none of this member's KPIs");
    return HERMES_OK;
}

static void show(FILE *out, const struct item *item)
{
    const struct paillier_kpi *kpi = &item->kpi;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    char value[NUMBER_TEXT_SIZE];

    fprintf(out, "%s for %s: %s%s%s (%s%s)\n", kpi->name,
            paillier_period_format(kpi, item->history.chosen.period, period),
            numbers_format(kpi, item->history.chosen.value, value), *kpi->unit ? " " : "", kpi->unit,
            item->history.rounded ? "rounded, from " : "", item->history.place);
}

/* A value that was submitted stays as it is, unless the period's result proves to be without it. */
static hermes_status correct(struct home *home, const struct paillier_kpi *kpi, struct own_value own)
{
    struct paillier_summary summary;
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    bool contributed;
    bool known;
    int64_t stored;

    TRY(home_recall(home, kpi, own.period, &known, &stored));
    if (!known || stored == own.value)
        return HERMES_OK;
    TRY(home_sync(home));

    struct paillier_trust trust = roll_trust(&home->roll);
    TRY(results_next(home->link, &trust, home->identity->keys.sign, kpi, own.period, &summary, &contributed));
    if (summary.count == 0 || summary.period != own.period)
        return HERMES_OK;
    if (!contributed)
        return home_correct(home, kpi, own);
    cli_note("note: %s for %s differs from the value in that period's result, which your report keeps", kpi->name,
             paillier_period_format(kpi, own.period, period));
    return HERMES_OK;
}

static hermes_status keep(struct home *home, const struct item *item)
{
    const struct own_value *values = (const struct own_value *)item->history.values.data;
    size_t count = item->history.values.size / sizeof *values;

    TRY(home_remember(home, &item->kpi, values, count));
    for (size_t i = 0; i < count; i++)
        TRY(correct(home, &item->kpi, values[i]));
    return HERMES_OK;
}

hermes_status review_file(const struct arguments *arguments, struct hermes_buffer *contributions)
{
    CLEANUP(review_free) struct review review = {.arguments = arguments, .answers = dialogue_answers(arguments)};

    TRY(home_open(&review.home, arguments->folder));
    TRY(read_items(&review));
    for (size_t i = 0; i < review.count; i++)
        show(arguments->dry_run ? stdout : stderr, &review.items[i]);
    if (arguments->dry_run)
        return HERMES_OK;
    for (struct item *item = review.items; item < review.items + review.count; item++)
        if (item->kpi.tallied) /* a failure comes up again when that KPI is sent, and must not stop the others */
            IGNORE(visit_preview(&review.home, &item->kpi, item->history.chosen.period, item->shown_key));
    REQUIRE(arguments->yes || dialogue_agrees("Contribute this? [y/N]", true), HERMES_ERR_DENIED, "nothing was sent");
    for (const struct item *item = review.items; item < review.items + review.count; item++) {
        struct contribution contribution = {item->kpi, item->history.chosen};
        memcpy(contribution.shown_key, item->shown_key, sizeof item->shown_key);
        TRY(keep(&review.home, item));
        hermes_write(contributions, &contribution, sizeof contribution);
    }
    return hermes_buffer_status(contributions);
}
