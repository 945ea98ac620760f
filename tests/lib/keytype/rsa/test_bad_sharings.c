/* Damaged keys, impossible shapes and dishonest dealings are refused. */
#include "fixture.h"
#include "seeded.h"

static struct test_key *toy(enum sharing_mode mode)
{
    return key_toy(256, 2, 65537, mode, INDEX_DEFAULT_LIMIT);
}

static hermes_status try_split(struct test_key *key, index_set members, unsigned threshold)
{
    struct share *shares[INDEX_MAX + 1];
    hermes_status status = share_split(shares, NULL, key->scheme, key->primes, key->prime_count,
                                       (struct sharing_shape){members, threshold});

    for (unsigned i = 0; i <= INDEX_MAX; i++) {
        assert_int_equal(shares[i] != NULL, status == HERMES_OK && (members & index_bit(i)));
        share_release(shares[i]);
    }
    return status;
}

#define assert_params_fail(good, change, status, text)            \
    do {                                                          \
        struct key_params params = (good);                        \
        struct scheme *scheme;                                    \
        params.change;                                            \
        assert_false(key_params_equal(&params, &(good)));         \
        assert_fails(scheme_new(&scheme, &params), status, text); \
    } while (0)

TEST(parameters_are_checked)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);

    assert_true(key_params_equal(&key->params, scheme_params(key->scheme)));
    assert_params_fail(key->params, mode = 3, HERMES_ERR_INVALID, "mode");
    assert_params_fail(key->params, index_limit = 1, HERMES_ERR_INVALID, "from 2 to 32");
    assert_params_fail(key->params, index_limit = 33, HERMES_ERR_INVALID, "from 2 to 32");
    assert_params_fail(key->params, exponent = 1, HERMES_ERR_INVALID, "exponent");
    assert_params_fail(key->params, exponent = 4, HERMES_ERR_INVALID, "exponent");
    assert_params_fail(key->params, size = 0, HERMES_ERR_INVALID, "modulus");
    assert_params_fail(key->params, size = KEY_MAX_SIZE + 1, HERMES_ERR_LIMIT, "8192");
    assert_params_fail(key->params, modulus[0] = 0, HERMES_ERR_INVALID, "leading zero");
    assert_params_fail(key->params, modulus[31] = 2, HERMES_ERR_INVALID, "odd");
}

TEST(an_exponent_is_risky_if_it_has_a_factor_up_to_the_limit)
{
    static const struct {
        struct key_params params;
        bool risky;
    } rows[] = {
        {{KEY_RSA, SHARING_THRESHOLD, 16, .exponent = 3}, true},
        {{KEY_RSA, SHARING_ADDITIVE, 16, .exponent = 3}, false},
        {{KEY_RSA, SHARING_THRESHOLD, 2, .exponent = 3}, false},
        {{KEY_RSA, SHARING_THRESHOLD, 16, .exponent = 17}, false},
        {{KEY_RSA, SHARING_THRESHOLD, 17, .exponent = 17}, true},
        {{KEY_RSA, SHARING_THRESHOLD, 16, .exponent = 13 * 65537}, true},
        {{KEY_RSA, SHARING_THRESHOLD, 32, .exponent = 65537}, false},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(key_params_exponent_is_risky(&rows[i].params), rows[i].risky);
}

static hermes_status try_factors(const char *p_text, const char *q_text, uint64_t e)
{
    mpz_t p, q;

    mpz_init_set_str(p, p_text, 10);
    mpz_init_set_str(q, q_text, 10);
    AUTO(key_free) struct test_key *key = key_of_primes(p, q, e);
    mpz_clears(p, q, NULL);
    return try_split(key, first_members(3), 2);
}

TEST(damaged_keys_are_refused)
{
    static const char m89[] = "618970019642690137449562111", m107[] = "162259276829213363391578010288127";
    static const char composite_m67[] = "147573952589676412927", m127[] = "170141183460469231731687303715884105727";
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);

    assert_ok(try_factors(m89, m107, 65537));
    assert_fails(try_factors(m89, m89, 65537), HERMES_ERR_INVALID, "not distinct primes");
    assert_fails(try_factors(m89, composite_m67, 65537), HERMES_ERR_INVALID, "not distinct primes");
    assert_fails(try_factors("1", m127, 65537), HERMES_ERR_INVALID, "not distinct primes");
    assert_fails(try_factors(m89, m107, 3), HERMES_ERR_INVALID, "no inverse");

    key->prime_bytes[0][5] ^= 1;
    assert_fails(try_split(key, first_members(3), 2), HERMES_ERR_INVALID, "product of its primes");
    key->prime_count = 1;
    assert_fails(try_split(key, first_members(3), 2), HERMES_ERR_INVALID, "2 to 16 primes");
}

TEST(impossible_shapes_are_refused)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);
    AUTO(key_free) struct test_key *additive = toy(SHARING_ADDITIVE);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(3), 2);
    struct hermes_buffer plain[INDEX_MAX + 1] = {0};
    const struct share *share = sharing->shares[1];

    assert_fails(try_split(key, first_members(3), 1), HERMES_ERR_INVALID, "threshold must be from 2");
    assert_fails(try_split(key, first_members(3), 4), HERMES_ERR_INVALID, "more members");
    assert_fails(try_split(key, 0, 2), HERMES_ERR_INVALID, "more members");
    assert_fails(try_split(key, first_members(17), 2), HERMES_ERR_INVALID, "from 1 to 16, not 17");
    assert_fails(try_split(additive, first_members(3), 2), HERMES_ERR_INVALID, "its number of nodes (3)");

    assert_fails(share_deal(plain, NULL, share, 1, 0x7, sharing->shape), HERMES_ERR_INVALID, "needs 2 dealers");
    assert_fails(share_deal(plain, NULL, share, 1, 0x6, sharing->shape), HERMES_ERR_INVALID, "not one of the dealers");
    assert_fails(share_deal(plain, NULL, share, 1, 0x10001, sharing->shape), HERMES_ERR_INVALID, "not 17");
    assert_fails(share_deal(plain, NULL, share, 1, 0x3, (struct sharing_shape){0x7, 1}), HERMES_ERR_INVALID,
                 "threshold");
    assert_fails(share_deal(plain, NULL, share, 1, 0x3, sharing->shape), HERMES_ERR_INVALID, "secret buffer");
}

TEST(a_share_survives_encoding_and_is_checked)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(3), 2);
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};
    uint8_t block[KEY_MAX_SIZE] = {0};
    struct share *share;

    share_encode(&encoded, sharing->shares[2]);
    struct hermes_bytes bytes = hermes_buffer_bytes(&encoded);
    share_release(sharing->shares[2]);
    assert_ok(share_decode(&sharing->shares[2], key->scheme, 2, bytes));
    assert_ok(sharing_check_all(sharing));
    assert_fails(share_apply(sharing->shares[2], &(uint8_t *){block}, &(const uint8_t *){block}, 1), HERMES_ERR_INVALID,
                 "above 0");

    assert_fails(share_decode(&share, key->scheme, 9, bytes), HERMES_ERR_MALFORMED, "bytes instead of");
    assert_fails(share_decode(&share, key->scheme, 1, bytes), HERMES_ERR_INVALID, "threshold");
    memset(encoded.data, 0, encoded.size);
    assert_fails(share_decode(&share, key->scheme, 2, bytes), HERMES_ERR_VERIFY, "out of range");
    encoded.data[0] = 0x80;
    assert_fails(share_decode(&share, key->scheme, 2, bytes), HERMES_ERR_VERIFY, "out of range");
}

/* Either a receiver refuses, or the test of the sharing fails. Returns whether it took the test. */
static bool assert_caught(const struct test_dealing *dealing)
{
    foreach(index, dealing->target.members)
    {
        struct share *share = NULL;
        hermes_status status = dealing_receive(&share, dealing, index);
        share_release(share);
        if (status != HERMES_OK) {
            assert_int_equal(status, HERMES_ERR_VERIFY);
            return false;
        }
    }
    AUTO(sharing_free) struct sharing *bad = dealing_finish(dealing);
    assert_fails(sharing_check_all(bad), HERMES_ERR_VERIFY, "fails its test");
    return true;
}

TEST(every_flipped_bit_of_a_subshare_is_caught)
{
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++) {
        AUTO(key_free) struct test_key *key = toy(mode);
        AUTO(sharing_free) struct sharing *old = sharing_split(key, first_members(3), 3);
        AUTO(dealing_free) struct test_dealing *dealing = dealing_make(old, first_members(3), old->shape);
        for (size_t bit = 0; bit < 8 * dealing->subshares[1][1].size; bit++) {
            unsigned victim = 1 + bit % 3;
            uint8_t *byte = &dealing->subshares[2][victim].data[bit / 8];
            *byte ^= 1 << bit % 8;
            assert_caught(dealing);
            *byte ^= 1 << bit % 8;
        }
        dealing->subshares[2][1].size--;
        assert_false(assert_caught(dealing));
    }
}

TEST(a_dealer_that_deals_twice_is_caught_by_the_test)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);
    AUTO(sharing_free) struct sharing *old = sharing_split(key, first_members(5), 3);

    foreach(victim, old->shape.members)
    {
        AUTO(dealing_free) struct test_dealing *first = dealing_make(old, 0x15, old->shape);
        AUTO(dealing_free) struct test_dealing *second = dealing_make(old, 0x15, old->shape);
        memcpy(first->subshares[3][victim].data, second->subshares[3][victim].data, first->subshares[3][victim].size);
        assert_true(assert_caught(first));
    }
}

TEST(a_dealer_with_a_share_of_another_epoch_is_caught)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);
    AUTO(sharing_free) struct sharing *old = sharing_split(key, first_members(3), 2);
    AUTO(sharing_free) struct sharing *mixed = sharing_reshare(old, first_members(3), 2);

    share_release(mixed->shares[1]);
    mixed->shares[1] = share_keep(old->shares[1]);
    assert_fails(sharing_check_all(mixed), HERMES_ERR_VERIFY, "fails its test");
    AUTO(dealing_free) struct test_dealing *dealing = dealing_make(mixed, first_members(2), mixed->shape);
    assert_caught(dealing);
}

TEST(test_values_are_bound_to_their_context_and_members)
{
    AUTO(key_free) struct test_key *key = toy(SHARING_THRESHOLD);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(3), 2);
    struct hermes_bytes context = HERMES_BYTES("one", 3);
    uint8_t first[KEY_MAX_SIZE], third[KEY_MAX_SIZE];
    struct partial values[] = {{3, third}, {1, first}};

    assert_ok(share_test(sharing->shares[1], context, first));
    assert_ok(share_test(sharing->shares[3], context, third));
    assert_ok(sharing_check(key->scheme, context, 2, values, 2));
    assert_fails(sharing_check(key->scheme, HERMES_BYTES("two", 3), 2, values, 2), HERMES_ERR_VERIFY, "fails");
    assert_fails(sharing_check(key->scheme, context, 2, values, 1), HERMES_ERR_INVALID, "takes 2 values");
    values[0].index = 2;
    assert_fails(sharing_check(key->scheme, context, 2, values, 2), HERMES_ERR_VERIFY, "fails");
    values[0].index = 1;
    assert_fails(sharing_check(key->scheme, context, 2, values, 2), HERMES_ERR_INVALID, "two test values");
    values[0].index = 0;
    assert_fails(sharing_check(key->scheme, context, 2, values, 2), HERMES_ERR_INVALID, "index");
    values[0] = (struct partial){3, key->params.modulus};
    assert_fails(sharing_check(key->scheme, context, 2, values, 2), HERMES_ERR_VERIFY, "out of range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_are_checked),
        cmocka_unit_test(an_exponent_is_risky_if_it_has_a_factor_up_to_the_limit),
        cmocka_unit_test(damaged_keys_are_refused),
        cmocka_unit_test(impossible_shapes_are_refused),
        cmocka_unit_test(a_share_survives_encoding_and_is_checked),
        cmocka_unit_test(every_flipped_bit_of_a_subshare_is_caught),
        cmocka_unit_test(a_dealer_that_deals_twice_is_caught_by_the_test),
        cmocka_unit_test(a_dealer_with_a_share_of_another_epoch_is_caught),
        cmocka_unit_test(test_values_are_bound_to_their_context_and_members),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
