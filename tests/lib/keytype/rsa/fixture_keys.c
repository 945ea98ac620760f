#include <limits.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <sodium.h>

#include "fixture.h"

void number_read(mpz_t out, const uint8_t *bytes, size_t size)
{
    mpz_import(out, size, 1, 1, 1, 0, bytes);
}

void number_write(uint8_t *out, size_t size, const mpz_t value)
{
    size_t needed = mpz_sizeinbase(value, 256);

    require(needed <= size, "%zu bytes do not fit in %zu", needed, size);
    memset(out, 0, size);
    mpz_export(out + size - needed, NULL, 1, 1, 1, 0, value);
}

static struct test_key *key_begin(uint64_t e, enum sharing_mode mode, unsigned index_limit)
{
    struct test_key *key = calloc(1, sizeof *key);

    require(key, "out of memory");
    key->params = (struct key_params){.mode = mode, .index_limit = (uint8_t)index_limit, .exponent = e};
    mpz_init_set_ui(key->n, 1);
    mpz_init_set_ui(key->phi, 1);
    mpz_init_set_ui(key->d, e);
    return key;
}

static void key_add_prime(struct test_key *key, const mpz_t prime)
{
    uint8_t *bytes = key->prime_bytes[key->prime_count];
    size_t size = mpz_sizeinbase(prime, 256);

    number_write(bytes, size, prime);
    key->primes[key->prime_count++] = HERMES_BYTES(bytes, size);
    mpz_mul(key->n, key->n, prime);
    mpz_t previous;
    mpz_init_set(previous, key->phi);
    mpz_mul(key->phi, key->phi, prime);
    mpz_sub(key->phi, key->phi, previous);
    mpz_clear(previous);
}

static void key_finish(struct test_key *key)
{
    if (!mpz_invert(key->d, key->d, key->phi))
        mpz_set_ui(key->d, 0);
    key->params.size = mpz_sizeinbase(key->n, 256);
    number_write(key->params.modulus, key->params.size, key->n);
    assert_ok(scheme_new(&key->scheme, &key->params));
}

static bool openssl_prime(mpz_t out, const EVP_PKEY *pkey, size_t position)
{
    uint8_t bytes[KEY_MAX_SIZE];
    char name[32];
    BIGNUM *prime = NULL;

    snprintf(name, sizeof name, OSSL_PKEY_PARAM_RSA_FACTOR "%zu", position + 1);
    if (!EVP_PKEY_get_bn_param(pkey, name, &prime))
        return false;
    number_read(out, bytes, (size_t)BN_bn2bin(prime, bytes));
    BN_free(prime);
    return true;
}

struct test_key *key_load(const char *name, enum sharing_mode mode, unsigned index_limit)
{
    char path[PATH_MAX];
    size_t e = 0;
    mpz_t prime;

    snprintf(path, sizeof path, TESTS_DIR "/samples/keys/%s.pem", name);
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *pkey = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    BIO_free(file);
    require(pkey && EVP_PKEY_get_size_t_param(pkey, OSSL_PKEY_PARAM_RSA_E, &e), "cannot read %s", path);

    struct test_key *key = key_begin(e, mode, index_limit);
    key->openssl = pkey;
    mpz_init(prime);
    while (openssl_prime(prime, pkey, key->prime_count))
        key_add_prime(key, prime);
    mpz_clear(prime);
    key_finish(key);
    return key;
}

/* A prime p of this many bits, with p - 1 prime to e. */
static void add_random_prime(struct test_key *key, size_t bits)
{
    uint8_t bytes[KEY_MAX_SIZE];
    mpz_t prime;

    mpz_init(prime);
    do {
        randombytes_buf(bytes, bits / 8 + 1);
        number_read(prime, bytes, bits / 8 + 1);
        mpz_fdiv_r_2exp(prime, prime, bits);
        mpz_setbit(prime, bits - 1);
        mpz_nextprime(prime, prime);
        mpz_sub_ui(prime, prime, 1);
    } while (mpz_gcd_ui(NULL, prime, key->params.exponent) != 1);
    mpz_add_ui(prime, prime, 1);
    key_add_prime(key, prime);
    mpz_clear(prime);
}

struct test_key *key_toy(size_t bits, size_t prime_count, uint64_t e, enum sharing_mode mode, unsigned index_limit)
{
    for (;;) {
        struct test_key *key = key_begin(e, mode, index_limit);
        while (key->prime_count < prime_count - 1)
            add_random_prime(key, bits / prime_count);
        add_random_prime(key, bits - mpz_sizeinbase(key->n, 2));
        if (mpz_sizeinbase(key->n, 2) == bits) {
            key_finish(key);
            return key;
        }
        key_free(key);
    }
}

struct test_key *key_of_primes(const mpz_t p, const mpz_t q, uint64_t e)
{
    struct test_key *key = key_begin(e, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);

    key_add_prime(key, p);
    key_add_prime(key, q);
    key_finish(key);
    return key;
}

void key_free(struct test_key *key)
{
    EVP_PKEY_free(key->openssl);
    scheme_release(key->scheme);
    mpz_clears(key->n, key->d, key->phi, NULL);
    free(key);
}

void delta_of(mpz_t delta, const struct test_key *key)
{
    mpz_fac_ui(delta, key->params.mode == SHARING_THRESHOLD ? key->params.index_limit : 1);
}

void public_constants(mpz_t f, mpz_t b, const struct test_key *key)
{
    mpz_t delta, modulus;

    mpz_inits(delta, modulus, NULL);
    delta_of(delta, key);
    mpz_ui_pow_ui(f, key->params.exponent, INDEX_MAX);
    mpz_gcd(b, f, delta);
    mpz_divexact(f, delta, b);
    mpz_mul_ui(b, b, key->params.exponent);
    mpz_pow_ui(modulus, f, 4);
    assert_true(mpz_invert(b, b, modulus));
    mpz_clears(delta, modulus, NULL);
}

void derived_block(mpz_t out, const struct test_key *key, const char *label, struct hermes_bytes context)
{
    AUTO_BUFFER struct hermes_buffer input = {0};
    uint8_t seed[32], nonce[12] = {0}, stream[KEY_MAX_SIZE];

    hermes_write(&input, label, strlen(label) + 1);
    hermes_write_u64(&input, key->params.exponent);
    hermes_write_u64(&input, key->params.size);
    hermes_write(&input, key->params.modulus, key->params.size);
    hermes_write(&input, context.data, context.size);
    crypto_generichash(seed, sizeof seed, input.data, input.size, NULL, 0);
    crypto_stream_chacha20_ietf(stream, key->params.size - 1, nonce, seed);
    number_read(out, stream, key->params.size - 1);
}

void public_bases(mpz_t g, mpz_t secret_power, const struct test_key *key)
{
    mpz_t h, delta, f, b, c, exponent;

    mpz_inits(h, delta, f, b, c, exponent, NULL);
    derived_block(h, key, "hermes/2 base", (struct hermes_bytes){0});
    delta_of(delta, key);
    public_constants(f, b, key);
    mpz_divexact(c, delta, f);
    mpz_pow_ui(exponent, c, 4);
    mpz_mul_ui(exponent, exponent, key->params.exponent);
    mpz_powm(g, h, exponent, key->n);

    mpz_mul(exponent, c, b);
    mpz_mul_ui(exponent, exponent, key->params.exponent);
    mpz_ui_sub(exponent, 1, exponent);
    mpz_pow_ui(f, f, 4);
    mpz_divexact(exponent, exponent, f);
    mpz_pow_ui(delta, delta, 3);
    mpz_mul(exponent, exponent, delta);
    mpz_powm(secret_power, h, exponent, key->n);
    mpz_clears(h, delta, f, b, c, exponent, NULL);
}

void random_input(uint8_t *x, const struct test_key *key)
{
    randombytes_buf(x, key->params.size);
    x[0] %= key->params.modulus[0];
}

void expected_root(uint8_t *y, const struct test_key *key, const uint8_t *x)
{
    mpz_t value;

    mpz_init(value);
    number_read(value, x, key->params.size);
    mpz_powm(value, value, key->d, key->n);
    number_write(y, key->params.size, value);
    mpz_clear(value);
}
