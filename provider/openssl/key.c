#include "key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include "legacy.h"

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)

struct key *key_new(struct provider *provider)
{
    struct key *key = calloc(1, sizeof *key);

    if (key)
        key->provider = provider;
    return key;
}

void key_free(struct key *key)
{
    if (key)
        key_clear(key);
    free(key);
}

void key_copy(struct key *to, const struct key *from)
{
    key_clear(to);
    *to = *from;
    if (to->split)
        client_key_keep(to->split);
}

void key_clear(struct key *key)
{
    client_key_release(TAKE(key->split));
}

hermes_status key_decode(struct key *key, struct hermes_bytes der)
{
    const struct runtime *runtime;
    struct key_file *file = NULL;

    TRY(provider_runtime(&runtime, key->provider));
    hermes_status status = legacy_check_program();
    if (status == HERMES_OK)
        status = key_file_decode(&file, der);
    if (status != HERMES_OK) {
        log_line(runtime->log, hermes_error_message()); /* some of OpenSSL's loaders drop a decoder's errors */
        return status;
    }
    if (runtime->deadline_ms)
        file->deadline_ms = runtime->deadline_ms;
    TRY(client_key_new(&key->split, runtime->pool, file));
    key->params = *client_key_params(key->split);
    return HERMES_OK;
}

const char *key_name(const struct key *key)
{
    return client_key_file(key->split)->membership.roster->name;
}

void key_log_error(const struct key *key)
{
    if (key->split)
        log_line(key->provider->runtime->log, hermes_error_message());
}

OSSL_PARAM *key_public_params(const struct key *key)
{
    AUTO(OSSL_PARAM_BLD_free) OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    AUTO(BN_free) BIGNUM *modulus = BN_bin2bn(key->params.modulus, (int)key->params.size, NULL);

    if (!builder || !modulus || !OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) ||
        !OSSL_PARAM_BLD_push_uint64(builder, OSSL_PKEY_PARAM_RSA_E, key->params.exponent))
        return NULL;
    return OSSL_PARAM_BLD_to_param(builder);
}

hermes_status key_public_context(EVP_PKEY_CTX **out, const struct key *key)
{
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = key_public_params(key);
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, "RSA", OTHER_PROVIDERS);
    AUTO(EVP_PKEY_free) EVP_PKEY *public = NULL;

    REQUIRE_MEMORY(params);
    REQUIRE(importer && EVP_PKEY_fromdata_init(importer) > 0 &&
                EVP_PKEY_fromdata(importer, &public, EVP_PKEY_PUBLIC_KEY, params) > 0,
            HERMES_ERR_SYSTEM, "no other provider takes the public key; activate the default provider");
    *out = EVP_PKEY_CTX_new_from_pkey(NULL, public, OTHER_PROVIDERS);
    REQUIRE_MEMORY(*out);
    return HERMES_OK;
}

hermes_status key_hashes(struct hashes **out, const struct key *key)
{
    const struct runtime *runtime;

    TRY(provider_runtime(&runtime, key->provider));
    *out = client_pool_hashes(runtime->pool);
    return HERMES_OK;
}

hermes_status key_check_room(const struct key *key, size_t capacity)
{
    REQUIRE(capacity >= key->params.size, HERMES_ERR_INVALID, "the output buffer needs %zu bytes, and has %zu",
            key->params.size, capacity);
    return HERMES_OK;
}

hermes_status supported_hash(enum hash_id *out, const char *name)
{
    enum hash_id hash = hash_named(name);

    REQUIRE(hash != HASH_NONE, HERMES_ERR_INVALID, "a split key takes SHA-1, SHA-2 and SHA-3 digests, not \"%s\"",
            name);
    *out = hash;
    return HERMES_OK;
}
