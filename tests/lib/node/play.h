/* A coordinator's steps, one call each, so that a test can leave out, repeat or alter any of them. The leader's own
 * node knows nothing of it, and takes part like any other. */
#pragma once

#include "node/steps.h"
#include "world.h"

struct play {
    struct machine *leader;
    struct key_state *state; /* the leader's, at the start */
    struct header header;
    struct offers offers;
    struct hermes_buffer dealings[INDEX_MAX + 1];
    struct hermes_buffer ack_replies[INDEX_MAX + 1];
    size_t ack_count;
    struct ack acks[INDEX_MAX];
};

struct play play_begin(struct machine *leader, machine_set dealers);
void play_end(struct play *play);
#define AUTO_PLAY CLEANUP(play_end)

hermes_status play_step(struct play *play, struct machine *to, enum request_type type, struct hermes_bytes body,
                        struct hermes_buffer *reply);
hermes_status play_propose_to(struct play *play, struct machine *to, uint64_t serial);

/* Each goes on with those who go along. play_deal also lets the sub-shares arrive, and is true if all dealers dealt. */
void play_propose(struct play *play, machine_set machines);
bool play_deal(struct play *play);
void play_prepare(struct play *play);

/* Sends the certificate of whatever acks there are. True if any machine takes it. */
bool play_certify(struct play *play, machine_set told);
bool play_announce(struct play *play, const struct seats *seats, struct hermes_bytes commitments, machine_set told);

/* All the steps. */
bool play_through(struct play *play, machine_set receivers, machine_set told);

/* The request type and the header of a step between nodes. Leaves `rest` on what follows them. */
bool step_peek(enum request_type *type, struct header *header, struct hermes_reader *rest, struct hermes_bytes request);
