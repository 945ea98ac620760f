/* Paillier encryption with g = N + 1, and its Damgård-Jurik generalisation to plaintexts below N^degree.
 *
 * Plaintexts and ciphertexts are big-endian numbers of a fixed size, and a batch is those numbers end to end. Batches
 * of eight or more are the fastest. An output may be one of the inputs, if it has the same size; after a failure it
 * holds nothing of use. Keys never change, so threads may share them. Call sodium_init() first.
 *
 * Time does not depend on plaintexts, factors, randomisers or primes, except where a comment says so. */
#pragma once

#include <hermes/buffer.h>

HERMES_BEGIN_API

enum {
    PAILLIER_DEFAULT_BITS = 2048,
    PAILLIER_LARGE_BITS = 3072,
    PAILLIER_MAX_DEGREE = 3,
    PAILLIER_MAX_DECIMALS = 12
};

struct paillier_public;
struct paillier_private;

/* The modulus is N, of one of the two sizes above. Degree 1 is Paillier. */
HERMES_MUST_USE hermes_status paillier_public_new(struct paillier_public **out, struct hermes_bytes modulus,
                                                  unsigned degree);
void paillier_public_free(struct paillier_public *key);

struct hermes_bytes paillier_modulus(const struct paillier_public *key);
size_t paillier_plaintext_size(const struct paillier_public *key);
size_t paillier_ciphertext_size(const struct paillier_public *key);

/* Appends p and q, each of bits / 2 bits, to a secret buffer. Safe primes, which only threshold keys need, take
 * seconds. Time depends on the candidates that were rejected. */
HERMES_MUST_USE hermes_status paillier_primes_generate(unsigned bits, bool safe, struct hermes_buffer *primes);

/* A key of degree 1 from p and q, which are of equal size and are tested. */
HERMES_MUST_USE hermes_status paillier_private_new(struct paillier_private **out, struct hermes_bytes primes);
void paillier_private_free(struct paillier_private *key);

/* Lives as long as the private key. */
const struct paillier_public *paillier_public_of(const struct paillier_private *key);

/* Each ciphertext gets a fresh randomiser of full size. The holder of the primes gets the same distribution faster. */
HERMES_MUST_USE hermes_status paillier_encrypt(const struct paillier_public *key, uint8_t *ciphertexts,
                                               const uint8_t *plaintexts, size_t count);
HERMES_MUST_USE hermes_status paillier_encrypt_crt(const struct paillier_private *key, uint8_t *ciphertexts,
                                                   const uint8_t *plaintexts, size_t count);

/* Applies paillier_check first. */
HERMES_MUST_USE hermes_status paillier_decrypt(const struct paillier_private *key, uint8_t *plaintexts,
                                               const uint8_t *ciphertexts, size_t count);

/* Requires exactly count ciphertexts, each in range and coprime to N. Call it on whatever arrives from others: the
 * operations below check the range alone. Time depends on the ciphertexts. */
HERMES_MUST_USE hermes_status paillier_check(const struct paillier_public *key, struct hermes_bytes ciphertexts,
                                             size_t count);

/* These act on the plaintexts, modulo N^degree. A result gives away how it was made until it is rerandomised. */
HERMES_MUST_USE hermes_status paillier_add(const struct paillier_public *key, uint8_t *sum, const uint8_t *a,
                                           const uint8_t *b);
HERMES_MUST_USE hermes_status paillier_add_plain(const struct paillier_public *key, uint8_t *sum,
                                                 const uint8_t *ciphertext, struct hermes_bytes term);

/* Time depends on the ciphertext. */
HERMES_MUST_USE hermes_status paillier_negate(const struct paillier_public *key, uint8_t *negated,
                                              const uint8_t *ciphertext);

/* Each ciphertext has its own unsigned factor of factor_size bytes. */
HERMES_MUST_USE hermes_status paillier_multiply(const struct paillier_public *key, uint8_t *products,
                                                const uint8_t *ciphertexts, const uint8_t *factors, size_t factor_size,
                                                size_t count);

/* Multiplies each plaintext by 2^bits. */
HERMES_MUST_USE hermes_status paillier_shift(const struct paillier_public *key, uint8_t *shifted,
                                             const uint8_t *ciphertexts, size_t bits, size_t count);

HERMES_MUST_USE hermes_status paillier_rerandomise(const struct paillier_public *key, uint8_t *ciphertexts,
                                                   size_t count);

/* Signed values: the upper half of the plaintexts is negative. Decoding gives HERMES_ERR_LIMIT past 64 bits. */
HERMES_MUST_USE hermes_status paillier_encode_signed(const struct paillier_public *key, uint8_t *plaintext,
                                                     int64_t value);
HERMES_MUST_USE hermes_status paillier_decode_signed(const struct paillier_public *key, int64_t *value,
                                                     const uint8_t *plaintext);

/* Fixed point: "-12.5" with 2 decimals is -1250. It never rounds: excess digits other than zeros are refused.
 * Time depends on the text. */
HERMES_MUST_USE hermes_status paillier_fixed_parse(const char *text, unsigned decimals, int64_t *value);

/* What the calling thread has done so far. A rerandomisation counts as an encryption. */
struct paillier_work {
    uint64_t encryptions;
    uint64_t decryptions;
    uint64_t comparisons;
};

struct paillier_work paillier_work_done(void);

HERMES_END_API
