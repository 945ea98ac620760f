/* Signing while the sharing, the threshold and the members change. */
#include <sodium.h>

#include "world.h"

TEST(signing_works_whichever_nodes_have_committed)
{
    world_start(3, 5, SHARING_THRESHOLD);
    world_sign_whoever_committed(10 * LATENCY_MS);
}

TEST(signing_works_at_each_step_from_2_of_3_to_3_of_5_and_back)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_sign_while_reshaping(20 * LATENCY_MS);
}

TEST(a_process_follows_while_all_nodes_are_replaced_in_turn)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_sign_times(1);
    for (unsigned gone = 1; gone + 3 <= NODES; gone++) {
        world_set(N(gone), DOWN);
        world_reshare(N(gone + 1) | N(gone + 2) | N(gone + 3), 2);
        world_sign_times(1);
    }
    world_reset_counts();
    assert_int_equal(world_sign_times(50), LATENCY_MS);
    assert_int_equal(world_queries(), 0);
}

TEST(one_former_member_shows_a_cold_process_the_way)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world_reshare(N(4) | N(5) | N(6), 2);
    world_set(N(1) | N(2), DOWN);
    world_reshare(N(7) | N(8) | N(9), 2);
    assert_in_range(world_sign_times(1), 0, 20 * LATENCY_MS);
}

TEST(new_identities_at_the_old_addresses_are_followed)
{
    struct secret_identity identity;

    world_start(2, 3, SHARING_THRESHOLD);
    world_sign_times(10);
    foreach(index, first_members(3))
    {
        identity_generate(&identity);
        world.nodes[index].member.identity = identity.public;
    }
    assert_fails(world_sign(), HERMES_ERR_VERIFY, "n1, n2, n3: it has another identity");
    world_reshare(first_members(3), 2);
    assert_ok(world_sign());
}

/* n1 offers a list that leads to n9 and n10, while the real members are of no use. */
static void assert_not_followed(struct roster *offer)
{
    world_announce(offer, N(1));
    roster_release(offer);
    world_set(N(2) | N(3), DOWN);
    world_reset_counts();
    assert_int_not_equal(world_sign(), HERMES_OK);
    assert_int_equal(world.nodes[1].queries, 1);
    assert_int_equal(world.nodes[9].dials + world.nodes[10].dials, 0);
    world_set(EVERYBODY, HONEST);
}

TEST(a_list_that_no_admin_signed_is_not_followed)
{
    struct secret_identity stranger;

    world_start(2, 3, SHARING_THRESHOLD);
    identity_generate(&stranger);
    assert_not_followed(world_roster(N(9) | N(10), 2, &stranger));
}

TEST(a_list_of_another_key_is_not_followed)
{
    world_start(2, 3, SHARING_THRESHOLD);
    world.rsa->params.exponent = 17;
    struct roster *other = world_roster(N(9) | N(10), 2, &world.admin);
    world.rsa->params.exponent = 65537;
    assert_not_followed(other);
}

TEST(a_list_from_a_removed_admin_is_not_followed)
{
    world_start(2, 3, SHARING_THRESHOLD);
    struct secret_identity removed = world.admin;
    struct admins *old = world.admins;

    identity_generate(&world.admin);
    world.admins = world_admins(2, &world.admin);
    world_reshare(first_members(3), 2);
    world_sign_times(2);

    struct roster *offer = world_roster(N(9) | N(10), 2, &removed);
    admins_release(world.admins);
    world.admins = old;
    assert_not_followed(offer);
}

TEST(a_node_that_only_claims_a_newer_list_is_seldom_asked_for_it)
{
    struct secret_identity stranger;

    world_start(2, 2, SHARING_THRESHOLD);
    identity_generate(&stranger);
    AUTO(roster_release) struct roster *forged = world_roster(N(9) | N(10), 2, &stranger);
    world_announce(forged, N(1));
    world_sign_times(500);
    assert_in_range(world_queries(), 1, 2);
}

TEST(a_deleted_key_is_reported_as_such_and_works_after_a_new_split)
{
    world_start(2, 3, SHARING_THRESHOLD);
    AUTO(roster_release) struct roster *deletion = world_roster(0, 0, &world.admin);
    world_announce(deletion, first_members(3));
    assert_fails(world_sign(), HERMES_ERR_NOT_FOUND, "key web has been deleted");
    world_reshare(first_members(3), 2);
    assert_ok(world_sign());
}

static void commit_somewhere(void)
{
    world_commit(random_subset(first_members(5), 1));
}

TEST(no_operation_fails_under_random_switches_delays_and_faults)
{
    world_start(3, 5, SHARING_THRESHOLD);
    world.on_wait = commit_somewhere;
    for (unsigned i = 1; i < EDITIONS_MAX; i++) {
        world_commit(first_members(5));
        world_prepare(NULL);
        foreach(index, first_members(5)) world.nodes[index].latency_ms = 1 + randombytes_uniform(40);
        world_set(EVERYBODY, HONEST);
        for (unsigned fault = 0; fault < 2; fault++)
            world_set(random_subset(first_members(5), 1), (enum manner)randombytes_uniform(INVENTIVE + 1));
        if (i % 8 == 0)
            world_restart_client();
        world_sign_times(3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(signing_works_whichever_nodes_have_committed),
        WORLD_TEST(signing_works_at_each_step_from_2_of_3_to_3_of_5_and_back),
        WORLD_TEST(a_process_follows_while_all_nodes_are_replaced_in_turn),
        WORLD_TEST(one_former_member_shows_a_cold_process_the_way),
        WORLD_TEST(new_identities_at_the_old_addresses_are_followed),
        WORLD_TEST(a_list_that_no_admin_signed_is_not_followed),
        WORLD_TEST(a_list_of_another_key_is_not_followed),
        WORLD_TEST(a_list_from_a_removed_admin_is_not_followed),
        WORLD_TEST(a_node_that_only_claims_a_newer_list_is_seldom_asked_for_it),
        WORLD_TEST(a_deleted_key_is_reported_as_such_and_works_after_a_new_split),
        WORLD_TEST(no_operation_fails_under_random_switches_delays_and_faults),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
