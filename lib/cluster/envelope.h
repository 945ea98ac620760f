/* What the signed objects share: format (1) | kind (1) | version (8) | fields | signer (32) | signature (64). */
#pragma once

#include <cluster/objects.h>
#include <hermes/reader.h>

enum object_kind {
    OBJECT_ADMINS = 1,
    OBJECT_ROSTER = 2,
    OBJECT_POLICY = 3,
    OBJECT_BALLOT = 4,
};

/* Write the fields between these two. */
void envelope_begin(struct hermes_buffer *out, enum object_kind kind, uint64_t version);
HERMES_MUST_USE hermes_status envelope_seal(struct hermes_buffer *out, enum object_kind kind,
                                            const struct signing_key *root, const struct secret_identity *signer);

/* Checks the signature, keeps a copy of the bytes, and leaves `fields` on the fields of that copy. */
HERMES_MUST_USE hermes_status envelope_open(struct envelope *out, struct hermes_reader *fields, enum object_kind kind,
                                            const struct signing_key *root, struct hermes_bytes encoded);

void envelope_keep(struct envelope *envelope);

/* True if that was the last reference, and the caller must free the object. */
bool envelope_release(struct envelope *envelope);

void identity_write(struct hermes_buffer *out, const struct identity *identity);
struct identity identity_read(struct hermes_reader *in);
bool identities_overlap(const struct identity *a, const struct identity *b);
