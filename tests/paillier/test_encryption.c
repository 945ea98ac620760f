#include "keys.h"
#include "seeded.h"

enum {
    SIZE = 512,
    PLAIN_SIZE = 256
};

static int64_t decrypt_value(const struct paillier_private *key, const uint8_t *ciphertext)
{
    uint8_t plaintext[ROOM];
    int64_t value = 0;

    assert_ok(paillier_decrypt(key, plaintext, ciphertext, 1));
    assert_ok(paillier_decode_signed(paillier_public_of(key), &value, plaintext));
    return value;
}

/* m = L(c^phi mod N^2) / phi mod N, with GMP alone and no CRT. */
static void textbook_decrypt(uint8_t *plaintext, struct hermes_bytes primes, const uint8_t *ciphertext)
{
    mpz_t p, q, n, square, phi, m;

    mpz_inits(p, q, n, square, phi, m, NULL);
    from_bytes(p, primes.data, primes.size / 2);
    from_bytes(q, primes.data + primes.size / 2, primes.size / 2);
    from_bytes(m, ciphertext, 2 * primes.size);
    mpz_mul(n, p, q);
    mpz_mul(square, n, n);
    mpz_sub(phi, n, p);
    mpz_sub(phi, phi, q);
    mpz_add_ui(phi, phi, 1);
    mpz_powm(m, m, phi, square);
    mpz_fdiv_q(m, m, n);
    mpz_invert(phi, phi, n);
    mpz_mul(m, m, phi);
    mpz_mod(m, m, n);
    to_bytes(plaintext, primes.size, m);
    mpz_clears(p, q, n, square, phi, m, NULL);
}

static void check_batch(const char *path, size_t count)
{
    AUTO_BUFFER struct hermes_buffer primes = load(path);
    AUTO(paillier_private_free) struct paillier_private *key = load_key(path);
    size_t size = primes.size;
    AUTO_FREE uint8_t *plaintexts = calloc(count, size);
    AUTO_FREE uint8_t *ciphertexts = calloc(count, 2 * size);
    AUTO_FREE uint8_t *decrypted = calloc(count, size);
    require(plaintexts && ciphertexts && decrypted, "out of memory");

    for (size_t i = 2; i < count; i++)
        randombytes_buf(plaintexts + i * size + 1, size - 1);
    assert_ok(paillier_encode_signed(paillier_public_of(key), plaintexts + size, -1)); /* N - 1; the first stays 0 */
    for (int by_crt = 0; by_crt <= 1; by_crt++) {
        assert_ok(by_crt ? paillier_encrypt_crt(key, ciphertexts, plaintexts, count)
                         : paillier_encrypt(paillier_public_of(key), ciphertexts, plaintexts, count));
        assert_ok(paillier_decrypt(key, decrypted, ciphertexts, count));
        assert_memory_equal(decrypted, plaintexts, count * size);
        for (size_t i = 0; i < count; i++)
            textbook_decrypt(decrypted + i * size, hermes_buffer_bytes(&primes), ciphertexts + 2 * i * size);
        assert_memory_equal(decrypted, plaintexts, count * size);
    }
}

TEST(crt_equals_plain_decryption)
{
    check_batch(SAFE_PRIMES, 11);
    check_batch(SAMPLE("primes-3072"), 3);
}

TEST(homomorphic_laws_hold)
{
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const struct paillier_public *public_key = paillier_public_of(key);
    uint8_t a[SIZE], b[SIZE], c[SIZE];

    for (int round = 0; round < 5; round++) {
        int64_t x = (int32_t)randombytes_random();
        int64_t y = (int32_t)randombytes_random();
        uint8_t k[2];
        randombytes_buf(k, sizeof k);
        encrypt_value(public_key, a, x);
        encrypt_value(public_key, b, y);

        assert_ok(paillier_add(public_key, c, a, b));
        assert_int_equal(decrypt_value(key, c), x + y);
        assert_ok(paillier_negate(public_key, c, a));
        assert_int_equal(decrypt_value(key, c), -x);
        assert_ok(paillier_add_plain(public_key, c, a, HERMES_BYTES(k, sizeof k)));
        assert_int_equal(decrypt_value(key, c), x + (k[0] << 8 | k[1]));
        assert_ok(paillier_multiply(public_key, c, a, k, sizeof k, 1));
        assert_int_equal(decrypt_value(key, c), x * (k[0] << 8 | k[1]));
        assert_ok(paillier_shift(public_key, c, a, 7 * round, 1));
        assert_int_equal(decrypt_value(key, c), x * ((int64_t)1 << 7 * round));

        memcpy(c, a, SIZE);
        assert_ok(paillier_rerandomise(public_key, c, 1));
        assert_memory_not_equal(c, a, SIZE);
        assert_int_equal(decrypt_value(key, c), x);
    }
}

/* The key's holder can extract rho, so a short one would give away how a ciphertext was made. */
TEST(randomisers_are_fresh_and_of_full_size)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    uint8_t zeros[9 * PLAIN_SIZE] = {0};
    uint8_t ciphertexts[9 * SIZE];
    mpz_t p, q, n, root, rho;

    mpz_inits(p, q, n, root, rho, NULL);
    from_bytes(p, primes.data, PLAIN_SIZE / 2);
    from_bytes(q, primes.data + PLAIN_SIZE / 2, PLAIN_SIZE / 2);
    mpz_mul(n, p, q);
    mpz_sub_ui(p, p, 1);
    mpz_sub_ui(q, q, 1);
    mpz_mul(root, p, q);
    mpz_invert(root, n, root);
    assert_ok(paillier_encrypt(paillier_public_of(key), ciphertexts, zeros, 9));
    for (size_t i = 0; i < 9; i++) {
        from_bytes(rho, ciphertexts + i * SIZE, SIZE);
        mpz_powm(rho, rho, root, n);
        assert_in_range(mpz_sizeinbase(rho, 2), 2030, 2048);
        for (size_t j = 0; j < i; j++)
            assert_memory_not_equal(ciphertexts + i * SIZE, ciphertexts + j * SIZE, SIZE);
    }
    mpz_clears(p, q, n, root, rho, NULL);
}

TEST(malformed_input_is_refused)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const struct paillier_public *public_key = paillier_public_of(key);
    uint8_t bad[SIZE] = {0}, out[SIZE];

    assert_fails(paillier_decrypt(key, out, bad, 1), HERMES_ERR_MALFORMED, "coprime");
    memcpy(bad + SIZE - PLAIN_SIZE / 2, primes.data, PLAIN_SIZE / 2);
    assert_fails(paillier_decrypt(key, out, bad, 1), HERMES_ERR_MALFORMED, "coprime");
    assert_fails(paillier_negate(public_key, out, bad), HERMES_ERR_MALFORMED, "coprime");
    memset(bad, 0xff, SIZE);
    assert_fails(paillier_decrypt(key, out, bad, 1), HERMES_ERR_MALFORMED, "range");
    assert_fails(paillier_add(public_key, out, bad, bad), HERMES_ERR_MALFORMED, "range");
    assert_fails(paillier_shift(public_key, out, bad, 1, 1), HERMES_ERR_MALFORMED, "range");
    assert_fails(paillier_check(public_key, HERMES_BYTES(bad, SIZE - 1), 1), HERMES_ERR_MALFORMED, "511 bytes");
    assert_fails(paillier_encrypt(public_key, out, paillier_modulus(public_key).data, 1), HERMES_ERR_INVALID, "range");
}

TEST(bad_keys_are_refused)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    struct paillier_private *key = NULL;
    struct paillier_public *public_key = NULL;

    assert_fails(paillier_private_new(&key, HERMES_BYTES(primes.data, 128)), HERMES_ERR_LIMIT, "not 1024");
    assert_fails(paillier_public_new(&public_key, hermes_buffer_bytes(&primes), 4), HERMES_ERR_LIMIT, "degree");
    primes.data[60] ^= 1;
    assert_fails(paillier_private_new(&key, hermes_buffer_bytes(&primes)), HERMES_ERR_INVALID, "primes");
    memcpy(primes.data, primes.data + PLAIN_SIZE / 2, PLAIN_SIZE / 2);
    assert_fails(paillier_private_new(&key, hermes_buffer_bytes(&primes)), HERMES_ERR_INVALID, "different");
    primes.data[PLAIN_SIZE - 1] ^= 1;
    assert_fails(paillier_public_new(&public_key, hermes_buffer_bytes(&primes), 1), HERMES_ERR_MALFORMED, "odd");
}

TEST(generated_primes_are_prime)
{
    AUTO_BUFFER struct hermes_buffer primes = {.secret = true};
    AUTO(paillier_private_free) struct paillier_private *key = NULL;
    mpz_t prime;

    mpz_init(prime);
    assert_ok(paillier_primes_generate(PAILLIER_DEFAULT_BITS, false, &primes));
    for (size_t i = 0; i < 2; i++) {
        from_bytes(prime, primes.data + i * primes.size / 2, primes.size / 2);
        assert_int_not_equal(mpz_probab_prime_p(prime, 25), 0);
    }
    assert_ok(paillier_private_new(&key, hermes_buffer_bytes(&primes)));
    mpz_clear(prime);
}

TEST(signed_values_round_trip)
{
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const int64_t values[] = {0, 1, -1, INT64_MAX, INT64_MIN};
    uint8_t ciphertext[SIZE], plaintext[PLAIN_SIZE];
    int64_t value;

    for (size_t i = 0; i < COUNT_OF(values); i++) {
        encrypt_value(paillier_public_of(key), ciphertext, values[i]);
        assert_int_equal(decrypt_value(key, ciphertext), values[i]);
    }
    assert_ok(paillier_negate(paillier_public_of(key), ciphertext, ciphertext));
    assert_ok(paillier_decrypt(key, plaintext, ciphertext, 1));
    assert_fails(paillier_decode_signed(paillier_public_of(key), &value, plaintext), HERMES_ERR_LIMIT, "64 bits");
}

TEST(fixed_point_text_is_exact)
{
    const struct {
        const char *text;
        int64_t value;
    } good[] = {{"12.5", 1250}, {"-0.07", -7}, {"+3", 300}, {".5", 50}, {"7.", 700}, {"1.2300", 123}, {"-0", 0}};
    const char *bad[] = {"", "-", ".", "1,5", "1e3", " 1", "1.2.3", "--1", "0x10"};
    int64_t value;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(paillier_fixed_parse(good[i].text, 2, &value));
        assert_int_equal(value, good[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(paillier_fixed_parse(bad[i], 2, &value), HERMES_ERR_MALFORMED, "not a number");
    assert_fails(paillier_fixed_parse("1.234", 2, &value), HERMES_ERR_LIMIT, "3 decimals");
    assert_ok(paillier_fixed_parse("-9223372036854775808", 0, &value));
    assert_fails(paillier_fixed_parse("9223372036854775808", 0, &value), HERMES_ERR_LIMIT, "out of range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crt_equals_plain_decryption),
        cmocka_unit_test(homomorphic_laws_hold),
        cmocka_unit_test(randomisers_are_fresh_and_of_full_size),
        cmocka_unit_test(malformed_input_is_refused),
        cmocka_unit_test(bad_keys_are_refused),
        cmocka_unit_test(generated_primes_are_prime),
        cmocka_unit_test(signed_values_round_trip),
        cmocka_unit_test(fixed_point_text_is_exact),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
