/* One company's figures over the periods, and the one among them that is contributed. */
#include <string.h>

#include "sheet/figures.h"
#include "sheet/layout.h"
#include "sheet/summaries.h"

struct entry {
    bool has_period, has_value;
    uint32_t period;
};

struct reading {
    const struct paillier_kpi *kpi;
    const struct answers *answers;
    struct layout layout;
    struct numbers numbers;
    struct entry *entries;
    size_t count;
    uint32_t last_finished;
};

static size_t row_number(const struct reading *reading, size_t index)
{
    return reading->layout.values.sheet->rows[index].number;
}

/* A label that cannot be read may be a mistyped one of the latest period, so it is not passed over in silence. */
static hermes_status pass_over(const struct reading *reading, size_t index, const char *label, enum period_fit fit)
{
    const struct sheet_line *values = &reading->layout.values;
    const struct paillier_kpi *kpi = reading->kpi;
    const char *cell = sheet_line_cell(values, index);
    char example[PAILLIER_PERIOD_TEXT_SIZE];
    char place[SHEET_PLACE_SIZE];
    size_t chosen;

    sheet_place(values, index, place);
    if (!strpbrk(cell, "0123456789")) {
        REQUIRE(!numbers_is_other_unit(cell, kpi->unit), HERMES_ERR_MALFORMED,
                "%s: %s is in \"%s\", but the KPI is in %s", place, kpi->name, cell, kpi->unit);
        return HERMES_OK;
    }
    if (fit == PERIOD_LONGER || summary_label(label) != LABEL_PLAIN || reading->answers->period ||
        (values->row && *label && !strpbrk(label, "0123456789"))) {
        answers_note(reading->answers, "%s is left out: \"%s\" is not a period of %s", place, label, kpi->name);
        return HERMES_OK;
    }
    paillier_period_format(kpi, reading->last_finished, example);
    REQUIRE(!values->row, HERMES_ERR_MALFORMED,
            "%s: \"%s\" is not a period of %s; write it like %s, or name the one to contribute with --period", place,
            label, kpi->name, example);

    struct choice skip = choice_with_row("--skip-row", row_number(reading, index), "leave it out");
    return answers_ask(reading->answers, &skip, 1, &chosen,
                       "%s: \"%s\" is not a period of %s, such as %s. Is the row to be left out?", place, label,
                       kpi->name, example);
}

/* A row without a value may belong to a KPI of another frequency. */
static hermes_status read_labels(struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++) {
        struct entry *entry = &reading->entries[i];
        char room[LABEL_SIZE];
        const char *label = layout_label(&reading->layout, i, room);
        enum period_fit fit = period_read(label, reading->kpi->frequency, reading->layout.date_order, &entry->period);

        entry->has_value = *sheet_line_cell(&reading->layout.values, i);
        entry->has_period = fit == PERIOD_FITS;
        if (!entry->has_period)
            TRY(pass_over(reading, i, label, fit));
    }
    return HERMES_OK;
}

static hermes_status choose_period(const struct reading *reading, uint32_t *period)
{
    const struct paillier_kpi *kpi = reading->kpi;
    const uint32_t running = reading->last_finished + kpi->frequency;
    char texts[2][PAILLIER_PERIOD_TEXT_SIZE];
    bool has_running = false;

    *period = 0;
    for (const struct entry *entry = reading->entries; entry < reading->entries + reading->count; entry++) {
        if (entry->has_period && entry->period < running && entry->period > *period)
            *period = entry->period;
        has_running |= entry->has_period && entry->has_value && entry->period == running;
    }
    if (*period && *period < reading->last_finished)
        answers_note(reading->answers, "%s has no figure for %s, the last finished period", kpi->name,
                     paillier_period_format(kpi, reading->last_finished, texts[0]));
    if (*period)
        return HERMES_OK;
    REQUIRE(has_running, HERMES_ERR_MALFORMED, "%s has no row for a period that has ended", kpi->name);

    struct choice anyway = {"its figure is final", "--period "};
    size_t chosen;
    *period = running;
    paillier_period_format(kpi, running, strchr(anyway.option, '\0'));
    return answers_ask(reading->answers, &anyway, 1, &chosen,
                       "%s has no finished period, and %s is still running. Is that to be contributed?", kpi->name,
                       paillier_period_format(kpi, running, texts[1]));
}

/* The next entry after this one that has another value for the same period, or else the count. */
static size_t find_rival(const struct reading *reading, size_t index, size_t from)
{
    const struct sheet_line *values = &reading->layout.values;

    for (; from < reading->count; from++) {
        const struct entry *other = &reading->entries[from];
        if (other->has_period && other->has_value && other->period == reading->entries[index].period &&
            strcmp(sheet_line_cell(values, from), sheet_line_cell(values, index)) != 0)
            break;
    }
    return from;
}

static hermes_status choose_entry(const struct reading *reading, uint32_t period, size_t *index)
{
    const struct sheet_line *values = &reading->layout.values;
    const char *name = reading->kpi->name;
    char text[PAILLIER_PERIOD_TEXT_SIZE];
    char places[2][SHEET_PLACE_SIZE];

    paillier_period_format(reading->kpi, period, text);
    *index = reading->count;
    for (size_t i = reading->count; i-- > 0;) {
        const struct entry *entry = &reading->entries[i];
        if (entry->has_period && entry->period == period && (entry->has_value || *index == reading->count))
            *index = i;
    }
    REQUIRE(*index < reading->count, HERMES_ERR_MALFORMED, "%s has no row for %s", name, text);

    for (size_t rival = *index; (rival = find_rival(reading, *index, rival + 1)) < reading->count;) {
        sheet_place(values, *index, places[0]);
        sheet_place(values, rival, places[1]);
        REQUIRE(!values->row, HERMES_ERR_MALFORMED, "%s: %s has a value for %s already, in %s; remove one", places[1],
                name, text, places[0]);

        struct choice rows[] = {choice_with_row("--skip-row", row_number(reading, rival), "%s holds", places[0]),
                                choice_with_row("--skip-row", row_number(reading, *index), "%s holds", places[1])};
        size_t chosen;
        TRY(answers_ask(reading->answers, rows, COUNT_OF(rows), &chosen,
                        "%s: %s has a value for %s already, in %s. Which holds?", places[1], name, text, places[0]));
        if (chosen)
            *index = rival;
    }
    return HERMES_OK;
}

/* These are only for the member's own report, so a flaw in one stops nothing. */
static void add_other_periods(const struct reading *reading, struct history *history)
{
    for (size_t i = 0; i < reading->count; i++) {
        const struct entry *entry = &reading->entries[i];
        struct own_value own = {.period = entry->period};
        char text[PAILLIER_PERIOD_TEXT_SIZE];
        char place[SHEET_PLACE_SIZE];
        bool rounded;

        if (!entry->has_period || !entry->has_value || entry->period == history->chosen.period ||
            entry->period > reading->last_finished)
            continue;
        paillier_period_format(reading->kpi, entry->period, text);
        if (find_rival(reading, i, 0) < reading->count)
            answers_note(reading->answers, "%s is left out: %s: %s has two values for it", text,
                         sheet_place(&reading->layout.values, i, place), reading->kpi->name);
        else if (numbers_read(&reading->numbers, i, reading->kpi, &own.value, &rounded) != HERMES_OK)
            answers_note(reading->answers, "%s is left out: %s", text, hermes_error_message());
        else
            hermes_write(&history->values, &own, sizeof own);
    }
}

hermes_status figures_of_periods(struct hermes_bytes text, struct sheet_name name, const struct paillier_kpi *kpi,
                                 const struct answers *answers, uint64_t unix_time, struct history *history)
{
    AUTO_SHEET struct sheet sheet = {0};
    struct reading reading = {kpi, answers, .last_finished = paillier_period_ended(kpi, unix_time)};
    struct own_value *chosen = &history->chosen;
    size_t index = 0;

    TRY(sheet_parse(&sheet, text, name, &answers->skipped));
    TRY(layout_find(&reading.layout, &sheet, name, kpi, answers));
    if (answers->period) {
        TRY(paillier_period_parse(kpi, answers->period, &chosen->period));
        TRY(paillier_period_check(kpi, chosen->period, unix_time));
    }

    reading.count = reading.layout.labels.count;
    AUTO_FREE struct entry *entries = calloc(reading.count + 1, sizeof *entries);
    REQUIRE_MEMORY(entries);
    reading.entries = entries;
    TRY(read_labels(&reading));
    if (!answers->period)
        TRY(choose_period(&reading, &chosen->period));
    if (reading.layout.labels.sheet)
        TRY(choose_entry(&reading, chosen->period, &index));

    TRY(numbers_open(&reading.numbers, reading.layout.values, kpi->name, kpi, answers));
    TRY(numbers_read(&reading.numbers, index, kpi, &chosen->value, &history->rounded));
    sheet_place(&reading.layout.values, index, history->place);
    hermes_write(&history->values, chosen, sizeof *chosen);
    add_other_periods(&reading, history);
    return hermes_buffer_status(&history->values);
}
