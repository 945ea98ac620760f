/* A node's own seat keys for one key. The key that the floor lists for it signs its steps of the next refresh, and
 * names the key after it. So whoever copies a node is left behind as the node goes on. */
#pragma once

#include <node/key_state.h>

enum {
    SEAT_KEYS_MAX = 255
};

HERMES_MUST_USE hermes_status seat_copy(struct seat *out, const struct seat *seat);

/* Makes the key that the node offers from now on. */
HERMES_MUST_USE hermes_status seat_add_key(struct seat *seat);

/* Call just before the certificate becomes the floor. Rotates the keys, and finds out whether the seat is lost. */
HERMES_MUST_USE hermes_status seat_follow(struct key_state *state, const struct identity *self,
                                          const struct certificate *certificate, const struct roster *roster);

/* Signs with the key that the floor lists for this node. */
HERMES_MUST_USE hermes_status seat_sign(uint8_t signature[SIGNATURE_SIZE], const struct key_state *state,
                                        const struct secret_identity *self, const char *label,
                                        const struct hermes_bytes *parts, size_t count);

bool seat_signed(const uint8_t signature[SIGNATURE_SIZE], const struct key_state *state, const struct member *signer,
                 const char *label, const struct hermes_bytes *parts, size_t count);
