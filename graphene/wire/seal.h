/* Sealed frames at each level, on streams and in datagrams. */
#pragma once

#include "crypto/cipher.h"
#include "wire/frame.h"

enum {
    REPLAY_WINDOW = 1024
};

/* An endpoint's working space, shared by all its links. */
struct graphene_sealer {
    enum graphene_level level;
    struct graphene_cipher cipher;
    struct hermes_buffer plain;
    bool *canary; /* turns false in a forked child, together with every key */
};

struct graphene_link_keys {
    uint8_t send[GRAPHENE_KEY_SIZE], receive[GRAPHENE_KEY_SIZE];
};

/* One end of one link. */
struct graphene_seal_state {
    struct graphene_link_keys *keys; /* NULL at level CLEAR */
    const uint8_t *sid;              /* set for datagrams */
    uint64_t sent, received;         /* the next counters */
    uint64_t bytes;
    uint8_t seen[REPLAY_WINDOW / 8];
};

HERMES_MUST_USE hermes_status graphene_sealer_init(struct graphene_sealer *sealer, struct graphene_policy policy);
void graphene_sealer_free(struct graphene_sealer *sealer);

/* Allocates the keys, for the caller to fill. */
HERMES_MUST_USE hermes_status graphene_seal_begin(struct graphene_seal_state *state, const uint8_t *datagram_sid);
void graphene_seal_end(struct graphene_sealer *sealer, struct graphene_seal_state *state);

/* What sealing adds to the body of a frame. */
size_t graphene_seal_overhead(enum graphene_level level, bool datagram);

/* True when the keys have had their share of use, and the client should make a new link. */
bool graphene_seal_is_worn(const struct graphene_seal_state *state);

HERMES_MUST_USE hermes_status graphene_seal(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                                            struct hermes_buffer *out, uint8_t type, const struct hermes_bytes *parts,
                                            size_t count);

/* plain is valid until graphene_sealer_wipe. A failure changes no state. */
HERMES_MUST_USE hermes_status graphene_open(struct graphene_sealer *sealer, struct graphene_seal_state *state,
                                            const struct graphene_frame *frame, struct hermes_bytes *plain);
void graphene_sealer_wipe(struct graphene_sealer *sealer);

DEFINE_AUTO(struct graphene_sealer, graphene_sealer_wipe)
