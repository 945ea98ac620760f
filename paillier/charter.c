/* A charter: version u8 | KPI | first and last period u32 | colluders u16 | holders u16 | their ids | the threshold
 * key. */
#include <string.h>

#include <hermes/paillier_tally.h>

#include "message.h"
#include "threshold.h"

enum {
    CHARTER_VERSION = 1,
    LAST_MONTH = 9000 * PAILLIER_YEARLY,
    SPARE_SECONDS = 90 * 24 * 60 * 60
};

/* The least t with 2t - n > c: any two sets of t holders then share one who does not collude. */
static uint16_t threshold_of(const struct paillier_terms *terms)
{
    return (uint16_t)((terms->holder_count + terms->colluders) / 2 + 1);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, PAILLIER_ID_SIZE);
}

hermes_status paillier_terms_check(const struct paillier_terms *terms)
{
    TRY(paillier_kpi_check(&terms->kpi));
    REQUIRE(terms->kpi.tallied, HERMES_ERR_INVALID, "%s is not tallied", terms->kpi.name);
    REQUIRE(terms->last_period % terms->kpi.frequency == 0 && terms->last_period < LAST_MONTH, HERMES_ERR_INVALID,
            "month %u starts no period of %s", terms->last_period, terms->kpi.name);
    REQUIRE(terms->holder_count >= PAILLIER_MIN_CONTRIBUTORS && terms->holder_count <= PAILLIER_MAX_HOLDERS,
            HERMES_ERR_LIMIT, "a key has %d to %d holders, not %u", PAILLIER_MIN_CONTRIBUTORS, PAILLIER_MAX_HOLDERS,
            terms->holder_count);
    REQUIRE(terms->colluders >= PAILLIER_MIN_COLLUDERS && terms->colluders + PAILLIER_MIN_HIDDEN <= terms->holder_count,
            HERMES_ERR_LIMIT, "a group of %u withstands %d to %d colluders, not %u", terms->holder_count,
            PAILLIER_MIN_COLLUDERS, terms->holder_count - PAILLIER_MIN_HIDDEN, terms->colluders);
    for (size_t i = 1; i < terms->holder_count; i++) {
        const uint8_t *id = terms->holders + i * PAILLIER_ID_SIZE;
        REQUIRE(compare_ids(id - PAILLIER_ID_SIZE, id) < 0, HERMES_ERR_MALFORMED,
                "the holders are out of order, or one is listed twice");
    }
    return HERMES_OK;
}

hermes_status paillier_charter_deal(struct hermes_buffer *out, const struct paillier_terms *terms,
                                    struct hermes_bytes primes, struct hermes_buffer *shares)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;

    TRY(paillier_terms_check(terms));
    REQUIRE(primes.size * BYTE_BITS == terms->kpi.key_bits, HERMES_ERR_INVALID, "%s needs a key of %u bits",
            terms->kpi.name, terms->kpi.key_bits);
    TRY(paillier_threshold_deal(&key, primes, 1, threshold_of(terms), terms->holder_count, shares));
    hermes_write_u8(out, CHARTER_VERSION);
    paillier_kpi_write(out, &terms->kpi);
    hermes_write_u32(out, terms->first_period);
    hermes_write_u32(out, terms->last_period);
    hermes_write_u16(out, terms->colluders);
    hermes_write_u16(out, terms->holder_count);
    hermes_write(out, terms->holders, (size_t)terms->holder_count * PAILLIER_ID_SIZE);
    write_bytes(out, paillier_threshold_encoding(key));
    return hermes_buffer_status(out);
}

hermes_status paillier_charter_read(struct paillier_charter *out, struct hermes_bytes encoding)
{
    struct hermes_reader in = hermes_reader_of(encoding);
    struct paillier_terms *terms = &out->terms;
    uint8_t version = hermes_read_u8(&in);

    REQUIRE(version == CHARTER_VERSION, HERMES_ERR_VERSION, "the charter has the unknown version %u", version);
    TRY(paillier_kpi_read(&in, &terms->kpi));
    terms->first_period = hermes_read_u32(&in);
    terms->last_period = hermes_read_u32(&in);
    terms->colluders = hermes_read_u16(&in);
    terms->holder_count = hermes_read_u16(&in);
    terms->holders = hermes_read_view(&in, (size_t)terms->holder_count * PAILLIER_ID_SIZE).data;
    TRY(hermes_reader_status(&in, "charter"));
    TRY(paillier_terms_check(terms));
    TRY(paillier_threshold_decode(&out->key, hermes_read_rest(&in)));

    const struct paillier_public *key = out->key->public_key;
    REQUIRE(key->degree == 1 && key->modulus_size * BYTE_BITS == terms->kpi.key_bits &&
                out->key->holders == terms->holder_count && out->key->threshold == threshold_of(terms),
            HERMES_ERR_MALFORMED, "the charter's key does not suit its terms");
    out->least_submissions = terms->colluders + PAILLIER_MIN_HIDDEN;
    out->least_check_ins = threshold_of(terms);
    /* Holders who come only to submit check in for the last period when they submit to the next. */
    out->retirement = paillier_period_closing(&terms->kpi, terms->last_period + terms->kpi.frequency) + SPARE_SECONDS;
    hash_bytes(out->hash, encoding);
    return HERMES_OK;
}

void paillier_charter_free(struct paillier_charter *charter)
{
    paillier_threshold_free(TAKE(charter->key));
}

unsigned paillier_charter_holder(const struct paillier_charter *charter, const uint8_t *id)
{
    const struct paillier_terms *terms = &charter->terms;
    const uint8_t *found = bsearch(id, terms->holders, terms->holder_count, PAILLIER_ID_SIZE, compare_ids);

    return found ? (unsigned)((found - terms->holders) / PAILLIER_ID_SIZE) + 1 : 0;
}
