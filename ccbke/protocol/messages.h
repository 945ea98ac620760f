/* The six messages. Readers check form only, and return views into their input. Writers start an empty buffer. */
#pragma once

#include "protocol/schedule.h"

#define CCBKE_WAVE_LABEL "ccbke/1 wave"
#define CCBKE_NODE_LABEL "ccbke/1 node"

enum {
    CCBKE_R1 = GRAPHENE_FIRST_EXTENSION,
    CCBKE_R2,
    CCBKE_R3,
    CCBKE_R4,
    CCBKE_K1,
    CCBKE_K2,
    CCBKE_ENVELOPE
};

/* R1 = version | policy | batch | X, and R2 = batch | nonce | Y. */
struct ccbke_hello {
    struct hermes_bytes batch, value;
};

void ccbke_r1_write(struct hermes_buffer *frame, struct graphene_policy policy, const struct ccbke_hello *r1);
HERMES_MUST_USE hermes_status ccbke_r1_read(struct ccbke_hello *out, struct graphene_policy policy,
                                            struct hermes_bytes body);
void ccbke_r2_write(struct hermes_buffer *frame, const struct ccbke_hello *r2);
HERMES_MUST_USE hermes_status ccbke_r2_read(struct ccbke_hello *out, enum graphene_dh dh, struct hermes_bytes body);

/* How R3 and R4 begin, inside the seal. The record and the delegation may be empty. */
struct ccbke_proof {
    struct hermes_bytes kid, record, delegation, signature;
};

struct ccbke_r3 {
    struct ccbke_proof proof;
    uint16_t index, leaves;
    struct hermes_bytes path;
};

void ccbke_r3_write(struct hermes_buffer *plain, const struct ccbke_r3 *r3);
HERMES_MUST_USE hermes_status ccbke_r3_read(struct ccbke_r3 *out, struct hermes_bytes plain);

/* What the controller signs for a wave. */
void ccbke_wave_write(struct hermes_buffer *out, const uint8_t *batch, uint16_t leaves, const uint8_t *root);

/* R4 and K2 carry the sid and lifetime of the new session. */
void ccbke_r4_write(struct hermes_buffer *plain, const struct ccbke_proof *proof,
                    const struct graphene_import *session);
HERMES_MUST_USE hermes_status ccbke_r4_read(struct ccbke_proof *out, struct graphene_import *session,
                                            struct hermes_bytes plain);

struct ccbke_k1 {
    struct hermes_bytes aid, value;
    uint64_t seq;
};

void ccbke_k1_write(struct hermes_buffer *frame, const struct ccbke_k1 *k1, const struct ccbke_keys *keys);
HERMES_MUST_USE hermes_status ccbke_k1_read(struct ccbke_k1 *out, enum graphene_dh dh, struct hermes_bytes body);
void ccbke_k2_write(struct hermes_buffer *frame, struct hermes_bytes value, const struct graphene_import *session,
                    const struct ccbke_keys *keys, struct hermes_bytes k1);
HERMES_MUST_USE hermes_status ccbke_k2_read(struct hermes_bytes *value, struct graphene_import *session,
                                            enum graphene_dh dh, struct hermes_bytes body);
