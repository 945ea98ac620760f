/* One number with AVX-512 IFMA: digits of 52 bits, laid across the lanes of as many vectors as they need.
 *
 * The textbook step adds a * b[i] to a sum, adds the multiple q * n that clears its lowest digit, and drops that digit.
 * Each step waits for the last, so the speed depends on how short that chain is. Two things shorten it:
 *
 * - With k = -1/n modulo 2^52, k * n + 1 is a multiple of 2^52; call the quotient m. Dropping the lowest digit q and
 *   adding q * m is then a valid step, and q needs no multiplication. It lets the sum grow by a digit, so the last step
 *   is the textbook one, which brings it back below 3n.
 * - The products are gathered apart from the sum, so that they overlap with its shift. */
#include "vector.h"

/* A lane sums four half products per digit. */
_Static_assert(4 * MAX_VECTORS * LANES < 1 << (GMP_LIMB_BITS - IFMA_BITS), "a lane could overflow");
_Static_assert(MAX_VECTORS *LANES *IFMA_BITS >= HERMES_MODEXP_MAX_BITS + HEADROOM_BITS, "too few vectors");

#define DIGIT_MASK low_bits(IFMA_BITS)

INLINE vector lowest_digit(vector digits)
{
    return (vector)_mm512_broadcastq_epi64(_mm512_castsi512_si128((__m512i)digits));
}

/* What the lowest lane holds beyond a digit, in that lane alone. */
INLINE vector lowest_carry(vector digits)
{
    return (vector)_mm512_maskz_srli_epi64(1, (__m512i)digits, IFMA_BITS);
}

/* Vector i of a number after its lowest digit is dropped. */
INLINE vector shifted_down(const vector *number, size_t i, size_t vectors)
{
    return (vector)_mm512_alignr_epi64((__m512i)(i + 1 < vectors ? number[i + 1] : ZERO), (__m512i)number[i], 1);
}

/* Brings every lane back to 52 bits, without a branch. */
INLINE void propagate_carries(vector *result, const vector *sum, size_t vectors)
{
    const __m512i mask = (__m512i)broadcast(DIGIT_MASK);
    vector excess_below = ZERO;
    unsigned carry = 0;

    UNROLLED
    for (size_t i = 0; i < vectors; i++) {
        vector excess = sum[i] >> IFMA_BITS;
        vector arriving = (vector)_mm512_alignr_epi64((__m512i)excess, (__m512i)excess_below, LANES - 1);
        __m512i digits = (__m512i)((sum[i] & DIGIT_MASK) + arriving);
        excess_below = excess;

        /* Now a lane carries 1 at most, but that may ripple through lanes of all ones. With a bit for each lane, an
         * integer addition finds where it goes. */
        unsigned overflowing = _mm512_cmpgt_epu64_mask(digits, mask);
        unsigned all_ones = _mm512_cmpeq_epu64_mask(digits, mask);
        unsigned rippled = 2 * overflowing + all_ones + carry;
        carry = rippled >> LANES;
        digits = _mm512_mask_add_epi64(digits, (__mmask8)(rippled ^ all_ones), digits, (__m512i)broadcast(1));
        result[i] = (vector)digits & DIGIT_MASK;
    }
}

INLINE void montgomery_product(const struct field *field, vector *result, const vector *a, const word *b,
                               size_t vectors)
{
    const vector *n = (const vector *)field->n;
    const vector *m = (const vector *)field->scratch;
    vector sum[MAX_VECTORS];
    vector digit = broadcast(b[0]);
    vector q = ZERO;

    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        sum[i] = add_low_half(ZERO, a[i], digit);

    /* A product's high half belongs one digit above its low half, so it is added one step later. */
    for (size_t step = 1; step < field->layout.digits; step++) {
        const vector earlier_digit = digit;
        const vector earlier_q = q;
        const vector carry = lowest_carry(sum[0]);
        forget_loads();
        digit = broadcast(b[step]);
        q = lowest_digit(sum[0]);
        UNROLLED
        for (size_t i = 0; i < vectors; i++) {
            vector products = add_low_half(add_high_half(ZERO, a[i], earlier_digit), a[i], digit);
            products = add_high_half(products, m[i], earlier_q);
            if (i == 0)
                products += carry;
            sum[i] = shifted_down(sum, i, vectors) + add_low_half(products, m[i], q);
        }
    }

    forget_loads();
    const vector last_q = add_low_half(ZERO, lowest_digit(sum[0]), broadcast(field->inverse));
    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        sum[i] = add_low_half(sum[i], n[i], last_q);
    const vector carry = lowest_carry(sum[0]);
    UNROLLED
    for (size_t i = 0; i < vectors; i++) {
        vector products = add_high_half(add_high_half(add_high_half(ZERO, a[i], digit), m[i], q), n[i], last_q);
        sum[i] = shifted_down(sum, i, vectors) + (i == 0 ? products + carry : products);
    }
    propagate_carries(result, sum, vectors);
}

/* The code is compiled once for each of these counts of vectors. A size in between takes the next. */
#define EACH_WIDTH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(10) X(12) X(15) X(17) X(20) X(25) X(30) X(40)

#define DEFINE_WIDTH(vectors)                                                                                 \
    static void multiply_##vectors(const struct field *field, word *result, const word *a, const word *b)     \
    {                                                                                                         \
        montgomery_product(field, (vector *)result, (const vector *)a, b, vectors);                           \
    }                                                                                                         \
    static void select_##vectors(word *result, const word *table, size_t entries, word index)                 \
    {                                                                                                         \
        select_vectors((vector *)result, (const vector *)table, vectors, entries, broadcast(index), vectors); \
    }
EACH_WIDTH(DEFINE_WIDTH)

#define LIST_WIDTH(vectors) [vectors] = {multiply_##vectors, select_##vectors},
static const struct {
    void (*multiply)(const struct field *field, word *result, const word *a, const word *b);
    void (*select)(word *result, const word *table, size_t entries, word index);
} widths[MAX_VECTORS + 1] = {EACH_WIDTH(LIST_WIDTH)};

static struct layout layout(size_t limbs)
{
    size_t digits = digits_with_headroom(limbs, IFMA_BITS);
    size_t vectors = divide_up(digits, LANES);

    while (!widths[vectors].multiply)
        vectors++;
    return (struct layout){IFMA_BITS, digits, vectors * LANES, vectors * LANES};
}

/* Computes m. */
static void prepare(const struct field *field)
{
    const size_t digits = field->layout.digits;
    double_word carry = ((double_word)field->n[0] * field->inverse + 1) >> IFMA_BITS;

    for (size_t i = 1; i < digits; i++) {
        carry += (double_word)field->n[i] * field->inverse;
        field->scratch[i - 1] = (word)carry & DIGIT_MASK;
        carry >>= IFMA_BITS;
    }
    field->scratch[digits - 1] = (word)carry;
}

static void multiply(const struct field *field, word *result, const word *a, const word *b)
{
    widths[field->layout.element_words / LANES].multiply(field, result, a, b);
}

static void square(const struct field *field, word *result, const word *a)
{
    multiply(field, result, a, a);
}

static void select_entry(const struct field *field, word *result, const word *table, size_t entries,
                         const word *indices)
{
    widths[field->layout.element_words / LANES].select(result, table, entries, indices[0]);
}

const struct kernel hermes_kernel_ifma_single = {
    .lanes = 1, .layout = layout, .prepare = prepare, .multiply = multiply, .square = square, .select = select_entry};
