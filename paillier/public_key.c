/* Public keys, and encryption with them. */
#include <string.h>

#include "key.h"

_Thread_local struct paillier_work paillier_thread_work;

struct paillier_work paillier_work_done(void)
{
    return paillier_thread_work;
}

hermes_status paillier_check_bits(size_t bits)
{
    REQUIRE(bits == PAILLIER_DEFAULT_BITS || bits == PAILLIER_LARGE_BITS, HERMES_ERR_LIMIT,
            "a Paillier key has %d or %d bits, not %zu", PAILLIER_DEFAULT_BITS, PAILLIER_LARGE_BITS, bits);
    return HERMES_OK;
}

hermes_status paillier_public_new(struct paillier_public **out, struct hermes_bytes modulus, unsigned degree)
{
    TRY(paillier_check_bits(modulus.size * BYTE_BITS));
    REQUIRE(degree >= 1 && degree <= PAILLIER_MAX_DEGREE, HERMES_ERR_LIMIT, "the degree is 1 to %d, not %u",
            PAILLIER_MAX_DEGREE, degree);
    REQUIRE(modulus.data[0] & 0x80 && modulus.data[modulus.size - 1] & 1, HERMES_ERR_MALFORMED,
            "a Paillier modulus is odd and has its top bit set");

    AUTO(paillier_public_free) struct paillier_public *key = calloc(1, sizeof *key);
    REQUIRE_MEMORY(key);
    key->degree = degree;
    key->modulus_size = modulus.size;
    memcpy(key->modulus, modulus.data, modulus.size);
    mpz_inits(key->n, key->plain_modulus, NULL);
    integer_read(key->n, modulus.data, modulus.size);
    mpz_pow_ui(key->plain_modulus, key->n, degree);

    INTEGER(cipher_modulus);
    mpz_mul(cipher_modulus, key->plain_modulus, key->n);
    TRY(hermes_modulus_new(&key->modular, mpz_limbs_read(cipher_modulus), mpz_size(cipher_modulus)));
    *out = TAKE(key);
    return HERMES_OK;
}

hermes_status paillier_public_from_primes(struct paillier_public **out, struct number p, struct number q,
                                          unsigned degree)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number n = paillier_num_mul(&space, p, q);
    uint8_t modulus[MAX_MODULUS_SIZE];

    TRY(space.status);
    number_write(modulus, n.size * LIMB_SIZE, n);
    return paillier_public_new(out, HERMES_BYTES(modulus, n.size * LIMB_SIZE), degree);
}

void paillier_public_free(struct paillier_public *key)
{
    if (!key)
        return;
    mpz_clears(key->n, key->plain_modulus, NULL);
    hermes_modulus_free(key->modular);
    free(key);
}

struct hermes_bytes paillier_modulus(const struct paillier_public *key)
{
    return HERMES_BYTES(key->modulus, key->modulus_size);
}

size_t paillier_plaintext_size(const struct paillier_public *key)
{
    return key->modulus_size * key->degree;
}

size_t paillier_ciphertext_size(const struct paillier_public *key)
{
    return key->modulus_size * (key->degree + 1);
}

hermes_status paillier_check(const struct paillier_public *key, struct hermes_bytes ciphertexts, size_t count)
{
    size_t size = paillier_ciphertext_size(key);
    struct number bound = number_of_modulus(key->modular);
    mpz_t bound_view;
    INTEGER(value);

    REQUIRE(ciphertexts.size % size == 0 && ciphertexts.size / size == count, HERMES_ERR_MALFORMED,
            "expected %zu ciphertexts of %zu bytes, got %zu bytes", count, size, ciphertexts.size);
    mpz_roinit_n(bound_view, bound.limbs, (mp_size_t)bound.size);
    for (size_t i = 0; i < count; i++) {
        integer_read(value, ciphertexts.data + i * size, size);
        REQUIRE(mpz_cmp(value, bound_view) < 0, HERMES_ERR_MALFORMED, "a ciphertext is out of range");
        mpz_gcd(value, value, key->n);
        REQUIRE(mpz_cmp_ui(value, 1) == 0, HERMES_ERR_MALFORMED, "a ciphertext is not coprime to the modulus");
    }
    return HERMES_OK;
}

hermes_status paillier_embed(const struct paillier_public *key, uint8_t *ciphertext, struct hermes_bytes plaintext,
                             struct number factor)
{
    AUTO_WORKSPACE struct workspace space = {0};
    struct number n = number_of_integer(key->n);
    struct number m = paillier_num_read(&space, plaintext.data, plaintext.size);
    struct number one = paillier_num_small(&space, 1);
    bool in_range = paillier_num_less(&space, m, number_of_integer(key->plain_modulus));

    /* (1 + N)^m = 1 + mN modulo N^2 */
    struct number power = key->degree == 1
                              ? paillier_num_add(&space, paillier_num_mul(&space, m, n), one)
                              : paillier_num_power(&space, key->modular, paillier_num_add(&space, n, one), m);
    power = paillier_num_resize(&space, power, hermes_modulus_limbs(key->modular));
    TRY(space.status);
    REQUIRE(in_range, HERMES_ERR_INVALID, "a plaintext is out of range");
    TRY(hermes_modmul(key->modular, power.limbs, power.limbs, factor.limbs));
    number_write(ciphertext, paillier_ciphertext_size(key), power);
    return HERMES_OK;
}

static hermes_status encrypt_lanes(const struct paillier_public *key, uint8_t *ciphertexts, const uint8_t *plaintexts,
                                   size_t count)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t plain_size = paillier_plaintext_size(key);
    struct number randomisers[LANES];

    paillier_draw_randomisers(&space, key, randomisers, count);
    TRY(space.status);
    for (size_t i = 0; i < count; i++)
        TRY(paillier_embed(key, ciphertexts + i * paillier_ciphertext_size(key),
                           HERMES_BYTES(plaintexts + i * plain_size, plain_size), randomisers[i]));
    return HERMES_OK;
}

hermes_status paillier_encrypt(const struct paillier_public *key, uint8_t *ciphertexts, const uint8_t *plaintexts,
                               size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        TRY(encrypt_lanes(key, ciphertexts + i * paillier_ciphertext_size(key),
                          plaintexts + i * paillier_plaintext_size(key), smaller(count - i, LANES)));
    return HERMES_OK;
}

void paillier_draw_randomisers(struct workspace *space, const struct paillier_public *key, struct number *out,
                               size_t count)
{
    struct number exponents[LANES];

    for (size_t i = 0; i < count; i++) {
        struct number rho = paillier_num_random_below(space, number_of_integer(key->n));
        out[i] = paillier_num_resize(space, rho, hermes_modulus_limbs(key->modular));
        exponents[i] = number_of_integer(key->plain_modulus);
    }
    paillier_num_powers(space, key->modular, out, exponents, mpz_sizeinbase(key->plain_modulus, 2), count);
    paillier_thread_work.encryptions += count;
}
