#include "unit.h"

#include <stdio.h>

#include <cluster/messages.h>

#include "seeded.h"

static struct secret_identity root;
static struct secret_identity alice;
static struct member members[INDEX_MAX];

static struct roster draft_roster(void)
{
    struct roster draft = {
        .envelope.stamp.version = UINT64_C(1) << 32,
        .name = "www",
        .params = {.mode = SHARING_THRESHOLD, .index_limit = 16, .exponent = 65537, .size = 256},
        .threshold = 2,
        .quorum = 3,
        .refresh_ms = 60000,
        .count = 3,
        .members = members,
    };

    memset(draft.params.modulus, 0xc7, draft.params.size);
    for (unsigned i = 0; i < INDEX_MAX; i++) {
        members[i] = (struct member){.index = i + 1, .addresses = "vm.example:7450,[2001:db8::1]:7450"};
        snprintf(members[i].name, sizeof members[i].name, "vm%u", i + 1);
        randombytes_buf(&members[i].identity, sizeof members[i].identity);
    }
    return draft;
}

static hermes_status sign(const struct roster *draft)
{
    AUTO(roster_release) struct roster *roster = NULL;

    return roster_sign(&roster, draft, &root.public.signing, &alice);
}

#define assert_roster_refused(change, text)                                                       \
    do {                                                                                          \
        struct roster draft = draft_roster();                                                     \
        change;                                                                                   \
        assert_int_not_equal(sign(&draft), HERMES_OK);                                            \
        require(strstr(hermes_error_message(), text), "%s: %s", #change, hermes_error_message()); \
    } while (0)

TEST(impossible_rosters_are_refused_by_name)
{
    struct roster sound = draft_roster();

    assert_ok(sign(&sound));
    assert_roster_refused(members[0].index = 0, "index 0");
    assert_roster_refused(members[2].index = 17, "outside 1 to 16");
    assert_roster_refused(members[1].index = 1, "do not rise");
    assert_roster_refused(members[1].identity.channel = members[0].identity.channel, "same identity");
    assert_roster_refused(members[1].identity.signing = members[0].identity.signing, "same identity");
    assert_roster_refused(members[1].name[2] = '1', "listed twice");
    assert_roster_refused(members[1].name[1] = '\n', "cannot be a node name");
    assert_roster_refused(members[1].addresses[10] = 0, "not an address");
    assert_roster_refused(draft.threshold = 1, "threshold must be from 2");
    assert_roster_refused(draft.threshold = 4, "threshold must be from 2");
    assert_roster_refused(draft.quorum = 1, "quorum");
    assert_roster_refused(draft.quorum = 4, "quorum");
    assert_roster_refused(draft.params.mode = SHARING_ADDITIVE, "additive");
    assert_roster_refused(draft.refresh_ms = 999, "at least 1s");
    assert_roster_refused(draft.count = 17, "at most 16");
}

TEST(any_changed_bit_or_another_root_spoils_a_roster)
{
    struct roster draft = draft_roster();
    AUTO(roster_release) struct roster *roster = NULL;
    AUTO_BUFFER struct hermes_buffer copy = {0};
    struct roster *parsed;

    assert_ok(roster_sign(&roster, &draft, &root.public.signing, &alice));
    assert_fails(roster_parse(&parsed, &alice.public.signing, roster->envelope.encoded), HERMES_ERR_VERIFY,
                 "another cluster");
    hermes_write(&copy, roster->envelope.encoded.data, roster->envelope.encoded.size);
    for (size_t i = 0; i < copy.size; i++) {
        copy.data[i] ^= 1 << i % 8;
        assert_int_not_equal(roster_parse(&parsed, &root.public.signing, hermes_buffer_bytes(&copy)), HERMES_OK);
        copy.data[i] ^= 1 << i % 8;
    }
    assert_int_equal(policy_parse(&(struct policy *){0}, &root.public.signing, roster->envelope.encoded),
                     HERMES_ERR_MALFORMED);
}

TEST(only_current_admins_are_vouched_for)
{
    struct roster draft = draft_roster();
    struct admin entry = {.name = "alice", .role = ROLE_ADMIN, .identity = alice.public};
    struct admins list = {.envelope.stamp.version = 1, .count = 1, .entries = &entry};
    AUTO(admins_release) struct admins *as_admin = NULL;
    AUTO(admins_release) struct admins *as_monitor = NULL;
    AUTO(admins_release) struct admins *self_made = NULL;
    AUTO(roster_release) struct roster *roster = NULL;
    AUTO(roster_release) struct roster *premature = NULL;

    assert_ok(admins_sign(&as_admin, &list, &root));
    assert_ok(admins_sign(&self_made, &list, &alice));
    entry.role = ROLE_MONITOR;
    assert_ok(admins_sign(&as_monitor, &list, &root));
    assert_ok(roster_sign(&roster, &draft, &root.public.signing, &alice));
    draft.envelope.stamp.version = UINT64_C(2) << 32;
    assert_ok(roster_sign(&premature, &draft, &root.public.signing, &alice));

    assert_ok(admins_vouch(as_admin, &roster->envelope));
    assert_fails(admins_vouch(as_monitor, &roster->envelope), HERMES_ERR_DENIED, "current admin");
    assert_fails(admins_vouch(NULL, &roster->envelope), HERMES_ERR_DENIED, "current admin");
    assert_fails(admins_vouch(as_admin, &premature->envelope), HERMES_ERR_DENIED, "later admin list");
    assert_int_equal(admins_parse(&(struct admins *){0}, &root.public.signing, self_made->envelope.encoded),
                     HERMES_ERR_VERIFY);
}

TEST(versions_rise_whatever_the_clock_says)
{
    struct admins admins = {.envelope.stamp.version = 3};
    const uint64_t clocks[] = {1800000000, 1800000000, 0, UINT64_MAX, 1800000001};
    uint64_t previous = (UINT64_C(3) << 32) - 1;

    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        uint64_t version;
        assert_ok(object_next_version(&version, &admins, previous, clocks[i]));
        assert_true(version > previous && version >> 32 == 3);
        previous = version;
    }
    assert_int_equal(object_next_version(&previous, &admins, UINT64_C(4) << 32, 0), HERMES_ERR_STALE);
}

TEST(default_quorums)
{
    assert_int_equal(roster_default_quorum(2, 2), 2);
    assert_int_equal(roster_default_quorum(2, 3), 3);
    assert_int_equal(roster_default_quorum(3, 5), 4);
    assert_int_equal(roster_default_quorum(2, 10), 6);
}

TEST(a_policy_finds_each_of_a_thousand_clients_and_refuses_more)
{
    static struct grant grants[CLIENTS_MAX + 1];
    struct policy draft = {.envelope.stamp.version = 1, .count = CLIENTS_MAX + 1, .grants = grants};
    AUTO(policy_release) struct policy *policy = NULL;

    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        grants[i].permissions = ALLOW_SIGN;
        snprintf(grants[i].name, sizeof grants[i].name, "web%zu", i);
        randombytes_buf(&grants[i].client, sizeof grants[i].client);
    }
    assert_fails(policy_sign(&policy, &draft, &root.public.signing, &alice), HERMES_ERR_LIMIT, "1000 clients");
    draft.count--;
    assert_ok(policy_sign(&policy, &draft, &root.public.signing, &alice));
    for (size_t i = 0; i < CLIENTS_MAX; i++)
        assert_string_equal(policy_find(policy, &grants[i].client)->name, grants[i].name);
    assert_null(policy_find(policy, &grants[CLIENTS_MAX].client));

    grants[1].client = grants[0].client;
    assert_fails(policy_sign(&policy, &draft, &root.public.signing, &alice), HERMES_ERR_INVALID, "same credential");
}

static hermes_status admit(const struct grant *grant, enum permission needed, const char *from, uint64_t unix_time)
{
    struct hermes_address source;

    TRY(hermes_address_parse(from, &source));
    enum objection objection = grant_objection(grant, needed, &source, unix_time);
    return objection == OBJECTION_NONE ? HERMES_OK : grant_refuse(grant, "site", objection, needed, &source);
}

TEST(a_grant_limits_operation_time_and_source)
{
    struct grant grant = {.name = "web", .permissions = ALLOW_SIGN, .expires = 100, .network_count = 2};

    assert_ok(network_parse(&grant.networks[0], "192.0.2.128/25"));
    assert_ok(network_parse(&grant.networks[1], "2001:db8::/32"));
    assert_ok(admit(&grant, ALLOW_SIGN, "192.0.2.128:1", 99));
    assert_ok(admit(&grant, ALLOW_TLS, "[::ffff:192.0.2.255]:1", 99));
    assert_ok(admit(&grant, ALLOW_SIGN, "[2001:db8:ffff::1]:1", 99));
    assert_fails(admit(&grant, ALLOW_SIGN, "192.0.2.127:1", 99), HERMES_ERR_DENIED, "from 192.0.2.127");
    assert_fails(admit(&grant, ALLOW_SIGN, "[2001:db9::1]:1", 99), HERMES_ERR_DENIED, "from");
    assert_fails(admit(&grant, ALLOW_SIGN, "192.0.2.128:1", 100), HERMES_ERR_DENIED, "expired");
    assert_fails(admit(&grant, ALLOW_DECRYPT, "192.0.2.128:1", 99), HERMES_ERR_DENIED, "\"decrypt\"");
    grant.permissions = ALLOW_TLS;
    assert_fails(admit(&grant, ALLOW_SIGN, "192.0.2.128:1", 99), HERMES_ERR_DENIED,
                 "\"sign\"; an admin can run 'hermes grant site web --allow sign'");
}

TEST(networks_as_people_write_them)
{
    const char *const pairs[][2] = {{"192.0.2.7", "192.0.2.7/32"},
                                    {"0.0.0.0/0", "0.0.0.0/0"},
                                    {"2001:DB8::/32", "2001:db8::/32"},
                                    {"::/0", "::/0"}};
    struct network network;
    char text[HERMES_ADDRESS_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_ok(network_parse(&network, pairs[i][0]));
        assert_string_equal(network_format(&network, text), pairs[i][1]);
    }
    assert_fails(network_parse(&network, "192.0.2.7/24"), HERMES_ERR_INVALID, "192.0.2.0/24");
    assert_fails(network_parse(&network, "192.0.2.0/33"), HERMES_ERR_MALFORMED, "up to 32");
    assert_fails(network_parse(&network, "192.0.2.0/"), HERMES_ERR_MALFORMED, "prefix");
    assert_fails(network_parse(&network, "example.org"), HERMES_ERR_MALFORMED, "not a network");
}

TEST(tokens_survive_pasting_and_show_typing_errors)
{
    struct token token = {TOKEN_NODE, root.public.signing, alice.public};
    struct token parsed;
    char text[TOKEN_SIZE];
    char pasted[TOKEN_SIZE + 8];

    token_format(text, &token);
    snprintf(pasted, sizeof pasted, " %s\r\n", text);
    assert_ok(token_parse(&parsed, TOKEN_NODE, pasted));
    assert_memory_equal(&parsed, &token, sizeof token);
    assert_fails(token_parse(&parsed, TOKEN_CLUSTER, text), HERMES_ERR_INVALID, "is a node token, but");
    for (size_t i = 0; text[i]; i++) {
        char right = text[i];
        text[i] = right == 'A' ? 'B' : 'A';
        assert_int_equal(token_parse(&parsed, TOKEN_NODE, text), HERMES_ERR_MALFORMED);
        text[i] = '\0';
        assert_int_equal(token_parse(&parsed, TOKEN_NODE, text), HERMES_ERR_MALFORMED);
        text[i] = right;
    }
}

TEST(a_peers_failure_arrives_as_one_clean_line)
{
    const char reply[] = "\x01\x08\x00\x09no\nway\x1b[m";

    assert_int_equal(operate_reply_parse(&(struct operate_reply){0}, HERMES_BYTES(reply, sizeof reply - 1)),
                     HERMES_ERR_DENIED);
    assert_string_equal(hermes_error_message(), "no?way?[m");
    assert_fails(operate_reply_parse(&(struct operate_reply){0}, HERMES_BYTES("\x02\x00", 2)), HERMES_ERR_VERSION,
                 "later release");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impossible_rosters_are_refused_by_name),
        cmocka_unit_test(any_changed_bit_or_another_root_spoils_a_roster),
        cmocka_unit_test(only_current_admins_are_vouched_for),
        cmocka_unit_test(versions_rise_whatever_the_clock_says),
        cmocka_unit_test(default_quorums),
        cmocka_unit_test(a_policy_finds_each_of_a_thousand_clients_and_refuses_more),
        cmocka_unit_test(a_grant_limits_operation_time_and_source),
        cmocka_unit_test(networks_as_people_write_them),
        cmocka_unit_test(tokens_survive_pasting_and_show_typing_errors),
        cmocka_unit_test(a_peers_failure_arrives_as_one_clean_line),
    };

    seed_randomness(1);
    identity_generate(&root);
    identity_generate(&alice);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
