/* What the library's own files know about keys. */
#pragma once

#include <hermes/paillier.h>

#include "number.h"

enum {
    MAX_MODULUS_SIZE = PAILLIER_LARGE_BITS / BYTE_BITS
};

struct paillier_public {
    unsigned degree;
    size_t modulus_size;
    uint8_t modulus[MAX_MODULUS_SIZE];
    mpz_t n;
    mpz_t plain_modulus;            /* N^degree */
    struct hermes_modulus *modular; /* N^(degree + 1) */
};

DEFINE_AUTO(struct paillier_public, paillier_public_free)
DEFINE_AUTO(struct paillier_private, paillier_private_free)
DEFINE_AUTO(struct hermes_modulus, hermes_modulus_free)

extern _Thread_local struct paillier_work paillier_thread_work;

HERMES_MUST_USE hermes_status paillier_check_bits(size_t bits);

/* Takes p and q apart, and tests them. */
HERMES_MUST_USE hermes_status paillier_primes_read(struct workspace *space, struct hermes_bytes primes, bool safe,
                                                   struct number *p, struct number *q);

/* The public key for N = pq. */
HERMES_MUST_USE hermes_status paillier_public_from_primes(struct paillier_public **out, struct number p,
                                                          struct number q, unsigned degree);

/* Writes (1 + N)^plaintext * factor, after checking that the plaintext is in range. */
HERMES_MUST_USE hermes_status paillier_embed(const struct paillier_public *key, uint8_t *ciphertext,
                                             struct hermes_bytes plaintext, struct number factor);

/* Up to LANES fresh values of rho^(N^degree). */
void paillier_draw_randomisers(struct workspace *space, const struct paillier_public *key, struct number *out,
                               size_t count);
