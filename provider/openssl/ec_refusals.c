/* All that an EC key can do but sign. Left to another provider, it would get the public half and fail obscurely. */
#include "provider.h"

static void *refuse(void *provider)
{
    hermes_error_set("a split P-256 key only signs; the nodes do no ECDH, and so no decryption");
    FINISH(provider, HERMES_ERR_INVALID);
    return NULL;
}

/* OpenSSL takes only a complete table, but calls nothing else without a context. */
static void never_called(void)
{
}

const OSSL_DISPATCH ec_exchange_functions[] = {
    DISPATCH(KEYEXCH_NEWCTX, keyexch_newctx, refuse),
    {OSSL_FUNC_KEYEXCH_FREECTX, never_called},
    {OSSL_FUNC_KEYEXCH_INIT, never_called},
    {OSSL_FUNC_KEYEXCH_DERIVE, never_called},
    {0, NULL},
};

const OSSL_DISPATCH ec_cipher_functions[] = {
    DISPATCH(ASYM_CIPHER_NEWCTX, asym_cipher_newctx, refuse),
    {OSSL_FUNC_ASYM_CIPHER_FREECTX, never_called},
    {OSSL_FUNC_ASYM_CIPHER_DECRYPT_INIT, never_called},
    {OSSL_FUNC_ASYM_CIPHER_DECRYPT, never_called},
    {0, NULL},
};

const OSSL_DISPATCH ec_kem_functions[] = {
    DISPATCH(KEM_NEWCTX, kem_newctx, refuse),
    {OSSL_FUNC_KEM_FREECTX, never_called},
    {OSSL_FUNC_KEM_ENCAPSULATE_INIT, never_called},
    {OSSL_FUNC_KEM_ENCAPSULATE, never_called},
    {OSSL_FUNC_KEM_DECAPSULATE_INIT, never_called},
    {OSSL_FUNC_KEM_DECAPSULATE, never_called},
    {0, NULL},
};
