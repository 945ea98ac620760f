/* RSA's encryption, decryption and key encapsulation. Another provider's context for the public key encrypts, and keeps
 * the parameters for both directions, so that they are spelt and checked as for an ordinary key. */
#include <openssl/core_names.h>
#include <openssl/rsa.h>
#include <string.h>

#include "remote.h"

#define CIPHER_PARAMS                                                        \
    OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, NULL, 0),        \
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, NULL, 0), \
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, NULL, 0), \
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, NULL),    \
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION, NULL)

enum {
    HASH_NAME_SIZE = 64
};

struct cipher {
    struct provider_key key;
    EVP_PKEY_CTX *public;
};

struct padding {
    int mode;
    char hash[HASH_NAME_SIZE];
    char mask_hash[HASH_NAME_SIZE];
    void *label;
    size_t label_size;
    unsigned client_version;
    unsigned negotiated_version;
};

static void *cipher_new(void *provider)
{
    struct cipher *cipher = calloc(1, sizeof *cipher);

    if (cipher)
        cipher->key.provider = provider;
    return cipher;
}

static void cipher_free(void *context)
{
    struct cipher *cipher = context;

    if (!cipher)
        return;
    provider_key_clear(&cipher->key);
    EVP_PKEY_CTX_free(cipher->public);
    free(cipher);
}

static void *cipher_dup(void *context)
{
    const struct cipher *from = context;
    struct cipher *copy = cipher_new(from->key.provider);

    if (!copy)
        return NULL;
    provider_key_copy(&copy->key, &from->key);
    copy->public = EVP_PKEY_CTX_dup(from->public);
    if (!copy->public)
        cipher_free(TAKE(copy));
    return copy;
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    const struct cipher *cipher = context;

    return !params || EVP_PKEY_CTX_set_params(cipher->public, params) > 0;
}

static int get_params(void *context, OSSL_PARAM params[])
{
    const struct cipher *cipher = context;

    return EVP_PKEY_CTX_get_params(cipher->public, params) > 0;
}

/* CMS in OpenSSL 3.2 and later asks to switch implicit rejection off. The request is accepted and has no effect. */
static const OSSL_PARAM *settable_params(__attribute__((unused)) void *context, __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM settable[] = {
        CIPHER_PARAMS,
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST_PROPS, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST_PROPS, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, NULL, 0),
        OSSL_PARAM_uint("implicit-rejection", NULL),
        OSSL_PARAM_END,
    };

    return settable;
}

static const OSSL_PARAM *gettable_params(__attribute__((unused)) void *context, __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {
        CIPHER_PARAMS, OSSL_PARAM_octet_ptr(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, NULL, 0), OSSL_PARAM_END};

    return gettable;
}

static hermes_status start(struct cipher *cipher, const struct provider_key *key,
                           int (*init)(EVP_PKEY_CTX *, const OSSL_PARAM[]))
{
    REQUIRE(key, HERMES_ERR_INVALID, "there is no key");
    provider_key_copy(&cipher->key, key);
    EVP_PKEY_CTX_free(TAKE(cipher->public));
    TRY(provider_key_public_context(&cipher->public, key));
    REQUIRE(init(cipher->public, NULL) > 0, HERMES_ERR_SYSTEM, "no other provider encrypts with RSA");
    return HERMES_OK;
}

static int cipher_init(void *context, void *key, const OSSL_PARAM params[])
{
    struct cipher *cipher = context;

    return FINISH(cipher->key.provider, start(cipher, key, EVP_PKEY_encrypt_init_ex)) && set_params(cipher, params);
}

static int cipher_encrypt(void *context, unsigned char *out, size_t *size, size_t capacity, const unsigned char *in,
                          size_t in_size)
{
    const struct cipher *cipher = context;

    *size = capacity;
    return (!out || FINISH(cipher->key.provider, provider_key_check_room(&cipher->key, capacity))) &&
           EVP_PKEY_encrypt(cipher->public, out, size, in, in_size) > 0;
}

static hermes_status read_padding(struct padding *out, const struct cipher *cipher)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_ptr(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, &out->label, 0),
        OSSL_PARAM_int(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, &out->mode),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, out->hash, sizeof out->hash),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, out->mask_hash, sizeof out->mask_hash),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, &out->client_version),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION, &out->negotiated_version),
        OSSL_PARAM_END,
    };

    *out = (struct padding){0};
    REQUIRE(EVP_PKEY_CTX_get_params(cipher->public, params) > 0, HERMES_ERR_SYSTEM, "cannot read the padding mode");
    out->label_size = out->label ? params[0].return_size : 0;
    return HERMES_OK;
}

static hermes_status decrypt_oaep(const struct provider_key *key, const struct padding *padding,
                                  struct hermes_bytes ciphertext, uint8_t *block, size_t *size)
{
    struct oaep_params oaep = {.label = HERMES_BYTES(padding->label, padding->label_size)};
    struct hashes *hashes;

    TRY(supported_hash(&oaep.hash, padding->hash));
    TRY(supported_hash(&oaep.mask_hash, padding->mask_hash));
    TRY(provider_key_hashes(&hashes, key));
    TRY(remote_decrypt(key, ciphertext, block));
    return unpad_oaep(block, size, client_key_params(key->split), &oaep, hashes);
}

static hermes_status decrypt_block(const struct provider_key *key, const struct padding *padding,
                                   struct hermes_bytes ciphertext, uint8_t *block, size_t *size)
{
    switch (padding->mode) {
    case RSA_PKCS1_OAEP_PADDING:
        return decrypt_oaep(key, padding, ciphertext, block, size);
    case RSA_PKCS1_PADDING:
        return remote_decrypt_pkcs1(key, ciphertext, block, size);
    case RSA_PKCS1_WITH_TLS_PADDING:
        REQUIRE(padding->client_version != 0, HERMES_ERR_INVALID, "key transport needs the client's TLS version");
        TRY(remote_decrypt(key, ciphertext, block));
        return unpad_premaster(block, client_key_params(key->split), padding->client_version,
                               padding->negotiated_version);
    case RSA_NO_PADDING:
        return remote_decrypt(key, ciphertext, block);
    default:
        return FAIL(HERMES_ERR_INVALID, "a split key decrypts with the padding oaep, pkcs1 or none");
    }
}

static hermes_status decrypt_into(const struct cipher *cipher, uint8_t *out, size_t *size, size_t capacity,
                                  struct hermes_bytes ciphertext)
{
    struct padding padding;

    TRY(read_padding(&padding, cipher));
    size_t room = padding.mode == RSA_PKCS1_WITH_TLS_PADDING ? PREMASTER_SIZE : provider_key_size(&cipher->key);
    *size = room;
    if (!out)
        return HERMES_OK;
    REQUIRE(capacity >= room, HERMES_ERR_INVALID, "the output buffer needs %zu bytes, and has %zu", room, capacity);
    REQUIRE(ciphertext.size > 0, HERMES_ERR_INVALID, "the ciphertext is empty");

    AUTO_SECRET uint8_t *block = hermes_secret_alloc(provider_key_size(&cipher->key));
    REQUIRE_MEMORY(block);
    TRY(decrypt_block(&cipher->key, &padding, ciphertext, block, size));
    memcpy(out, block, room); /* with the zeros after the message, whose size must not show in the time taken */
    return HERMES_OK;
}

static int cipher_decrypt(void *context, unsigned char *out, size_t *size, size_t capacity, const unsigned char *in,
                          size_t in_size)
{
    const struct cipher *cipher = context;

    return FINISH(cipher->key.provider, decrypt_into(cipher, out, size, capacity, HERMES_BYTES(in, in_size)));
}

const OSSL_DISPATCH rsa_cipher_functions[] = {
    DISPATCH(ASYM_CIPHER_NEWCTX, asym_cipher_newctx, cipher_new),
    DISPATCH(ASYM_CIPHER_FREECTX, asym_cipher_freectx, cipher_free),
    DISPATCH(ASYM_CIPHER_DUPCTX, asym_cipher_dupctx, cipher_dup),
    DISPATCH(ASYM_CIPHER_SET_CTX_PARAMS, asym_cipher_set_ctx_params, set_params),
    DISPATCH(ASYM_CIPHER_SETTABLE_CTX_PARAMS, asym_cipher_settable_ctx_params, settable_params),
    DISPATCH(ASYM_CIPHER_GET_CTX_PARAMS, asym_cipher_get_ctx_params, get_params),
    DISPATCH(ASYM_CIPHER_GETTABLE_CTX_PARAMS, asym_cipher_gettable_ctx_params, gettable_params),
    DISPATCH(ASYM_CIPHER_ENCRYPT_INIT, asym_cipher_encrypt_init, cipher_init),
    DISPATCH(ASYM_CIPHER_ENCRYPT, asym_cipher_encrypt, cipher_encrypt),
    DISPATCH(ASYM_CIPHER_DECRYPT_INIT, asym_cipher_decrypt_init, cipher_init),
    DISPATCH(ASYM_CIPHER_DECRYPT, asym_cipher_decrypt, cipher_decrypt),
    {0, NULL},
};

/* ---- Key encapsulation. The only kind is RSASVE of SP 800-56B, which is RSA without padding. ---- */

static int kem_init(void *context, void *key, const OSSL_PARAM params[])
{
    struct cipher *cipher = context;

    return FINISH(cipher->key.provider, start(cipher, key, EVP_PKEY_encapsulate_init)) && set_params(cipher, params);
}

static const OSSL_PARAM *kem_settable_params(__attribute__((unused)) void *context,
                                             __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM settable[] = {OSSL_PARAM_utf8_string(OSSL_KEM_PARAM_OPERATION, NULL, 0), OSSL_PARAM_END};

    return settable;
}

static int kem_encapsulate(void *context, unsigned char *out, size_t *size, unsigned char *secret, size_t *secret_size)
{
    const struct cipher *cipher = context;

    return EVP_PKEY_encapsulate(cipher->public, out, size, secret, secret_size);
}

static hermes_status decapsulate(const struct provider_key *key, uint8_t *secret, size_t capacity,
                                 struct hermes_bytes wrapped)
{
    TRY(provider_key_check_room(key, capacity));
    REQUIRE(wrapped.size == provider_key_size(key), HERMES_ERR_INVALID,
            "the encapsulated key needs %zu bytes, and has %zu", provider_key_size(key), wrapped.size);
    return remote_decrypt(key, wrapped, secret);
}

/* A NULL `secret` asks for the size, and a NULL `size` promises enough room. */
static int kem_decapsulate(void *context, unsigned char *secret, size_t *size, const unsigned char *in, size_t in_size)
{
    const struct provider_key *key = &((const struct cipher *)context)->key;

    if (secret && !FINISH(key->provider,
                          decapsulate(key, secret, size ? *size : provider_key_size(key), HERMES_BYTES(in, in_size))))
        return 0;
    if (size)
        *size = provider_key_size(key);
    return 1;
}

const OSSL_DISPATCH rsa_kem_functions[] = {
    DISPATCH(KEM_NEWCTX, kem_newctx, cipher_new),
    DISPATCH(KEM_FREECTX, kem_freectx, cipher_free),
    DISPATCH(KEM_DUPCTX, kem_dupctx, cipher_dup),
    DISPATCH(KEM_SET_CTX_PARAMS, kem_set_ctx_params, set_params),
    DISPATCH(KEM_SETTABLE_CTX_PARAMS, kem_settable_ctx_params, kem_settable_params),
    DISPATCH(KEM_ENCAPSULATE_INIT, kem_encapsulate_init, kem_init),
    DISPATCH(KEM_ENCAPSULATE, kem_encapsulate, kem_encapsulate),
    DISPATCH(KEM_DECAPSULATE_INIT, kem_decapsulate_init, kem_init),
    DISPATCH(KEM_DECAPSULATE, kem_decapsulate, kem_decapsulate),
    {0, NULL},
};
