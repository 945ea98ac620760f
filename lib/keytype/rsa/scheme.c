#include "constants.h"

#include <string.h>

enum {
    TOY_MIN_BITS = 128,
    STATISTICAL_BITS = 128, /* by how much a mask exceeds what it hides */
};

size_t modulus_bits(const struct key_params *params)
{
    size_t bits = 8 * (params->size - 1);

    for (unsigned top = params->modulus[0]; top != 0; top >>= 1)
        bits++;
    return bits;
}

hermes_status key_params_check(const struct key_params *params)
{
    REQUIRE(params->mode == SHARING_THRESHOLD || params->mode == SHARING_ADDITIVE, HERMES_ERR_INVALID,
            "unknown sharing mode %d", params->mode);
    REQUIRE(params->index_limit >= THRESHOLD_MIN && params->index_limit <= INDEX_MAX, HERMES_ERR_INVALID,
            "the limit on a key's nodes must be from %d to %d, not %u", THRESHOLD_MIN, INDEX_MAX, params->index_limit);
    REQUIRE(params->exponent >= 3 && params->exponent % 2 == 1, HERMES_ERR_INVALID,
            "the public exponent must be odd and at least 3");
    REQUIRE(params->size <= KEY_MAX_SIZE, HERMES_ERR_LIMIT, "the modulus has more than %d bits", KEY_MAX_BITS);
    REQUIRE(params->size > 0 && params->modulus[0] != 0 && params->modulus[params->size - 1] % 2 == 1,
            HERMES_ERR_INVALID, "the modulus must be odd, with no leading zero");
    REQUIRE(params->size >= TOY_MIN_BITS / 8, HERMES_ERR_INVALID, "a modulus of %zu bits is too short",
            modulus_bits(params));
    return HERMES_OK;
}

bool key_params_equal(const struct key_params *a, const struct key_params *b)
{
    return a->mode == b->mode && a->index_limit == b->index_limit && a->exponent == b->exponent && a->size == b->size &&
           memcmp(a->modulus, b->modulus, a->size) == 0;
}

bool key_params_exponent_is_risky(const struct key_params *params)
{
    if (params->mode != SHARING_THRESHOLD)
        return false;
    for (unsigned divisor = 2; divisor <= params->index_limit; divisor++)
        if (params->exponent % divisor == 0)
            return true;
    return false;
}

/* F is Delta without the prime factors of e, and B is the inverse of e Delta / F modulo F^4. */
static void derive_exponent_constants(struct scheme *scheme)
{
    AUTO_MPZ(multiplier);
    AUTO_MPZ(power);
    unsigned long common;

    mpz_set(scheme->factor, scheme->delta);
    while ((common = mpz_gcd_ui(NULL, scheme->factor, scheme->params.exponent)) > 1)
        mpz_divexact_ui(scheme->factor, scheme->factor, common);

    mpz_divexact(multiplier, scheme->delta, scheme->factor);
    mpz_mul_ui(multiplier, multiplier, scheme->params.exponent);
    mpz_pow_ui(power, scheme->factor, 4);
    if (mpz_cmp_ui(power, 1) > 0)
        mpz_invert(scheme->addend, multiplier, power);
}

static void derive_constants(struct scheme *scheme)
{
    const struct key_params *params = &scheme->params;

    mpz_set_ui(scheme->delta, 1);
    scheme->mask_bits = modulus_bits(params) + STATISTICAL_BITS;
    if (params->mode == SHARING_THRESHOLD) {
        AUTO_MPZ(cube);
        mpz_fac_ui(scheme->delta, params->index_limit);
        mpz_pow_ui(cube, scheme->delta, 3);
        scheme->mask_bits += mpz_sizeinbase(cube, 2) + 3 * (size_t)params->index_limit;
    }
    derive_exponent_constants(scheme);
}

hermes_status scheme_new(struct scheme **out, const struct key_params *params)
{
    mp_limb_t modulus[KEY_MAX_BITS / GMP_NUMB_BITS];

    TRY(key_params_check(params));
    AUTO(scheme_release) struct scheme *scheme = calloc(1, sizeof *scheme);
    REQUIRE_MEMORY(scheme);
    atomic_init(&scheme->references, 1);
    mpz_inits(scheme->delta, scheme->factor, scheme->addend, NULL);
    scheme->params = *params;
    scheme->limbs = limbs_for_bits(modulus_bits(params));
    hermes_limbs_from_bytes(modulus, scheme->limbs, params->modulus, params->size);
    TRY(hermes_modulus_new(&scheme->modulus, modulus, scheme->limbs));
    derive_constants(scheme);
    *out = TAKE(scheme);
    return HERMES_OK;
}

struct scheme *scheme_keep(struct scheme *scheme)
{
    if (scheme)
        atomic_fetch_add(&scheme->references, 1);
    return scheme;
}

void scheme_release(struct scheme *scheme)
{
    if (!scheme || atomic_fetch_sub(&scheme->references, 1) > 1)
        return;
    hermes_modulus_free(scheme->modulus);
    mpz_clears(scheme->delta, scheme->factor, scheme->addend, NULL);
    free(scheme->comb_of_g);
    free(scheme);
}

const struct key_params *scheme_params(const struct scheme *scheme)
{
    return &scheme->params;
}

size_t scheme_share_bits(const struct scheme *scheme, unsigned threshold)
{
    size_t index_bits = 0;

    while ((1U << index_bits) < scheme->params.index_limit)
        index_bits++;
    if (scheme->params.mode == SHARING_ADDITIVE)
        return scheme->mask_bits + 1 + 2 * index_bits;
    return scheme->mask_bits + 2 + threshold * index_bits;
}

size_t scheme_subshare_size(const struct scheme *scheme)
{
    unsigned limit = scheme->params.index_limit;
    size_t magnitude_bits = scheme_share_bits(scheme, limit) + mpz_sizeinbase(scheme->delta, 2) + 2 * (size_t)limit;

    return bytes_for_bits(magnitude_bits + 1);
}

hermes_status scheme_check_threshold(const struct scheme *scheme, unsigned threshold)
{
    REQUIRE(threshold >= THRESHOLD_MIN && threshold <= scheme->params.index_limit, HERMES_ERR_INVALID,
            "the threshold must be from %d to %u, not %u", THRESHOLD_MIN, scheme->params.index_limit, threshold);
    return HERMES_OK;
}

hermes_status scheme_check_index(const struct scheme *scheme, unsigned index)
{
    REQUIRE(index >= 1 && index <= scheme->params.index_limit, HERMES_ERR_INVALID,
            "a member's index must be from 1 to %u, not %u", scheme->params.index_limit, index);
    return HERMES_OK;
}

void scheme_weight(mpz_t weight, const struct scheme *scheme, unsigned index, index_set set)
{
    if (scheme->params.mode == SHARING_ADDITIVE) {
        mpz_set_si(weight, index == highest_index(set) ? -1 : 1);
        return;
    }

    AUTO_MPZ(denominator);
    mpz_set(weight, scheme->delta);
    mpz_set_ui(denominator, 1);
    FOR_EACH_INDEX (other, set & ~index_bit(index)) {
        mpz_mul_ui(weight, weight, other);
        mpz_mul_si(denominator, denominator, (long)other - (long)index);
    }
    mpz_divexact(weight, weight, denominator);
}

/* With C = Delta / F, the numerator is (1 - e C B) / F^4 and the divisor is e C^4. */
void scheme_secret_ratio(mpz_t numerator, mpz_t divisor, const struct scheme *scheme)
{
    AUTO_MPZ(cofactor);
    AUTO_MPZ(power);

    mpz_divexact(cofactor, scheme->delta, scheme->factor);
    mpz_mul(numerator, cofactor, scheme->addend);
    mpz_mul_ui(numerator, numerator, scheme->params.exponent);
    mpz_ui_sub(numerator, 1, numerator);
    mpz_pow_ui(power, scheme->factor, 4);
    mpz_divexact(numerator, numerator, power);

    mpz_pow_ui(divisor, cofactor, 4);
    mpz_mul_ui(divisor, divisor, scheme->params.exponent);
}
