/* The AEADs. A cipher is working space and is given the key at each use, so that keys stay in secret memory and one
 * cipher serves all of a server's links. */
#pragma once

#include <openssl/types.h>

#include "crypto/algorithms.h"

#define GRAPHENE_ALTERED "a message fails its authentication"

enum {
    CIPHER_NONCE_SIZE = 12
};

/* OpenSSL's schedule of the key that was used last, which a busy link can use again. */
struct graphene_aes {
    EVP_CIPHER_CTX *context; /* NULL until it is needed */
    bool keyed;
    uint8_t key[GRAPHENE_KEY_SIZE];
};

/* Set type, and leave the rest zero. */
struct graphene_cipher {
    const struct graphene_cipher_type *type;
    struct graphene_aes sealing, opening;
};

struct graphene_cipher_type {
    const char *noise_name, *openssl_name;
    size_t key_size;
    const struct graphene_cipher_type *for_handshake; /* Noise knows only 256-bit keys */
    hermes_status (*seal)(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                          struct hermes_bytes associated, const struct hermes_bytes *parts, size_t count);
    hermes_status (*open)(struct graphene_cipher *cipher, uint8_t *out, const uint8_t *key, const uint8_t *nonce,
                          struct hermes_bytes associated, struct hermes_bytes sealed);

    /* NULL for a type that keeps nothing between uses. */
    void (*forget)(struct graphene_cipher *cipher);
    void (*release)(struct graphene_cipher *cipher);
};

extern const struct graphene_cipher_type graphene_chacha20_poly1305, graphene_aes128_gcm, graphene_aes192_gcm,
    graphene_aes256_gcm;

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

/* graphene_seal_once and graphene_open_once, for a type that has been looked up. */
HERMES_MUST_USE hermes_status graphene_cipher_seal_once(struct hermes_buffer *out,
                                                        const struct graphene_cipher_type *type,
                                                        const uint8_t key[GRAPHENE_KEY_SIZE],
                                                        struct hermes_bytes associated, struct hermes_bytes plain);
HERMES_MUST_USE hermes_status graphene_cipher_open_once(struct hermes_buffer *out,
                                                        const struct graphene_cipher_type *type,
                                                        const uint8_t key[GRAPHENE_KEY_SIZE],
                                                        struct hermes_bytes associated, struct hermes_bytes sealed);

size_t graphene_parts_size(const struct hermes_bytes *parts, size_t count);
void graphene_parts_join(uint8_t *out, const struct hermes_bytes *parts, size_t count);
