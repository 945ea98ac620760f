/* What nodes say to each other to sign together. Parsed messages point into their input.
 *
 *     request: kind u8 | key (32) | sharing (32) | for ROUND: client (32), nonce (16) | for CONFIRM: ticket (8) | body
 *     reply:   answer u8 | body
 *
 * A tag follows every request, and every reply that has a body. post.h adds and checks it. */
#pragma once

#include "joint/tags.h"

enum {
    TICKET_SIZE = 8
};

/* The numbers are on the wire. Of two nodes, only that with the lower index offers. */
enum peer_request_kind {
    PEER_ROUND = 1,   /* round 1; the reply has round 2 */
    PEER_ASK = 2,     /* for an offer, in place of the pairing that the body names, if any; answered once it is made */
    PEER_OFFER = 3,   /* the reply has a ticket, and then the answer */
    PEER_CONFIRM = 4, /* repeats the ticket */
};

enum peer_answer {
    ANSWER_DONE = 0,
    ANSWER_MISMATCH = 1, /* the body is empty, or the id of its pairing with the asker, or zeros for none */
    ANSWER_REFUSED = 2,
    ANSWER_GAVE_UP = 3, /* because of another signer */
};

struct peer_request {
    enum peer_request_kind kind;
    struct joint_name key, sharing;
    struct run_name run;
    uint8_t ticket[TICKET_SIZE];
    struct hermes_bytes body;
    struct tag tag; /* neither written nor parsed here */
};

struct peer_reply {
    enum peer_answer answer;
    struct hermes_bytes body;
};

/* A body may also be appended afterwards. Parsing only bounds its size, and leaves the rest to the arithmetic. */
void peer_request_write(struct hermes_buffer *out, const struct peer_request *request);
HERMES_MUST_USE hermes_status peer_request_parse(struct peer_request *out, struct hermes_bytes message);
void peer_reply_write(struct hermes_buffer *out, const struct peer_reply *reply);
HERMES_MUST_USE hermes_status peer_reply_parse(struct peer_reply *out, struct hermes_bytes message);
