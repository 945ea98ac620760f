/* A whole key, for the moment that it takes to split it. */
#pragma once

#include <keytype/scheme.h>

#include "admin/passphrase.h"

enum {
    SECRETS_MAX = 10 /* as many primes as OpenSSL can name */
};

struct key_kind {
    enum key_type type;
    unsigned bits;
};

struct private_key {
    struct key_params params; /* the type and the public half; the caller sets the rest */
    size_t secret_count;
    struct hermes_bytes secrets[SECRETS_MAX]; /* the primes or the scalar, big-endian */
    uint8_t storage[SECRETS_MAX][KEY_MAX_SIZE];
};

/* Both give the key in secret memory; hermes_secret_free wipes it. */
HERMES_MUST_USE hermes_status private_key_load(struct private_key **out, const char *path,
                                               struct passphrase *passphrase);
HERMES_MUST_USE hermes_status private_key_generate(struct private_key **out, struct key_kind kind);

/* As private_key_generate, and appends the key to `pem` as encrypted PKCS#8. */
HERMES_MUST_USE hermes_status private_key_generate_sealed(struct private_key **out, struct hermes_buffer *pem,
                                                          struct key_kind kind, const char *passphrase);
