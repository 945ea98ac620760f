/* The key schedule: from the handshake to the rolling session key, and from that to the keys of a link. */
#pragma once

#include "crypto/noise.h"
#include "wire/frame.h"

enum {
    LINK_NONCE_SIZE = 16,
    RECON_FIELDS_SIZE = GRAPHENE_SID_SIZE + 2 * sizeof(uint32_t) + LINK_NONCE_SIZE,
    RECON_SIZE = RECON_FIELDS_SIZE + GRAPHENE_TAG_SIZE,
    RECON_ACK_SIZE = LINK_NONCE_SIZE + GRAPHENE_TAG_SIZE
};

/* Starts Noise with the prologue that binds the policy and the server's name. */
void graphene_schedule_start(struct graphene_noise *noise, struct graphene_policy policy,
                             const struct graphene_cipher_type *cipher, const struct graphene_identity *own,
                             const struct graphene_record *server);

/* Belongs in secret memory. */
struct graphene_handshake {
    struct graphene_noise noise;
    uint8_t key[GRAPHENE_SESSION_KEY_SIZE];
};

/* Derives K_0, and points the import's key and transcript into the handshake. */
void graphene_schedule_finish(struct graphene_import *import, struct graphene_handshake *handshake);

/* Turns K_j into K_(j + steps). */
void graphene_schedule_roll(uint8_t key[GRAPHENE_SESSION_KEY_SIZE], uint32_t steps);

/* LK, from K_done and the fields of a RECON. link_key may be the session key's memory. */
void graphene_schedule_link_key(uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE],
                                const uint8_t session_key[GRAPHENE_SESSION_KEY_SIZE], const uint8_t *recon_fields);

/* What the client proves and sends with, and the same for the server, which adds its nonce. */
void graphene_schedule_client(uint8_t tag[GRAPHENE_TAG_SIZE], uint8_t *key, const struct graphene_cipher_type *cipher,
                              const uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE]);
void graphene_schedule_server(uint8_t tag[GRAPHENE_TAG_SIZE], uint8_t *key, const struct graphene_cipher_type *cipher,
                              const uint8_t link_key[GRAPHENE_SESSION_KEY_SIZE], const uint8_t nonce[LINK_NONCE_SIZE]);

HERMES_MUST_USE hermes_status graphene_import_check(const struct graphene_import *import,
                                                    struct graphene_policy policy);
