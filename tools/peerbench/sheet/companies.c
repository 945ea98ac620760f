/* A row for each company, among which no summary may be counted. */
#include <math.h>
#include <string.h>

#include "sheet/figures.h"
#include "sheet/summaries.h"

enum {
    MAX_TABLE_ROWS = 2 * PAILLIER_MAX_CONTRIBUTORS, /* with a subtotal for each company */
    LABEL_CELLS = 2,                                /* such as a region and a name */
    FEWEST_ROUNDED_DECIMALS = 4,
    MOST_ROWS_NAMED = 20
};

struct table {
    const struct sheet *sheet;
    struct numbers numbers;
    struct table_row *rows;
    size_t columns[MAX_COMPARED_COLUMNS];
    size_t column_count;
};

/* The column of a row's first text from this one on, or else row->used. */
static size_t find_text(const struct sheet *sheet, const struct sheet_row *row, size_t from)
{
    while (from < row->used &&
           (!*sheet_cell(sheet, row, from) || sheet_looks_like_number(sheet_cell(sheet, row, from))))
        from++;
    return from;
}

static const char *name_of(const struct sheet *sheet, size_t index)
{
    return sheet_cell(sheet, &sheet->rows[index], find_text(sheet, &sheet->rows[index], 0));
}

static bool differ_only_in_number(const char *a, const char *b)
{
    size_t length = strcspn(a, "0123456789");

    return a[length] && length == strcspn(b, "0123456789") && strncmp(a, b, length) == 0 && strcmp(a, b) != 0;
}

/* A text that the next row has too names a group or a kind, and not the row. */
static void read_label(const struct table *table, size_t index)
{
    const struct sheet *sheet = table->sheet;
    const struct sheet_row *row = &sheet->rows[index];
    size_t neighbour = index > 0 ? index - 1 : sheet->count > 1;
    size_t column = find_text(sheet, row, 0);

    table->rows[index].named_like_others = differ_only_in_number(name_of(sheet, index), name_of(sheet, neighbour));
    for (size_t i = 0; i < LABEL_CELLS && column < row->used && (i == 0 || column < table->columns[0]); i++) {
        const char *text = sheet_cell(sheet, row, column);
        enum summary_label label = summary_label(text);
        if (label > table->rows[index].label && strcmp(text, sheet_cell(sheet, &sheet->rows[neighbour], column)) != 0)
            table->rows[index].label = label;
        column = find_text(sheet, row, column + 1);
    }
}

/* A bit for each of the first cells that is filled, and one for a name with a digit. */
static uint32_t form_of(const struct sheet *sheet, size_t index)
{
    uint32_t form = strpbrk(name_of(sheet, index), "0123456789") != NULL;

    for (size_t column = 0; column < MAX_COMPARED_COLUMNS; column++)
        form = form << 1 | (*sheet_cell(sheet, &sheet->rows[index], column) != '\0');
    return form;
}

/* Keeps the column if it is the KPI's, or mostly numbers. */
static void add_column(struct table *table, size_t column)
{
    struct numbers numbers = table->numbers;
    size_t found = 0;

    numbers.line.column = column;
    for (size_t i = 0; i < table->sheet->count; i++) {
        table->rows[i].amounts[table->column_count] = numbers_amount(&numbers, i);
        found += !isnan(table->rows[i].amounts[table->column_count].value);
    }
    if (table->column_count == 0 || 2 * found > table->sheet->count)
        table->columns[table->column_count++] = column;
}

static void fill(struct table *table, const struct answers *answers)
{
    const struct sheet *sheet = table->sheet;

    add_column(table, table->numbers.line.column);
    for (size_t column = 0; column < sheet->header->used && table->column_count < MAX_COMPARED_COLUMNS; column++)
        if (column != table->columns[0])
            add_column(table, column);
    for (size_t i = 0; i < sheet->count; i++) {
        table->rows[i].number = sheet->rows[i].number;
        table->rows[i].left_out = sheet->rows[i].used == 0;
        table->rows[i].kept = !table->rows[i].left_out && row_list_has(&answers->kept, sheet->rows[i].number);
        table->rows[i].form = form_of(sheet, i);
        read_label(table, i);
    }
}

/* The search for summaries takes time, so it is not made for a table that is plainly too long. */
static hermes_status check_size(const struct table *table)
{
    size_t count = 0;

    for (const struct table_row *row = table->rows; row < table->rows + table->sheet->count; row++)
        count += !isnan(row->amounts[0].value) && row->label == LABEL_PLAIN;
    REQUIRE(count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT, "too many members: %zu, where a group has at most %d",
            count, PAILLIER_MAX_CONTRIBUTORS);
    return HERMES_OK;
}

/* Adds the other rows of which the same will be asked, so that one more run can answer for all. */
static hermes_status name_further_rows(const struct table *table, size_t index)
{
    size_t named = 0;

    for (const struct table_row *row = &table->rows[index + 1]; row < table->rows + table->sheet->count; row++) {
        bool is_open = (row->doubt && !row->certain) || isnan(row->amounts[0].value);
        if (is_open && !row->left_out && named++ < MOST_ROWS_NAMED)
            hermes_error_set("%s%s%zu", hermes_error_message(), named == 1 ? ". Also in doubt: row " : ",",
                             row->number);
    }
    return HERMES_ERR_MALFORMED;
}

/* Leaves the cause as the error message. */
static bool lacks_number(const struct table *table, size_t index)
{
    const char *unit;

    return !table->rows[index].left_out && numbers_check(&table->numbers, index, &unit) != HERMES_OK;
}

/* Each may be a heading or a footnote, or a company whose figure is missing. */
static hermes_status settle_rows_without_number(struct table *table, const struct answers *answers)
{
    bool has_searched = false;

    for (size_t i = 0; i < table->sheet->count; i++) {
        struct table_row *row = &table->rows[i];
        size_t chosen;
        if (!lacks_number(table, i))
            continue;
        if (!has_searched)
            summaries_find(table->rows, table->sheet->count, table->column_count);
        has_searched = true;
        if (row->certain)
            continue;

        struct choice skip = choice_with_row("--skip-row", row->number, "leave it out");
        row->left_out = true;
        if (answers_ask(answers, &skip, 1, &chosen, "%s. Is the row to be left out?", hermes_error_message()) !=
            HERMES_OK)
            return name_further_rows(table, i);
    }
    return HERMES_OK;
}

static hermes_status settle_doubt(struct table *table, size_t index, const struct answers *answers)
{
    const struct sheet *sheet = table->sheet;
    struct table_row *row = &table->rows[index];
    const char *column = sheet_cell(sheet, sheet->header, table->columns[row->column]);
    struct choice choices[] = {choice_with_row("--skip-row", row->number, "a summary"),
                               choice_with_row("--keep-row", row->number, "a company")};
    bool is_arithmetic = strncmp(row->doubt, "is ", 3) == 0;
    size_t chosen = 0;

    if (row->certain)
        answers_note(answers, "row %zu, \"%s\", is left out: %s %s", row->number, name_of(sheet, index), column,
                     row->doubt);
    else
        TRY(answers_ask(answers, choices, COUNT_OF(choices), &chosen,
                        "row %zu: %s %s. Is \"%s\" a summary or a company?", row->number, is_arithmetic ? column : "it",
                        row->doubt, name_of(sheet, index)));
    *(chosen ? &row->kept : &row->left_out) = true;
    return HERMES_OK;
}

static hermes_status settle_rows(struct table *table, const struct answers *answers)
{
    const size_t count = table->sheet->count;

    TRY(settle_rows_without_number(table, answers));

    /* A heading marks a group, and one more company changes every statistic. After either, the search starts again. */
    for (bool again = true; again;) {
        again = false;
        summaries_find(table->rows, count, table->column_count);
        for (size_t i = 0; i < count && !again; i++) {
            const struct table_row *row = &table->rows[i];
            if (!row->doubt || row->left_out || row->kept)
                continue;
            if (settle_doubt(table, i, answers) != HERMES_OK)
                return name_further_rows(table, i);
            again = row->kept;
        }
    }
    return HERMES_OK;
}

/* The fewest that hold every value. A formula's result has more than fit, and is rounded. */
static uint8_t choose_decimals(const struct table *table)
{
    uint8_t decimals = 0;
    double largest = 0;

    for (const struct table_row *row = table->rows; row < table->rows + table->sheet->count; row++) {
        if (row->left_out)
            continue;
        largest = fmax(largest, fabs(row->amounts[0].value));
        if (row->amounts[0].needed_decimals > decimals)
            decimals = row->amounts[0].needed_decimals;
    }
    while (decimals > PAILLIER_MAX_DECIMALS ||
           (decimals > FEWEST_ROUNDED_DECIMALS && largest * pow(10, decimals) >= ldexp(1, PAILLIER_VALUE_BITS - 1)))
        decimals--;
    return decimals;
}

static hermes_status read_values(const struct table *table, const struct paillier_kpi *kpi,
                                 struct hermes_buffer *values)
{
    const struct numbers *numbers = &table->numbers;
    const char *first_unit = NULL;
    size_t first_row = 0;
    bool any_rounded = false;

    for (size_t i = 0; i < table->sheet->count; i++) {
        const char *unit;
        int64_t value;
        bool rounded;
        if (table->rows[i].left_out)
            continue;
        TRY(numbers_check(numbers, i, &unit));
        if (!first_unit) {
            first_unit = unit;
            first_row = table->rows[i].number;
        }
        REQUIRE(strcmp(unit, first_unit) == 0, HERMES_ERR_MALFORMED,
                "row %zu: %s has another unit than in row %zu; write all in one way", table->rows[i].number,
                numbers->name, first_row);
        TRY(numbers_read(numbers, i, kpi, &value, &rounded));
        any_rounded |= rounded;
        hermes_write(values, &value, sizeof value);
    }
    if (any_rounded)
        answers_note(numbers->answers, "%s is rounded to %u decimals", numbers->name, kpi->decimals);
    return hermes_buffer_status(values);
}

hermes_status figures_of_companies(struct hermes_bytes text, const char *column, const struct answers *answers,
                                   struct paillier_kpi *kpi, struct hermes_buffer *values)
{
    AUTO_SHEET struct sheet sheet = {0};
    struct sheet_name name = {.text = column};
    struct table table = {.sheet = &sheet};
    struct sheet_line line;

    TRY(sheet_parse(&sheet, text, name, &answers->skipped));
    TRY(sheet_column(&sheet, name, &line));
    TRY(sheet_check_alignment(&line, sheet.header, answers));
    REQUIRE(sheet.count <= MAX_TABLE_ROWS, HERMES_ERR_LIMIT, "too many members: %zu rows, where a group has at most %d",
            sheet.count, PAILLIER_MAX_CONTRIBUTORS);
    TRY(numbers_open(&table.numbers, line, column, NULL, answers));

    AUTO_FREE struct table_row *rows = calloc(sheet.count + 1, sizeof *rows);
    REQUIRE_MEMORY(rows);
    table.rows = rows;
    fill(&table, answers);
    TRY(check_size(&table));
    TRY(settle_rows(&table, answers));
    kpi->decimals = choose_decimals(&table);
    return read_values(&table, kpi, values);
}
