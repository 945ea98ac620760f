/* The statistics protocol: members compute through a provider, which learns only the result if it follows it.
 *
 * THE PROVIDER TOGETHER WITH ANY ONE MEMBER CAN READ EVERY INPUT, and a provider that cheats about 300 bits of them,
 * except under a threshold key. docs/peerbench-security.md has the guarantees, and docs/peerbench-protocol.md the
 * messages.
 *
 * Both sides take bytes and return bytes. The caller carries them over a channel that is encrypted and tells the
 * provider who is speaking. Each object serves one thread at a time, except where a comment says otherwise. */
#pragma once

#include <hermes/paillier_compare.h>
#include <hermes/paillier_kpi.h>

HERMES_BEGIN_API

enum {
    PAILLIER_ID_SIZE = 32,
    PAILLIER_SIGN_KEY_SIZE = 32,
    PAILLIER_SIGNATURE_SIZE = 64,
    PAILLIER_MAX_CREDENTIAL_SIZE = 1024,
    PAILLIER_COOLDOWN = 4 /* periods that a member sits out between two cohorts */
};

struct paillier_identity {
    uint8_t id[PAILLIER_ID_SIZE];
    uint8_t sign_key[PAILLIER_SIGN_KEY_SIZE]; /* Ed25519 */
};

/* Who is a member. Whoever decides that must be independent of the provider. */
struct paillier_trust {
    /* Verifies a credential, whose format is the caller's. If current is set, it must also be good now; otherwise it
     * signed a stored result, and may have lapsed since. */
    hermes_status (*admit)(void *context, struct hermes_bytes credential, bool current, struct paillier_identity *out);
    void *context;

    /* Leave it zero, for PAILLIER_MIN_CONTRIBUTORS. Smaller groups give their inputs away, and suit only experiments.
     */
    uint16_t least_contributors;
};

/* ---- A member, for one KPI and period. ---- */

/* What a member remembers of a KPI, so that no provider can learn its value by subtraction. It starts as zeros. */
struct paillier_ledger {
    uint32_t spent_until; /* the month after the last period that it agreed to open */
    uint32_t bound_until; /* the month after the last period that it submitted to, with this cohort */
    uint8_t cohort[PAILLIER_HASH_SIZE];
};

struct paillier_member_options {
    struct paillier_kpi kpi;
    uint32_t period;
    int64_t value;
    uint64_t unix_time;
    struct paillier_ledger ledger; /* only one member object at a time may use a KPI's ledger */
    struct paillier_trust trust;
    struct hermes_bytes credential; /* not copied */

    const struct paillier_threshold *threshold_key; /* for a threshold KPI; neither is copied */
    struct hermes_bytes share;

    /* Ed25519 over label | 0x00 | data. */
    hermes_status (*sign)(void *context, const char *label, struct hermes_bytes data,
                          uint8_t signature[PAILLIER_SIGNATURE_SIZE]);

    /* Returns once the ledger is on disk. After a failure the member does not answer. */
    hermes_status (*store)(void *context, const struct paillier_ledger *ledger);
    void *context;
};

struct paillier_member;

/* HERMES_ERR_STALE if the ledger has spent the period. */
HERMES_MUST_USE hermes_status paillier_member_new(struct paillier_member **out,
                                                  const struct paillier_member_options *options);

/* Erases the secrets of its run. */
void paillier_member_free(struct paillier_member *member);

/* Appends the answer to a request of the provider. A failure is a refusal: it appends nothing, and its message is for
 * the member alone. A repeated request gets the same answer. A new run replaces one that has not reached AGREE. */
HERMES_MUST_USE hermes_status paillier_member_handle(struct paillier_member *member, struct hermes_bytes request,
                                                     struct hermes_buffer *answer);

/* ---- The provider's side of one run. ----
 *
 * At each step: send a request to every seat that is due, take answers until the run is ready or a deadline passes,
 * then advance. */

enum paillier_step {
    PAILLIER_JOIN = 1,
    PAILLIER_KEY = 2,
    PAILLIER_SUBMIT = 3,
    PAILLIER_RANK = 4,
    PAILLIER_AGREE = 5,
    PAILLIER_OPEN = 6,
    PAILLIER_DONE = 7
};

const char *paillier_step_name(enum paillier_step step);

struct paillier_seat {
    uint8_t id[PAILLIER_ID_SIZE];
    uint32_t cohort; /* any number that its mates share */
};

struct paillier_plan {
    struct paillier_kpi kpi;
    uint32_t period;
    struct paillier_layout layout;     /* zero: packed, with the default blinding */
    const struct paillier_seat *seats; /* whole cohorts, in any order */
    size_t count;
};

struct paillier_run;

/* The key is for a threshold KPI, and must outlive the run. */
HERMES_MUST_USE hermes_status paillier_run_new(struct paillier_run **out, const struct paillier_plan *plan,
                                               const struct paillier_trust *trust,
                                               const struct paillier_threshold *key);
void paillier_run_free(struct paillier_run *run);

/* Seats are numbered from 0 in the order of their ids. */
size_t paillier_run_seats(const struct paillier_run *run);
const uint8_t *paillier_run_id(const struct paillier_run *run, size_t seat);

enum paillier_step paillier_run_step(const struct paillier_run *run);
bool paillier_run_is_due(const struct paillier_run *run, size_t seat);

/* Whether the seat missed or refused the last request that it was due to answer. */
bool paillier_run_is_absent(const struct paillier_run *run, size_t seat);

/* Appends a due seat's request. Make it once after each advance, and keep it for sending again. This is the heavy
 * work, and may run on other threads alongside any call that is about other seats. */
HERMES_MUST_USE hermes_status paillier_run_request(struct paillier_run *run, size_t seat,
                                                   struct hermes_buffer *request);

/* HERMES_ERR_STALE for an answer that is late or repeated. After any failure the run is as it was. */
HERMES_MUST_USE hermes_status paillier_run_answer(struct paillier_run *run, size_t seat, struct hermes_bytes answer);

/* Stops waiting for a seat that has refused. */
void paillier_run_excuse(struct paillier_run *run, size_t seat);

bool paillier_run_is_ready(const struct paillier_run *run);

/* Ends the step. RANK repeats while rows of absent seats go to others.
 *   HERMES_ERR_BUSY     too few have answered AGREE or OPEN; keep waiting, for the period can never be run again
 *   HERMES_ERR_TIMEOUT  the run is over; start another without the cohorts of absent seats
 * Any other failure also ends the run. */
HERMES_MUST_USE hermes_status paillier_run_advance(struct paillier_run *run);

/* Store a checkpoint on reaching AGREE, before any request. It holds no secret, and resumes at AGREE. */
HERMES_MUST_USE hermes_status paillier_run_checkpoint(const struct paillier_run *run, struct hermes_buffer *out);
HERMES_MUST_USE hermes_status paillier_run_resume(struct paillier_run **out, struct hermes_bytes checkpoint,
                                                  const struct paillier_trust *trust,
                                                  const struct paillier_threshold *key);

/* At DONE: the statistics, signed by a majority. */
HERMES_MUST_USE hermes_status paillier_run_result(const struct paillier_run *run, struct hermes_buffer *out);

/* ---- Anybody who has a result. ---- */

/* id and contributed may be NULL; otherwise contributed says whether that member's value is in the statistics. */
HERMES_MUST_USE hermes_status paillier_result_verify(struct hermes_bytes result, const struct paillier_trust *trust,
                                                     struct paillier_summary *summary, const uint8_t *id,
                                                     bool *contributed);

HERMES_END_API
