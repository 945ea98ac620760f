/* A secret identity in a file of one line, under a passphrase or not. docs/formats.md has the format. */
#pragma once

#include <sodium.h>

#include <cluster/identity.h>

#include "admin/passphrase.h"

enum vault_kind {
    VAULT_ROOT = 1,
    VAULT_ADMIN = 2,
    VAULT_MONITOR = 3,
};

enum {
    VAULT_SECRET_SIZE = 64
};

struct vault {
    enum vault_kind kind;
    struct signing_key root; /* of its cluster */
    struct identity identity;
    uint8_t passes; /* of Argon2id; 0 without a passphrase */
    uint16_t memory_mib;
    uint8_t salt[crypto_pwhash_argon2id_SALTBYTES];
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    uint8_t sealed[VAULT_SECRET_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES];
};

/* Without a passphrase a vault is as secret as its identity, so these give it in secret memory. */
HERMES_MUST_USE hermes_status vault_parse(struct vault **out, struct hermes_bytes text);
HERMES_MUST_USE hermes_status vault_read(struct vault **out, const char *path, enum vault_kind kind);

/* Reads the passphrase only if the vault has one. HERMES_ERR_VERIFY if it is wrong. */
HERMES_MUST_USE hermes_status vault_unlock(struct secret_identity **out, const struct vault *vault,
                                           struct passphrase *passphrase);

/* Never replaces a file. The passphrase may be NULL. */
HERMES_MUST_USE hermes_status vault_create(const char *path, enum vault_kind kind, const struct signing_key *root,
                                           const struct secret_identity *identity, const char *passphrase);

/* Puts the identity of `vault`, which was read from `path`, there under a new passphrase. As hermes_file_rewrite, and
 * any notes before the key stay. */
HERMES_MUST_USE hermes_status vault_reseal(const char *path, const struct vault *vault,
                                           const struct secret_identity *identity, const char *passphrase);
