#include "sheet/figures.h"

#include <string.h>

enum {
    SUMMARY_ROWS_MAX = 4 /* a total may have a mean and the like between it and the table's end */
};

static const char period_column[] = "period";

static hermes_status add_value(const struct number_column *column, const struct sheet_row *row,
                               const struct paillier_kpi *kpi, uint32_t period, struct hermes_buffer *values)
{
    const struct own_value *earlier = (const struct own_value *)values->data;
    struct own_value own = {.period = period};
    char text[PAILLIER_PERIOD_TEXT_SIZE];

    for (size_t i = 0; i < values->size / sizeof *earlier; i++)
        REQUIRE(earlier[i].period != period, HERMES_ERR_MALFORMED, "row %zu: %s has a value for %s already",
                row->number, kpi->name, paillier_period_format(kpi, period, text));
    TRY(numbers_read(column, row, kpi, &own.value));
    hermes_write(values, &own, sizeof own);
    return hermes_buffer_status(values);
}

/* A row without a value may belong to a KPI of another frequency, so its period need not be one of this KPI. */
static hermes_status read_periods(const struct number_column *column, const struct paillier_kpi *kpi,
                                  const struct history_options *options, struct hermes_buffer *values,
                                  struct own_value *chosen)
{
    const struct sheet *sheet = column->sheet;
    const struct sheet_row *chosen_row = NULL;
    size_t periods;

    TRY(sheet_column(sheet, period_column, &periods));
    for (const struct sheet_row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
        bool has_value = *sheet_cell(sheet, row, column->index);
        uint32_t period = 0;
        hermes_status status = paillier_period_parse(kpi, sheet_cell(sheet, row, periods), &period);
        if (has_value) {
            TRY_IN(status, "row %zu", row->number);
            TRY(add_value(column, row, kpi, period, values));
        }
        if (status != HERMES_OK)
            continue;
        if (!options->period && period > chosen->period &&
            paillier_period_check(kpi, period, options->unix_time) == HERMES_OK) {
            chosen->period = period;
            chosen_row = row;
        } else if (period == chosen->period && (has_value || !chosen_row)) {
            chosen_row = row;
        }
    }
    REQUIRE(chosen_row, HERMES_ERR_MALFORMED, "%s has no row for %s", kpi->name,
            options->period ? options->period : "a period that has begun");
    return numbers_read(column, chosen_row, kpi, &chosen->value);
}

hermes_status figures_of_periods(struct hermes_bytes file, const struct paillier_kpi *kpi,
                                 const struct history_options *options, struct hermes_buffer *values,
                                 struct own_value *chosen)
{
    AUTO_SHEET struct sheet sheet = {0};
    struct number_column column;
    size_t periods;

    *chosen = (struct own_value){0};
    TRY(sheet_parse(&sheet, file, kpi->name));
    TRY(numbers_open(&column, &sheet, kpi->name, options->decimal_mark));
    if (options->period) {
        TRY(paillier_period_parse(kpi, options->period, &chosen->period));
        TRY(paillier_period_check(kpi, chosen->period, options->unix_time));
    }
    if (sheet_column(&sheet, period_column, &periods) != HERMES_ERR_NOT_FOUND)
        return read_periods(&column, kpi, options, values, chosen);

    REQUIRE(options->period && sheet.count == 1, HERMES_ERR_MALFORMED,
            "there is no column \"%s\"; add one, or give --period for a file of one row", period_column);
    TRY(add_value(&column, sheet.rows, kpi, chosen->period, values));
    return numbers_read(&column, sheet.rows, kpi, &chosen->value);
}

/* The first cell that is not empty, since a table need not start in the first column. */
static const char *label_of(const struct sheet *sheet, const struct sheet_row *row)
{
    size_t column = 0;

    while (column < row->used && !*sheet_cell(sheet, row, column))
        column++;
    return sheet_cell(sheet, row, column);
}

static bool is_summary(const char *label)
{
    static const char *const labels[] = {"total", "totals",  "grand total", "subtotal",
                                         "sum",   "average", "mean",        "median"};
    size_t length = strcspn(label, ":");

    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strlen(labels[i]) == length && strncasecmp(label, labels[i], length) == 0)
            return true;
    return false;
}

/* Finds a total under any label. So that chance hardly meets it, a total adds up a whole group of values, and is
 * neither zero nor one of them. */
static bool is_sum(int64_t total, const int64_t *values, size_t count)
{
    int64_t sum = 0;
    size_t terms = 0;

    for (size_t i = 0; i < count; i++) {
        if (values[i] == total)
            return false;
        sum += values[i];
        terms += values[i] != 0;
    }
    return terms + 1 >= PAILLIER_MIN_CONTRIBUTORS && sum != 0 && sum == total;
}

static hermes_status check_no_total(const struct number_column *column, const int64_t *values, size_t count)
{
    const struct sheet_row *rows = column->sheet->rows;

    for (size_t top = 0; top < count && top < SUMMARY_ROWS_MAX; top++) {
        size_t bottom = count - 1 - top;
        REQUIRE(!is_sum(values[bottom], values, bottom), HERMES_ERR_MALFORMED,
                "row %zu: %s is the sum of the rows above; remove all summary rows or, if it is a company, move it up",
                rows[bottom].number, column->name);
        REQUIRE(
            !is_sum(values[top], values + top + 1, bottom), HERMES_ERR_MALFORMED,
            "row %zu: %s is the sum of the rows below; remove all summary rows or, if it is a company, move it down",
            rows[top].number, column->name);
    }
    return HERMES_OK;
}

hermes_status figures_of_companies(struct hermes_bytes file, const char *column, char decimal_mark,
                                   struct paillier_kpi *kpi, struct hermes_buffer *values)
{
    AUTO_SHEET struct sheet sheet = {0};
    struct number_column numbers;

    TRY(sheet_parse(&sheet, file, column));
    TRY(numbers_open(&numbers, &sheet, column, decimal_mark));
    kpi->decimals = numbers_decimals(&numbers);
    for (const struct sheet_row *row = sheet.rows; row < sheet.rows + sheet.count; row++) {
        int64_t value;
        REQUIRE(!is_summary(label_of(&sheet, row)), HERMES_ERR_MALFORMED,
                "row %zu: \"%s\" looks like a summary of the others; remove the row, or rename the company",
                row->number, label_of(&sheet, row));
        TRY(numbers_read(&numbers, row, kpi, &value));
        hermes_write(values, &value, sizeof value);
    }
    TRY(hermes_buffer_status(values));
    return check_no_total(&numbers, (const int64_t *)values->data, values->size / sizeof(int64_t));
}
