/* Damgård-Jurik threshold decryption: a dealer splits a key, and any threshold of its holders can decrypt.
 *
 * Each partial decryption carries a proof. Partials are treated as public: whoever has enough has the plaintext.
 * Keys never change, so threads may share them. */
#pragma once

#include <hermes/paillier.h>

HERMES_BEGIN_API

enum {
    PAILLIER_MAX_HOLDERS = 256,
    PAILLIER_HASH_SIZE = 32
};

/* The public key, and the values that partials are checked against. */
struct paillier_threshold;

/* Splits the key of two safe primes. Appends one share for each holder, numbered from 1, to a secret buffer. The
 * dealer could decrypt everything, so it must erase the primes and the shares. */
HERMES_MUST_USE hermes_status paillier_threshold_deal(struct paillier_threshold **out, struct hermes_bytes primes,
                                                      unsigned degree, unsigned threshold, unsigned holders,
                                                      struct hermes_buffer *shares);

/* The encoding carries a version, and lives as long as the key. */
struct hermes_bytes paillier_threshold_encoding(const struct paillier_threshold *key);
HERMES_MUST_USE hermes_status paillier_threshold_decode(struct paillier_threshold **out, struct hermes_bytes encoding);
void paillier_threshold_free(struct paillier_threshold *key);

const struct paillier_public *paillier_threshold_public(const struct paillier_threshold *key);
const uint8_t *paillier_threshold_hash(const struct paillier_threshold *key);
unsigned paillier_threshold_needed(const struct paillier_threshold *key);
unsigned paillier_threshold_holders(const struct paillier_threshold *key);
size_t paillier_share_size(const struct paillier_threshold *key);
size_t paillier_partial_size(const struct paillier_threshold *key);

/* Requires that the share belongs to this key and is undamaged. */
HERMES_MUST_USE hermes_status paillier_share_check(const struct paillier_threshold *key, struct hermes_bytes share);

HERMES_MUST_USE hermes_status paillier_partial_make(const struct paillier_threshold *key, struct hermes_bytes share,
                                                    const uint8_t *ciphertext, uint8_t *partial);

/* Sets holder to the number that the partial claims, also if its proof is wrong. */
HERMES_MUST_USE hermes_status paillier_partial_verify(const struct paillier_threshold *key, const uint8_t *ciphertext,
                                                      const uint8_t *partial, unsigned *holder);

/* Verifies the first partials, as many as are needed, and decrypts. The message names a holder who is wrong. */
HERMES_MUST_USE hermes_status paillier_partials_combine(const struct paillier_threshold *key, const uint8_t *ciphertext,
                                                        const uint8_t *partials, size_t count, uint8_t *plaintext);

HERMES_END_API
