/* Signatures. The nodes sign; another provider verifies. */
#include <openssl/core_names.h>

#include <hermes/bytes.h>

#include "message.h"
#include "remote.h"
#include "signature_scheme.h"

#define DIGEST_PARAM OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, NULL, 0)
#define ALGORITHM_PARAM OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0)
#define PADDING_PARAMS                                                     \
    OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL, 0),        \
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, NULL, 0), \
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0)

struct signature {
    struct provider_key key;
    struct signature_scheme scheme;
    bool verifying;
    struct message message;
};

static void *signature_new(void *provider, __attribute__((unused)) const char *properties)
{
    struct signature *signature = calloc(1, sizeof *signature);

    if (signature)
        signature->key.provider = provider;
    return signature;
}

static void signature_free(void *context)
{
    struct signature *signature = context;

    if (!signature)
        return;
    provider_key_clear(&signature->key);
    message_clear(&signature->message);
    free(signature);
}

static void *signature_dup(void *context)
{
    const struct signature *from = context;
    struct signature *copy = malloc(sizeof *copy);

    if (!copy)
        return NULL;
    *copy = *from;
    copy->key = (struct provider_key){0};
    provider_key_copy(&copy->key, &from->key);
    if (!message_copy(&copy->message, &from->message))
        signature_free(TAKE(copy));
    return copy;
}

/* ---- Parameters ---- */

static hermes_status change_scheme(struct signature *signature, const OSSL_PARAM params[])
{
    struct signature_scheme changed = signature->scheme;

    TRY(signature_scheme_set(&changed, params));
    REQUIRE(!signature->message.hashing || changed.hash == signature->scheme.hash, HERMES_ERR_INVALID,
            "the digest cannot change once hashing has begun");
    signature->scheme = changed;
    return HERMES_OK;
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    struct signature *signature = context;

    return FINISH(signature->key.provider, change_scheme(signature, params));
}

static hermes_status public_context(EVP_PKEY_CTX **out, const struct signature *signature, int (*init)(EVP_PKEY_CTX *))
{
    TRY(provider_key_public_context(out, &signature->key));
    REQUIRE(init(*out) > 0, HERMES_ERR_SYSTEM, "no other provider verifies such signatures");
    return signature_scheme_apply(*out, &signature->scheme, signature->verifying ? NULL : signature->key.split);
}

/* Only certificates and CMS ask, mostly for the DER of the algorithm identifier. */
static int get_params(void *context, OSSL_PARAM params[])
{
    const struct signature *signature = context;
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *public = NULL;

    return FINISH(signature->key.provider, public_context(&public, signature, EVP_PKEY_verify_init)) &&
           EVP_PKEY_CTX_get_params(public, params) > 0;
}

static const OSSL_PARAM *rsa_settable_params(__attribute__((unused)) void *context,
                                             __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM settable[] = {DIGEST_PARAM, PADDING_PARAMS, OSSL_PARAM_END};

    return settable;
}

static const OSSL_PARAM *rsa_gettable_params(__attribute__((unused)) void *context,
                                             __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {DIGEST_PARAM, PADDING_PARAMS, ALGORITHM_PARAM, OSSL_PARAM_END};

    return gettable;
}

static const OSSL_PARAM *ec_settable_params(__attribute__((unused)) void *context,
                                            __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM settable[] = {DIGEST_PARAM, OSSL_PARAM_uint(NONCE_TYPE_PARAM, NULL), OSSL_PARAM_END};

    return settable;
}

static const OSSL_PARAM *ec_gettable_params(__attribute__((unused)) void *context,
                                            __attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {DIGEST_PARAM, ALGORITHM_PARAM, OSSL_PARAM_END};

    return gettable;
}

/* ---- Starting. Without a key or a digest, the one from before stays. ---- */

static hermes_status start(struct signature *signature, const struct provider_key *key, bool verifying,
                           const char *hash, const OSSL_PARAM params[])
{
    enum hash_id previous = signature->scheme.hash;

    if (key)
        provider_key_copy(&signature->key, key);
    REQUIRE(signature->key.public, HERMES_ERR_INVALID, "there is no key");
    message_clear(&signature->message);
    signature->verifying = verifying;
    signature->scheme = signature_scheme_default(signature->key.type);
    signature->scheme.hash = previous;
    if (hash && *hash)
        TRY(supported_hash(&signature->scheme.hash, hash));
    return change_scheme(signature, params);
}

static hermes_status start_hashing(struct signature *signature)
{
    struct hashes *hashes;

    if (signature->scheme.hash == HASH_NONE)
        signature->scheme.hash = HASH_SHA256;
    TRY(provider_key_hashes(&hashes, &signature->key));
    return message_start_hashing(&signature->message, hashes, signature->scheme.hash);
}

static int sign_init(void *context, void *key, const OSSL_PARAM params[])
{
    struct signature *signature = context;

    return FINISH(signature->key.provider, start(signature, key, false, NULL, params));
}

static int verify_init(void *context, void *key, const OSSL_PARAM params[])
{
    struct signature *signature = context;

    return FINISH(signature->key.provider, start(signature, key, true, NULL, params));
}

static int digest_sign_init(void *context, const char *hash, void *key, const OSSL_PARAM params[])
{
    struct signature *signature = context;
    hermes_status status = start(signature, key, false, hash, params);

    if (status != HERMES_OK)
        provider_key_log_error(
            &signature->key); /* such as MD5, which `openssl spkac` asks for and then shows no error */
    return FINISH(signature->key.provider, status) && FINISH(signature->key.provider, start_hashing(signature));
}

static int digest_verify_init(void *context, const char *hash, void *key, const OSSL_PARAM params[])
{
    struct signature *signature = context;

    return FINISH(signature->key.provider, start(signature, key, true, hash, params)) &&
           FINISH(signature->key.provider, start_hashing(signature));
}

static int digest_update(void *context, const unsigned char *data, size_t size)
{
    struct signature *signature = context;

    return signature->message.hashing && message_add(&signature->message, HERMES_BYTES(data, size)) == HERMES_OK;
}

/* ---- Signing ---- */

/* `message` is what was hashed, or nothing if that is unknown. */
static hermes_status sign_digest(const struct signature *signature, uint8_t *out, size_t *size, size_t capacity,
                                 struct hermes_bytes digest, struct hermes_bytes message)
{
    const struct provider_key *key = &signature->key;

    REQUIRE(key->split, HERMES_ERR_INVALID, "this is only a public key");
    TRY(provider_key_check_room(key, capacity));

    struct signing signing = signature_scheme_signing(&signature->scheme, key->split);
    signing.digest = digest;
    signing.message = message;
    TRY(remote_sign(key, &signing, out));
    return key->type == KEY_P256 ? ecdsa_to_der(out, size) : HERMES_OK;
}

static hermes_status sign_message(const struct signature *signature, uint8_t *out, size_t *size, size_t capacity)
{
    uint8_t digest[DIGEST_MAX_SIZE];

    TRY(provider_key_check_room(&signature->key, capacity));
    TRY(message_finish_hashing(&signature->message, digest));
    return sign_digest(signature, out, size, capacity, HERMES_BYTES(digest, hash_size(signature->scheme.hash)),
                       message_whole(&signature->message));
}

/* Here and below, a NULL `out` asks for the largest size. */
static int sign(void *context, unsigned char *out, size_t *size, size_t capacity, const unsigned char *digest,
                size_t digest_size)
{
    const struct signature *signature = context;

    *size = provider_key_size(&signature->key);
    return !out || FINISH(signature->key.provider,
                          sign_digest(signature, out, size, capacity, HERMES_BYTES(digest, digest_size), NO_BYTES));
}

static int digest_sign_final(void *context, unsigned char *out, size_t *size, size_t capacity)
{
    const struct signature *signature = context;

    *size = provider_key_size(&signature->key);
    return !out || FINISH(signature->key.provider, sign_message(signature, out, size, capacity));
}

/* ---- Verifying ---- */

static int verify(void *context, const unsigned char *claimed, size_t size, const unsigned char *digest,
                  size_t digest_size)
{
    const struct signature *signature = context;
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *public = NULL;

    return FINISH(signature->key.provider, public_context(&public, signature, EVP_PKEY_verify_init)) &&
           EVP_PKEY_verify(public, claimed, size, digest, digest_size) == 1;
}

static int digest_verify_final(void *context, const unsigned char *claimed, size_t size)
{
    const struct signature *signature = context;
    uint8_t digest[DIGEST_MAX_SIZE];

    return FINISH(signature->key.provider, message_finish_hashing(&signature->message, digest)) &&
           verify(context, claimed, size, digest, hash_size(signature->scheme.hash));
}

static int verify_recover(void *context, unsigned char *out, size_t *size, size_t capacity,
                          const unsigned char *claimed, size_t claimed_size)
{
    const struct signature *signature = context;
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *public = NULL;

    *size = capacity;
    return FINISH(signature->key.provider, public_context(&public, signature, EVP_PKEY_verify_recover_init)) &&
           EVP_PKEY_verify_recover(public, out, size, claimed, claimed_size) == 1;
}

#define COMMON_FUNCTIONS                                                                                               \
    DISPATCH(SIGNATURE_NEWCTX, signature_newctx, signature_new),                                                       \
        DISPATCH(SIGNATURE_FREECTX, signature_freectx, signature_free),                                                \
        DISPATCH(SIGNATURE_DUPCTX, signature_dupctx, signature_dup),                                                   \
        DISPATCH(SIGNATURE_SET_CTX_PARAMS, signature_set_ctx_params, set_params),                                      \
        DISPATCH(SIGNATURE_GET_CTX_PARAMS, signature_get_ctx_params, get_params),                                      \
        DISPATCH(SIGNATURE_SIGN_INIT, signature_sign_init, sign_init), DISPATCH(SIGNATURE_SIGN, signature_sign, sign), \
        DISPATCH(SIGNATURE_DIGEST_SIGN_INIT, signature_digest_sign_init, digest_sign_init),                            \
        DISPATCH(SIGNATURE_DIGEST_SIGN_UPDATE, signature_digest_sign_update, digest_update),                           \
        DISPATCH(SIGNATURE_DIGEST_SIGN_FINAL, signature_digest_sign_final, digest_sign_final),                         \
        DISPATCH(SIGNATURE_VERIFY_INIT, signature_verify_init, verify_init),                                           \
        DISPATCH(SIGNATURE_VERIFY, signature_verify, verify),                                                          \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_INIT, signature_digest_verify_init, digest_verify_init),                      \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_UPDATE, signature_digest_verify_update, digest_update),                       \
        DISPATCH(SIGNATURE_DIGEST_VERIFY_FINAL, signature_digest_verify_final, digest_verify_final)

const OSSL_DISPATCH rsa_signature_functions[] = {
    COMMON_FUNCTIONS,
    DISPATCH(SIGNATURE_SETTABLE_CTX_PARAMS, signature_settable_ctx_params, rsa_settable_params),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, signature_gettable_ctx_params, rsa_gettable_params),
    DISPATCH(SIGNATURE_VERIFY_RECOVER_INIT, signature_verify_recover_init, verify_init),
    DISPATCH(SIGNATURE_VERIFY_RECOVER, signature_verify_recover, verify_recover),
    {0, NULL},
};

const OSSL_DISPATCH ec_signature_functions[] = {
    COMMON_FUNCTIONS,
    DISPATCH(SIGNATURE_SETTABLE_CTX_PARAMS, signature_settable_ctx_params, ec_settable_params),
    DISPATCH(SIGNATURE_GETTABLE_CTX_PARAMS, signature_gettable_ctx_params, ec_gettable_params),
    {0, NULL},
};
