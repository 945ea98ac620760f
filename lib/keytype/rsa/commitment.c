/* Checking shares and sub-shares against commitments. */
#include "group.h"
#include "residue.h"

hermes_status rsa_commitments_check_form(const struct scheme *scheme, const struct committed *committed)
{
    size_t size = scheme->params.size;

    REQUIRE(committed->commitments.size == (committed->shape.threshold - 1) * size, HERMES_ERR_VERIFY,
            "the commitments have the wrong length");
    for (size_t at = 0; at < committed->commitments.size; at += size)
        REQUIRE(block_in_range_var(&scheme->params, committed->commitments.data + at), HERMES_ERR_VERIFY,
                "a commitment is out of range");
    return HERMES_OK;
}

hermes_status rsa_commitments_combine(struct hermes_buffer *out, const struct scheme *scheme,
                                      const struct hermes_bytes *dealt, size_t count)
{
    size_t size = scheme->params.size;
    AUTO_FREE mp_limb_t *product = calloc(2, residue_size(scheme));

    REQUIRE_MEMORY(product);

    mp_limb_t *factor = product + scheme->rsa->limbs;
    for (size_t at = 0; at < dealt[0].size; at += size) {
        residue_read(product, scheme, dealt[0].data + at);
        for (size_t j = 1; j < count; j++) {
            residue_read(factor, scheme, dealt[j].data + at);
            TRY(hermes_modmul(scheme->rsa->modulus, product, product, factor));
        }
        uint8_t *block = hermes_write_space(out, size);
        if (block)
            residue_write(block, scheme, product);
    }
    return hermes_buffer_status(out);
}

hermes_status rsa_share_fits(bool *fits, const struct share *share, unsigned index, const struct committed *sharing)
{
    const struct scheme *scheme = share->scheme;
    AUTO_GROUP struct group group = {0};
    AUTO_SECRET mp_limb_t *actual = hermes_secret_alloc(2 * residue_size(scheme));

    REQUIRE_MEMORY(actual);
    mp_limb_t *expected = actual + scheme->rsa->limbs;
    TRY(group_open(&group, scheme));
    TRY(group_secret_power(expected, &group));
    TRY(group_evaluate(expected, scheme, expected, sharing, index));
    TRY(group_raise(&group, &(struct hermes_comb_job){actual, share->rsa->value, limbs_for_bits(share->rsa->bits)}, 1));
    return group_compare(fits, scheme, actual, expected);
}

/* g^v for a right v: the dealer's weighted share stands where the secret does in a sharing, and masks carry Delta. */
static hermes_status expected_subshare_power(mp_limb_t *out, const struct group *group, const struct subshare *subshare)
{
    const struct scheme *scheme = group->scheme;
    size_t size = scheme->params.size;
    struct committed scaled = subshare->dealt;
    AUTO_FREE uint8_t *blocks = malloc(scaled.commitments.size);
    AUTO_MPZ(weight);

    REQUIRE_MEMORY(blocks);
    for (size_t at = 0; at < scaled.commitments.size; at += size) {
        residue_read(out, scheme, scaled.commitments.data + at);
        TRY(group_power_var(out, scheme, out, scheme->rsa->delta));
        residue_write(blocks + at, scheme, out);
    }
    scaled.commitments.data = blocks;

    scheme_weight(weight, scheme, subshare->dealer, subshare->dealers);
    TRY(group_secret_power(out, group));
    TRY(group_evaluate(out, scheme, out, subshare->parent, subshare->dealer));
    TRY(group_power_var(out, scheme, out, weight));
    return group_evaluate(out, scheme, out, &scaled, subshare->receiver);
}

/* The sign of a sub-share is secret too, so both sides get a public power of two that makes it positive. */
hermes_status rsa_subshare_fits(bool *fits, const struct scheme *scheme, const struct subshare *subshare)
{
    size_t bits = 8 * scheme_subshare_size(scheme);
    AUTO_GROUP struct group group = {0};
    AUTO_SECRET struct wide *value = hermes_secret_alloc(2 * sizeof *value);
    AUTO_SECRET mp_limb_t *actual = hermes_secret_alloc(3 * residue_size(scheme));
    AUTO_MPZ(offset);

    REQUIRE_MEMORY(value);
    REQUIRE_MEMORY(actual);
    *fits = false;
    if (subshare->value.size != bits / 8)
        return HERMES_OK;

    mp_limb_t *expected = actual + scheme->rsa->limbs, *offset_power = expected + scheme->rsa->limbs;
    mpz_setbit(offset, bits - 1);
    TRY(group_open(&group, scheme));
    TRY(expected_subshare_power(expected, &group, subshare));
    TRY(group_power_var(offset_power, scheme, group.g, offset));
    TRY(hermes_modmul(scheme->rsa->modulus, expected, expected, offset_power));

    wide_read_signed(&value[0], subshare->value);
    wide_set(&value[1], offset);
    wide_add(&value[0], &value[1]);
    TRY(hermes_modexp(scheme->rsa->modulus, actual, group.g, value->limb, bits));
    return group_compare(fits, scheme, actual, expected);
}
