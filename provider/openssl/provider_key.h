/* What OpenSSL holds as a key of this provider. */
#pragma once

#include <openssl/evp.h>

#include <hermes/flow.h>

#include "provider.h"

DEFINE_AUTO(BIGNUM, BN_free)
DEFINE_AUTO(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

struct provider_key {
    struct provider *provider;
    enum key_type type;

    /* The public half in another provider, which does whatever needs no node. NULL while the key is empty. */
    EVP_PKEY *public;
    bool is_only_a_curve;

    struct client_key *split; /* NULL in a public key, which OpenSSL imports to compare it with a split one */
};

/* Returns an empty key, or NULL. */
struct provider_key *provider_key_new(struct provider *provider, enum key_type type);
void provider_key_free(struct provider_key *key);
DEFINE_AUTO(struct provider_key, provider_key_free)

/* Each operation embeds a copy of its key, which shares both halves. `to` must be zeroed or hold a key. */
void provider_key_copy(struct provider_key *to, const struct provider_key *from);
void provider_key_clear(struct provider_key *key);

/* Fills an empty key from the DER of a key file of its type. Needs no network. */
HERMES_MUST_USE hermes_status provider_key_decode(struct provider_key *key, struct hermes_bytes der);

/* What stands in for a selection of OpenSSL's: the public key for any part of the pair, and otherwise the curve. */
static inline int public_parts(int selection)
{
    return selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? EVP_PKEY_PUBLIC_KEY : EVP_PKEY_KEY_PARAMETERS;
}

/* Replaces the public half with those parts. */
bool provider_key_import(struct provider_key *key, int selection, const OSSL_PARAM params[]);

/* "RSA" or "EC". */
const char *provider_key_algorithm(const struct provider_key *key);

/* Of a signature or a ciphertext, at most. */
size_t provider_key_size(const struct provider_key *key);

/* Fails unless a caller's buffer has that size. */
HERMES_MUST_USE hermes_status provider_key_check_room(const struct provider_key *key, size_t capacity);

/* Of a split key. */
const char *provider_key_name(const struct provider_key *key);

/* Writes the last error to the log, for programs that do not show OpenSSL's errors. Only if the key is split. */
void provider_key_log_error(const struct provider_key *key);

HERMES_MUST_USE hermes_status provider_key_public_context(EVP_PKEY_CTX **out, const struct provider_key *key);
HERMES_MUST_USE hermes_status provider_key_hashes(struct hashes **out, const struct provider_key *key);

/* As hash_named, but an unknown name is a failure. */
HERMES_MUST_USE hermes_status supported_hash(enum hash_id *out, const char *name);
