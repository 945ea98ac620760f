/* The type and size of a key, as an administrator asks for them and reads them. */
#pragma once

#include <argp.h>

#include <keytype/operation.h>

enum {
    P256_BITS = 8 * P256_SCALAR_SIZE
};

struct key_kind {
    enum key_type type;
    unsigned bits;
};

/* Reads the word after --type, or ends the program. */
enum key_type option_key_type(const struct argp_state *state, const char *word);

/* How a key of this type signs a SHA-256 digest in a certificate request. */
struct operation sha256_signing(enum key_type type, const uint8_t *digest);
