/* The calls that reach the nodes; client.h describes them. Inside an ASYNC job they pause instead of blocking. Their
 * failures and notices also go to the log, since Apache and HAProxy do not show OpenSSL's errors by default. */
#pragma once

#include "provider_key.h"
#include "signing.h"

HERMES_MUST_USE hermes_status remote_sign(const struct provider_key *key, const struct signing *signing,
                                          uint8_t *signature);
HERMES_MUST_USE hermes_status remote_decrypt(const struct provider_key *key, struct hermes_bytes ciphertext,
                                             uint8_t *block);
HERMES_MUST_USE hermes_status remote_decrypt_pkcs1(const struct provider_key *key, struct hermes_bytes ciphertext,
                                                   uint8_t *block, size_t *message_size);
