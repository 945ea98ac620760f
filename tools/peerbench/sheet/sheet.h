/* A CSV file as spreadsheets save it. Rows are numbered as the spreadsheet shows them. */
#pragma once

#include "sheet/answers.h"

enum {
    SHEET_MAX_SIZE = 100 * 1000 * 1000,
    SHEET_MAX_ROWS = 5000,
    SHEET_MAX_COLUMNS = 16384,
    SHEET_PLACE_SIZE = 48
};

struct sheet_row {
    size_t number;
    size_t first_cell;
    size_t cells;
    size_t used; /* cells up to the last that is not empty; 0 in a row that the user has skipped */
};

/* What a column, or a row, is called. */
struct sheet_name {
    const char *text;
    const char *unit; /* may follow the name, as in "margin (%)"; NULL or empty for none */
    bool exact;       /* only the case of A to Z may differ, since another name folds to the same */
};

/* Start from {0}. Empty rows are left out. */
struct sheet {
    char separator;
    struct hermes_buffer text;    /* the cells, trimmed and terminated */
    struct hermes_buffer offsets; /* a uint32_t for each cell */
    struct hermes_buffer all_rows;
    const struct sheet_row *top, *end; /* of all rows */
    const struct sheet_row *header;
    const struct sheet_row *rows; /* below the header */
    size_t count;
};

/* The cells of one column below the header, or those of one row from a column on. */
struct sheet_line {
    const struct sheet *sheet;
    const struct sheet_row *row; /* NULL for a column */
    size_t column;
    size_t count;
};

/* The text is UTF-8. The header is the row that has the name, and what stands above it is a title.
 * HERMES_ERR_NOT_FOUND if none has. */
HERMES_MUST_USE hermes_status sheet_parse(struct sheet *sheet, struct hermes_bytes text, struct sheet_name name,
                                          const struct row_list *skipped);
void sheet_free(struct sheet *sheet);
#define AUTO_SHEET CLEANUP(sheet_free)

/* The first column from this one on in which the row has the name, or else row->used. */
size_t sheet_find(const struct sheet *sheet, const struct sheet_row *row, struct sheet_name name, size_t from);

/* HERMES_ERR_NOT_FOUND if there is no such column. */
HERMES_MUST_USE hermes_status sheet_column(const struct sheet *sheet, struct sheet_name name, struct sheet_line *line);
struct sheet_line sheet_column_at(const struct sheet *sheet, size_t column);

/* A separator in a value that lacks quotes shifts the cells after it. Checks that none has shifted this line's. */
HERMES_MUST_USE hermes_status sheet_check_alignment(const struct sheet_line *line, const struct sheet_row *header,
                                                    const struct answers *answers);

/* Empty past the row's end. */
const char *sheet_cell(const struct sheet *sheet, const struct sheet_row *row, size_t column);
const char *sheet_line_cell(const struct sheet_line *line, size_t index);

/* Such as "row 5", or "row 2, column C" if the line is a row. */
const char *sheet_place(const struct sheet_line *line, size_t index, char text[SHEET_PLACE_SIZE]);

/* Also true of 12% and $12. */
bool sheet_looks_like_number(const char *cell);
