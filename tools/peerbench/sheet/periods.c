#include "sheet/periods.h"

#include <string.h>
#include <time.h>

#include "sheet/text.h"

enum {
    MONTHS = 12,
    MAX_NUMBERS = 3,
    SHORTEST_MONTH_NAME = 3,
    FIRST_YEAR = 1900,
    CENTURY = 2000 /* of a year with two digits */
};

/* In English, German, French, Spanish, Italian, Dutch and Portuguese, each after a space. */
static const char *const month_names[MONTHS] = {" january januar jänner janvier enero gennaio januari janeiro",
                                                " february februar février febrero febbraio februari fevereiro",
                                                " march märz mrz mars marzo maart mrt março",
                                                " april avril abril aprile",
                                                " may mai mayo maggio mei maio",
                                                " june juni juin junio giugno junho",
                                                " july juli juillet julio luglio julho",
                                                " august août agosto augustus",
                                                " september septembre septiembre settembre setembro",
                                                " october oktober octobre octubre ottobre outubro",
                                                " november novembre noviembre novembro",
                                                " december dezember décembre diciembre dicembre dezembro"};
static const char quarter_words[] = "q|qtr|quarter|quartal|t|trim|trimestre|kwartaal|";
static const char filler_words[] = "st|nd|rd|th|er|e|de|of|";

struct parts {
    unsigned numbers[MAX_NUMBERS];
    size_t digits[MAX_NUMBERS];
    size_t count;
    bool is_quarter;
    unsigned month; /* from 1, if it is named */
    bool month_comes_first;
};

/* The month whose name alone starts with the word, or 0. */
static unsigned month_of(const char *word)
{
    unsigned found = 0;

    for (unsigned month = 1; strlen(word) >= SHORTEST_MONTH_NAME && month <= MONTHS; month++) {
        const char *at = strstr(month_names[month - 1], word);
        if (!at || at[-1] != ' ')
            continue;
        if (found)
            return 0;
        found = month;
    }
    return found;
}

static bool take_word(struct parts *parts, const char *word)
{
    if (text_is_one_of(word, filler_words))
        return true;
    if (parts->month || parts->is_quarter)
        return false;
    parts->is_quarter = text_is_one_of(word, quarter_words);
    parts->month = month_of(word);
    parts->month_comes_first = parts->count == 0;
    return parts->is_quarter || parts->month;
}

static bool split(struct parts *parts, const char *text)
{
    static const char gaps[] = " -/.,'_";
    AUTO_FREE char *folded = text_fold(text);
    char *midnight = folded ? strstr(folded, "00:00") : NULL;

    if (midnight && midnight > folded)
        midnight[-1] = '\0';
    for (const char *at = folded; at && *(at += strspn(at, gaps));) {
        size_t length = strspn(at, "0123456789");
        if (length == 0) {
            length = strcspn(at, "0123456789 -/.,'_");
            AUTO_FREE char *word = strndup(at, length);
            if (!word || !take_word(parts, word))
                return false;
        } else if (parts->count < MAX_NUMBERS && length <= sizeof "2026" - 1) {
            parts->digits[parts->count] = length;
            parts->numbers[parts->count++] = (unsigned)strtoul(at, NULL, 10);
        } else {
            return false;
        }
        at += length;
    }
    return parts->count > 0;
}

/* 0 if it is none. */
static unsigned year_at(const struct parts *parts, size_t index)
{
    unsigned number = parts->numbers[index];

    return parts->digits[index] == 2 ? CENTURY + number : number >= FIRST_YEAR ? number : 0;
}

/* The part of a year, counted from 1, that is this many months long. */
static enum period_fit fit_span(unsigned year, unsigned part, enum paillier_frequency length,
                                enum paillier_frequency frequency, uint32_t *period)
{
    if (!year || part < 1 || part > MONTHS / length || length < frequency)
        return PERIOD_UNKNOWN;
    if (length > frequency)
        return PERIOD_LONGER;
    *period = year * MONTHS + (part - 1) * length;
    return PERIOD_FITS;
}

/* Any other day than a period's first or last may be the day on which the row was written. */
static enum period_fit fit_day(unsigned year, unsigned month, unsigned day, enum paillier_frequency frequency,
                               uint32_t *period)
{
    struct tm last = {.tm_year = (int)year - FIRST_YEAR, .tm_mon = (int)month};

    if (month < 1 || timegm(&last) == -1)
        return PERIOD_UNKNOWN;

    bool is_first = day == 1 && (month - 1) % frequency == 0;
    bool is_last = (int)day == last.tm_mday && month % frequency == 0;
    return is_first || is_last ? fit_span(year, (month - 1) / frequency + 1, frequency, frequency, period)
                               : PERIOD_UNKNOWN;
}

static enum period_fit fit_date(const struct parts *parts, enum date_order order, enum paillier_frequency frequency,
                                uint32_t *period)
{
    const unsigned *numbers = parts->numbers;

    if (numbers[0] >= FIRST_YEAR)
        return fit_day(numbers[0], numbers[1], numbers[2], frequency, period);
    if (order != MONTH_FIRST && fit_day(year_at(parts, 2), numbers[1], numbers[0], frequency, period) == PERIOD_FITS)
        return PERIOD_FITS;
    return order == DAY_FIRST ? PERIOD_UNKNOWN : fit_day(year_at(parts, 2), numbers[0], numbers[1], frequency, period);
}

enum period_fit period_read(const char *text, enum paillier_frequency frequency, enum date_order order,
                            uint32_t *period)
{
    struct parts parts = {0};

    if (!split(&parts, text))
        return PERIOD_UNKNOWN;
    if (parts.count == MAX_NUMBERS) {
        if (parts.month || parts.is_quarter)
            return PERIOD_UNKNOWN;
        /* Nobody writes the month first with points, and no month is above 12. */
        bool day_is_first = strchr(text, '.') || parts.numbers[0] > MONTHS;
        order = day_is_first ? DAY_FIRST : parts.numbers[1] > MONTHS ? MONTH_FIRST : order;
        return fit_date(&parts, order, frequency, period);
    }

    bool year_is_first =
        parts.count == 1 || parts.numbers[0] >= FIRST_YEAR || (parts.is_quarter && parts.digits[1] == 1);
    size_t year_index = year_is_first ? 0 : 1;
    unsigned year = year_at(&parts, year_index);
    unsigned other = parts.numbers[1 - year_index];
    bool year_is_whole = parts.numbers[year_index] >= FIRST_YEAR;

    if (parts.is_quarter)
        return fit_span(year, other, PAILLIER_QUARTERLY, frequency, period);
    if (parts.month && parts.count == 2)
        return fit_day(year, parts.month, other, frequency, period);
    if (parts.month) /* Excel writes a month as Jul-26, and a day as 26-Jul */
        return fit_span(year_is_whole || parts.month_comes_first ? year : 0, parts.month, PAILLIER_MONTHLY, frequency,
                        period);
    if (!year_is_whole)
        return PERIOD_UNKNOWN;
    return parts.count == 1 ? fit_span(year, 1, PAILLIER_YEARLY, frequency, period)
                            : fit_span(year, other, PAILLIER_MONTHLY, frequency, period);
}
