#include "dh_groups.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <hermes/flow.h>

enum {
    GENERATOR = 2
};

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

static const struct {
    size_t bits;
    const char *ffdhe, *modp;
} groups[] = {
    {2048, "ffdhe2048", "modp_2048"}, {3072, "ffdhe3072", "modp_3072"}, {4096, "ffdhe4096", "modp_4096"},
    {6144, "ffdhe6144", "modp_6144"}, {8192, "ffdhe8192", "modp_8192"},
};

static bool is_prime_of(const char *group, const BIGNUM *prime, OSSL_LIB_CTX *library)
{
    OSSL_PARAM name[] = {OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)group, 0),
                         OSSL_PARAM_END};
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(library, "DH", "provider!=hermes");
    AUTO(EVP_PKEY_free) EVP_PKEY *parameters = NULL;
    AUTO(BN_free) BIGNUM *standard = NULL;

    return context && EVP_PKEY_fromdata_init(context) > 0 &&
           EVP_PKEY_fromdata(context, &parameters, EVP_PKEY_KEY_PARAMETERS, name) > 0 &&
           EVP_PKEY_get_bn_param(parameters, OSSL_PKEY_PARAM_FFC_P, &standard) && BN_cmp(prime, standard) == 0;
}

bool dh_group_is_standard(struct hermes_bytes prime, struct hermes_bytes generator, OSSL_LIB_CTX *library)
{
    if (generator.size != 1 || generator.data[0] != GENERATOR)
        return false;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (groups[i].bits != 8 * prime.size)
            continue;
        AUTO(BN_free) BIGNUM *number = BN_bin2bn(prime.data, (int)prime.size, NULL);
        return number &&
               (is_prime_of(groups[i].ffdhe, number, library) || is_prime_of(groups[i].modp, number, library));
    }
    return false;
}
