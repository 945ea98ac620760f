#include "unit.h"

#include "keyring.h"

enum {
    SECOND_US = 1000 * 1000
};

static const struct channel_key first_node = {{1}};
static const struct channel_key second_node = {{2}};
static const struct channel_key client = {{3}};

/* The test keeps a reference to each state, so the keyring's releases free nothing. */
static void set_key(struct keyring *keyring, struct key_state *state)
{
    state->references = 2;
    keyring_set_key(keyring, state);
}

TEST(a_peer_is_known_while_any_key_names_it)
{
    struct member members[] = {{.identity.channel = first_node}, {.identity.channel = second_node}};
    struct roster old = {.key_id = {{1}}, .count = 2, .members = members};
    struct roster smaller = {.key_id = {{1}}, .count = 1, .members = members};
    struct roster other = {.key_id = {{2}}, .count = 1, .members = members};
    struct policy granted = {.count = 1, .grants = &(struct grant){.client = client}};
    struct policy revoked = {0};
    struct key_state states[] = {
        {.roster = &smaller, .floor_roster = &old, .policy = &granted},
        {.roster = &other, .policy = &granted},
        {.roster = &smaller, .floor_roster = &smaller, .policy = &revoked},
        {.roster = &other, .policy = &revoked},
    };
    struct keyring keyring = {0};

    assert_int_equal(keyring_standing(&keyring, &first_node), STANDING_GUEST);
    set_key(&keyring, &states[0]);
    set_key(&keyring, &states[1]);
    assert_int_equal(keyring_standing(&keyring, &second_node), STANDING_CLUSTER);
    set_key(&keyring, &states[2]);
    assert_int_equal(keyring_standing(&keyring, &second_node), STANDING_GUEST);
    assert_int_equal(keyring_standing(&keyring, &client), STANDING_CLIENT);
    set_key(&keyring, &states[3]);
    assert_int_equal(keyring_standing(&keyring, &client), STANDING_GUEST);
    assert_int_equal(keyring_standing(&keyring, &first_node), STANDING_CLUSTER);
    assert_ptr_equal(keyring_find(&keyring, &other.key_id)->state, &states[3]);
    keyring_clear(&keyring);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        assert_int_equal(states[i].references, 1);
}

static size_t charge_all(struct served_key *key, const struct grant *grant, uint64_t now_us)
{
    size_t allowed = 0;

    for (size_t i = 0; i < 1000; i++)
        allowed += key_charge(key, grant, now_us);
    return allowed;
}

TEST(a_rate_allows_one_seconds_worth_at_once_and_survives_a_refresh)
{
    struct grant grants[] = {{.client = {{1}}, .rate = 30}, {.client = {{2}}, .rate = 1}, {.client = {{3}}}};
    struct policy policy = {.count = COUNT_OF(grants), .grants = grants};
    struct roster roster = {0};
    struct key_state before = {.roster = &roster, .policy = &policy};
    struct key_state after = {.roster = &roster, .policy = &policy};
    struct keyring keyring = {0};

    set_key(&keyring, &before);
    struct served_key *key = keyring_find(&keyring, &roster.key_id);
    assert_int_equal(charge_all(key, &grants[0], SECOND_US), 30);
    assert_int_equal(charge_all(key, &grants[1], SECOND_US), 1);
    assert_int_equal(charge_all(key, &grants[2], SECOND_US), 1000);
    set_key(&keyring, &after);
    assert_int_equal(charge_all(key, &grants[0], SECOND_US + SECOND_US / 2), 15);
    assert_int_equal(charge_all(key, &grants[0], 100 * SECOND_US), 30);
    keyring_clear(&keyring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_is_known_while_any_key_names_it),
        cmocka_unit_test(a_rate_allows_one_seconds_worth_at_once_and_survives_a_refresh),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
