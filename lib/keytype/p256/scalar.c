#include "scalar.h"

#include <endian.h>
#include <gmp.h>
#include <string.h>

_Static_assert(_Generic((mp_limb_t)0, uint64_t : GMP_NAIL_BITS == 0, default : 0), "GMP's limbs must be uint64_t");

enum {
    WIDE_LIMBS = SCALAR_WIDE_SIZE / 8,
    PRODUCT_LIMBS = 2 * SCALAR_LIMBS,
    SUM_LIMBS = PRODUCT_LIMBS + 1,
    RECIPROCAL_LIMBS = SUM_LIMBS - 2,
};

static const mp_limb_t order[SCALAR_LIMBS] = {0xf3b9cac2fc632551, 0xbce6faada7179e84, 0xffffffffffffffff,
                                              0xffffffff00000000};

/* 2^640 / n, rounded down. */
static const mp_limb_t reciprocal[RECIPROCAL_LIMBS] = {
    0x1c1f0858ecd070fd, 0x66e12d955aba83b5, 0x12ffd85eedf9bfe, 0x43190552df1a6c21, 0xfffffffeffffffff, 0xffffffff, 0x1};

/* Brings a + 2^256 carry, which is below 2n, below n. */
static void subtract_order_once(struct scalar *a, mp_limb_t carry)
{
    mp_limb_t borrow = mpn_sub_n(a->limbs, a->limbs, order, SCALAR_LIMBS);

    mpn_cnd_add_n(borrow ^ carry, a->limbs, a->limbs, order, SCALAR_LIMBS);
}

/* The longer factor goes first. mpn_sec_mul_itch asks for no scratch space, which the tests check. */
static void multiply(mp_limb_t *out, const mp_limb_t *a, mp_size_t a_count, const mp_limb_t *b, mp_size_t b_count)
{
    if (a_count >= b_count)
        mpn_sec_mul(out, a, a_count, b, b_count, NULL);
    else
        mpn_sec_mul(out, b, b_count, a, a_count, NULL);
}

/* Barrett's reduction of 5 to SUM_LIMBS limbs, which takes half the time of mpn_sec_div_r. Both factors of the estimate
 * keep one limb more than the quotient needs, so it is too small by 1 at most. */
static void reduce(struct scalar *out, const mp_limb_t *limbs, mp_size_t count)
{
    const mp_size_t top = count - (SCALAR_LIMBS - 1);
    mp_limb_t estimate[2 * RECIPROCAL_LIMBS];
    mp_limb_t rest[RECIPROCAL_LIMBS + SCALAR_LIMBS];

    multiply(estimate, reciprocal + RECIPROCAL_LIMBS - (top + 1), top + 1, limbs + count - top, top);
    multiply(rest, order, SCALAR_LIMBS, estimate + top + 1, top);
    mpn_sub_n(rest, limbs, rest, SCALAR_LIMBS + 1);
    memcpy(out->limbs, rest, sizeof out->limbs);
    subtract_order_once(out, rest[SCALAR_LIMBS]);
}

static void load(struct scalar *out, const uint8_t bytes[P256_SCALAR_SIZE])
{
    uint64_t words[SCALAR_LIMBS];

    memcpy(words, bytes, sizeof words);
    for (size_t i = 0; i < SCALAR_LIMBS; i++)
        out->limbs[i] = be64toh(words[SCALAR_LIMBS - 1 - i]);
}

bool scalar_parse(struct scalar *out, const uint8_t bytes[P256_SCALAR_SIZE])
{
    mp_limb_t difference[SCALAR_LIMBS];

    load(out, bytes);
    if (ct_verdict(0 - mpn_sub_n(difference, out->limbs, order, SCALAR_LIMBS)))
        return true;
    *out = scalar_of(0);
    return false;
}

void scalar_write(uint8_t out[P256_SCALAR_SIZE], const struct scalar *a)
{
    for (size_t i = 0; i < SCALAR_LIMBS; i++) {
        uint64_t word = htobe64(a->limbs[SCALAR_LIMBS - 1 - i]);
        memcpy(out + i * sizeof word, &word, sizeof word);
    }
}

void scalar_reduce(struct scalar *out, const uint8_t bytes[P256_SCALAR_SIZE])
{
    load(out, bytes);
    subtract_order_once(out, 0);
}

void scalar_from_wide(struct scalar *out, const uint8_t bytes[SCALAR_WIDE_SIZE])
{
    mp_limb_t limbs[WIDE_LIMBS];

    memcpy(limbs, bytes, sizeof limbs);
    for (size_t i = 0; i < WIDE_LIMBS; i++)
        limbs[i] = le64toh(limbs[i]);
    reduce(out, limbs, WIDE_LIMBS);
}

void scalar_add(struct scalar *out, const struct scalar *a, const struct scalar *b)
{
    subtract_order_once(out, mpn_add_n(out->limbs, a->limbs, b->limbs, SCALAR_LIMBS));
}

void scalar_subtract(struct scalar *out, const struct scalar *a, const struct scalar *b)
{
    mp_limb_t borrow = mpn_sub_n(out->limbs, a->limbs, b->limbs, SCALAR_LIMBS);

    mpn_cnd_add_n(borrow, out->limbs, out->limbs, order, SCALAR_LIMBS);
}

void scalar_negate(struct scalar *out, const struct scalar *a)
{
    scalar_subtract(out, &(struct scalar){0}, a);
}

void scalar_multiply(struct scalar *out, const struct scalar *a, const struct scalar *b)
{
    mp_limb_t product[PRODUCT_LIMBS];

    multiply(product, a->limbs, SCALAR_LIMBS, b->limbs, SCALAR_LIMBS);
    reduce(out, product, PRODUCT_LIMBS);
}

void scalar_add_if(struct scalar *a, ct_mask mask, const struct scalar *b)
{
    subtract_order_once(a, mpn_cnd_add_n(mask, a->limbs, a->limbs, b->limbs, SCALAR_LIMBS));
}

void scalar_sum_add_product(struct scalar_sum *sum, const struct scalar *a, const struct scalar *b)
{
    mp_limb_t product[PRODUCT_LIMBS];

    multiply(product, a->limbs, SCALAR_LIMBS, b->limbs, SCALAR_LIMBS);
    sum->limbs[PRODUCT_LIMBS] += mpn_add_n(sum->limbs, sum->limbs, product, PRODUCT_LIMBS);
}

void scalar_sum_reduce(struct scalar *out, const struct scalar_sum *sum)
{
    reduce(out, sum->limbs, SUM_LIMBS);
}

ct_mask scalar_is_zero(const struct scalar *a)
{
    return scalar_equal(a, &(struct scalar){0});
}

ct_mask scalar_equal(const struct scalar *a, const struct scalar *b)
{
    uint64_t difference = 0;

    for (size_t i = 0; i < SCALAR_LIMBS; i++)
        difference |= a->limbs[i] ^ b->limbs[i];
    return ct_is_zero(difference);
}

void scalar_evaluate(struct scalar *out, const struct scalar *coefficients, size_t count, unsigned index)
{
    const struct scalar at = scalar_of(index);
    struct scalar value = {0};

    while (count-- > 0) {
        scalar_multiply(&value, &value, &at);
        scalar_add(&value, &value, &coefficients[count]);
    }
    *out = value;
}

void scalar_invert_public(struct scalar *out, const struct scalar *a)
{
    mpz_t value;
    mpz_t modulus;
    mpz_t inverse;

    mpz_init(inverse);
    if (!mpz_invert(inverse, mpz_roinit_n(value, a->limbs, SCALAR_LIMBS), mpz_roinit_n(modulus, order, SCALAR_LIMBS)))
        mpz_set_ui(inverse, 0);
    for (mp_size_t i = 0; i < SCALAR_LIMBS; i++)
        out->limbs[i] = mpz_getlimbn(inverse, i);
    mpz_clear(inverse);
}

void scalar_lagrange(struct scalar *out, unsigned index, index_set set)
{
    const struct scalar own = scalar_of(index);
    struct scalar numerator = scalar_of(1);
    struct scalar denominator = scalar_of(1);

    FOR_EACH_INDEX (member, set & ~index_bit(index)) {
        struct scalar factor = scalar_of(member);
        scalar_multiply(&numerator, &numerator, &factor);
        scalar_subtract(&factor, &factor, &own);
        scalar_multiply(&denominator, &denominator, &factor);
    }
    scalar_invert_public(&denominator, &denominator);
    scalar_multiply(out, &numerator, &denominator);
}
