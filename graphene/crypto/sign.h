/* The signature algorithms, on raw public keys and signatures of a fixed length. */
#pragma once

#include <openssl/types.h>

#include "crypto/algorithms.h"

struct graphene_verifier {
    enum graphene_sig sig;
    const struct graphene_scheme *scheme;
    struct hermes_bytes key; /* the caller's memory */
    EVP_PKEY *openssl;
};

HERMES_MUST_USE hermes_status graphene_verifier_init(struct graphene_verifier *verifier,
                                                     const struct graphene_algorithms *algorithms,
                                                     enum graphene_sig sig, struct hermes_bytes key);
void graphene_verifier_free(struct graphene_verifier *verifier);
size_t graphene_verifier_signature_size(const struct graphene_verifier *verifier);
HERMES_MUST_USE hermes_status graphene_verifier_check(const struct graphene_verifier *verifier, const char *label,
                                                      struct hermes_bytes data, struct hermes_bytes signature);

struct graphene_signing_key {
    enum graphene_sig sig;
    const struct graphene_scheme *scheme;
    struct hermes_buffer secret; /* Ed25519: the seed and then the public key; otherwise DER */
    struct hermes_buffer public_key;
    EVP_PKEY *openssl;
};

/* Takes what graphene_signing_key_secret gave, or nothing for a new key. Free it after a failure too. */
HERMES_MUST_USE hermes_status graphene_signing_key_init(struct graphene_signing_key *key,
                                                        const struct graphene_algorithms *algorithms,
                                                        enum graphene_sig sig, struct hermes_bytes secret);
void graphene_signing_key_free(struct graphene_signing_key *key);
struct hermes_bytes graphene_signing_key_secret(const struct graphene_signing_key *key);
struct graphene_signer graphene_signing_key_signer(struct graphene_signing_key *key);

enum {
    GRAPHENE_ECDSA_SIGNATURE_SIZE = 64
};

struct graphene_scheme {
    hermes_status (*load_public)(struct graphene_verifier *verifier);
    hermes_status (*load_secret)(struct graphene_signing_key *key, struct hermes_bytes secret);
    hermes_status (*sign)(const struct graphene_signing_key *key, struct hermes_bytes message,
                          struct hermes_buffer *signature);
    bool (*verify)(const struct graphene_verifier *verifier, struct hermes_bytes message,
                   struct hermes_bytes signature);
    void (*free_openssl)(EVP_PKEY *key);
};

/* The second does both ECDSA and RSA-PSS. */
extern const struct graphene_scheme graphene_ed25519, graphene_openssl_scheme;
