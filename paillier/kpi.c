/* KPI definitions, their values and their periods. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "key.h"
#include "totals.h"

enum {
    KPI_VERSION = 1,
    MONTHS = 12,
    YEAR_DIGITS = 4,
    FIRST_YEAR = 1900
};

hermes_status paillier_kpi_check(const struct paillier_kpi *kpi)
{
    size_t length = strnlen(kpi->name, sizeof kpi->name);

    REQUIRE(length > 0 && length < sizeof kpi->name, HERMES_ERR_INVALID, "a KPI's name has 1 to %d bytes",
            PAILLIER_NAME_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        REQUIRE((uint8_t)kpi->name[i] >= ' ' && kpi->name[i] != '\x7f', HERMES_ERR_INVALID,
                "a KPI's name holds no control characters");
    REQUIRE(kpi->decimals <= PAILLIER_MAX_DECIMALS, HERMES_ERR_LIMIT, "a KPI has at most %d decimals",
            PAILLIER_MAX_DECIMALS);
    REQUIRE(kpi->frequency == PAILLIER_MONTHLY || kpi->frequency == PAILLIER_QUARTERLY ||
                kpi->frequency == PAILLIER_YEARLY,
            HERMES_ERR_INVALID, "a KPI is monthly, quarterly or yearly");
    return paillier_check_bits(kpi->key_bits);
}

bool paillier_kpi_equal(const struct paillier_kpi *a, const struct paillier_kpi *b)
{
    return strcmp(a->name, b->name) == 0 && a->decimals == b->decimals && a->frequency == b->frequency &&
           a->lower_is_better == b->lower_is_better && a->quartile_mean == b->quartile_mean &&
           a->key_bits == b->key_bits && a->threshold == b->threshold &&
           (!a->threshold || memcmp(a->key_hash, b->key_hash, sizeof a->key_hash) == 0);
}

void paillier_kpi_write(struct hermes_buffer *out, const struct paillier_kpi *kpi)
{
    hermes_write_u8(out, KPI_VERSION);
    hermes_write_text(out, kpi->name);
    hermes_write_u8(out, kpi->decimals);
    hermes_write_u8(out, (uint8_t)kpi->frequency);
    hermes_write_u8(out, kpi->lower_is_better);
    hermes_write_u8(out, kpi->quartile_mean);
    hermes_write_u16(out, kpi->key_bits);
    hermes_write_u8(out, kpi->threshold);
    if (kpi->threshold)
        hermes_write(out, kpi->key_hash, sizeof kpi->key_hash);
}

hermes_status paillier_kpi_read(struct hermes_reader *in, struct paillier_kpi *kpi)
{
    uint8_t version = hermes_read_u8(in);

    TRY(hermes_reader_status(in, "KPI"));
    REQUIRE(version == KPI_VERSION, HERMES_ERR_VERSION, "a KPI has the unknown version %u", version);
    *kpi = (struct paillier_kpi){0};
    hermes_read_text(in, kpi->name, sizeof kpi->name);
    kpi->decimals = hermes_read_u8(in);
    kpi->frequency = hermes_read_u8(in);
    kpi->lower_is_better = hermes_read_bool(in);
    kpi->quartile_mean = hermes_read_bool(in);
    kpi->key_bits = hermes_read_u16(in);
    kpi->threshold = hermes_read_bool(in);
    if (kpi->threshold)
        hermes_read(in, kpi->key_hash, sizeof kpi->key_hash);
    TRY(hermes_reader_status(in, "KPI"));
    return paillier_kpi_check(kpi);
}

hermes_status paillier_value_parse(const struct paillier_kpi *kpi, const char *text, int64_t *value)
{
    int64_t parsed;
    uint64_t input;

    TRY(paillier_fixed_parse(text, kpi->decimals, &parsed));
    TRY(paillier_input_of(kpi, parsed, &input));
    *value = parsed;
    return HERMES_OK;
}

/* Reads a run of digits and the separators after it. Returns how many digits there were. */
static size_t read_number(const char **text, unsigned *value)
{
    size_t digits = strspn(*text, "0123456789");

    *value = digits <= YEAR_DIGITS ? (unsigned)strtoul(*text, NULL, 10) : 0;
    *text += digits;
    *text += strspn(*text, " -/.");
    return digits;
}

/* Reads the Q3 or 07 of a period, and yields its first month from 0. */
static bool read_part(const char **text, enum paillier_frequency frequency, unsigned *month)
{
    bool is_quarter = toupper((unsigned char)**text) == 'Q';
    unsigned part;

    *text += is_quarter;
    size_t digits = read_number(text, &part);
    *month = (part - 1) * frequency;
    return is_quarter == (frequency == PAILLIER_QUARTERLY) && digits >= 1 && digits <= 2 && part >= 1 &&
           *month < MONTHS;
}

hermes_status paillier_period_parse(const struct paillier_kpi *kpi, const char *text, uint32_t *period)
{
    const char *rest = text;
    bool year_first = strspn(text, "0123456789") == YEAR_DIGITS;
    bool has_part = kpi->frequency != PAILLIER_YEARLY;
    unsigned year = 0;
    unsigned month = 0;
    char example[PAILLIER_PERIOD_TEXT_SIZE];

    bool valid = year_first || (has_part && read_part(&rest, kpi->frequency, &month));
    valid = valid && read_number(&rest, &year) == YEAR_DIGITS && year >= FIRST_YEAR;
    if (valid && year_first && has_part)
        valid = read_part(&rest, kpi->frequency, &month);
    REQUIRE(valid && !*rest, HERMES_ERR_MALFORMED, "\"%s\" is not a period of %s; write it like %s", text, kpi->name,
            paillier_period_format(kpi, 2026 * MONTHS, example));
    *period = year * MONTHS + month;
    return HERMES_OK;
}

const char *paillier_period_format(const struct paillier_kpi *kpi, uint32_t period,
                                   char text[PAILLIER_PERIOD_TEXT_SIZE])
{
    unsigned year = period / MONTHS;
    unsigned month = period % MONTHS;

    if (kpi->frequency == PAILLIER_YEARLY)
        snprintf(text, PAILLIER_PERIOD_TEXT_SIZE, "%u", year);
    else if (kpi->frequency == PAILLIER_QUARTERLY)
        snprintf(text, PAILLIER_PERIOD_TEXT_SIZE, "%u-Q%u", year, month / PAILLIER_QUARTERLY + 1);
    else
        snprintf(text, PAILLIER_PERIOD_TEXT_SIZE, "%u-%02u", year, month + 1);
    return text;
}

hermes_status paillier_period_check(const struct paillier_kpi *kpi, uint32_t period, uint64_t unix_time)
{
    char text[PAILLIER_PERIOD_TEXT_SIZE];
    struct tm now;

    REQUIRE(gmtime_r(&(time_t){(time_t)unix_time}, &now), HERMES_ERR_INVALID, "the clock is out of range");
    REQUIRE(period % kpi->frequency == 0 && period >= FIRST_YEAR * MONTHS, HERMES_ERR_INVALID,
            "month %u starts no period of %s", period, kpi->name);
    REQUIRE(period <= ((int64_t)now.tm_year + FIRST_YEAR) * MONTHS + now.tm_mon, HERMES_ERR_DENIED,
            "the period %s has not begun", paillier_period_format(kpi, period, text));
    return HERMES_OK;
}
