/* Bringing a key's first sharing into force, whoever dealt it. */
#pragma once

#include "admin/cluster.h"

/* Signs the roster, and has all its members store it. A new or deleted key gets an empty policy. */
HERMES_MUST_USE hermes_status first_sharing_announce(struct cluster *cluster, struct managed_key *key,
                                                     const struct roster *draft);

/* The members' acks. Start from zeros. */
struct receipts {
    size_t count;
    struct ack acks[INDEX_MAX];
    uint8_t proofs[INDEX_MAX][PROOF_MAX_SIZE];
};

HERMES_MUST_USE hermes_status receipts_add(struct receipts *receipts, const struct member *member, struct ack ack);

/* Requires an ack from every member, and makes their certificate the key's floor. */
HERMES_MUST_USE hermes_status first_sharing_certify(struct cluster *cluster, struct managed_key *key,
                                                    const struct header *header, struct hermes_bytes commitments,
                                                    const struct receipts *receipts);

/* Hands out the floor, and waits until the members hold its shares. */
HERMES_MUST_USE hermes_status first_sharing_commit(struct cluster *cluster, struct managed_key *key);
