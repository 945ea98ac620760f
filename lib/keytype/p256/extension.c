#include "extension.h"

#include <endian.h>

/* 128 bits of a row or a column. Also an element of GF(2)[z] / (z^128 + z^7 + z^2 + z + 1), with bit s for z^s. */
typedef unsigned __int128 block;

enum {
    FIELD_POLYNOMIAL = 0x87,
};

/* Bit m of entry s is the coefficient of z^s in the challenge for block m. */
struct challenges {
    uint8_t key[DERIVED_SIZE];
    uint8_t by_power[COLUMNS];
};

static block load(const uint8_t bytes[BLOCK_SIZE])
{
    uint64_t words[2];

    memcpy(words, bytes, sizeof words);
    return (block)le64toh(words[1]) << 64 | le64toh(words[0]);
}

static void store(uint8_t out[BLOCK_SIZE], block value)
{
    const uint64_t words[] = {htole64((uint64_t)value), htole64((uint64_t)(value >> 64))};

    memcpy(out, words, sizeof words);
}

static block widen(ct_mask mask)
{
    return (block)mask << 64 | mask;
}

static void add_column_if(uint8_t sum[COLUMN_SIZE], ct_mask mask, const uint8_t term[COLUMN_SIZE])
{
    for (size_t at = 0; at < COLUMN_SIZE; at += BLOCK_SIZE)
        store(sum + at, load(sum + at) ^ (load(term + at) & widen(mask)));
}

static void draw_challenges(struct challenges *out, const uint8_t nonce[DERIVED_SIZE],
                            const struct extension_message *message)
{
    uint8_t stream[TRANSFER_BLOCKS][BLOCK_SIZE];

    *out = (struct challenges){0};
    DERIVE(out->key, "challenge", DERIVED_FIELD(nonce), ARRAY_BYTES(message->columns));
    ct_publish(out->key, sizeof out->key);
    derive_stream((uint8_t *)stream, sizeof stream, out->key);
    for (size_t power = 0; power < COLUMNS; power++)
        for (size_t m = 0; m < TRANSFER_BLOCKS; m++)
            out->by_power[power] |= bit_mask(stream[m], power) & 1U << m;
}

/* The column's last block, plus each other block times its challenge. Horner's rule runs over the challenges, which are
 * public, so they may index the table. */
static block fold(const uint8_t column[COLUMN_SIZE], const struct challenges *challenges)
{
    block subset_sums[1 << TRANSFER_BLOCKS] = {0};
    block sum = 0;

    for (size_t m = 0; m < TRANSFER_BLOCKS; m++)
        for (size_t subset = 0; subset < 1U << m; subset++)
            subset_sums[subset | 1U << m] = subset_sums[subset] ^ load(column + m * BLOCK_SIZE);
    for (size_t power = COLUMNS; power-- > 0;) {
        uint64_t overflow = ct_top_bit((uint64_t)(sum >> 64)) & FIELD_POLYNOMIAL;
        sum = sum << 1 ^ overflow ^ subset_sums[challenges->by_power[power]];
    }
    return sum ^ load(column + COLUMN_SIZE - BLOCK_SIZE);
}

/* Swaps the two off-diagonal quarters of the square, then those of each quarter, and so on. */
static void transpose(uint8_t square[COLUMNS][BLOCK_SIZE])
{
    block mask = UINT64_MAX;

    for (unsigned width = COLUMNS / 2; width > 0; width /= 2, mask ^= mask << width) {
        for (unsigned row = 0; row < COLUMNS; row = (row + width + 1) & ~width) {
            block upper = load(square[row]);
            block lower = load(square[row + width]);
            block difference = (upper >> width ^ lower) & mask;
            store(square[row], upper ^ difference << width);
            store(square[row + width], lower ^ difference);
        }
    }
}

/* The rows are a stack of squares, and each holds its pieces of the columns until it is transposed. */
static void place_column(struct transfers *transfers, size_t index, const uint8_t column[COLUMN_SIZE])
{
    for (size_t m = 0; m < TRANSFER_BLOCKS; m++)
        memcpy(transfers->rows[m * COLUMNS + index], column + m * BLOCK_SIZE, BLOCK_SIZE);
}

static void gather_column(uint8_t column[COLUMN_SIZE], const struct transfers *transfers, size_t index,
                          const uint8_t last[BLOCK_SIZE])
{
    for (size_t m = 0; m < TRANSFER_BLOCKS; m++)
        memcpy(column + m * BLOCK_SIZE, transfers->rows[m * COLUMNS + index], BLOCK_SIZE);
    memcpy(column + COLUMN_SIZE - BLOCK_SIZE, last, BLOCK_SIZE);
}

static void complete(struct transfers *transfers, const struct challenges *challenges,
                     const struct extension_message *message)
{
    for (size_t m = 0; m < TRANSFER_BLOCKS; m++)
        transpose(&transfers->rows[m * COLUMNS]);
    DERIVE(transfers->transcript, "extension", ARRAY_BYTES(challenges->key), OBJECT_FIELD(message->folds));
}

void extension_send(struct transfers *out, struct extension_message *message, const struct bob_seeds *seeds,
                    const uint8_t nonce[DERIVED_SIZE], const uint8_t choices[COLUMN_SIZE])
{
    uint8_t last_blocks[COLUMNS][BLOCK_SIZE];
    uint8_t column[COLUMN_SIZE];
    struct challenges challenges;

    for (unsigned c = 0; c < COLUMNS; c++) {
        derive_expansion(column, sizeof column, nonce, c, seeds->both[c][0]);
        place_column(out, c, column);
        memcpy(last_blocks[c], column + COLUMN_SIZE - BLOCK_SIZE, BLOCK_SIZE);
        derive_expansion(message->columns[c], COLUMN_SIZE, nonce, c, seeds->both[c][1]);
        add_column_if(message->columns[c], UINT64_MAX, column);
        add_column_if(message->columns[c], UINT64_MAX, choices);
    }
    draw_challenges(&challenges, nonce, message);
    store(message->folds.choices, fold(choices, &challenges));
    for (unsigned c = 0; c < COLUMNS; c++) {
        gather_column(column, out, c, last_blocks[c]);
        store(message->folds.columns[c], fold(column, &challenges));
    }
    complete(out, &challenges, message);
}

ct_mask extension_receive(struct transfers *out, const struct alice_seeds *seeds, const uint8_t nonce[DERIVED_SIZE],
                          const struct extension_message *message)
{
    uint8_t column[COLUMN_SIZE];
    struct challenges challenges;
    block wrong = 0;

    draw_challenges(&challenges, nonce, message);
    for (unsigned c = 0; c < COLUMNS; c++) {
        const ct_mask bit = bit_mask(seeds->delta, c);

        derive_expansion(column, sizeof column, nonce, c, seeds->chosen[c]);
        add_column_if(column, bit, message->columns[c]);
        place_column(out, c, column);
        wrong |=
            fold(column, &challenges) ^ load(message->folds.columns[c]) ^ (load(message->folds.choices) & widen(bit));
    }
    complete(out, &challenges, message);
    return ct_is_zero((uint64_t)wrong | (uint64_t)(wrong >> 64));
}
