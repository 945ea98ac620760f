#include "public_key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include <hermes/cli.h>

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

static OSSL_PARAM *rsa_fields(OSSL_PARAM_BLD *builder, const struct key_params *params)
{
    AUTO(BN_free) BIGNUM *modulus = BN_bin2bn(params->modulus, (int)params->size, NULL);
    bool pushed = modulus && OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                  OSSL_PARAM_BLD_push_uint64(builder, OSSL_PKEY_PARAM_RSA_E, params->exponent);

    return pushed ? OSSL_PARAM_BLD_to_param(builder) : NULL;
}

static OSSL_PARAM *p256_fields(OSSL_PARAM_BLD *builder, const struct key_params *params)
{
    bool pushed = OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0) &&
                  OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, params->point, P256_POINT_SIZE);

    return pushed ? OSSL_PARAM_BLD_to_param(builder) : NULL;
}

hermes_status public_key_of(EVP_PKEY **out, const struct key_params *params)
{
    bool is_rsa = params->type == KEY_RSA;
    AUTO(OSSL_PARAM_BLD_free) OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, is_rsa ? "RSA" : "EC", NULL);

    REQUIRE(builder && context, HERMES_ERR_SYSTEM, "OpenSSL cannot describe the public key");
    AUTO(OSSL_PARAM_free) OSSL_PARAM *fields = is_rsa ? rsa_fields(builder, params) : p256_fields(builder, params);
    REQUIRE(fields && EVP_PKEY_fromdata_init(context) > 0 &&
                EVP_PKEY_fromdata(context, out, EVP_PKEY_PUBLIC_KEY, fields) > 0,
            HERMES_ERR_SYSTEM, "OpenSSL refuses the public key");
    return HERMES_OK;
}

hermes_status openssl_start_unconfigured(void)
{
    REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL), HERMES_ERR_SYSTEM, "cannot start OpenSSL");
    return HERMES_OK;
}

hermes_status public_key_read(EVP_PKEY **key, struct key_file **file, const char *path)
{
    TRY(key_file_read(file, path));
    cli_warn_if_exposed(path);
    return public_key_of(key, &(*file)->membership.roster->params);
}
