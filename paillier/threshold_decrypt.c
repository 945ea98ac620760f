/* Partial decryptions c_i = c^(2 delta s_i), the proof that log(c_i^2) to c^4 equals log(v_i) to v, and combining. */
#include <sodium.h>
#include <string.h>

#include "threshold.h"

enum {
    CHALLENGE_SIZE = 16,
    NONCE_SURPLUS_BITS = 256, /* hides the challenge times the exponent */
    LARGEST_CIPHERTEXT = (PAILLIER_MAX_DEGREE + 1) * MAX_MODULUS_SIZE
};

static size_t nonce_bits(const struct paillier_threshold *key)
{
    return paillier_ciphertext_size(key->public_key) * BYTE_BITS + mpz_sizeinbase(key->delta, 2) + NONCE_SURPLUS_BITS;
}

static size_t response_size(const struct paillier_threshold *key)
{
    return bytes_for_bits(nonce_bits(key) + 1);
}

size_t paillier_partial_size(const struct paillier_threshold *key)
{
    return HOLDER_SIZE + paillier_ciphertext_size(key->public_key) + CHALLENGE_SIZE + response_size(key);
}

static unsigned holder_of(const uint8_t *partial)
{
    return (unsigned)partial[0] << BYTE_BITS | partial[1];
}

/* Hashes the key, the holder, c_i, c and both commitments. */
static void challenge(const struct paillier_threshold *key, const uint8_t *ciphertext, const uint8_t *partial,
                      const struct number commitments[2], uint8_t out[CHALLENGE_SIZE])
{
    static const char label[] = "paillier/1 partial";
    size_t size = paillier_ciphertext_size(key->public_key);
    uint8_t commitment[LARGEST_CIPHERTEXT];
    crypto_generichash_state state;

    crypto_generichash_init(&state, NULL, 0, CHALLENGE_SIZE);
    crypto_generichash_update(&state, (const uint8_t *)label, sizeof label);
    crypto_generichash_update(&state, key->hash, sizeof key->hash);
    crypto_generichash_update(&state, partial, HOLDER_SIZE + size);
    crypto_generichash_update(&state, ciphertext, size);
    for (size_t i = 0; i < 2; i++) {
        number_write(commitment, size, commitments[i]);
        crypto_generichash_update(&state, commitment, size);
    }
    crypto_generichash_final(&state, out, CHALLENGE_SIZE);
}

hermes_status paillier_partial_make(const struct paillier_threshold *key, struct hermes_bytes share,
                                    const uint8_t *ciphertext, uint8_t *partial)
{
    AUTO_WORKSPACE struct workspace space = {0};
    const struct hermes_modulus *modular = key->public_key->modular;
    size_t size = paillier_ciphertext_size(key->public_key);
    uint8_t *e = partial + HOLDER_SIZE + size;
    struct number exponent;
    unsigned holder;

    TRY(paillier_check(key->public_key, HERMES_BYTES(ciphertext, size), 1));
    TRY(paillier_share_read(&space, key, share, &holder, &exponent));

    struct number c = paillier_num_read(&space, ciphertext, size);
    struct number c_i = paillier_num_power(&space, modular, c, paillier_num_shift_left(&space, exponent, 1));
    memcpy(partial, share.data, HOLDER_SIZE);
    number_write(partial + HOLDER_SIZE, size, c_i);

    struct number w = paillier_num_random(&space, nonce_bits(key));
    struct number commitments[2] = {
        paillier_num_power(&space, modular, c, paillier_num_shift_left(&space, w, 2)),
        paillier_num_power(&space, modular, paillier_num_read(&space, verifier_of(key, 0), size), w)};
    challenge(key, ciphertext, partial, commitments, e);

    struct number product = paillier_num_mul(&space, paillier_num_read(&space, e, CHALLENGE_SIZE), exponent);
    number_write(e + CHALLENGE_SIZE, response_size(key), paillier_num_add(&space, w, product));
    return space.status;
}

/* a^(z 2^z_shift) / b^(e 2^e_shift), where the proof is e | z. */
static hermes_status recommit(struct workspace *space, const struct paillier_threshold *key, const uint8_t *proof,
                              const uint8_t *a, size_t z_shift, const uint8_t *b, size_t e_shift, struct number *out)
{
    size_t size = paillier_ciphertext_size(key->public_key);
    uint8_t b_inverse[LARGEST_CIPHERTEXT];

    TRY(paillier_negate(key->public_key, b_inverse, b));
    struct number e = paillier_num_shift_left(space, paillier_num_read(space, proof, CHALLENGE_SIZE), e_shift);
    struct number z =
        paillier_num_shift_left(space, paillier_num_read(space, proof + CHALLENGE_SIZE, response_size(key)), z_shift);
    *out = paillier_num_read(space, a, size);
    struct hermes_power powers[] = {{out->limbs, z.limbs, z.size},
                                    {paillier_num_read(space, b_inverse, size).limbs, e.limbs, e.size}};
    TRY(space->status);
    return hermes_modexp_product_var(key->public_key->modular, out->limbs, powers, COUNT_OF(powers));
}

hermes_status paillier_partial_verify(const struct paillier_threshold *key, const uint8_t *ciphertext,
                                      const uint8_t *partial, unsigned *holder)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t size = paillier_ciphertext_size(key->public_key);
    const uint8_t *proof = partial + HOLDER_SIZE + size;
    struct number commitments[2];
    uint8_t expected[CHALLENGE_SIZE];

    *holder = holder_of(partial);
    REQUIRE(*holder >= 1 && *holder <= key->holders, HERMES_ERR_MALFORMED, "the key has no holder %u", *holder);
    TRY(paillier_check(key->public_key, HERMES_BYTES(ciphertext, size), 1));
    TRY_IN(recommit(&space, key, proof, ciphertext, 2, partial + HOLDER_SIZE, 1, &commitments[0]), "holder %u",
           *holder);
    TRY(recommit(&space, key, proof, verifier_of(key, 0), 0, verifier_of(key, *holder), 0, &commitments[1]));
    challenge(key, ciphertext, partial, commitments, expected);
    REQUIRE(sodium_memcmp(expected, proof, CHALLENGE_SIZE) == 0, HERMES_ERR_VERIFY,
            "the partial decryption of holder %u is wrong", *holder);
    return HERMES_OK;
}

/* delta times the Lagrange coefficient at 0, which is an integer. */
static void lagrange(mpz_t out, const struct paillier_threshold *key, const unsigned *holders, size_t own)
{
    INTEGER(denominator);

    mpz_set(out, key->delta);
    mpz_set_ui(denominator, 1);
    for (size_t j = 0; j < key->threshold; j++) {
        if (j == own)
            continue;
        mpz_mul_ui(out, out, holders[j]);
        mpz_mul_si(denominator, denominator, (long)holders[j] - (long)holders[own]);
    }
    mpz_divexact(out, out, denominator);
}

/* Finds e from (1 + N)^e, one digit to the base N at a time. */
static void logarithm(mpz_t e, const struct paillier_public *key, const mpz_t power)
{
    INTEGER(modulus);
    INTEGER(base);
    INTEGER(rest);

    mpz_set_ui(e, 0);
    mpz_set(modulus, key->n);
    mpz_add_ui(base, key->n, 1);
    for (unsigned digit = 0; digit < key->degree; digit++) {
        mpz_mul(modulus, modulus, key->n);
        mpz_neg(rest, e);
        mpz_powm(rest, base, rest, modulus);
        mpz_mul(rest, rest, power);
        mpz_mod(rest, rest, modulus);
        mpz_fdiv_q(rest, rest, key->n);
        mpz_add(e, e, rest);
    }
}

/* The product of c_i^(2 l_i), which is (1 + N)^(4 delta^2 m). */
static void interpolate(mpz_t product, const struct paillier_threshold *key, const uint8_t *partials,
                        const unsigned *holders)
{
    INTEGER(modulus);
    INTEGER(exponent);
    INTEGER(power);

    mpz_mul(modulus, key->public_key->plain_modulus, key->public_key->n);
    mpz_set_ui(product, 1);
    for (size_t i = 0; i < key->threshold; i++) {
        lagrange(exponent, key, holders, i);
        mpz_mul_2exp(exponent, exponent, 1);
        integer_read(power, partials + i * paillier_partial_size(key) + HOLDER_SIZE,
                     paillier_ciphertext_size(key->public_key));
        mpz_powm(power, power, exponent, modulus);
        mpz_mul(product, product, power);
        mpz_mod(product, product, modulus);
    }
}

hermes_status paillier_partials_combine(const struct paillier_threshold *key, const uint8_t *ciphertext,
                                        const uint8_t *partials, size_t count, uint8_t *plaintext)
{
    const struct paillier_public *public_key = key->public_key;
    unsigned holders[PAILLIER_MAX_HOLDERS];
    bool seen[PAILLIER_MAX_HOLDERS + 1] = {false};
    INTEGER(product);
    INTEGER(m);
    INTEGER(scale);

    REQUIRE(count >= key->threshold, HERMES_ERR_INVALID, "decryption needs %u partials, not %zu", key->threshold,
            count);
    for (size_t i = 0; i < key->threshold; i++) {
        TRY(paillier_partial_verify(key, ciphertext, partials + i * paillier_partial_size(key), &holders[i]));
        REQUIRE(!seen[holders[i]], HERMES_ERR_INVALID, "holder %u appears twice", holders[i]);
        seen[holders[i]] = true;
    }
    interpolate(product, key, partials, holders);
    logarithm(m, public_key, product);

    mpz_mul(scale, key->delta, key->delta);
    mpz_mul_2exp(scale, scale, 2);
    REQUIRE(mpz_invert(scale, scale, public_key->plain_modulus), HERMES_ERR_MALFORMED,
            "the modulus has a small factor");
    mpz_mul(m, m, scale);
    mpz_mod(m, m, public_key->plain_modulus);
    number_write(plaintext, paillier_plaintext_size(public_key), number_of_integer(m));
    return HERMES_OK;
}
