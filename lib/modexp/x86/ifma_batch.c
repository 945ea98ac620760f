/* Eight numbers at once with AVX-512 IFMA, in digits of 52 bits. */
#include "vector.h"

/* 20 sums, 10 digits of one block and 1 of the other take 31 of the 32 registers. Ten digits hold 520 bits, so the
 * usual sizes waste little. */
enum {
    BLOCK = 10,
    SIGNED_PRODUCTS = 0
};

INLINE void add_product(vector *sums, vector a, vector b)
{
    sums[0] = add_low_half(sums[0], a, b);
    sums[1] = add_high_half(sums[1], a, b);
}

INLINE vector low_product(vector a, vector b, __attribute__((unused)) word mask)
{
    return add_low_half(ZERO, a, b);
}

#include "batch.h"

/* A column sums four half products per digit. */
_Static_assert(4 * (MAX_VECTORS * LANES + BLOCK) < 1 << (GMP_LIMB_BITS - IFMA_BITS), "a column could overflow");

static struct layout layout(size_t limbs)
{
    return batch_layout(limbs, IFMA_BITS);
}

static void multiply(const struct field *field, word *result, const word *a, const word *b)
{
    montgomery_product(field, (vector *)result, (const vector *)a, (const vector *)b, false, IFMA_BITS);
}

static void square(const struct field *field, word *result, const word *a)
{
    montgomery_product(field, (vector *)result, (const vector *)a, (const vector *)a, true, IFMA_BITS);
}

const struct kernel hermes_kernel_ifma_batch = {
    .lanes = LANES, .layout = layout, .multiply = multiply, .square = square, .select = select_entry};
