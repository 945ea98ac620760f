#include "sheet/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_CELL = 100,
    EXPONENT_DIGITS = 2,
    PLAIN_SIZE = 256, /* room for the longest cell, and the zeros of an exponent */
    GROUP_DIGITS = 3,
    PERCENT_PLACES = 2
};

static const char digits[] = "0123456789";
static const char percent[] = "%";
static const char *const minus_signs[] = {"-", "\u2212", "\u2013", NULL};
static const char *const spaces[] = {" ", "\u00a0", "\u202f", "\u2009", NULL};
static const char *const group_marks[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019", NULL};

/* Each is written in either way. */
static const char *const common_units[][2] = {{percent, percent}, {"EUR", "\u20ac"}, {"USD", "$"},
                                              {"GBP", "\u00a3"},  {"JPY", "\u00a5"}, {"CHF", "Fr."}};

struct number {
    char plain[PLAIN_SIZE]; /* a sign, digits and a point, as paillier_fixed_parse reads them */
    const char *unit;       /* NULL if the cell shows none */
};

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
        if (strspn(*text + mark, digits) == 0)
            break;
        *text += mark;
        if (leading_zero || first_group == 0 || first_group > GROUP_DIGITS || copy_digits(text, out) != GROUP_DIGITS)
            return false;
    }
    return true;
}

/* Multiplies by a power of ten. False if that takes digits that are not there. */
static bool move_point(char plain[PLAIN_SIZE], long places)
{
    char *point = strchr(plain, '.');

    for (; places != 0; places += places > 0 ? -1 : 1) {
        if (places < 0 && point == plain + 1) {
            memmove(point + 1, point, strlen(point) + 1);
            *point++ = '0';
        }
        char *next = places > 0 ? point + 1 : point - 1;
        if (!*next)
            return false;
        *point = *next;
        *next = '.';
        point = next;
    }
    return true;
}

/* A spreadsheet rounds a long number to 1.23457E+11, so the digits that are there must reach the units. */
static bool apply_exponent(char plain[PLAIN_SIZE], const char **text)
{
    if (**text != 'E' && **text != 'e')
        return true;

    const char *size = *text + 1 + ((*text)[1] == '-' || (*text)[1] == '+');
    size_t size_digits = strspn(size, digits);
    if (size_digits == 0)
        return true; /* it may start EUR */

    long exponent = strtol(*text + 1, NULL, 10);
    *text = size + size_digits;
    return size_digits <= EXPONENT_DIGITS && move_point(plain, exponent);
}

static bool skip_any(const char **text, const char *const *choices)
{
    size_t size = starts_with_any(*text, choices);

    *text += size;
    return size > 0;
}

static const char *usual_name(const char *unit)
{
    for (size_t i = 0; i < COUNT_OF(common_units); i++)
        if (strcmp(unit, common_units[i][1]) == 0)
            return common_units[i][0];
    return unit;
}

/* Passes over a unit and the spaces around it, unless the number has one already. */
static void read_unit(struct number *number, const char **text, const char *own_unit)
{
    while (skip_any(text, spaces)) {
    }
    if (!number->unit && *own_unit && skip_any(text, (const char *const[]){own_unit, NULL}))
        number->unit = usual_name(own_unit);
    for (size_t i = 0; !number->unit && i < COUNT_OF(common_units); i++)
        if (skip_any(text, (const char *const[]){common_units[i][0], common_units[i][1], NULL}))
            number->unit = common_units[i][0];
    while (skip_any(text, spaces)) {
    }
}

/* False if the cell is no number under this decimal mark. */
static bool parse(struct number *number, const char *text, char decimal_mark, const char *own_unit)
{
    char *out = number->plain + 1;

    number->unit = NULL;
    if (strnlen(text, LONGEST_CELL + 1) > LONGEST_CELL || !strpbrk(text, digits))
        return false;
    read_unit(number, &text, own_unit);

    bool in_brackets = *text == '(';
    bool has_sign = in_brackets || *text == '+';
    bool negative = in_brackets || skip_any(&text, minus_signs);
    text += has_sign;
    read_unit(number, &text, own_unit);
    if (!copy_whole_part(&text, &out, decimal_mark))
        return false;
    *out++ = '.';
    if (*text == decimal_mark) {
        text++;
        copy_digits(&text, &out);
    }
    *out = '\0';
    number->plain[0] = '+';
    if (!strpbrk(number->plain, digits) || !apply_exponent(number->plain, &text))
        return false;
    if (!negative && !has_sign)
        negative = skip_any(&text, minus_signs); /* as in 12,50- from accounting programs */
    read_unit(number, &text, own_unit);
    if (in_brackets && *text++ != ')')
        return false;
    read_unit(number, &text, own_unit);
    number->plain[0] = negative ? '-' : '+';
    return !*text;
}

static bool parse_cell(struct number *number, const struct numbers *numbers, size_t index)
{
    return parse(number, sheet_line_cell(&numbers->line, index), numbers->decimal_mark, numbers->unit);
}

/* Without the zeros at the end. */
static size_t decimals_of(const struct number *number)
{
    const char *fraction = strchr(number->plain, '.') + 1;
    size_t count = strlen(fraction);

    while (count > 0 && fraction[count - 1] == '0')
        count--;
    return count;
}

/* What cells show of the decimal mark. Each member is an index plus 1, or 0 if there is no such cell. */
struct evidence {
    size_t point, comma;
    size_t open_point, open_comma; /* as in 912.000 and 912,000 */
};

static void weigh(struct evidence *evidence, const char *cell, size_t index, const char *unit)
{
    struct number with_point;
    struct number with_comma;
    bool point_works = parse(&with_point, cell, '.', unit);
    bool comma_works = parse(&with_comma, cell, ',', unit);
    size_t *first = point_works ? &evidence->point : &evidence->comma;

    if (point_works && comma_works) {
        if (strcmp(with_point.plain, with_comma.plain) == 0)
            return;
        bool has_point = strlen(strchr(with_point.plain, '.')) > strlen(strchr(with_comma.plain, '.'));
        first = strpbrk(cell, "Ee") && !with_point.unit ? (strchr(cell, ',') ? &evidence->comma : &evidence->point)
                : has_point                             ? &evidence->open_point
                                                        : &evidence->open_comma;
    }
    if ((point_works || comma_works) && !*first)
        *first = index + 1;
}

/* 07.2026 and 2026.07 are months. */
static bool may_be_month(const char *cell)
{
    return strlen(cell) == strlen("07.2026") && (cell[2] == '.' || cell[4] == '.');
}

/* The first column is passed over, since it may number the rows as 1.1 and 1.2. */
static struct evidence weigh_sheet(const struct sheet *sheet)
{
    struct evidence evidence = {0};

    for (const struct sheet_row *row = sheet->top; row < sheet->end; row++)
        for (size_t column = 1; column < row->used; column++)
            if (!may_be_month(sheet_cell(sheet, row, column)))
                weigh(&evidence, sheet_cell(sheet, row, column), 0, "");
    return evidence;
}

/* For a line whose own cells leave the mark open. Returns 0 unless the rest of the sheet settles it. */
static char mark_of_sheet(const struct sheet *sheet, struct evidence own, const struct paillier_kpi *kpi)
{
    struct evidence all = weigh_sheet(sheet);
    bool has_three_decimals = kpi && kpi->decimals >= GROUP_DIGITS;
    char mark = 0;

    if (all.comma && !all.point)
        mark = ',';
    else if (!all.comma && all.point && sheet->separator != ';')
        mark = '.';
    else if (!all.comma && !own.open_comma && (sheet->separator == ',' || sheet->header->cells == 1))
        mark = has_three_decimals ? '.' : 0;

    /* Three decimals in a KPI that has fewer are more likely thousands, typed by another hand. */
    bool gives_decimals = mark == '.' ? own.open_point : own.open_comma;
    if (gives_decimals && kpi && !has_three_decimals)
        return 0;
    return mark;
}

static hermes_status settle_decimal_mark(struct numbers *numbers, const struct paillier_kpi *kpi)
{
    static const struct choice marks[] = {{"1.234 is about one, 1,234 over a thousand", "--decimal-mark point"},
                                          {"1,234 is about one, 1.234 over a thousand", "--decimal-mark comma"}};
    const struct sheet_line *line = &numbers->line;
    char places[2][SHEET_PLACE_SIZE];
    struct evidence own = {0};
    size_t chosen;

    for (size_t i = 0; i < line->count; i++)
        weigh(&own, sheet_line_cell(line, i), i, numbers->unit);
    REQUIRE(!own.point || !own.comma, HERMES_ERR_MALFORMED,
            "%s has a decimal point in %s and a decimal comma in %s; write both in one way", numbers->name,
            sheet_place(line, own.point - 1, places[0]), sheet_place(line, own.comma - 1, places[1]));

    size_t open = own.open_point ? own.open_point : own.open_comma;
    numbers->decimal_mark = own.comma ? ',' : '.';
    if (own.point || own.comma || !open)
        return HERMES_OK;
    numbers->decimal_mark = mark_of_sheet(line->sheet, own, kpi);
    if (numbers->decimal_mark)
        return HERMES_OK;
    TRY(answers_ask(numbers->answers, marks, COUNT_OF(marks), &chosen,
                    "%s: the mark in %s could be for decimals or for thousands. Which is the decimal mark?",
                    sheet_place(line, open - 1, places[0]), numbers->name));
    numbers->decimal_mark = ".,"[chosen];
    return HERMES_OK;
}

/* A percentage is open if the KPI has no unit. So is 0.0625 for a KPI in %, which is how a spreadsheet holds 6.25%. */
static hermes_status settle_percent(struct numbers *numbers, const struct paillier_kpi *kpi)
{
    static const struct choice readings[] = {{"6.25 stands for 6.25%", "--percent points"},
                                             {"0.0625 stands for 6.25%", "--percent fraction"}};
    size_t first_percentage = 0;
    size_t first_too_fine = 0;
    bool all_below_one = true;
    char place[SHEET_PLACE_SIZE];
    size_t chosen = numbers->answers->percent == PERCENT_FRACTION;

    for (size_t i = numbers->line.count; i-- > 0;) {
        struct number number;
        if (!parse_cell(&number, numbers, i))
            continue;
        if (number.unit == percent)
            first_percentage = i + 1;
        else if (decimals_of(&number) > kpi->decimals)
            first_too_fine = i + 1;
        all_below_one &= number.unit || fabs(strtod(number.plain, NULL)) < 1;
    }
    bool in_percent = usual_name(kpi->unit) == percent;
    size_t open = in_percent ? (all_below_one ? first_too_fine : 0) : *kpi->unit ? 0 : first_percentage;
    if (open && numbers->answers->percent == PERCENT_OPEN)
        TRY(answers_ask(numbers->answers, readings, COUNT_OF(readings), &chosen,
                        in_percent ? "%s: %s is in %%, but looks like a fraction. How does the sheet write it?"
                                   : "%s: this is a percentage, but %s has no unit. How does your group write it?",
                        sheet_place(&numbers->line, open - 1, place), numbers->name));
    if (open && chosen)
        *(in_percent ? &numbers->plain_places : &numbers->percent_places) =
            in_percent ? PERCENT_PLACES : -PERCENT_PLACES;
    return HERMES_OK;
}

hermes_status numbers_open(struct numbers *out, struct sheet_line line, const char *name,
                           const struct paillier_kpi *kpi, const struct answers *answers)
{
    *out = (struct numbers){.line = line,
                            .name = name,
                            .unit = kpi ? kpi->unit : "",
                            .answers = answers,
                            .decimal_mark = answers->decimal_mark};
    if (!out->decimal_mark)
        TRY(settle_decimal_mark(out, kpi));
    return kpi ? settle_percent(out, kpi) : HERMES_OK;
}

struct amount numbers_amount(const struct numbers *numbers, size_t index)
{
    struct number number;

    if (!parse_cell(&number, numbers, index) &&
        !parse(&number, sheet_line_cell(&numbers->line, index), numbers->decimal_mark == '.' ? ',' : '.', ""))
        return (struct amount){.value = NAN};
    return (struct amount){strtod(number.plain, NULL), (uint8_t)strlen(strchr(number.plain, '.') + 1),
                           (uint8_t)decimals_of(&number)};
}

static hermes_status parse_value(const struct numbers *numbers, size_t index, struct number *number)
{
    REQUIRE(*sheet_line_cell(&numbers->line, index), HERMES_ERR_MALFORMED, "%s is empty, which is not zero",
            numbers->name);
    REQUIRE(parse_cell(number, numbers, index), HERMES_ERR_MALFORMED,
            "%s is not a number with all its digits and a decimal %s", numbers->name,
            numbers->decimal_mark == '.' ? "point" : "comma");
    REQUIRE(!number->unit || !*numbers->unit || strcmp(number->unit, usual_name(numbers->unit)) == 0,
            HERMES_ERR_MALFORMED, "%s is in %s, but the KPI is in %s", numbers->name, number->unit, numbers->unit);
    return HERMES_OK;
}

hermes_status numbers_check(const struct numbers *numbers, size_t index, const char **unit)
{
    struct number number;
    char place[SHEET_PLACE_SIZE];

    TRY_IN(parse_value(numbers, index, &number), "%s", sheet_place(&numbers->line, index, place));
    *unit = number.unit ? number.unit : "";
    return HERMES_OK;
}

/* Halves round away from zero, as in a spreadsheet. */
static hermes_status round_to_kpi(struct number *number, const struct paillier_kpi *kpi, int64_t *value, bool *rounded)
{
    char text[NUMBER_TEXT_SIZE];

    *rounded = decimals_of(number) > kpi->decimals;
    if (!*rounded)
        return paillier_value_parse(kpi, number->plain, value);

    /* The zero in front is for a cell such as .5, which may lose its only digit. */
    char *cut = strchr(number->plain, '.') + 1 + kpi->decimals;
    char kept[PLAIN_SIZE + 1];
    snprintf(kept, sizeof kept, "%c0%.*s", number->plain[0], (int)(cut - number->plain - 1), number->plain + 1);
    TRY(paillier_value_parse(kpi, kept, value));
    if (*cut >= '5')
        *value += number->plain[0] == '-' ? -1 : 1;
    return paillier_value_parse(kpi, numbers_format(kpi, *value, text), value);
}

hermes_status numbers_read(const struct numbers *numbers, size_t index, const struct paillier_kpi *kpi, int64_t *value,
                           bool *rounded)
{
    struct number number;
    char place[SHEET_PLACE_SIZE];

    sheet_place(&numbers->line, index, place);
    TRY_IN(parse_value(numbers, index, &number), "%s", place);
    memcpy(strchr(number.plain, '\0'), "00", sizeof "00");
    move_point(number.plain, number.unit == percent ? numbers->percent_places : numbers->plain_places);
    TRY_IN(round_to_kpi(&number, kpi, value, rounded), "%s: %s", place, numbers->name);
    return HERMES_OK;
}

bool numbers_is_other_unit(const char *cell, const char *unit)
{
    char bare[LONGEST_CELL];

    cell += strspn(cell, "([");
    cell += strncasecmp(cell, "in ", 3) == 0 ? 3 : 0;
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(cell, ")]"), cell);
    if (!*unit || strcasecmp(usual_name(bare), usual_name(unit)) == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(common_units); i++)
        if (strstr(bare, common_units[i][0]) || strstr(bare, common_units[i][1]))
            return true;
    return strlen(bare) > strlen(unit) && strcmp(strchr(bare, '\0') - strlen(unit), unit) == 0;
}

const char *numbers_format(const struct paillier_kpi *kpi, int64_t value, char text[NUMBER_TEXT_SIZE])
{
    int64_t unit = llround(pow(10, kpi->decimals));
    int length = snprintf(text, NUMBER_TEXT_SIZE, "%s%" PRIdMAX ".%0*" PRIdMAX, value < 0 ? "-" : "",
                          imaxabs(value) / unit, kpi->decimals, imaxabs(value) % unit);

    while (text[length - 1] == '0')
        length--;
    text[length - (text[length - 1] == '.')] = '\0';
    return text;
}
