/* What one party signs for others to carry: label | 0x00 | version u8 | body | a signature on all before it. */
#pragma once

#include "common/identity.h"

struct document_type {
    const char *label;
    const char *name;   /* for messages */
    const char *signer; /* likewise */
};

HERMES_MUST_USE hermes_status document_write(struct hermes_buffer *out, const struct document_type *type,
                                             const struct hermes_buffer *body, const struct identity *signer);
bool document_is(const struct document_type *type, struct hermes_bytes encoding);

/* A NULL signer skips the signature, for what was verified before it was stored. */
HERMES_MUST_USE hermes_status document_read(struct hermes_reader *body, const struct document_type *type,
                                            struct hermes_bytes encoding, const uint8_t *signer);
