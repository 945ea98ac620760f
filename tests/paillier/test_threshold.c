#include "keys.h"
#include "knowledge.h"
#include "seeded.h"

struct dealing {
    struct paillier_threshold *key;
    struct hermes_buffer shares;
    uint8_t plaintext[ROOM];
    uint8_t ciphertext[ROOM];
    struct hermes_buffer partials;
};

static void dealing_free(struct dealing *dealing)
{
    paillier_threshold_free(dealing->key);
    hermes_buffer_free(&dealing->shares);
    hermes_buffer_free(&dealing->partials);
}

static struct hermes_bytes share_of(const struct dealing *dealing, size_t index)
{
    size_t size = paillier_share_size(dealing->key);

    return HERMES_BYTES(dealing->shares.data + index * size, size);
}

static uint8_t *partial_of(const struct dealing *dealing, size_t index)
{
    return dealing->partials.data + index * paillier_partial_size(dealing->key);
}

/* Deals a key, encrypts a plaintext of full length and has every holder decrypt it. */
static struct dealing deal(unsigned degree, unsigned threshold, unsigned holders)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    struct dealing dealing = {.shares.secret = true};

    assert_ok(paillier_threshold_deal(&dealing.key, hermes_buffer_bytes(&primes), degree, threshold, holders,
                                      &dealing.shares));
    const struct paillier_public *key = paillier_threshold_public(dealing.key);
    randombytes_buf(dealing.plaintext + 1, paillier_plaintext_size(key) - 1);
    assert_ok(paillier_encrypt(key, dealing.ciphertext, dealing.plaintext, 1));
    assert_non_null(hermes_write_space(&dealing.partials, holders * paillier_partial_size(dealing.key)));
    for (size_t i = 0; i < holders; i++)
        assert_ok(
            paillier_partial_make(dealing.key, share_of(&dealing, i), dealing.ciphertext, partial_of(&dealing, i)));
    return dealing;
}

/* Takes the partials whose bits are set, highest first. */
static hermes_status combine(const struct dealing *dealing, unsigned subset)
{
    AUTO_BUFFER struct hermes_buffer chosen = {0};
    uint8_t plaintext[ROOM];

    for (size_t i = paillier_threshold_holders(dealing->key); i-- > 0;)
        if (subset >> i & 1)
            hermes_write(&chosen, partial_of(dealing, i), paillier_partial_size(dealing->key));
    TRY(paillier_partials_combine(dealing->key, dealing->ciphertext, chosen.data, __builtin_popcount(subset),
                                  plaintext));
    assert_memory_equal(plaintext, dealing->plaintext,
                        paillier_plaintext_size(paillier_threshold_public(dealing->key)));
    return HERMES_OK;
}

TEST(any_three_of_five_decrypt_and_two_are_refused)
{
    CLEANUP(dealing_free) struct dealing dealing = deal(1, 3, 5);

    for (unsigned subset = 0; subset < 1 << 5; subset++) {
        if (__builtin_popcount(subset) == 3)
            assert_ok(combine(&dealing, subset));
        else if (__builtin_popcount(subset) == 2)
            assert_fails(combine(&dealing, subset), HERMES_ERR_INVALID, "needs 3 partials");
    }
    memcpy(partial_of(&dealing, 0), partial_of(&dealing, 1), paillier_partial_size(dealing.key));
    assert_fails(combine(&dealing, 0x07), HERMES_ERR_INVALID, "holder 2 appears twice");
}

/* Two holders who claim that the threshold is 2 get proofs that verify, and a wrong plaintext. */
TEST(two_shares_do_not_hold_the_key)
{
    CLEANUP(dealing_free) struct dealing dealing = deal(1, 3, 3);
    AUTO_BUFFER struct hermes_buffer encoding = {0};
    struct hermes_bytes genuine = paillier_threshold_encoding(dealing.key);
    AUTO(paillier_threshold_free) struct paillier_threshold *lowered = NULL;
    uint8_t plaintext[ROOM];

    hermes_write(&encoding, genuine.data, genuine.size);
    encoding.data[3] = 2;
    assert_ok(paillier_threshold_decode(&lowered, hermes_buffer_bytes(&encoding)));
    for (size_t i = 0; i < 2; i++)
        assert_ok(paillier_partial_make(lowered, share_of(&dealing, i), dealing.ciphertext, partial_of(&dealing, i)));
    assert_ok(paillier_partials_combine(lowered, dealing.ciphertext, dealing.partials.data, 2, plaintext));
    assert_memory_not_equal(plaintext, dealing.plaintext, PAILLIER_DEFAULT_BITS / 8);
}

TEST(higher_degrees_decrypt)
{
    CLEANUP(dealing_free) struct dealing second = deal(2, 2, 2);
    CLEANUP(dealing_free) struct dealing third = deal(3, 1, 1);

    assert_ok(combine(&second, 0x03));
    assert_ok(combine(&third, 0x01));
}

TEST(a_wrong_partial_is_attributed_to_its_sender)
{
    CLEANUP(dealing_free) struct dealing dealing = deal(1, 2, 3);
    const size_t offsets[] = {100, 2 + 512 + 5, paillier_partial_size(dealing.key) - 1}; /* in c_i, e and z */
    uint8_t other[ROOM];
    unsigned holder = 0;

    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        partial_of(&dealing, 1)[offsets[i]] ^= 1;
        assert_fails(combine(&dealing, 0x06), HERMES_ERR_VERIFY, "holder 2");
        partial_of(&dealing, 1)[offsets[i]] ^= 1;
    }
    encrypt_value(paillier_threshold_public(dealing.key), other, 1);
    assert_fails(paillier_partial_verify(dealing.key, other, partial_of(&dealing, 2), &holder), HERMES_ERR_VERIFY, "3");
    assert_int_equal(holder, 3);

    assert_ok(paillier_share_check(dealing.key, share_of(&dealing, 0)));
    dealing.shares.data[200] ^= 1;
    assert_fails(paillier_share_check(dealing.key, share_of(&dealing, 0)), HERMES_ERR_VERIFY, "damaged");
    assert_ok(paillier_partial_make(dealing.key, share_of(&dealing, 0), dealing.ciphertext, partial_of(&dealing, 0)));
    assert_fails(combine(&dealing, 0x03), HERMES_ERR_VERIFY, "holder 1");
}

TEST(dealing_needs_safe_primes_and_sensible_counts)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAMPLE("primes-3072"));
    AUTO_BUFFER struct hermes_buffer shares = {.secret = true};
    struct hermes_bytes bytes = hermes_buffer_bytes(&primes);
    struct paillier_threshold *key = NULL;

    assert_fails(paillier_threshold_deal(&key, bytes, 1, 2, 3, &shares), HERMES_ERR_INVALID, "safe primes");
    assert_fails(paillier_threshold_deal(&key, bytes, 1, 4, 3, &shares), HERMES_ERR_INVALID, "threshold of 4");
    assert_fails(paillier_threshold_deal(&key, bytes, 1, 2, 257, &shares), HERMES_ERR_LIMIT, "256");
}

TEST(a_proof_of_knowledge_holds_for_one_ciphertext_and_one_context)
{
    AUTO_WORKSPACE struct workspace space = {0};
    AUTO(paillier_private_free) struct paillier_private *private_key = load_key(SAFE_PRIMES);
    const struct paillier_public *key = paillier_public_of(private_key);
    const struct hermes_bytes context = HERMES_BYTES("one", 3);
    const size_t size = proved_ciphertext_size(key->modulus_size);
    uint8_t proved[2 * ROOM], plaintext[ROOM];
    int64_t value = 0;

    assert_ok(paillier_encrypt_proved(key, proved, paillier_num_small(&space, 42), context));
    assert_ok(paillier_check_proved(key, proved, context));
    assert_ok(paillier_decrypt(private_key, plaintext, proved, 1));
    assert_ok(paillier_decode_signed(key, &value, plaintext));
    assert_int_equal(value, 42);

    assert_fails(paillier_check_proved(key, proved, HERMES_BYTES("two", 3)), HERMES_ERR_VERIFY, "knows its plaintext");
    for (size_t after = 0; after <= 3; after++) { /* the ends of w, z and e, and the middle of c */
        proved[size - 1 - after * key->modulus_size] ^= 1;
        assert_fails(paillier_check_proved(key, proved, context), HERMES_ERR_VERIFY, "knows its plaintext");
        proved[size - 1 - after * key->modulus_size] ^= 1;
    }
    memset(proved + size - key->modulus_size, 0, key->modulus_size);
    assert_fails(paillier_check_proved(key, proved, context), HERMES_ERR_MALFORMED, "not coprime");
    memcpy(proved + size - key->modulus_size, key->modulus, key->modulus_size);
    assert_fails(paillier_check_proved(key, proved, context), HERMES_ERR_MALFORMED, "out of range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_three_of_five_decrypt_and_two_are_refused),
        cmocka_unit_test(two_shares_do_not_hold_the_key),
        cmocka_unit_test(higher_degrees_decrypt),
        cmocka_unit_test(a_wrong_partial_is_attributed_to_its_sender),
        cmocka_unit_test(dealing_needs_safe_primes_and_sensible_counts),
        cmocka_unit_test(a_proof_of_knowledge_holds_for_one_ciphertext_and_one_context),
    };

    seed_randomness(2);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
