#include "signature_scheme.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>
#include <string.h>

#include <keytype/rsa.h>

/* As long as the digest, if that fits. OpenSSL 3.1 brought it in as the default. */
#define SALT_DIGEST_OR_LESS (-4)
#define OPENSSL_3_1 0x30100000UL

struct spelling {
    const char *name;
    int value;
};

static const struct spelling paddings[] = {
    {OSSL_PKEY_RSA_PAD_MODE_PKCSV15, RSA_PKCS1_PADDING},
    {OSSL_PKEY_RSA_PAD_MODE_PSS, RSA_PKCS1_PSS_PADDING},
    {OSSL_PKEY_RSA_PAD_MODE_NONE, RSA_NO_PADDING},
    {NULL, 0},
};

static const struct spelling salt_sizes[] = {
    {OSSL_PKEY_RSA_PSS_SALT_LEN_DIGEST, RSA_PSS_SALTLEN_DIGEST},
    {OSSL_PKEY_RSA_PSS_SALT_LEN_AUTO, RSA_PSS_SALTLEN_AUTO},
    {OSSL_PKEY_RSA_PSS_SALT_LEN_MAX, RSA_PSS_SALTLEN_MAX},
    {"auto-digestmax", SALT_DIGEST_OR_LESS},
    {NULL, 0},
};

struct signature_scheme signature_scheme_default(enum key_type type)
{
    return (struct signature_scheme){
        .type = type,
        .padding = RSA_PKCS1_PADDING,
        .salt_size = OpenSSL_version_num() >= OPENSSL_3_1 ? SALT_DIGEST_OR_LESS : RSA_PSS_SALTLEN_AUTO,
    };
}

/* Callers give these as an integer, as its digits or by name. */
static bool read_number(int *out, const OSSL_PARAM *param, const struct spelling *names)
{
    const char *text;
    char *end;

    if (param->data_type != OSSL_PARAM_UTF8_STRING)
        return OSSL_PARAM_get_int(param, out);
    if (!OSSL_PARAM_get_utf8_string_ptr(param, &text) || !text)
        return false;
    for (; names->name; names++) {
        if (strcmp(text, names->name) == 0) {
            *out = names->value;
            return true;
        }
    }
    long number = strtol(text, &end, 10);
    *out = (int)number;
    return end != text && *end == '\0' && number == *out;
}

static hermes_status read_padding(int *out, const OSSL_PARAM *param)
{
    REQUIRE(read_number(out, param, paddings) &&
                (*out == RSA_PKCS1_PADDING || *out == RSA_PKCS1_PSS_PADDING || *out == RSA_NO_PADDING),
            HERMES_ERR_INVALID, "a split key signs with the padding pkcs1, pss or none");
    return HERMES_OK;
}

static hermes_status read_salt_size(int *out, const OSSL_PARAM *param)
{
    REQUIRE(read_number(out, param, salt_sizes) && *out >= SALT_DIGEST_OR_LESS, HERMES_ERR_INVALID,
            "the salt length is not a number of bytes, digest, max, auto or auto-digestmax");
    return HERMES_OK;
}

static hermes_status read_hash(enum hash_id *out, const OSSL_PARAM *param)
{
    const char *name;

    REQUIRE(OSSL_PARAM_get_utf8_string_ptr(param, &name) && name, HERMES_ERR_INVALID, "%s is not a name", param->key);
    return supported_hash(out, name);
}

static hermes_status set_padding(struct signature_scheme *scheme, const OSSL_PARAM params[])
{
    const OSSL_PARAM *padding = OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_PAD_MODE);
    const OSSL_PARAM *mask_hash = OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_MGF1_DIGEST);
    const OSSL_PARAM *salt_size = OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_PSS_SALTLEN);

    if (padding)
        TRY(read_padding(&scheme->padding, padding));
    if (mask_hash)
        TRY(read_hash(&scheme->mask_hash, mask_hash));
    if (salt_size)
        TRY(read_salt_size(&scheme->salt_size, salt_size));

    if (scheme->padding == RSA_PKCS1_PSS_PADDING && scheme->hash == HASH_NONE)
        scheme->hash = HASH_SHA1; /* the default of RFC 8017 */
    REQUIRE(scheme->padding == RSA_PKCS1_PSS_PADDING || (!mask_hash && !salt_size), HERMES_ERR_INVALID,
            "a salt length or a mask digest needs the padding pss");
    REQUIRE(scheme->padding != RSA_NO_PADDING || scheme->hash == HASH_NONE, HERMES_ERR_INVALID,
            "a digest needs the padding pkcs1 or pss");
    return HERMES_OK;
}

/* RFC 6979 derives the nonce from the private key, which no node has. */
static hermes_status check_nonce_type(const OSSL_PARAM params[])
{
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, NONCE_TYPE_PARAM);
    unsigned type;

    REQUIRE(!param || (OSSL_PARAM_get_uint(param, &type) && type == 0), HERMES_ERR_INVALID,
            "a split key signs only with random nonces, not deterministic ones");
    return HERMES_OK;
}

hermes_status signature_scheme_set(struct signature_scheme *scheme, const OSSL_PARAM params[])
{
    const OSSL_PARAM *hash = OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_DIGEST);
    struct signature_scheme changed = *scheme;

    if (hash)
        TRY(read_hash(&changed.hash, hash));
    TRY(scheme->type == KEY_RSA ? set_padding(&changed, params) : check_nonce_type(params));
    *scheme = changed;
    return HERMES_OK;
}

static enum hash_id mask_hash_of(const struct signature_scheme *scheme)
{
    return scheme->mask_hash ? scheme->mask_hash : scheme->hash;
}

static size_t new_salt_size(const struct signature_scheme *scheme, const struct client_key *key)
{
    size_t digest_size = hash_size(scheme->hash);
    size_t limit = pss_salt_limit(client_key_params(key), scheme->hash);

    switch (scheme->salt_size) {
    case RSA_PSS_SALTLEN_DIGEST:
        return digest_size;
    case RSA_PSS_SALTLEN_AUTO:
    case RSA_PSS_SALTLEN_MAX:
        return limit;
    case SALT_DIGEST_OR_LESS:
        return digest_size < limit ? digest_size : limit;
    default:
        return (size_t)scheme->salt_size;
    }
}

struct signing signature_scheme_signing(const struct signature_scheme *scheme, const struct client_key *key)
{
    if (scheme->padding != RSA_PKCS1_PSS_PADDING)
        return (struct signing){scheme->padding == RSA_NO_PADDING ? PADDING_NONE : PADDING_PKCS1, scheme->hash};
    return (struct signing){PADDING_PSS, scheme->hash, mask_hash_of(scheme), new_salt_size(scheme, key)};
}

static OSSL_PARAM hash_param(const char *name, enum hash_id hash)
{
    return OSSL_PARAM_construct_utf8_string(name, (char *)hash_name(hash), 0);
}

hermes_status signature_scheme_apply(EVP_PKEY_CTX *context, const struct signature_scheme *scheme,
                                     const struct client_key *signer)
{
    int padding = scheme->padding;
    int salt_size = scheme->salt_size == SALT_DIGEST_OR_LESS ? RSA_PSS_SALTLEN_AUTO : scheme->salt_size;
    OSSL_PARAM settings[5] = {OSSL_PARAM_END};
    OSSL_PARAM *next = settings;

    if (scheme->type == KEY_RSA)
        *next++ = OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PAD_MODE, &padding);
    if (scheme->hash != HASH_NONE)
        *next++ = hash_param(OSSL_SIGNATURE_PARAM_DIGEST, scheme->hash);
    if (padding == RSA_PKCS1_PSS_PADDING) {
        if (signer)
            salt_size = (int)new_salt_size(scheme, signer);
        *next++ = OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, &salt_size);
        *next++ = hash_param(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, mask_hash_of(scheme));
    }
    REQUIRE(EVP_PKEY_CTX_set_params(context, settings) > 0, HERMES_ERR_INVALID,
            "OpenSSL refuses this padding or digest");
    return HERMES_OK;
}
