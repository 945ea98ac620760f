/* What nodes say to each other in a refresh, and how their seat keys vouch for it. docs/protocol.md has the bytes.
 * `state` must have the roster and the floor that the header names; `digest` is that of the header. */
#pragma once

#include <sodium.h>

#include <cluster/messages.h>
#include <node/key_state.h>

/* ---- PROPOSE, DEAL, READY and PREPARE: header | body | signature ---- */

HERMES_MUST_USE hermes_status step_write(struct hermes_buffer *out, const struct key_state *state,
                                         const struct secret_identity *self, enum request_type type,
                                         const struct header *header, struct hermes_bytes body);

/* Takes the signature off the end of `in`, which must be past the header, and so leaves it on the body. */
HERMES_MUST_USE hermes_status step_check(struct hermes_reader *in, const struct key_state *state,
                                         const struct member *sender, enum request_type type,
                                         const struct digest *digest);

/* ---- A receiver's reply to PROPOSE. It travels as it lies in memory. ---- */

struct offer {
    uint8_t box_key[crypto_box_PUBLICKEYBYTES]; /* made for this proposal alone; sub-shares are sealed to it */
    struct signing_key next_seat;
    uint8_t signature[SIGNATURE_SIZE];
};

HERMES_MUST_USE hermes_status offer_sign(struct offer *offer, const struct key_state *state,
                                         const struct secret_identity *self, const struct digest *digest);
HERMES_MUST_USE hermes_status offer_check(const struct offer *offer, const struct key_state *state,
                                          const struct member *receiver, const struct digest *digest);

/* The body of DEAL. */
struct offers {
    index_set from;
    struct offer at[INDEX_MAX + 1];
};

void offers_write(struct hermes_buffer *out, const struct offers *offers);
void offers_read(struct offers *out, struct hermes_reader *in);

/* The floor's seats, moved on by the offers. */
struct seats seats_after(const struct key_state *state, const struct offers *offers);

/* ---- What a dealer tells everybody alike ---- */

struct dealing {
    struct hermes_bytes encoded;
    struct stamp policy; /* the dealer's */
    struct digest seats;
    struct hermes_bytes commitments;
};

/* The commitments follow, to the end. */
void dealing_begin(struct hermes_buffer *out, const struct stamp *policy, const struct seats *seats);
HERMES_MUST_USE hermes_status dealing_parse(struct dealing *out, const struct key_state *state,
                                            const struct scheme *scheme, struct hermes_bytes encoded);
struct digest dealing_digest(const struct dealing *dealing);

/* Appends the commitments of the sharing that the dealings make, and gives its name. */
HERMES_MUST_USE hermes_status dealings_combine(struct sharing_id *id, struct hermes_buffer *commitments,
                                               const struct key_state *state, const struct scheme *scheme,
                                               const struct header *header,
                                               const struct dealing dealings[INDEX_MAX + 1]);

/* ---- What a dealer tells one receiver ---- */

struct signed_subshare {
    unsigned dealer;   /* in the floor's roster */
    unsigned receiver; /* in the newest */
    struct dealing dealing;
    uint8_t signature[SIGNATURE_SIZE];
    struct hermes_bytes value;
};

HERMES_MUST_USE hermes_status subshare_sign(struct signed_subshare *subshare, const struct key_state *state,
                                            const struct secret_identity *self, const struct digest *digest);
HERMES_MUST_USE hermes_status subshare_check_signature(const struct signed_subshare *subshare,
                                                       const struct key_state *state, const struct header *header);

/* The whole SUBSHARE request: header | dealing | signature and value, sealed. */
HERMES_MUST_USE hermes_status subshare_seal(struct hermes_buffer *out, const struct signed_subshare *subshare,
                                            const struct header *header, const struct offer *offer);

/* Fills in the signature and the value, which points into `opened`, an empty secret buffer. */
HERMES_MUST_USE hermes_status subshare_open(struct signed_subshare *subshare, struct hermes_buffer *opened,
                                            struct hermes_bytes sealed, const struct offer *offer,
                                            const uint8_t box_secret[crypto_box_SECRETKEYBYTES]);

/* Whether it contradicts the floor's commitments and its own. Never so under a floor of format 1, which has none. */
bool subshare_is_wrong(const struct signed_subshare *subshare, const struct key_state *state,
                       const struct scheme *scheme, const struct header *header);

/* ---- The body of READY ---- */

struct readiness {
    bool has_share; /* that fits the dealings it heard */
    index_set heard;
    struct digest dealings[INDEX_MAX + 1];
};

/* Only a wrong sub-share may be given as evidence. NULL for none. */
void readiness_write(struct hermes_buffer *out, const struct readiness *readiness,
                     const struct signed_subshare *evidence);

/* Leaves `in` on the evidence, or at its end. */
void readiness_read(struct readiness *out, struct hermes_reader *in);

/* Fills in all but the receiver, and checks the form alone. */
HERMES_MUST_USE hermes_status evidence_read(struct signed_subshare *out, const struct key_state *state,
                                            const struct scheme *scheme, struct hermes_reader *in);
