/* The encodings of RFC 8017 for signatures. The digest has the length of its hash, which is a known one. */
#pragma once

#include <keytype/operation.h>

enum {
    PKCS1_OVERHEAD = 11 /* 00, the block type, at least eight bytes of padding, 00 */
};

HERMES_MUST_USE hermes_status pad_pkcs1_digest(uint8_t *x, const struct key_params *params, enum hash_id hash,
                                               const uint8_t *digest);

/* Takes the hashes and the salt from the operation. */
HERMES_MUST_USE hermes_status pad_pss(uint8_t *x, const struct key_params *params, const struct operation *operation,
                                      const uint8_t *digest, struct hashes *hashes);
