/* Many operations at once: on shared links, beyond what the nodes can do, and while too few of them answer. */
#include "engine/known_key.h"
#include "world.h"

enum {
    TRIAL_MS = 250,
    REST_MS = 2000,
};

static void start(unsigned latency_ms, unsigned work_us)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world.dial_ms = 2 * latency_ms;
    foreach(index, EVERYBODY)
    {
        world.nodes[index].latency_ms = latency_ms;
        world.nodes[index].work_us = work_us;
    }
}

static unsigned failures(const struct tally *tally)
{
    unsigned count = 0;

    for (size_t status = HERMES_OK + 1; status < COUNT_OF(tally->by_status); status++)
        count += tally->by_status[status];
    return count;
}

static uint64_t ms_to_sign(hermes_status expected)
{
    uint64_t start_us = world.now_us;

    assert_int_equal(world_sign(), expected);
    return (world.now_us - start_us) / 1000;
}

TEST(a_crowd_shares_one_link_to_each_node_and_overlaps_its_waits)
{
    start(30, 0);
    struct tally tally = world_crowd(100, 1500);

    assert_int_equal(world_dials(), 3);
    assert_int_equal(failures(&tally), 0);
    assert_int_equal(world_requests(), 2 * tally.by_status[HERMES_OK]);
    assert_in_range(tally.per_second, 2900, 100 * 1000 / 30);
}

/* Three nodes that take 4 ms for a partial can give 375 results a second. */
TEST(the_rate_holds_under_overload_and_little_work_is_wasted)
{
    start(10, 4000);
    struct tally calm = world_crowd(50, 3000);
    world_reset_counts();
    struct tally surge = world_crowd(1500, 6000);

    assert_int_equal(failures(&calm), 0);
    assert_in_range(calm.per_second, 330, 375);
    assert_in_range(surge.per_second, 330, 375);
    assert_in_range(world_requests(), 2 * surge.by_status[HERMES_OK], 2.1 * surge.by_status[HERMES_OK]);
    assert_in_range(world.most_in_flight, 1, WINDOW_MAX);
    assert_int_equal(failures(&surge), surge.by_status[HERMES_ERR_BUSY]);
    assert_in_range(surge.slowest_ms, 0, DEADLINE_DEFAULT_MS);
    assert_int_equal(world_dials(), 0);
}

/* These give 37 a second, and a full window would wait 3.4 s for them. */
TEST(the_window_narrows_for_slow_nodes)
{
    start(10, 40 * 1000);
    world_crowd(300, 5000);
    world_reset_counts();
    struct tally tally = world_crowd(300, 20000);

    assert_in_range(tally.per_second, 32, 37);
    assert_in_range(world_requests(), 2 * tally.by_status[HERMES_OK], 2.2 * tally.by_status[HERMES_OK]);
    assert_int_equal(failures(&tally), tally.by_status[HERMES_ERR_BUSY]);
}

static void lose_n1(void)
{
    static const enum manner WAYS[] = {DOWN, HONEST, FROZEN, HONEST, WRONG, HONEST, STUCK, HONEST};

    world_set(N(1), WAYS[world.now_us / 700000 % COUNT_OF(WAYS)]);
}

TEST(a_crowd_loses_nothing_to_one_faulty_node)
{
    start(30, 500);
    world.on_wait = lose_n1;
    struct tally tally = world_crowd(40, 6000);

    assert_int_equal(failures(&tally), 0);
    assert_in_range(tally.slowest_ms, 0, 400);
}

TEST(a_crowd_fetches_a_new_member_list_once_from_each_node)
{
    start(30, 0);
    world_crowd(30, 200);
    world_reshare(N(1) | N(4) | N(5), 2);
    struct tally tally = world_crowd(30, 500);

    assert_int_equal(failures(&tally), 0);
    assert_in_range(world_queries(), 1, 3);
}

/* A server that blocks signs five times a second. */
static uint64_t ms_blocked_in(uint64_t duration_ms)
{
    uint64_t end_us = world.now_us + duration_ms * 1000;
    uint64_t blocked_ms = 0;

    for (; world.now_us < end_us; world_pass_ms(200)) {
        uint64_t took_ms = ms_to_sign(HERMES_ERR_TIMEOUT);

        assert_in_range(took_ms, 0, TRIAL_MS + 100);
        blocked_ms += took_ms;
    }
    return blocked_ms;
}

static uint64_t ms_until_it_signs(void)
{
    uint64_t start_us = world.now_us;

    while (world_sign() != HERMES_OK && world.now_us - start_us < 60000000)
        world_pass_ms(200);
    return (world.now_us - start_us) / 1000;
}

TEST(a_silent_cluster_holds_up_one_operation_and_its_return_is_noticed)
{
    static const enum manner SILENCES[] = {FROZEN, STUCK};

    start(30, 0);
    for (unsigned i = 0; i < 12; i++) {
        world_sign_times(20);
        world_pass_ms(REST_MS);
        world_set(i % 3 ? random_subset(first_members(3), 2) : EVERYBODY, SILENCES[i % 2]);
        assert_int_equal(ms_to_sign(HERMES_ERR_TIMEOUT), DEADLINE_DEFAULT_MS);
        assert_in_range(ms_blocked_in(20000 + 170 * i), TRIAL_MS, 20000 / 7);

        world_set(EVERYBODY, HONEST);
        foreach(index, EVERYBODY) world.nodes[index].forgets_before_us = i % 4 < 2 ? world.now_us : 0;
        assert_in_range(ms_until_it_signs(), 0, 2 * (REST_MS + TRIAL_MS) + 200);
    }
}

TEST(a_failure_without_a_wait_names_its_cause)
{
    start(5, 0);
    world_set(N(1), FROZEN);
    world_set(N(2), DOWN);
    ms_to_sign(HERMES_ERR_TIMEOUT);
    ms_to_sign(HERMES_ERR_TIMEOUT);
    world_pass_ms(1000);
    world_reset_counts();

    uint64_t start_us = world.now_us;
    assert_fails(world_sign(), HERMES_ERR_TIMEOUT,
                 "key web needs 2 of 3 nodes: n1: no answer for 3 s; n2: connection refused");
    assert_int_equal(world.now_us, start_us);
    assert_int_equal(world_dials() + world_requests() + world_queries(), 0);
}

TEST(forty_sites_learn_of_a_silence_once)
{
    start(5, 0);
    world_set(EVERYBODY, FROZEN);
    uint64_t start_us = world.now_us;
    for (unsigned site = 0; site < 40; site++) {
        world_new_credential();
        ms_to_sign(HERMES_ERR_TIMEOUT);
    }
    assert_int_equal((world.now_us - start_us) / 1000, DEADLINE_DEFAULT_MS + TRIAL_MS);
}

TEST(a_silent_node_is_not_waited_for_because_another_refuses)
{
    start(5, 0);
    world_set(N(1), FROZEN);
    world_set(N(2), DENYING);
    assert_int_equal(ms_to_sign(HERMES_ERR_DENIED), DEADLINE_DEFAULT_MS);
    assert_in_range(ms_to_sign(HERMES_ERR_DENIED), 0, TRIAL_MS + 20);
    assert_in_range(ms_to_sign(HERMES_ERR_DENIED), 0, 30);
}

TEST(a_quiet_server_with_distant_nodes_loses_no_operation_after_their_return)
{
    start(400, 0);
    world_set(EVERYBODY, FROZEN);
    ms_to_sign(HERMES_ERR_TIMEOUT);
    foreach(index, EVERYBODY) world.nodes[index].forgets_before_us = world.now_us;
    world_set(EVERYBODY, HONEST);
    world_pass_ms(15000);
    assert_ok(world_sign());
}

TEST(distant_nodes_that_refuse_do_not_hold_up_a_busy_server)
{
    uint64_t blocked_ms = 0;

    start(30, 0);
    world_set(EVERYBODY, DOWN);
    for (unsigned i = 0; i < 1000; i++, world_pass_ms(10))
        blocked_ms += ms_to_sign(HERMES_ERR_UNREACHABLE);
    assert_in_range(blocked_ms, 1, 10000 / 6);
    world_set(EVERYBODY, HONEST);
    assert_in_range(ms_until_it_signs(), 0, 1000);
}

TEST(an_impatient_key_does_not_write_off_nodes_for_the_others)
{
    struct key_file *file = NULL;

    start(300, 0);
    AUTO(client_key_release) struct client_key *patient = TAKE(world.key);
    assert_ok(key_file_new(&file, client_key_file(patient)));
    file->deadline_ms = 50;
    assert_ok(client_key_new(&world.key, world.pool, file));
    ms_to_sign(HERMES_ERR_TIMEOUT);
    client_key_release(world.key);
    world.key = client_key_keep(patient);
    assert_ok(world_sign());
}

TEST(a_crowd_in_a_silence_is_not_kept_waiting)
{
    start(30, 0);
    world_crowd(200, 200);
    world_set(EVERYBODY, FROZEN);
    assert_in_range(world_crowd(200, 3000).slowest_ms, 0, DEADLINE_DEFAULT_MS);
    assert_in_range(world_crowd(200, 5000).slowest_ms, 0, TRIAL_MS + 50);
    world_set(EVERYBODY, HONEST);
    world_crowd(200, REST_MS);

    struct tally tally = world_crowd(200, 200);
    assert_int_equal(failures(&tally), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_crowd_shares_one_link_to_each_node_and_overlaps_its_waits),
        WORLD_TEST(the_rate_holds_under_overload_and_little_work_is_wasted),
        WORLD_TEST(the_window_narrows_for_slow_nodes),
        WORLD_TEST(a_crowd_loses_nothing_to_one_faulty_node),
        WORLD_TEST(a_crowd_fetches_a_new_member_list_once_from_each_node),
        WORLD_TEST(a_silent_cluster_holds_up_one_operation_and_its_return_is_noticed),
        WORLD_TEST(a_failure_without_a_wait_names_its_cause),
        WORLD_TEST(forty_sites_learn_of_a_silence_once),
        WORLD_TEST(a_silent_node_is_not_waited_for_because_another_refuses),
        WORLD_TEST(a_quiet_server_with_distant_nodes_loses_no_operation_after_their_return),
        WORLD_TEST(distant_nodes_that_refuse_do_not_hold_up_a_busy_server),
        WORLD_TEST(an_impatient_key_does_not_write_off_nodes_for_the_others),
        WORLD_TEST(a_crowd_in_a_silence_is_not_kept_waiting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
