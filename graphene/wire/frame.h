/* Frame types, hints, and the queue of frames that wait to be sent. docs/graphene-protocol.md defines the bodies. */
#pragma once

#include "common.h"

enum {
    FRAME_PUB = 1,
    FRAME_ACK = 2,
    FRAME_RECON = 3,
    FRAME_REQ = 4,
    FRAME_RES = 5,
    FRAME_EXP = 6,
    FRAME_ERR = 7,
    FRAME_QUERY = 8,
    FRAME_REPLY = 9,
    FRAME_RECON_ACK = 0x40 | FRAME_ACK,
    FRAME_EXP_HINT = 0x80 | FRAME_EXP,
    FRAME_ERR_HINT = 0x80 | FRAME_ERR
};

enum {
    COOKIE_SIZE = 16,
    QUERY_VERSION = 1,
    REQ_PREFIX_SIZE = 5, /* id and lag */
    RES_PREFIX_SIZE = 4,
    ERR_RESULT_GONE = 0x80, /* any other code in a sealed ERR is a hermes_status */
    OUTBOX_HIGH_WATER = 256 * 1024,
    MAX_DATAGRAM_SIZE = 65507
};

/* Why a sealed EXP ends a session. */
enum graphene_reason {
    REASON_EXPIRED = 1,
    REASON_ENDED = 2,
    REASON_DISTRUSTED = 3,
    REASON_TOO_LARGE = 4,
    REASON_PROTOCOL = 5,
    REASON_OVERLOAD = 6
};

void graphene_frame_header(uint8_t out[GRAPHENE_HEADER_SIZE], uint8_t type, size_t body_size);
void graphene_frame_write(struct hermes_buffer *out, uint8_t type, const struct hermes_bytes *parts, size_t count);

/* False unless the datagram is exactly one frame. */
bool graphene_frame_parse_datagram(struct graphene_frame *out, struct hermes_bytes datagram);

/* The sid that a RECON or a sealed datagram names, or NULL. */
const uint8_t *graphene_frame_sid(const struct graphene_frame *frame);
uint16_t graphene_sid_instance(const uint8_t sid[GRAPHENE_SID_SIZE]);

/* The cookie that an ERR hint offers, or NULL. */
const uint8_t *graphene_hint_cookie(const struct graphene_frame *frame);

/* Write the EXP hint for a session that is not there, and the ERR hint that stands for a failure. */
void graphene_hint_write_expired(struct hermes_buffer *out, const uint8_t sid[GRAPHENE_SID_SIZE]);
void graphene_hint_write(struct hermes_buffer *out, hermes_status failure);

/* A status that a peer sent for a failure, which is never HERMES_OK. */
hermes_status graphene_status_from_wire(uint8_t code);

struct graphene_outbox {
    struct hermes_buffer frames;
    size_t sent;
};

struct hermes_bytes graphene_outbox_waiting(const struct graphene_outbox *outbox);
void graphene_outbox_sent(struct graphene_outbox *outbox, size_t size);
void graphene_outbox_free(struct graphene_outbox *outbox);

/* Offers what the inbox holds, followed by the input, to a reader that returns how much it used, and keeps the rest.
 * Nothing is copied while frames arrive whole. The reader must leave the inbox alone. */
HERMES_MUST_USE hermes_status graphene_inbox_feed(struct hermes_buffer *inbox, struct hermes_bytes input,
                                                  size_t (*read)(void *context, struct hermes_bytes bytes),
                                                  void *context);

/* The limits that a caller has chosen, where zero stands for the default. */
HERMES_MUST_USE hermes_status graphene_limits_check(size_t frame_limit, size_t datagram_limit);
