#include "dealing.h"
#include "residue.h"

hermes_status share_of_value(struct share **out, struct scheme *scheme, unsigned threshold, const struct wide *value)
{
    size_t bits = scheme_share_bits(scheme, threshold);
    size_t exponent_bits = bits + mpz_sizeinbase(scheme->factor, 2);
    size_t limbs = limbs_for_bits(bits);
    size_t exponent_limbs = limbs_for_bits(exponent_bits);

    REQUIRE(ct_verdict(wide_fits(value, bits) & ~wide_is_zero(value)), HERMES_ERR_VERIFY, "the share is out of range");

    AUTO_SECRET struct wide *exponent = hermes_secret_alloc(sizeof *exponent);
    REQUIRE_MEMORY(exponent);
    wide_set(exponent, scheme->addend);
    wide_add_multiple(exponent, value, scheme->factor);

    struct share *share = hermes_secret_alloc(sizeof *share + (limbs + exponent_limbs) * sizeof(mp_limb_t));
    REQUIRE_MEMORY(share);
    atomic_init(&share->references, 1);
    share->scheme = scheme_keep(scheme);
    share->threshold = threshold;
    share->bits = bits;
    share->exponent_bits = exponent_bits;
    share->exponent = share->value + limbs;
    mpn_copyi(share->value, value->limb, (mp_size_t)limbs);
    mpn_copyi(share->exponent, exponent->limb, (mp_size_t)exponent_limbs);
    *out = share;
    return HERMES_OK;
}

struct share *share_keep(struct share *share)
{
    if (share)
        atomic_fetch_add(&share->references, 1);
    return share;
}

void share_release(struct share *share)
{
    if (!share || atomic_fetch_sub(&share->references, 1) > 1)
        return;
    scheme_release(share->scheme);
    hermes_secret_free(share);
}

void share_encode(struct hermes_buffer *out, const struct share *share)
{
    size_t size = bytes_for_bits(share->bits);
    uint8_t *bytes = hermes_write_space(out, size);

    if (bytes)
        hermes_limbs_to_bytes(bytes, size, share->value, limbs_for_bits(share->bits));
}

hermes_status share_decode(struct share **out, struct scheme *scheme, unsigned threshold, struct hermes_bytes encoded)
{
    TRY(scheme_check_threshold(scheme, threshold));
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

    if (count == 0)
        return HERMES_OK;
    AUTO_FREE struct hermes_modexp_job *jobs = calloc(count, sizeof *jobs);
    AUTO_FREE mp_limb_t *residues = calloc(count, residue_size(scheme));
    REQUIRE_MEMORY(jobs);
    REQUIRE_MEMORY(residues);

    for (size_t i = 0; i < count; i++) {
        mp_limb_t *residue = residues + i * scheme->limbs;
        REQUIRE(block_in_range_var(&scheme->params, inputs[i]), HERMES_ERR_INVALID,
                "the input must be above 0 and below the modulus");
        residue_read(residue, scheme, inputs[i]);
        jobs[i] = (struct hermes_modexp_job){.result = residue, .base = residue, .exponent = share->exponent};
    }
    TRY(hermes_modexp_batch(scheme->modulus, jobs, count, share->exponent_bits));
    ct_publish(residues, count * residue_size(scheme));
    for (size_t i = 0; i < count; i++)
        residue_write(partials[i], scheme, jobs[i].result);
    return HERMES_OK;
}
