/* A dealing is the key's hash | the key | (holder's id | <sealed share>)..., the last two behind lengths of 32 bits. */
#include "common/dealing.h"

#include <string.h>

struct dealing {
    struct hermes_bytes key;
    struct hermes_bytes boxes;
};

static hermes_status seal_shares(struct hermes_buffer *out, const struct roll *roll, const uint8_t *share, size_t size)
{
    for (size_t i = 0; i < roll->count; i++) {
        const struct roll_member *member = &roll->members[i];
        if (member->revoked)
            continue;
        hermes_write(out, member->keys.sign, KEY_SIZE);
        hermes_write_u16(out, (uint16_t)(size + crypto_box_SEALBYTES));
        uint8_t *box = hermes_write_space(out, size + crypto_box_SEALBYTES);
        REQUIRE_MEMORY(box);
        REQUIRE(crypto_box_seal(box, share, size, member->keys.box) == 0, HERMES_ERR_VERIFY, "%s has an invalid key",
                member->name);
        share += size;
    }
    return HERMES_OK;
}

hermes_status dealing_add(struct roll *roll, unsigned key_bits, unsigned threshold)
{
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    AUTO_BUFFER struct hermes_buffer primes = {.secret = true};
    AUTO_BUFFER struct hermes_buffer shares = {.secret = true};
    AUTO_BUFFER struct hermes_buffer boxes = {0};
    unsigned holders = 0;

    for (size_t i = 0; i < roll->count; i++)
        holders += !roll->members[i].revoked;
    unsigned majority = holders / 2 + 1;
    REQUIRE(holders >= PAILLIER_MIN_CONTRIBUTORS && holders <= PAILLIER_MAX_HOLDERS, HERMES_ERR_LIMIT,
            "a threshold key needs %d to %d members, not %u", PAILLIER_MIN_CONTRIBUTORS, PAILLIER_MAX_HOLDERS, holders);
    threshold = threshold ? threshold : majority;
    REQUIRE(threshold >= majority && threshold <= holders, HERMES_ERR_INVALID,
            "with %u members the threshold is %u to %u", holders, majority, holders);

    TRY(paillier_primes_generate(key_bits, true, &primes));
    TRY(paillier_threshold_deal(&key, hermes_buffer_bytes(&primes), 1, threshold, holders, &shares));
    TRY(seal_shares(&boxes, roll, shares.data, paillier_share_size(key)));
    hermes_write(&roll->dealings, paillier_threshold_hash(key), PAILLIER_HASH_SIZE);
    hermes_write_field32(&roll->dealings, paillier_threshold_encoding(key));
    hermes_write_field32(&roll->dealings, hermes_buffer_bytes(&boxes));
    return hermes_buffer_status(&roll->dealings);
}

static hermes_status find(struct dealing *found, const struct roll *roll, const uint8_t *hash)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&roll->dealings));

    *found = (struct dealing){0};
    while (in.rest.size > 0) {
        struct hermes_bytes key_hash = hermes_read_view(&in, PAILLIER_HASH_SIZE);
        struct hermes_bytes key = hermes_read_field32(&in);
        struct hermes_bytes boxes = hermes_read_field32(&in);
        TRY(hermes_reader_status(&in, "threshold key"));
        if (!hash || memcmp(hash, key_hash.data, key_hash.size) == 0)
            *found = (struct dealing){key, boxes};
    }
    REQUIRE(found->key.size > 0, HERMES_ERR_NOT_FOUND,
            "the roll lacks the threshold key; 'peerbench authority deal' makes one");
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
