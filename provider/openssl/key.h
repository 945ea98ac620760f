/* What OpenSSL holds as a key of this provider. */
#pragma once

#include <openssl/evp.h>

#include <hermes/flow.h>

#include "provider.h"

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

struct key {
    struct provider *provider;
    struct key_params params; /* of size 0 while the key is empty */
    struct client_key *split; /* NULL in a public key, which OpenSSL imports to compare it with a split one */
};

/* Returns an empty key, or NULL. */
struct key *key_new(struct provider *provider);
void key_free(struct key *key);
DEFINE_AUTO(struct key, key_free)

/* Each operation embeds a copy of its key. `to` must be zeroed or hold a key. */
void key_copy(struct key *to, const struct key *from);
void key_clear(struct key *key);

/* Fills an empty key from the DER of a key file. Needs no network. */
HERMES_MUST_USE hermes_status key_decode(struct key *key, struct hermes_bytes der);

/* Of a split key. */
const char *key_name(const struct key *key);

/* Writes the last error to the log, for programs that do not show OpenSSL's errors. Only if the key is split. */
void key_log_error(const struct key *key);

/* n and e, for OSSL_PARAM_free. NULL if memory runs out. */
OSSL_PARAM *key_public_params(const struct key *key);

/* A context for the public half in another provider, which does whatever needs no node. */
HERMES_MUST_USE hermes_status key_public_context(EVP_PKEY_CTX **out, const struct key *key);

HERMES_MUST_USE hermes_status key_hashes(struct hashes **out, const struct key *key);

/* Fails unless a caller's buffer is as wide as the modulus. */
HERMES_MUST_USE hermes_status key_check_room(const struct key *key, size_t capacity);

/* As hash_named, but an unknown name is a failure. */
HERMES_MUST_USE hermes_status supported_hash(enum hash_id *out, const char *name);
