/* What pairings and runs both need of the world: the time, a timer, and messages to peers. */
#pragma once

#include "joint/sharings.h"

struct post {
    struct joint_io io;
    uint64_t now;
    uint64_t due_ms; /* nothing is due earlier */
    uint64_t serials;
    size_t request_head, reply_head; /* how much io puts before the bytes that a tag covers */
};

/* It keeps nothing alive: whatever it was for is looked up again when it ends. */
struct joint_call {
    struct peer_request request; /* without its body */
    struct joint_name peer;
    struct peer *callee;
    uint64_t serial;
    uint8_t pairing_id[PAIRING_ID_SIZE]; /* that a round used */
    bool repeated;                       /* an ask that names the peer's pairing */
};

HERMES_MUST_USE hermes_status post_init(struct post *post, const struct joint_io *io);

void post_wake_at(struct post *post, uint64_t due_ms);

/* These write a message up to its body. */
void post_begin_request(const struct post *post, struct hermes_buffer *out, const struct bond *bond,
                        struct peer_request request);
void post_begin_reply(const struct post *post, struct hermes_buffer *out);

/* Takes the message. False if memory is short. */
HERMES_MUST_USE bool post_send(const struct post *post, const struct bond *bond, struct joint_call call,
                               struct hermes_buffer *message, uint64_t deadline_ms);

/* Sends a reply that has a body, to the request with this tag. */
void post_respond(const struct post *post, const struct bond *bond, void *inbound, const struct tag *request,
                  struct hermes_buffer *message);

/* Sends a reply that has none. */
void post_answer(const struct post *post, void *inbound, enum peer_answer answer);

/* The same, but a mismatch names the pairing with the asker, unless the bond is NULL. */
void post_answer_member(const struct post *post, const struct bond *bond, void *inbound, const struct tag *request,
                        enum peer_answer answer);

/* Whether the bond's member made this tag. `request` is as for tag_of. */
bool post_is_from(const struct bond *bond, const struct tag *request, struct hermes_bytes message,
                  const struct tag *tag);

/* A reply that is malformed, or whose body is not the member's own, counts as a refusal. The bond may be NULL. */
struct peer_reply post_read_reply(const struct bond *bond, const struct joint_call *call, struct hermes_bytes message);
