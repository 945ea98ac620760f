/* Private keys: decryption and encryption by the Chinese remainder theorem. */
#include "key.h"

/* One prime's half of the work. */
struct half {
    struct number prime;
    struct number order; /* prime - 1 */
    struct number h;     /* 1 / L((1 + N)^order mod prime^2), which is -1 / the other prime */
    struct hermes_modulus *square;
};

struct paillier_private {
    struct paillier_public *public_key;
    struct workspace numbers;
    struct half p, q;
    struct number q_inverse;        /* modulo p */
    struct number q_square_inverse; /* modulo p^2 */
};

static hermes_status prepare_half(struct workspace *space, struct half *half, struct number other)
{
    struct number square = paillier_num_mul(space, half->prime, half->prime);

    half->order = paillier_num_sub(space, half->prime, paillier_num_small(space, 1));
    half->h = paillier_num_sub(space, half->prime, paillier_num_invert(space, other, half->prime));
    TRY(space->status);
    return hermes_modulus_new(&half->square, square.limbs, square.size);
}

hermes_status paillier_private_new(struct paillier_private **out, struct hermes_bytes primes)
{
    AUTO(paillier_private_free) struct paillier_private *key = calloc(1, sizeof *key);
    REQUIRE_MEMORY(key);

    struct workspace *space = &key->numbers;
    TRY(paillier_primes_read(space, primes, false, &key->p.prime, &key->q.prime));
    TRY(paillier_public_from_primes(&key->public_key, key->p.prime, key->q.prime, 1));
    TRY(prepare_half(space, &key->p, key->q.prime));
    TRY(prepare_half(space, &key->q, key->p.prime));
    key->q_inverse = paillier_num_sub(space, key->p.prime, key->p.h);
    key->q_square_inverse =
        paillier_num_invert(space, number_of_modulus(key->q.square), number_of_modulus(key->p.square));
    TRY(space->status);
    *out = TAKE(key);
    return HERMES_OK;
}

void paillier_private_free(struct paillier_private *key)
{
    if (!key)
        return;
    paillier_public_free(key->public_key);
    hermes_modulus_free(key->p.square);
    hermes_modulus_free(key->q.square);
    paillier_workspace_free(&key->numbers);
    free(key);
}

const struct paillier_public *paillier_public_of(const struct paillier_private *key)
{
    return key->public_key;
}

/* Garner's formula: the number below ab with these two residues. */
static struct number recombine(struct workspace *space, struct number mod_a, struct number a, struct number mod_b,
                               struct number b, struct number b_inverse)
{
    struct number difference =
        paillier_num_sub(space, paillier_num_add(space, mod_a, a), paillier_num_mod(space, mod_b, a));
    struct number multiple = paillier_num_mod(space, paillier_num_mul(space, difference, b_inverse), a);

    return paillier_num_add(space, paillier_num_mul(space, multiple, b), mod_b);
}

static void raise_all(struct workspace *space, const struct half *half, const struct number *bases,
                      struct number exponent, size_t count)
{
    struct number exponents[LANES];

    for (size_t i = 0; i < count; i++)
        exponents[i] = exponent;
    paillier_num_powers(space, half->square, bases, exponents, exponent.size * GMP_NUMB_BITS, count);
}

/* m = L(c^(p-1) mod p^2) * h mod p. The power is 1 mod p, so L is a division that drops the remainder. */
static void decrypt_half(struct workspace *space, const struct half *half, struct number *out,
                         const uint8_t *ciphertexts, size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = paillier_num_mod(space, paillier_num_read(space, ciphertexts + i * size, size),
                                  number_of_modulus(half->square));
    raise_all(space, half, out, half->order, count);
    for (size_t i = 0; i < count; i++) {
        struct number logarithm = paillier_num_div(space, out[i], half->prime);
        out[i] = paillier_num_mod(space, paillier_num_mul(space, logarithm, half->h), half->prime);
    }
}

hermes_status paillier_decrypt(const struct paillier_private *key, uint8_t *plaintexts, const uint8_t *ciphertexts,
                               size_t count)
{
    size_t plain_size = paillier_plaintext_size(key->public_key);
    size_t size = paillier_ciphertext_size(key->public_key);

    TRY(paillier_check(key->public_key, HERMES_BYTES(ciphertexts, count * size), count));
    for (size_t first = 0; first < count; first += LANES) {
        AUTO_WORKSPACE struct workspace space = {0};
        size_t lanes = smaller(count - first, LANES);
        struct number mod_p[LANES];
        struct number mod_q[LANES];

        decrypt_half(&space, &key->p, mod_p, ciphertexts + first * size, size, lanes);
        decrypt_half(&space, &key->q, mod_q, ciphertexts + first * size, size, lanes);
        for (size_t i = 0; i < lanes; i++)
            number_write(plaintexts + (first + i) * plain_size, plain_size,
                         recombine(&space, mod_p[i], key->p.prime, mod_q[i], key->q.prime, key->q_inverse));
        TRY(space.status);
    }
    paillier_thread_work.decryptions += count;
    return HERMES_OK;
}

/* a^p mod p^2 for random a is distributed as rho^N is, at half the exponent. */
static void draw_half(struct workspace *space, const struct half *half, struct number *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = paillier_num_random_below(space, number_of_modulus(half->square));
    raise_all(space, half, out, half->prime, count);
}

hermes_status paillier_encrypt_crt(const struct paillier_private *key, uint8_t *ciphertexts, const uint8_t *plaintexts,
                                   size_t count)
{
    size_t plain_size = paillier_plaintext_size(key->public_key);
    size_t size = paillier_ciphertext_size(key->public_key);

    for (size_t first = 0; first < count; first += LANES) {
        AUTO_WORKSPACE struct workspace space = {0};
        size_t lanes = smaller(count - first, LANES);
        struct number mod_p[LANES];
        struct number mod_q[LANES];

        draw_half(&space, &key->p, mod_p, lanes);
        draw_half(&space, &key->q, mod_q, lanes);
        for (size_t i = 0; i < lanes; i++) {
            struct number randomiser = recombine(&space, mod_p[i], number_of_modulus(key->p.square), mod_q[i],
                                                 number_of_modulus(key->q.square), key->q_square_inverse);
            TRY(space.status);
            TRY(paillier_embed(key->public_key, ciphertexts + (first + i) * size,
                               HERMES_BYTES(plaintexts + (first + i) * plain_size, plain_size), randomiser));
        }
    }
    paillier_thread_work.encryptions += count;
    return HERMES_OK;
}
