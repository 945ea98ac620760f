/* Signatures on requests and responses. A signed message ends with a trailer: time u64 | signature. */
#pragma once

#include "trust/delegation.h"

/* What a session needs to sign and check. Without `signing` its messages are unsigned. */
struct graphene_witness {
    const struct graphene_signing *signing;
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

/* All that clients and servers use of signed messages. */
struct graphene_signing {
    /* These four are graphene_delegation_refresh, _accept, _encoded and _release. */
    hermes_status (*refresh)(struct graphene_delegation **held, enum graphene_sig sig,
                             struct graphene_identity *identity, uint64_t unix_time);
    hermes_status (*accept)(struct graphene_delegation **out, struct hermes_bytes encoded, enum graphene_sig sig,
                            const struct graphene_record *root, uint64_t unix_time);
    struct hermes_bytes (*encoded)(const struct graphene_delegation *delegation);
    void (*release)(struct graphene_delegation *delegation);

    /* Shortens a session's lifetime to that of both delegations. */
    uint32_t (*lifetime)(const struct graphene_import *import, uint64_t unix_time);
    void (*begin)(struct graphene_witness *witness, const struct graphene_import *import);

    /* Appends the trailer. */
    hermes_status (*sign)(const struct graphene_witness *witness, const struct graphene_message *message,
                          uint64_t unix_time, struct hermes_buffer *trailer, uint8_t payload_hash[GRAPHENE_HASH_SIZE]);

    /* Takes the trailer off the payload and checks it, exactly as the receipt will be checked. */
    hermes_status (*check)(const struct graphene_witness *witness, const struct graphene_record *peer,
                           struct graphene_message *message, struct graphene_evidence *evidence);
};

extern const struct graphene_signing graphene_signed_messages;

/* In seconds. signing may be NULL. */
static inline uint32_t graphene_import_lifetime(const struct graphene_import *import,
                                                const struct graphene_signing *signing, uint64_t unix_time)
{
    return signing ? signing->lifetime(import, unix_time) : import->lifetime_s;
}

static inline void graphene_witness_free(struct graphene_witness *witness)
{
    if (!witness->signing)
        return;
    witness->signing->release(TAKE(witness->own));
    witness->signing->release(TAKE(witness->peer));
}

static inline void graphene_evidence_free(struct graphene_evidence *evidence)
{
    hermes_buffer_free(&evidence->receipt);
}
