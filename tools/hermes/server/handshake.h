/* A trial of a key, for the doctor and the Postfix guard. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

/* Signs what a server would in a TLS 1.3 handshake that never took place. Both kinds of signing grant allow that, and
 * the provider releases only what it has verified. The cause of a failure is in OpenSSL's error queue. */
bool sign_handshake(OSSL_LIB_CTX *library, EVP_PKEY *key);
