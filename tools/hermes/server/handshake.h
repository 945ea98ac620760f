/* A trial of a key, for the doctor and the Postfix guard. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

#define HANDSHAKE_LABEL "TLS 1.3, server CertificateVerify"

enum {
    HANDSHAKE_SPACES = 64,
    TRANSCRIPT_SIZE = 32,
    TRIAL_HANDSHAKE_SIZE = HANDSHAKE_SPACES + sizeof HANDSHAKE_LABEL + TRANSCRIPT_SIZE,
};

void make_trial_handshake(uint8_t message[TRIAL_HANDSHAKE_SIZE]);

/* Signs what a server would in a TLS 1.3 handshake that never took place. Both kinds of signing grant allow that, and
 * the provider releases only what it has verified. The cause of a failure is in OpenSSL's error queue. */
bool sign_handshake(OSSL_LIB_CTX *library, EVP_PKEY *key);
