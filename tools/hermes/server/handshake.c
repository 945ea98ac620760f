#include "handshake.h"

#include <openssl/evp.h>
#include <openssl/rsa.h>

#include <hermes/flow.h>
#include <keytype/operation.h>

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

static bool choose_pss(EVP_PKEY_CTX *signing)
{
    return EVP_PKEY_CTX_set_rsa_padding(signing, RSA_PKCS1_PSS_PADDING) > 0 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(signing, RSA_PSS_SALTLEN_DIGEST) > 0;
}

bool sign_handshake(OSSL_LIB_CTX *library, EVP_PKEY *key)
{
    uint8_t message[TRIAL_HANDSHAKE_SIZE];
    uint8_t signature[KEY_MAX_SIZE];
    size_t size = sizeof signature;
    AUTO(EVP_MD_CTX_free) EVP_MD_CTX *hashing = EVP_MD_CTX_new();
    EVP_PKEY_CTX *signing;

    make_trial_handshake(message);
    return hashing && EVP_DigestSignInit_ex(hashing, &signing, SN_sha256, library, NULL, key, NULL) > 0 &&
           (!EVP_PKEY_is_a(key, "RSA") || choose_pss(signing)) &&
           EVP_DigestSign(hashing, signature, &size, message, sizeof message) > 0;
}
