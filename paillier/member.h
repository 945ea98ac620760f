/* The inside of a member. member.c admits requests, member_key.c agrees on the key, member_values.c handles the
 * inputs, and member_open.c the totals. */
#pragma once

#include "message.h"

/* Everything about one run, in secret memory. */
struct member_run {
    struct description description;
    size_t seat;
    enum paillier_step answered; /* the furthest step */
    unsigned rows;

    uint8_t box_public[crypto_box_PUBLICKEYBYTES];
    uint8_t box_secret[crypto_box_SECRETKEYBYTES];
    uint8_t (*sign_keys)[PAILLIER_SIGN_KEY_SIZE];
    struct statement joins;       /* under a threshold key */
    struct paillier_private *key; /* NULL under a threshold key */
    uint8_t tag_key[PAILLIER_HASH_SIZE];

    bool agreed;
    uint8_t proposal_hash[PAILLIER_HASH_SIZE];
    uint8_t totals[MAX_CIPHERTEXT_SIZE];
};

/* In secret memory, for the value. */
struct paillier_member {
    struct paillier_member_options options;
    struct paillier_identity identity;
    uint64_t input;
    struct member_run *run;
    uint8_t last_request[PAILLIER_HASH_SIZE];
    struct hermes_buffer last_answer;
};

static inline const struct paillier_public *member_public_key(const struct paillier_member *member)
{
    return member->run->key ? paillier_public_of(member->run->key)
                            : paillier_threshold_public(member->options.threshold_key);
}

/* Appends the member's signature on the content, which may lie within out. */
HERMES_MUST_USE hermes_status paillier_member_sign(const struct paillier_member *member,
                                                   const struct description *description, const char *label,
                                                   struct hermes_bytes content, struct hermes_buffer *out);

/* The ledger's rules, and its two durable changes. */
HERMES_MUST_USE hermes_status paillier_ledger_check_period(const struct paillier_member_options *options);
HERMES_MUST_USE hermes_status paillier_ledger_check_cohort(const struct paillier_member_options *options,
                                                           const struct member_run *run);
HERMES_MUST_USE hermes_status paillier_ledger_bind(struct paillier_member_options *options,
                                                   const struct member_run *run);
HERMES_MUST_USE hermes_status paillier_ledger_spend(struct paillier_member_options *options);

/* Verifies all JOINs and, unless there is a threshold key, the leader's key. */
HERMES_MUST_USE hermes_status paillier_member_accept_key(struct paillier_member *member, struct hermes_bytes body);

/* Each appends the body of its answer. */
typedef hermes_status member_step(struct paillier_member *member, struct hermes_bytes body, struct hermes_buffer *out);
member_step paillier_member_key, paillier_member_submit, paillier_member_rank, paillier_member_agree,
    paillier_member_open;
