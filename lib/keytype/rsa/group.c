#include "group.h"

#include <hermes/bytes.h>

#include "residue.h"

hermes_status group_power_var(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *base, const mpz_t exponent)
{
    const struct hermes_power power = {base, mpz_limbs_read(exponent), mpz_size(exponent)};

    TRY(hermes_modexp_product_var(scheme->rsa->modulus, out, &power, 1));
    return mpz_sgn(exponent) < 0 ? residue_invert_var(out, scheme) : HERMES_OK;
}

/* g = h^(e C^4), so that anybody can compute g^d' as h^a. */
hermes_status group_open(struct group *group, const struct scheme *scheme)
{
    AUTO_FREE uint8_t *block = malloc(scheme->params.size);
    AUTO_MPZ(a);
    AUTO_MPZ(divisor);

    REQUIRE_MEMORY(block);
    group->scheme = scheme;
    group->h = calloc(2, residue_size(scheme));
    REQUIRE_MEMORY(group->h);
    group->g = group->h + scheme->rsa->limbs;
    block_derive(block, &scheme->params, "hermes/2 base", NO_BYTES);
    residue_read(group->h, scheme, block);
    scheme_secret_ratio(a, divisor, scheme);
    return group_power_var(group->g, scheme, group->h, divisor);
}

void group_close(struct group *group)
{
    free(group->h);
}

hermes_status group_raise(const struct group *group, const struct hermes_comb_job *jobs, size_t count)
{
    struct scheme *scheme = (struct scheme *)group->scheme;
    size_t bits = scheme_share_bits(scheme, scheme->params.index_limit) + NONCE_EXTRA_BITS + 1;

    if (!scheme->rsa->comb_of_g) {
        AUTO_FREE mp_limb_t *comb = calloc(HERMES_COMB_TEETH, residue_size(scheme));
        REQUIRE_MEMORY(comb);
        TRY(hermes_comb_prepare(scheme->rsa->modulus, comb, group->g, bits));
        mp_limb_t *none = NULL;
        if (atomic_compare_exchange_strong(&scheme->rsa->comb_of_g, &none,
                                           comb)) /* unless another thread was quicker */
            comb = NULL;
    }
    return hermes_comb_raise(scheme->rsa->modulus, scheme->rsa->comb_of_g, bits, jobs, count);
}

hermes_status group_secret_power(mp_limb_t *out, const struct group *group)
{
    AUTO_MPZ(a);
    AUTO_MPZ(divisor);
    AUTO_MPZ(exponent);

    scheme_secret_ratio(a, divisor, group->scheme);
    mpz_pow_ui(exponent, group->scheme->rsa->delta, 3);
    mpz_mul(exponent, exponent, a);
    return group_power_var(out, group->scheme, group->h, exponent);
}

/* The constant, times the product of A_c^(i^c). */
static hermes_status evaluate_polynomial(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *terms,
                                         unsigned threshold, unsigned index)
{
    enum {
        POWER_LIMBS = 3 /* 32^31 is below 2^192 */
    };
    mp_limb_t exponents[INDEX_MAX][POWER_LIMBS] = {{1}};
    struct hermes_power powers[INDEX_MAX];

    for (unsigned c = 0; c < threshold; c++) {
        if (c > 0)
            mpn_mul_1(exponents[c], exponents[c - 1], POWER_LIMBS, index);
        powers[c] = (struct hermes_power){terms + c * scheme->rsa->limbs, exponents[c], POWER_LIMBS};
    }
    return hermes_modexp_product_var(scheme->rsa->modulus, out, powers, threshold);
}

/* Each member has its own term, but the highest has the product of all those over the constant. */
static hermes_status evaluate_additive(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *terms,
                                       struct sharing_shape shape, unsigned index)
{
    unsigned place = 1 + index_count(shape.members & (index_bit(index) - 1));
    bool highest = place == shape.threshold;

    mpn_copyi(out, terms + (highest ? 0 : place) * scheme->rsa->limbs, (mp_size_t)scheme->rsa->limbs);
    if (!highest)
        return HERMES_OK;
    TRY(residue_invert_var(out, scheme));
    for (unsigned c = 1; c < shape.threshold; c++)
        TRY(hermes_modmul(scheme->rsa->modulus, out, out, terms + c * scheme->rsa->limbs));
    return HERMES_OK;
}

hermes_status group_evaluate(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *constant,
                             const struct committed *committed, unsigned index)
{
    struct sharing_shape shape = committed->shape;
    AUTO_FREE mp_limb_t *terms = calloc(shape.threshold, residue_size(scheme));

    REQUIRE_MEMORY(terms);
    REQUIRE(shape.members & index_bit(index), HERMES_ERR_VERIFY, "index %u is no member of the sharing", index);
    mpn_copyi(terms, constant, (mp_size_t)scheme->rsa->limbs);
    for (unsigned c = 1; c < shape.threshold; c++)
        residue_read(terms + c * scheme->rsa->limbs, scheme,
                     committed->commitments.data + (c - 1) * scheme->params.size);
    if (scheme->params.mode == SHARING_ADDITIVE)
        return evaluate_additive(out, scheme, terms, shape, index);
    return evaluate_polynomial(out, scheme, terms, shape.threshold, index);
}

hermes_status group_compare(bool *equal, const struct scheme *scheme, mp_limb_t *a, mp_limb_t *b)
{
    mp_limb_t difference = 0;

    TRY(hermes_modmul(scheme->rsa->modulus, a, a, a));
    TRY(hermes_modmul(scheme->rsa->modulus, b, b, b));
    for (size_t i = 0; i < scheme->rsa->limbs; i++)
        difference |= a[i] ^ b[i];
    *equal = ct_verdict(ct_is_zero(difference));
    return HERMES_OK;
}

hermes_status group_commit(struct hermes_buffer *out, const struct scheme *scheme, const struct wide *masks,
                           size_t count)
{
    struct hermes_comb_job jobs[INDEX_MAX];
    AUTO_GROUP struct group group = {0};
    AUTO_FREE mp_limb_t *powers = calloc(count, residue_size(scheme));

    REQUIRE_MEMORY(powers);
    TRY(group_open(&group, scheme));
    for (size_t c = 0; c < count; c++)
        jobs[c] = (struct hermes_comb_job){powers + c * scheme->rsa->limbs, masks[c].limb, WIDE_LIMBS};
    TRY(group_raise(&group, jobs, count));
    ct_publish(powers, count * residue_size(scheme));

    uint8_t *blocks = hermes_write_space(out, count * scheme->params.size);
    for (size_t c = 0; blocks && c < count; c++)
        residue_write(blocks + c * scheme->params.size, scheme, jobs[c].result);
    return hermes_buffer_status(out);
}
