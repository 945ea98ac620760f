#include "sheet/sheet.h"

#include <csv.h>
#include <jansson.h>
#include <string.h>

#include <hermes/bytes.h>

/* The first wins a tie, so that a lone column keeps its decimal commas. */
static const char separators[] = ";\t|,";

enum {
    CHUNK_SIZE = 64 * 1024
};

struct reading {
    struct sheet *sheet;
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
    if (reading->row.used > 0)
        hermes_write(&sheet->all_rows, &reading->row, sizeof reading->row);
    else
        hermes_buffer_truncate(&sheet->offsets, reading->row.first_cell * sizeof(uint32_t));
    reading->row = (struct sheet_row){.number = reading->row.number + !completes_crlf,
                                      .first_cell = sheet->offsets.size / sizeof(uint32_t)};
}

/* After a failure the sheet holds the rows before it. */
static hermes_status split(struct sheet *sheet, struct hermes_bytes file)
{
    CLEANUP(csv_free) struct csv_parser parser;
    struct reading reading = {.sheet = sheet, .row.number = 1};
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

static size_t find_cell(const struct sheet *sheet, const struct sheet_row *row, const char *name, size_t from)
{
    while (from < row->used && strcasecmp(sheet_cell(sheet, row, from), name) != 0)
        from++;
    return from;
}

/* Also true of 12% and $12, which are refused later by their row. */
static bool looks_like_number(const char *cell)
{
    return strpbrk(cell, "0123456789") &&
           cell[strspn(cell, "0123456789+-.,()Ee '%$\u20ac\u00a3\u2212\u00a0\u202f\u2019")] == '\0';
}

/* A title may hold the name too, so the header is the widest row that does, above the column's first number. Only a
 * lone cell may have numbers below it, such as a date, and still be a title. */
static void find_header(struct sheet *sheet, const char *name)
{
    const struct sheet_row *rows = (const struct sheet_row *)sheet->all_rows.data;
    size_t column = 0;
    size_t least_width = 0;

    for (size_t i = 0; i < row_count(sheet); i++) {
        size_t found = find_cell(sheet, &rows[i], name, 0);
        if (sheet->header && looks_like_number(sheet_cell(sheet, &rows[i], column))) {
            if (sheet->header->used > 1)
                return;
            least_width = 2;
        }
        if (found == rows[i].used || rows[i].used < least_width)
            continue;
        column = found;
        least_width = rows[i].used;
        sheet->header = &rows[i];
        sheet->rows = &rows[i + 1];
        sheet->count = row_count(sheet) - i - 1;
    }
}

/* A separator inside a value that lacks quotes would shift the columns after it. */
static hermes_status check_widths(const struct sheet *sheet)
{
    for (const struct sheet_row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
        bool is_longer = row->cells > sheet->header->cells;
        bool all_are_padded = row->cells == sheet->rows[0].cells && row->cells == sheet->rows[sheet->count - 1].cells;
        REQUIRE(row->used <= sheet->header->used && (!is_longer || all_are_padded), HERMES_ERR_MALFORMED,
                "row %zu has more cells than the header has names; a value with the separator in it needs quotes",
                row->number);
    }
    return HERMES_OK;
}

static hermes_status check_memory(const struct sheet *sheet)
{
    TRY(hermes_buffer_status(&sheet->text));
    TRY(hermes_buffer_status(&sheet->offsets));
    return hermes_buffer_status(&sheet->all_rows);
}

bool sheet_is_utf8(struct hermes_bytes text)
{
    json_t *utf8 = json_stringn((const char *)text.data, text.size);
    bool is_utf8 = utf8 != NULL;

    json_decref(utf8);
    return is_utf8;
}

hermes_status sheet_parse(struct sheet *sheet, struct hermes_bytes file, const char *column)
{
    const size_t mark_size = byte_order_mark_size(file);
    size_t widest = 0;
    size_t longest = 0;

    REQUIRE(file.size > 0, HERMES_ERR_MALFORMED, "the file is empty");
    REQUIRE(!memchr(file.data, 0, file.size), HERMES_ERR_MALFORMED,
            "this is not CSV in UTF-8; save it as \"CSV UTF-8\"");
    file = HERMES_BYTES(file.data + mark_size, file.size - mark_size);

    /* The separator is the one that gives the widest header or, failing that, gets furthest. */
    sheet->separator = separators[0];
    for (const char *separator = separators; *separator; separator++) {
        AUTO_SHEET struct sheet trial = {.separator = *separator};
        IGNORE(split(&trial, file)); /* the chosen one's failure is reported below */
        TRY(check_memory(&trial));
        find_header(&trial, column);
        size_t width = trial.header ? trial.header->cells : 0;
        if (width > widest || (widest == 0 && row_count(&trial) > longest)) {
            sheet->separator = *separator;
            widest = width;
            longest = row_count(&trial);
        }
    }
    TRY(split(sheet, file));
    TRY(check_memory(sheet));
    find_header(sheet, column);
    REQUIRE(sheet->header, HERMES_ERR_NOT_FOUND, "there is no column \"%s\"%s", column,
            sheet_is_utf8(file) ? "" : ", or the file must be saved as \"CSV UTF-8\" to show it");
    return check_widths(sheet);
}

hermes_status sheet_column(const struct sheet *sheet, const char *name, size_t *column)
{
    const struct sheet_row *header = sheet->header;

    *column = find_cell(sheet, header, name, 0);
    REQUIRE(*column < header->used, HERMES_ERR_NOT_FOUND, "there is no column \"%s\"", name);
    REQUIRE(find_cell(sheet, header, name, *column + 1) == header->used, HERMES_ERR_MALFORMED,
            "row %zu: two columns are named \"%s\"", header->number, name);
    return HERMES_OK;
}
