/* The inside of a threshold key.
 *
 * Key:     version u8 | degree u8 | threshold u16 | holders u16 | <N> | v | v_1 ... v_holders
 * Share:   holder u16 | s_i
 * Partial: holder u16 | c_i | e | z */
#pragma once

#include <hermes/paillier_threshold.h>

#include "key.h"

enum {
    HOLDER_SIZE = sizeof(uint16_t)
};

struct paillier_threshold {
    struct paillier_public *public_key;
    unsigned threshold;
    unsigned holders;
    mpz_t delta; /* holders! */
    struct hermes_buffer encoding;
    const uint8_t *verifiers; /* v, then each v_i = v^(delta s_i), within the encoding */
    uint8_t hash[PAILLIER_HASH_SIZE];
};

DEFINE_AUTO(struct paillier_threshold, paillier_threshold_free)

/* v for holder 0. */
static inline const uint8_t *verifier_of(const struct paillier_threshold *key, unsigned holder)
{
    return key->verifiers + holder * paillier_ciphertext_size(key->public_key);
}

/* Yields the holder and delta * s_i. */
HERMES_MUST_USE hermes_status paillier_share_read(struct workspace *space, const struct paillier_threshold *key,
                                                  struct hermes_bytes share, unsigned *holder, struct number *exponent);
