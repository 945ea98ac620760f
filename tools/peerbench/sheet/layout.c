#include "sheet/layout.h"

#include <stdio.h>
#include <string.h>

#include "sheet/text.h"

#define YEAR_HEADERS "year|jahr|année|año|anno|jaar|ano|"
#define QUARTER_HEADERS "quarter|qtr|q|quartal|trimestre|kwartaal|"

static const char period_headers[] =
    YEAR_HEADERS QUARTER_HEADERS "month|monat|mois|mes|mese|maand|mês|period|periode|période|periodo|período|zeitraum|";

const char *layout_label(const struct layout *layout, size_t index, char text[LABEL_SIZE])
{
    const char *label = sheet_line_cell(&layout->labels, index);
    uint32_t period;

    if (!layout->years.sheet || period_read(label, PAILLIER_MONTHLY, DATE_ORDER_OPEN, &period) != PERIOD_UNKNOWN)
        return label;
    snprintf(text, LABEL_SIZE, "%s %s%s", sheet_line_cell(&layout->years, index),
             layout->numbers_quarters && strlen(label) == 1 ? "Q" : "", label);
    return text;
}

static const char *header_of(const struct layout *layout)
{
    return sheet_cell(layout->labels.sheet, layout->header, layout->labels.column);
}

/* A bare number beside a year is a month or a quarter only if its header says so. */
static void use_labels(struct layout *layout, const struct sheet *sheet, size_t column, size_t year_column)
{
    layout->labels = sheet_column_at(sheet, column);
    layout->numbers_quarters = text_is_one_of(header_of(layout), QUARTER_HEADERS);
    layout->years = (struct sheet_line){0};
    if (year_column < sheet->header->used && year_column != column && text_is_one_of(header_of(layout), period_headers))
        layout->years = sheet_column_at(sheet, year_column);
}

static bool holds_periods(const struct layout *layout, const struct paillier_kpi *kpi)
{
    size_t fitting = 0;
    size_t unknown = 0;

    for (size_t i = 0; i < layout->labels.count; i++) {
        char text[LABEL_SIZE];
        uint32_t period;
        if (!*sheet_line_cell(&layout->values, i) || !strpbrk(layout_label(layout, i, text), "0123456789"))
            continue;

        enum period_fit fit = period_read(layout_label(layout, i, text), kpi->frequency, DATE_ORDER_OPEN, &period);
        fitting += fit == PERIOD_FITS;
        unknown += fit == PERIOD_UNKNOWN;
    }
    return fitting > 0 && fitting >= unknown;
}

/* A column of numbers or dates may hold something else than periods, so only its header or its place vouches for it. */
static hermes_status choose_labels(struct layout *layout, const struct sheet *sheet, size_t year_column,
                                   const struct paillier_kpi *kpi, const struct answers *answers)
{
    struct choice choices[MAX_CHOICES];
    size_t columns[MAX_CHOICES];
    size_t count = 0;
    size_t headed = 0;
    size_t chosen = 0;

    for (size_t column = 0; column < sheet->header->used && count < MAX_CHOICES; column++) {
        use_labels(layout, sheet, column, year_column);
        if (column == layout->values.column || !holds_periods(layout, kpi))
            continue;
        if (text_is_one_of(header_of(layout), period_headers) && headed++ == 0)
            chosen = count;
        snprintf(choices[count].meaning, CHOICE_SIZE, "the column \"%s\"", header_of(layout));
        snprintf(choices[count].option, CHOICE_SIZE, "--period-column \"%s\"", header_of(layout));
        columns[count++] = column;
    }
    if (headed == 0 && answers->period && sheet->count == 1) {
        layout->labels = (struct sheet_line){0};
        return HERMES_OK;
    }
    REQUIRE(count > 0, HERMES_ERR_MALFORMED,
            "there is no column \"period\"; add one, or give --period for a file of one row");
    use_labels(layout, sheet, columns[0], year_column);

    bool leads = !*header_of(layout) || (columns[0] == 0 && kpi->frequency != PAILLIER_YEARLY);
    if (headed != 1 && !(count == 1 && leads))
        TRY(answers_ask(answers, choices, count, &chosen, "row %zu: which column holds the periods of %s?",
                        sheet->header->number, kpi->name));
    use_labels(layout, sheet, columns[chosen], year_column);
    return HERMES_OK;
}

static hermes_status find_down(struct layout *layout, const struct sheet *sheet, struct sheet_name name,
                               const struct paillier_kpi *kpi, const struct answers *answers)
{
    struct sheet_name period = {.text = answers->period_column ? answers->period_column : "period"};
    struct sheet_line labels;
    size_t year_column = 0;

    layout->header = sheet->header;
    TRY(sheet_column(sheet, name, &layout->values));
    while (year_column < sheet->header->used &&
           !text_is_one_of(sheet_cell(sheet, sheet->header, year_column), YEAR_HEADERS))
        year_column++;

    hermes_status status = sheet_column(sheet, period, &labels);
    if (status == HERMES_ERR_NOT_FOUND && !answers->period_column)
        return choose_labels(layout, sheet, year_column, kpi, answers);
    if (status != HERMES_OK)
        return HERMES_ERR_MALFORMED; /* it is not the KPI that is missing */
    use_labels(layout, sheet, labels.column, year_column);
    return HERMES_OK;
}

static bool has_periods_over(const struct sheet *sheet, const struct sheet_row *above, const struct sheet_row *row,
                             size_t column, const struct paillier_kpi *kpi)
{
    size_t fitting = 0;
    size_t other_numbers = 0;

    for (size_t i = column + 1; i < above->used && i < row->used; i++) {
        const char *label = sheet_cell(sheet, above, i);
        uint32_t period;
        enum period_fit fit = period_read(label, kpi->frequency, DATE_ORDER_OPEN, &period);
        fitting += fit == PERIOD_FITS && strpbrk(sheet_cell(sheet, row, i), "0123456789");
        other_numbers += fit == PERIOD_UNKNOWN && sheet_looks_like_number(label);
    }
    return fitting > other_numbers;
}

/* The row that names the periods of this one's numbers, or NULL. That is the nearest above, except that figures near
 * 2000 look like periods: of labels that are mere numbers, those at the top of their block count. */
static const struct sheet_row *periods_above(const struct sheet *sheet, const struct sheet_row *row, size_t column,
                                             const struct paillier_kpi *kpi)
{
    const struct sheet_row *found = NULL;

    for (size_t i = (size_t)(row - sheet->top); i-- > 0;) {
        const struct sheet_row *above = &sheet->top[i];
        if (found && above[1].number > above->number + 1)
            break;
        if (!has_periods_over(sheet, above, row, column, kpi))
            continue;
        found = above;

        const char *last = sheet_cell(sheet, above, (above->used < row->used ? above->used : row->used) - 1);
        if (last[strspn(last, "0123456789.,")])
            break;
    }
    return found;
}

static hermes_status find_across(struct layout *layout, const struct sheet *sheet, struct sheet_name name,
                                 const struct paillier_kpi *kpi, const struct answers *answers)
{
    const struct sheet_row *found = NULL;

    for (const struct sheet_row *row = sheet->top; row < sheet->end; row++) {
        size_t column = sheet_find(sheet, row, name, 0);
        const struct sheet_row *header = column < row->used ? periods_above(sheet, row, column, kpi) : NULL;
        size_t chosen = 1;
        if (!header)
            continue;
        if (found) {
            struct choice rows[] = {choice_with_row("--skip-row", row->number, "row %zu holds it", found->number),
                                    choice_with_row("--skip-row", found->number, "row %zu holds it", row->number)};
            TRY(answers_ask(answers, rows, COUNT_OF(rows), &chosen,
                            "rows %zu and %zu are both named %s. Which holds it?", found->number, row->number,
                            kpi->name));
        }
        if (chosen == 0)
            continue;
        found = row;
        layout->header = header;
        layout->values = (struct sheet_line){sheet, row, column + 1, header->used - column - 1};
        layout->labels = layout->values;
        layout->labels.row = header;
    }
    return HERMES_OK;
}

/* One date such as 01/07/2026 may be either. Several that are all first days in one order settle it. */
static hermes_status settle_date_order(struct layout *layout, const struct paillier_kpi *kpi,
                                       const struct answers *answers)
{
    static const struct choice orders[] = {{"01/07 is the first of July", "--date-order day-first"},
                                           {"07/01 is the first of July", "--date-order month-first"}};
    size_t only_fit[COUNT_OF(orders)] = {0};
    char place[SHEET_PLACE_SIZE];
    char text[LABEL_SIZE];
    uint32_t period;

    layout->date_order = answers->date_order;
    for (size_t i = layout->labels.count; !layout->date_order && i-- > 0;) {
        bool day_first = period_read(layout_label(layout, i, text), kpi->frequency, DAY_FIRST, &period) == PERIOD_FITS;
        if (day_first ==
            (period_read(layout_label(layout, i, text), kpi->frequency, MONTH_FIRST, &period) == PERIOD_FITS))
            continue;
        only_fit[!day_first]++;
        sheet_place(&layout->labels, i, place);
    }
    if (only_fit[0] + only_fit[1] == 0)
        return HERMES_OK;

    size_t chosen = only_fit[0] == 0;
    if (only_fit[chosen] == 1 || only_fit[!chosen] > 0)
        TRY(answers_ask(answers, orders, COUNT_OF(orders), &chosen,
                        "%s: does the date start with the day or the month?", place));
    layout->date_order = chosen ? MONTH_FIRST : DAY_FIRST;
    return HERMES_OK;
}

hermes_status layout_find(struct layout *layout, const struct sheet *sheet, struct sheet_name name,
                          const struct paillier_kpi *kpi, const struct answers *answers)
{
    *layout = (struct layout){0};
    if (sheet_find(sheet, sheet->header, (struct sheet_name){.text = "period"}, 0) == sheet->header->used)
        TRY(find_across(layout, sheet, name, kpi, answers));
    if (!layout->header)
        TRY(find_down(layout, sheet, name, kpi, answers));
    TRY(sheet_check_alignment(&layout->values, layout->header, answers));
    return settle_date_order(layout, kpi, answers);
}
