/* Key management: what OpenSSL may learn of a split key, which is its public half. Another provider keeps that, so that
 * each answer is the one that an ordinary key would give. */
#include <openssl/core_names.h>
#include <openssl/params.h>

#include "legacy.h"

#define COMMON_PARAMS                                                                                \
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL), OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL), \
        OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),                                              \
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_DEFAULT_DIGEST, NULL, 0)
#define RSA_PUBLIC_PARAMS OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, NULL, 0), OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, NULL, 0)
#define EC_FORM_PARAMS                                            \
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_ENCODING, NULL, 0), \
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, NULL, 0)
#define EC_PUBLIC_PARAMS                                                         \
    EC_FORM_PARAMS, OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0), \
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0)

static void keymgmt_free(void *key)
{
    provider_key_free(key);
}

/* The reference is the address of the decoder's pointer, which this takes over. */
static void *keymgmt_load(const void *reference, size_t size)
{
    struct provider_key **decoded = (struct provider_key **)reference;

    return size == sizeof(void *) ? TAKE(*decoded) : NULL;
}

static void *keymgmt_dup(const void *keydata, int selection)
{
    const struct provider_key *from = keydata;
    AUTO(provider_key_free) struct provider_key *key = provider_key_new(from->provider, from->type);
    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = NULL;

    if (!key || !from->public)
        return TAKE(key);
    if (from->is_only_a_curve)
        selection = EVP_PKEY_KEY_PARAMETERS;
    if (EVP_PKEY_todata(from->public, public_parts(selection), &params) <= 0 ||
        !provider_key_import(key, selection, params))
        return NULL;
    if (from->split && (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY))
        key->split = client_key_keep(from->split);
    return TAKE(key);
}

static int keymgmt_has(const void *keydata, int selection)
{
    const struct provider_key *key = keydata;

    if (!key || !key->public)
        return 0;
    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
        return key->split != NULL;
    return !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) || !key->is_only_a_curve;
}

static int keymgmt_match(const void *keydata1, const void *keydata2, int selection)
{
    const EVP_PKEY *a = ((const struct provider_key *)keydata1)->public;
    const EVP_PKEY *b = ((const struct provider_key *)keydata2)->public;

    return a && b && (selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? EVP_PKEY_eq(a, b) : EVP_PKEY_parameters_eq(a, b)) == 1;
}

/* Decoding has checked all that can be checked without the nodes. */
static int keymgmt_validate(const void *keydata, int selection, __attribute__((unused)) int checktype)
{
    return keymgmt_has(keydata, selection);
}

static bool names_a_private_number(const OSSL_PARAM params[])
{
    return OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_D) ||
           OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_FACTOR1) ||
           OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY);
}

/* Refuses an ordinary private key, which would load here and then be unable to sign. */
static int keymgmt_import(void *keydata, int selection, const OSSL_PARAM params[])
{
    struct provider_key *key = keydata;

    if (key->split || ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && names_a_private_number(params)))
        return 0;
    return provider_key_import(key, selection, params);
}

static void *keymgmt_gen_init(void *provider, __attribute__((unused)) int selection,
                              __attribute__((unused)) const OSSL_PARAM params[])
{
    FINISH(provider, FAIL(HERMES_ERR_INVALID, "this provider makes no keys; use the default one, then 'hermes split'"));
    return NULL;
}

/* Gives the public half whatever is asked for. legacy.h says why. */
static int keymgmt_export(void *keydata, int selection, OSSL_CALLBACK *callback, void *argument)
{
    const struct provider_key *key = keydata;

    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
        legacy_explain(key);
    return key->public && EVP_PKEY_export(key->public, public_parts(selection), callback, argument);
}

static int keymgmt_get_params(void *keydata, OSSL_PARAM params[])
{
    const struct provider_key *key = keydata;

    if (names_a_private_number(params))
        legacy_explain(key);
    return !key->public || EVP_PKEY_get_params(key->public, params);
}

#define COMMON_FUNCTIONS                                                                                    \
    DISPATCH(KEYMGMT_FREE, keymgmt_free, keymgmt_free), DISPATCH(KEYMGMT_LOAD, keymgmt_load, keymgmt_load), \
        DISPATCH(KEYMGMT_DUP, keymgmt_dup, keymgmt_dup), DISPATCH(KEYMGMT_HAS, keymgmt_has, keymgmt_has),   \
        DISPATCH(KEYMGMT_MATCH, keymgmt_match, keymgmt_match),                                              \
        DISPATCH(KEYMGMT_VALIDATE, keymgmt_validate, keymgmt_validate),                                     \
        DISPATCH(KEYMGMT_IMPORT, keymgmt_import, keymgmt_import),                                           \
        DISPATCH(KEYMGMT_GEN_INIT, keymgmt_gen_init, keymgmt_gen_init),                                     \
        DISPATCH(KEYMGMT_EXPORT, keymgmt_export, keymgmt_export),                                           \
        DISPATCH(KEYMGMT_GET_PARAMS, keymgmt_get_params, keymgmt_get_params)

/* ---- RSA ---- */

static void *rsa_new(void *provider)
{
    return provider_key_new(provider, KEY_RSA);
}

static const OSSL_PARAM *rsa_public_types(int selection)
{
    static const OSSL_PARAM types[] = {RSA_PUBLIC_PARAMS, OSSL_PARAM_END};

    return selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? types : NULL;
}

static const OSSL_PARAM *rsa_gettable_params(__attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {COMMON_PARAMS, RSA_PUBLIC_PARAMS, OSSL_PARAM_END};

    return gettable;
}

static const char *rsa_operation_name(__attribute__((unused)) int operation)
{
    return RSA_OPERATIONS;
}

const OSSL_DISPATCH rsa_keymgmt_functions[] = {
    COMMON_FUNCTIONS,
    DISPATCH(KEYMGMT_NEW, keymgmt_new, rsa_new),
    DISPATCH(KEYMGMT_IMPORT_TYPES, keymgmt_import_types, rsa_public_types),
    DISPATCH(KEYMGMT_EXPORT_TYPES, keymgmt_export_types, rsa_public_types),
    DISPATCH(KEYMGMT_GETTABLE_PARAMS, keymgmt_gettable_params, rsa_gettable_params),
    DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, keymgmt_query_operation_name, rsa_operation_name),
    {0, NULL},
};

/* ---- EC ---- */

static void *ec_new(void *provider)
{
    return provider_key_new(provider, KEY_P256);
}

static const OSSL_PARAM *ec_public_types(__attribute__((unused)) int selection)
{
    static const OSSL_PARAM types[] = {EC_PUBLIC_PARAMS, OSSL_PARAM_END};

    return types;
}

static const OSSL_PARAM *ec_gettable_params(__attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {
        COMMON_PARAMS,
        EC_PUBLIC_PARAMS,
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_FIELD_TYPE, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
        OSSL_PARAM_BN(OSSL_PKEY_PARAM_EC_PUB_X, NULL, 0),
        OSSL_PARAM_BN(OSSL_PKEY_PARAM_EC_PUB_Y, NULL, 0),
        OSSL_PARAM_END,
    };

    return gettable;
}

/* A program may choose how the public half of a split key is written, but not what it is. */
static int ec_set_params(void *keydata, const OSSL_PARAM params[])
{
    struct provider_key *key = keydata;
    bool sets_point = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);

    if (sets_point && key->split)
        return FINISH(key->provider, FAIL(HERMES_ERR_INVALID, "the public half of a split key cannot change"));
    if (!key->public || !EVP_PKEY_set_params(key->public, (OSSL_PARAM *)params))
        return 0;
    key->is_only_a_curve &= !sets_point;
    return 1;
}

static const OSSL_PARAM *ec_settable_params(__attribute__((unused)) void *provider)
{
    static const OSSL_PARAM settable[] = {EC_FORM_PARAMS, OSSL_PARAM_END};

    return settable;
}

static const char *ec_operation_name(__attribute__((unused)) int operation)
{
    return EC_OPERATIONS;
}

const OSSL_DISPATCH ec_keymgmt_functions[] = {
    COMMON_FUNCTIONS,
    DISPATCH(KEYMGMT_NEW, keymgmt_new, ec_new),
    DISPATCH(KEYMGMT_IMPORT_TYPES, keymgmt_import_types, ec_public_types),
    DISPATCH(KEYMGMT_EXPORT_TYPES, keymgmt_export_types, ec_public_types),
    DISPATCH(KEYMGMT_GETTABLE_PARAMS, keymgmt_gettable_params, ec_gettable_params),
    DISPATCH(KEYMGMT_SET_PARAMS, keymgmt_set_params, ec_set_params),
    DISPATCH(KEYMGMT_SETTABLE_PARAMS, keymgmt_settable_params, ec_settable_params),
    DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, keymgmt_query_operation_name, ec_operation_name),
    {0, NULL},
};
