/* The calls that reach the nodes; client.h describes them. Inside an ASYNC job they pause instead of blocking. Their
 * failures and notices also go to the log, since Apache and HAProxy do not show OpenSSL's errors by default. */
#pragma once

#include "key.h"

/* The operation carries a digest, and `message` what was hashed, or nothing if that is unknown. A server's handshake is
 * sent whole, so that a grant of "tls" allows it. */
HERMES_MUST_USE hermes_status remote_sign(const struct key *key, const struct operation *operation,
                                          struct hermes_bytes message, uint8_t *signature);

HERMES_MUST_USE hermes_status remote_decrypt(const struct key *key, struct hermes_bytes ciphertext, uint8_t *block);
HERMES_MUST_USE hermes_status remote_rejection_secret(const struct key *key, uint8_t secret[REJECTION_SECRET_SIZE]);
