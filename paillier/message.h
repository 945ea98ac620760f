/* What both sides of the protocol share: the description of a run, framing, signatures and submissions.
 *
 * Every request and answer is version u8 | step u8 | run hash | body. docs/peerbench-protocol.md has the bodies. */
#pragma once

#include <sodium.h>

#include <hermes/bytes.h>
#include <hermes/paillier_protocol.h>

#include "knowledge.h"
#include "totals.h"

enum {
    PROTOCOL_VERSION = 1,
    LEADER = 0, /* the seat that makes the key */
    TAG_SIZE = 16,
    MASK_SIZE = 22, /* 128 bits more than an input */
    MAX_ROWS = 2,   /* that one member ranks */
    MAX_CIPHERTEXT_SIZE = 2 * MAX_MODULUS_SIZE
};

#define LABEL_JOIN "bench/1 join"
#define LABEL_KEY "bench/1 key"
#define LABEL_SUBMIT "bench/1 submit"
#define LABEL_RESULT "bench/1 result"

struct description {
    struct hermes_buffer encoding;
    uint8_t hash[PAILLIER_HASH_SIZE];
    struct paillier_kpi kpi;
    uint32_t period;
    struct paillier_layout layout;
    struct paillier_seat *seats; /* ascending by id */
    size_t count;
};

/* Encodes a plan under a fresh run id. */
HERMES_MUST_USE hermes_status paillier_description_write(struct hermes_buffer *out, const struct paillier_plan *plan);

/* Checks the size of the roster and of every cohort. Free the description even after a failure. */
HERMES_MUST_USE hermes_status paillier_description_read(struct description *out, struct hermes_bytes encoding,
                                                        const struct paillier_trust *trust);
void paillier_description_free(struct description *description);

/* Returns count if the member has no seat. */
size_t paillier_description_find(const struct description *description, const uint8_t *id);

/* Requires the key that a threshold KPI names. */
HERMES_MUST_USE hermes_status paillier_check_threshold_key(const struct paillier_kpi *kpi,
                                                           const struct paillier_threshold *key);

static inline bool is_majority(const struct description *description, size_t count)
{
    return 2 * count > description->count;
}

static inline void hash_bytes(uint8_t out[PAILLIER_HASH_SIZE], struct hermes_bytes bytes)
{
    crypto_generichash(out, PAILLIER_HASH_SIZE, bytes.data, bytes.size, NULL, 0);
}

struct message {
    enum paillier_step step;
    const uint8_t *run_hash;
    struct hermes_bytes body;
};

void paillier_message_begin(struct hermes_buffer *out, enum paillier_step step, const uint8_t *run_hash);
HERMES_MUST_USE hermes_status paillier_message_read(struct message *out, struct hermes_bytes bytes);

/* What is signed after the label, which binds the content to one run. */
struct statement {
    uint8_t run_hash[PAILLIER_HASH_SIZE];
    uint8_t content_hash[PAILLIER_HASH_SIZE];
};

struct statement paillier_statement(const struct description *description, struct hermes_bytes content);

/* Checks content | signature. */
HERMES_MUST_USE hermes_status paillier_check_signed(const struct description *description, const uint8_t *sign_key,
                                                    const char *label, struct hermes_bytes content,
                                                    const uint8_t *signature);

/* Admits a credential, and requires it to be that seat's. */
HERMES_MUST_USE hermes_status paillier_admit_seat(const struct description *description, size_t seat,
                                                  const struct paillier_trust *trust, struct hermes_bytes credential,
                                                  bool current, uint8_t sign_key[PAILLIER_SIGN_KEY_SIZE]);

/* <credential> | a fresh X25519 key | signature. The views point into the input. */
struct join {
    struct hermes_bytes credential;
    const uint8_t *box_key;
    uint8_t sign_key[PAILLIER_SIGN_KEY_SIZE];
};

HERMES_MUST_USE hermes_status paillier_join_read(struct join *out, struct hermes_reader *in,
                                                 const struct description *description, size_t seat,
                                                 const struct paillier_trust *trust, bool current);

static inline size_t sealed_key_size(const struct paillier_kpi *kpi)
{
    return kpi->key_bits / BYTE_BITS + crypto_box_SEALBYTES;
}

/* A submission is E(u) | E(u^2). Under a threshold key it is E(u + 2^128 u^2) with a proof | signature: members help to
 * decrypt the sum unseen, so one who submitted a multiple of another's ciphertext would have that decrypted. */
static inline size_t submission_size(const struct paillier_kpi *kpi)
{
    size_t modulus_size = kpi->key_bits / BYTE_BITS;

    return kpi->threshold ? proved_ciphertext_size(modulus_size) + PAILLIER_SIGNATURE_SIZE : 2 * (2 * modulus_size);
}

/* What that proof is bound to. The JOINs hold fresh keys, so a member who has left a run cannot go back to open it. */
struct submitter {
    struct statement joins;
    uint8_t id[PAILLIER_ID_SIZE];
};

struct submitter paillier_submitter(const struct description *description, struct statement joins, size_t seat);

HERMES_MUST_USE hermes_status paillier_submission_check(const struct description *description,
                                                        const struct paillier_public *key, const uint8_t *sign_key,
                                                        struct submitter submitter, struct hermes_bytes submission);

/* Adds count ciphertexts, which lie stride bytes apart, into one slot of the totals. */
HERMES_MUST_USE hermes_status paillier_add_to_slot(const struct paillier_public *key, uint8_t *totals, enum slot slot,
                                                   const uint8_t *ciphertexts, size_t stride, size_t count);

/* Starts the totals with the sum and the squares of all submissions. */
HERMES_MUST_USE hermes_status paillier_submissions_sum(const struct description *description,
                                                       const struct paillier_public *key, uint8_t *totals,
                                                       struct hermes_bytes submissions);
