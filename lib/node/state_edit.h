/* Making the next key_state from the last, and its stored form. A state is edited only until it is published. */
#pragma once

#include <hermes/flow.h>
#include <node/key_state.h>

DEFINE_AUTO(struct key_state, key_state_release)

/* The record must have its scheme, and own no commitments yet. */
HERMES_MUST_USE hermes_status record_set_commitments(struct record *record, struct hermes_bytes commitments);
void record_release(const struct record *record);
#define AUTO_RECORD CLEANUP(record_release)

/* The copy of NULL is an empty state. */
HERMES_MUST_USE hermes_status key_state_copy(struct key_state **out, const struct key_state *state);

/* Keeps the record's scheme and share, and copies its commitments. */
HERMES_MUST_USE hermes_status key_state_add(struct key_state *state, const struct record *record);

void key_state_erase(struct key_state *state, const struct record *record);
void key_state_erase_below(struct key_state *state, const struct sharing_id *id);

size_t key_state_pending(const struct key_state *state);

/* Pads to at least `least` bytes. out must be a secret buffer. */
void key_state_encode(struct hermes_buffer *out, const struct key_state *state, size_t least);
HERMES_MUST_USE hermes_status key_state_decode(struct key_state **out, const struct signing_key *root,
                                               struct hermes_bytes encoded);
