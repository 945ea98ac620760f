/* What every use of libsodium and OpenSSL needs. */
#pragma once

#include <openssl/bn.h>
#include <openssl/evp.h>

#include <hermes/flow.h>

DEFINE_AUTO(BIGNUM, BN_clear_free)
DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)

HERMES_MUST_USE hermes_status graphene_start_sodium(void);

/* Fails with OpenSSL's reason, and leaves its error queue empty for the application. */
#define REQUIRE_OPENSSL(condition, status, what) \
    do {                                         \
        if (!(condition)) {                      \
            graphene_explain_openssl(what);      \
            return status;                       \
        }                                        \
    } while (0)

void graphene_explain_openssl(const char *what);
