#include <hermes/modexp.h>

#include <hermes/flow.h>

struct hermes_modulus {
    mp_size_t limbs;
    mp_limb_t value[];
};

hermes_status hermes_modulus_new(struct hermes_modulus **out, const mp_limb_t *value, size_t limbs)
{
    REQUIRE(limbs <= HERMES_MODEXP_MAX_BITS / GMP_LIMB_BITS, HERMES_ERR_LIMIT, "the modulus has more than %d bits",
            HERMES_MODEXP_MAX_BITS);
    REQUIRE(limbs > 0 && value[0] % 2 == 1 && value[limbs - 1] > (limbs == 1), HERMES_ERR_INVALID,
            "the modulus must be odd and above 1, with no leading zero limb");
    struct hermes_modulus *modulus = hermes_secret_alloc(sizeof *modulus + limbs * sizeof *value);
    REQUIRE_MEMORY(modulus);
    modulus->limbs = (mp_size_t)limbs;
    mpn_copyi(modulus->value, value, modulus->limbs);
    *out = modulus;
    return HERMES_OK;
}

void hermes_modulus_free(struct hermes_modulus *modulus)
{
    hermes_secret_free(modulus);
}

size_t hermes_modulus_limbs(const struct hermes_modulus *modulus)
{
    return (size_t)modulus->limbs;
}

const mp_limb_t *hermes_modulus_value(const struct hermes_modulus *modulus)
{
    return modulus->value;
}

hermes_status hermes_modexp(const struct hermes_modulus *modulus, mp_limb_t *result, const mp_limb_t *base,
                            const mp_limb_t *exponent, size_t exponent_bits)
{
    mp_size_t n = modulus->limbs;

    if (exponent_bits == 0) {
        mpn_zero(result, n);
        result[0] = 1;
        return HERMES_OK;
    }
    AUTO_SECRET mp_limb_t *work = hermes_secret_alloc((n + mpn_sec_powm_itch(n, exponent_bits, n)) * sizeof *work);
    REQUIRE_MEMORY(work);
    mpn_sec_powm(work, base, n, exponent, exponent_bits, modulus->value, n, work + n);
    mpn_copyi(result, work, n);
    return HERMES_OK;
}

hermes_status hermes_modexp_batch(const struct hermes_modulus *modulus, const struct hermes_modexp_job *jobs,
                                  size_t count, size_t exponent_bits)
{
    for (size_t i = 0; i < count; i++)
        TRY(hermes_modexp(modulus, jobs[i].result, jobs[i].base, jobs[i].exponent, exponent_bits));
    return HERMES_OK;
}

hermes_status hermes_modmul(const struct hermes_modulus *modulus, mp_limb_t *result, const mp_limb_t *a,
                            const mp_limb_t *b)
{
    mp_size_t n = modulus->limbs;
    mp_size_t scratch = mpn_sec_mul_itch(n, n) + mpn_sec_div_r_itch(2 * n, n);
    AUTO_SECRET mp_limb_t *work = hermes_secret_alloc((2 * n + scratch) * sizeof *work);

    REQUIRE_MEMORY(work);
    mpn_sec_mul(work, a, n, b, n, work + 2 * n);
    mpn_sec_div_r(work, 2 * n, modulus->value, n, work + 2 * n);
    mpn_copyi(result, work, n);
    return HERMES_OK;
}

hermes_status hermes_modexp_product_var(const struct hermes_modulus *modulus, mp_limb_t *result,
                                        const struct hermes_power *powers, size_t count)
{
    mp_size_t n = modulus->limbs;
    AUTO_SECRET mp_limb_t *product = hermes_secret_alloc(2 * n * sizeof *product);

    REQUIRE_MEMORY(product);
    product[0] = 1;
    for (size_t i = 0; i < count; i++) {
        TRY(hermes_modexp(modulus, product + n, powers[i].base, powers[i].exponent,
                          powers[i].exponent_limbs * GMP_LIMB_BITS));
        TRY(hermes_modmul(modulus, product, product, product + n));
    }
    mpn_copyi(result, product, n);
    return HERMES_OK;
}

const char *hermes_modulus_path(__attribute__((unused)) const struct hermes_modulus *modulus)
{
    return "gmp";
}

size_t hermes_modulus_batch_size(__attribute__((unused)) const struct hermes_modulus *modulus)
{
    return 1;
}
