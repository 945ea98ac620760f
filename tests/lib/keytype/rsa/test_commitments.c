/* Shares and sub-shares against their commitments, and those against the formulas of docs/threshold-rsa.md. */
#include <sodium.h>

#include "fixture.h"
#include "seeded.h"

/* One reshare of a toy key. */
struct change {
    size_t bits;
    uint64_t e;
    enum sharing_mode mode;
    unsigned limit;
    struct sharing_shape from, to;
};

static const struct change changes[] = {
    {256, 65537, SHARING_THRESHOLD, 16, {0x7, 2}, {0x7, 2}},
    {257, 65537, SHARING_THRESHOLD, 16, {0x7, 2}, {0x8036, 4}},
    {319, 3, SHARING_THRESHOLD, 16, {0x1f, 3}, {0xc0, 2}},
    {200, 15, SHARING_THRESHOLD, 32, {0xe0000001, 3}, {0x90010003, 3}},
    {128, UINT64_MAX, SHARING_THRESHOLD, 2, {0x3, 2}, {0x3, 2}},
    {256, 65537, SHARING_ADDITIVE, 16, {0x3, 2}, {0x16, 3}},
    {263, 3, SHARING_ADDITIVE, 32, {0x80000105, 4}, {0xc0000000, 2}},
};

struct reshare {
    struct test_key *key;
    struct sharing *old;
    struct committed parent;
    struct test_dealing *dealing;
    struct sharing *next;
};

/* Takes the key. */
static struct reshare reshare_of(struct test_key *key, struct sharing_shape from, struct sharing_shape to)
{
    struct reshare reshare = {.key = key};

    key->commits = true;
    reshare.old = sharing_split(key, from.members, from.threshold);
    reshare.parent = sharing_committed(reshare.old);
    reshare.dealing = dealing_make(reshare.old, random_subset(from.members, from.threshold), to);
    reshare.next = dealing_finish(reshare.dealing);
    return reshare;
}

static void reshare_free(struct reshare *reshare)
{
    sharing_free(reshare->next);
    dealing_free(reshare->dealing);
    sharing_free(reshare->old);
    key_free(reshare->key);
}

static void for_each_change(void (*check)(const struct reshare *reshare))
{
    seed_randomness(1);
    for (const struct change *change = changes; change < changes + COUNT_OF(changes); change++) {
        struct test_key *key = key_toy(change->bits, 2, change->e, change->mode, change->limit);
        struct reshare reshare = reshare_of(key, change->from, change->to);
        check(&reshare);
        reshare_free(&reshare);
    }
}

static hermes_status check_member(const struct sharing *sharing, unsigned index)
{
    const struct committed committed = sharing_committed(sharing);

    return share_check(sharing->shares[index], index, &committed);
}

static bool is_wrong(const struct reshare *reshare, struct subshare subshare)
{
    bool wrong;

    assert_ok(subshare_judge(&wrong, reshare->key->scheme, &subshare));
    return wrong;
}

static void assert_nobody_is_blamed(const struct reshare *reshare)
{
    FOR_EACH_INDEX (index, reshare->old->shape.members)
        assert_ok(check_member(reshare->old, index));
    FOR_EACH_INDEX (index, reshare->next->shape.members) {
        assert_ok(check_member(reshare->next, index));
        FOR_EACH_INDEX (dealer, reshare->dealing->dealers)
            assert_false(is_wrong(reshare, dealing_subshare(reshare->dealing, &reshare->parent, dealer, index)));
    }
}

TEST(right_shares_and_subshares_fit)
{
    for_each_change(assert_nobody_is_blamed);
}

TEST(they_go_on_fitting_through_random_changes)
{
    seed_randomness(2);
    for (enum sharing_mode mode = SHARING_THRESHOLD; mode <= SHARING_ADDITIVE; mode++) {
        struct reshare reshare = reshare_of(key_toy(131, 3, 17, mode, 8), changes[5].from, changes[5].to);
        for (unsigned epoch = 0; epoch < 20; epoch++) {
            unsigned count = 2 + randombytes_uniform(5);
            struct sharing_shape to = {random_subset(first_members(8), count),
                                       mode == SHARING_ADDITIVE ? count : 2 + randombytes_uniform(count - 1)};
            sharing_free(reshare.old);
            dealing_free(reshare.dealing);
            reshare.old = reshare.next;
            reshare.parent = sharing_committed(reshare.old);
            reshare.dealing =
                dealing_make(reshare.old, random_subset(reshare.old->shape.members, reshare.old->shape.threshold), to);
            reshare.next = dealing_finish(reshare.dealing);
            assert_nobody_is_blamed(&reshare);
        }
        reshare_free(&reshare);
    }
}

/* The highest indices give the largest weights, of both signs, and the largest powers of an index. */
TEST(the_largest_weights_and_threshold_fit)
{
    seed_randomness(3);
    struct reshare reshare = reshare_of(key_toy(128, 2, 3, SHARING_THRESHOLD, INDEX_MAX),
                                        (struct sharing_shape){0xffff0000, 16}, (struct sharing_shape){UINT32_MAX, 32});

    assert_ok(check_member(reshare.next, 1));
    assert_ok(check_member(reshare.next, INDEX_MAX));
    FOR_EACH_INDEX (dealer, reshare.dealing->dealers)
        assert_false(is_wrong(&reshare, dealing_subshare(reshare.dealing, &reshare.parent, dealer, INDEX_MAX)));
    reshare_free(&reshare);
}

TEST(the_longest_subshares_are_judged_whole)
{
    const struct sharing_shape top_two = {0xc0000000, 2};

    seed_randomness(4);
    struct reshare reshare = reshare_of(key_load("rsa-8192", SHARING_THRESHOLD, INDEX_MAX), top_two, top_two);
    struct subshare subshare = dealing_subshare(reshare.dealing, &reshare.parent, INDEX_MAX, INDEX_MAX);

    assert_in_range(subshare.value.size, KEY_MAX_SIZE, SUBSHARE_MAX_SIZE);
    assert_false(is_wrong(&reshare, subshare));
    reshare.dealing->subshares[INDEX_MAX][INDEX_MAX].data[0] ^= 0x80;
    assert_true(is_wrong(&reshare, subshare));
    reshare_free(&reshare);
}

/* V_i as the manual has it, from a constant and the blocks raised to `scale`. */
static void evaluate(mpz_t out, const struct test_key *key, const mpz_t constant, struct committed committed,
                     const mpz_t scale, unsigned index)
{
    bool additive = key->params.mode == SHARING_ADDITIVE;
    unsigned place = index_count(committed.shape.members & first_members(index));
    bool own_block = additive && place < committed.shape.threshold;
    mpz_t term, exponent;

    mpz_inits(term, exponent, NULL);
    mpz_set_si(exponent, !additive ? 1 : own_block ? 0 : -1);
    mpz_powm(out, constant, exponent, key->n);
    for (unsigned c = 1; c < committed.shape.threshold; c++) {
        number_read(term, committed.commitments.data + (c - 1) * key->params.size, key->params.size);
        mpz_ui_pow_ui(exponent, additive ? !own_block || c == place : index, c);
        mpz_mul(exponent, exponent, scale);
        mpz_powm(term, term, exponent, key->n);
        mpz_mul(out, out, term);
        mpz_mod(out, out, key->n);
    }
    mpz_clears(term, exponent, NULL);
}

static void weight_of(mpz_t weight, const struct test_key *key, unsigned dealer, index_set dealers)
{
    delta_of(weight, key);
    if (key->params.mode == SHARING_ADDITIVE) {
        mpz_set_si(weight, index_after(dealers, dealer) ? 1 : -1);
        return;
    }
    FOR_EACH_INDEX (m, dealers & ~index_bit(dealer)) {
        mpz_mul_si(weight, weight, m > dealer ? (long)m : -(long)m);
        mpz_divexact_ui(weight, weight, m > dealer ? m - dealer : dealer - m);
    }
}

static void read_signed(mpz_t out, struct hermes_bytes bytes)
{
    number_read(out, bytes.data, bytes.size);
    if (bytes.data[0] & 0x80) {
        mpz_neg(out, out);
        mpz_fdiv_r_2exp(out, out, 8 * bytes.size);
        mpz_neg(out, out);
    }
}

static void assert_formulas_hold(const struct reshare *reshare)
{
    const struct test_key *key = reshare->key;
    mpz_t g, secret_power, one, delta, weight, expected, actual;

    mpz_inits(g, secret_power, one, delta, weight, expected, actual, NULL);
    mpz_set_ui(one, 1);
    public_bases(g, secret_power, key);
    delta_of(delta, key);
    FOR_EACH_INDEX (index, reshare->next->shape.members) {
        evaluate(expected, key, secret_power, sharing_committed(reshare->next), one, index);
        share_number(actual, reshare->next->shares[index]);
        mpz_powm(actual, g, actual, key->n);
        assert_int_equal(mpz_cmp(actual, expected), 0);

        FOR_EACH_INDEX (dealer, reshare->dealing->dealers) {
            struct subshare subshare = dealing_subshare(reshare->dealing, &reshare->parent, dealer, index);
            evaluate(expected, key, secret_power, reshare->parent, one, dealer);
            weight_of(weight, key, dealer, subshare.dealers);
            mpz_powm(expected, expected, weight, key->n);
            evaluate(expected, key, expected, subshare.dealt, delta, index);
            read_signed(actual, subshare.value);
            mpz_powm(actual, g, actual, key->n);
            assert_int_equal(mpz_cmp(actual, expected), 0);
        }
    }
    mpz_clears(g, secret_power, one, delta, weight, expected, actual, NULL);
}

TEST(commitments_are_the_documented_powers)
{
    for_each_change(assert_formulas_hold);
}

/* In additive mode only the highest member depends on every block. */
static unsigned last_member(const struct sharing *sharing)
{
    return INDEX_MAX - (unsigned)__builtin_clz(sharing->shape.members);
}

static void assert_altered_shares_fail(const struct reshare *reshare)
{
    const struct sharing *next = reshare->next;
    const struct committed committed = sharing_committed(next);
    unsigned last = last_member(next);
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

    share_encode(&encoded, next->shares[last]);
    for (size_t at = 1; at < encoded.size; at++) {
        struct share *altered;
        encoded.data[at] ^= 1 << at % 8;
        assert_ok(share_decode(&altered, reshare->key->scheme, next->shape.threshold, hermes_buffer_bytes(&encoded)));
        assert_fails(share_check(altered, last, &committed), HERMES_ERR_VERIFY, "does not fit");
        share_release(altered);
        encoded.data[at] ^= 1 << at % 8;
    }
    for (unsigned index = 0; index <= INDEX_MAX + 1; index++)
        assert_int_equal(share_check(next->shares[last], index, &committed),
                         index == last ? HERMES_OK : HERMES_ERR_VERIFY);
    for (size_t at = 0; at < next->commitments.size; at += 7) {
        next->commitments.data[at] ^= 1;
        assert_int_equal(check_member(next, last), HERMES_ERR_VERIFY);
        next->commitments.data[at] ^= 1;
    }
    FOR_EACH_INDEX (index, next->shape.members & reshare->old->shape.members)
        assert_int_equal(share_check(reshare->old->shares[index], index, &committed), HERMES_ERR_VERIFY);
}

TEST(an_altered_share_index_or_commitment_does_not_fit)
{
    for_each_change(assert_altered_shares_fail);
}

static void assert_altered_subshares_are_wrong(const struct reshare *reshare)
{
    const struct test_dealing *dealing = reshare->dealing;
    unsigned dealer = index_after(dealing->dealers, 0), receiver = last_member(reshare->next);
    const struct subshare right = dealing_subshare(dealing, &reshare->parent, dealer, receiver);
    const struct hermes_buffer *parts[] = {&dealing->subshares[dealer][receiver], &dealing->commitments[dealer]};
    struct subshare altered[] = {right, right, right, right, right};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (size_t at = 0; at < parts[i]->size; at += 3) {
            parts[i]->data[at] ^= 0x80 >> at % 8;
            assert_true(is_wrong(reshare, right));
            parts[i]->data[at] ^= 0x80 >> at % 8;
        }
    altered[0].dealer = index_after(dealing->dealers, dealer);
    altered[1].receiver = index_after(dealing->target.members, 0);
    altered[2].value.size--;
    altered[3].value.size = 0;
    altered[4].dealt.commitments.size -= reshare->key->params.size;
    for (size_t i = 0; i < COUNT_OF(altered); i++)
        assert_true(is_wrong(reshare, altered[i]));
    assert_false(is_wrong(reshare, right));
}

TEST(an_altered_subshare_or_dealing_is_wrong)
{
    for_each_change(assert_altered_subshares_are_wrong);
}

/* The dealing is right in all but the share that it starts from, which is of another sharing of the same key. */
static void assert_a_stale_dealer_is_named(const struct reshare *reshare)
{
    struct sharing_shape shape = reshare->old->shape;
    AUTO(sharing_free) struct sharing *stale = sharing_split(reshare->key, shape.members, shape.threshold);
    AUTO(dealing_free)
    struct test_dealing *dealing = dealing_make(stale, reshare->dealing->dealers, reshare->next->shape);

    FOR_EACH_INDEX (dealer, dealing->dealers)
        assert_true(is_wrong(reshare, dealing_subshare(dealing, &reshare->parent, dealer, last_member(reshare->next))));
}

TEST(a_dealer_without_its_share_is_named)
{
    for_each_change(assert_a_stale_dealer_is_named);
}

static void negate_first_block(const struct hermes_buffer *commitments, const struct test_key *key)
{
    mpz_t value;

    mpz_init(value);
    number_read(value, commitments->data, key->params.size);
    mpz_sub(value, key->n, value);
    number_write(commitments->data, key->params.size, value);
    mpz_clear(value);
}

static void assert_signs_do_not_count(const struct reshare *reshare)
{
    negate_first_block(&reshare->old->commitments, reshare->key);
    negate_first_block(&reshare->next->commitments, reshare->key);
    assert_nobody_is_blamed(reshare);
    FOR_EACH_INDEX (dealer, reshare->dealing->dealers)
        negate_first_block(&reshare->dealing->commitments[dealer], reshare->key);
    assert_nobody_is_blamed(reshare);
}

TEST(a_factor_of_minus_one_blames_nobody)
{
    for_each_change(assert_signs_do_not_count);
}

TEST(malformed_commitments_are_refused_and_a_malformed_parent_blames_nobody)
{
    seed_randomness(5);
    struct reshare reshare = reshare_of(key_toy(256, 2, 65537, SHARING_THRESHOLD, 16), changes[0].from, changes[0].to);
    const struct key_params *params = &reshare.key->params;
    const struct scheme *scheme = reshare.key->scheme;
    static const uint8_t zeros[KEY_MAX_SIZE];
    const struct hermes_bytes right = reshare.parent.commitments;
    const struct hermes_bytes malformed[] = {
        {zeros, params->size}, {params->modulus, params->size}, {right.data, right.size - 1}, {right.data, 0}};

    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        const struct committed bad = {reshare.parent.shape, malformed[i]};
        const struct hermes_bytes dealt[] = {right, malformed[i]};
        struct subshare subshare = dealing_subshare(reshare.dealing, &bad, index_after(reshare.dealing->dealers, 0), 1);
        AUTO_BUFFER struct hermes_buffer combined = {0};

        assert_fails(share_check(reshare.old->shares[1], 1, &bad), HERMES_ERR_VERIFY, i < 2 ? "range" : "length");
        assert_int_equal(commitments_combine(&combined, scheme, bad.shape, dealt, 2), HERMES_ERR_VERIFY);
        assert_int_equal(subshare_judge(&(bool){false}, scheme, &subshare), HERMES_ERR_VERIFY);
    }
    reshare_free(&reshare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_shares_and_subshares_fit),
        cmocka_unit_test(they_go_on_fitting_through_random_changes),
        cmocka_unit_test(the_largest_weights_and_threshold_fit),
        cmocka_unit_test(the_longest_subshares_are_judged_whole),
        cmocka_unit_test(commitments_are_the_documented_powers),
        cmocka_unit_test(an_altered_share_index_or_commitment_does_not_fit),
        cmocka_unit_test(an_altered_subshare_or_dealing_is_wrong),
        cmocka_unit_test(a_dealer_without_its_share_is_named),
        cmocka_unit_test(a_factor_of_minus_one_blames_nobody),
        cmocka_unit_test(malformed_commitments_are_refused_and_a_malformed_parent_blames_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
