/* The sharing itself, against the formulas of docs/threshold-rsa.md computed apart from the library. */
#include "fixture.h"
#include "seeded.h"

static const uint64_t exponents[] = {3, 15, 17, 65537, UINT64_MAX};

/* s, by Lagrange's formula over the rationals, or by the additive one. */
static void reconstruct(mpz_t secret, const struct sharing *sharing, index_set subset)
{
    mpq_t sum, term, ratio;

    mpq_inits(sum, term, ratio, NULL);
    foreach(j, subset)
    {
        mpq_set_ui(term, 0, 1);
        share_number(mpq_numref(term), sharing->shares[j]);
        if (sharing->key->params.mode == SHARING_ADDITIVE) {
            if (subset >> (j - 1) == 1)
                mpq_neg(term, term);
        } else {
            foreach(m, subset & ~index_bit(j))
            {
                mpq_set_si(ratio, (long)m - (long)j, m);
                mpq_canonicalize(ratio);
                mpq_div(term, term, ratio);
            }
        }
        mpq_add(sum, sum, term);
    }
    assert_int_equal(mpz_cmp_ui(mpq_denref(sum), 1), 0);
    mpz_set(secret, mpq_numref(sum));
    mpq_clears(sum, term, ratio, NULL);
}

/* s = Delta^3 d' with d' from 0 up to phi, and d = Delta s + B Delta / F modulo phi. */
static void assert_secret_is_the_key(const mpz_t secret, const struct test_key *key)
{
    mpz_t delta, f, b, value;

    mpz_inits(delta, f, b, value, NULL);
    delta_of(delta, key);
    public_constants(f, b, key);
    mpz_pow_ui(value, delta, 3);
    assert_true(mpz_divisible_p(secret, value));
    mpz_divexact(value, secret, value);
    assert_true(mpz_sgn(value) >= 0 && mpz_cmp(value, key->phi) < 0);

    mpz_divexact(value, delta, f);
    mpz_mul(value, value, b);
    mpz_addmul(value, delta, secret);
    assert_true(mpz_congruent_p(value, key->d, key->phi));
    mpz_clears(delta, f, b, value, NULL);
}

static void assert_computes_roots(const struct sharing *sharing)
{
    uint8_t x[KEY_MAX_SIZE], y[KEY_MAX_SIZE], expected[KEY_MAX_SIZE];

    random_input(x, sharing->key);
    expected_root(expected, sharing->key, x);
    sharing_root(y, sharing, random_subset(sharing->shape.members, sharing->shape.threshold), x);
    assert_memory_equal(y, expected, sharing->key->params.size);
}

static struct sharing_shape random_shape(const struct test_key *key)
{
    unsigned limit = key->params.index_limit;
    unsigned count = 2 + randombytes_uniform(limit - 1);
    unsigned threshold = key->params.mode == SHARING_ADDITIVE ? count : 2 + randombytes_uniform(count - 1);

    return (struct sharing_shape){random_subset(first_members(limit), count), threshold};
}

static void run_chain(struct test_key *key, unsigned epochs)
{
    struct sharing_shape shape = random_shape(key);
    struct sharing *sharing = sharing_split(key, shape.members, shape.threshold);
    mpz_t original, secret;

    mpz_inits(original, secret, NULL);
    reconstruct(original, sharing, random_subset(shape.members, shape.threshold));
    assert_secret_is_the_key(original, key);
    for (unsigned epoch = 0; epoch < epochs; epoch++) {
        shape = random_shape(key);
        struct sharing *next = sharing_reshare(sharing, shape.members, shape.threshold);
        sharing_free(sharing);
        sharing = next;
        reconstruct(secret, sharing, random_subset(shape.members, shape.threshold));
        assert_int_equal(mpz_cmp(secret, original), 0);
    }
    assert_ok(sharing_check_all(sharing));
    assert_computes_roots(sharing);
    sharing_free(sharing);
    mpz_clears(original, secret, NULL);
}

TEST(every_threshold_of_every_limit_computes_roots)
{
    seed_randomness(1);
    for (unsigned limit = 2; limit <= INDEX_MAX; limit++) {
        uint64_t e = exponents[limit % COUNT_OF(exponents)];
        AUTO(key_free) struct test_key *key = key_toy(128 + 3 * limit, 2 + limit % 3, e, SHARING_THRESHOLD, limit);
        for (unsigned threshold = 2; threshold <= limit; threshold++) {
            AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(limit), threshold);
            assert_computes_roots(sharing);
        }
    }
}

TEST(the_secret_survives_changes_of_members_and_threshold)
{
    static const unsigned limits[] = {2, 3, 5, 16, 17, 32};

    seed_randomness(2);
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++)
        for (size_t i = 0; i < COUNT_OF(exponents); i++)
            for (size_t j = 0; j < COUNT_OF(limits); j++) {
                AUTO(key_free) struct test_key *key = key_toy(128, 2, exponents[i], mode, limits[j]);
                run_chain(key, 10);
            }
}

TEST(shares_do_not_grow_in_a_long_chain)
{
    seed_randomness(3);
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++) {
        AUTO(key_free) struct test_key *key = key_load("rsa-2048", mode, INDEX_DEFAULT_LIMIT);
        run_chain(key, 1000);
    }
}

TEST(the_largest_key_and_cluster_fit)
{
    static const index_set all = UINT32_MAX, top_half = 0xffff0000, top_two = 0xc0000000;
    AUTO(key_free) struct test_key *key = key_load("rsa-8192", SHARING_THRESHOLD, INDEX_MAX);
    mpz_t secret;

    seed_randomness(4);
    AUTO(sharing_free) struct sharing *first = sharing_split(key, top_half, 16);
    AUTO(sharing_free) struct sharing *second = sharing_reshare(first, all, INDEX_MAX);
    AUTO(sharing_free) struct sharing *third = sharing_reshare(second, all, INDEX_MAX);
    AUTO(sharing_free) struct sharing *last = sharing_reshare(third, top_two, 2);
    mpz_init(secret);
    reconstruct(secret, last, top_two);
    assert_secret_is_the_key(secret, key);
    mpz_clear(secret);
}

/* Nodes of different releases must agree on these, and on the partial below. */
TEST(sizes_are_the_documented_ones)
{
    static const struct {
        enum sharing_mode mode;
        unsigned limit, threshold;
        size_t mask_bits, share_bits, subshare_bits;
    } rows[] = {
        {SHARING_THRESHOLD, 16, 2, 2357, 2367, 2500}, {SHARING_THRESHOLD, 16, 16, 2357, 2423, 2500},
        {SHARING_THRESHOLD, 32, 2, 2625, 2637, 2969}, {SHARING_THRESHOLD, 32, 32, 2625, 2787, 2969},
        {SHARING_ADDITIVE, 16, 2, 2176, 2185, 2218},
    };
    mpz_t first;

    seed_randomness(5);
    mpz_init(first);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO(key_free) struct test_key *key = key_load("rsa-2048", rows[i].mode, rows[i].limit);
        index_set members = first_members(rows[i].threshold);
        AUTO(sharing_free) struct sharing *sharing = sharing_split(key, members, rows[i].threshold);
        AUTO(dealing_free) struct test_dealing *dealing = dealing_make(sharing, members, sharing->shape);
        AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

        share_encode(&encoded, sharing->shares[1]);
        assert_int_equal(encoded.size, (rows[i].share_bits + 7) / 8);
        assert_int_equal(dealing->subshares[1][2].size, rows[i].subshare_bits / 8 + 1);
        share_number(first, sharing->shares[1]);
        if (rows[i].threshold == 2) /* member 1 then holds one mask, and little else */
            assert_int_equal(mpz_sizeinbase(first, 2), rows[i].mask_bits + 1);
    }
    mpz_clear(first);
}

TEST(a_partial_is_the_documented_power_alone_or_in_a_batch)
{
    enum {
        BATCH = 11
    };
    static uint8_t inputs[BATCH][KEY_MAX_SIZE], partials[BATCH][KEY_MAX_SIZE];
    AUTO(key_free) struct test_key *key = key_load("rsa-2048-e3", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    const uint8_t *input_list[BATCH];
    uint8_t *partial_list[BATCH], expected[KEY_MAX_SIZE];
    mpz_t f, exponent, value;

    seed_randomness(6);
    AUTO(sharing_free) struct sharing *sharing = sharing_split(key, first_members(3), 2);
    for (size_t i = 0; i < BATCH; i++) {
        random_input(inputs[i], key);
        input_list[i] = inputs[i];
        partial_list[i] = partials[i];
    }
    assert_ok(share_apply(sharing->shares[2], partial_list, input_list, 1));
    assert_ok(share_apply(sharing->shares[2], partial_list + 1, input_list + 1, BATCH - 1));

    mpz_inits(f, exponent, value, NULL);
    public_constants(f, exponent, key);
    share_number(value, sharing->shares[2]);
    mpz_addmul(exponent, f, value);
    for (size_t i = 0; i < BATCH; i++) {
        number_read(value, inputs[i], key->params.size);
        mpz_powm(value, value, exponent, key->n);
        number_write(expected, key->params.size, value);
        assert_memory_equal(partials[i], expected, key->params.size);
    }
    mpz_clears(f, exponent, value, NULL);
}

/* The HERMES paper's tables fail this: there, a cross difference of one node's numbers is a multiple of phi. */
TEST(what_one_node_gets_is_unrelated_to_the_key)
{
    AUTO(key_free) struct test_key *key = key_load("rsa-2048", SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT);
    mpz_t numbers[3], difference;

    seed_randomness(7);
    AUTO(sharing_free) struct sharing *first = sharing_split(key, first_members(3), 2);
    AUTO(sharing_free) struct sharing *again = sharing_split(key, first_members(3), 2);
    AUTO(sharing_free) struct sharing *next = sharing_reshare(first, first_members(3), 2);
    mpz_inits(numbers[0], numbers[1], numbers[2], difference, NULL);
    foreach(index, first_members(3))
    {
        share_number(numbers[0], first->shares[index]);
        share_number(numbers[1], again->shares[index]);
        share_number(numbers[2], next->shares[index]);
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            assert_false(mpz_congruent_p(numbers[i], key->d, key->phi));
            mpz_sub(difference, numbers[i], numbers[(i + 1) % COUNT_OF(numbers)]);
            assert_in_range(mpz_sizeinbase(difference, 2), 2340, 2367);
            mpz_gcd(difference, difference, key->phi);
            assert_in_range(mpz_sizeinbase(difference, 2), 1, 32);
        }
    }
    mpz_clears(numbers[0], numbers[1], numbers[2], difference, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_threshold_of_every_limit_computes_roots),
        cmocka_unit_test(the_secret_survives_changes_of_members_and_threshold),
        cmocka_unit_test(shares_do_not_grow_in_a_long_chain),
        cmocka_unit_test(the_largest_key_and_cluster_fit),
        cmocka_unit_test(sizes_are_the_documented_ones),
        cmocka_unit_test(a_partial_is_the_documented_power_alone_or_in_a_batch),
        cmocka_unit_test(what_one_node_gets_is_unrelated_to_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
