/* Noise IK with BLAKE2b (revision 34 of the specification):
 *
 *     <- s
 *     ...
 *     -> e, es, s, ss
 *     <- e, ee, se
 *
 * The keys belong to the caller. A failed call leaves the state useless, so work on a copy if it must survive. */
#pragma once

#include "crypto/cipher.h"
#include "crypto/dh.h"

enum {
    GRAPHENE_NOISE_HASH_SIZE = 64,
    GRAPHENE_NOISE_MEMO_SIZE = 16 * 1024 - 16
};

struct graphene_noise {
    const struct graphene_cipher_type *cipher;
    const struct graphene_dh_key *s, *e;
    uint8_t *memo; /* optional, for a responder: zeroed secret memory in which to keep ss for recent peers */
    uint8_t h[GRAPHENE_NOISE_HASH_SIZE];
    uint8_t ck[GRAPHENE_NOISE_HASH_SIZE];
    uint8_t k[GRAPHENE_NOISE_HASH_SIZE]; /* the cipher takes the first half */
    uint8_t rs[GRAPHENE_MAX_DH_SIZE], re[GRAPHENE_MAX_DH_SIZE];
};

void graphene_noise_start(struct graphene_noise *noise, const struct graphene_cipher_type *cipher,
                          struct hermes_bytes prologue, const struct graphene_dh_key *own_static,
                          struct hermes_bytes responder_static);

/* Each appends its message, or the payload that it found. */
HERMES_MUST_USE hermes_status graphene_noise_write_first(struct graphene_noise *noise, struct hermes_buffer *out,
                                                         const struct graphene_dh_key *ephemeral,
                                                         struct hermes_bytes payload);
HERMES_MUST_USE hermes_status graphene_noise_read_first(struct graphene_noise *noise, struct hermes_buffer *payload,
                                                        struct hermes_bytes message);
HERMES_MUST_USE hermes_status graphene_noise_write_second(struct graphene_noise *noise, struct hermes_buffer *out,
                                                          const struct graphene_dh_key *ephemeral,
                                                          struct hermes_bytes payload);
HERMES_MUST_USE hermes_status graphene_noise_read_second(struct graphene_noise *noise, struct hermes_buffer *payload,
                                                         struct hermes_bytes message);

struct hermes_bytes graphene_noise_peer(const struct graphene_noise *noise);

/* The two keys of Split(), joined. */
void graphene_noise_split(const struct graphene_noise *noise, uint8_t out[2 * GRAPHENE_KEY_SIZE]);
