/* A dealing is the key's hash | the key | (holder's id | <sealed share>)..., the last two behind lengths of 32 bits. */
#include "common/dealing.h"

#include <string.h>

struct dealing {
    struct hermes_bytes key;
    struct hermes_bytes boxes;
};

static hermes_status find(struct dealing *found, const struct roll *roll, const uint8_t *hash)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&roll->dealings));

    *found = (struct dealing){0};
    while (in.rest.size > 0) {
        struct hermes_bytes key_hash = hermes_read_view(&in, PAILLIER_HASH_SIZE);
        struct hermes_bytes key = hermes_read_field32(&in);
        struct hermes_bytes boxes = hermes_read_field32(&in);
        TRY(hermes_reader_status(&in, "threshold key"));
        if (memcmp(hash, key_hash.data, key_hash.size) == 0)
            *found = (struct dealing){key, boxes};
    }
    REQUIRE(found->key.size > 0, HERMES_ERR_NOT_FOUND, "the roll lacks the KPI's threshold key");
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
