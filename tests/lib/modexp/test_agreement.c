/* Every path against GMP's mpz functions. */
#include "operands.h"

enum modulus_kind {
    MODULUS_RANDOM,
    MODULUS_RUNS,
    MODULUS_LARGEST,
    MODULUS_SMALLEST,
    MODULUS_KINDS
};

enum operand_kind {
    OPERAND_RANDOM,
    OPERAND_LARGEST,
    OPERAND_RUNS,
    OPERAND_ZERO,
    OPERAND_ONE,
    OPERAND_KINDS
};

enum {
    MAX_JOBS = 40,
    FULL_BATCH = 8,
    RSA_2048_LIMBS = 32
};

static size_t limbs;
static mp_limb_t n[MAX_LIMBS];
static mp_limb_t bases[MAX_JOBS][MAX_LIMBS], exponents[MAX_JOBS][MAX_LIMBS], results[MAX_JOBS][MAX_LIMBS];
static mpz_t expected, scratch;

static void make_operand(mp_limb_t *out, size_t count, enum operand_kind kind)
{
    memset(out, kind == OPERAND_LARGEST ? 0xff : 0, count * sizeof *out);
    if (kind == OPERAND_RANDOM)
        random_limbs(out, count);
    if (kind == OPERAND_RUNS)
        random_runs(out, count);
    if (kind == OPERAND_ONE && count > 0)
        out[0] = 1;
}

static struct hermes_modulus *make_modulus(size_t count, enum modulus_kind kind)
{
    static const enum operand_kind patterns[] = {OPERAND_RANDOM, OPERAND_RUNS, OPERAND_LARGEST, OPERAND_ZERO};

    limbs = count;
    make_operand(n, limbs, patterns[kind]);
    n[0] |= limbs == 1 ? 3 : 1;
    n[limbs - 1] |= 1;
    return modulus_of(n, limbs);
}

static void make_base(mp_limb_t *out, enum operand_kind kind)
{
    make_operand(out, limbs, kind);
    if (kind == OPERAND_LARGEST)
        mpz_sub_ui(scratch, VIEW(n, limbs), 1);
    else
        mpz_mod(scratch, VIEW(out, limbs), VIEW(n, limbs));
    store(out, limbs, scratch);
}

static size_t make_exponent(mp_limb_t *out, size_t bits, enum operand_kind kind)
{
    size_t count = (bits + GMP_LIMB_BITS - 1) / GMP_LIMB_BITS;

    make_operand(out, count, kind);
    if (bits % GMP_LIMB_BITS)
        out[count - 1] &= ~(ALL_ONES << bits % GMP_LIMB_BITS);
    return count;
}

static void assert_expected(const mp_limb_t *result)
{
    require(mpz_cmp(expected, VIEW(result, limbs)) == 0, "the result is not GMP's, at %zu limbs", limbs);
}

/* Bases take each kind in turn. Exponents are mostly random, so that the edge bases really get multiplied. */
static void check_batch(const struct hermes_modulus *modulus, size_t count, size_t exponent_bits)
{
    struct hermes_modexp_job jobs[MAX_JOBS] = {0};
    size_t exponent_limbs = 0;

    for (size_t i = 0; i < count; i++) {
        make_base(bases[i], i % OPERAND_KINDS);
        exponent_limbs = make_exponent(exponents[i], exponent_bits,
                                       i < OPERAND_KINDS ? OPERAND_RANDOM : seeded_u32() % OPERAND_KINDS);
        random_limbs(results[i], limbs);
        jobs[i] = (struct hermes_modexp_job){results[i], bases[i], exponents[i]};
    }
    assert_ok(hermes_modexp_batch(modulus, jobs, count, exponent_bits));
    for (size_t i = 0; i < count; i++) {
        mpz_powm(expected, VIEW(bases[i], limbs), VIEW(exponents[i], exponent_limbs), VIEW(n, limbs));
        assert_expected(results[i]);
    }
}

static void check_comb(const struct hermes_modulus *modulus, enum operand_kind base_kind, size_t exponent_bits)
{
    static mp_limb_t comb[HERMES_COMB_TEETH * MAX_LIMBS];
    struct hermes_comb_job jobs[OPERAND_KINDS];

    make_base(bases[0], base_kind);
    for (enum operand_kind kind = 0; kind < OPERAND_KINDS; kind++)
        jobs[kind] = (struct hermes_comb_job){results[kind], exponents[kind],
                                              make_exponent(exponents[kind], exponent_bits, kind)};
    assert_ok(hermes_comb_prepare(modulus, comb, bases[0], exponent_bits));
    assert_ok(hermes_comb_raise(modulus, comb, exponent_bits, jobs, OPERAND_KINDS));
    for (size_t i = 0; i < OPERAND_KINDS; i++) {
        mpz_powm(expected, VIEW(bases[0], limbs), VIEW(exponents[i], jobs[i].exponent_limbs), VIEW(n, limbs));
        assert_expected(results[i]);
    }
}

static void check_modmul(const struct hermes_modulus *modulus, enum operand_kind a, enum operand_kind b)
{
    make_base(bases[0], a);
    make_base(bases[1], b);
    mpz_mul(expected, VIEW(bases[0], limbs), VIEW(bases[1], limbs));
    mpz_mod(expected, expected, VIEW(n, limbs));
    assert_ok(hermes_modmul(modulus, results[0], bases[0], bases[1]));
    assert_expected(results[0]);
}

static void check_product(const struct hermes_modulus *modulus, size_t count, unsigned most_bits)
{
    struct hermes_power powers[MAX_JOBS] = {0};

    mpz_set_ui(expected, 1);
    for (size_t i = 0; i < count; i++) {
        make_base(bases[i], i == 1 ? OPERAND_LARGEST : OPERAND_RANDOM);
        size_t length = make_exponent(exponents[i], seeded_u32() % most_bits, seeded_u32() % OPERAND_KINDS);
        powers[i] = (struct hermes_power){bases[i], exponents[i], length};
        mpz_powm(scratch, VIEW(bases[i], limbs), VIEW(exponents[i], length), VIEW(n, limbs));
        mpz_mul(expected, expected, scratch);
        mpz_mod(expected, expected, VIEW(n, limbs));
    }
    assert_ok(hermes_modexp_product_var(modulus, results[0], powers, count));
    assert_expected(results[0]);
}

TEST(every_size_and_kind_of_modulus)
{
    const size_t exponent_bits = 6;

    for (size_t size = 1; size <= MAX_LIMBS; size++) {
        for (enum modulus_kind kind = 0; kind < MODULUS_KINDS; kind++) {
            AUTO(hermes_modulus_free) struct hermes_modulus *modulus = make_modulus(size, kind);
            check_batch(modulus, OPERAND_KINDS, exponent_bits);
            check_modmul(modulus, OPERAND_LARGEST, OPERAND_LARGEST);
            check_product(modulus, 1, exponent_bits);
        }
    }
}

TEST(long_exponents_at_the_usual_sizes)
{
    static const struct {
        size_t modulus_bits, exponent_bits;
    } shapes[] = {{1024, 1024}, {2048, 2400}, {3072, 3400}, {4096, 2048}, {6144, 512}, {8192, 256}, {16384, 128}};

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        AUTO(hermes_modulus_free)
        struct hermes_modulus *modulus = make_modulus(shapes[i].modulus_bits / GMP_LIMB_BITS, MODULUS_RANDOM);
        check_batch(modulus, FULL_BATCH, shapes[i].exponent_bits);
        check_comb(modulus, OPERAND_RANDOM, shapes[i].exponent_bits);
    }
}

TEST(every_short_exponent_length)
{
    const size_t most_bits = 600;

    for (size_t bits = 0; bits <= most_bits; bits++) {
        AUTO(hermes_modulus_free) struct hermes_modulus *modulus = make_modulus(1 + bits % 3, MODULUS_RANDOM);
        check_batch(modulus, FULL_BATCH, bits);
        check_comb(modulus, bits % 2 ? OPERAND_RANDOM : bits % OPERAND_KINDS, bits);
    }
}

TEST(every_count_of_jobs_and_powers)
{
    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = make_modulus(5, MODULUS_RANDOM);

    for (size_t count = 0; count <= MAX_JOBS; count++) {
        check_batch(modulus, count, 70);
        check_product(modulus, count, 700);
    }
}

TEST(products_of_edge_operands)
{
    const unsigned rounds = 40;

    for (unsigned round = 0; round < rounds * MODULUS_KINDS; round++) {
        AUTO(hermes_modulus_free) struct hermes_modulus *modulus = make_modulus(RSA_2048_LIMBS, round % MODULUS_KINDS);
        for (unsigned pair = 0; pair < OPERAND_KINDS * OPERAND_KINDS; pair++)
            check_modmul(modulus, pair / OPERAND_KINDS, pair % OPERAND_KINDS);
    }
}

/* Montgomery arithmetic may hold zero as n or 2n, which only a product of zero divisors shows. */
TEST(a_multiple_of_the_modulus_is_zero)
{
    const mp_limb_t exponent = 3;
    struct hermes_modexp_job jobs[FULL_BATCH];

    for (limbs = 2; limbs <= 2 * RSA_2048_LIMBS; limbs += 2) {
        memset(bases[0], 0, sizeof bases[0]);
        random_limbs(bases[0], limbs / 2);
        bases[0][0] |= 1;
        mpn_sqr(n, bases[0], (mp_size_t)limbs / 2);
        AUTO(hermes_modulus_free) struct hermes_modulus *modulus = modulus_of(n, limbs);
        mpz_set_ui(expected, 0);
        for (size_t i = 0; i < FULL_BATCH; i++)
            jobs[i] = (struct hermes_modexp_job){results[i], bases[0], &exponent};
        assert_ok(hermes_modexp_batch(modulus, jobs, FULL_BATCH, 2));
        assert_expected(results[FULL_BATCH - 1]);
        assert_ok(hermes_modmul(modulus, results[0], bases[0], bases[0]));
        assert_expected(results[0]);
        assert_ok(hermes_modexp_product_var(modulus, results[0], &(struct hermes_power){bases[0], &exponent, 1}, 1));
        assert_expected(results[0]);
    }
}

TEST(results_may_replace_their_inputs)
{
    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = make_modulus(RSA_2048_LIMBS, MODULUS_RANDOM);
    struct hermes_modexp_job jobs[FULL_BATCH + 1];

    check_batch(modulus, COUNT_OF(jobs), GMP_LIMB_BITS);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = (struct hermes_modexp_job){bases[i], bases[i], exponents[i]};
    assert_ok(hermes_modexp_batch(modulus, jobs, COUNT_OF(jobs), GMP_LIMB_BITS));
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_memory_equal(bases[i], results[i], limbs * sizeof(mp_limb_t));

    check_modmul(modulus, OPERAND_RANDOM, OPERAND_RANDOM);
    assert_ok(hermes_modmul(modulus, bases[1], bases[0], bases[1]));
    assert_expected(bases[1]);

    const mp_limb_t exponent[] = {65537, 0};
    mpz_powm_ui(expected, VIEW(bases[0], limbs), exponent[0], VIEW(n, limbs));
    assert_ok(hermes_modexp_product_var(modulus, bases[0], &(struct hermes_power){bases[0], exponent, 2}, 1));
    assert_expected(bases[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_and_kind_of_modulus),   cmocka_unit_test(long_exponents_at_the_usual_sizes),
        cmocka_unit_test(every_short_exponent_length),      cmocka_unit_test(every_count_of_jobs_and_powers),
        cmocka_unit_test(products_of_edge_operands),        cmocka_unit_test(a_multiple_of_the_modulus_is_zero),
        cmocka_unit_test(results_may_replace_their_inputs),
    };

    mpz_inits(expected, scratch, NULL);
    return run_on_every_path(tests, COUNT_OF(tests));
}
