/* Hashing for the paddings. */
#pragma once

#include <keytype/operation.h>

/* The DER of the hash's object identifier, without tag and length. The hash must be known. */
struct hermes_bytes hash_oid(enum hash_id hash);

HERMES_MUST_USE hermes_status hash_check(enum hash_id hash);

/* Hashes the parts, one after the other. */
HERMES_MUST_USE hermes_status hash_parts(uint8_t *digest, struct hashes *hashes, enum hash_id hash,
                                         const struct hermes_bytes *parts, size_t count);

/* XORs data with the MGF1 mask of the seed (RFC 8017, B.2.1). */
HERMES_MUST_USE hermes_status mask_with_mgf1(uint8_t *data, size_t size, struct hermes_bytes seed,
                                             struct hashes *hashes, enum hash_id hash);
