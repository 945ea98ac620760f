#include "common/wire.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include <hermes/clock.h>

#include "report/outcome.h"

static bool is_plain_text(const char *text)
{
    char clean[TRAIT_NAMES_SIZE];
    json_t *utf8 = json_string(text);
    bool is_utf8 = utf8 != NULL;

    json_decref(utf8);
    snprintf(clean, sizeof clean, "%s", text);
    hermes_text_sanitize(clean);
    return is_utf8 && strcmp(clean, text) == 0;
}

static struct hermes_bytes trait_name(const struct definition *definition, size_t index)
{
    const char *name = definition->traits;

    while (index-- > 0)
        name += strcspn(name, ",") + 1;
    return HERMES_BYTES(name, strcspn(name, ","));
}

size_t definition_traits(const struct definition *definition)
{
    size_t count = definition->traits[0] != '\0';

    for (const char *next = definition->traits; *next; next++)
        count += *next == ',';
    return count;
}

size_t definition_find_trait(const struct definition *definition, struct hermes_bytes name)
{
    size_t count = definition_traits(definition);

    for (size_t i = 0; i < count; i++) {
        struct hermes_bytes known = trait_name(definition, i);
        if (known.size == name.size && strncasecmp((const char *)known.data, (const char *)name.data, name.size) == 0)
            return i;
    }
    return count;
}

hermes_status definition_check(const struct definition *definition)
{
    const char *name = definition->kpi.name;
    size_t traits = definition_traits(definition);

    TRY(paillier_kpi_check(&definition->kpi));
    REQUIRE(is_plain_text(name) && is_plain_text(definition->kpi.unit) && is_plain_text(definition->traits),
            HERMES_ERR_INVALID, "names must be UTF-8, without control characters");
    REQUIRE(name[0] != ' ' && name[strlen(name) - 1] != ' ', HERMES_ERR_INVALID,
            "a KPI's name neither starts nor ends with a space");
    REQUIRE(traits <= PAILLIER_MAX_TRAITS, HERMES_ERR_LIMIT, "a KPI has at most %d traits", PAILLIER_MAX_TRAITS);
    for (size_t i = 0; i < traits; i++) {
        struct hermes_bytes trait = trait_name(definition, i);
        REQUIRE(trait.size > 0 && definition_find_trait(definition, trait) == i && !strpbrk(definition->traits, " ="),
                HERMES_ERR_INVALID, "traits are different names between commas, without spaces or \"=\"");
    }
    return HERMES_OK;
}

void definition_write(struct hermes_buffer *out, const struct definition *definition)
{
    paillier_kpi_write(out, &definition->kpi);
    hermes_write_text(out, definition->traits);
}

hermes_status definition_read(struct definition *out, struct hermes_bytes encoding)
{
    struct hermes_reader in = hermes_reader_of(encoding);

    TRY(paillier_kpi_read(&in, &out->kpi));
    hermes_read_text(&in, out->traits, sizeof out->traits);
    TRY(hermes_reader_end(&in, "definition of a KPI"));
    return definition_check(out);
}

void definition_describe(struct hermes_buffer *out, const struct definition *definition)
{
    static const char *const frequencies[] = {
        [PAILLIER_MONTHLY] = "monthly", [PAILLIER_QUARTERLY] = "quarterly", [PAILLIER_YEARLY] = "yearly"};
    const struct paillier_kpi *kpi = &definition->kpi;
    char edge[FIGURE_TEXT_SIZE];

    hermes_write_format(out, "%s%s%s: %s, %u decimals, %s is better, %s key of %u bits", kpi->name,
                        kpi->unit[0] ? " in " : "", kpi->unit, frequencies[kpi->frequency], kpi->decimals,
                        kpi->lower_is_better ? "lower" : "higher", kpi->threshold ? "threshold" : "exact ranks, shared",
                        kpi->key_bits);
    if (kpi->tallied)
        hermes_write_format(out, ", closing %u days after each period", kpi->closing_days);
    for (size_t i = 0; i < kpi->edge_count; i++)
        hermes_write_format(out, "%s%s", i ? " " : ", buckets split at ", value_text(kpi, kpi->edges[i], edge));
    if (definition->traits[0])
        hermes_write_format(out, ", grouped by %s", definition->traits);
}

void poll_write(struct hermes_buffer *out, const struct poll *poll)
{
    hermes_write_u32(out, poll->period);
    hermes_write_u8(out, poll->kind);
    hermes_write_u64(out, poll->ticket);
    hermes_write(out, poll->answer.data, poll->answer.size);
}

hermes_status poll_read(struct poll *out, struct hermes_reader *in)
{
    out->period = hermes_read_u32(in);
    out->kind = hermes_read_u8(in);
    out->ticket = hermes_read_u64(in);
    out->answer = hermes_read_rest(in);
    REQUIRE(out->kind <= POLL_REFUSE, HERMES_ERR_MALFORMED, "there is no poll of kind %u", out->kind);
    return hermes_reader_end(in, "poll");
}

void news_write(struct hermes_buffer *out, const struct news *news)
{
    hermes_write_u8(out, news->kind);
    hermes_write_u64(out, news->roll_serial);
    hermes_write_u16(out, news->present);
    hermes_write_u16(out, news->expected);
    hermes_write_u64(out, news->ticket);
    hermes_write(out, news->work.data, news->work.size);
}

hermes_status news_read(struct news *out, struct hermes_bytes encoding)
{
    struct hermes_reader in = hermes_reader_of(encoding);

    out->kind = hermes_read_u8(&in);
    out->roll_serial = hermes_read_u64(&in);
    out->present = hermes_read_u16(&in);
    out->expected = hermes_read_u16(&in);
    out->ticket = hermes_read_u64(&in);
    out->work = hermes_read_rest(&in);
    REQUIRE(out->kind <= NEWS_DONE, HERMES_ERR_MALFORMED, "there is no reply of kind %u", out->kind);
    return hermes_reader_end(&in, "reply to a poll");
}

void progress_write(struct hermes_buffer *out, const struct progress *progress)
{
    hermes_write_u32(out, progress->period);
    hermes_write_u8(out, progress->stage);
    hermes_write_u8(out, progress->awaits_member);
    hermes_write_u64(out, progress->closes_at);
    hermes_write_u16(out, progress->count);
    hermes_write_u16(out, progress->needed);
}

hermes_status progress_read(struct progress *out, struct hermes_reader *in)
{
    out->period = hermes_read_u32(in);
    out->stage = hermes_read_u8(in);
    out->awaits_member = hermes_read_bool(in);
    out->closes_at = hermes_read_u64(in);
    out->count = hermes_read_u16(in);
    out->needed = hermes_read_u16(in);
    REQUIRE(out->stage <= STAGE_LAPSED, HERMES_ERR_MALFORMED, "there is no stage %u", out->stage);
    return hermes_reader_status(in, "progress of a period");
}

void progress_describe(struct hermes_buffer *out, const struct paillier_kpi *kpi, const struct progress *progress)
{
    static const char *const endings[] = {[STAGE_DONE] = "the result is ready",
                                          [STAGE_SPOILED] =
                                              "no result, since a member submitted something that is no value",
                                          [STAGE_LAPSED] = "no result, since too few took part before the key retired"};
    uint64_t date = progress->closes_at ? progress->closes_at : paillier_period_closing(kpi, progress->period);
    char text[HERMES_TIME_TEXT_SIZE];

    if (progress->stage == STAGE_CLOSED) {
        hermes_write_format(out, "closed; the result appears once %u members have checked in, and %u have",
                            progress->needed, progress->count);
    } else if (progress->stage != STAGE_OPEN) {
        hermes_write_format(out, "%s", endings[progress->stage]);
    } else {
        hermes_time_format(date, text);
        if (progress->closes_at || date > hermes_unix_time())
            hermes_write_format(out, "open until %.10s %.5s UTC", text, strchr(text, 'T') + 1);
        else
            hermes_write_format(out, "open past its closing date");
        hermes_write_format(out, "; it needs the values of %u key holders, and has %u", progress->needed,
                            progress->count);
    }
}
