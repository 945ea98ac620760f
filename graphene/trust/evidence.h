/* Signatures on requests and responses. A signed message ends with a trailer: time u64 | signature. */
#pragma once

#include "trust/delegation.h"

/* What a session needs to sign and check. Without delegations its messages are unsigned. */
struct graphene_witness {
    struct graphene_delegation *own, *peer;
    uint8_t transcript[GRAPHENE_HASH_SIZE];
};

struct graphene_evidence {
    struct hermes_buffer receipt;
    uint8_t payload_hash[GRAPHENE_HASH_SIZE];
};

struct graphene_message {
    uint32_t id;
    struct hermes_bytes payload;
    const uint8_t *request_hash; /* NULL in a request */
};

void graphene_witness_init(struct graphene_witness *witness, const struct graphene_import *import);
void graphene_witness_free(struct graphene_witness *witness);

/* Shortens a session's lifetime to that of both delegations. */
uint32_t graphene_witness_lifetime(const struct graphene_import *import, uint64_t unix_time);

/* Appends the trailer. */
HERMES_MUST_USE hermes_status graphene_witness_sign(const struct graphene_witness *witness,
                                                    const struct graphene_message *message, uint64_t unix_time,
                                                    struct hermes_buffer *trailer,
                                                    uint8_t payload_hash[GRAPHENE_HASH_SIZE]);

/* Takes the trailer off the payload and checks it, exactly as the receipt will be checked. */
HERMES_MUST_USE hermes_status graphene_witness_check(const struct graphene_witness *witness,
                                                     const struct graphene_record *peer,
                                                     struct graphene_message *message,
                                                     struct graphene_evidence *evidence);

static inline void graphene_evidence_free(struct graphene_evidence *evidence)
{
    hermes_buffer_free(&evidence->receipt);
}
