#include "sheet/numbers.h"

#include <string.h>

enum {
    LONGEST_CELL = 100,
    EXPONENT_DIGITS = 2,
    PLAIN_SIZE = 256, /* room for the longest cell, and the zeros of an exponent */
    GROUP_DIGITS = 3
};

static const char digits[] = "0123456789";
static const char *const minus_signs[] = {"-", "\u2212", NULL};
static const char *const group_marks[] = {" ", "'", "\u00a0", "\u202f", "\u2019", NULL};

static size_t starts_with_any(const char *text, const char *const *choices)
{
    for (; *choices; choices++)
        if (strncmp(text, *choices, strlen(*choices)) == 0)
            return strlen(*choices);
    return 0;
}

static size_t copy_digits(const char **text, char **out)
{
    size_t count = strspn(*text, digits);

    *out = mempcpy(*out, *text, count);
    *text += count;
    return count;
}

/* Copies the digits before the decimal mark. If they are grouped, it must be in threes. */
static bool copy_whole_part(const char **text, char **out, char decimal_mark)
{
    char other_mark = decimal_mark == '.' ? ',' : '.';
    bool leading_zero = **text == '0';
    size_t first_group = copy_digits(text, out);

    for (size_t mark; (mark = **text == other_mark ? 1 : starts_with_any(*text, group_marks));) {
        *text += mark;
        if (leading_zero || first_group == 0 || first_group > GROUP_DIGITS || copy_digits(text, out) != GROUP_DIGITS)
            return false;
    }
    return true;
}

/* Moves the point of a plain number. A spreadsheet rounds a long number to 1.23457E+11, so the digits that are there
 * must reach the units. */
static bool apply_exponent(char plain[PLAIN_SIZE], const char **text)
{
    const char *size = *text + 1 + ((*text)[1] == '-' || (*text)[1] == '+');
    size_t size_digits = strspn(size, digits);
    char *point = strchr(plain, '.');

    if (size_digits == 0 || size_digits > EXPONENT_DIGITS)
        return false;
    for (long exponent = strtol(*text + 1, NULL, 10); exponent != 0; exponent += exponent > 0 ? -1 : 1) {
        if (exponent < 0 && point == plain + 1) {
            memmove(point + 1, point, strlen(point) + 1);
            *point++ = '0';
        }
        char *next = exponent > 0 ? point + 1 : point - 1;
        if (!*next)
            return false;
        *point = *next;
        *next = '.';
        point = next;
    }
    *text = size + size_digits;
    return true;
}

/* Rewrites a cell as paillier_fixed_parse reads it. False if it is no number under this decimal mark. */
static bool make_plain(char plain[PLAIN_SIZE], const char *text, char decimal_mark)
{
    bool in_brackets = *text == '(';
    size_t minus = in_brackets ? 1 : starts_with_any(text, minus_signs);
    char *out = plain;

    if (strlen(text) > LONGEST_CELL)
        return false;
    *out++ = minus ? '-' : '+';
    text += minus ? minus : *text == '+';
    if (!copy_whole_part(&text, &out, decimal_mark))
        return false;
    *out++ = '.';
    if (*text == decimal_mark) {
        text++;
        copy_digits(&text, &out);
    }
    *out = '\0';
    if (!strpbrk(plain, digits) || ((*text == 'E' || *text == 'e') && !apply_exponent(plain, &text)))
        return false;
    return strcmp(text, in_brackets ? ")" : "") == 0;
}

static hermes_status infer_decimal_mark(struct number_column *column)
{
    const struct sheet *sheet = column->sheet;
    size_t needs_point = 0;
    size_t needs_comma = 0;
    size_t ambiguous = 0;

    for (size_t i = sheet->count; i-- > 0;) {
        const char *cell = sheet_cell(sheet, &sheet->rows[i], column->index);
        char plain[PLAIN_SIZE];
        bool point_works = make_plain(plain, cell, '.');
        bool comma_works = make_plain(plain, cell, ',');

        /* Where commas separate the cells, or nothing does, 1.234 is what it seems. */
        bool point_is_usual = sheet->separator == ',' || sheet->header->cells == 1;
        if (point_works != comma_works)
            *(point_works ? &needs_point : &needs_comma) = sheet->rows[i].number;
        else if (point_works && strpbrk(cell, point_is_usual ? "," : ",."))
            ambiguous = sheet->rows[i].number;
    }
    REQUIRE(!needs_point || !needs_comma, HERMES_ERR_MALFORMED,
            "%s has a decimal point in row %zu and a decimal comma in row %zu", column->name, needs_point, needs_comma);
    REQUIRE(needs_point || needs_comma || !ambiguous, HERMES_ERR_MALFORMED,
            "row %zu: the mark in %s could be for decimals or for thousands; give --decimal-mark point or comma",
            ambiguous, column->name);
    column->decimal_mark = needs_comma ? ',' : '.';
    return HERMES_OK;
}

hermes_status numbers_open(struct number_column *out, const struct sheet *sheet, const char *name, char decimal_mark)
{
    *out = (struct number_column){.sheet = sheet, .name = name, .decimal_mark = decimal_mark};
    TRY(sheet_column(sheet, name, &out->index));
    return decimal_mark ? HERMES_OK : infer_decimal_mark(out);
}

uint8_t numbers_decimals(const struct number_column *column)
{
    const struct sheet *sheet = column->sheet;
    size_t most = 0;

    for (size_t i = 0; i < sheet->count; i++) {
        char plain[PLAIN_SIZE];
        bool is_number = make_plain(plain, sheet_cell(sheet, &sheet->rows[i], column->index), column->decimal_mark);
        const char *point = is_number ? strchr(plain, '.') : NULL;
        for (size_t place = 1; point && point[place]; place++)
            if (point[place] != '0' && place > most)
                most = place;
    }
    return most < PAILLIER_MAX_DECIMALS ? (uint8_t)most : PAILLIER_MAX_DECIMALS;
}

hermes_status numbers_read(const struct number_column *column, const struct sheet_row *row,
                           const struct paillier_kpi *kpi, int64_t *value)
{
    const char *cell = sheet_cell(column->sheet, row, column->index);
    char plain[PLAIN_SIZE];

    REQUIRE(*cell, HERMES_ERR_MALFORMED, "row %zu: %s is empty, which is not zero; fill it in or remove the row",
            row->number, column->name);
    bool is_number = make_plain(plain, cell, column->decimal_mark);
    REQUIRE(is_number || sheet_is_utf8(HERMES_BYTES(cell, strlen(cell))), HERMES_ERR_MALFORMED,
            "row %zu: %s has a character that is not UTF-8; save the file as \"CSV UTF-8\"", row->number, column->name);
    REQUIRE(is_number, HERMES_ERR_MALFORMED,
            "row %zu: %s is not a number; write all its digits, with a decimal %s and without %% or a currency",
            row->number, column->name, column->decimal_mark == '.' ? "point" : "comma");
    TRY_IN(paillier_value_parse(kpi, plain, value), "row %zu: %s", row->number, column->name);
    return HERMES_OK;
}
