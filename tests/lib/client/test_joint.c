/* A key whose signers are named first, and work together. A run takes two latencies. */
#include <sodium.h>

#include "world.h"

enum {
    RUN_MS = 2 * LATENCY_MS,
    TRIAL_MS = 250,
};

static void warm_up(unsigned threshold, unsigned members)
{
    world_start_joint(threshold, members);
    for (unsigned i = 0; i < 50; i++, world_pass_ms(50))
        world_sign_times(1);
    world_reset_counts();
}

TEST(each_signature_takes_one_run_and_the_load_is_spread)
{
    world_start_joint(3, 10);
    assert_int_equal(world_sign_times(1), DIAL_MS + RUN_MS);
    assert_int_equal(world_dials(), 5);
    assert_int_equal(world.runs, 1);
    world_end(NULL);

    warm_up(2, 5);
    assert_int_equal(world_sign_times(500), RUN_MS);
    assert_int_equal(world.runs, 500);
    assert_int_equal(world_dials() + world_queries(), 0);
    foreach(index, first_members(5)) assert_in_range(world.nodes[index].requests, 150, 250);
}

TEST(any_threshold_of_live_nodes_signs)
{
    warm_up(3, 5);
    for (unsigned i = 0; i < 200; i++, world_pass_ms(randombytes_uniform(3000))) {
        index_set faulty = random_subset(first_members(5), 2);

        world_set(EVERYBODY, HONEST);
        foreach(index, faulty) world_set(N(index), (enum manner)randombytes_uniform(STUCK + 1));
        if (i % 4 == 0)
            world_restart_client();
        assert_in_range(world_sign_times(3), 0, 1600);
    }
}

TEST(a_frozen_node_delays_one_operation_and_is_used_again_on_its_return)
{
    unsigned delayed = 0;

    warm_up(2, 3);
    world_set(N(2), FROZEN);
    for (unsigned i = 0; i < 2000; i++) {
        uint64_t took_ms = world_sign_times(1);

        assert_in_range(took_ms, RUN_MS, 6 * RUN_MS);
        delayed += took_ms > RUN_MS;
    }
    assert_int_equal(delayed, 1);

    world_set(N(2), HONEST);
    world_sign_times(600);
    world_reset_counts();
    world_sign_times(300);
    assert_in_range(world.nodes[2].requests, 150, 250);
}

TEST(a_liar_seldom_spoils_a_run_and_cannot_frame_the_others)
{
    static const enum manner LIES[] = {WRONG, HASTY, RESTLESS, INVENTIVE, STUCK};

    for (size_t i = 0; i < COUNT_OF(LIES); i++) {
        warm_up(2, 3);
        world_set(N(1), LIES[i]);
        assert_in_range(world_sign_times(1000), 0, 10 * RUN_MS);
        assert_in_range(world.runs, 1001, 1020);
        world_end(NULL);
    }
    world_start_joint(2, 3);
}

TEST(a_liar_cannot_set_honest_nodes_against_each_other)
{
    for (unsigned members = 4; members <= 5; members++) {
        warm_up(3, members);
        world.nodes[1].snubs = world.nodes[5].snubs = true;
        for (unsigned i = 0; i < 100; i++, world_pass_ms(6000))
            assert_in_range(world_sign_times(1), 0, 11 * RUN_MS);
        world_end(NULL);
    }
    world_start_joint(2, 3);
}

TEST(a_node_that_drags_out_its_runs_little_by_little_is_avoided)
{
    uint64_t total_ms = 0;

    warm_up(2, 3);
    for (unsigned i = 0; i < 2000; i++) {
        world.nodes[1].work_us = 200 * i;
        total_ms += world_sign_times(1);
    }
    assert_in_range(total_ms / 2000, RUN_MS, 2 * RUN_MS);
}

TEST(nodes_that_cannot_reach_each_other_are_not_named_together)
{
    warm_up(2, 3);
    world.nodes[1].cut_from = N(2) | N(3);
    assert_in_range(world_sign_times(400), 0, 10 * RUN_MS);
    assert_in_range(world.runs, 401, 404);
}

TEST(if_none_can_then_operations_soon_fail_at_once_and_later_work_again)
{
    uint64_t blocked_us = 0;

    warm_up(2, 3);
    foreach(index, first_members(3)) world.nodes[index].cut_from = EVERYBODY;
    assert_fails(world_sign(), HERMES_ERR_TIMEOUT, "waits for n");
    for (unsigned i = 0; i < 100; i++, world_pass_ms(200)) {
        uint64_t start_us = world.now_us;

        assert_fails(world_sign(), HERMES_ERR_TIMEOUT, "can they reach each other?");
        blocked_us += world.now_us - start_us;
    }
    assert_in_range(blocked_us / 1000, TRIAL_MS, 20000 / 7);
    foreach(index, first_members(3)) world.nodes[index].cut_from = 0;
    world_pass_ms(2250);
    world_sign_times(10);
}

TEST(too_few_nodes_fail_with_their_causes)
{
    warm_up(2, 3);
    world_set(N(1) | N(3), DOWN);
    uint64_t start_us = world.now_us;
    assert_fails(world_sign(), HERMES_ERR_UNREACHABLE, "key web needs 2 of 3 nodes: n1, n3: connection refused");
    assert_in_range(world.now_us - start_us, 0, 100000);

    world_set(EVERYBODY, DENYING);
    world_pass_ms(1000);
    assert_fails(world_sign(), HERMES_ERR_DENIED, "this client is not granted");
    world_set(EVERYBODY, HONEST);
    world_set(N(1) | N(2), WRONG);
    assert_fails(world_sign(), HERMES_ERR_VERIFY, "n1, n2, n3: was in a run that gave no signature");
    world_set(EVERYBODY, HONEST);
    world_sign_times(10);
}

TEST(a_silent_cluster_holds_up_one_operation)
{
    warm_up(2, 3);
    world_set(N(1) | N(2), FROZEN);
    assert_fails(world_sign(), HERMES_ERR_TIMEOUT, "no answer in 2000 ms");

    uint64_t start_us = world.now_us;
    for (unsigned i = 0; i < 50; i++)
        assert_fails(world_sign(), HERMES_ERR_TIMEOUT, "no answer for");
    assert_in_range((world.now_us - start_us) / 1000, 0, TRIAL_MS + 2 * RUN_MS);
    world_set(EVERYBODY, HONEST);
    world_pass_ms(2000);
    world_sign_times(10);
}

TEST(signing_works_whichever_nodes_have_committed)
{
    warm_up(3, 5);
    world_sign_whoever_committed(12 * RUN_MS);
}

TEST(signing_works_at_each_step_from_2_of_3_to_3_of_5_and_back)
{
    warm_up(2, 3);
    world_sign_while_reshaping(50 * RUN_MS);
}

TEST(the_old_members_sign_while_a_change_waits_for_new_ones_that_are_down)
{
    warm_up(2, 3);
    world_prepare(world_roster(N(3) | N(4) | N(5), 2, &world.admin));
    world_set(N(4) | N(5), DOWN);
    for (unsigned i = 0; i < 100; i++) {
        world_set(N(1), (enum manner)(i % (FROZEN + 1)));
        if (i == 50)
            world_new_credential();
        world_restart_client();
        assert_in_range(world_sign_times(5), 0, 20 * RUN_MS);
    }
}

TEST(a_liar_cannot_hold_the_client_to_a_change_that_has_stalled)
{
    warm_up(2, 3);
    world_prepare(world_roster(first_members(5), 3, &world.admin));
    world_set(N(4) | N(5), DOWN);
    world_set(N(1), HASTY);
    for (unsigned i = 0; i < 100; i++, world_pass_ms(6000))
        assert_in_range(world_sign_times(2), 0, 20 * RUN_MS);
}

TEST(a_process_follows_while_all_nodes_are_replaced)
{
    warm_up(2, 3);
    for (unsigned gone = 1; gone + 3 <= NODES; gone++) {
        world_set(N(gone), DOWN);
        world_reshare(N(gone + 1) | N(gone + 2) | N(gone + 3), 2);
        world_sign_times(1);
    }
    world_end(NULL);

    world_start_joint(2, 3);
    world_reshare(N(4) | N(5) | N(6), 2);
    world_set(N(1) | N(2), DOWN);
    world_sign_times(1);
}

/* Three nodes that take 4 ms for their part in a run can give 375 signatures a second. */
TEST(the_rate_holds_under_overload)
{
    warm_up(2, 3);
    foreach(index, EVERYBODY) world.nodes[index].work_us = 4000;
    struct tally calm = world_crowd(50, 2000);
    world_reset_counts();
    struct tally surge = world_crowd(1000, 5000);

    assert_in_range(calm.per_second, 310, 375);
    assert_in_range(surge.per_second, 310, 375);
    assert_in_range(world.runs, surge.by_status[HERMES_OK], 1.1 * surge.by_status[HERMES_OK]);
}

TEST(a_signing_test_names_each_node_and_signs)
{
    static struct signing_test test;

    world_start_joint(2, 4);
    world_set(N(1), DOWN);
    world_set(N(2), DENYING);
    assert_ok(signing_test_run(&test, client_key_file(world.key)));
    assert_true(test.can_sign);
    assert_int_equal(test.nodes[0].status, HERMES_ERR_UNREACHABLE);
    assert_int_equal(test.nodes[1].status, HERMES_ERR_DENIED);
    assert_int_equal(test.nodes[2].status, HERMES_OK);

    world.nodes[3].cut_from = N(4);
    assert_ok(signing_test_run(&test, client_key_file(world.key)));
    assert_false(test.can_sign);
    assert_non_null(strstr(test.problem, "n3: waits for n4"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(each_signature_takes_one_run_and_the_load_is_spread),
        WORLD_TEST(any_threshold_of_live_nodes_signs),
        WORLD_TEST(a_frozen_node_delays_one_operation_and_is_used_again_on_its_return),
        WORLD_TEST(a_liar_seldom_spoils_a_run_and_cannot_frame_the_others),
        WORLD_TEST(a_liar_cannot_set_honest_nodes_against_each_other),
        WORLD_TEST(a_node_that_drags_out_its_runs_little_by_little_is_avoided),
        WORLD_TEST(nodes_that_cannot_reach_each_other_are_not_named_together),
        WORLD_TEST(if_none_can_then_operations_soon_fail_at_once_and_later_work_again),
        WORLD_TEST(too_few_nodes_fail_with_their_causes),
        WORLD_TEST(a_silent_cluster_holds_up_one_operation),
        WORLD_TEST(signing_works_whichever_nodes_have_committed),
        WORLD_TEST(signing_works_at_each_step_from_2_of_3_to_3_of_5_and_back),
        WORLD_TEST(the_old_members_sign_while_a_change_waits_for_new_ones_that_are_down),
        WORLD_TEST(a_liar_cannot_hold_the_client_to_a_change_that_has_stalled),
        WORLD_TEST(a_process_follows_while_all_nodes_are_replaced),
        WORLD_TEST(the_rate_holds_under_overload),
        WORLD_TEST(a_signing_test_names_each_node_and_signs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
