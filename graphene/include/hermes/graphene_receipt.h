/* Receipts: proof, which anybody can check offline, that a peer sent a message. They need a policy that signs. */
#pragma once

#include <hermes/graphene_directory.h>

HERMES_BEGIN_API

enum {
    GRAPHENE_HASH_SIZE = 32,
    GRAPHENE_RECEIPT_LIMIT = 8192
};

struct graphene_evidence;

/* Appends the receipt for a request or response that was received. It holds hashes of the payloads, not the payloads.
 */
HERMES_MUST_USE hermes_status graphene_receipt_write(struct hermes_buffer *out,
                                                     const struct graphene_evidence *evidence);

struct graphene_receipt {
    const struct graphene_record *signer; /* the caller releases it */
    uint8_t recipient[GRAPHENE_KID_SIZE];
    bool is_response;
    uint32_t id;
    uint64_t time;                            /* the signer's claim */
    uint8_t payload_hash[GRAPHENE_HASH_SIZE]; /* BLAKE2b-256 */
    uint8_t request_hash[GRAPHENE_HASH_SIZE]; /* of the request that a response answers */
};

/* The signer must be pinned in the directory or signed by its authority, and valid at the time claimed. A signer that
 * the directory's status revokes is refused, since a thief could claim any time; no status is needed, though. */
HERMES_MUST_USE hermes_status graphene_receipt_verify(struct graphene_receipt *out, struct hermes_bytes receipt,
                                                      const struct graphene_directory *directory);

HERMES_END_API
