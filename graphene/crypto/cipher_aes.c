/* AES-GCM, from OpenSSL. */
#include <sodium.h>
#include <string.h>

#include "crypto/cipher.h"
#include "crypto/libraries.h"

DEFINE_AUTO(EVP_CIPHER, EVP_CIPHER_free)
DEFINE_AUTO(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

static void aes_free(struct graphene_aes *aes)
{
    if (aes->context)
        EVP_CIPHER_CTX_free(aes->context);
    sodium_memzero(aes, sizeof *aes);
}

static void aes_release(struct graphene_cipher *cipher)
{
    aes_free(&cipher->sealing);
    aes_free(&cipher->opening);
}

static EVP_CIPHER_CTX *new_context(const struct graphene_cipher_type *type, bool sealing)
{
    AUTO(EVP_CIPHER_free) EVP_CIPHER *algorithm = EVP_CIPHER_fetch(NULL, type->openssl_name, NULL);
    AUTO(EVP_CIPHER_CTX_free) EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

    if (!algorithm || !context || !EVP_CipherInit_ex2(context, algorithm, NULL, NULL, sealing, NULL))
        return NULL;
    return TAKE(context);
}

/* A direction is set up at its first use, since a handshake's cipher uses one, and an idle session's neither. */
static hermes_status aes_prepare(struct graphene_cipher *cipher, struct graphene_aes *aes)
{
    if (!aes->context)
        aes->context = new_context(cipher->type, aes == &cipher->sealing);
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

static void aes_forget(struct graphene_cipher *cipher)
{
    static const uint8_t zeros[GRAPHENE_KEY_SIZE];

    if (cipher->sealing.context)
        aes_start(&cipher->sealing, HERMES_BYTES(zeros, sizeof zeros), NULL);
    if (cipher->opening.context)
        aes_start(&cipher->opening, HERMES_BYTES(zeros, sizeof zeros), NULL);
}

/* With a NULL output the input is associated data. */
static bool aes_update(EVP_CIPHER_CTX *aes, uint8_t *out, struct hermes_bytes input)
{
    int written = 0;

    return input.size == 0 || EVP_CipherUpdate(aes, out, &written, input.data, (int)input.size);
}

static hermes_status aes_seal(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                              struct hermes_bytes associated, const struct hermes_bytes *parts, size_t count)
{
    TRY(aes_prepare(cipher, &cipher->sealing));
    EVP_CIPHER_CTX *aes = cipher->sealing.context;
    int written = 0;
    bool good = aes_start(&cipher->sealing, HERMES_BYTES(key, cipher->type->key_size), nonce) &&
                aes_update(aes, NULL, associated);
    for (size_t i = 0; good && i < count; out += parts[i++].size)
        good = aes_update(aes, out, parts[i]);
    REQUIRE_OPENSSL(good && EVP_EncryptFinal_ex(aes, out, &written) &&
                        EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_AEAD_GET_TAG, GRAPHENE_TAG_SIZE, out),
                    HERMES_ERR_SYSTEM, "cannot encrypt");
    return HERMES_OK;
}

static hermes_status aes_open(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                              struct hermes_bytes associated, struct hermes_bytes sealed)
{
    TRY(aes_prepare(cipher, &cipher->opening));
    EVP_CIPHER_CTX *aes = cipher->opening.context;
    int written = 0;
    size_t size = sealed.size - GRAPHENE_TAG_SIZE;
    uint8_t tag[GRAPHENE_TAG_SIZE];
    memcpy(tag, sealed.data + size, sizeof tag);
    REQUIRE_OPENSSL(aes_start(&cipher->opening, HERMES_BYTES(key, cipher->type->key_size), nonce) &&
                        aes_update(aes, NULL, associated) && aes_update(aes, out, HERMES_BYTES(sealed.data, size)) &&
                        EVP_CIPHER_CTX_ctrl(aes, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag) &&
                        EVP_DecryptFinal_ex(aes, tag, &written),
                    HERMES_ERR_VERIFY, GRAPHENE_ALTERED);
    return HERMES_OK;
}

#define AES_GCM(bits)                                                                                                \
    {                                                                                                                \
        "AESGCM", "AES-" #bits "-GCM", (bits) / 8, &graphene_aes256_gcm, aes_seal, aes_open, aes_forget, aes_release \
    }

const struct graphene_cipher_type graphene_aes128_gcm = AES_GCM(128);
const struct graphene_cipher_type graphene_aes192_gcm = AES_GCM(192);
const struct graphene_cipher_type graphene_aes256_gcm = AES_GCM(256);
