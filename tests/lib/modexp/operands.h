/* Seeded operands, and a way to run a test on every path. */
#pragma once

#include <hermes/modexp.h>

#include "seeded.h"
#include "unit.h"

enum {
    MAX_LIMBS = HERMES_MODEXP_MAX_BITS / GMP_LIMB_BITS
};

#define ALL_ONES (~(mp_limb_t)0)

DEFINE_AUTO(struct hermes_modulus, hermes_modulus_free)

/* A read-only mpz view of limbs. */
#define VIEW(value, limbs) mpz_roinit_n((mpz_t){0}, (value), (mp_size_t)(limbs))

static inline void random_limbs(mp_limb_t *out, size_t limbs)
{
    seeded_fill(out, limbs * sizeof *out);
}

/* Long runs of ones and zeros, which make carries travel. */
static inline void random_runs(mp_limb_t *out, size_t limbs)
{
    const unsigned longest_run = 700;
    size_t bit = 0;

    memset(out, 0, limbs * sizeof *out);
    for (mp_limb_t value = seeded_u32() % 2; bit < limbs * GMP_LIMB_BITS; value ^= 1) {
        for (size_t run = 1 + seeded_u32() % longest_run; run > 0 && bit < limbs * GMP_LIMB_BITS; run--, bit++)
            out[bit / GMP_LIMB_BITS] |= value << bit % GMP_LIMB_BITS;
    }
}

static inline void store(mp_limb_t *out, size_t limbs, mpz_srcptr value)
{
    for (size_t i = 0; i < limbs; i++)
        out[i] = mpz_getlimbn(value, (mp_size_t)i);
}

#ifdef __x86_64__
#include <cpuid.h>

/* Clang's __builtin_cpu_supports does not know this one. */
static inline bool cpu_has_adx(void)
{
    const unsigned extended_features = 7;
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid_count(extended_features, 0, &eax, &ebx, &ecx, &edx) && ebx & bit_ADX;
}
#endif

/* Asks the compiler's own CPU detection, so that a fault in the library's cannot skip a test. */
static inline bool cpu_has_path(const char *path)
{
#ifdef __x86_64__
    if (strncmp(path, "ifma", strlen("ifma")) == 0)
        return __builtin_cpu_supports("avx512ifma");
    if (strncmp(path, "adx", strlen("adx")) == 0)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && cpu_has_adx();
    if (strcmp(path, "avx2") == 0)
        return __builtin_cpu_supports("avx2");
#endif
    return strcmp(path, "gmp") == 0;
}

/* Returns the number of failures. */
static inline int run_on_every_path(const struct CMUnitTest *tests, size_t count)
{
    static const char *const paths[] = {"gmp", "avx2", "adx-single", "adx", "ifma-single", "ifma-batch", "ifma"};
    int failures = 0;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        print_message("path %s%s\n", paths[i], cpu_has_path(paths[i]) ? "" : ": NOT TESTED, this CPU lacks it");
        if (!cpu_has_path(paths[i]))
            continue;
        seed_randomness(i);
        setenv("HERMES_MODEXP", paths[i], 1);
        failures += _cmocka_run_group_tests(paths[i], tests, count, NULL, NULL);
    }
    return failures;
}

/* Checks that the modulus is on the path under test. */
static inline struct hermes_modulus *modulus_of(const mp_limb_t *value, size_t limbs)
{
    struct hermes_modulus *modulus = NULL;

    assert_ok(hermes_modulus_new(&modulus, value, limbs));
    assert_string_equal(hermes_modulus_path(modulus), getenv("HERMES_MODEXP"));
    return modulus;
}
