/* A dealing is a hash | <<content>> | <<boxes>>. For a whole key these are its hash, the key, and (holder's id |
 * <sealed share>).... For a record they are the hash of the KPI, and edition u64 | period u32 | colluders u16. */
#include "common/dealing.h"

#include <hermes/bytes.h>

struct dealing {
    struct hermes_bytes key;
    struct hermes_bytes boxes;
};

static hermes_status read_dealing(struct dealing *out, struct hermes_reader *in, const uint8_t *hash, bool *matches)
{
    struct hermes_bytes its_hash = hermes_read_view(in, PAILLIER_HASH_SIZE);

    out->key = hermes_read_field32(in);
    out->boxes = hermes_read_field32(in);
    *matches = same_bytes(its_hash, HERMES_BYTES(hash, PAILLIER_HASH_SIZE));
    return hermes_reader_status(in, "roll's list of keys");
}

static hermes_status hash_kpi(uint8_t hash[PAILLIER_HASH_SIZE], const struct paillier_kpi *kpi)
{
    AUTO_BUFFER struct hermes_buffer encoding = {0};

    paillier_kpi_write(&encoding, kpi);
    crypto_generichash(hash, PAILLIER_HASH_SIZE, encoding.data, encoding.size, NULL, 0);
    return hermes_buffer_status(&encoding);
}

hermes_status dealing_record(struct roll *roll, const struct paillier_kpi *kpi, struct deal_record record)
{
    AUTO_BUFFER struct hermes_buffer content = {0};
    uint8_t hash[PAILLIER_HASH_SIZE];

    TRY(hash_kpi(hash, kpi));
    hermes_write_u64(&content, record.edition);
    hermes_write_u32(&content, record.binds_from);
    hermes_write_u16(&content, record.colluders);
    TRY(hermes_buffer_status(&content));
    hermes_write(&roll->dealings, hash, sizeof hash);
    hermes_write_field32(&roll->dealings, hermes_buffer_bytes(&content));
    hermes_write_field32(&roll->dealings, NO_BYTES);
    return hermes_buffer_status(&roll->dealings);
}

hermes_status dealing_latest(struct deal_record *out, const struct roll *roll, const struct paillier_kpi *kpi,
                             uint32_t period)
{
    uint8_t hash[PAILLIER_HASH_SIZE];
    struct dealing dealing;
    bool matches;

    *out = (struct deal_record){0};
    TRY(hash_kpi(hash, kpi));
    for (struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&roll->dealings)); in.rest.size > 0;) {
        TRY(read_dealing(&dealing, &in, hash, &matches));
        struct hermes_reader content = hermes_reader_of(dealing.key);
        struct deal_record record;
        record.edition = hermes_read_u64(&content);
        record.binds_from = hermes_read_u32(&content);
        record.colluders = hermes_read_u16(&content);
        if (matches && record.binds_from <= period)
            *out = record;
    }
    return HERMES_OK;
}

static hermes_status find(struct dealing *found, const struct roll *roll, const uint8_t *hash)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&roll->dealings));

    for (bool matches = false; !matches;) {
        REQUIRE(in.rest.size > 0, HERMES_ERR_NOT_FOUND, "the roll lacks the KPI's threshold key");
        TRY(read_dealing(found, &in, hash, &matches));
    }
    return HERMES_OK;
}

hermes_status dealing_key(struct paillier_threshold **out, const struct roll *roll, const uint8_t *hash)
{
    struct dealing dealing;

    TRY(find(&dealing, roll, hash));
    return paillier_threshold_decode(out, dealing.key);
}

hermes_status dealing_share(struct hermes_buffer *share, const struct roll *roll, const uint8_t *hash,
                            const struct identity *member)
{
    struct dealing dealing;

    TRY(find(&dealing, roll, hash));
    for (struct hermes_reader in = hermes_reader_of(dealing.boxes); in.rest.size > 0;) {
        struct hermes_bytes holder = hermes_read_view(&in, KEY_SIZE);
        struct hermes_bytes box = hermes_read_field16(&in);
        TRY(hermes_reader_status(&in, "sealed share"));
        if (memcmp(holder.data, member->keys.sign, KEY_SIZE) != 0 || box.size <= crypto_box_SEALBYTES)
            continue;
        uint8_t *opened = hermes_write_space(share, box.size - crypto_box_SEALBYTES);
        REQUIRE_MEMORY(opened);
        REQUIRE(crypto_box_seal_open(opened, box.data, box.size, member->keys.box, member->box_secret) == 0,
                HERMES_ERR_VERIFY, "this member's share does not open");
        return HERMES_OK;
    }
    return FAIL(HERMES_ERR_DENIED, "this member was admitted after the threshold key was dealt, and has no share");
}
