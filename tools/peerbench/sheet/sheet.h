/* A CSV file as spreadsheets save it. Rows are numbered as the spreadsheet shows them. */
#pragma once

#include <hermes/flow.h>

enum {
    SHEET_MAX_SIZE = 100 * 1000 * 1000,
    SHEET_MAX_ROWS = 5000,
    SHEET_MAX_COLUMNS = 16384
};

struct sheet_row {
    size_t number;
    size_t first_cell;
    size_t cells;
    size_t used; /* cells up to the last that is not empty */
};

/* Start from {0}. Empty rows are left out. */
struct sheet {
    char separator;
    struct hermes_buffer text;    /* the cells, trimmed and terminated */
    struct hermes_buffer offsets; /* a uint32_t for each cell */
    struct hermes_buffer all_rows;
    const struct sheet_row *header;
    const struct sheet_row *rows; /* below the header */
    size_t count;
};

/* The header is the row that names the column, and what stands above it is a title. HERMES_ERR_NOT_FOUND if none does.
 */
HERMES_MUST_USE hermes_status sheet_parse(struct sheet *sheet, struct hermes_bytes file, const char *column);
void sheet_free(struct sheet *sheet);
#define AUTO_SHEET CLEANUP(sheet_free)

/* Other encodings are read as long as the cells that matter are ASCII. This only finds the cause of an error. */
bool sheet_is_utf8(struct hermes_bytes text);

/* Ignores letter case. HERMES_ERR_NOT_FOUND if there is no such column. */
HERMES_MUST_USE hermes_status sheet_column(const struct sheet *sheet, const char *name, size_t *column);

/* Empty past the row's end. */
const char *sheet_cell(const struct sheet *sheet, const struct sheet_row *row, size_t column);
