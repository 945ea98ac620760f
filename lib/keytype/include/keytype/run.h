/* A run is one node's part in one signature that k nodes make together. It lives in secret memory and is never stored.
 * docs/threshold-ecdsa.md has the arithmetic, and numbers the checks.
 *
 *     run_new      cheap
 *     run_commit   gives round 1 for each peer
 *     run_receive  takes round 1 from every peer; check 1
 *     run_judge    cheap; check 2
 *     run_open     gives round 2 for each peer
 *     run_finish   takes round 2 from every peer; checks 3 to 7; gives the partial for the client
 *
 * Each step works once, in this order. A failure or the last step wipes the run's secrets. One thread at a time may use
 * a run, and different runs may step in parallel even if they share pairings, except in run_judge.
 *
 * Arrays are indexed by member, and only the peers' entries are touched. Messages are appended to their buffers; after
 * a failure, send none of them. */
#pragma once

#include <keytype/pairing.h>

enum {
    RUN_ROUND1_SIZE = 12432,
    RUN_ROUND2_SIZE = 49572,
    RUN_PARTIAL_SIZE = 129,
    RUN_CONTEXT_SIZE = 32,
    RUN_SLOTS = INDEX_MAX + 1,
};

/* What the client asked for. All signers must be given the same. */
struct run_request {
    index_set signers;          /* the caller checks that these are k members of the sharing */
    struct hermes_bytes client; /* its key, as the channel proved it */
    struct hermes_bytes nonce;
    struct hermes_bytes digest; /* from operation_input */
};

enum run_fault {
    RUN_FAULT_NONE,
    RUN_FAULT_LOCAL,   /* no memory, or a step out of order */
    RUN_FAULT_RETIRED, /* a pairing is retired */

    /* A client, a restart or a third node can cause these. */
    RUN_FAULT_CONTEXT, /* check 1: the peer has another request or sharing */
    RUN_FAULT_PAIRING, /* check 1: the peer has another pairing, so pair up again */
    RUN_FAULT_ECHO,    /* check 3: the peer saw other commitments */
    RUN_FAULT_SUM,     /* check 7: some signer used a wrong share */

    /* Only the peer can cause these. */
    RUN_FAULT_FORM,
    RUN_FAULT_EXTENSION,      /* check 2 */
    RUN_FAULT_OPENING,        /* check 4 */
    RUN_FAULT_MULTIPLICATION, /* check 5 */
    RUN_FAULT_NONCE_INPUT,    /* check 6 */
    RUN_FAULT_KEY_INPUT,      /* check 6 */
};

struct run_failure {
    enum run_fault fault;
    index_set peers;  /* whose message or pairing it concerns, if anybody's */
    index_set blamed; /* those of them who surely deviated; their pairings are now retired */
};

struct run;

/* Names a request alike at all its signers. Round 1 begins with these bytes. */
void run_context(uint8_t out[RUN_CONTEXT_SIZE], struct hermes_bytes sharing, const struct run_request *request);

/* Keeps the pairings, and copies the rest. `fresh` is as for pairing_offer, and every random value of the run comes
 * from it, the share and the request. */
HERMES_MUST_USE hermes_status run_new(struct run **out, const struct signer *self, const struct run_request *request,
                                      struct pairing *const pairings[RUN_SLOTS], struct hermes_bytes fresh);
void run_free(struct run *run); /* accepts NULL */
DEFINE_AUTO(struct run, run_free)

HERMES_MUST_USE hermes_status run_commit(struct run *run, struct hermes_buffer round1[RUN_SLOTS]);

/* Does the work of check 2 as well, but neither its result nor its time tells the verdict. */
HERMES_MUST_USE hermes_status run_receive(struct run *run, const struct hermes_bytes round1[RUN_SLOTS]);

/* Gives the verdict of check 2, and retires the pairings that failed. Each verdict can tell a cheating peer one bit of
 * the pairing's secret, so none may follow a failure: make all calls that share a pairing on one thread or under one
 * lock. Once a pairing is retired, the fault is RUN_FAULT_RETIRED whatever the check found. */
HERMES_MUST_USE hermes_status run_judge(struct run *run);

HERMES_MUST_USE hermes_status run_open(struct run *run, struct hermes_buffer round2[RUN_SLOTS]);
HERMES_MUST_USE hermes_status run_finish(struct run *run, uint8_t partial[RUN_PARTIAL_SIZE],
                                         const struct hermes_bytes round2[RUN_SLOTS]);

/* Why the run's first failed step failed. */
struct run_failure run_failure(const struct run *run);

/* One word, for metrics and the audit log. */
const char *run_fault_name(enum run_fault fault);
