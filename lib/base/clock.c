#include <hermes/clock.h>

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include <hermes/flow.h>

uint64_t hermes_now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t hermes_now_ms(void)
{
    return hermes_now_us() / 1000;
}

uint64_t hermes_unix_time(void)
{
    return (uint64_t)time(NULL);
}

const char *hermes_time_format(uint64_t unix_time, char text[HERMES_TIME_TEXT_SIZE])
{
    const time_t time = (time_t)(unix_time < HERMES_LAST_TIME ? unix_time : HERMES_LAST_TIME);
    struct tm fields;

    return strftime(text, HERMES_TIME_TEXT_SIZE, "%FT%TZ", gmtime_r(&time, &fields)) ? text : "";
}

int hermes_ms_until(uint64_t deadline_ms)
{
    uint64_t now = hermes_now_ms();

    if (deadline_ms <= now)
        return 0;
    return deadline_ms - now > INT_MAX ? INT_MAX : (int)(deadline_ms - now);
}

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR
};

static const struct {
    uint64_t ms;
    const char *names[5];
} units[] = {
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {DAY, {"d", "day", "days"}},
    {7ULL * DAY, {"w", "week", "weeks"}},
    {365ULL * DAY, {"y", "year", "years"}},
};

static uint64_t unit_ms(const char *name, size_t length)
{
    for (size_t unit = 0; unit < COUNT_OF(units); unit++)
        for (size_t i = 0; i < COUNT_OF(units[unit].names) && units[unit].names[i]; i++)
            if (strlen(units[unit].names[i]) == length && strncasecmp(units[unit].names[i], name, length) == 0)
                return units[unit].ms;
    return 0;
}

/* Not strtod: the host's locale may want a decimal comma, and it takes signs, exponents and "inf". */
static double read_decimal(const char **at)
{
    double value = 0;
    double scale = 1;

    while (isdigit((unsigned char)**at))
        value = value * 10 + (*(*at)++ - '0');
    if (**at == '.')
        for ((*at)++; isdigit((unsigned char)**at); (*at)++)
            value += (**at - '0') * (scale /= 10);
    return value;
}

hermes_status hermes_duration_parse(const char *text, uint64_t *ms)
{
    const char *const blanks = " \t";
    const char *at = text + strspn(text, blanks);
    double total = 0;

    for (bool first = true; first || *at; first = false) {
        bool has_number = isdigit((unsigned char)*at);
        double value = read_decimal(&at);
        at += strspn(at, blanks);

        size_t length = 0;
        while (isalpha((unsigned char)at[length]))
            length++;
        uint64_t unit = first && !*at ? SECOND : unit_ms(at, length);
        REQUIRE(has_number && unit != 0, HERMES_ERR_MALFORMED,
                "\"%s\" is not a duration; write it like 90, 90s, 250ms, 5m, 2h or 30d", text);
        total += value * (double)unit;
        at += length + strspn(at + length, blanks);
    }
    REQUIRE(total <= 100.0 * 365 * DAY, HERMES_ERR_LIMIT, "\"%s\" is longer than the limit of 100 years", text);
    *ms = (uint64_t)(total + 0.5); /* NOLINT(bugprone-incorrect-roundings): never negative */
    return HERMES_OK;
}
