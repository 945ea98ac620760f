/* The combiner against nodes that lie. A deadline of 0 makes it try one subset a call, so tries can be counted. */
#include <hermes/clock.h>

#include "fixture.h"
#include "seeded.h"

static struct test_key *key;
static struct sharing *sharing;
static struct combiner *combiner;
static uint8_t x[KEY_MAX_SIZE], y[KEY_MAX_SIZE], root[KEY_MAX_SIZE], partial[KEY_MAX_SIZE];

static int end(__attribute__((unused)) void **state)
{
    combiner_free(TAKE(combiner));
    if (sharing)
        sharing_free(TAKE(sharing));
    return 0;
}

static void begin(unsigned threshold, unsigned members)
{
    end(NULL);
    sharing = sharing_split(key, first_members(members), threshold);
    random_input(x, key);
    expected_root(root, key, x);
    memset(y, 0, sizeof y);
    assert_ok(combiner_new(&combiner, key->scheme, x));
}

static struct combiner_reply honest(unsigned index)
{
    return sharing_reply(sharing, index, x, partial);
}

static struct combiner_reply wrong(unsigned index)
{
    struct combiner_reply reply = honest(index);

    random_input(partial, key);
    return reply;
}

static struct combiner_reply suspected(struct combiner_reply reply)
{
    reply.suspect = true;
    return reply;
}

static void add(struct combiner_reply reply)
{
    assert_ok(combiner_add(combiner, &reply));
}

static unsigned tries_until(hermes_status expected)
{
    unsigned tries = 1;
    hermes_status status;

    while ((status = combiner_solve(combiner, y, 0)) == HERMES_ERR_TIMEOUT)
        tries++;
    assert_int_equal(status, expected);
    if (status == HERMES_OK)
        assert_memory_equal(y, root, key->params.size);
    else
        assert_true(sodium_is_zero(y, sizeof y));
    return tries;
}

static node_set blamed(void)
{
    node_set nodes;

    assert_ok(combiner_blame(combiner, &nodes));
    return nodes;
}

static node_set nodes_of(index_set members)
{
    return (node_set)members << 1;
}

TEST(it_counts_down_to_a_result)
{
    node_set nodes;

    begin(3, 5);
    assert_int_equal(combiner_missing(combiner), 2);
    add(honest(4));
    assert_int_equal(combiner_missing(combiner), 2);
    add(honest(2));
    add(honest(2));
    assert_int_equal(combiner_missing(combiner), 1);
    tries_until(HERMES_ERR_NOT_FOUND);
    assert_fails(combiner_blame(combiner, &nodes), HERMES_ERR_INVALID, "before there is a result");
    add(honest(5));
    assert_int_equal(tries_until(HERMES_OK), 1);
    assert_int_equal(combiner_missing(combiner), 0);
    assert_int_equal(combiner_used(combiner), nodes_of(0x1a));

    add(wrong(1));
    add(honest(3));
    assert_int_equal(blamed(), nodes_of(0x1));
    tries_until(HERMES_OK);
}

TEST(any_set_of_liars_is_named_or_gets_no_result)
{
    for (index_set liars = 0; liars <= first_members(6); liars++) {
        begin(3, 6);
        foreach(index, first_members(6)) add(liars & index_bit(index) ? wrong(index) : honest(index));
        if (index_count(liars) > 3) {
            assert_int_equal(tries_until(HERMES_ERR_VERIFY), 20);
            assert_int_equal(combiner_missing(combiner), 1);
        } else {
            tries_until(HERMES_OK);
            assert_int_equal(blamed(), nodes_of(liars));
        }
    }
}

static struct combiner_reply negated(unsigned index)
{
    struct combiner_reply reply = honest(index);
    mpz_t value;

    mpz_init(value);
    number_read(value, partial, key->params.size);
    mpz_sub(value, key->n, value);
    number_write(partial, key->params.size, value);
    mpz_clear(value);
    return reply;
}

/* The sign cancels under an even weight, so such a partial can be right with one partner and wrong with another. */
TEST(a_negated_partial_frames_nobody)
{
    const unsigned members = 5;

    for (unsigned liar = 1; liar <= members; liar++) {
        for (unsigned first = 0; first < members; first++) {
            begin(3, members);
            for (unsigned i = 0; i < members; i++) {
                unsigned index = 1 + (first + i) % members;
                add(index == liar ? negated(index) : honest(index));
            }
            tries_until(HERMES_OK);
            assert_int_equal(blamed() & ~nodes_of(index_bit(liar)), 0);
        }
    }
}

TEST(no_subset_is_tried_twice)
{
    begin(3, 7);
    add(wrong(1));
    add(suspected(wrong(2)));
    for (unsigned index = 3; index <= 7; index++) {
        add(index % 2 ? wrong(index) : suspected(wrong(index)));
        assert_int_equal(tries_until(HERMES_ERR_VERIFY), (index - 1) * (index - 2) / 2);
    }
}

TEST(one_liar_costs_at_most_a_threshold_of_extra_tries)
{
    foreach(liar, first_members(16))
    {
        begin(8, 16);
        foreach(index, first_members(16)) add(index == liar ? wrong(index) : honest(index));
        assert_in_range(tries_until(HERMES_OK), 1, 9);
    }
}

TEST(suspects_go_last_but_still_count)
{
    begin(3, 6);
    foreach(index, first_members(6)) add(index % 2 ? suspected(wrong(index)) : honest(index));
    assert_int_equal(tries_until(HERMES_OK), 1);

    begin(2, 3);
    add(suspected(honest(1)));
    add(wrong(2));
    add(honest(3));
    assert_int_equal(tries_until(HERMES_OK), 3);
    assert_int_equal(blamed(), nodes_of(0x2));
}

TEST(epochs_do_not_combine_even_under_one_label)
{
    begin(2, 3);
    AUTO(sharing_free) struct sharing *next = sharing_reshare(sharing, first_members(3), 2);

    add(honest(1));
    add(sharing_reply(next, 2, x, partial));
    tries_until(HERMES_ERR_NOT_FOUND);

    struct combiner_reply relabelled = sharing_reply(next, 3, x, partial);
    memcpy(relabelled.sharing, sharing->label, SHARING_LABEL_SIZE);
    add(relabelled);
    tries_until(HERMES_ERR_VERIFY);

    add(sharing_reply(next, 1, x, partial));
    tries_until(HERMES_OK);
    assert_int_equal(blamed(), 0);
}

TEST(a_false_index_or_threshold_displaces_nobody)
{
    begin(3, 5);
    struct combiner_reply reply = honest(1);
    reply.index = 3;
    add(reply);
    reply = honest(2);
    reply.threshold = 2;
    add(reply);
    add(honest(3));
    add(honest(4));
    tries_until(HERMES_ERR_VERIFY);
    add(honest(5));
    tries_until(HERMES_OK);
    assert_int_equal(combiner_used(combiner), nodes_of(0x1c));
    assert_int_equal(blamed(), nodes_of(0x3));
}

TEST(liars_cannot_use_up_the_time_with_a_sharing_of_their_own)
{
    begin(2, INDEX_MAX);
    for (unsigned node = 2; node < COMBINER_NODES; node++) {
        struct combiner_reply reply = wrong(1 + node % INDEX_MAX);
        reply.node = node;
        reply.threshold = 16;
        reply.sharing[0] ^= 1;
        add(reply);
    }
    assert_fails(combiner_solve(combiner, y, hermes_now_ms() + 5), HERMES_ERR_TIMEOUT, "time ran out");
    add(suspected(honest(1)));
    add(honest(2));
    assert_int_equal(tries_until(HERMES_OK), 1);
}

TEST(all_nodes_may_share_one_bucket)
{
    begin(2, INDEX_MAX);
    for (unsigned node = 0; node < COMBINER_NODES; node++) {
        struct combiner_reply reply = wrong(1 + node % INDEX_MAX);
        reply.node = node;
        add(reply);
    }
    assert_int_equal(tries_until(HERMES_ERR_VERIFY), 64 * 63 / 2);
}

TEST(a_partial_without_an_inverse_is_just_wrong)
{
    foreach(liar, first_members(2))
    {
        begin(2, 3);
        foreach(index, first_members(3))
        {
            struct combiner_reply reply = honest(index);
            if (index == liar) {
                memset(partial, 0, sizeof partial);
                memcpy(partial + key->params.size - key->primes[0].size, key->primes[0].data, key->primes[0].size);
            }
            add(reply);
        }
        tries_until(HERMES_OK);
        assert_int_equal(blamed(), nodes_of(index_bit(liar)));
    }
}

#define assert_refused(change, status, text)                        \
    do {                                                            \
        struct combiner_reply reply = honest(1);                    \
        reply.change;                                               \
        assert_fails(combiner_add(combiner, &reply), status, text); \
    } while (0)

TEST(replies_that_cannot_be_partials_are_refused)
{
    static const uint8_t zero[KEY_MAX_SIZE];
    struct combiner *other;

    assert_fails(combiner_new(&other, key->scheme, zero), HERMES_ERR_INVALID, "above 0");
    begin(2, 3);
    assert_refused(node = COMBINER_NODES, HERMES_ERR_INVALID, "node tag");
    assert_refused(index = 0, HERMES_ERR_MALFORMED, "index");
    assert_refused(index = INDEX_MAX + 1, HERMES_ERR_MALFORMED, "index");
    assert_refused(threshold = 1, HERMES_ERR_MALFORMED, "threshold");
    assert_refused(threshold = INDEX_MAX + 1, HERMES_ERR_MALFORMED, "threshold");
    assert_refused(value.size--, HERMES_ERR_MALFORMED, "not a number modulo");
    assert_refused(value.data = zero, HERMES_ERR_MALFORMED, "not a number modulo");
    assert_refused(value.data = key->params.modulus, HERMES_ERR_MALFORMED, "not a number modulo");
    for (unsigned i = 0; i < COMBINER_REPLIES_PER_NODE; i++) {
        struct combiner_reply scattered = honest(1);
        scattered.sharing[i] ^= 1;
        add(scattered);
    }
    assert_refused(sharing[9] ^= 1, HERMES_ERR_LIMIT, "more than 4 sharings");
    add(honest(2));
    add(honest(3));
    tries_until(HERMES_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_counts_down_to_a_result),
        cmocka_unit_test(any_set_of_liars_is_named_or_gets_no_result),
        cmocka_unit_test(a_negated_partial_frames_nobody),
        cmocka_unit_test(no_subset_is_tried_twice),
        cmocka_unit_test(one_liar_costs_at_most_a_threshold_of_extra_tries),
        cmocka_unit_test(suspects_go_last_but_still_count),
        cmocka_unit_test(epochs_do_not_combine_even_under_one_label),
        cmocka_unit_test(a_false_index_or_threshold_displaces_nobody),
        cmocka_unit_test(liars_cannot_use_up_the_time_with_a_sharing_of_their_own),
        cmocka_unit_test(all_nodes_may_share_one_bucket),
        cmocka_unit_test(a_partial_without_an_inverse_is_just_wrong),
        cmocka_unit_test(replies_that_cannot_be_partials_are_refused),
    };

    seed_randomness(1);
    key = key_toy(256, 2, 65537, SHARING_THRESHOLD, INDEX_MAX);
    int failures = cmocka_run_group_tests(tests, NULL, end);
    key_free(key);
    return failures;
}
