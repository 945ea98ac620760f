/* The name of a sharing, and the proof that enough members have stored it. */
#pragma once

#include <cluster/objects.h>
#include <hermes/flow.h>
#include <hermes/reader.h>
#include <keytype/commitment.h>

/* Any sharing of format 2 outranks all of format 1; then the other fields decide, in turn. All zero stands for none. */
struct sharing_id {
    uint64_t roster_version;
    uint64_t epoch;
    uint8_t hash[HASH_SIZE];
    bool verifiable; /* of format 2 */
};

int sharing_id_compare(const struct sharing_id *a, const struct sharing_id *b);
void sharing_id_write(struct hermes_buffer *out, const struct sharing_id *id);
struct sharing_id sharing_id_read(struct hermes_reader *in);

/* Describes one attempt at a sharing. That of a split has epoch 0, and no parent, dealers or coordinator. */
struct header {
    struct key_id key_id;
    struct stamp roster; /* of the new sharing */
    struct sharing_id parent;
    index_set dealers;    /* in the parent's roster */
    index_set receivers;  /* in the new roster */
    unsigned coordinator; /* in the new roster */
    uint64_t unix_time;   /* by the coordinator's clock; only for display */
    uint8_t nonce[16];
};

struct header header_of_split(const struct roster *roster, uint64_t unix_time);
void header_write(struct hermes_buffer *out, const struct header *header);
struct header header_read(struct hermes_reader *in);

/* The key with which each member of a roster will sign its steps of the next refresh, in the roster's order. */
struct seats {
    size_t count;
    struct signing_key keys[INDEX_MAX];
};

struct digest {
    uint8_t bytes[HASH_SIZE];
};

/* H(label | 0 | data) */
struct digest digest_of(const char *label, struct hermes_bytes data);
bool digest_equal(const struct digest *a, const struct digest *b);

struct digest header_digest(const struct header *header);
struct digest seats_digest(const struct seats *seats);

/* The members' identities. */
struct seats seats_of_split(const struct roster *roster);

struct sharing_id sharing_id_of(const struct header *header, const struct digest *seats,
                                struct hermes_bytes commitments);

/* A member's word that its share is on disk. */
struct ack {
    unsigned index;
    uint8_t signature[SIGNATURE_SIZE];
    struct hermes_bytes proof; /* that it knows the share; in format 1, only a test value */
};

/* Immutable and counted; any thread may use, keep or release it. */
struct certificate {
    atomic_uint references;
    struct hermes_bytes encoded;
    struct header header;
    struct seats seats; /* format 1 has neither these nor commitments */
    struct hermes_bytes commitments;
    struct sharing_id id;
    index_set holders;
    size_t count;
    struct ack *acks; /* by rising index */
};

/* These two check form only. Acks may be given in any order. Format 1 is read, and never made. */
HERMES_MUST_USE hermes_status certificate_build(struct certificate **out, const struct header *header,
                                                const struct seats *seats, struct hermes_bytes commitments,
                                                const struct ack *acks, size_t count);
HERMES_MUST_USE hermes_status certificate_parse(struct certificate **out, struct hermes_bytes encoded);
struct certificate *certificate_keep(struct certificate *certificate);
void certificate_release(struct certificate *certificate);
DEFINE_AUTO(struct certificate, certificate_release)

/* Requires the roster that the header names, and the signatures and proofs of a quorum of its members.
 * The scheme is that of the roster's parameters. */
HERMES_MUST_USE hermes_status certificate_verify(const struct certificate *certificate, const struct roster *roster,
                                                 const struct scheme *scheme);

/* A member's seat key under a certificate and its roster. Where there is none, it is its identity's key. */
struct signing_key certificate_seat(const struct certificate *certificate, const struct roster *roster,
                                    const struct member *member);
