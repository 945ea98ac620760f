/* The message that stands in for a badly padded one (draft-irtf-cfrg-rsa-guidance, "Implicit Rejection"). */
#pragma once

#include <keytype/unpad.h>

/* Fills a block whose last *message_size bytes are the message. That size is secret. */
HERMES_MUST_USE hermes_status rejection_message(uint8_t *block, size_t *message_size, const struct key_params *params,
                                                struct hermes_bytes ciphertext,
                                                const uint8_t secret[REJECTION_SECRET_SIZE]);
