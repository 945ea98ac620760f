/* With E(m; r) = (1 + mN) r^N: for c = E(m; rho) the prover draws a = E(x; s), hashes it to e, and answers z = x + e m
 * and w = s rho^e, both modulo N. Then E(z; w) = a c^e, from which the verifier recovers a. */
#include "knowledge.h"

#include <sodium.h>

static void challenge(uint8_t e[KNOWLEDGE_CHALLENGE_SIZE], const struct paillier_public *key, const uint8_t *c,
                      const uint8_t *a, struct hermes_bytes context)
{
    static const char label[] = "paillier/1 plaintext";
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, KNOWLEDGE_CHALLENGE_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)label, sizeof label);
    crypto_generichash_update(&state, key->modulus, key->modulus_size);
    crypto_generichash_update(&state, c, paillier_ciphertext_size(key));
    crypto_generichash_update(&state, a, paillier_ciphertext_size(key));
    crypto_generichash_update(&state, context.data, context.size);
    crypto_generichash_final(&state, e, KNOWLEDGE_CHALLENGE_SIZE);
}

/* Writes E(m; r). */
static hermes_status encrypt_with(struct workspace *space, const struct paillier_public *key, uint8_t *ciphertext,
                                  struct number m, struct number r)
{
    uint8_t *plaintext = paillier_workspace_take(space, key->modulus_size);
    struct number randomiser = paillier_num_power(space, key->modular, r, number_of_integer(key->n));

    TRY(space->status);
    number_write(plaintext, key->modulus_size, m);
    return paillier_embed(key, ciphertext, HERMES_BYTES(plaintext, key->modulus_size), randomiser);
}

hermes_status paillier_encrypt_proved(const struct paillier_public *key, uint8_t *proved, struct number plaintext,
                                      struct hermes_bytes context)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number n = number_of_integer(key->n);
    struct number rho = paillier_num_random_below(&space, n);
    struct number x = paillier_num_random_below(&space, n);
    struct number s = paillier_num_random_below(&space, n);
    uint8_t *proof = proved + paillier_ciphertext_size(key);
    uint8_t *responses = proof + KNOWLEDGE_CHALLENGE_SIZE;
    uint8_t a[2 * MAX_MODULUS_SIZE];

    TRY(encrypt_with(&space, key, proved, plaintext, rho));
    TRY(encrypt_with(&space, key, a, x, s));
    challenge(proof, key, proved, a, context);

    struct number e = paillier_num_read(&space, proof, KNOWLEDGE_CHALLENGE_SIZE);
    struct number z = paillier_num_add(&space, x, paillier_num_mul(&space, e, plaintext));
    struct number w = paillier_num_mul(&space, s, paillier_num_power(&space, key->modular, rho, e));
    number_write(responses, key->modulus_size, paillier_num_mod(&space, z, n));
    number_write(responses + key->modulus_size, key->modulus_size, paillier_num_mod(&space, w, n));
    paillier_thread_work.encryptions += 2;
    return space.status;
}

hermes_status paillier_check_proved(const struct paillier_public *key, const uint8_t *proved,
                                    struct hermes_bytes context)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t size = paillier_ciphertext_size(key);
    const uint8_t *e = proved + size;
    const uint8_t *responses = e + KNOWLEDGE_CHALLENGE_SIZE;
    struct number n = number_of_integer(key->n);
    struct number z = paillier_num_read(&space, responses, key->modulus_size);
    struct number w = paillier_num_read(&space, responses + key->modulus_size, key->modulus_size);
    bool reduced = paillier_num_less(&space, z, n) && paillier_num_less(&space, w, n);
    uint8_t a[2 * MAX_MODULUS_SIZE], divisor[2 * MAX_MODULUS_SIZE], expected[KNOWLEDGE_CHALLENGE_SIZE];

    TRY(space.status);
    REQUIRE(reduced, HERMES_ERR_MALFORMED, "a proof is out of range");
    TRY(paillier_negate(key, divisor, proved));
    TRY(paillier_multiply(key, divisor, divisor, e, KNOWLEDGE_CHALLENGE_SIZE, 1));
    TRY(encrypt_with(&space, key, a, z, w));
    TRY(paillier_add(key, a, a, divisor));
    TRY(paillier_check(key, HERMES_BYTES(a, size), 1)); /* w = 0 would give a = 0 for any c */

    challenge(expected, key, proved, a, context);
    REQUIRE(sodium_memcmp(expected, e, sizeof expected) == 0, HERMES_ERR_VERIFY,
            "the proof that a sender knows its plaintext is wrong");
    return HERMES_OK;
}
