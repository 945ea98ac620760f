/* Proofs of a share, singly and in batches, against the formulas of docs/threshold-rsa.md. */
#include <sodium.h>

#include <hermes/bytes.h>

#include "fixture.h"
#include "seeded.h"

#define CONTEXT TEXT_BYTES("one sharing")

enum {
    BLOCKS = 3 /* g^y, x^y and x^u; then comes z */
};

static const struct {
    size_t bits;
    uint64_t e;
    enum sharing_mode mode;
    unsigned limit;
    struct sharing_shape shape;
} cases[] = {
    {256, 65537, SHARING_THRESHOLD, 16, {0x7, 2}},
    {257, 3, SHARING_THRESHOLD, 32, {0x80010025, 3}},
    {191, 3, SHARING_ADDITIVE, 32, {0x80000006, 3}},
    {256, 65537, SHARING_ADDITIVE, 2, {0x3, 2}},
};

/* A reshared sharing, and each member's proof. */
struct proven {
    struct test_key *key;
    struct sharing *sharing;
    size_t count;
    struct hermes_buffer bytes[INDEX_MAX];
    struct proof proofs[INDEX_MAX];
};

static void proven_make(struct proven *proven, struct test_key *key, struct sharing_shape shape)
{
    key->commits = true;
    AUTO(sharing_free) struct sharing *split = sharing_split(key, first_members(2), 2);

    *proven = (struct proven){.key = key, .sharing = sharing_reshare(split, shape.members, shape.threshold)};
    FOR_EACH_INDEX (index, shape.members) {
        struct hermes_buffer *bytes = &proven->bytes[proven->count];
        assert_ok(share_prove(bytes, proven->sharing->shares[index], index, CONTEXT));
        proven->proofs[proven->count++] = (struct proof){index, hermes_buffer_bytes(bytes)};
    }
}

static void proven_free(struct proven *proven)
{
    for (size_t i = 0; i < proven->count; i++)
        hermes_buffer_free(&proven->bytes[i]);
    sharing_free(proven->sharing);
    key_free(proven->key);
}

static void for_each_case(void (*check_case)(struct proven *proven))
{
    seed_randomness(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct proven proven;
        proven_make(&proven, key_toy(cases[i].bits, 2, cases[i].e, cases[i].mode, cases[i].limit), cases[i].shape);
        check_case(&proven);
        proven_free(&proven);
    }
}

static hermes_status check(const struct proven *proven, const struct proof *proofs, size_t count)
{
    const struct committed committed = sharing_committed(proven->sharing);

    return proofs_check(proven->key->scheme, &committed, CONTEXT, proofs, count);
}

static hermes_status check_all(const struct proven *proven)
{
    return check(proven, proven->proofs, proven->count);
}

static void hash_128(mpz_t out, const char *label, unsigned index, struct hermes_bytes value)
{
    AUTO_BUFFER struct hermes_buffer input = {0};
    uint8_t digest[16];

    hermes_write(&input, label, strlen(label) + 1);
    hermes_write_u8(&input, (uint8_t)index);
    write_bytes(&input, value);
    write_bytes(&input, CONTEXT);
    crypto_generichash(digest, sizeof digest, input.data, input.size, NULL, 0);
    number_read(out, digest, sizeof digest);
}

static void own_base(mpz_t x, const struct test_key *key, unsigned index)
{
    AUTO_BUFFER struct hermes_buffer context = {0};

    hermes_write_u8(&context, (uint8_t)index);
    write_bytes(&context, CONTEXT);
    derived_block(x, key, "hermes/2 own base", hermes_buffer_bytes(&context));
}

static void write_power(uint8_t *block, const struct test_key *key, const mpz_t base, const mpz_t exponent)
{
    mpz_t power;

    mpz_init(power);
    mpz_powm(power, base, exponent, key->n);
    number_write(block, key->params.size, power);
    mpz_clear(power);
}

static void assert_power(const uint8_t *block, const struct test_key *key, const mpz_t base, const mpz_t exponent)
{
    uint8_t expected[KEY_MAX_SIZE];

    write_power(expected, key, base, exponent);
    assert_memory_equal(block, expected, key->params.size);
}

/* Finds y = z - c u, checks the three powers with it, and returns its bits. */
static size_t recover_nonce(mpz_t y, const struct test_key *key, const struct share *share, struct proof proof)
{
    size_t size = key->params.size;
    mpz_t g, x, c, number;

    mpz_inits(g, x, c, number, NULL);
    public_bases(g, number, key);
    hash_128(c, "hermes/2 proof", proof.index, HERMES_BYTES(proof.bytes.data, BLOCKS * size));
    number_read(y, proof.bytes.data + BLOCKS * size, proof.bytes.size - BLOCKS * size);
    share_number(number, share);
    mpz_submul(y, c, number);
    own_base(x, key, proof.index);
    assert_power(proof.bytes.data, key, g, y);
    assert_power(proof.bytes.data + size, key, x, y);
    assert_power(proof.bytes.data + 2 * size, key, x, number);
    mpz_clears(g, x, c, number, NULL);
    return mpz_sizeinbase(y, 2);
}

static void assert_all_hold(struct proven *proven)
{
    for (size_t first = 0; first < proven->count; first++)
        for (size_t count = 1; first + count <= proven->count; count++)
            assert_ok(check(proven, proven->proofs + first, count));
}

TEST(right_proofs_hold_alone_and_together)
{
    for_each_case(assert_all_hold);
}

TEST(a_full_batch_holds)
{
    struct proven proven;

    seed_randomness(2);
    proven_make(&proven, key_toy(128, 2, 65537, SHARING_THRESHOLD, INDEX_MAX), (struct sharing_shape){UINT32_MAX, 32});
    assert_ok(check_all(&proven));
    proven.bytes[INDEX_MAX - 1].data[20] ^= 1;
    assert_int_equal(check_all(&proven), HERMES_ERR_VERIFY);
    proven_free(&proven);
}

/* The largest share that can be stored, so that nothing may be cut off the response. */
TEST(the_nonce_is_fresh_and_hides_the_largest_share_of_the_largest_key)
{
    static const struct {
        const char *key;
        unsigned limit, threshold;
        size_t share_bits;
    } rows[] = {{"rsa-2048", 16, 2, 2367}, {"rsa-2049", 16, 3, 2372}, {"rsa-8192", 32, 32, 8931}};
    uint8_t encoded[SUBSHARE_MAX_SIZE];
    mpz_t y;

    seed_randomness(3);
    mpz_init(y);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO(key_free) struct test_key *key = key_load(rows[i].key, SHARING_THRESHOLD, rows[i].limit);
        AUTO_BUFFER struct hermes_buffer proof = {0};
        size_t bits = rows[i].share_bits;
        struct share *share;

        memset(encoded, 0xff, sizeof encoded);
        encoded[0] >>= 8 - bits % 8;
        assert_ok(share_decode(&share, key->scheme, rows[i].threshold, HERMES_BYTES(encoded, bits / 8 + 1)));
        assert_ok(share_prove(&proof, share, 1, CONTEXT));
        size_t size = proof.size;
        assert_int_equal(size, BLOCKS * key->params.size + (bits + 258 + 7) / 8);
        assert_in_range(size, 0, PROOF_MAX_SIZE);
        assert_int_equal(recover_nonce(y, key, share, (struct proof){1, hermes_buffer_bytes(&proof)}), bits + 257);
        if (i == 0) {
            assert_ok(share_prove(&proof, share, 1, CONTEXT));
            assert_memory_not_equal(proof.data, proof.data + size, key->params.size);
        }
        share_release(share);
    }
    mpz_clear(y);
}

static void assert_alterations_fail(struct proven *proven)
{
    const struct committed committed = sharing_committed(proven->sharing);
    struct proof *last = &proven->proofs[proven->count - 1];
    const struct hermes_buffer *parts[] = {&proven->bytes[proven->count - 1], &proven->sharing->commitments};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (size_t at = 0; at < parts[i]->size; at += 3) {
            parts[i]->data[at] ^= 1 << at % 8;
            assert_int_equal(check(proven, last, 1), HERMES_ERR_VERIFY);
            assert_int_equal(check_all(proven), HERMES_ERR_VERIFY);
            parts[i]->data[at] ^= 1 << at % 8;
        }
    for (unsigned index = 1; index <= INDEX_MAX; index++)
        assert_int_equal(check(proven, &(struct proof){index, last->bytes}, 1),
                         index == last->index ? HERMES_OK : HERMES_ERR_VERIFY);
    assert_fails(proofs_check(proven->key->scheme, &committed, TEXT_BYTES("another sharing"), last, 1),
                 HERMES_ERR_VERIFY, "does not hold");

    last->bytes.size--;
    assert_fails(check_all(proven), HERMES_ERR_VERIFY, "malformed");
    last->bytes.size++;
    size_t powers_size = BLOCKS * proven->key->params.size;
    memset(parts[0]->data + powers_size, 0, parts[0]->size - powers_size);
    assert_fails(check(proven, last, 1), HERMES_ERR_VERIFY, "does not hold");
    memset(parts[0]->data, 0, parts[0]->size);
    assert_fails(check(proven, last, 1), HERMES_ERR_VERIFY, "malformed");
}

TEST(an_altered_proof_commitment_index_or_context_fails)
{
    for_each_case(assert_alterations_fail);
}

static void assert_only_the_member_can_prove(struct proven *proven)
{
    const struct proof first = proven->proofs[0];
    AUTO_BUFFER struct hermes_buffer borrowed = {0};

    assert_ok(share_prove(&borrowed, proven->sharing->shares[proven->proofs[1].index], first.index, CONTEXT));
    assert_fails(check(proven, &(struct proof){first.index, hermes_buffer_bytes(&borrowed)}, 1), HERMES_ERR_VERIFY,
                 "does not hold");
    assert_fails(check(proven, (struct proof[]){first, first}, 2), HERMES_ERR_INVALID, "distinct");
    assert_fails(check(proven, &(struct proof){0, first.bytes}, 1), HERMES_ERR_INVALID, "distinct");
    assert_int_equal(check(proven, &first, 0), HERMES_ERR_INVALID);
}

TEST(one_share_does_not_count_for_two_members)
{
    for_each_case(assert_only_the_member_can_prove);
}

static void add_to_response(struct proven *proven, size_t position, const mpz_t term)
{
    uint8_t *response = proven->bytes[position].data + BLOCKS * proven->key->params.size;
    size_t size = proven->bytes[position].size - BLOCKS * proven->key->params.size;
    mpz_t z;

    mpz_init(z);
    number_read(z, response, size);
    mpz_add(z, z, term);
    number_write(response, size, z);
    mpz_clear(z);
}

/* Errors that would cancel if the first two proofs had these weights. */
static void assert_no_cancelling(struct proven *proven, mpz_t first_weight, mpz_t second_weight)
{
    mpz_neg(first_weight, first_weight);
    add_to_response(proven, 0, second_weight);
    add_to_response(proven, 1, first_weight);
    assert_int_equal(check_all(proven), HERMES_ERR_VERIFY);

    mpz_neg(first_weight, first_weight);
    mpz_neg(second_weight, second_weight);
    add_to_response(proven, 0, second_weight);
    add_to_response(proven, 1, first_weight);
    assert_ok(check_all(proven));
}

/* With equal weights, and with those of a seed that covers nothing, the right proofs, or a first part of them. */
static void assert_errors_do_not_cancel(struct proven *proven)
{
    AUTO_BUFFER struct hermes_buffer covered = {0};
    uint8_t seed[32];
    mpz_t first, second;

    mpz_init_set_ui(first, 1);
    mpz_init_set_ui(second, 1);
    assert_no_cancelling(proven, first, second);
    for (size_t count = 0; count <= proven->count; count++) {
        if (count > 0) {
            hermes_write_u8(&covered, (uint8_t)proven->proofs[count - 1].index);
            write_bytes(&covered, proven->proofs[count - 1].bytes);
        }
        crypto_generichash(seed, sizeof seed, covered.data, covered.size, NULL, 0);
        hash_128(first, "hermes/2 weight", proven->proofs[0].index, ARRAY_BYTES(seed));
        hash_128(second, "hermes/2 weight", proven->proofs[1].index, ARRAY_BYTES(seed));
        assert_no_cancelling(proven, first, second);
    }
    mpz_clears(first, second, NULL);
}

TEST(two_wrong_proofs_do_not_cancel)
{
    for_each_case(assert_errors_do_not_cancel);
}

/* Proves again with minus one of the three powers, and with the challenge that goes with it. */
static void negate_power(struct proven *proven, size_t position)
{
    const struct test_key *key = proven->key;
    const struct proof proof = proven->proofs[position];
    const struct share *share = proven->sharing->shares[proof.index];
    uint8_t *bytes = proven->bytes[position].data;
    size_t size = key->params.size;
    mpz_t z, c, number;

    mpz_inits(z, c, number, NULL);
    recover_nonce(z, key, share, proof);
    number_read(number, bytes + position % BLOCKS * size, size);
    mpz_sub(number, key->n, number);
    number_write(bytes + position % BLOCKS * size, size, number);
    hash_128(c, "hermes/2 proof", proof.index, HERMES_BYTES(bytes, BLOCKS * size));
    share_number(number, share);
    mpz_addmul(z, c, number);
    number_write(bytes + BLOCKS * size, proof.bytes.size - BLOCKS * size, z);
    mpz_clears(z, c, number, NULL);
}

/* Or a proof could pass alone at the coordinator, and then spoil the certificate. */
static void assert_signs_do_not_count(struct proven *proven)
{
    for (size_t i = 0; i < proven->count; i++) {
        negate_power(proven, i);
        assert_all_hold(proven);
    }
}

TEST(a_factor_of_minus_one_spoils_no_batch)
{
    for_each_case(assert_signs_do_not_count);
}

/* In additive mode with e = 3, A_0 = g^(1/3). With a commitment of 1 the second member's V is g^(-1/3), so without any
 * share one challenge in three has an answer for g. Only with the key is there one for x too. */
static hermes_status check_forgery(const struct test_key *key, bool knows_key)
{
    size_t size = key->params.size;
    size_t response_size = (8 * size + 128 + 1 + 2 + 258 + 7) / 8;
    uint8_t one[KEY_MAX_SIZE] = {0};
    uint8_t proof[PROOF_MAX_SIZE];
    mpz_t g, x, y, c, number;

    mpz_inits(g, x, y, c, number, NULL);
    one[size - 1] = 1;
    public_bases(g, number, key);
    own_base(x, key, 2);
    mpz_set_si(number, -1);
    if (knows_key)
        mpz_neg(number, key->d);
    write_power(proof + 2 * size, key, x, number);
    mpz_setbit(y, 8 * response_size - 8);
    do {
        mpz_add_ui(y, y, 1);
        write_power(proof, key, g, y);
        write_power(proof + size, key, x, y);
        hash_128(c, "hermes/2 proof", 2, HERMES_BYTES(proof, BLOCKS * size));
    } while (mpz_fdiv_q_ui(c, c, 3) != 0);
    mpz_sub(y, y, c);
    number_write(proof + BLOCKS * size, response_size, y);
    mpz_clears(g, x, y, c, number, NULL);
    return proofs_check(key->scheme, &(struct committed){{0x3, 2}, {one, size}}, CONTEXT,
                        &(struct proof){2, {proof, BLOCKS * size + response_size}}, 1);
}

TEST(a_known_fraction_for_the_logarithm_makes_no_proof)
{
    seed_randomness(4);
    AUTO(key_free) struct test_key *key = key_toy(256, 2, 3, SHARING_ADDITIVE, 2);

    assert_ok(check_forgery(key, true));
    assert_fails(check_forgery(key, false), HERMES_ERR_VERIFY, "does not hold");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_proofs_hold_alone_and_together),
        cmocka_unit_test(a_full_batch_holds),
        cmocka_unit_test(the_nonce_is_fresh_and_hides_the_largest_share_of_the_largest_key),
        cmocka_unit_test(an_altered_proof_commitment_index_or_context_fails),
        cmocka_unit_test(one_share_does_not_count_for_two_members),
        cmocka_unit_test(two_wrong_proofs_do_not_cancel),
        cmocka_unit_test(a_factor_of_minus_one_spoils_no_batch),
        cmocka_unit_test(a_known_fraction_for_the_logarithm_makes_no_proof),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
