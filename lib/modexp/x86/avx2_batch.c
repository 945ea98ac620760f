/* Four numbers at once with AVX2, whose multiplier takes 32 bits and gives 64. */
#include "vector.h"

/* 9 sums, 5 digits of one block, 1 of the other and a product take the 16 registers. */
enum {
    BLOCK = 5,
    SIGNED_PRODUCTS = 1,
    WIDEST_DIGIT = 29
};

INLINE vector lane_product(vector a, vector b)
{
    return (vector)_mm256_mul_epi32((__m256i)a, (__m256i)b);
}

INLINE void add_product(vector *sums, vector a, vector b)
{
    vector sum = sums[0] + lane_product(a, b);

    /* Keeps the compiler from regrouping the additions, which needs more registers than there are. */
    __asm__("" : "+x"(sum));
    sums[0] = sum;
}

INLINE vector low_product(vector a, vector b, word mask)
{
    return lane_product(a, b) & mask;
}

#include "batch.h"

/* The widest digits for which a word holds a column: two products per digit, and a carry smaller than one more. */
static struct layout layout(size_t limbs)
{
    for (unsigned digit_bits = WIDEST_DIGIT;; digit_bits--) {
        struct layout candidate = batch_layout(limbs, digit_bits);
        if (2 * candidate.digits + 1 <= (word)1 << (GMP_LIMB_BITS - 2 * digit_bits))
            return candidate;
    }
}

static void multiply(const struct field *field, word *result, const word *a, const word *b)
{
    montgomery_product(field, (vector *)result, (const vector *)a, (const vector *)b, false, field->layout.digit_bits);
}

static void square(const struct field *field, word *result, const word *a)
{
    montgomery_product(field, (vector *)result, (const vector *)a, (const vector *)a, true, field->layout.digit_bits);
}

const struct kernel hermes_kernel_avx2_batch = {
    .lanes = LANES, .layout = layout, .multiply = multiply, .square = square, .select = select_entry};
