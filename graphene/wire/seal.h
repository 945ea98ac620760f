/* Sealed frames at each level, on streams and in datagrams. */
#pragma once

#include "crypto/cipher.h"
#include "wire/frame.h"

enum {
    REPLAY_WINDOW = 1024,
    DATAGRAM_PREFIX_SIZE = GRAPHENE_SID_SIZE + sizeof(uint64_t)
};

/* An endpoint's working space, shared by all its links. */
struct graphene_sealer {
    const struct graphene_protection *protection;
    struct graphene_cipher cipher;
    struct hermes_buffer plain;
    bool *canary; /* turns false in a forked child, together with every key */
};

struct graphene_link_keys {
    uint8_t send[GRAPHENE_KEY_SIZE], receive[GRAPHENE_KEY_SIZE];
};

/* One end of one link. */
struct graphene_seal_state {
    struct graphene_link_keys *keys;            /* NULL at level CLEAR */
    const struct graphene_numbering *numbering; /* NULL on a stream, where frames come in order */
    const uint8_t *sid;                         /* for the numbering */
    uint64_t sent, received;                    /* the next counters */
    uint64_t bytes;
    uint8_t seen[REPLAY_WINDOW / 8];
};

/* What a level does to a frame's body. */
struct graphene_protection {
    /* The frame has been written up to `at`, and has room for the rest. */
    hermes_status (*seal)(struct graphene_sealer *sealer, struct graphene_seal_state *state, const uint8_t *frame,
                          uint8_t *at, const struct hermes_bytes *parts, size_t count);

    /* `rest` is the end of the frame, after any numbering. */
    hermes_status (*open)(struct graphene_sealer *sealer, const struct graphene_seal_state *state, uint64_t counter,
                          struct hermes_bytes frame, struct hermes_bytes rest, struct hermes_bytes *plain);
    size_t tag_size; /* without a tag no key is used, so nothing is counted */
};

extern const struct graphene_protection graphene_encrypted, graphene_tagged, graphene_unprotected;

/* Datagrams get lost, reordered and repeated, so each names its session and its counter. */
struct graphene_numbering {
    void (*write)(const struct graphene_seal_state *state, uint8_t prefix[DATAGRAM_PREFIX_SIZE]);
    hermes_status (*read)(const struct graphene_seal_state *state, struct hermes_reader *in, uint64_t *counter);
    void (*mark_received)(struct graphene_seal_state *state, uint64_t counter);
};

HERMES_MUST_USE hermes_status graphene_sealer_init(struct graphene_sealer *sealer,
                                                   const struct graphene_protection *protection,
                                                   const struct graphene_cipher_type *cipher);
void graphene_sealer_free(struct graphene_sealer *sealer);

/* Allocates the keys, for the caller to fill. */
HERMES_MUST_USE hermes_status graphene_seal_begin(struct graphene_seal_state *state);
void graphene_seal_use_datagrams(struct graphene_seal_state *state, const uint8_t sid[GRAPHENE_SID_SIZE]);
void graphene_seal_end(struct graphene_sealer *sealer, struct graphene_seal_state *state);

/* What sealing adds to the body of a frame. */
size_t graphene_seal_overhead(const struct graphene_sealer *sealer, bool datagram);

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
