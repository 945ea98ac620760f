#include "common/group_key.h"

#include <string.h>

static const struct document_type offer_type = {"bench/2 offer", "member's offer", "member"};
const struct document_type key_request_type = {"bench/2 request", "request for keys", "provider"};
const struct document_type group_key_type = {"bench/2 group key", "group's key", "authority"};
const struct document_type key_set_type = {"bench/2 keys", "set of keys", "authority"};

hermes_status offer_write(struct hermes_buffer *out, const struct paillier_kpi *kpi, const uint8_t share_key[KEY_SIZE],
                          const struct identity *member)
{
    AUTO_BUFFER struct hermes_buffer body = {0};

    paillier_kpi_write(&body, kpi);
    hermes_write(&body, share_key, KEY_SIZE);
    return document_write(out, &offer_type, &body, member);
}

hermes_status offer_read(uint8_t share_key[KEY_SIZE], struct hermes_bytes encoding, const struct paillier_kpi *kpi,
                         const uint8_t *member)
{
    struct paillier_kpi offered;
    struct hermes_reader in;
    uint8_t product[KEY_SIZE];

    TRY(document_read(&in, &offer_type, encoding, member));
    TRY(paillier_kpi_read(&in, &offered));
    hermes_read(&in, share_key, KEY_SIZE);
    TRY(hermes_reader_end(&in, offer_type.name));
    REQUIRE(paillier_kpi_equal(&offered, kpi), HERMES_ERR_DENIED, "the member has registered for another KPI");

    /* Nothing can be sealed to a point of small order, so one member could stop every deal. */
    REQUIRE(crypto_scalarmult(product, member, share_key) == 0, HERMES_ERR_MALFORMED, "the offered key is invalid");
    return HERMES_OK;
}

static size_t box_size(const struct group_key *key)
{
    return KEY_SIZE + paillier_share_size(key->charter.key) + crypto_box_SEALBYTES;
}

hermes_status group_key_read(struct group_key *out, struct hermes_bytes encoding, const uint8_t *authority)
{
    struct hermes_reader in;

    TRY(document_read(&in, &group_key_type, encoding, authority));
    out->edition = hermes_read_u64(&in);
    out->group = hermes_read_u32(&in);
    TRY(paillier_charter_read(&out->charter, hermes_read_field32(&in)));
    out->dealt_ids = hermes_read_field32(&in);
    out->boxes = hermes_read_view(&in, out->charter.terms.holder_count * box_size(out));
    return hermes_reader_end(&in, group_key_type.name);
}

void group_key_free(struct group_key *key)
{
    paillier_charter_free(&key->charter);
}

struct hermes_bytes group_key_box(const struct group_key *key, unsigned holder)
{
    return HERMES_BYTES(key->boxes.data + (holder - 1) * box_size(key), box_size(key));
}

bool group_key_was_dealt_with(const struct group_key *key, const uint8_t *member)
{
    for (size_t at = 0; at + KEY_SIZE <= key->dealt_ids.size; at += KEY_SIZE)
        if (memcmp(key->dealt_ids.data + at, member, KEY_SIZE) == 0)
            return true;
    return false;
}
