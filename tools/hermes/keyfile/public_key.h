/* A key file's public key, as OpenSSL's object. */
#pragma once

#include <openssl/evp.h>

#include <client/key_file.h>
#include <hermes/flow.h>

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)

/* Call it before any other use of OpenSSL, for it keeps the machine's OpenSSL configuration from being loaded: a broken
 * or restrictive one has no bearing on these commands. */
HERMES_MUST_USE hermes_status openssl_start_unconfigured(void);

HERMES_MUST_USE hermes_status public_key_of(EVP_PKEY **out, const struct key_params *params);
HERMES_MUST_USE hermes_status public_key_read(EVP_PKEY **key, struct key_file **file, const char *path);
