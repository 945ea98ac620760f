#include "wide.h"

#include <sodium.h>

static mp_limb_t low_bits(size_t count)
{
    return ((mp_limb_t)1 << count) - 1;
}

void wide_read(struct wide *out, struct hermes_bytes bytes)
{
    hermes_limbs_from_bytes(out->limb, WIDE_LIMBS, bytes.data, bytes.size);
}

void wide_read_signed(struct wide *out, struct hermes_bytes bytes)
{
    ct_mask negative = ~ct_is_zero(bytes.data[0] >> 7);
    size_t boundary = 8 * bytes.size / GMP_NUMB_BITS;

    wide_read(out, bytes);
    for (size_t i = boundary; i < WIDE_LIMBS; i++)
        out->limb[i] |= i == boundary ? negative << (8 * bytes.size % GMP_NUMB_BITS) : negative;
}

void wide_write(struct hermes_buffer *out, const struct wide *value, size_t size)
{
    uint8_t *bytes = hermes_write_space(out, size);

    if (bytes)
        hermes_limbs_to_bytes(bytes, size, value->limb, WIDE_LIMBS);
}

void wide_set(struct wide *out, const mpz_t value)
{
    for (mp_size_t i = 0; i < WIDE_LIMBS; i++)
        out->limb[i] = mpz_getlimbn(value, i);
    if (mpz_sgn(value) < 0)
        mpn_neg(out->limb, out->limb, WIDE_LIMBS);
}

void wide_random(struct wide *out, size_t bits)
{
    size_t top = bits / GMP_NUMB_BITS;
    mp_limb_t below = low_bits(bits % GMP_NUMB_BITS);

    mpn_zero(out->limb, WIDE_LIMBS);
    randombytes_buf(out->limb, (top + 1) * sizeof(mp_limb_t));
    out->limb[top] = (out->limb[top] & below) | (below + 1);
}

void wide_add(struct wide *sum, const struct wide *term)
{
    mpn_add_n(sum->limb, sum->limb, term->limb, WIDE_LIMBS);
}

void wide_subtract(struct wide *difference, const struct wide *term)
{
    mpn_sub_n(difference->limb, difference->limb, term->limb, WIDE_LIMBS);
}

/* mpn_addmul_1 and mpn_submul_1 are the loops from which GMP builds its own mpn_sec_ functions. */
void wide_add_multiple(struct wide *sum, const struct wide *value, const mpz_t factor)
{
    for (mp_size_t i = 0; i < (mp_size_t)mpz_size(factor); i++) {
        if (mpz_sgn(factor) > 0)
            mpn_addmul_1(sum->limb + i, value->limb, WIDE_LIMBS - i, mpz_getlimbn(factor, i));
        else
            mpn_submul_1(sum->limb + i, value->limb, WIDE_LIMBS - i, mpz_getlimbn(factor, i));
    }
}

void wide_add_product(struct wide *sum, const struct wide *value, const struct wide *factor)
{
    for (mp_size_t i = 0; i < WIDE_LIMBS; i++)
        mpn_addmul_1(sum->limb + i, value->limb, WIDE_LIMBS - i, factor->limb[i]);
}

hermes_status wide_divide(struct wide *quotient, struct wide *value, const mpz_t divisor)
{
    mp_size_t limbs = (mp_size_t)mpz_size(divisor);
    AUTO_SECRET mp_limb_t *scratch = hermes_secret_alloc(mpn_sec_div_qr_itch(WIDE_LIMBS, limbs) * sizeof *scratch);

    REQUIRE_MEMORY(scratch);
    mpn_zero(quotient->limb, WIDE_LIMBS);
    quotient->limb[WIDE_LIMBS - limbs] =
        mpn_sec_div_qr(quotient->limb, value->limb, WIDE_LIMBS, mpz_limbs_read(divisor), limbs, scratch);
    mpn_zero(value->limb + limbs, WIDE_LIMBS - limbs);
    return HERMES_OK;
}

hermes_status wide_invert(struct wide *inverse, ct_mask *exists, struct wide *value, const mpz_t modulus)
{
    mp_size_t limbs = (mp_size_t)mpz_size(modulus);
    AUTO_SECRET mp_limb_t *scratch = hermes_secret_alloc(mpn_sec_invert_itch(limbs) * sizeof *scratch);

    REQUIRE_MEMORY(scratch);
    mpn_zero(inverse->limb, WIDE_LIMBS);
    int found =
        mpn_sec_invert(inverse->limb, value->limb, mpz_limbs_read(modulus), limbs, 2 * limbs * GMP_NUMB_BITS, scratch);
    *exists = ~ct_is_zero((unsigned)found);
    return HERMES_OK;
}

ct_mask wide_fits(const struct wide *value, size_t bits)
{
    size_t boundary = bits / GMP_NUMB_BITS;
    mp_limb_t excess = value->limb[boundary] >> (bits % GMP_NUMB_BITS);

    for (size_t i = boundary + 1; i < WIDE_LIMBS; i++)
        excess |= value->limb[i];
    return ct_is_zero(excess);
}
