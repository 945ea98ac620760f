/* A whole RSA key, for the moment that it takes to split it. */
#pragma once

#include <keytype/scheme.h>

#include "admin/passphrase.h"

enum {
    PRIMES_MAX = 10 /* as many as OpenSSL can name */
};

struct private_key {
    struct key_params params; /* the modulus and the exponent; the caller sets the rest */
    size_t prime_count;
    struct hermes_bytes primes[PRIMES_MAX]; /* big-endian */
    uint8_t storage[PRIMES_MAX][KEY_MAX_SIZE];
};

/* Both give the key in secret memory; hermes_secret_free wipes it. */
HERMES_MUST_USE hermes_status private_key_load(struct private_key **out, const char *path,
                                               struct passphrase *passphrase);
HERMES_MUST_USE hermes_status private_key_generate(struct private_key **out, unsigned bits);

/* As private_key_generate, and appends the key to `pem` as encrypted PKCS#8. */
HERMES_MUST_USE hermes_status private_key_generate_sealed(struct private_key **out, struct hermes_buffer *pem,
                                                          unsigned bits, const char *passphrase);
