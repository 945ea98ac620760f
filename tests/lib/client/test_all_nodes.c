/* What `hermes update` and `hermes doctor` learn from the nodes. */
#include "world.h"

static struct key_file *copy_of_file(void)
{
    struct key_file *file = NULL;

    assert_ok(key_file_new(&file, client_key_file(world.key)));
    return file;
}

TEST(the_member_list_is_followed_over_several_changes)
{
    bool changed = true;

    world_start(2, 3, SHARING_THRESHOLD);
    AUTO(key_file_free) struct key_file *file = copy_of_file();
    assert_ok(key_file_fetch_members(file, &changed));
    assert_false(changed);

    world_reshare(N(4) | N(5) | N(6), 2);
    world_reshare(N(7) | N(8) | N(9), 3);
    world_set(N(1) | N(4), DOWN);
    assert_ok(key_file_fetch_members(file, &changed));
    assert_true(changed);
    assert_int_equal(roster_indices(file->membership.roster), N(7) | N(8) | N(9));
    assert_null(file->membership.floor_roster);
}

TEST(a_silent_member_costs_one_wait_however_often_the_list_has_changed)
{
    bool changed = false;

    world_start(2, 3, SHARING_THRESHOLD);
    AUTO(key_file_free) struct key_file *file = copy_of_file();
    world_reshare(N(3) | N(4) | N(5), 2);
    world_reshare(N(3) | N(6) | N(7), 2);
    world_set(N(3), FROZEN);

    const uint64_t start_us = world.now_us;
    assert_ok(key_file_fetch_members(file, &changed));
    assert_int_equal(roster_indices(file->membership.roster), N(3) | N(6) | N(7));
    assert_int_equal((world.now_us - start_us) / 1000 / file->deadline_ms, 1);
}

TEST(the_holders_stay_in_the_file_until_a_change_has_committed)
{
    bool changed = false;

    world_start(2, 3, SHARING_THRESHOLD);
    AUTO(key_file_free) struct key_file *file = copy_of_file();
    world_prepare(world_roster(N(4) | N(5), 2, &world.admin));
    assert_ok(key_file_fetch_members(file, &changed));
    require(file->membership.floor_roster, "the holders are gone");
    assert_int_equal(roster_indices(file->membership.floor_roster), first_members(3));

    world_commit(first_members(5));
    assert_ok(key_file_fetch_members(file, &changed));
    assert_true(changed);
    assert_null(file->membership.floor_roster);
}

TEST(nodes_that_are_behind_or_away_change_nothing)
{
    bool changed = true;

    world_start(2, 3, SHARING_THRESHOLD);
    AUTO(roster_release) struct roster *newer = world_roster(first_members(4), 2, &world.admin);
    AUTO(key_file_free) struct key_file *file = world_key_file(newer);
    assert_ok(key_file_fetch_members(file, &changed));
    assert_false(changed);

    world_set(EVERYBODY, DOWN);
    assert_fails(key_file_fetch_members(file, &changed), HERMES_ERR_UNREACHABLE, "connection refused");
    assert_ptr_equal(file->membership.roster, newer);
}

TEST(each_node_gets_its_own_diagnosis)
{
    static const hermes_status EXPECTED[] = {
        HERMES_OK,         HERMES_ERR_UNREACHABLE, HERMES_ERR_TIMEOUT, HERMES_ERR_VERIFY,    HERMES_ERR_MALFORMED,
        HERMES_ERR_DENIED, HERMES_ERR_BUSY,        HERMES_OK,          HERMES_ERR_NOT_FOUND,
    };
    static struct signing_test test;

    world_start(2, COUNT_OF(EXPECTED), SHARING_THRESHOLD);
    for (enum manner manner = HONEST; manner <= OVERLOADED; manner++)
        world_set(N(1 + manner), manner);
    world.nodes[9].floor = NULL;

    assert_ok(signing_test_run(&test, client_key_file(world.key)));
    assert_true(test.can_sign && !test.file_is_stale && !test.key_is_deleted);
    assert_int_equal(test.count, COUNT_OF(EXPECTED));
    for (size_t i = 0; i < test.count; i++)
        assert_int_equal(test.nodes[i].status, EXPECTED[i]);
    assert_string_equal(test.nodes[0].address, "127.0.0.1:7001");
    assert_int_equal(test.nodes[0].latency_us, LATENCY_MS * 1000);
}

TEST(a_test_waits_once_for_a_silent_node_although_the_file_is_stale)
{
    static struct signing_test test;

    world_start(2, 3, SHARING_THRESHOLD);
    world_reshare(first_members(4), 2);
    world_set(N(3), FROZEN);

    const struct key_file *file = client_key_file(world.key);
    const uint64_t start_us = world.now_us;
    assert_ok(signing_test_run(&test, file));
    assert_true(test.can_sign && test.file_is_stale);
    assert_int_equal(test.nodes[2].status, HERMES_ERR_TIMEOUT);
    assert_int_equal(signing_test_count_in_reach(&test), 3);
    assert_int_equal((world.now_us - start_us) / 1000 / file->deadline_ms, 1);
}

TEST(a_stale_file_and_a_deleted_key_are_noticed)
{
    static struct signing_test test;

    world_start(2, 3, SHARING_THRESHOLD);
    world_reshare(first_members(5), 3);
    assert_ok(signing_test_run(&test, client_key_file(world.key)));
    assert_true(test.can_sign && test.file_is_stale && test.count == 5 && test.threshold == 3);

    AUTO(roster_release) struct roster *deletion = world_roster(0, 0, &world.admin);
    world_announce(deletion, N(2));
    assert_ok(signing_test_run(&test, client_key_file(world.key)));
    assert_true(test.key_is_deleted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(the_member_list_is_followed_over_several_changes),
        WORLD_TEST(a_silent_member_costs_one_wait_however_often_the_list_has_changed),
        WORLD_TEST(the_holders_stay_in_the_file_until_a_change_has_committed),
        WORLD_TEST(nodes_that_are_behind_or_away_change_nothing),
        WORLD_TEST(each_node_gets_its_own_diagnosis),
        WORLD_TEST(a_test_waits_once_for_a_silent_node_although_the_file_is_stale),
        WORLD_TEST(a_stale_file_and_a_deleted_key_are_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
