/* Refusals, the choice of a path, byte conversion and sharing between threads. */
#include <pthread.h>

#include "operands.h"

static const mp_limb_t small_prime = 1000003;

TEST(bad_moduli_are_refused)
{
    static const mp_limb_t too_long[MAX_LIMBS + 1] = {1, [MAX_LIMBS] = 1};
    struct hermes_modulus *modulus = NULL;

    assert_fails(hermes_modulus_new(&modulus, too_long, COUNT_OF(too_long)), HERMES_ERR_LIMIT, "16384");
    assert_fails(hermes_modulus_new(&modulus, NULL, 0), HERMES_ERR_INVALID, "empty");
    assert_fails(hermes_modulus_new(&modulus, (mp_limb_t[]){7, 0}, 2), HERMES_ERR_INVALID, "leading zero");
    assert_fails(hermes_modulus_new(&modulus, (mp_limb_t[]){8, 1}, 2), HERMES_ERR_INVALID, "even");
    assert_fails(hermes_modulus_new(&modulus, (mp_limb_t[]){1}, 1), HERMES_ERR_INVALID, "is 1");
    assert_null(modulus);
}

static const struct expected_path {
    const char *name;
    size_t batch_size;
} fastest_first[] = {{"ifma", 8}, {"adx", 4}, {"avx2", 4}, {"gmp", 1}};

/* CTest has the C library hide some of the CPU's instructions, and names the fastest path that does without them. */
static const struct expected_path *first_allowed = fastest_first;

static void assert_default_path(void)
{
    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = NULL;
    const struct expected_path *expected = first_allowed;

    while (!cpu_has_path(expected->name))
        expected++;
    assert_ok(hermes_modulus_new(&modulus, &small_prime, 1));
    assert_string_equal(hermes_modulus_path(modulus), expected->name);
    assert_int_equal(hermes_modulus_batch_size(modulus), expected->batch_size);
    assert_int_equal(hermes_modulus_limbs(modulus), 1);
    assert_int_equal(hermes_modulus_value(modulus)[0], small_prime);
}

TEST(the_fastest_path_is_the_default)
{
    setenv("HERMES_MODEXP", "", 1);
    assert_default_path();
    unsetenv("HERMES_MODEXP");
    assert_default_path();
}

TEST(an_unknown_path_is_refused_with_the_choices)
{
    struct hermes_modulus *modulus = NULL;

    setenv("HERMES_MODEXP", "neon", 1);
    assert_fails(hermes_modulus_new(&modulus, &small_prime, 1), HERMES_ERR_INVALID, "HERMES_MODEXP=neon");
    assert_non_null(strstr(hermes_error_message(), "gmp"));
    unsetenv("HERMES_MODEXP");
}

TEST(a_path_that_the_cpu_lacks_is_refused)
{
    struct hermes_modulus *modulus = NULL;

    assert_ptr_not_equal(first_allowed, fastest_first);
    for (const struct expected_path *hidden = fastest_first; hidden < first_allowed; hidden++) {
        setenv("HERMES_MODEXP", hidden->name, 1);
        assert_fails(hermes_modulus_new(&modulus, &small_prime, 1), HERMES_ERR_INVALID, "no path that this CPU has");
        assert_null(strstr(strstr(hermes_error_message(), "it has"), hidden->name));
    }
    unsetenv("HERMES_MODEXP");
}

TEST(bytes_are_padded_or_lose_their_top)
{
    const unsigned char bytes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    mp_limb_t limbs[] = {ALL_ONES, ALL_ONES, ALL_ONES};
    unsigned char out[18];

    hermes_limbs_from_bytes(limbs, 1, bytes, sizeof bytes);
    assert_memory_equal(limbs, ((mp_limb_t[]){0x030405060708090a, ALL_ONES, ALL_ONES}), sizeof limbs);
    hermes_limbs_from_bytes(limbs, 3, bytes, sizeof bytes);
    assert_memory_equal(limbs, ((mp_limb_t[]){0x030405060708090a, 0x0102, 0}), sizeof limbs);

    memset(out, 0xff, sizeof out);
    hermes_limbs_to_bytes(out, 3, limbs, 2);
    assert_memory_equal(out, ((unsigned char[]){8, 9, 10, 0xff}), 4);
    hermes_limbs_to_bytes(out, sizeof out, limbs, 2);
    assert_memory_equal(out, ((unsigned char[sizeof out]){[8] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), sizeof out);
}

/* Returns the modulus if Fermat's little theorem held for every base. */
static void *check_fermat(void *modulus)
{
    const mp_limb_t exponent = small_prime;

    for (mp_limb_t base = 0; base < 2000; base++) {
        mp_limb_t result = 0;
        if (hermes_modexp(modulus, &result, &base, &exponent, GMP_LIMB_BITS) != HERMES_OK || result != base)
            return NULL;
    }
    return modulus;
}

TEST(threads_may_share_a_modulus)
{
    AUTO(hermes_modulus_free) struct hermes_modulus *modulus = NULL;
    pthread_t threads[4];

    assert_ok(hermes_modulus_new(&modulus, &small_prime, 1));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, check_fermat, modulus), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *outcome = NULL;
        assert_int_equal(pthread_join(threads[i], &outcome), 0);
        assert_non_null(outcome);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest older_cpu_tests[] = {cmocka_unit_test(the_fastest_path_is_the_default),
                                                 cmocka_unit_test(a_path_that_the_cpu_lacks_is_refused)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_moduli_are_refused),
        cmocka_unit_test(the_fastest_path_is_the_default),
        cmocka_unit_test(an_unknown_path_is_refused_with_the_choices),
        cmocka_unit_test(bytes_are_padded_or_lose_their_top),
        cmocka_unit_test(threads_may_share_a_modulus),
    };

    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(fastest_first); i++) {
        if (strcmp(argv[1], fastest_first[i].name) == 0)
            first_allowed = &fastest_first[i];
    }
    return cmocka_run_group_tests(older_cpu_tests, NULL, NULL);
}
