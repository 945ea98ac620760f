/* Whom the client asks, and what it keeps between operations. */
#include <stdio.h>

#include "engine/links.h"
#include "world.h"

enum {
    WARM_UP = 100,
    FIRST_MS = DIAL_MS + LATENCY_MS
};

static void warm_up(unsigned threshold, unsigned members)
{
    world_start(threshold, members, SHARING_THRESHOLD);
    world_sign_times(WARM_UP);
    world_reset_counts();
}

TEST(loading_a_key_touches_no_node)
{
    world_start(2, 3, SHARING_THRESHOLD);
    assert_int_equal(world.open_channels + world_dials() + world_queries(), 0);
}

TEST(a_cold_process_dials_more_nodes_than_it_asks)
{
    world_start(3, 10, SHARING_THRESHOLD);
    assert_int_equal(world_sign_times(1), FIRST_MS);
    assert_int_equal(world_dials(), 5);
    assert_int_equal(world_requests(), 3);
    assert_int_equal(world_queries(), 0);
}

TEST(a_cold_process_loses_no_time_to_two_frozen_nodes)
{
    world_start(3, 5, SHARING_THRESHOLD);
    for (unsigned i = 0; i < 30; i++) {
        world_set(EVERYBODY, HONEST);
        world_set(random_subset(first_members(5), 2), FROZEN);
        world_restart_client();
        assert_int_equal(world_sign_times(1), FIRST_MS);
    }
}

TEST(a_cold_process_finds_the_last_nodes_that_work)
{
    world_start(2, 10, SHARING_THRESHOLD);
    for (unsigned i = 0; i < 100; i++) {
        world_set(EVERYBODY, i % 2 ? FROZEN : DOWN);
        world_set(random_subset(EVERYBODY, 2), HONEST);
        world_restart_client();
        assert_in_range(world_sign_times(1), 0, 250);
    }
}

TEST(a_warm_process_asks_a_threshold_and_spreads_the_load)
{
    warm_up(2, 5);
    assert_int_equal(world_sign_times(500), LATENCY_MS);
    assert_int_equal(world_requests(), 1000);
    assert_int_equal(world_dials() + world_queries(), 0);
    foreach(index, first_members(5)) assert_in_range(world.nodes[index].requests, 150, 250);
}

TEST(fast_nodes_are_preferred_and_a_recovered_one_is_used_again)
{
    warm_up(2, 3);
    world.nodes[1].latency_ms = 10 * LATENCY_MS;
    world_sign_times(20);
    world_reset_counts();
    assert_int_equal(world_sign_times(500), LATENCY_MS);
    assert_in_range(world.nodes[1].requests, 1, 10);

    world.nodes[1].latency_ms = LATENCY_MS;
    world_pass_ms(2000);
    world_reset_counts();
    world_sign_times(300);
    assert_in_range(world.nodes[1].requests, 150, 250);
}

TEST(a_frozen_node_delays_one_operation_by_a_hedge)
{
    unsigned delayed = 0;

    warm_up(2, 3);
    world_set(N(2), FROZEN);
    for (unsigned i = 0; i < 5000; i++) {
        uint64_t took_ms = world_sign_times(1);

        assert_in_range(took_ms, LATENCY_MS, 4 * LATENCY_MS);
        delayed += took_ms > LATENCY_MS;
    }
    assert_int_equal(delayed, 1);
    assert_in_range(world.open_channels, 2, 3);

    world_set(N(2), HONEST);
    world_pass_ms(2000);
    world_reset_counts();
    world_sign_times(300);
    assert_in_range(world.nodes[2].requests, 150, 250);
}

TEST(hedging_stops_when_all_nodes_have_slowed_down)
{
    warm_up(2, 5);
    foreach(index, EVERYBODY) world.nodes[index].latency_ms = 20 * LATENCY_MS;
    world_sign_times(50);
    world_reset_counts();
    world_sign_times(200);
    assert_in_range(world_requests(), 400, 440);
}

TEST(links_that_a_firewall_dropped_are_made_again)
{
    warm_up(2, 3);
    world_pass_ms(1);
    foreach(index, EVERYBODY) world.nodes[index].forgets_before_us = world.now_us;
    assert_in_range(world_sign_times(1), 0, DEADLINE_DEFAULT_MS / 3);
    assert_int_equal(world_sign_times(50), LATENCY_MS);
}

TEST(a_second_address_is_tried_when_the_first_is_silent)
{
    world_start(2, 2, SHARING_THRESHOLD);
    snprintf(world.nodes[1].member.addresses, ADDRESS_LIST_SIZE, "127.0.0.1:7009,127.0.0.1:7001");
    memcpy(world.nodes[1].member.resolved, world.nodes[1].member.addresses, ADDRESS_LIST_SIZE);
    world_set(N(9), FROZEN);
    world_reshare(first_members(2), 2);
    client_key_release(TAKE(world.key));
    world_restart_client();

    assert_in_range(world_sign_times(1), FIRST_MS, 3 * FIRST_MS);
    assert_int_equal(world.nodes[9].dials, 1);
    assert_int_equal(world_sign_times(50), LATENCY_MS);
}

TEST(a_key_that_is_loaded_again_reuses_the_links)
{
    struct key_file *copy = NULL;

    warm_up(2, 3);
    assert_ok(key_file_new(&copy, client_key_file(world.key)));
    client_key_release(world.key);
    assert_ok(client_key_new(&world.key, world.pool, copy));
    assert_int_equal(world_sign_times(1), LATENCY_MS);
    assert_int_equal(world_dials(), 0);
}

TEST(clients_share_no_links_and_the_pool_is_capped)
{
    world_start(2, 2, SHARING_THRESHOLD);
    for (unsigned i = 1; i <= LINKS_MAX; i++) {
        world_new_credential();
        world_sign_times(1);
        assert_int_equal(world_dials(), 2 * i);
    }
    assert_int_equal(world.open_channels, LINKS_MAX + 2);
}

TEST(nodes_see_only_blinded_ciphertexts)
{
    uint8_t ciphertext[KEY_MAX_SIZE];
    uint8_t expected[KEY_MAX_SIZE];
    uint8_t block[KEY_MAX_SIZE];
    uint8_t seen[KEY_MAX_SIZE];

    world_start(3, 3, SHARING_ADDITIVE);
    size_t size = world.rsa->params.size;
    random_input(ciphertext, world.rsa);
    expected_root(expected, world.rsa, ciphertext);
    memcpy(seen, ciphertext, size);
    for (unsigned i = 0; i < 2; i++) {
        assert_ok(client_decrypt(world.key, HERMES_BYTES(ciphertext, size), block, NULL));
        assert_memory_equal(block, expected, size);
        assert_memory_not_equal(world.nodes[1].last_input, seen, size);
        memcpy(seen, world.nodes[1].last_input, size);
    }
}

TEST(the_rejection_secret_is_fetched_once_and_is_the_same_in_every_process)
{
    uint8_t secrets[3][REJECTION_SECRET_SIZE] = {{1}, {2}, {3}};

    world_start(2, 3, SHARING_THRESHOLD);
    assert_ok(client_rejection_secret(world.key, secrets[0], NULL));
    assert_ok(client_rejection_secret(world.key, secrets[1], NULL));
    assert_int_equal(world_requests(), 2);
    world_restart_client();
    assert_ok(client_rejection_secret(world.key, secrets[2], NULL));
    assert_memory_equal(secrets[0], secrets[1], REJECTION_SECRET_SIZE);
    assert_memory_equal(secrets[0], secrets[2], REJECTION_SECRET_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(loading_a_key_touches_no_node),
        WORLD_TEST(a_cold_process_dials_more_nodes_than_it_asks),
        WORLD_TEST(a_cold_process_loses_no_time_to_two_frozen_nodes),
        WORLD_TEST(a_cold_process_finds_the_last_nodes_that_work),
        WORLD_TEST(a_warm_process_asks_a_threshold_and_spreads_the_load),
        WORLD_TEST(fast_nodes_are_preferred_and_a_recovered_one_is_used_again),
        WORLD_TEST(a_frozen_node_delays_one_operation_by_a_hedge),
        WORLD_TEST(hedging_stops_when_all_nodes_have_slowed_down),
        WORLD_TEST(links_that_a_firewall_dropped_are_made_again),
        WORLD_TEST(a_second_address_is_tried_when_the_first_is_silent),
        WORLD_TEST(a_key_that_is_loaded_again_reuses_the_links),
        WORLD_TEST(clients_share_no_links_and_the_pool_is_capped),
        WORLD_TEST(nodes_see_only_blinded_ciphertexts),
        WORLD_TEST(the_rejection_secret_is_fetched_once_and_is_the_same_in_every_process),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
