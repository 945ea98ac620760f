/* Scalars against GMP's integers, and the strict parsing of scalars and points. */
#include <gmp.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <sodium.h>

#include "derive.h"
#include "point.h"
#include "unit.h"

enum {
    EDGES = 12,
    SAMPLES = 60,
};

static mpz_t order;
static struct scalar samples[SAMPLES];

static mpz_srcptr number(mpz_t view, const struct scalar *a)
{
    return mpz_roinit_n(view, a->limbs, SCALAR_LIMBS);
}

static void assert_residue(const struct scalar *actual, mpz_t expected)
{
    mpz_t view;

    mpz_mod(expected, expected, order);
    assert_int_equal(mpz_cmp(number(view, actual), expected), 0);
}

static void from_hex(uint8_t *out, const char *hex)
{
    assert_int_equal(sodium_hex2bin(out, strlen(hex) / 2, hex, strlen(hex), NULL, NULL, NULL), 0);
}

static int set_up(__attribute__((unused)) void **state)
{
    static const struct scalar edges[EDGES / 2] = {
        {{0}}, {{1}}, {{2}}, {{UINT64_MAX}}, {{UINT64_MAX, UINT64_MAX, UINT64_MAX}}, {{0, 0, 0, 1ULL << 63}}};

    mpz_init_set_str(order, "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551", 16);
    derive_scalars(samples, SAMPLES, (const uint8_t[DERIVED_SIZE]){0});
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        samples[2 * i] = edges[i];
        scalar_negate(&samples[2 * i + 1], &edges[i]);
    }
    return 0;
}

TEST(gmp_multiplies_without_scratch_space)
{
    for (mp_size_t longer = 1; longer <= 9; longer++)
        for (mp_size_t shorter = 1; shorter <= longer; shorter++)
            assert_int_equal(mpn_sec_mul_itch(longer, shorter), 0);
}

TEST(scalars_agree_with_integers)
{
    struct scalar_sum sum = {0};
    struct scalar result;
    mpz_t expected, total, view_a, view_b;

    mpz_inits(expected, total, NULL);
    for (const struct scalar *a = samples; a < samples + SAMPLES; a++) {
        for (const struct scalar *b = samples; b < samples + SAMPLES; b++) {
            mpz_add(expected, number(view_a, a), number(view_b, b));
            scalar_add(&result, a, b);
            assert_residue(&result, expected);
            result = *a;
            scalar_add_if(&result, 0, b);
            scalar_add_if(&result, UINT64_MAX, b);
            assert_residue(&result, expected);
            mpz_sub(expected, view_a, view_b);
            scalar_subtract(&result, a, b);
            assert_residue(&result, expected);
            assert_int_equal(scalar_equal(a, b) != 0, mpz_sgn(expected) == 0);
            mpz_mul(expected, view_a, view_b);
            scalar_multiply(&result, a, b);
            assert_residue(&result, expected);
            mpz_addmul(total, view_a, view_b);
            scalar_sum_add_product(&sum, a, b);
            scalar_sum_reduce(&result, &sum);
            assert_residue(&result, total);
        }
        scalar_invert_public(&result, a);
        scalar_multiply(&result, &result, a);
        assert_true(scalar_equal(&result, &(struct scalar){{!scalar_is_zero(a)}}));
    }
    mpz_clears(expected, total, NULL);
}

/* The estimate of the quotient falls short only just above a multiple of n, which random input never is. */
TEST(numbers_around_multiples_of_n_are_reduced)
{
    gmp_randstate_t random;
    mpz_t value;

    gmp_randinit_default(random);
    mpz_init(value);
    for (unsigned i = 0; i < 20000; i++) {
        const bool wide = i % 2;
        uint8_t bytes[SCALAR_WIDE_SIZE] = {0};
        struct scalar_sum sum = {0};
        struct scalar result;

        mpz_rrandomb(value, random, 8 * (wide ? sizeof bytes : sizeof sum));
        if (i % 5 != 0) {
            mpz_fdiv_q(value, value, order);
            mpz_mul(value, value, order);
            mpz_add_ui(value, value, i % 5);
            mpz_sub_ui(value, value, 2);
        }
        if (wide) {
            mpz_export(bytes, NULL, -1, 1, 0, 0, value);
            scalar_from_wide(&result, bytes);
        } else {
            mpz_export(sum.limbs, NULL, -1, sizeof sum.limbs[0], 0, 0, value);
            scalar_sum_reduce(&result, &sum);
        }
        assert_residue(&result, value);
    }
    mpz_clear(value);
    gmp_randclear(random);
}

TEST(only_scalars_below_n_parse)
{
    uint8_t bytes[P256_SCALAR_SIZE];
    uint8_t again[P256_SCALAR_SIZE];
    struct scalar parsed;

    mpz_export(bytes, NULL, 1, 1, 0, 0, order);
    assert_false(scalar_parse(&parsed, bytes));
    scalar_reduce(&parsed, bytes);
    assert_true(scalar_is_zero(&parsed));
    bytes[sizeof bytes - 1]--;
    assert_true(scalar_parse(&parsed, bytes));
    scalar_write(again, &parsed);
    assert_memory_equal(again, bytes, sizeof bytes);
    assert_false(scalar_parse(&parsed, memset(bytes, 0xff, sizeof bytes)));
}

TEST(shares_interpolate_and_fit_the_public_polynomial)
{
    const index_set set = index_bit(1) | index_bit(7) | index_bit(INDEX_MAX);
    const struct scalar *coefficients = samples + EDGES;
    struct point commitments[3], expected, actual;
    struct scalar secret = {0}, share, weight;

    for (size_t i = 0; i < COUNT_OF(commitments); i++)
        assert_ok(point_multiply_base(&commitments[i], &coefficients[i]));
    FOR_EACH_INDEX (i, set) {
        scalar_evaluate(&share, coefficients, COUNT_OF(commitments), i);
        assert_ok(point_multiply_base(&expected, &share));
        assert_ok(point_evaluate(&actual, commitments, COUNT_OF(commitments), i));
        assert_true(point_equal(&expected, &actual));
        scalar_lagrange(&weight, i, set);
        scalar_multiply(&share, &share, &weight);
        scalar_add(&secret, &secret, &share);
    }
    assert_true(scalar_equal(&secret, &coefficients[0]));
}

TEST(points_double_and_cancel)
{
    struct point base, twice, result;
    struct scalar k = scalar_of(1);

    assert_ok(point_multiply_base(&base, &k));
    k = scalar_of(2);
    assert_ok(point_multiply(&twice, &k, &base));
    assert_ok(point_add(&result, &base, &base));
    assert_true(point_equal(&result, &twice));
    scalar_negate(&k, &k);
    assert_ok(point_multiply_base(&result, &k));
    assert_ok(point_add(&result, &result, &twice));
    assert_true(point_is_identity(&result));
    assert_ok(point_multiply(&result, &k, &result));
    assert_true(point_is_identity(&result));
    assert_ok(point_multiply(&result, &(struct scalar){0}, &base));
    assert_true(point_is_identity(&result));
    assert_ok(point_add(&result, &result, &base));
    assert_true(point_equal(&result, &base));
}

TEST(only_uncompressed_points_of_the_curve_parse)
{
    uint8_t bytes[P256_POINT_SIZE] = {0};
    struct point parsed;

    assert_int_equal(point_parse(&parsed, bytes), HERMES_ERR_MALFORMED);
    bytes[0] = 4;
    assert_int_equal(point_parse(&parsed, bytes), HERMES_ERR_MALFORMED);
    from_hex(bytes + 33, "66485c780e2f83d72433bd5d84a06bb6541c2af31dae871728bf856a174f93f4"); /* the y for x = 0 */
    for (unsigned form = 0; form < 256; form++) {
        bytes[0] = (uint8_t)form;
        assert_int_equal(point_parse(&parsed, bytes), form == 4 ? HERMES_OK : HERMES_ERR_MALFORMED);
    }
    from_hex(bytes, "04ffffffff00000001000000000000000000000000ffffffffffffffffffffffff"); /* x = p */
    assert_int_equal(point_parse(&parsed, bytes), HERMES_ERR_MALFORMED);
    assert_int_equal(ERR_peek_error(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gmp_multiplies_without_scratch_space),
        cmocka_unit_test(scalars_agree_with_integers),
        cmocka_unit_test(numbers_around_multiples_of_n_are_reduced),
        cmocka_unit_test(only_scalars_below_n_parse),
        cmocka_unit_test(shares_interpolate_and_fit_the_public_polynomial),
        cmocka_unit_test(points_double_and_cancel),
        cmocka_unit_test(only_uncompressed_points_of_the_curve_parse),
    };

    /* The provider may live in a process whose default library context offers no algorithm. */
    OSSL_PROVIDER *empty = OSSL_PROVIDER_load(NULL, "null");
    int failures = empty ? cmocka_run_group_tests(tests, set_up, NULL) : 1;

    OSSL_PROVIDER_unload(empty);
    return failures;
}
