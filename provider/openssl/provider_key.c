#include "provider_key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include "legacy.h"

DEFINE_AUTO(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)

struct provider_key *provider_key_new(struct provider *provider, enum key_type type)
{
    struct provider_key *key = malloc(sizeof *key);

    if (key)
        *key = (struct provider_key){.provider = provider, .type = type};
    return key;
}

void provider_key_free(struct provider_key *key)
{
    if (key)
        provider_key_clear(key);
    free(key);
}

void provider_key_copy(struct provider_key *to, const struct provider_key *from)
{
    provider_key_clear(to);
    *to = *from;
    if (to->public && !EVP_PKEY_up_ref(to->public))
        to->public = NULL;
    if (to->split)
        client_key_keep(to->split);
}

void provider_key_clear(struct provider_key *key)
{
    EVP_PKEY_free(TAKE(key->public));
    client_key_release(TAKE(key->split));
}

bool provider_key_import(struct provider_key *key, int selection, const OSSL_PARAM params[])
{
    AUTO(EVP_PKEY_CTX_free)
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, provider_key_algorithm(key), OTHER_PROVIDERS);

    EVP_PKEY_free(TAKE(key->public));
    key->is_only_a_curve = public_parts(selection) == EVP_PKEY_KEY_PARAMETERS;
    return importer && EVP_PKEY_fromdata_init(importer) > 0 &&
           EVP_PKEY_fromdata(importer, &key->public, public_parts(selection), (OSSL_PARAM *)params) > 0;
}

static OSSL_PARAM *rsa_public_params(OSSL_PARAM_BLD *builder, const struct key_params *params)
{
    AUTO(BN_free) BIGNUM *modulus = BN_bin2bn(params->modulus, (int)params->size, NULL);

    if (!modulus || !OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) ||
        !OSSL_PARAM_BLD_push_uint64(builder, OSSL_PKEY_PARAM_RSA_E, params->exponent))
        return NULL;
    return OSSL_PARAM_BLD_to_param(builder);
}

static OSSL_PARAM *ec_public_params(OSSL_PARAM_BLD *builder, const struct key_params *params)
{
    if (!OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0) ||
        !OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, params->point, sizeof params->point))
        return NULL;
    return OSSL_PARAM_BLD_to_param(builder);
}

static const struct {
    const char *algorithm;
    OSSL_PARAM *(*public_params)(OSSL_PARAM_BLD *builder, const struct key_params *params);
} TYPES[] = {
    [KEY_RSA] = {"RSA", rsa_public_params},
    [KEY_P256] = {"EC", ec_public_params},
};

/* Decoding the SubjectPublicKeyInfo instead would cost OpenSSL 3.0 a search among all its decoders. */
static hermes_status open_public_half(struct provider_key *key)
{
    AUTO(OSSL_PARAM_BLD_free) OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();

    REQUIRE_MEMORY(builder);
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = TYPES[key->type].public_params(builder, client_key_params(key->split));
    REQUIRE_MEMORY(params);
    REQUIRE(provider_key_import(key, EVP_PKEY_PUBLIC_KEY, params), HERMES_ERR_SYSTEM,
            "no other provider takes the public key; activate the default provider");
    return HERMES_OK;
}

hermes_status provider_key_decode(struct provider_key *key, struct hermes_bytes der)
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
    return open_public_half(key);
}

const char *provider_key_algorithm(const struct provider_key *key)
{
    return TYPES[key->type].algorithm;
}

size_t provider_key_size(const struct provider_key *key)
{
    return (size_t)EVP_PKEY_get_size(key->public);
}

const char *provider_key_name(const struct provider_key *key)
{
    return client_key_file(key->split)->membership.roster->name;
}

void provider_key_log_error(const struct provider_key *key)
{
    if (key->split)
        log_line(key->provider->runtime->log, hermes_error_message());
}

hermes_status provider_key_public_context(EVP_PKEY_CTX **out, const struct provider_key *key)
{
    REQUIRE(key->public, HERMES_ERR_INVALID, "there is no key");
    *out = EVP_PKEY_CTX_new_from_pkey(NULL, key->public, OTHER_PROVIDERS);
    REQUIRE_MEMORY(*out);
    return HERMES_OK;
}

hermes_status provider_key_hashes(struct hashes **out, const struct provider_key *key)
{
    const struct runtime *runtime;

    TRY(provider_runtime(&runtime, key->provider));
    *out = client_pool_hashes(runtime->pool);
    return HERMES_OK;
}

hermes_status provider_key_check_room(const struct provider_key *key, size_t capacity)
{
    REQUIRE(capacity >= provider_key_size(key), HERMES_ERR_INVALID, "the output buffer needs %zu bytes, and has %zu",
            provider_key_size(key), capacity);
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
