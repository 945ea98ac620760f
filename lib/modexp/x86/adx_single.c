/* One number with MULX, ADCX and ADOX, on whole limbs. Numbers stay below R.
 *
 * These instructions keep two chains of carries apart, so a product of two limbs costs one multiplication and two
 * additions, provided that the sums are in registers. Eight columns fit there. The work is therefore done in strips: a
 * block of eight limbs times a long number, one row for each limb of that, while a window of eight columns slides up
 * the total. A product, a square and a reduction each take one strip for every block.
 *
 * No compiler keeps two carry flags alive, so whatever carries is written in assembly. The loops around it are C. */
#include <string.h>

#include "vector.h"

enum {
    BLOCK = 8,
    ROWS_PER_TURN = 4,   /* 8 gain 1%, but a square would outgrow the cache of decoded instructions on older CPUs */
    SELECTED_VECTORS = 8 /* in one pass over the table */
};

/* The columns of a total that are in registers, lowest first. */
struct window {
    word column[BLOCK];
};

/* There is no register to spare for it. */
static const word zero = 0;

/* clang-format off */
#define WINDOW_OPERAND(window, i) [c##i] "+&r"((window)->column[i])
#define WINDOW_OPERANDS(window)                                                                                 \
    WINDOW_OPERAND(window, 0), WINDOW_OPERAND(window, 1), WINDOW_OPERAND(window, 2), WINDOW_OPERAND(window, 3), \
    WINDOW_OPERAND(window, 4), WINDOW_OPERAND(window, 5), WINDOW_OPERAND(window, 6), WINDOW_OPERAND(window, 7)

/* Column i is added to the register below, on the chain of the overflow flag. That frees its own register for the high
 * half of product i, while the low half goes below on the chain of the carry flag. Both chains end in the top column. */
#define COLUMN(i, below)                            \
    ".if " #i " < %c[width]\n"                      \
    "adox %[c" #i "], %[" #below "]\n"              \
    "mulx 8*" #i "(%[block]), %[low], %[c" #i "]\n" \
    "adcx %[low], %[" #below "]\n"                  \
    ".endif\n"                                      \
    ".if " #i " == %c[width] - 1\n"                 \
    "adox %[zero], %[c" #i "]\n"                    \
    "adc $0, %[c" #i "]\n"                          \
    ".endif\n"

/* Defines add_row_WIDTH. It adds the addend, and the digit times WIDTH limbs of the block, to the window, and then
 * slides the window up and returns the column that leaves it. Columns from WIDTH upwards must be zero, and stay so:
 * with B = 2^64 and W = B^WIDTH, the sum is at most (W - 1) + (B - 1) + (B - 1) * (W - 1) = B * W - 1. */
#define DEFINE_ROW(WIDTH)                                                                          \
    INLINE word add_row_##WIDTH(struct window *window, word addend, word digit, const word *block) \
    {                                                                                              \
        word low;                                                                                  \
                                                                                                   \
        __asm__ volatile("xor %k[low], %k[low]\n" /* clears both flags */                          \
                         COLUMN(0, leaving) COLUMN(1, c0) COLUMN(2, c1) COLUMN(3, c2)              \
                         COLUMN(4, c3) COLUMN(5, c4) COLUMN(6, c5) COLUMN(7, c6)                   \
                         : WINDOW_OPERANDS(window), [leaving] "+&r"(addend), [low] "=&r"(low)      \
                         : "d"(digit), [block] "r"(block), [width] "i"(WIDTH), [zero] "m"(zero)    \
                         : "cc", "memory");                                                        \
        return addend;                                                                             \
    }
#define EACH_WIDTH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
EACH_WIDTH(DEFINE_ROW)
/* clang-format on */

INLINE struct window load_window(const word *from)
{
    struct window window;

    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        window.column[i] = from[i];
    return window;
}

INLINE void store_window(word *to, const struct window *window)
{
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        to[i] = window->column[i];
}

/* Adds a block and a carry to the window, and returns the carry out of it. Carries are 0 or 1. */
INLINE word add_block(struct window *window, const word *block, word carry)
{
    __asm__ volatile("neg %[carry]\n"
                     "adc 8*0(%[block]), %[c0]\n"
                     "adc 8*1(%[block]), %[c1]\n"
                     "adc 8*2(%[block]), %[c2]\n"
                     "adc 8*3(%[block]), %[c3]\n"
                     "adc 8*4(%[block]), %[c4]\n"
                     "adc 8*5(%[block]), %[c5]\n"
                     "adc 8*6(%[block]), %[c6]\n"
                     "adc 8*7(%[block]), %[c7]\n"
                     "mov $0, %k[carry]\n"
                     "adc $0, %k[carry]\n"
                     : WINDOW_OPERANDS(window), [carry] "+&r"(carry)
                     : [block] "r"(block)
                     : "cc", "memory");
    return carry;
}

/* Adds the window, and the block times the limbs from number up to end, to as many columns of the total. What lies
 * above those is left in the window. */
INLINE void add_strip(struct window *window, word *total, const word *block, const word *number, const word *end)
{
    for (; number < end; number += ROWS_PER_TURN, total += ROWS_PER_TURN) {
        UNROLLED
        for (size_t i = 0; i < ROWS_PER_TURN; i++)
            total[i] = add_row_8(window, total[i], number[i], block);
    }
}

/* Starts a strip, from an empty window, with the products of each limb of a block and those below it. */
INLINE void add_triangle(struct window *window, word *total, const word *block)
{
    total[1] = add_row_1(window, total[1], block[1], block);
    total[2] = add_row_2(window, total[2], block[2], block);
    total[3] = add_row_3(window, total[3], block[3], block);
    total[4] = add_row_4(window, total[4], block[4], block);
    total[5] = add_row_5(window, total[5], block[5], block);
    total[6] = add_row_6(window, total[6], block[6], block);
    total[7] = add_row_7(window, total[7], block[7], block);
}

/* Doubles the total on one chain of carries, and adds the square of each limb of a on the other. LEA and JRCXZ keep
 * count without touching a flag. */
INLINE void double_and_add_squares(word *total, const word *a, size_t blocks)
{
    word low, high, even, odd;

    __asm__ volatile("xor %k[low], %k[low]\n"
                     "1:\n"
                     ".irp i, 0, 1, 2, 3, 4, 5, 6, 7\n"
                     "mov 8*\\i(%[a]), %%rdx\n"
                     "mulx %%rdx, %[low], %[high]\n"
                     "mov 16*\\i(%[total]), %[even]\n"
                     "mov 16*\\i+8(%[total]), %[odd]\n"
                     "adcx %[even], %[even]\n"
                     "adox %[low], %[even]\n"
                     "adcx %[odd], %[odd]\n"
                     "adox %[high], %[odd]\n"
                     "mov %[even], 16*\\i(%[total])\n"
                     "mov %[odd], 16*\\i+8(%[total])\n"
                     ".endr\n"
                     "lea 8*8(%[a]), %[a]\n"
                     "lea 16*8(%[total]), %[total]\n"
                     "lea -1(%[blocks]), %[blocks]\n"
                     "jrcxz 2f\n"
                     "jmp 1b\n"
                     "2:\n"
                     : [total] "+&r"(total), [a] "+&r"(a), [blocks] "+&c"(blocks), [low] "=&r"(low), [high] "=&r"(high),
                       [even] "=&r"(even), [odd] "=&r"(odd)
                     :
                     : "rdx", "cc", "memory");
}

/* The value minus n times a factor of 0 or 1. A mask would clear the borrow, which MULX leaves alone. */
INLINE void subtract_multiple(word *result, const word *value, const word *n, word factor, size_t blocks)
{
    word product, limb;

    __asm__ volatile("xor %k[limb], %k[limb]\n"
                     "1:\n"
                     ".irp i, 0, 1, 2, 3, 4, 5, 6, 7\n"
                     "mulx 8*\\i(%[n]), %[product], %[limb]\n"
                     "mov 8*\\i(%[value]), %[limb]\n"
                     "sbb %[product], %[limb]\n"
                     "mov %[limb], 8*\\i(%[result])\n"
                     ".endr\n"
                     "lea 8*8(%[n]), %[n]\n"
                     "lea 8*8(%[value]), %[value]\n"
                     "lea 8*8(%[result]), %[result]\n"
                     "dec %[blocks]\n"
                     "jnz 1b\n"
                     : [result] "+&r"(result), [value] "+&r"(value), [n] "+&r"(n), [blocks] "+&r"(blocks),
                       [product] "=&r"(product), [limb] "=&r"(limb)
                     : "d"(factor)
                     : "cc", "memory");
}

/* Divides the double-length total in the scratch space by R. Each strip adds the multiple q * n that clears one block.
 * Its first rows choose q, limb by limb, and keep it in the place of the block that they clear. */
static void reduce(const struct field *field, word *result)
{
    const size_t digits = field->layout.digits;
    const word *n = field->n;
    word *upper_half = field->scratch + digits;
    word carry = 0;

    for (word *q = field->scratch; q < upper_half; q += BLOCK) {
        struct window window = load_window(q);
        for (word *limb = q; limb < q + BLOCK; limb++) {
            *limb = window.column[0] * field->inverse;
            add_row_8(&window, 0, *limb, n);
        }
        add_strip(&window, q + BLOCK, q, n + BLOCK, n + digits);
        carry = add_block(&window, q + digits, carry);
        store_window(q + digits, &window);
    }
    subtract_multiple(result, upper_half, n, carry, digits / BLOCK);
}

static void multiply(const struct field *field, word *result, const word *a, const word *b)
{
    const size_t digits = field->layout.digits;
    word *total = field->scratch;

    memset(total, 0, digits * sizeof *total);
    for (size_t i = 0; i < digits; i += BLOCK) {
        struct window window = {0};
        add_strip(&window, total + i, b + i, a, a + digits);
        store_window(total + i + digits, &window);
    }
    reduce(field, result);
}

/* A product of two different limbs occurs twice, so it is taken once and doubled. */
static void square(const struct field *field, word *result, const word *a)
{
    const size_t digits = field->layout.digits;
    word *total = field->scratch;

    memset(total, 0, digits * sizeof *total);
    for (size_t i = 0; i < digits; i += BLOCK) {
        struct window window = {0};
        add_triangle(&window, total + 2 * i, a + i);
        add_strip(&window, total + 2 * i + BLOCK, a + i, a + i + BLOCK, a + digits);
        store_window(total + i + digits, &window);
    }
    double_and_add_squares(total, a, digits / BLOCK);
    reduce(field, result);
}

static struct layout layout(size_t limbs)
{
    size_t digits = round_up(limbs, BLOCK);

    return (struct layout){GMP_LIMB_BITS, digits, digits, 2 * digits};
}

static void select_entry(const struct field *field, word *result, const word *table, size_t entries,
                         const word *indices)
{
    const size_t vectors = field->layout.digits / LANES;
    const vector index = broadcast(indices[0]);
    size_t i = 0;

    for (; i + SELECTED_VECTORS <= vectors; i += SELECTED_VECTORS)
        select_vectors((vector *)result + i, (const vector *)table + i, vectors, entries, index, SELECTED_VECTORS);
    for (; i < vectors; i += BLOCK / LANES)
        select_vectors((vector *)result + i, (const vector *)table + i, vectors, entries, index, BLOCK / LANES);
}

const struct kernel hermes_kernel_adx_single = {
    .lanes = 1, .layout = layout, .multiply = multiply, .square = square, .select = select_entry};
