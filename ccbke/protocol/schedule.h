/* The key schedule, in the notation of docs/ccbke.md. Both structures belong in secret memory. */
#pragma once

#include "common.h"

enum {
    CCBKE_ID_SIZE = 16, /* of a batch, a nonce, an association and a tag */
    CCBKE_SECRET_SIZE = 64,
    CCBKE_ASSOCIATION_MS = 8 * 60 * 60 * 1000
};

enum ccbke_side {
    CCBKE_CONTROLLER,
    CCBKE_NODE
};

/* An exchange between its Diffie-Hellman agreement and its end. */
struct ccbke_exchange {
    uint8_t prk[CCBKE_SECRET_SIZE];
    uint8_t th[GRAPHENE_HASH_SIZE]; /* binds R1 and R2 */
    uint8_t h[GRAPHENE_HASH_SIZE];  /* binds all frames so far */
};

/* What outlives it. */
struct ccbke_keys {
    uint8_t rekeying[CCBKE_SECRET_SIZE];
    uint8_t exporting[CCBKE_SECRET_SIZE];
};

void ccbke_exchange_start(struct ccbke_exchange *out, struct hermes_bytes r1, struct hermes_bytes r2,
                          struct hermes_bytes shared);
void ccbke_exchange_restart(struct ccbke_exchange *out, const struct ccbke_keys *keys, struct hermes_bytes k1,
                            struct hermes_bytes k2, struct hermes_bytes shared);

/* Append R3 or R4 as a frame, or its contents, and add the frame to h. */
HERMES_MUST_USE hermes_status ccbke_exchange_seal(struct ccbke_exchange *exchange, struct hermes_buffer *out,
                                                  enum graphene_aead aead, enum ccbke_side sender,
                                                  struct hermes_bytes plain);
HERMES_MUST_USE hermes_status ccbke_exchange_open(struct ccbke_exchange *exchange, struct hermes_buffer *out,
                                                  enum graphene_aead aead, enum ccbke_side sender,
                                                  const struct graphene_frame *frame);

/* What each side vouches for: this transcript, its key and both identities. */
void ccbke_controller_leaf(uint8_t out[GRAPHENE_HASH_SIZE], const struct ccbke_exchange *exchange,
                           const uint8_t *controller_kid, const char *node_name);
void ccbke_node_claim(uint8_t out[GRAPHENE_HASH_SIZE], const struct ccbke_exchange *exchange,
                      const uint8_t *controller_kid, const uint8_t *node_kid);

void ccbke_exchange_aid(uint8_t out[CCBKE_ID_SIZE], const struct ccbke_exchange *exchange);

/* Derives the keys, and turns prk into K_0, to which import then points. */
void ccbke_exchange_finish(struct ccbke_exchange *exchange, struct ccbke_keys *keys, struct graphene_import *import);

/* A frame of rekeying ends with a tag over the rest of it. K2's also covers the K1 that it answers, which is otherwise
 * empty. */
void ccbke_tag_write(struct hermes_buffer *frame, const struct ccbke_keys *keys, struct hermes_bytes k1);
bool ccbke_tag_is_right(struct hermes_bytes frame, const struct ccbke_keys *keys, struct hermes_bytes k1);

HERMES_MUST_USE hermes_status ccbke_keys_export(const struct ccbke_keys *keys, const char *label, uint8_t *out,
                                                size_t size);
