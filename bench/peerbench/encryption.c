/* Microseconds for one operation with a key of 2048 bits, on one core. */
#include <gmp.h>
#include <sodium.h>

#include <hermes/paillier.h>

#include "experiments.h"

enum {
    BATCH = 8,
    SIZE = PAILLIER_DEFAULT_BITS / 8
};

struct operands {
    struct paillier_private *key;
    uint8_t plaintexts[BATCH * SIZE];
    uint8_t ciphertexts[BATCH * 2 * SIZE];
    mpz_t n, n_square, rho, c, m;
};

/* What python-paillier does with gmpy2: (1 + m N) rho^N mod N^2. */
static void encrypt_with_gmp(void *context)
{
    struct operands *with = context;
    uint8_t random[SIZE];

    for (size_t i = 0; i < BATCH; i++) {
        randombytes_buf(random, sizeof random);
        mpz_import(with->rho, sizeof random, 1, 1, 0, 0, random);
        mpz_mod(with->rho, with->rho, with->n);
        mpz_powm(with->rho, with->rho, with->n, with->n_square);
        mpz_import(with->m, SIZE, 1, 1, 0, 0, with->plaintexts + i * SIZE);
        mpz_set_ui(with->c, 1);
        mpz_addmul(with->c, with->m, with->n);
        mpz_mul(with->c, with->c, with->rho);
        mpz_mod(with->c, with->c, with->n_square);
    }
}

static void encrypt_batch(void *context)
{
    struct operands *with = context;

    MUST(paillier_encrypt(paillier_public_of(with->key), with->ciphertexts, with->plaintexts, BATCH));
}

static void encrypt_crt(void *context)
{
    struct operands *with = context;

    MUST(paillier_encrypt_crt(with->key, with->ciphertexts, with->plaintexts, BATCH));
}

static void decrypt_batch(void *context)
{
    struct operands *with = context;

    MUST(paillier_decrypt(with->key, with->plaintexts, with->ciphertexts, BATCH));
}

void measure_encryption(const unsigned *arguments)
{
    AUTO_BUFFER struct hermes_buffer primes = {.secret = true};
    struct operands with = {0};
    struct contender contenders[] = {{"gmp", encrypt_with_gmp, &with},
                                     {"encrypt", encrypt_batch, &with},
                                     {"encrypt_crt", encrypt_crt, &with},
                                     {"decrypt", decrypt_batch, &with}};

    MUST(paillier_primes_generate(PAILLIER_DEFAULT_BITS, false, &primes));
    MUST(paillier_private_new(&with.key, hermes_buffer_bytes(&primes)));
    mpz_inits(with.n, with.n_square, with.rho, with.c, with.m, NULL);
    mpz_import(with.n, SIZE, 1, 1, 0, 0, paillier_modulus(paillier_public_of(with.key)).data);
    mpz_mul(with.n_square, with.n, with.n);
    for (size_t i = 0; i < BATCH; i++)
        MUST(paillier_encode_signed(paillier_public_of(with.key), with.plaintexts + i * SIZE, randombytes_random()));

    race(contenders, COUNT_OF(contenders), arguments[0]);
    for (size_t i = 0; i < COUNT_OF(contenders); i++)
        printf("%s\"%s\": %.1f", i ? ", " : "{", contenders[i].name, contenders[i].best_us / BATCH);
    puts("}");
    mpz_clears(with.n, with.n_square, with.rho, with.c, with.m, NULL);
    paillier_private_free(with.key);
}
