/* What the members say as they generate a key, through an admin who only passes it on. docs/protocol.md has the bytes.
 *
 *   PLEDGE  the plan; each member answers with a signed hash of its contribution, and with one-time box keys
 *   OPEN    all pledges; each answers with its contribution, and a sub-share sealed to each member
 *   SETTLE  all openings, once the roster is there; each answers with an ack, or complains of a dealer
 *
 * The admin and each member keep the same transcript, and make the same checks as they add to it. */
#pragma once

#include <cluster/messages.h>
#include <keytype/generation.h>

enum {
    PLAN_NONCE_SIZE = 16,
    PLEDGE_SALT_SIZE = 32,
    BOX_KEY_SIZE = 32,
};

struct generation_plan {
    uint8_t nonce[PLAN_NONCE_SIZE];
    enum key_type type;
    struct sharing_shape shape;
    struct identity members[INDEX_MAX + 1];
};

/* With a fresh nonce. Of the draft's parameters only the type counts. */
struct generation_plan generation_plan_for(const struct roster *draft);

struct pledge {
    struct digest hidden;
    uint8_t box_keys[INDEX_MAX + 1][BOX_KEY_SIZE]; /* one for each dealer, so that a complaint opens only one box */
    uint8_t signature[SIGNATURE_SIZE];
};

struct opening {
    struct hermes_bytes salt;
    struct hermes_bytes contribution;
    struct proof proofs[INDEX_MAX]; /* that the dealer knows the first threshold of sub-shares, and so its secret */
    struct hermes_bytes boxes[INDEX_MAX + 1];
};

/* It holds no secret. */
struct transcript {
    struct generation_plan plan;
    struct digest plan_digest;
    index_set pledged;
    struct pledge pledges[INDEX_MAX + 1];
    index_set opened;
    struct opening openings[INDEX_MAX + 1];
    struct hermes_buffer encoded_openings[INDEX_MAX + 1];
};

/* Refuses a plan that no roster could follow. */
HERMES_MUST_USE hermes_status transcript_new(struct transcript **out, const struct signing_key *root,
                                             const struct generation_plan *plan);
void transcript_free(struct transcript *transcript);
DEFINE_AUTO(struct transcript, transcript_free)

/* Each takes what one member said. Saying the same again changes nothing, and saying anything else is refused, as is
 * an opening before all pledges are in. */
HERMES_MUST_USE hermes_status transcript_add_pledge(struct transcript *transcript, unsigned member,
                                                    struct hermes_bytes encoded);
HERMES_MUST_USE hermes_status transcript_add_opening(struct transcript *transcript, unsigned member,
                                                     struct hermes_bytes encoded);

/* Checks the proofs in a member's opening, which only the admin need do. Without them, members that all lie could
 * pass off the public half of somebody else's key as theirs, and the roster would hand them that key. */
HERMES_MUST_USE hermes_status transcript_check_proofs(const struct transcript *transcript, unsigned member);

/* Needs all openings. Gives the key's parameters, with the highest index limit, and appends its commitments. */
HERMES_MUST_USE hermes_status transcript_sum(struct key_params *params, struct hermes_buffer *commitments,
                                             const struct transcript *transcript);

/* HERMES_ERR_VERIFY unless the roster has the plan's members and threshold, and the key that transcript_sum gave. */
HERMES_MUST_USE hermes_status transcript_check_roster(const struct transcript *transcript,
                                                      const struct key_params *summed, const struct roster *roster);

/* The secret key of one box. A receiver that shows it complains of that dealer, who knows what the box holds. */
struct box_secret {
    unsigned dealer;
    uint8_t bytes[BOX_KEY_SIZE];
};

/* Puts the sub-share in `value`, an empty secret buffer, or sets *wrong. A failure says nothing of the dealer. */
HERMES_MUST_USE hermes_status transcript_unseal(struct hermes_buffer *value, bool *wrong,
                                                const struct transcript *transcript, unsigned receiver,
                                                const struct box_secret *secret);

/* Sets *liar to the dealer if the complaint is true, and to the receiver if not. */
HERMES_MUST_USE hermes_status transcript_judge(unsigned *liar, const struct transcript *transcript, unsigned receiver,
                                               const struct box_secret *complaint);

/* ---- What a member says ---- */

/* All that a member draws. Start from {0}, in secret memory. */
struct dealer_secrets {
    unsigned dealer;
    uint8_t salt[PLEDGE_SALT_SIZE];
    struct hermes_buffer contribution;
    struct hermes_buffer proofs;
    struct hermes_buffer subshares[INDEX_MAX + 1];
    uint8_t box_keys[INDEX_MAX + 1][BOX_KEY_SIZE];
    struct box_secret box_secrets[INDEX_MAX + 1];
};

HERMES_MUST_USE hermes_status dealer_secrets_draw(struct dealer_secrets *out, const struct transcript *transcript,
                                                  unsigned dealer, const struct secret_identity *self);

/* Wipes the sub-shares, and frees all that it points to. The box secrets stay. */
void dealer_secrets_clear(struct dealer_secrets *secrets);

HERMES_MUST_USE hermes_status pledge_write(struct hermes_buffer *out, const struct transcript *transcript,
                                           const struct dealer_secrets *own, const struct secret_identity *self);

/* Needs all pledges. */
HERMES_MUST_USE hermes_status opening_write(struct hermes_buffer *out, const struct transcript *transcript,
                                            const struct dealer_secrets *own, const struct secret_identity *self);

/* ---- The requests. The fields of the first two replies are a pledge and an opening. ---- */

void pledge_request_write(struct hermes_buffer *out, const struct transcript *transcript);
void open_request_write(struct hermes_buffer *out, const struct transcript *transcript);
void settle_request_write(struct hermes_buffer *out, const struct transcript *transcript, const struct header *header);

/* Reads all the fields of PLEDGE. */
HERMES_MUST_USE hermes_status generation_plan_read(struct generation_plan *out, struct hermes_reader *in);

/* The fields of a reply to SETTLE begin with this. An ack follows if the complaint is NULL. */
void complaint_write(struct hermes_buffer *out, const struct box_secret *complaint);

/* The dealer is 0 if there is an ack instead. */
HERMES_MUST_USE hermes_status settle_reply_parse(struct ack *ack, struct box_secret *complaint,
                                                 struct hermes_bytes message);
