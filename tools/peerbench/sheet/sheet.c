#include "sheet/sheet.h"

#include <csv.h>
#include <stdio.h>
#include <string.h>

#include <hermes/bytes.h>

#include "sheet/text.h"

/* The first wins a tie, so that a lone column keeps its decimal commas. */
static const char separators[] = ";\t|,";
static const char digits[] = "0123456789";

enum {
    CHUNK_SIZE = 64 * 1024,
    LETTERS = 26,
    GROUP_DIGITS = 3
};

struct reading {
    struct sheet *sheet;
    const struct row_list *skipped;
    struct sheet_row row;
    bool after_carriage_return;
};

void sheet_free(struct sheet *sheet)
{
    hermes_buffer_free(&sheet->text);
    hermes_buffer_free(&sheet->offsets);
    hermes_buffer_free(&sheet->all_rows);
    *sheet = (struct sheet){0};
}

static size_t row_count(const struct sheet *sheet)
{
    return sheet->all_rows.size / sizeof(struct sheet_row);
}

const char *sheet_cell(const struct sheet *sheet, const struct sheet_row *row, size_t column)
{
    const uint32_t *offsets = (const uint32_t *)sheet->offsets.data;

    return column < row->used ? (const char *)sheet->text.data + offsets[row->first_cell + column] : "";
}

/* How many bytes of space the text starts with, or ends with: those of one character at most. */
static size_t space_at(const char *text, size_t size, bool at_end)
{
    const size_t wide = sizeof NO_BREAK_SPACE - 1;

    if (size >= 1 && strchr(" \t\r\n", text[at_end ? size - 1 : 0]))
        return 1;
    return size >= wide && memcmp(text + (at_end ? size - wide : 0), NO_BREAK_SPACE, wide) == 0 ? wide : 0;
}

static void on_cell(void *data, size_t size, void *context)
{
    struct reading *reading = context;
    struct sheet *sheet = reading->sheet;
    uint32_t offset = (uint32_t)sheet->text.size;
    const char *text = data;

    for (size_t space; (space = space_at(text, size, false)); size -= space)
        text += space;
    for (size_t space; (space = space_at(text, size, true));)
        size -= space;
    reading->row.cells++;
    if (reading->row.cells > SHEET_MAX_COLUMNS)
        return;
    if (size > 0)
        reading->row.used = reading->row.cells;
    hermes_write(&sheet->offsets, &offset, sizeof offset);
    hermes_write(&sheet->text, text, size);
    hermes_write_u8(&sheet->text, 0);
}

static void on_row_end(int terminator, void *context)
{
    struct reading *reading = context;
    struct sheet *sheet = reading->sheet;
    bool completes_crlf = terminator == '\n' && reading->after_carriage_return && reading->row.cells == 0;

    reading->after_carriage_return = terminator == '\r';
    if (reading->row.used > 0) {
        if (row_list_has(reading->skipped, reading->row.number))
            reading->row.used = reading->row.cells = 0;
        hermes_write(&sheet->all_rows, &reading->row, sizeof reading->row);
    } else {
        hermes_buffer_truncate(&sheet->offsets, reading->row.first_cell * sizeof(uint32_t));
    }
    reading->row = (struct sheet_row){.number = reading->row.number + !completes_crlf,
                                      .first_cell = sheet->offsets.size / sizeof(uint32_t)};
}

/* After a failure the sheet holds the rows before it. */
static hermes_status split(struct sheet *sheet, struct hermes_bytes file, const struct row_list *skipped)
{
    CLEANUP(csv_free) struct csv_parser parser;
    struct reading reading = {.sheet = sheet, .skipped = skipped, .row.number = 1};
    bool well_formed = true;

    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)sheet->separator);
    csv_set_blk_size(&parser, CHUNK_SIZE);
    for (size_t start = 0; well_formed && start < file.size; start += CHUNK_SIZE) {
        size_t size = file.size - start < CHUNK_SIZE ? file.size - start : CHUNK_SIZE;
        well_formed = csv_parse(&parser, file.data + start, size, on_cell, on_row_end, &reading) == size;
        REQUIRE(row_count(sheet) <= SHEET_MAX_ROWS, HERMES_ERR_LIMIT, "a file has at most %d rows", SHEET_MAX_ROWS);
    }
    REQUIRE(well_formed && csv_fini(&parser, on_cell, on_row_end, &reading) == 0, HERMES_ERR_MALFORMED,
            "row %zu: a quotation mark is out of place or never closed", reading.row.number);
    return HERMES_OK;
}

/* What follows a name in a header, if that is set off as in "margin (%)", "margin in %" or "margin, %". */
static const char *after_name(const char *folded_cell, const char *folded_name)
{
    size_t length = strlen(folded_name);

    if (strncmp(folded_cell, folded_name, length) != 0 || !strchr(" ,([", folded_cell[length]))
        return NULL;

    const char *rest = folded_cell + length + strspn(folded_cell + length, " ,([");
    return rest + (strncmp(rest, "in ", 3) == 0 ? 3 : 0);
}

static bool is_unit(const char *rest, const char *folded_unit)
{
    size_t length = strlen(folded_unit);

    return strncmp(rest, folded_unit, length) == 0 && !rest[length + strspn(rest + length, ")]")];
}

/* With any_unit, whatever follows the name is accepted. */
static size_t find(const struct sheet *sheet, const struct sheet_row *row, struct sheet_name name, size_t from,
                   bool any_unit)
{
    AUTO_FREE char *folded_name = name.exact ? NULL : text_fold(name.text);
    AUTO_FREE char *folded_unit = text_fold(name.unit ? name.unit : "");

    for (; from < row->used; from++) {
        const char *cell = sheet_cell(sheet, row, from);
        if (strcasecmp(cell, name.text) == 0)
            break;
        if (!folded_name || !folded_unit || !cell[strspn(cell, "0123456789,.-")])
            continue;

        AUTO_FREE char *folded = text_fold(cell);
        const char *rest = folded ? after_name(folded, folded_name) : NULL;
        if (rest && (any_unit || !*rest || is_unit(rest, folded_unit)))
            break;
    }
    return from;
}

size_t sheet_find(const struct sheet *sheet, const struct sheet_row *row, struct sheet_name name, size_t from)
{
    return find(sheet, row, name, from, false);
}

bool sheet_looks_like_number(const char *cell)
{
    return strpbrk(cell, digits) &&
           cell[strspn(cell, "0123456789+-.,()Ee '%$\u20ac\u00a3\u2212\u00a0\u202f\u2019")] == '\0';
}

/* A title may hold the name too, so the header is the widest row that does, above the column's first number. Only a
 * lone cell may have numbers below it, such as a date, and still be a title. */
static void find_header(struct sheet *sheet, struct sheet_name name, bool any_unit)
{
    const struct sheet_row *rows = (const struct sheet_row *)sheet->all_rows.data;
    size_t column = 0;
    size_t least_width = 0;

    for (size_t i = 0; i < row_count(sheet); i++) {
        size_t found = find(sheet, &rows[i], name, 0, any_unit);
        if (sheet->header && sheet_looks_like_number(sheet_cell(sheet, &rows[i], column))) {
            if (sheet->header->used > 1)
                return;
            least_width = 2;
        }
        if (found == rows[i].used || rows[i].used < least_width)
            continue;
        column = found;
        least_width = rows[i].used;
        sheet->top = rows;
        sheet->end = rows + row_count(sheet);
        sheet->header = &rows[i];
        sheet->rows = &rows[i + 1];
        sheet->count = row_count(sheet) - i - 1;
    }
}

static hermes_status check_memory(const struct sheet *sheet)
{
    TRY(hermes_buffer_status(&sheet->text));
    TRY(hermes_buffer_status(&sheet->offsets));
    return hermes_buffer_status(&sheet->all_rows);
}

/* A header such as "revenue (kEUR)" or "margin (budget)" may well hold something else, so it is only pointed out. */
static hermes_status explain_absence(struct sheet *sheet, struct sheet_name name)
{
    bool has_unit = name.unit && *name.unit;

    find_header(sheet, name, true);
    REQUIRE(sheet->header, HERMES_ERR_NOT_FOUND, "there is no column \"%s\"", name.text);
    return FAIL(HERMES_ERR_NOT_FOUND, "there is no column \"%s\"; if \"%s\" in row %zu holds it%s%s, give it that name",
                name.text, sheet_cell(sheet, sheet->header, find(sheet, sheet->header, name, 0, true)),
                sheet->header->number, has_unit ? " in " : "", has_unit ? name.unit : "");
}

hermes_status sheet_parse(struct sheet *sheet, struct hermes_bytes text, struct sheet_name name,
                          const struct row_list *skipped)
{
    const size_t mark_size = byte_order_mark_size(text);
    size_t widest = 0;
    size_t most_cells = 0;

    REQUIRE(text.size > mark_size, HERMES_ERR_MALFORMED, "the file is empty");
    text = HERMES_BYTES(text.data + mark_size, text.size - mark_size);

    /* The separator is the one that gives the widest header or, failing that, the most cells. */
    sheet->separator = separators[0];
    for (const char *separator = separators; *separator; separator++) {
        AUTO_SHEET struct sheet trial = {.separator = *separator};
        IGNORE(split(&trial, text, skipped)); /* the chosen one's failure is reported below */
        TRY(check_memory(&trial));
        find_header(&trial, name, false);
        size_t width = trial.header ? trial.header->cells : 0;
        if (width > widest || (widest == 0 && trial.offsets.size > most_cells)) {
            sheet->separator = *separator;
            widest = width;
            most_cells = trial.offsets.size;
        }
    }
    TRY(split(sheet, text, skipped));
    TRY(check_memory(sheet));
    find_header(sheet, name, false);
    return sheet->header ? HERMES_OK : explain_absence(sheet, name);
}

struct sheet_line sheet_column_at(const struct sheet *sheet, size_t column)
{
    return (struct sheet_line){.sheet = sheet, .column = column, .count = sheet->count};
}

hermes_status sheet_column(const struct sheet *sheet, struct sheet_name name, struct sheet_line *line)
{
    const struct sheet_row *header = sheet->header;
    size_t column = sheet_find(sheet, header, name, 0);

    REQUIRE(column < header->used, HERMES_ERR_NOT_FOUND, "there is no column \"%s\"", name.text);
    REQUIRE(sheet_find(sheet, header, name, column + 1) == header->used, HERMES_ERR_MALFORMED,
            "row %zu: two columns are named \"%s\"; rename one", header->number, name.text);
    *line = sheet_column_at(sheet, column);
    return HERMES_OK;
}

const char *sheet_line_cell(const struct sheet_line *line, size_t index)
{
    return line->row ? sheet_cell(line->sheet, line->row, line->column + index)
                     : sheet_cell(line->sheet, &line->sheet->rows[index], line->column);
}

const char *sheet_place(const struct sheet_line *line, size_t index, char text[SHEET_PLACE_SIZE])
{
    char letters[sizeof "XFD"] = "";
    char *first = letters + sizeof letters - 1;

    for (size_t column = line->column + index + 1; line->row && column > 0; column = (column - 1) / LETTERS)
        *--first = (char)('A' + (column - 1) % LETTERS);
    snprintf(text, SHEET_PLACE_SIZE, "row %zu%s%s", (line->row ? line->row : &line->sheet->rows[index])->number,
             *first ? ", column " : "", first);
    return text;
}

/* Whether this cell and the next could be the halves of 912,500 or 6,25. */
static bool could_be_split(const struct sheet *sheet, const struct sheet_row *row, size_t column)
{
    const char *left = sheet_cell(sheet, row, column);
    const char *right = sheet_cell(sheet, row, column + 1);

    return sheet->separator == ',' && sheet_looks_like_number(left) && sheet_looks_like_number(right) &&
           strspn(right, digits) > 0 && !strchr(left + 1, '-');
}

/* Some programs end each row but the header with a separator. */
static bool is_only_padded(const struct sheet *sheet, const struct sheet_row *row, const struct sheet_row *header)
{
    bool may_be_shifted = false;

    if (row->used > header->used)
        return false;
    /* A shift would have pushed the last column's cell, which is then empty, out of the table. */
    for (size_t column = 0; column + 1 < row->used; column++)
        may_be_shifted |= could_be_split(sheet, row, column) && !strchr(sheet_cell(sheet, row, column), '.');
    return !may_be_shifted;
}

/* A row of the right length can be shifted too, if it ends early. That shows in a number such as 000, or under "note".
 */
static bool seems_split(const struct sheet *sheet, const struct sheet_row *row, const struct sheet_row *header,
                        size_t column)
{
    const char *left = sheet_cell(sheet, row, column);
    const char *right = sheet_cell(sheet, row, column + 1);

    if (!could_be_split(sheet, row, column) || strchr(left, '.'))
        return false;
    return (*right == '0' && strspn(right, digits) == GROUP_DIGITS && strlen(left) <= GROUP_DIGITS + (*left == '-')) ||
           text_is_one_of(sheet_cell(sheet, header, column + 1),
                          "note|notes|comment|comments|remark|remarks|kommentar|bemerkung|anmerkung|notiz|");
}

static hermes_status check_row(const struct sheet *sheet, const struct sheet_row *row, const struct sheet_row *header,
                               size_t last_column, const struct answers *answers)
{
    size_t chosen;

    REQUIRE(row->cells <= header->cells ? row->used <= header->used : is_only_padded(sheet, row, header),
            HERMES_ERR_MALFORMED,
            "row %zu has more cells than the header has names; a value with the separator in it needs quotes",
            row->number);
    /* The first column may number the rows, with a code such as 001 beside it. */
    for (size_t column = last_column > 0; column <= last_column; column++) {
        if (!seems_split(sheet, row, header, column) || row_list_has(&answers->kept, row->number))
            continue;

        struct choice keep = choice_with_row("--keep-row", row->number, "they are two values");
        TRY(answers_ask(answers, &keep, 1, &chosen,
                        "row %zu: are the cells under \"%s\" and \"%s\" one number with a comma? Then it needs quotes.",
                        row->number, sheet_cell(sheet, header, column), sheet_cell(sheet, header, column + 1)));
    }
    return HERMES_OK;
}

hermes_status sheet_check_alignment(const struct sheet_line *line, const struct sheet_row *header,
                                    const struct answers *answers)
{
    if (line->row)
        return check_row(line->sheet, line->row, header, line->row->used, answers);
    for (size_t i = 0; i < line->count; i++)
        TRY(check_row(line->sheet, &line->sheet->rows[i], header, line->column, answers));
    return HERMES_OK;
}
