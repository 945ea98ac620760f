/* Temporary signing keys. */
#pragma once

#include <stdatomic.h>

#include "common.h"
#include "crypto/sign.h"

struct graphene_delegation {
    atomic_size_t references;
    struct hermes_buffer encoded;
    uint8_t root[GRAPHENE_KID_SIZE];
    uint64_t not_before, not_after;
    struct graphene_verifier verifier; /* of a peer's */
    struct graphene_signing_key key;   /* of our own */
};

/* As graphene_delegation_accept, but for any algorithm and date. */
HERMES_MUST_USE hermes_status graphene_delegation_decode(struct graphene_delegation **out, struct hermes_bytes encoded,
                                                         const struct graphene_record *root);

/* Replaces *held if it is NULL or has used half its time. */
HERMES_MUST_USE hermes_status graphene_delegation_refresh(struct graphene_delegation **held, enum graphene_sig sig,
                                                          struct graphene_identity *identity, uint64_t unix_time);
