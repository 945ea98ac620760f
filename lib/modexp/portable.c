/* The kernel for every CPU: the steps of GMP's mpn_sec_powm, on whole limbs. Numbers stay below R.
 *
 * mpn_sec_powm itself hides the base and the exponent, but indexes tables with the modulus's lowest and highest bits,
 * and here the modulus may be a secret prime. */
#include "kernel.h"

static struct layout layout(size_t limbs)
{
    mp_size_t size = (mp_size_t)limbs;
    size_t gmp_scratch = (size_t)(mpn_sec_mul_itch(size, size) + mpn_sec_sqr_itch(size));

    return (struct layout){GMP_LIMB_BITS, limbs, limbs, 2 * limbs + gmp_scratch};
}

/* Divides the double-length product in the scratch space by R. */
static void reduce(const struct field *field, word *result)
{
    mp_size_t size = (mp_size_t)field->layout.digits;
    word *product = field->scratch;

    /* Each pass clears one limb, whose place then keeps that pass's carry until all are added at once. */
    for (mp_size_t i = 0; i < size; i++)
        product[i] = mpn_addmul_1(product + i, field->n, size, product[i] * field->inverse);
    word carry = mpn_add_n(result, product + size, product, size);
    mpn_cnd_sub_n(carry, result, result, field->n, size);
}

static void multiply(const struct field *field, word *result, const word *a, const word *b)
{
    mp_size_t size = (mp_size_t)field->layout.digits;

    mpn_sec_mul(field->scratch, a, size, b, size, field->scratch + 2 * size);
    reduce(field, result);
}

static void square(const struct field *field, word *result, const word *a)
{
    mp_size_t size = (mp_size_t)field->layout.digits;

    mpn_sec_sqr(field->scratch, a, size, field->scratch + 2 * size);
    reduce(field, result);
}

static void select_entry(const struct field *field, word *result, const word *table, size_t entries,
                         const word *indices)
{
    mpn_sec_tabselect(result, table, (mp_size_t)field->layout.digits, (mp_size_t)entries, (mp_size_t)indices[0]);
}

const struct kernel hermes_kernel_portable = {
    .lanes = 1, .layout = layout, .multiply = multiply, .square = square, .select = select_entry};
