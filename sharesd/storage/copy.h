/* The format of one stored file:
 *
 *     "sharesd\n" | length u32 | contents | BLAKE2b-256(name | 0 | contents) | zeros
 *     contents = version u8 | generation u64 | sealed u8 | body
 *
 * The first line holds for every version, so that damage is never taken for a later release. A sealed body is a nonce
 * and XChaCha20-Poly1305 with the name as associated data. The checksum tells damage from a wrong key. */
#pragma once

#include <hermes/buffer.h>

#include "storage/storage_key.h"

struct copy {
    uint64_t generation;
    bool sealed;
    bool tail_erased;
    struct hermes_bytes body; /* points into the file */
};

/* Appends a file without its zeros to a secret buffer. Seals it if there is a key. */
void copy_write(struct hermes_buffer *out, const char *name, uint64_t generation, const struct storage_key *key,
                struct hermes_bytes plain);

/* HERMES_ERR_NOT_FOUND if the file is blank, HERMES_ERR_VERSION if it is intact but from a later release. */
HERMES_MUST_USE hermes_status copy_parse(struct copy *out, const char *name, struct hermes_bytes file);

/* Appends what was stored to a secret buffer. HERMES_ERR_DENIED if the key is wrong or missing. */
HERMES_MUST_USE hermes_status copy_open(struct hermes_buffer *out, const struct copy *copy, const char *name,
                                        const struct storage_key *key);
