/* The AEADs. A cipher is working space and is given the key at each use, so that keys stay in secret memory and one
 * cipher serves all of a server's links. */
#pragma once

#include <openssl/types.h>

#include <hermes/graphene_toolkit.h>

/* OpenSSL's schedule of the key that was used last, which a busy link can use again. */
struct graphene_aes {
    EVP_CIPHER_CTX *context; /* NULL until it is needed */
    bool keyed;
    uint8_t key[GRAPHENE_KEY_SIZE];
};

/* Set aead, and leave the rest zero. */
struct graphene_cipher {
    enum graphene_aead aead;
    struct graphene_aes sealing, opening;
};

size_t graphene_cipher_key_size(enum graphene_aead aead);

void graphene_cipher_free(struct graphene_cipher *cipher);

/* Overwrites both schedules. */
void graphene_cipher_forget(struct graphene_cipher *cipher);

/* The nonce is four zeros and the counter. out takes the parts and then the tag. */
HERMES_MUST_USE hermes_status graphene_cipher_seal(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key,
                                                   uint64_t counter, struct hermes_bytes associated,
                                                   const struct hermes_bytes *parts, size_t count);

/* sealed is at least a tag long. After a failure the caller must not use out. */
HERMES_MUST_USE hermes_status graphene_cipher_open(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key,
                                                   uint64_t counter, struct hermes_bytes associated,
                                                   struct hermes_bytes sealed);

size_t graphene_parts_size(const struct hermes_bytes *parts, size_t count);
void graphene_parts_join(uint8_t *out, const struct hermes_bytes *parts, size_t count);
