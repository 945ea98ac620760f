#include <hermes/paillier_compare.h>

#include "keys.h"
#include "seeded.h"

enum {
    SIZE = 512,
    PLAIN_SIZE = 256,
    MOST_VALUES = 40
};

DEFINE_AUTO(struct paillier_comparer, paillier_comparer_free)

static const int64_t largest = ((int64_t)1 << PAILLIER_COMPARE_BITS) - 1;

static uint32_t always_least(__attribute__((unused)) uint32_t bound)
{
    return 0;
}

static uint32_t always_most(uint32_t bound)
{
    return bound - 1;
}

/* Fixes the length of every r, and the shuffle. */
static void rig_choices(uint32_t (*uniform)(uint32_t))
{
    static randombytes_implementation rigged = {
        .implementation_name = seeded_name, .random = seeded_u32, .buf = seeded_fill};

    rigged.uniform = uniform;
    assert_int_equal(randombytes_set_implementation(&rigged), 0);
}

static struct paillier_comparer *prepare(const struct paillier_private *key, struct paillier_layout layout,
                                         const int64_t *values, size_t count)
{
    uint8_t plaintexts[MOST_VALUES * PLAIN_SIZE], ciphertexts[MOST_VALUES * SIZE];
    struct paillier_comparer *comparer = NULL;

    for (size_t i = 0; i < count; i++)
        assert_ok(paillier_encode_signed(paillier_public_of(key), plaintexts + i * PLAIN_SIZE, values[i]));
    assert_ok(paillier_encrypt_crt(key, ciphertexts, plaintexts, count));
    assert_ok(paillier_comparer_new(&comparer, paillier_public_of(key), layout, ciphertexts, count));
    return comparer;
}

/* Puts the same difference into all four slots, and looks at each slot itself. */
static void check_slots(const struct paillier_private *key, int64_t own, int64_t other, size_t r_bits)
{
    struct paillier_layout layout = paillier_layout_packed(PAILLIER_DEFAULT_BITS, PAILLIER_DEFAULT_BLINDING);
    const int64_t values[] = {own, other, other, other, other};
    const size_t width = PAILLIER_DEFAULT_BLINDING + PAILLIER_COMPARE_BITS + 1;
    AUTO(paillier_comparer_free) struct paillier_comparer *comparer = prepare(key, layout, values, COUNT_OF(values));
    uint8_t row[SIZE], plaintext[PLAIN_SIZE];
    size_t rank = 0;
    mpz_t slots, slot;

    assert_int_equal(paillier_row_length(layout, COUNT_OF(values)), 1);
    assert_ok(paillier_compare_row(comparer, 0, row));
    assert_ok(paillier_row_rank(key, layout, row, COUNT_OF(values), &rank));
    assert_int_equal(rank, own > other ? 5 : 1);

    mpz_inits(slots, slot, NULL);
    assert_ok(paillier_decrypt(key, plaintext, row, 1));
    from_bytes(slots, plaintext, PLAIN_SIZE);
    for (size_t i = 0; i < layout.slots; i++, mpz_fdiv_q_2exp(slots, slots, width)) {
        assert_int_equal(mpz_tstbit(slots, width - 1), own > other);
        mpz_fdiv_r_2exp(slot, slots, width - 1);
        size_t d_bits = own == largest ? PAILLIER_COMPARE_BITS : 1;
        if (own > other)
            assert_in_range(mpz_sizeinbase(slot, 2), r_bits + d_bits - 1, r_bits + d_bits);
    }
    assert_int_equal(mpz_sgn(slots), 0);
    mpz_clears(slots, slot, NULL);
}

TEST(signs_are_right_at_the_extremes_in_every_slot)
{
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const int64_t pairs[][2] = {{8, 7}, {7, 8}, {largest, 0}, {0, largest}};

    for (int longest = 0; longest <= 1; longest++) {
        rig_choices(longest ? always_most : always_least);
        for (size_t i = 0; i < COUNT_OF(pairs); i++)
            check_slots(key, pairs[i][0], pairs[i][1],
                        longest ? PAILLIER_DEFAULT_BLINDING : PAILLIER_SHORTEST_BLINDING);
    }
    seed_randomness(3);
}

TEST(ranks_are_right_in_rows_of_several_batches)
{
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const struct paillier_layout layouts[] = {{PAILLIER_DEFAULT_BLINDING, 4}, {196, 8}};
    int64_t values[MOST_VALUES];
    uint8_t row[MOST_VALUES * SIZE];

    for (int64_t i = 0; i < MOST_VALUES; i++)
        values[i] = i * 7 % MOST_VALUES;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        AUTO(paillier_comparer_free) struct paillier_comparer *comparer = prepare(key, layouts[i], values, MOST_VALUES);
        for (size_t index = 0; index < MOST_VALUES; index += 17) {
            size_t rank = 0;
            assert_ok(paillier_compare_row(comparer, index, row));
            assert_ok(paillier_row_rank(key, layouts[i], row, MOST_VALUES, &rank));
            assert_int_equal(rank, values[index] + 1);
        }
    }
}

TEST(rows_are_shuffled)
{
    AUTO(paillier_private_free) struct paillier_private *key = load_key(SAFE_PRIMES);
    const struct paillier_layout unpacked = {PAILLIER_SHORTEST_BLINDING, 1};
    const int64_t values[] = {2, 1, 3};
    AUTO(paillier_comparer_free) struct paillier_comparer *comparer = prepare(key, unpacked, values, COUNT_OF(values));
    uint8_t row[2 * SIZE];
    unsigned first_is_below = 0;

    for (int round = 0; round < 12; round++) {
        size_t rank = 0;
        assert_ok(paillier_compare_row(comparer, 0, row));
        assert_ok(paillier_row_rank(key, unpacked, row, 2, &rank));
        first_is_below += rank == 2;
    }
    assert_in_range(first_is_below, 1, 11);
}

TEST(a_layout_must_fit_the_key)
{
    assert_int_equal(paillier_layout_packed(PAILLIER_DEFAULT_BITS, 196).slots, 8);
    assert_int_equal(paillier_layout_packed(PAILLIER_LARGE_BITS, PAILLIER_DEFAULT_BLINDING).slots, 6);
    assert_fails(paillier_layout_check((struct paillier_layout){453, 4}, 2048), HERMES_ERR_INVALID, "4 slots");
    assert_fails(paillier_layout_check((struct paillier_layout){31, 1}, 2048), HERMES_ERR_INVALID, "31 bits");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signs_are_right_at_the_extremes_in_every_slot),
        cmocka_unit_test(ranks_are_right_in_rows_of_several_batches),
        cmocka_unit_test(rows_are_shuffled),
        cmocka_unit_test(a_layout_must_fit_the_key),
    };

    seed_randomness(3);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
