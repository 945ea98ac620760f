/* A trial of a key, for the doctor and the Postfix guard. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

/* Signs a trial handshake. The provider releases only what it has verified. The cause of a failure is in OpenSSL's
 * error queue. */
bool sign_handshake(OSSL_LIB_CTX *library, EVP_PKEY *key);
