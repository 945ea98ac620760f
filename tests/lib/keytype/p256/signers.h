/* All members of one sharing in one process, with the messages of a signature laid open between its rounds. Everything
 * follows from fixed seeds. */
#pragma once

#include "pairing_secrets.h"
#include "rounds.h"
#include "unit.h"

struct members {
    struct key_params key;
    struct scalar shares[RUN_SLOTS];
    struct signer signers[RUN_SLOTS];
    struct pairing *pairings[RUN_SLOTS][RUN_SLOTS]; /* by holder and peer */
};

struct members *members_new(unsigned threshold, index_set indices);
void members_free(struct members *members);
DEFINE_AUTO(struct members, members_free)

/* Replaces their pairing, and leaves its messages in the buffers. */
void members_pair(struct members *members, unsigned initiator, unsigned responder, const char *fresh,
                  struct hermes_buffer messages[3]);

/* Makes the pairings that the set lacks, and puts retired ones back in use, which only a test may do. */
void members_prepare(struct members *members, index_set set);

struct signing {
    struct members *members;
    struct run_request request;
    uint8_t digest[P256_SCALAR_SIZE];
    struct run *runs[RUN_SLOTS];
    struct hermes_buffer round1[RUN_SLOTS][RUN_SLOTS]; /* by sender and receiver */
    struct hermes_buffer round2[RUN_SLOTS][RUN_SLOTS];
    uint8_t partials[RUN_SLOTS][RUN_PARTIAL_SIZE];
};

/* No run is started yet, so the request may still be changed. */
struct signing *signing_new(struct members *members, index_set set);
void signing_free(struct signing *signing);
DEFINE_AUTO(struct signing, signing_free)

/* One member's steps. signing_commit starts a new run in place of any earlier one. */
void signing_commit(struct signing *signing, unsigned member, const char *fresh);
hermes_status signing_receive(struct signing *signing, unsigned member);
hermes_status signing_open(struct signing *signing, unsigned member); /* receives, judges and opens */
hermes_status signing_finish(struct signing *signing, unsigned member);

/* The same for all signers, who must succeed. */
void signing_commit_all(struct signing *signing, const char *fresh);
void signing_open_all(struct signing *signing);
void signing_finish_all(struct signing *signing);

hermes_status signing_sum(uint8_t out[P256_SIGNATURE_SIZE], const struct signing *signing);

static inline struct round1 *round1_of(struct signing *signing, unsigned sender, unsigned receiver)
{
    return (struct round1 *)signing->round1[sender][receiver].data;
}

static inline struct round2 *round2_of(struct signing *signing, unsigned sender, unsigned receiver)
{
    return (struct round2 *)signing->round2[sender][receiver].data;
}
