/* Key agreement through the provider. The first seat leads: it makes the run's key and seals it to every JOIN. */
#include <string.h>

#include "member.h"

/* Verifies every JOIN and notes the signing keys. Given primes, it also seals them to each. */
static hermes_status read_joins(struct paillier_member *member, struct hermes_bytes joins,
                                const struct hermes_buffer *primes, struct hermes_buffer *boxes)
{
    struct member_run *run = member->run;
    struct hermes_reader in = hermes_reader_of(joins);

    for (size_t seat = 0; seat < run->description.count; seat++) {
        struct join join;
        TRY(paillier_join_read(&join, &in, &run->description, seat, &member->options.trust, true));
        REQUIRE(seat != run->seat || memcmp(join.box_key, run->box_public, sizeof run->box_public) == 0,
                HERMES_ERR_VERIFY, "this member's own JOIN was replaced");
        memcpy(run->sign_keys[seat], join.sign_key, sizeof join.sign_key);
        if (!primes)
            continue;
        uint8_t *box = hermes_write_space(boxes, sealed_key_size(&member->options.kpi));
        REQUIRE_MEMORY(box);
        REQUIRE(crypto_box_seal(box, primes->data, primes->size, join.box_key) == 0, HERMES_ERR_VERIFY,
                "a JOIN holds an invalid key");
    }
    return hermes_reader_end(&in, "list of JOINs");
}

/* What the leader signs: the hash of the JOINs, and N. A box needs no signature, since it must hold the factors of N.
 */
static hermes_status write_key_content(struct hermes_buffer *out, struct hermes_bytes joins,
                                       struct hermes_bytes modulus)
{
    uint8_t joins_hash[PAILLIER_HASH_SIZE];

    hash_bytes(joins_hash, joins);
    hermes_write(out, joins_hash, sizeof joins_hash);
    write_bytes(out, modulus);
    return hermes_buffer_status(out);
}

hermes_status paillier_member_key(struct paillier_member *member, struct hermes_bytes body, struct hermes_buffer *out)
{
    AUTO_BUFFER struct hermes_buffer primes = {.secret = true};
    AUTO_BUFFER struct hermes_buffer boxes = {0};
    AUTO_BUFFER struct hermes_buffer content = {0};
    AUTO(paillier_private_free) struct paillier_private *key = NULL;

    REQUIRE(member->run->seat == LEADER, HERMES_ERR_DENIED, "this member is not the leader");
    TRY(paillier_primes_generate(member->options.kpi.key_bits, false, &primes));
    TRY(paillier_private_new(&key, hermes_buffer_bytes(&primes)));
    TRY(read_joins(member, body, &primes, &boxes));

    struct hermes_bytes modulus = paillier_modulus(paillier_public_of(key));
    TRY(write_key_content(&content, body, modulus));
    write_bytes(out, modulus);
    TRY(paillier_member_sign(member, &member->run->description, LABEL_KEY, hermes_buffer_bytes(&content), out));
    write_bytes(out, hermes_buffer_bytes(&boxes));
    return HERMES_OK;
}

static hermes_status open_box(struct member_run *run, struct hermes_bytes box, struct hermes_bytes modulus)
{
    static const char label[] = "bench/1 tag key";
    AUTO(paillier_private_free) struct paillier_private *key = NULL;
    AUTO_SECRET uint8_t *primes = hermes_secret_alloc(modulus.size);

    REQUIRE_MEMORY(primes);
    REQUIRE(crypto_box_seal_open(primes, box.data, box.size, run->box_public, run->box_secret) == 0, HERMES_ERR_VERIFY,
            "the sealed key does not open");
    TRY(paillier_private_new(&key, HERMES_BYTES(primes, modulus.size)));
    REQUIRE(memcmp(paillier_modulus(paillier_public_of(key)).data, modulus.data, modulus.size) == 0, HERMES_ERR_VERIFY,
            "the sealed key is not the one that the leader signed");
    crypto_generichash(run->tag_key, sizeof run->tag_key, primes, modulus.size, (const uint8_t *)label, sizeof label);
    paillier_private_free(run->key);
    run->key = TAKE(key);
    return HERMES_OK;
}

hermes_status paillier_member_accept_key(struct paillier_member *member, struct hermes_bytes body)
{
    const struct paillier_kpi *kpi = &member->options.kpi;
    struct member_run *run = member->run;
    AUTO_BUFFER struct hermes_buffer content = {0};

    if (kpi->threshold) {
        run->joins = paillier_statement(&run->description, body);
        return read_joins(member, body, NULL, NULL);
    }

    struct hermes_reader in = hermes_reader_of(body);
    struct hermes_bytes modulus = hermes_read_view(&in, kpi->key_bits / BYTE_BITS);
    struct hermes_bytes signature = hermes_read_view(&in, PAILLIER_SIGNATURE_SIZE);
    struct hermes_bytes box = hermes_read_view(&in, sealed_key_size(kpi));
    struct hermes_bytes joins = hermes_read_rest(&in);
    TRY(hermes_reader_end(&in, "key"));
    TRY(read_joins(member, joins, NULL, NULL));
    TRY(write_key_content(&content, joins, modulus));
    TRY(paillier_check_signed(&run->description, run->sign_keys[LEADER], LABEL_KEY, hermes_buffer_bytes(&content),
                              signature.data));
    return open_box(run, box, modulus);
}
