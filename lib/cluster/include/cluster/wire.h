/* The pieces of messages that only a node reads or writes. */
#pragma once

#include <cluster/messages.h>

void request_begin(struct hermes_buffer *out, enum request_type type);

/* Begins a reply that reports success. */
void reply_begin(struct hermes_buffer *out);

/* Leave `in` on the fields. reply_open returns the failure that a reply carries. */
HERMES_MUST_USE hermes_status request_open(struct hermes_reader *in, enum request_type *type,
                                           struct hermes_bytes request);
HERMES_MUST_USE hermes_status reply_open(struct hermes_reader *in, struct hermes_bytes reply);

void key_id_write(struct hermes_buffer *out, const struct key_id *id);
struct key_id key_id_read(struct hermes_reader *in);

void stamp_write(struct hermes_buffer *out, const struct stamp *stamp);
struct stamp stamp_read(struct hermes_reader *in);

void sync_write(struct hermes_buffer *out, const struct sync *sync);
struct sync sync_read(struct hermes_reader *in);

void list_entry_write(struct hermes_buffer *out, const struct list_entry *entry);

void findings_write(struct hermes_buffer *out, const struct key_findings *findings);

void ack_write(struct hermes_buffer *out, const struct ack *ack);
struct ack ack_read(struct hermes_reader *in);

/* Fills in the signature. */
void ack_sign(struct ack *ack, const struct sharing_id *sharing, const struct secret_identity *member);
HERMES_MUST_USE hermes_status ack_check_signature(const struct ack *ack, const struct sharing_id *sharing,
                                                  const struct roster *roster);

/* What ties a proof to its sharing. The hash covers the key id, the roster and the commitments. */
static inline struct hermes_bytes proof_context(const struct sharing_id *sharing)
{
    return HERMES_BYTES(sharing->hash, HASH_SIZE);
}
