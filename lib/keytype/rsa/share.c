#include "dealing.h"
#include "residue.h"

hermes_status share_of_value(struct share **out, struct scheme *scheme, unsigned threshold, const struct wide *value)
{
    size_t bits = scheme_share_bits(scheme, threshold);
    size_t exponent_bits = bits + mpz_sizeinbase(scheme->rsa->factor, 2);
    size_t limbs = limbs_for_bits(bits);
    size_t exponent_limbs = limbs_for_bits(exponent_bits);

    REQUIRE(ct_verdict(wide_fits(value, bits) & ~wide_is_zero(value)), HERMES_ERR_VERIFY, "the share is out of range");

    AUTO_SECRET struct wide *exponent = hermes_secret_alloc(sizeof *exponent);
    REQUIRE_MEMORY(exponent);
    wide_set(exponent, scheme->rsa->addend);
    wide_add_multiple(exponent, value, scheme->rsa->factor);

    struct share *share =
        share_new(scheme, threshold, sizeof *share->rsa + (limbs + exponent_limbs) * sizeof(mp_limb_t));
    REQUIRE_MEMORY(share);
    share->rsa->bits = bits;
    share->rsa->exponent_bits = exponent_bits;
    share->rsa->exponent = share->rsa->value + limbs;
    mpn_copyi(share->rsa->value, value->limb, (mp_size_t)limbs);
    mpn_copyi(share->rsa->exponent, exponent->limb, (mp_size_t)exponent_limbs);
    *out = share;
    return HERMES_OK;
}

void rsa_share_encode(struct hermes_buffer *out, const struct share *share)
{
    size_t size = bytes_for_bits(share->rsa->bits);
    uint8_t *bytes = hermes_write_space(out, size);

    if (bytes)
        hermes_limbs_to_bytes(bytes, size, share->rsa->value, limbs_for_bits(share->rsa->bits));
}

hermes_status rsa_share_decode(struct share **out, struct scheme *scheme, unsigned threshold,
                               struct hermes_bytes encoded)
{
    size_t size = bytes_for_bits(scheme_share_bits(scheme, threshold));
    REQUIRE(encoded.size == size, HERMES_ERR_MALFORMED, "the share has %zu bytes instead of %zu", encoded.size, size);

    AUTO_SECRET struct wide *value = hermes_secret_alloc(sizeof *value);
    REQUIRE_MEMORY(value);
    wide_read(value, encoded);
    return share_of_value(out, scheme, threshold, value);
}

hermes_status share_apply(const struct share *share, uint8_t *const *partials, const uint8_t *const *inputs,
                          size_t count)
{
    const struct scheme *scheme = share->scheme;

    REQUIRE(scheme->params.type == KEY_RSA, HERMES_ERR_INVALID, "the nodes of this key can only sign jointly");
    if (count == 0)
        return HERMES_OK;
    AUTO_FREE struct hermes_modexp_job *jobs = calloc(count, sizeof *jobs);
    AUTO_FREE mp_limb_t *residues = calloc(count, residue_size(scheme));
    REQUIRE_MEMORY(jobs);
    REQUIRE_MEMORY(residues);

    for (size_t i = 0; i < count; i++) {
        mp_limb_t *residue = residues + i * scheme->rsa->limbs;
        REQUIRE(block_in_range_var(&scheme->params, inputs[i]), HERMES_ERR_INVALID,
                "the input must be above 0 and below the modulus");
        residue_read(residue, scheme, inputs[i]);
        jobs[i] = (struct hermes_modexp_job){.result = residue, .base = residue, .exponent = share->rsa->exponent};
    }
    TRY(hermes_modexp_batch(scheme->rsa->modulus, jobs, count, share->rsa->exponent_bits));
    ct_publish(residues, count * residue_size(scheme));
    for (size_t i = 0; i < count; i++)
        residue_write(partials[i], scheme, jobs[i].result);
    return HERMES_OK;
}
