/* Many operations at once: on shared links, beyond what the nodes can do, and while too few of them answer. */
#include <sodium.h>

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

TEST(one_node_that_says_busy_does_not_close_the_window)
{
    start(30, 0);
    world_stream(500, 500, 0, 0);
    world_set(N(1), OVERLOADED);
    struct tally tally = world_stream(500, 3000, 0, 0);

    assert_int_equal(failures(&tally), 0);
}

TEST(one_node_that_drips_does_not_fail_operations)
{
    unsigned failed = 0;

    start(30, 0);
    world_stream(1000, 1000, 0, 0);
    for (unsigned drip_ms = 15; drip_ms <= 60; drip_ms *= 4) {
        world.nodes[1].drip_us = drip_ms * 1000;
        struct tally tally = world_stream(1000, 1500, 0, 0);
        failed += failures(&tally) + tally.waited;
    }
    assert_int_equal(failed, 0);
}

/* The nodes can give 375 results a second. */
TEST(strangers_who_hang_up_do_not_get_past_the_window)
{
    start(10, 4000);
    world_sign_times(20);
    world_stream(1000, 10000, 199, 5);
    uint64_t most = world.most_in_flight;
    struct tally after = world_stream(10, 10000, 0, 0);

    assert_in_range(most, 1, 2 * WINDOW_MAX);
    assert_int_equal(failures(&after), 0);
}

static uint64_t silent_from_us;

static void fall_silent(void)
{
    if (world.now_us >= silent_from_us)
        world_set(EVERYBODY, FROZEN);
}

/* The nodes can give 75 results a second. */
TEST(a_silence_that_begins_under_overload_is_noticed)
{
    start(10, 20000);
    silent_from_us = world.now_us + 10 * 1000000;
    world.on_wait = fall_silent;

    assert_int_equal(world_stream(150, 24000, 0, 0).waited, 0);
}

/* Every node is late here, so all three are asked each time, and they can give 125 results a second. */
TEST(overload_with_too_short_a_deadline_leaves_half_the_rate)
{
    struct key_file *file = NULL;

    start(150, 8000);
    assert_ok(key_file_new(&file, client_key_file(world.key)));
    file->deadline_ms = 500;
    client_key_release(world.key);
    assert_ok(client_key_new(&world.key, world.pool, file));
    world_sign_times(5);
    struct tally calm = world_stream(150, 5000, 0, 0);
    struct tally surge = world_stream(1500, 4000, 0, 0);

    assert_in_range(calm.per_second, 80, 125);
    assert_in_range(surge.per_second, 60, 125);
}

static void renew_identities(void)
{
    foreach(index, first_members(3))
    {
        struct secret_identity identity;

        identity_generate(&identity);
        world.nodes[index].member.identity = identity.public;
    }
    world_reshare(first_members(3), 2);
}

TEST(an_outage_ends_when_the_nodes_return_with_new_identities)
{
    hermes_status status = HERMES_ERR_TIMEOUT;

    start(5, 0);
    world_sign_times(5);
    world_set(EVERYBODY, DOWN);
    assert_int_equal(world_sign(), HERMES_ERR_UNREACHABLE);
    renew_identities();
    world_set(EVERYBODY, HONEST);
    for (unsigned i = 0; i < 5 && status != HERMES_OK; i++, world_pass_ms(1000))
        status = world_sign();
    assert_ok(status);
}

/* n3 is 30 ms away, the others 1 ms, and the server signs every 3 s. */
TEST(a_quiet_server_finds_that_a_distant_node_is_back)
{
    start(1, 0);
    world.nodes[3].latency_ms = world.nodes[3].leg_ms = 30;
    world_set(EVERYBODY, FROZEN);
    assert_int_equal(world_sign(), HERMES_ERR_TIMEOUT);
    world_set(EVERYBODY, HONEST);
    foreach(index, EVERYBODY) world.nodes[index].forgets_before_us = world.now_us;
    world_pass_ms(10000);
    world_reset_counts();
    for (unsigned i = 0; i < 40; i++, world_pass_ms(3000))
        assert_ok(world_sign());
    assert_in_range(world.nodes[3].dials, 1, 10);

    world_set(N(1), DENYING);
    world_sign_times(10);
}

static index_set fickle;

static void change_at_random(void)
{
    if (randombytes_uniform(40) > 0)
        return;
    foreach(index, fickle)
    {
        world.nodes[index].manner = randombytes_uniform(2) ? HONEST : randombytes_uniform(STUCK + 1);
        world.nodes[index].latency_ms = 1 + randombytes_uniform(randombytes_uniform(8) ? 30 : 600);
        if (randombytes_uniform(20) == 0)
            world.nodes[index].forgets_before_us = world.now_us;
    }
}

TEST(random_faults_of_one_node_fail_nothing_and_those_of_all_give_no_wrong_result)
{
    start(30, 0);
    world.on_wait = change_at_random;
    fickle = N(1);
    struct tally one = world_stream(150, 12000, 1, 20);
    fickle = first_members(3);
    for (unsigned i = 0; i < 10; i++) {
        world_stream(200, 1500, 1, 7 * i * i);
        world_reshare(random_subset(first_members(4), 3), 2);
    }
    assert_int_equal(failures(&one), 0);
}

TEST(a_node_that_is_back_unnoticed_stands_in_for_one_that_refuses)
{
    start(1, 0);
    world_set(EVERYBODY, FROZEN);
    assert_int_equal(world_sign(), HERMES_ERR_TIMEOUT);
    world_set(N(1) | N(2), HONEST);
    world_sign_times(10);
    world_pass_ms(10000);
    world.nodes[3].forgets_before_us = world.now_us;
    world.nodes[3].latency_ms = world.nodes[3].leg_ms = 30;
    world_set(N(3), HONEST);
    world_set(N(1), DENYING);
    assert_ok(world_sign());
}

TEST(once_one_node_is_back_the_others_get_their_time)
{
    start(5, 0);
    world_set(EVERYBODY, FROZEN);
    ms_to_sign(HERMES_ERR_TIMEOUT);
    world_set(EVERYBODY, HONEST);
    world_set(N(2), DENYING);
    world.nodes[1].latency_ms = 2 * TRIAL_MS;
    assert_ok(world_sign());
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
        WORLD_TEST(once_one_node_is_back_the_others_get_their_time),
        WORLD_TEST(one_node_that_says_busy_does_not_close_the_window),
        WORLD_TEST(one_node_that_drips_does_not_fail_operations),
        WORLD_TEST(strangers_who_hang_up_do_not_get_past_the_window),
        WORLD_TEST(a_silence_that_begins_under_overload_is_noticed),
        WORLD_TEST(overload_with_too_short_a_deadline_leaves_half_the_rate),
        WORLD_TEST(an_outage_ends_when_the_nodes_return_with_new_identities),
        WORLD_TEST(a_quiet_server_finds_that_a_distant_node_is_back),
        WORLD_TEST(random_faults_of_one_node_fail_nothing_and_those_of_all_give_no_wrong_result),
        WORLD_TEST(a_node_that_is_back_unnoticed_stands_in_for_one_that_refuses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
