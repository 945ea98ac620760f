#include "crypto/cipher.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "crypto/libraries.h"

enum {
    NONCE_SIZE = 12
};

static const struct {
    const char *openssl_name;
    size_t key_size;
} ciphers[] = {
    [GRAPHENE_AES256_GCM] = {"AES-256-GCM", 32},
    [GRAPHENE_CHACHA20_POLY1305] = {NULL, 32},
    [GRAPHENE_AES128_GCM] = {"AES-128-GCM", 16},
    [GRAPHENE_AES192_GCM] = {"AES-192-GCM", 24},
};

DEFINE_AUTO(EVP_CIPHER, EVP_CIPHER_free)
DEFINE_AUTO(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

size_t graphene_parts_size(const struct hermes_bytes *parts, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    return size;
}

void graphene_parts_join(uint8_t *out, const struct hermes_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i].size > 0)
            out = mempcpy(out, parts[i].data, parts[i].size);
}

size_t graphene_cipher_key_size(enum graphene_aead aead)
{
    return ciphers[aead].key_size;
}

static void aes_free(struct graphene_aes *aes)
{
    if (aes->context)
        EVP_CIPHER_CTX_free(aes->context);
    sodium_memzero(aes, sizeof *aes);
}

void graphene_cipher_free(struct graphene_cipher *cipher)
{
    aes_free(&cipher->sealing);
    aes_free(&cipher->opening);
}

static EVP_CIPHER_CTX *new_context(enum graphene_aead aead, bool sealing)
{
    AUTO(EVP_CIPHER_free) EVP_CIPHER *algorithm = EVP_CIPHER_fetch(NULL, ciphers[aead].openssl_name, NULL);
    AUTO(EVP_CIPHER_CTX_free) EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

    if (!algorithm || !context || !EVP_CipherInit_ex2(context, algorithm, NULL, NULL, sealing, NULL))
        return NULL;
    return TAKE(context);
}

/* A direction is set up at its first use, since a handshake's cipher uses one, and an idle session's neither. */
static hermes_status aes_prepare(struct graphene_cipher *cipher, struct graphene_aes *aes)
{
    if (!aes->context)
        aes->context = new_context(cipher->aead, aes == &cipher->sealing);
    REQUIRE_OPENSSL(aes->context, HERMES_ERR_SYSTEM, "cannot set up AES-GCM");
    return HERMES_OK;
}

static bool aes_start(struct graphene_aes *aes, struct hermes_bytes key, const uint8_t *nonce)
{
    bool same = aes->keyed && sodium_memcmp(aes->key, key.data, key.size) == 0;

    memcpy(aes->key, key.data, key.size);
    aes->keyed = EVP_CipherInit_ex2(aes->context, NULL, same ? NULL : key.data, nonce, -1, NULL);
    return aes->keyed;
}

void graphene_cipher_forget(struct graphene_cipher *cipher)
{
    static const uint8_t zeros[GRAPHENE_KEY_SIZE];

    if (cipher->sealing.context)
        aes_start(&cipher->sealing, HERMES_BYTES(zeros, sizeof zeros), NULL);
    if (cipher->opening.context)
        aes_start(&cipher->opening, HERMES_BYTES(zeros, sizeof zeros), NULL);
}

static void make_nonce(uint8_t nonce[NONCE_SIZE], uint64_t counter)
{
    uint64_t big_endian = htobe64(counter);

    memset(nonce, 0, NONCE_SIZE);
    memcpy(nonce + NONCE_SIZE - sizeof big_endian, &big_endian, sizeof big_endian);
}

/* With a NULL output the input is associated data. */
static bool aes_update(EVP_CIPHER_CTX *aes, uint8_t *out, struct hermes_bytes input)
{
    int written = 0;

    return input.size == 0 || EVP_CipherUpdate(aes, out, &written, input.data, (int)input.size);
}

hermes_status graphene_cipher_seal(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, uint64_t counter,
                                   struct hermes_bytes associated, const struct hermes_bytes *parts, size_t count)
{
    uint8_t nonce[NONCE_SIZE];

    make_nonce(nonce, counter);
    if (cipher->aead == GRAPHENE_CHACHA20_POLY1305) {
        graphene_parts_join(out, parts, count);
        crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, out, graphene_parts_size(parts, count), associated.data,
                                                  associated.size, NULL, nonce, key);
        return HERMES_OK;
    }

    TRY(aes_prepare(cipher, &cipher->sealing));
    EVP_CIPHER_CTX *aes = cipher->sealing.context;
    int written = 0;
    bool good = aes_start(&cipher->sealing, HERMES_BYTES(key, graphene_cipher_key_size(cipher->aead)), nonce) &&
                aes_update(aes, NULL, associated);
    for (size_t i = 0; good && i < count; out += parts[i++].size)
        good = aes_update(aes, out, parts[i]);
    REQUIRE_OPENSSL(good && EVP_EncryptFinal_ex(aes, out, &written) &&
                        EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_AEAD_GET_TAG, GRAPHENE_TAG_SIZE, out),
                    HERMES_ERR_SYSTEM, "cannot encrypt");
    return HERMES_OK;
}

hermes_status graphene_cipher_open(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, uint64_t counter,
                                   struct hermes_bytes associated, struct hermes_bytes sealed)
{
    const char *const altered = "a message fails its authentication";
    uint8_t nonce[NONCE_SIZE];

    make_nonce(nonce, counter);
    if (cipher->aead == GRAPHENE_CHACHA20_POLY1305) {
        REQUIRE(crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, sealed.data, sealed.size, associated.data,
                                                          associated.size, nonce, key) == 0,
                HERMES_ERR_VERIFY, "%s", altered);
        return HERMES_OK;
    }

    TRY(aes_prepare(cipher, &cipher->opening));
    EVP_CIPHER_CTX *aes = cipher->opening.context;
    int written = 0;
    size_t size = sealed.size - GRAPHENE_TAG_SIZE;
    uint8_t tag[GRAPHENE_TAG_SIZE];
    memcpy(tag, sealed.data + size, sizeof tag);
    REQUIRE_OPENSSL(aes_start(&cipher->opening, HERMES_BYTES(key, graphene_cipher_key_size(cipher->aead)), nonce) &&
                        aes_update(aes, NULL, associated) && aes_update(aes, out, HERMES_BYTES(sealed.data, size)) &&
                        EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag) &&
                        EVP_DecryptFinal_ex(aes, tag, &written),
                    HERMES_ERR_VERIFY, altered);
    return HERMES_OK;
}

/* Noise knows only 256-bit keys. */
static enum graphene_aead for_handshake(enum graphene_aead aead)
{
    return aead == GRAPHENE_CHACHA20_POLY1305 ? aead : GRAPHENE_AES256_GCM;
}

hermes_status graphene_seal_once(struct hermes_buffer *out, enum graphene_aead aead,
                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                 struct hermes_bytes plain)
{
    CLEANUP(graphene_cipher_free) struct graphene_cipher cipher = {.aead = for_handshake(aead)};
    uint8_t *space = hermes_write_space(out, plain.size + GRAPHENE_TAG_SIZE);

    REQUIRE_MEMORY(space);
    return graphene_cipher_seal(&cipher, space, key, 0, associated, &plain, 1);
}

hermes_status graphene_open_once(struct hermes_buffer *out, enum graphene_aead aead,
                                 const uint8_t key[GRAPHENE_KEY_SIZE], struct hermes_bytes associated,
                                 struct hermes_bytes sealed)
{
    CLEANUP(graphene_cipher_free) struct graphene_cipher cipher = {.aead = for_handshake(aead)};
    size_t start = out->size;

    REQUIRE(sealed.size >= GRAPHENE_TAG_SIZE, HERMES_ERR_MALFORMED, "a sealed message is cut short");
    uint8_t *space = hermes_write_space(out, sealed.size - GRAPHENE_TAG_SIZE);
    REQUIRE_MEMORY(space);

    hermes_status status = graphene_cipher_open(&cipher, space, key, 0, associated, sealed);
    if (status != HERMES_OK)
        hermes_buffer_truncate(out, start);
    return status;
}
