/* Arithmetic on ciphertexts. */
#include "key.h"

static struct number read_ciphertext(struct workspace *space, const struct paillier_public *key, const uint8_t *bytes)
{
    struct number value = paillier_num_read(space, bytes, paillier_ciphertext_size(key));

    if (!paillier_num_less(space, value, number_of_modulus(key->modular)) && space->status == HERMES_OK)
        space->status = FAIL(HERMES_ERR_MALFORMED, "a ciphertext is out of range");
    return value;
}

static hermes_status write_product(const struct paillier_public *key, uint8_t *out, const uint8_t *ciphertext,
                                   struct number factor)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number product = read_ciphertext(&space, key, ciphertext);

    TRY(space.status);
    TRY(hermes_modmul(key->modular, product.limbs, product.limbs, factor.limbs));
    number_write(out, paillier_ciphertext_size(key), product);
    return HERMES_OK;
}

hermes_status paillier_add(const struct paillier_public *key, uint8_t *sum, const uint8_t *a, const uint8_t *b)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number factor = read_ciphertext(&space, key, b);

    TRY(space.status);
    return write_product(key, sum, a, factor);
}

hermes_status paillier_add_plain(const struct paillier_public *key, uint8_t *sum, const uint8_t *ciphertext,
                                 struct hermes_bytes term)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number factor = read_ciphertext(&space, key, ciphertext);

    TRY(space.status);
    return paillier_embed(key, sum, term, factor);
}

hermes_status paillier_negate(const struct paillier_public *key, uint8_t *negated, const uint8_t *ciphertext)
{
    size_t size = paillier_ciphertext_size(key);
    INTEGER(value);
    INTEGER(modulus);

    integer_read(value, ciphertext, size);
    mpz_mul(modulus, key->plain_modulus, key->n);
    REQUIRE(mpz_cmp(value, modulus) < 0, HERMES_ERR_MALFORMED, "a ciphertext is out of range");
    REQUIRE(mpz_invert(value, value, modulus), HERMES_ERR_MALFORMED, "a ciphertext is not coprime to the modulus");
    number_write(negated, size, number_of_integer(value));
    return HERMES_OK;
}

/* The factors lie factor_stride bytes apart, which is 0 if all ciphertexts share one. */
static hermes_status multiply(const struct paillier_public *key, uint8_t *products, const uint8_t *ciphertexts,
                              const uint8_t *factors, size_t factor_bits, size_t factor_stride, size_t count)
{
    size_t size = paillier_ciphertext_size(key);

    for (size_t first = 0; first < count; first += LANES) {
        AUTO_WORKSPACE struct workspace space = {0};
        size_t lanes = smaller(count - first, LANES);
        struct number bases[LANES];
        struct number exponents[LANES];

        for (size_t i = 0; i < lanes; i++) {
            bases[i] = read_ciphertext(&space, key, ciphertexts + (first + i) * size);
            exponents[i] =
                paillier_num_read(&space, factors + (first + i) * factor_stride, bytes_for_bits(factor_bits));
        }
        paillier_num_powers(&space, key->modular, bases, exponents, factor_bits, lanes);
        TRY(space.status);
        for (size_t i = 0; i < lanes; i++)
            number_write(products + (first + i) * size, size, bases[i]);
    }
    return HERMES_OK;
}

hermes_status paillier_multiply(const struct paillier_public *key, uint8_t *products, const uint8_t *ciphertexts,
                                const uint8_t *factors, size_t factor_size, size_t count)
{
    REQUIRE(factor_size >= 1 && factor_size <= paillier_plaintext_size(key), HERMES_ERR_INVALID,
            "a factor has 1 to %zu bytes", paillier_plaintext_size(key));
    return multiply(key, products, ciphertexts, factors, factor_size * BYTE_BITS, factor_size, count);
}

hermes_status paillier_shift(const struct paillier_public *key, uint8_t *shifted, const uint8_t *ciphertexts,
                             size_t bits, size_t count)
{
    uint8_t factor[PAILLIER_MAX_DEGREE * MAX_MODULUS_SIZE] = {1 << bits % BYTE_BITS};

    REQUIRE(bits < paillier_plaintext_size(key) * BYTE_BITS, HERMES_ERR_INVALID,
            "the shift is longer than a plaintext");
    return multiply(key, shifted, ciphertexts, factor, bits + 1, 0, count);
}

hermes_status paillier_rerandomise(const struct paillier_public *key, uint8_t *ciphertexts, size_t count)
{
    for (size_t first = 0; first < count; first += LANES) {
        AUTO_WORKSPACE struct workspace space = {0};
        size_t lanes = smaller(count - first, LANES);
        struct number randomisers[LANES];

        paillier_draw_randomisers(&space, key, randomisers, lanes);
        TRY(space.status);
        for (size_t i = 0; i < lanes; i++) {
            uint8_t *ciphertext = ciphertexts + (first + i) * paillier_ciphertext_size(key);
            TRY(write_product(key, ciphertext, ciphertext, randomisers[i]));
        }
    }
    return HERMES_OK;
}
