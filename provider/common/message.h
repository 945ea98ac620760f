/* A message that comes in parts. A short one is also kept, since nodes sign a TLS handshake only if they can see it. */
#pragma once

#include <keytype/operation.h>

/* Start from zeros. */
struct message {
    EVP_MD_CTX *hashing; /* NULL if it is only kept */
    uint64_t size;
    uint8_t kept[TLS_MESSAGE_MAX_SIZE];
};

HERMES_MUST_USE hermes_status message_start_hashing(struct message *message, struct hashes *hashes, enum hash_id hash);
HERMES_MUST_USE hermes_status message_add(struct message *message, struct hermes_bytes part);
HERMES_MUST_USE hermes_status message_finish_hashing(const struct message *message, uint8_t *digest);

/* All of it, or nothing if it was too long to keep. */
struct hermes_bytes message_whole(const struct message *message);

/* `to` holds nothing before, and is to be cleared even after a failure. */
bool message_copy(struct message *to, const struct message *from);

/* Leaves it empty. */
void message_clear(struct message *message);
