/* Key management: what OpenSSL may learn of a split key, which is its public half. */
#include <openssl/core_names.h>
#include <openssl/params.h>
#include <string.h>

#include "legacy.h"

#define PUBLIC_PARAMS OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, NULL, 0), OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, NULL, 0)

static void *keymgmt_new(void *provider)
{
    return key_new(provider);
}

static void keymgmt_free(void *key)
{
    key_free(key);
}

/* The reference is the address of the decoder's pointer, which this takes over. */
static void *keymgmt_load(const void *reference, size_t size)
{
    struct key **decoded = (struct key **)reference;

    return size == sizeof(void *) ? TAKE(*decoded) : NULL;
}

static void *keymgmt_dup(const void *keydata, int selection)
{
    const struct key *from = keydata;
    struct key *key = key_new(from->provider);

    if (key && (selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        key_copy(key, from);
    if (key && !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY))
        key_clear(key);
    return key;
}

static int keymgmt_has(const void *keydata, int selection)
{
    const struct key *key = keydata;

    if (!key)
        return 0;
    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
        return key->split != NULL;
    return !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) || key->params.size > 0;
}

static int keymgmt_match(const void *keydata1, const void *keydata2, int selection)
{
    const struct key_params *a = &((const struct key *)keydata1)->params;
    const struct key_params *b = &((const struct key *)keydata2)->params;

    if (!(selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return 1;
    return a->exponent == b->exponent && a->size == b->size && memcmp(a->modulus, b->modulus, a->size) == 0;
}

/* Decoding has checked all that can be checked without the nodes. */
static int keymgmt_validate(const void *keydata, int selection, __attribute__((unused)) int checktype)
{
    return keymgmt_has(keydata, selection);
}

/* Refuses an ordinary private key, which would load here and then be unable to sign. */
static int keymgmt_import(void *keydata, int selection, const OSSL_PARAM params[])
{
    struct key *key = keydata;
    const OSSL_PARAM *n = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_N);
    const OSSL_PARAM *e = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_E);
    AUTO(BN_free) BIGNUM *modulus = NULL;

    if (key->split ||
        ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_D)))
        return 0;
    if (!(selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return 1;
    if (!n || !e || !OSSL_PARAM_get_BN(n, &modulus) || BN_num_bytes(modulus) > KEY_MAX_SIZE ||
        !OSSL_PARAM_get_uint64(e, &key->params.exponent))
        return 0;
    key->params.size = (size_t)BN_bn2bin(modulus, key->params.modulus);
    return 1;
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
    const struct key *key = keydata;

    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
        legacy_explain(key);

    AUTO(OSSL_PARAM_free) OSSL_PARAM *params = key_public_params(key);
    return params && callback(params, argument);
}

static const OSSL_PARAM *keymgmt_public_types(int selection)
{
    static const OSSL_PARAM types[] = {PUBLIC_PARAMS, OSSL_PARAM_END};

    return selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? types : NULL;
}

static const OSSL_PARAM *keymgmt_gettable_params(__attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {
        OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_DEFAULT_DIGEST, NULL, 0),
        PUBLIC_PARAMS,
        OSSL_PARAM_END,
    };

    return gettable;
}

/* The default provider's estimate, from SP 800-56B, by which libssl sizes its DH group. It rises by 8 at each step. */
static int security_bits(int bits)
{
    static const int steps[] = {2301, 2671, 3076, 3514, 3991, 4502, 5054, 5642, 6274, 6947, 7681};
    int strength = BN_security_bits(bits < KEY_MIN_BITS ? bits : KEY_MIN_BITS, -1);

    for (size_t i = 0; i < COUNT_OF(steps) && bits >= steps[i]; i++)
        strength += 8;
    return strength;
}

static bool get_param(OSSL_PARAM *param, const struct key *key, const BIGNUM *modulus)
{
    if (strcmp(param->key, OSSL_PKEY_PARAM_BITS) == 0)
        return OSSL_PARAM_set_int(param, BN_num_bits(modulus));
    if (strcmp(param->key, OSSL_PKEY_PARAM_SECURITY_BITS) == 0)
        return OSSL_PARAM_set_int(param, security_bits(BN_num_bits(modulus)));
    if (strcmp(param->key, OSSL_PKEY_PARAM_MAX_SIZE) == 0)
        return OSSL_PARAM_set_size_t(param, key->params.size);
    if (strcmp(param->key, OSSL_PKEY_PARAM_DEFAULT_DIGEST) == 0)
        return OSSL_PARAM_set_utf8_string(param, SN_sha256);
    if (strcmp(param->key, OSSL_PKEY_PARAM_RSA_N) == 0)
        return OSSL_PARAM_set_BN(param, modulus);
    if (strcmp(param->key, OSSL_PKEY_PARAM_RSA_E) == 0) {
        AUTO(BN_free) BIGNUM *exponent = BN_new();
        return exponent && BN_set_word(exponent, key->params.exponent) && OSSL_PARAM_set_BN(param, exponent);
    }
    if (strcmp(param->key, OSSL_PKEY_PARAM_RSA_D) == 0 || strcmp(param->key, OSSL_PKEY_PARAM_RSA_FACTOR1) == 0)
        legacy_explain(key);
    return true;
}

static int keymgmt_get_params(void *keydata, OSSL_PARAM params[])
{
    const struct key *key = keydata;
    AUTO(BN_free) BIGNUM *modulus = BN_bin2bn(key->params.modulus, (int)key->params.size, NULL);
    bool answered = modulus != NULL;

    for (OSSL_PARAM *param = params; answered && param && param->key; param++)
        answered = get_param(param, key, modulus);
    return answered;
}

static const char *keymgmt_operation_name(int operation)
{
    bool ours = operation == OSSL_OP_SIGNATURE || operation == OSSL_OP_ASYM_CIPHER || operation == OSSL_OP_KEM;

    return ours ? OPERATION_NAME : NULL;
}

const OSSL_DISPATCH keymgmt_functions[] = {
    DISPATCH(KEYMGMT_NEW, keymgmt_new, keymgmt_new),
    DISPATCH(KEYMGMT_FREE, keymgmt_free, keymgmt_free),
    DISPATCH(KEYMGMT_LOAD, keymgmt_load, keymgmt_load),
    DISPATCH(KEYMGMT_DUP, keymgmt_dup, keymgmt_dup),
    DISPATCH(KEYMGMT_HAS, keymgmt_has, keymgmt_has),
    DISPATCH(KEYMGMT_MATCH, keymgmt_match, keymgmt_match),
    DISPATCH(KEYMGMT_VALIDATE, keymgmt_validate, keymgmt_validate),
    DISPATCH(KEYMGMT_IMPORT, keymgmt_import, keymgmt_import),
    DISPATCH(KEYMGMT_IMPORT_TYPES, keymgmt_import_types, keymgmt_public_types),
    DISPATCH(KEYMGMT_GEN_INIT, keymgmt_gen_init, keymgmt_gen_init),
    DISPATCH(KEYMGMT_EXPORT, keymgmt_export, keymgmt_export),
    DISPATCH(KEYMGMT_EXPORT_TYPES, keymgmt_export_types, keymgmt_public_types),
    DISPATCH(KEYMGMT_GET_PARAMS, keymgmt_get_params, keymgmt_get_params),
    DISPATCH(KEYMGMT_GETTABLE_PARAMS, keymgmt_gettable_params, keymgmt_gettable_params),
    DISPATCH(KEYMGMT_QUERY_OPERATION_NAME, keymgmt_query_operation_name, keymgmt_operation_name),
    {0, NULL},
};
