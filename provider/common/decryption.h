/* PKCS#1 v1.5 decryption that is no padding oracle. */
#pragma once

#include <client/client.h>

/* As client_decrypt followed by unpad_pkcs1: bad padding gives a stand-in message, and no failure. */
HERMES_MUST_USE hermes_status decrypt_pkcs1(struct client_key *key, struct hermes_bytes ciphertext, uint8_t *block,
                                            size_t *message_size, const struct client_hooks *hooks);
