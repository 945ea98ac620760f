/* A ciphertext with a proof that its maker knows the plaintext, so that it was not derived from somebody else's.
 *
 * It is c | e | z | w, for keys of degree 1. The context says who made it and for what. */
#pragma once

#include "key.h"

enum {
    KNOWLEDGE_CHALLENGE_SIZE = 16
};

static inline size_t proved_ciphertext_size(size_t modulus_size)
{
    return 2 * modulus_size + KNOWLEDGE_CHALLENGE_SIZE + 2 * modulus_size;
}

HERMES_MUST_USE hermes_status paillier_encrypt_proved(const struct paillier_public *key, uint8_t *proved,
                                                      struct number plaintext, struct hermes_bytes context);

/* Includes paillier_check. */
HERMES_MUST_USE hermes_status paillier_check_proved(const struct paillier_public *key, const uint8_t *proved,
                                                    struct hermes_bytes context);
