#include "compare.h"

#include <sodium.h>
#include <string.h>

/* A row needs r (z_a - z_j) 2^(w s) for slot s. Shifting each value into each slot once, here, leaves a single short
 * power for each comparison, where Horner's rule would add w squarings to every one. */
struct paillier_comparer {
    const struct paillier_public *key;
    struct paillier_layout layout;
    size_t count;
    uint8_t *shifted; /* [slot][value] */
    uint8_t *negated; /* the same, times -1 */
};

static size_t slot_bits(struct paillier_layout layout)
{
    return (size_t)layout.blinding_bits + PAILLIER_COMPARE_BITS + 1;
}

struct paillier_layout paillier_layout_packed(unsigned key_bits, uint16_t blinding_bits)
{
    struct paillier_layout layout = {.blinding_bits = blinding_bits};

    layout.slots = (uint8_t)((key_bits - 1) / slot_bits(layout));
    return layout;
}

hermes_status paillier_layout_check(struct paillier_layout layout, unsigned key_bits)
{
    REQUIRE(layout.blinding_bits >= PAILLIER_SHORTEST_BLINDING && layout.slots >= 1 &&
                layout.slots * slot_bits(layout) < key_bits,
            HERMES_ERR_INVALID, "%u slots with %u bits of blinding do not suit a key of %u bits", layout.slots,
            layout.blinding_bits, key_bits);
    return HERMES_OK;
}

size_t paillier_row_length(struct paillier_layout layout, size_t count)
{
    return (count - 1 + layout.slots - 1) / layout.slots;
}

static hermes_status check_arguments(const struct paillier_public *key, struct paillier_layout layout, size_t count)
{
    REQUIRE(count >= 2 && count <= UINT16_MAX, HERMES_ERR_INVALID, "a comparison takes 2 to %d values", UINT16_MAX);
    return paillier_layout_check(layout, key->modulus_size * BYTE_BITS);
}

struct blinding paillier_draw_blinding(struct workspace *space, size_t longest_bits)
{
    const size_t fraction_bits = longest_bits + 128;
    size_t top = PAILLIER_SHORTEST_BLINDING - 1 + randombytes_uniform(longest_bits - PAILLIER_SHORTEST_BLINDING + 1);
    mp_limb_t top_bit = (mp_limb_t)1 << top % GMP_NUMB_BITS;
    struct number factor = paillier_num_random(space, limbs_for_bits(longest_bits) * GMP_NUMB_BITS);

    for (size_t i = 0; i < factor.size; i++) { /* the length is secret, so every limb is treated alike */
        mp_limb_t is_below = -(mp_limb_t)(i < top / GMP_NUMB_BITS);
        mp_limb_t is_top = -(mp_limb_t)(i == top / GMP_NUMB_BITS);
        factor.limbs[i] &= is_below | (is_top & (top_bit - 1));
        factor.limbs[i] |= is_top & top_bit;
    }

    /* r times a random fraction, since a division would reveal the length of r. */
    struct number scaled = paillier_num_mul(space, factor, paillier_num_random(space, fraction_bits));
    return (struct blinding){factor, paillier_num_shift_right(space, scaled, fraction_bits)};
}

void paillier_draw_permutation(uint32_t *order, size_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = randombytes_uniform(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

hermes_status paillier_comparer_new(struct paillier_comparer **out, const struct paillier_public *key,
                                    struct paillier_layout layout, const uint8_t *ciphertexts, size_t count)
{
    size_t size = paillier_ciphertext_size(key);

    TRY(check_arguments(key, layout, count));
    AUTO(paillier_comparer_free) struct paillier_comparer *comparer = malloc(sizeof *comparer);
    REQUIRE_MEMORY(comparer);
    *comparer = (struct paillier_comparer){.key = key,
                                           .layout = layout,
                                           .count = count,
                                           .shifted = calloc(layout.slots * count, size),
                                           .negated = calloc(layout.slots * count, size)};
    REQUIRE_MEMORY(comparer->shifted);
    REQUIRE_MEMORY(comparer->negated);

    memcpy(comparer->shifted, ciphertexts, count * size);
    for (size_t slot = 1; slot < layout.slots; slot++) {
        uint8_t *values = comparer->shifted + slot * count * size;
        TRY(paillier_shift(key, values, values - count * size, slot_bits(layout), count));
    }
    for (size_t i = 0; i < layout.slots * count; i++)
        TRY(paillier_negate(key, comparer->negated + i * size, comparer->shifted + i * size));
    *out = TAKE(comparer);
    return HERMES_OK;
}

void paillier_comparer_free(struct paillier_comparer *comparer)
{
    if (!comparer)
        return;
    free(comparer->shifted);
    free(comparer->negated);
    free(comparer);
}

/* Blinds the comparisons of one ciphertext. Writes their factors, and their terms r' + 2^(w-1), packed. */
static hermes_status draw_slots(const struct paillier_comparer *comparer, size_t slots, uint8_t *factors,
                                uint8_t *offsets)
{
    AUTO_WORKSPACE struct workspace space = {0};
    size_t width = slot_bits(comparer->layout);
    size_t factor_size = bytes_for_bits(comparer->layout.blinding_bits);
    struct number middle = paillier_num_shift_left(&space, paillier_num_small(&space, 1), width - 1);
    struct number packed = paillier_num_small(&space, 0);

    for (size_t slot = 0; slot < slots; slot++) {
        struct blinding blinding = paillier_draw_blinding(&space, comparer->layout.blinding_bits);
        struct number term = paillier_num_add(&space, blinding.offset, middle);
        packed = paillier_num_add(&space, packed, paillier_num_shift_left(&space, term, slot * width));
        number_write(factors + slot * factor_size, factor_size, blinding.factor);
    }
    number_write(offsets, paillier_plaintext_size(comparer->key), packed);
    return space.status;
}

/* Compares one value with count others, which fill at most LANES ciphertexts. */
static hermes_status compare_lanes(const struct paillier_comparer *comparer, size_t index, const uint32_t *others,
                                   size_t count, uint8_t *row)
{
    AUTO_WORKSPACE struct workspace space = {0};
    const struct paillier_public *key = comparer->key;
    size_t slots = comparer->layout.slots;
    size_t length = paillier_row_length(comparer->layout, count + 1);
    size_t size = paillier_ciphertext_size(key);
    size_t plain_size = paillier_plaintext_size(key);
    size_t factor_size = bytes_for_bits(comparer->layout.blinding_bits);
    uint8_t *differences = paillier_workspace_take(&space, count * size);
    uint8_t *factors = paillier_workspace_take(&space, count * factor_size);
    uint8_t *offsets = paillier_workspace_take(&space, length * plain_size);

    TRY(space.status);
    for (size_t i = 0; i < length; i++)
        TRY(draw_slots(comparer, smaller(count - i * slots, slots), factors + i * slots * factor_size,
                       offsets + i * plain_size));
    for (size_t i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(*.DivideZero): the comparer was made with at least one slot */
        size_t slot_start = i % slots * comparer->count;
        TRY(paillier_add(key, differences + i * size, comparer->shifted + (slot_start + index) * size,
                         comparer->negated + (slot_start + others[i]) * size));
    }
    TRY(paillier_multiply(key, differences, differences, factors, factor_size, count));
    TRY(paillier_encrypt(key, row, offsets, length));
    for (size_t i = 0; i < count; i++)
        TRY(paillier_add(key, row + i / slots * size, row + i / slots * size, differences + i * size));
    paillier_thread_work.comparisons += count;
    return HERMES_OK;
}

hermes_status paillier_compare_row(const struct paillier_comparer *comparer, size_t index, uint8_t *row)
{
    size_t count = comparer->count - 1;
    size_t batch = (size_t)LANES * comparer->layout.slots;

    REQUIRE(index < comparer->count, HERMES_ERR_INVALID, "there is no value %zu", index);
    AUTO_SECRET uint32_t *others = hermes_secret_alloc(count * sizeof *others);
    REQUIRE_MEMORY(others);
    paillier_draw_permutation(others, count);
    for (size_t i = 0; i < count; i++)
        others[i] += others[i] >= index;

    for (size_t first = 0; first < count; first += batch)
        TRY(compare_lanes(comparer, index, others + first, smaller(count - first, batch),
                          row + first / comparer->layout.slots * paillier_ciphertext_size(comparer->key)));
    return HERMES_OK;
}

hermes_status paillier_row_rank(const struct paillier_private *key, struct paillier_layout layout, const uint8_t *row,
                                size_t count, size_t *rank)
{
    size_t plain_size = paillier_plaintext_size(paillier_public_of(key));

    TRY(check_arguments(paillier_public_of(key), layout, count));
    size_t length = paillier_row_length(layout, count);
    AUTO_SECRET uint8_t *plaintexts = hermes_secret_alloc(length * plain_size);
    REQUIRE_MEMORY(plaintexts);
    TRY(paillier_decrypt(key, plaintexts, row, length));

    *rank = 1;
    for (size_t i = 0; i < count - 1; i++) {
        const uint8_t *last_byte = plaintexts + (i / layout.slots + 1) * plain_size - 1;
        size_t top_bit = (i % layout.slots + 1) * slot_bits(layout) - 1;
        *rank += *(last_byte - top_bit / BYTE_BITS) >> top_bit % BYTE_BITS & 1;
    }
    return HERMES_OK;
}
