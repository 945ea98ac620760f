/* Tallies: a peer group's mean, variance and bucket counts under a threshold key, with nobody online together.
 *
 * A dealer gives a group a charter, and its holders a share each. Members submit to the provider. After a period's
 * closing date holders check in, one by one: each adds the submissions up itself and partly decrypts the sum.
 *
 * Against the provider together with as many holders as the charter names, a member's values for one period are in
 * at most one sum that can be opened, and that sum holds at least PAILLIER_MIN_HIDDEN values that they do not know.
 * docs/peerbench-security.md has the argument and its limits, and docs/peerbench-protocol.md the encodings.
 *
 * Here a member's id is its Ed25519 key, and also its credential. Charters never change, so threads may share them. */
#pragma once

#include <hermes/paillier_protocol.h>

HERMES_BEGIN_API

enum {
    PAILLIER_MIN_HIDDEN = 5,
    PAILLIER_MIN_COLLUDERS = PAILLIER_MIN_CONTRIBUTORS - PAILLIER_MIN_HIDDEN,
    PAILLIER_MAX_SUM_SIZE = 2 * PAILLIER_LARGE_BITS / 8
};

/* What the dealer decides. */
struct paillier_terms {
    struct paillier_kpi kpi;
    uint32_t first_period, last_period;
    uint16_t colluders;     /* from PAILLIER_MIN_COLLUDERS to the holders less PAILLIER_MIN_HIDDEN */
    uint16_t holder_count;  /* up to PAILLIER_MAX_HOLDERS */
    const uint8_t *holders; /* their ids end to end, ascending */
};

HERMES_MUST_USE hermes_status paillier_terms_check(const struct paillier_terms *terms);

/* Start from {0}. */
struct paillier_charter {
    struct paillier_terms terms;
    uint16_t least_submissions; /* of holders; other members' come on top */
    uint16_t least_check_ins;
    uint64_t retirement; /* the time from which nobody uses the key, and holders erase their shares */
    uint8_t hash[PAILLIER_HASH_SIZE];
    struct paillier_threshold *key;
};

/* Appends a charter, and to a secret buffer one share for each holder. The primes are safe ones, for this charter
 * alone. The dealer could decrypt every submission, so it must erase the primes and the shares. */
HERMES_MUST_USE hermes_status paillier_charter_deal(struct hermes_buffer *out, const struct paillier_terms *terms,
                                                    struct hermes_bytes primes, struct hermes_buffer *shares);

/* The caller makes sure that the encoding comes from the dealer, and keeps it for as long as the charter. Free the
 * charter even after a failure. */
HERMES_MUST_USE hermes_status paillier_charter_read(struct paillier_charter *out, struct hermes_bytes encoding);
void paillier_charter_free(struct paillier_charter *charter);

/* The member's number among the holders, from 1, or 0 if it has no share. */
unsigned paillier_charter_holder(const struct paillier_charter *charter, const uint8_t *id);

/* One group's period. */
struct paillier_tally {
    const struct paillier_charter *charter;
    uint32_t period;
    struct hermes_bytes submissions; /* once it is closed: end to end, ascending by id */
};

/* A submission starts with its sender's id. */
size_t paillier_submission_size(const struct paillier_charter *charter);

/* The member's submission among the tally's, or NULL. */
const uint8_t *paillier_tally_find(const struct paillier_tally *tally, const uint8_t *id);

/* ---- A member. ---- */

/* What a member does only one way for each KPI and period. */
enum paillier_pledge {
    PAILLIER_PLEDGE_CHARTER = 1, /* the charter that it submits under */
    PAILLIER_PLEDGE_SUM = 2      /* the submissions that it helps to open */
};

struct paillier_tally_member {
    struct paillier_kpi kpi; /* as the member agreed to it */
    uint8_t id[PAILLIER_ID_SIZE];
    uint64_t unix_time; /* by its own clock */
    struct paillier_trust trust;

    /* Ed25519 over label | 0x00 | data. */
    hermes_status (*sign)(void *context, const char *label, struct hermes_bytes data,
                          uint8_t signature[PAILLIER_SIGNATURE_SIZE]);

    /* In one atomic step: stores the hash unless this KPI, period and pledge have one, and replaces it with the one
     * that is stored. Returns once that is on disk. A member that forgets a pledge counts as a colluder. */
    hermes_status (*pledge)(void *context, uint32_t period, enum paillier_pledge pledge,
                            uint8_t hash[PAILLIER_HASH_SIZE]);
    void *context;
};

/* Appends a submission. The member need not be a holder, and may submit again to correct its value. */
HERMES_MUST_USE hermes_status paillier_tally_submit(const struct paillier_tally *tally,
                                                    const struct paillier_tally_member *member, int64_t value,
                                                    struct hermes_buffer *out);

/* Checks everything about a closed tally, and appends the holder's partial decryption of its sum. */
HERMES_MUST_USE hermes_status paillier_tally_check_in(const struct paillier_tally *tally,
                                                      const struct paillier_tally_member *member,
                                                      struct hermes_bytes share, struct hermes_buffer *out);

/* ---- The provider. ---- */

/* Checks a submission's signature and proof. One that fails would make every holder refuse the tally. */
HERMES_MUST_USE hermes_status paillier_tally_check(const struct paillier_tally *tally, struct hermes_bytes submission);

/* Writes the ciphertext that partial decryptions are of, for paillier_partial_verify. */
HERMES_MUST_USE hermes_status paillier_tally_sum(const struct paillier_tally *tally,
                                                 uint8_t sum[PAILLIER_MAX_SUM_SIZE]);

/* ---- Anybody. ---- */

/* Verifies enough partial decryptions, end to end, and with them the tally. HERMES_ERR_LIMIT if all is genuine but no
 * values have these totals, because a member submitted something else. */
HERMES_MUST_USE hermes_status paillier_tally_open(const struct paillier_tally *tally, struct hermes_bytes partials,
                                                  struct paillier_summary *summary);

HERMES_END_API
