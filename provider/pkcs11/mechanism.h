/* The mechanisms that the token has, and their parameters. */
#pragma once

#include "session.h"

enum family {
    FAMILY_PKCS1,
    FAMILY_PSS,
    FAMILY_OAEP,
    FAMILY_RAW_RSA,
    FAMILY_ECDSA,
    FAMILY_DIGEST,
};

/* A mechanism with its parameters. */
struct method {
    enum family family;
    enum hash_id hash; /* that the mechanism or its parameters name, if any */
    bool hashes_input;
    enum hash_id mask_hash;
    size_t salt_size;
    struct hermes_buffer label; /* of OAEP */
};

/* `key` is NULL for a digest. Start from zeros, and free the label even after a failure. */
CK_RV method_choose(struct method *out, const CK_MECHANISM *asked, enum purpose purpose, const struct key_params *key);
