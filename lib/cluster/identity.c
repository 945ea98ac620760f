#include <cluster/identity.h>

#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    DIGEST_SIZE = 64
};

void identity_generate(struct secret_identity *out)
{
    randombytes_buf(out->signing_seed, sizeof out->signing_seed);
    randombytes_buf(out->channel_secret, sizeof out->channel_secret);
    identity_derive(out);
}

struct signing_key signing_key_of(const uint8_t seed[SEED_SIZE])
{
    uint8_t expanded[crypto_sign_SECRETKEYBYTES];
    struct signing_key key;

    crypto_sign_seed_keypair(key.bytes, expanded, seed);
    sodium_memzero(expanded, sizeof expanded);
    return key;
}

void identity_derive(struct secret_identity *identity)
{
    identity->public.signing = signing_key_of(identity->signing_seed);
    crypto_scalarmult_base(identity->public.channel.bytes, identity->channel_secret);
}

bool signing_key_equal(const struct signing_key *a, const struct signing_key *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool channel_key_equal(const struct channel_key *a, const struct channel_key *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static void digest_parts(uint8_t digest[DIGEST_SIZE], const char *label, const struct hermes_bytes *parts, size_t count)
{
    crypto_generichash_state hash;

    crypto_generichash_init(&hash, NULL, 0, DIGEST_SIZE);
    crypto_generichash_update(&hash, (const uint8_t *)label, strlen(label) + 1);
    for (size_t i = 0; i < count; i++)
        crypto_generichash_update(&hash, parts[i].data, parts[i].size);
    crypto_generichash_final(&hash, digest, DIGEST_SIZE);
}

void seed_sign(uint8_t signature[SIGNATURE_SIZE], const uint8_t seed[SEED_SIZE], const char *label,
               const struct hermes_bytes *parts, size_t count)
{
    uint8_t digest[DIGEST_SIZE];
    uint8_t public_key[crypto_sign_PUBLICKEYBYTES];
    uint8_t expanded[crypto_sign_SECRETKEYBYTES];

    digest_parts(digest, label, parts, count);
    crypto_sign_seed_keypair(public_key, expanded, seed);
    crypto_sign_detached(signature, NULL, digest, sizeof digest, expanded);
    sodium_memzero(expanded, sizeof expanded);
}

void identity_sign(uint8_t signature[SIGNATURE_SIZE], const struct secret_identity *signer, const char *label,
                   const struct hermes_bytes *parts, size_t count)
{
    seed_sign(signature, signer->signing_seed, label, parts, count);
}

bool signature_valid(const uint8_t signature[SIGNATURE_SIZE], const struct signing_key *signer, const char *label,
                     const struct hermes_bytes *parts, size_t count)
{
    uint8_t digest[DIGEST_SIZE];

    digest_parts(digest, label, parts, count);
    return crypto_sign_verify_detached(signature, digest, sizeof digest, signer->bytes) == 0;
}

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

hermes_status name_check(const char *what, const char *name)
{
    size_t length = strlen(name);

    REQUIRE(length < NAME_SIZE, HERMES_ERR_LIMIT, "a %s name has at most %d characters", what, NAME_SIZE - 1);
    REQUIRE(strspn(name, ALPHANUMERIC) > 0 && strspn(name, ALPHANUMERIC "._-@") == length, HERMES_ERR_INVALID,
            "\"%s\" cannot be a %s name: start with a letter or digit, and go on with those or . _ - @", name, what);
    return HERMES_OK;
}
