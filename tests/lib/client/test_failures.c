/* Nodes that are down, refuse or lie. world_sign checks that no wrong result ever comes out. */
#include "world.h"

TEST(too_few_nodes_fail_at_once_and_work_again_on_their_return)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_sign_times(10);
    world_set(N(1) | N(3), DOWN);

    uint64_t start_us = world.now_us;
    assert_fails(world_sign(), HERMES_ERR_UNREACHABLE,
                 "key web needs 2 of 3 nodes: n1, n3: connection refused; n2: answered for epoch 0");
    assert_in_range(world.now_us - start_us, 0, 50000);

    world_set(N(3), HONEST);
    assert_ok(world_sign());
}

TEST(refusals_that_arrive_at_different_times_do_not_hold_up_the_failure)
{
    world_start(3, 5, SHARING_THRESHOLD);
    world_set(EVERYBODY, DOWN);
    for (unsigned step_ms = 1; step_ms <= 32; step_ms *= 2) {
        uint64_t start_us = world.now_us;

        foreach(index, first_members(5)) world.nodes[index].refusal_ms = (3 + index) * step_ms;
        assert_fails(world_sign(), HERMES_ERR_UNREACHABLE, "n1, n2, n3, n4, n5: connection refused");
        assert_in_range((world.now_us - start_us) / 1000, 0, 50 + 3 * world.nodes[5].refusal_ms);
    }
}

TEST(silence_fails_at_the_deadline_and_each_cause_is_named)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_set(N(1), FROZEN);
    world_set(N(2), DOWN);

    uint64_t start_us = world.now_us;
    assert_fails(world_sign(), HERMES_ERR_TIMEOUT, "n1: no answer in 2000 ms; n2: connection refused");
    assert_int_equal(world.now_us - start_us, DEADLINE_DEFAULT_MS * 1000);
    assert_in_range(world.nodes[2].dials, 1, 20);

    world_set(N(1), HONEST);
    assert_ok(world_sign());
}

static void bring_back_n1(void)
{
    if (world.nodes[1].dials > 1)
        world_set(N(1), HONEST);
}

TEST(a_node_that_returns_during_the_operation_is_used)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_set(N(1) | N(2), DOWN);
    world.on_wait = bring_back_n1;
    assert_ok(world_sign());
}

TEST(one_refusal_ends_nothing_and_many_give_the_reason)
{
    world_start(2, 3, SHARING_THRESHOLD);
    for (enum manner manner = GARBLED; manner <= OVERLOADED; manner++) {
        world_set(N(1), manner);
        world_sign_times(30);
    }
    world_set(EVERYBODY, OVERLOADED);
    assert_fails(world_sign(), HERMES_ERR_BUSY, "n1, n2, n3: the node is overloaded");
    world_set(EVERYBODY, DENYING);
    assert_fails(world_sign(), HERMES_ERR_DENIED, "n1, n2, n3: this client is not granted");
    world_set(EVERYBODY, HONEST);
    assert_ok(world_sign());
}

TEST(a_wrong_node_is_routed_around_and_named_once)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_set(N(2), WRONG);
    world_sign_times(500);
    assert_int_equal(world.nodes[2].requests, 1);
    assert_int_equal(world.notices, 1);
    assert_string_equal(
        world.notice,
        "key web: node n2 (127.0.0.1:7002) is suspected of a wrong partial; the other nodes gave the result");

    world_set(N(2), HONEST);
    world_pass_ms(31000);
    world_sign_times(100);
    assert_in_range(world.nodes[2].requests, 40, 90);
}

TEST(any_number_of_wrong_nodes_is_survived_while_a_threshold_is_honest)
{
    world_start(4, 10, SHARING_THRESHOLD);
    for (unsigned i = 0; i < 30; i++) {
        world_set(EVERYBODY, WRONG);
        world_set(random_subset(EVERYBODY, 4), HONEST);
        assert_ok(world_sign());
    }
}

/* n1 stalls a refresh that has reached only n2, and would have the client ask n2 for nothing but that sharing. */
TEST(a_false_floor_does_not_divide_the_honest_nodes)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_prepare(NULL);
    world.nodes[3].pending = NULL;
    world_set(N(1), HASTY);
    for (unsigned i = 0; i < 30; i++) {
        world_restart_client();
        assert_in_range(world_sign_times(1), 0, 10 * LATENCY_MS);
    }
}

TEST(nodes_that_outbid_each_others_floors_do_not_hold_up_the_rest)
{
    world_start(3, 10, SHARING_THRESHOLD);
    for (unsigned i = 0; i < 30; i++) {
        world_set(EVERYBODY, RESTLESS);
        world_set(random_subset(EVERYBODY, 3), HONEST);
        world_restart_client();
        assert_in_range(world_sign_times(1), 0, 20 * LATENCY_MS);
    }
}

TEST(a_false_threshold_does_not_make_the_client_ask_one_node_at_a_time)
{
    world_start(9, 10, SHARING_THRESHOLD);
    world_set(N(1), INVENTIVE);
    world.nodes[1].latency_ms = 1;
    world_set(EVERYBODY & ~N(1), DOWN);
    assert_int_not_equal(world_sign(), HERMES_OK);
    world_set(EVERYBODY & ~N(1), HONEST);
    assert_in_range(world_sign_times(1), 0, DIAL_MS + 2 * LATENCY_MS);
}

TEST(a_node_that_invents_a_sharing_is_left_out)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_set(N(1), INVENTIVE);
    world.nodes[1].latency_ms = 1;
    world_sign_times(100);
    assert_in_range(world.nodes[1].requests, 1, 2);
}

TEST(a_wrong_partial_that_cannot_be_done_without_gives_no_result)
{
    world_start(3, 3, SHARING_ADDITIVE);
    world_set(N(2), WRONG);
    assert_fails(world_sign(), HERMES_ERR_VERIFY, "a node sent a wrong partial, and too few others are left");
}

TEST(an_impossible_operation_reaches_no_node)
{
    uint8_t block[KEY_MAX_SIZE];
    struct operation operation = {.kind = OPERATION_PKCS1, .hash = HASH_SHA256, .data = {block, 31}};

    world_start(2, 3, SHARING_THRESHOLD);
    memset(block, 0xff, sizeof block);
    assert_int_equal(client_sign(world.key, &operation, block, NULL), HERMES_ERR_INVALID);
    assert_int_equal(client_decrypt(world.key, HERMES_BYTES(block, world.rsa->params.size), block, NULL),
                     HERMES_ERR_INVALID);
    assert_int_equal(world_dials(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(too_few_nodes_fail_at_once_and_work_again_on_their_return),
        WORLD_TEST(refusals_that_arrive_at_different_times_do_not_hold_up_the_failure),
        WORLD_TEST(silence_fails_at_the_deadline_and_each_cause_is_named),
        WORLD_TEST(a_node_that_returns_during_the_operation_is_used),
        WORLD_TEST(one_refusal_ends_nothing_and_many_give_the_reason),
        WORLD_TEST(a_wrong_node_is_routed_around_and_named_once),
        WORLD_TEST(any_number_of_wrong_nodes_is_survived_while_a_threshold_is_honest),
        WORLD_TEST(a_false_floor_does_not_divide_the_honest_nodes),
        WORLD_TEST(nodes_that_outbid_each_others_floors_do_not_hold_up_the_rest),
        WORLD_TEST(a_false_threshold_does_not_make_the_client_ask_one_node_at_a_time),
        WORLD_TEST(a_node_that_invents_a_sharing_is_left_out),
        WORLD_TEST(a_wrong_partial_that_cannot_be_done_without_gives_no_result),
        WORLD_TEST(an_impossible_operation_reaches_no_node),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
