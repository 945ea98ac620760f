/* KPI definitions, their values and their periods. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "key.h"
#include "totals.h"

enum {
    FIRST_VERSION = 1, /* still written where it suffices, since registrations compare the encoding */
    KPI_VERSION = 2,
    MONTHS = 12,
    YEAR_DIGITS = 4,
    FIRST_YEAR = 1900
};

static hermes_status check_tallied(const struct paillier_kpi *kpi)
{
    uint64_t input;

    REQUIRE(kpi->threshold && !kpi->quartile_mean, HERMES_ERR_INVALID,
            "a tallied KPI has a threshold key, and no exact ranks");
    REQUIRE(kpi->closing_days <= PAILLIER_MAX_CLOSING_DAYS, HERMES_ERR_LIMIT,
            "a period closes at most %d days after its end", PAILLIER_MAX_CLOSING_DAYS);
    REQUIRE(kpi->edge_count <= PAILLIER_MAX_EDGES, HERMES_ERR_LIMIT, "buckets have at most %d edges",
            PAILLIER_MAX_EDGES);
    for (size_t i = 0; i < kpi->edge_count; i++) {
        TRY(paillier_input_of(kpi, kpi->edges[i], &input));
        REQUIRE(i == 0 || kpi->edges[i - 1] < kpi->edges[i], HERMES_ERR_INVALID, "the edges of buckets must ascend");
    }
    return HERMES_OK;
}

static hermes_status check_text(const char *what, const char *text, size_t least, size_t room)
{
    size_t length = strnlen(text, room);

    REQUIRE(length >= least && length < room, HERMES_ERR_INVALID, "a KPI's %s has %zu to %zu bytes", what, least,
            room - 1);
    for (size_t i = 0; i < length; i++)
        REQUIRE((uint8_t)text[i] >= ' ' && text[i] != '\x7f', HERMES_ERR_INVALID,
                "a KPI's %s holds no control characters", what);
    return HERMES_OK;
}

hermes_status paillier_kpi_check(const struct paillier_kpi *kpi)
{
    TRY(check_text("name", kpi->name, 1, sizeof kpi->name));
    TRY(check_text("unit", kpi->unit, 0, sizeof kpi->unit));
    REQUIRE(kpi->decimals <= PAILLIER_MAX_DECIMALS, HERMES_ERR_LIMIT, "a KPI has at most %d decimals",
            PAILLIER_MAX_DECIMALS);
    REQUIRE(kpi->frequency == PAILLIER_MONTHLY || kpi->frequency == PAILLIER_QUARTERLY ||
                kpi->frequency == PAILLIER_YEARLY,
            HERMES_ERR_INVALID, "a KPI is monthly, quarterly or yearly");
    TRY(paillier_check_bits(kpi->key_bits));
    REQUIRE(kpi->tallied || (kpi->closing_days == 0 && kpi->edge_count == 0), HERMES_ERR_INVALID,
            "only a tallied KPI has buckets and a closing date");
    return kpi->tallied ? check_tallied(kpi) : HERMES_OK;
}

bool paillier_kpi_equal(const struct paillier_kpi *a, const struct paillier_kpi *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->unit, b->unit) == 0 && a->decimals == b->decimals &&
           a->frequency == b->frequency && a->lower_is_better == b->lower_is_better &&
           a->quartile_mean == b->quartile_mean && a->key_bits == b->key_bits && a->threshold == b->threshold &&
           a->tallied == b->tallied && a->closing_days == b->closing_days && a->edge_count == b->edge_count &&
           memcmp(a->edges, b->edges, a->edge_count * sizeof *a->edges) == 0 &&
           (!a->threshold || a->tallied || memcmp(a->key_hash, b->key_hash, sizeof a->key_hash) == 0);
}

void paillier_kpi_write(struct hermes_buffer *out, const struct paillier_kpi *kpi)
{
    uint8_t version = kpi->tallied || kpi->unit[0] ? KPI_VERSION : FIRST_VERSION;

    hermes_write_u8(out, version);
    hermes_write_text(out, kpi->name);
    hermes_write_u8(out, kpi->decimals);
    hermes_write_u8(out, (uint8_t)kpi->frequency);
    hermes_write_u8(out, kpi->lower_is_better);
    hermes_write_u8(out, kpi->quartile_mean);
    hermes_write_u16(out, kpi->key_bits);
    hermes_write_u8(out, kpi->threshold);
    if (version == KPI_VERSION) {
        hermes_write_text(out, kpi->unit);
        hermes_write_u8(out, kpi->tallied);
    }
    if (kpi->tallied) {
        hermes_write_u16(out, kpi->closing_days);
        hermes_write_u8(out, kpi->edge_count);
        for (size_t i = 0; i < kpi->edge_count; i++)
            hermes_write_u64(out, (uint64_t)kpi->edges[i]);
    } else if (kpi->threshold) {
        hermes_write(out, kpi->key_hash, sizeof kpi->key_hash);
    }
}

hermes_status paillier_kpi_read(struct hermes_reader *in, struct paillier_kpi *kpi)
{
    uint8_t version = hermes_read_u8(in);

    TRY(hermes_reader_status(in, "KPI"));
    REQUIRE(version == FIRST_VERSION || version == KPI_VERSION, HERMES_ERR_VERSION, "a KPI has the unknown version %u",
            version);
    *kpi = (struct paillier_kpi){0};
    hermes_read_text(in, kpi->name, sizeof kpi->name);
    kpi->decimals = hermes_read_u8(in);
    kpi->frequency = hermes_read_u8(in);
    kpi->lower_is_better = hermes_read_bool(in);
    kpi->quartile_mean = hermes_read_bool(in);
    kpi->key_bits = hermes_read_u16(in);
    kpi->threshold = hermes_read_bool(in);
    if (version == KPI_VERSION) {
        hermes_read_text(in, kpi->unit, sizeof kpi->unit);
        kpi->tallied = hermes_read_bool(in);
    }
    if (kpi->tallied) {
        kpi->closing_days = hermes_read_u16(in);
        kpi->edge_count = hermes_read_u8(in);
        for (size_t i = 0; i < smaller(kpi->edge_count, PAILLIER_MAX_EDGES); i++)
            kpi->edges[i] = (int64_t)hermes_read_u64(in);
    } else if (kpi->threshold) {
        hermes_read(in, kpi->key_hash, sizeof kpi->key_hash);
    }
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

size_t paillier_value_bucket(const struct paillier_kpi *kpi, int64_t value)
{
    size_t bucket = 0;

    for (size_t i = 0; i < kpi->edge_count; i++)
        bucket += value >= kpi->edges[i];
    return bucket;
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

uint32_t paillier_period_ended(const struct paillier_kpi *kpi, uint64_t unix_time)
{
    struct tm now = {0};

    gmtime_r(&(time_t){(time_t)unix_time}, &now);
    uint32_t month = (uint32_t)(now.tm_year + FIRST_YEAR) * MONTHS + (uint32_t)now.tm_mon;
    return month - month % kpi->frequency - kpi->frequency;
}

uint64_t paillier_period_closing(const struct paillier_kpi *kpi, uint32_t period)
{
    struct tm date = {.tm_year = (int)(period / MONTHS) - FIRST_YEAR,
                      .tm_mon = (int)(period % MONTHS + kpi->frequency),
                      .tm_mday = 1 + kpi->closing_days};
    time_t closing = timegm(&date);

    return closing > 0 ? (uint64_t)closing : 0;
}
