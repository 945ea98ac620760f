/* ECDSA on P-256 and RSA-PSS, both over SHA-256. */
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include "crypto/libraries.h"
#include "crypto/sign.h"

enum {
    SCALAR_SIZE = GRAPHENE_ECDSA_SIGNATURE_SIZE / 2,
    POINT_SIZE = 1 + SCALAR_SIZE,
    MAX_DER_SIGNATURE_SIZE = 72,
    RSA_BITS = 2048,
    TOP_BIT = 0x80
};

DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)
DEFINE_AUTO(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_AUTO(ECDSA_SIG, ECDSA_SIG_free)

static hermes_status import_public(EVP_PKEY **out, const char *type, OSSL_PARAM_BLD *fields)
{
    AUTO(OSSL_PARAM_free) OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(fields);
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);

    REQUIRE_OPENSSL(parameters && context && EVP_PKEY_fromdata_init(context) > 0 &&
                        EVP_PKEY_fromdata(context, out, EVP_PKEY_PUBLIC_KEY, parameters) > 0,
                    HERMES_ERR_MALFORMED, "the signing key is not valid");
    return HERMES_OK;
}

static hermes_status openssl_load_public(struct graphene_verifier *verifier)
{
    AUTO(OSSL_PARAM_BLD_free) OSSL_PARAM_BLD *fields = OSSL_PARAM_BLD_new();
    struct hermes_bytes key = verifier->key;

    REQUIRE_MEMORY(fields);
    if (verifier->sig == GRAPHENE_ECDSA_P256) {
        REQUIRE(key.size == POINT_SIZE, HERMES_ERR_MALFORMED, "the ECDSA key has the wrong length");
        REQUIRE_OPENSSL(OSSL_PARAM_BLD_push_utf8_string(fields, OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0) &&
                            OSSL_PARAM_BLD_push_octet_string(fields, OSSL_PKEY_PARAM_PUB_KEY, key.data, key.size),
                        HERMES_ERR_SYSTEM, "cannot load the ECDSA key");
        return import_public(&verifier->openssl, "EC", fields);
    }

    REQUIRE(key.size >= RSA_BITS / 8 && key.size <= GRAPHENE_MAX_SIGNATURE_SIZE && key.data[0] & TOP_BIT,
            HERMES_ERR_MALFORMED, "an RSA key must have 2048 to 8192 bits, in whole bytes");
    AUTO(BN_clear_free) BIGNUM *modulus = BN_bin2bn(key.data, (int)key.size, NULL);
    REQUIRE_OPENSSL(modulus && OSSL_PARAM_BLD_push_BN(fields, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                        OSSL_PARAM_BLD_push_ulong(fields, OSSL_PKEY_PARAM_RSA_E, RSA_F4),
                    HERMES_ERR_SYSTEM, "cannot load the RSA key");
    return import_public(&verifier->openssl, "RSA", fields);
}

static hermes_status write_number(struct hermes_buffer *out, const BIGNUM *number, int size)
{
    uint8_t *space = hermes_write_space(out, (size_t)size);

    REQUIRE_MEMORY(space);
    REQUIRE(BN_bn2binpad(number, space, size) == size, HERMES_ERR_MALFORMED, "a number in the key is too large");
    return HERMES_OK;
}

static hermes_status export_public(struct graphene_signing_key *key)
{
    const char *const failure = "cannot read the public key";
    AUTO(BN_clear_free) BIGNUM *number = NULL;
    AUTO(BN_clear_free) BIGNUM *y = NULL;

    if (key->sig == GRAPHENE_RSA_PSS) {
        REQUIRE_OPENSSL(EVP_PKEY_get_bn_param(key->openssl, OSSL_PKEY_PARAM_RSA_N, &number), HERMES_ERR_MALFORMED,
                        failure);
        return write_number(&key->public_key, number, BN_num_bytes(number));
    }
    REQUIRE_OPENSSL(EVP_PKEY_get_bn_param(key->openssl, OSSL_PKEY_PARAM_EC_PUB_X, &number) &&
                        EVP_PKEY_get_bn_param(key->openssl, OSSL_PKEY_PARAM_EC_PUB_Y, &y),
                    HERMES_ERR_MALFORMED, failure);
    hermes_write_u8(&key->public_key, (uint8_t)(POINT_CONVERSION_COMPRESSED + BN_is_odd(y)));
    return write_number(&key->public_key, number, SCALAR_SIZE);
}

static hermes_status openssl_load_secret(struct graphene_signing_key *key, struct hermes_bytes der)
{
    bool rsa = key->sig == GRAPHENE_RSA_PSS;

    if (der.size > 0)
        key->openssl = d2i_PrivateKey(rsa ? EVP_PKEY_RSA : EVP_PKEY_EC, NULL, &der.data, (long)der.size);
    else
        key->openssl = rsa ? EVP_RSA_gen(RSA_BITS) : EVP_EC_gen("P-256");
    int size = key->openssl ? i2d_PrivateKey(key->openssl, NULL) : 0;
    REQUIRE_OPENSSL(size > 0, HERMES_ERR_MALFORMED, "the signing key is not usable");

    uint8_t *space = hermes_write_space(&key->secret, (size_t)size);
    REQUIRE_MEMORY(space);
    REQUIRE_OPENSSL(i2d_PrivateKey(key->openssl, &space) == size, HERMES_ERR_SYSTEM, "cannot encode the signing key");
    return export_public(key);
}

static const OSSL_PARAM *padding_of(enum graphene_sig sig)
{
    static char mode[] = OSSL_PKEY_RSA_PAD_MODE_PSS, salt[] = OSSL_PKEY_RSA_PSS_SALT_LEN_DIGEST;
    static const OSSL_PARAM pss[] = {OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, mode, sizeof mode - 1),
                                     OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, salt, sizeof salt - 1),
                                     OSSL_PARAM_END};

    return sig == GRAPHENE_RSA_PSS ? pss : NULL;
}

/* Without the flag OpenSSL finishes on a copy, in case more data is to follow. */
static EVP_MD_CTX *new_digest(void)
{
    EVP_MD_CTX *digest = EVP_MD_CTX_new();

    if (digest)
        EVP_MD_CTX_set_flags(digest, EVP_MD_CTX_FLAG_FINALISE);
    return digest;
}

static hermes_status openssl_sign(const struct graphene_signing_key *key, struct hermes_bytes message,
                                  struct hermes_buffer *signature)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *digest = new_digest();
    uint8_t made[GRAPHENE_MAX_SIGNATURE_SIZE];
    size_t size = sizeof made;

    REQUIRE_OPENSSL(
        digest && EVP_DigestSignInit_ex(digest, NULL, "SHA256", NULL, NULL, key->openssl, padding_of(key->sig)) > 0 &&
            EVP_DigestSign(digest, made, &size, message.data, message.size) > 0,
        HERMES_ERR_SYSTEM, "cannot sign");
    if (key->sig == GRAPHENE_RSA_PSS) {
        hermes_write(signature, made, size);
        return HERMES_OK;
    }

    const uint8_t *der = made;
    AUTO(ECDSA_SIG_free) ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &der, (long)size);
    REQUIRE_OPENSSL(pair, HERMES_ERR_SYSTEM, "cannot sign");
    TRY(write_number(signature, ECDSA_SIG_get0_r(pair), SCALAR_SIZE));
    return write_number(signature, ECDSA_SIG_get0_s(pair), SCALAR_SIZE);
}

/* Empty if memory runs out. */
static struct hermes_bytes pair_to_der(uint8_t der[MAX_DER_SIGNATURE_SIZE], struct hermes_bytes raw)
{
    AUTO(ECDSA_SIG_free) ECDSA_SIG *pair = ECDSA_SIG_new();
    AUTO(BN_clear_free) BIGNUM *r = BN_bin2bn(raw.data, SCALAR_SIZE, NULL);
    AUTO(BN_clear_free) BIGNUM *s = BN_bin2bn(raw.data + SCALAR_SIZE, SCALAR_SIZE, NULL);
    uint8_t *end = der;

    if (pair && r && s && ECDSA_SIG_set0(pair, TAKE(r), TAKE(s)))
        i2d_ECDSA_SIG(pair, &end);
    return HERMES_BYTES(der, (size_t)(end - der));
}

static bool openssl_verify(const struct graphene_verifier *verifier, struct hermes_bytes message,
                           struct hermes_bytes signature)
{
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *digest = new_digest();
    uint8_t der[MAX_DER_SIGNATURE_SIZE];

    if (verifier->sig == GRAPHENE_ECDSA_P256)
        signature = pair_to_der(der, signature);

    bool good =
        digest &&
        EVP_DigestVerifyInit_ex(digest, NULL, "SHA256", NULL, NULL, verifier->openssl, padding_of(verifier->sig)) > 0 &&
        EVP_DigestVerify(digest, signature.data, signature.size, message.data, message.size) == 1;
    if (!good)
        ERR_clear_error();
    return good;
}

const struct graphene_scheme graphene_openssl_scheme = {openssl_load_public, openssl_load_secret, openssl_sign,
                                                        openssl_verify, EVP_PKEY_free};
