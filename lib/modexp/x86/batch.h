/* Montgomery products of one number per lane, for any instruction set. Lanes never meet, so this is the schoolbook
 * method with vectors for digits, and its speed is that of the multiplier if the operands stay in registers.
 *
 * Numbers are therefore cut into blocks of BLOCK digits. The product of two blocks covers 2 * BLOCK columns, whose sums
 * fit in registers, and takes BLOCK^2 multiplications for 2 * BLOCK loads. Block products are taken in the order of the
 * columns that they reach, those of a * b and of the reduction's q * n together. Digits are narrower than words, so a
 * column's sum cannot overflow, and its carry is passed on just once, when the column is complete.
 *
 * The including file defines BLOCK and:
 *   SIGNED_PRODUCTS           whether add_product takes negative digits too
 *   add_product(sums, a, b)   adds a * b to the column sums[0] and, if it comes in halves, sums[1]
 *   low_product(a, b, mask)   the lowest digit of a * b */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "vector.h"

enum {
    COLUMNS = 2 * BLOCK
};

static struct layout batch_layout(size_t limbs, unsigned digit_bits)
{
    size_t digits = round_up(digits_with_headroom(limbs, digit_bits), BLOCK);
    size_t diagonals = SIGNED_PRODUCTS ? (digits / BLOCK + 1) * COLUMNS : 0;

    /* The scratch space holds q, one block of unfinished columns, and the sums that add_pairs needs. */
    return (struct layout){digit_bits, digits, digits * LANES, (digits + BLOCK + diagonals) * LANES};
}

INLINE void copy_block(vector *to, const vector *from)
{
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        to[i] = from[i];
}

INLINE void add_row(vector *sums, vector digit, const vector *block)
{
    UNROLLED
    for (size_t j = 0; j < BLOCK; j++)
        add_product(sums + j, digit, block[j]);
}

/* Adds the products of block i of a and block (column - i) of b, for i from first up to but not including end. */
INLINE void add_blocks(vector *sums, const vector *a, const vector *b, size_t column, size_t first, size_t end)
{
    for (size_t block = first; block < end; block++) {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            add_row(sums + i, a[block * BLOCK + i], b + (column - block) * BLOCK);
    }
}

/* Entry i of the diagonals is the sum of q[j] * n[j] over the blocks j from 1 to i - 1. Entry 1 stays zero, as all
 * scratch space starts. This makes entry block + 1. */
INLINE void extend_diagonals(vector *diagonals, const vector *q, const vector *n, size_t block)
{
    vector sums[COLUMNS] = {0};

    UNROLLED
    for (size_t i = 0; i < COLUMNS - 1; i++)
        sums[i] = diagonals[block * COLUMNS + i];
    add_blocks(sums, q, n, 2 * block, block, block + 1);
    UNROLLED
    for (size_t i = 0; i < COLUMNS - 1; i++)
        diagonals[(block + 1) * COLUMNS + i] = sums[i];
}

/* Adds q[i] * n[j] for the blocks from low to high with i + j = low + high, in half the products. By Karatsuba,
 *   q[i] * n[j] + q[j] * n[i] = (q[i] - q[j]) * (n[j] - n[i]) + q[i] * n[i] + q[j] * n[j],
 * and the last two terms are shared between columns. A sum may wrap around on the way, but its end is the same. */
INLINE void add_pairs(vector *sums, const vector *q, const vector *n, const vector *diagonals, size_t low, size_t high)
{
    for (size_t i = low * BLOCK, j = high * BLOCK; i < j; i += BLOCK, j -= BLOCK) {
        vector difference[BLOCK];
        UNROLLED
        for (size_t k = 0; k < BLOCK; k++)
            difference[k] = n[j + k] - n[i + k];
        UNROLLED
        for (size_t k = 0; k < BLOCK; k++)
            add_row(sums + k, q[i + k] - q[j + k], difference);
    }
    UNROLLED
    for (size_t i = 0; i < COLUMNS - 1; i++)
        sums[i] += diagonals[(high + 1) * COLUMNS + i] - diagonals[low * COLUMNS + i];
}

/* One block column of q * n, as far as q is known. */
INLINE void add_reduction(vector *sums, const vector *q, const vector *n, const vector *diagonals, size_t column,
                          size_t blocks)
{
    const size_t first = column < blocks ? 0 : column - blocks + 1;
    const size_t end = column < blocks ? column : blocks;

    if (!SIGNED_PRODUCTS) {
        add_blocks(sums, q, n, column, first, end);
    } else if (column > 0) {
        if (first == 0) /* its partner is the block of q that this column will choose */
            add_blocks(sums, q, n, column, 0, 1);
        add_pairs(sums, q, n, diagonals, first ? first : 1, end - 1);
    }
}

/* One block column of a square. A product of two different digits occurs twice, so it is taken once and doubled. */
INLINE void sum_square(vector *sums, const vector *a, size_t column, size_t first)
{
    const vector *middle = a + column / 2 * BLOCK;

    add_blocks(sums, a, a, column, first, (column + 1) / 2);
    if (column % 2 == 0) {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++) {
            UNROLLED
            for (size_t j = 0; j < BLOCK; j++) {
                if (i < j)
                    add_product(sums + i + j, middle[i], middle[j]);
            }
        }
    }
    UNROLLED
    for (size_t i = 0; i < COLUMNS; i++)
        sums[i] += sums[i];
    if (column % 2 == 0) {
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            add_product(sums + 2 * i, middle[i], middle[i]);
    }
}

/* Chooses the block of q whose product with n clears the lower columns. */
INLINE void clear_columns(const struct field *field, vector *sums, vector *q, unsigned digit_bits)
{
    const vector inverse = broadcast(field->inverse);
    vector n[BLOCK];

    copy_block(n, (const vector *)field->n);
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++) {
        vector digit = low_product(sums[i], inverse, low_bits(digit_bits));
        q[i] = digit;
        add_row(sums + i, digit, n);
        sums[i + 1] += sums[i] >> digit_bits;
    }
}

INLINE void emit_columns(vector *sums, vector *result, unsigned digit_bits)
{
    UNROLLED
    for (size_t i = 0; i < BLOCK; i++) {
        result[i] = sums[i] & low_bits(digit_bits);
        sums[i + 1] += sums[i] >> digit_bits;
    }
}

/* A block of the result is written only after the last use of that block of a and b, so it may be either. */
INLINE void montgomery_product(const struct field *field, vector *result, const vector *a, const vector *b,
                               bool squaring, unsigned digit_bits)
{
    const size_t blocks = field->layout.digits / BLOCK;
    vector *q = (vector *)field->scratch;
    vector *unfinished = q + field->layout.digits;
    vector *diagonals = unfinished + BLOCK;
    const vector *n = (const vector *)field->n;

    UNROLLED
    for (size_t i = 0; i < BLOCK; i++)
        unfinished[i] = ZERO;
    forget_loads();
    for (size_t column = 0; column < 2 * blocks - 1; column++) {
        const bool lower = column < blocks;
        const size_t first = lower ? 0 : column - blocks + 1;
        vector sums[COLUMNS] = {0};

        if (squaring)
            sum_square(sums, a, column, first);
        else
            add_blocks(sums, a, b, column, first, lower ? column + 1 : blocks);
        add_reduction(sums, q, n, diagonals, column, blocks);
        UNROLLED
        for (size_t i = 0; i < BLOCK; i++)
            sums[i] += unfinished[i];
        if (lower)
            clear_columns(field, sums, q + column * BLOCK, digit_bits);
        else
            emit_columns(sums, result + (column - blocks) * BLOCK, digit_bits);
        copy_block(unfinished, sums + BLOCK);
        forget_loads();
        if (SIGNED_PRODUCTS && lower && column > 0)
            extend_diagonals(diagonals, q, n, column);
    }

    vector last[BLOCK + 1] = {0};
    copy_block(last, unfinished);
    emit_columns(last, result + (blocks - 1) * BLOCK, digit_bits);
}

static void select_entry(const struct field *field, word *result, const word *table, size_t entries,
                         const word *indices)
{
    const size_t digits = field->layout.digits;
    vector wanted;

    memcpy(&wanted, indices, sizeof wanted);
    for (size_t digit = 0; digit < digits; digit += BLOCK)
        select_vectors((vector *)result + digit, (const vector *)table + digit, digits, entries, wanted, BLOCK);
}
