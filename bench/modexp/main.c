/* Times one shape of exponentiation on each path named, and in GMP and OpenSSL. Prints microseconds as JSON.
 *
 * Usage: bench_modexp MODULUS_BITS EXPONENT_BITS ROUNDS PATH... */
#include <openssl/bn.h>
#include <sodium.h>
#include <string.h>

#include <hermes/modexp.h>

#include "measure.h"

enum {
    MAX_LIMBS = HERMES_MODEXP_MAX_BITS / GMP_LIMB_BITS,
    MAX_JOBS = 8,
    MAX_PATHS = 8,
    FIRST_PATH_ARGUMENT = 4,
    RSA_PUBLIC_EXPONENT = 65537
};

static size_t limbs, exponent_bits;
static mp_limb_t n[MAX_LIMBS], bases[MAX_JOBS][MAX_LIMBS], exponents[MAX_JOBS][MAX_LIMBS], results[MAX_JOBS][MAX_LIMBS];
static struct hermes_modexp_job jobs[MAX_JOBS];

static struct {
    mpz_t result, base, exponent, n;
} gmp;

static struct {
    BIGNUM *result, *base, *exponent, *n;
    BN_CTX *scratch;
    BN_MONT_CTX *montgomery;
} openssl;

static void check(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "bench_modexp: %s\n", complaint);
        exit(1);
    }
}

static void choose_operands(void)
{
    const mp_limb_t top_bit = (mp_limb_t)1 << (GMP_LIMB_BITS - 1);

    randombytes_buf(n, sizeof n);
    randombytes_buf(bases, sizeof bases);
    randombytes_buf(exponents, sizeof exponents);
    n[0] |= 1;
    n[limbs - 1] |= top_bit;
    for (size_t i = 0; i < MAX_JOBS; i++) {
        bases[i][limbs - 1] &= ~top_bit;
        exponents[i][exponent_bits / GMP_LIMB_BITS - 1] |= top_bit;
        jobs[i] = (struct hermes_modexp_job){results[i], bases[i], exponents[i]};
    }
}

static BIGNUM *to_bignum(const mp_limb_t *value, size_t count)
{
    unsigned char bytes[MAX_LIMBS * sizeof *value];

    hermes_limbs_to_bytes(bytes, count * sizeof *value, value, count);
    return BN_bin2bn(bytes, (int)(count * sizeof *value), NULL);
}

static void prepare_baselines(void)
{
    mpz_init(gmp.result);
    mpz_roinit_n(gmp.base, bases[0], (mp_size_t)limbs);
    mpz_roinit_n(gmp.exponent, exponents[0], (mp_size_t)exponent_bits / GMP_LIMB_BITS);
    mpz_roinit_n(gmp.n, n, (mp_size_t)limbs);

    openssl.result = BN_new();
    openssl.base = to_bignum(bases[0], limbs);
    openssl.exponent = to_bignum(exponents[0], exponent_bits / GMP_LIMB_BITS);
    openssl.n = to_bignum(n, limbs);
    openssl.scratch = BN_CTX_new();
    openssl.montgomery = BN_MONT_CTX_new();
    check(BN_MONT_CTX_set(openssl.montgomery, openssl.n, openssl.scratch), "OpenSSL refuses the modulus");
}

static void run_gmp(__attribute__((unused)) void *context)
{
    mpz_powm_sec(gmp.result, gmp.base, gmp.exponent, gmp.n);
}

static void run_openssl(__attribute__((unused)) void *context)
{
    check(BN_mod_exp_mont_consttime(openssl.result, openssl.base, openssl.exponent, openssl.n, openssl.scratch,
                                    openssl.montgomery),
          "OpenSSL failed");
}

static void run_batch(void *modulus)
{
    MUST(hermes_modexp_batch(modulus, jobs, hermes_modulus_batch_size(modulus), exponent_bits));
}

static void run_setup(__attribute__((unused)) void *context)
{
    struct hermes_modulus *modulus = NULL;

    MUST(hermes_modulus_new(&modulus, n, limbs));
    hermes_modulus_free(modulus);
}

static void run_modmul(void *modulus)
{
    MUST(hermes_modmul(modulus, results[0], bases[0], bases[1]));
}

static void run_verify(void *modulus)
{
    const mp_limb_t exponent = RSA_PUBLIC_EXPONENT;

    MUST(hermes_modexp_product_var(modulus, results[0], &(struct hermes_power){bases[0], &exponent, 1}, 1));
}

/* A path that gives a wrong answer gets no time. */
static struct hermes_modulus *modulus_on(const char *path)
{
    struct hermes_modulus *modulus = NULL;

    setenv("HERMES_MODEXP", path, 1);
    MUST(hermes_modulus_new(&modulus, n, limbs));
    unsetenv("HERMES_MODEXP");
    check(strcmp(hermes_modulus_path(modulus), path) == 0, "the path that was asked for is not in use");
    run_gmp(NULL);
    run_batch(modulus);
    mpz_t result;
    check(mpz_cmp(gmp.result, mpz_roinit_n(result, results[0], (mp_size_t)limbs)) == 0, "the result is not GMP's");
    return modulus;
}

int main(int argc, char **argv)
{
    check(argc >= FIRST_PATH_ARGUMENT && argc <= FIRST_PATH_ARGUMENT + MAX_PATHS,
          "usage: bench_modexp MODULUS_BITS EXPONENT_BITS ROUNDS PATH...");
    limbs = strtoul(argv[1], NULL, 10) / GMP_LIMB_BITS;
    exponent_bits = strtoul(argv[2], NULL, 10) / GMP_LIMB_BITS * GMP_LIMB_BITS;
    check(limbs > 0 && limbs <= MAX_LIMBS && exponent_bits > 0 && exponent_bits <= HERMES_MODEXP_MAX_BITS,
          "a size is out of range");
    check(sodium_init() >= 0, "libsodium does not start");
    choose_operands();
    prepare_baselines();

    struct hermes_modulus *automatic = NULL;
    unsetenv("HERMES_MODEXP");
    MUST(hermes_modulus_new(&automatic, n, limbs));
    const struct contender always[] = {{"mpz_powm_sec", run_gmp},
                                       {"openssl", run_openssl},
                                       {"setup", run_setup},
                                       {"modmul", run_modmul, automatic},
                                       {"power_65537", run_verify, automatic}};
    struct contender contenders[COUNT_OF(always) + MAX_PATHS];
    size_t count = COUNT_OF(always);
    memcpy(contenders, always, sizeof always);
    for (int i = FIRST_PATH_ARGUMENT; i < argc; i++)
        contenders[count++] = (struct contender){argv[i], run_batch, modulus_on(argv[i])};

    race(contenders, count, (unsigned)strtoul(argv[3], NULL, 10));
    for (size_t i = 0; i < count; i++) {
        size_t operands = contenders[i].run == run_batch ? hermes_modulus_batch_size(contenders[i].context) : 1;
        printf("%s\"%s\": %.3f", i ? ", " : "{", contenders[i].name, contenders[i].best_us / (double)operands);
    }
    puts("}");
    return 0;
}
