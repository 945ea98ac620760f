/* The stored samples of an admin folder. Their passphrase is "sample", and their key is samples/keys/rsa-2048.pem. */
#include "admin/endorsement.h"
#include "unit.h"

#define SAMPLE(name)                                                        \
    CLEANUP(folder_close) struct folder name = FOLDER_CLOSED;               \
    assert_ok(folder_locate(&(name), TESTS_DIR "/samples/admin-folder-1")); \
    assert_ok(folder_load(&(name)))

TEST(the_records_open_whole)
{
    SAMPLE(folder);
    const struct records *records = &folder.records;
    AUTO_BUFFER struct hermes_buffer again = {0};

    assert_int_equal(records->node_count, 4);
    assert_non_null(records_node_named(records, "n4"));
    assert_null(records_node_named(records, "n3"));
    assert_int_equal(records->leftover_count, 1);
    assert_string_equal(records_node_with(records, &records->leftovers[0].node)->member.name, "n3");
    assert_true(records_withdrawn(records, WITHDRAWN_NODE, "n3"));
    assert_int_equal(records->admins->count, 3);
    assert_string_equal(records->admins->entries[2].name, "nagios");
    assert_true(records->admins_published);

    /* Format 2 only adds to the end. */
    const size_t head = strlen("hermes cluster\n") + 1;
    assert_ok(records_encode(&again, records));
    assert_int_equal(again.size, folder.stored.size + 1 + (size_t)3 * SIGNATURE_SIZE);
    assert_memory_equal(again.data + head, folder.stored.data + head, folder.stored.size - head - HASH_SIZE);
}

TEST(the_copy_of_its_key_opens)
{
    SAMPLE(folder);
    AUTO_FREE struct key_id *ids = NULL;
    AUTO_BUFFER struct hermes_buffer storage = {0};
    AUTO(roster_release) struct roster *roster = NULL;
    AUTO(policy_release) struct policy *policy = NULL;
    struct bundle copy;
    size_t count = 0;

    assert_ok(folder_list_copies(&ids, &count, &folder));
    require(count == 1, "%zu copies", count);
    assert_ok(folder_read_copy(&copy, &storage, &folder, ids));
    assert_ok(roster_parse(&roster, &folder.records.root, copy.roster));
    assert_ok(policy_parse(&policy, &folder.records.root, copy.policy));
    assert_string_equal(roster->name, "web");
    assert_string_equal(roster->members[2].name, "n4");
    assert_string_equal(policy->grants[0].name, "www");
    assert_int_equal(policy->grants[0].rate, 9);
    assert_int_equal(policy->void_below, policy->envelope.stamp.version);
    assert_null(grant_issuer(&policy->grants[0], ids, folder.records.admins).name);
}

TEST(format_2_opens_with_its_endorsements_and_a_merged_policy)
{
    CLUSTER(cluster);
    const struct records *records = &cluster.folder.records;
    AUTO_SECRET struct vault *vault = NULL;
    AUTO_FREE struct key_id *ids = NULL;
    AUTO_BUFFER struct hermes_buffer storage = {0};
    AUTO(policy_release) struct policy *policy = NULL;
    struct bundle copy;
    size_t count = 0;
    char text[] = "sample";

    assert_ok(folder_locate(&cluster.folder, TESTS_DIR "/samples/admin-folder-2"));
    assert_ok(folder_load(&cluster.folder));
    assert_ok(folder_read_vault(&vault, &cluster.folder, VAULT_ADMIN, NULL));
    assert_ok(vault_unlock(&cluster.identity, vault, &(struct passphrase){.text = text}));
    assert_int_equal(records->node_count, 3);
    for (size_t i = 0; i < records->node_count; i++)
        assert_ok(node_require_endorsed(&cluster, &records->nodes[i]));

    assert_ok(folder_list_copies(&ids, &count, &cluster.folder));
    require(count == 1, "%zu copies", count);
    assert_ok(folder_read_copy(&copy, &storage, &cluster.folder, ids));
    assert_ok(policy_parse(&policy, &records->root, copy.policy));
    require(policy->part_count == 2 && policy->count == 1 && policy->revocation_count == 1,
            "it is not as it was stored");
    assert_string_equal(policy->grants[0].name, "mail");
    assert_string_equal(grant_issuer(&policy->grants[0], ids, records->admins).name, "bob");
    assert_string_equal(revocation_author(&policy->revocations[0], ids, records->admins).name, "admin");
}

TEST(its_three_keys_unlock)
{
    SAMPLE(folder);
    char text[] = "sample";

    for (enum vault_kind kind = VAULT_ROOT; kind <= VAULT_MONITOR; kind++) {
        AUTO_SECRET struct vault *vault = NULL;
        AUTO_SECRET struct secret_identity *identity = NULL;

        assert_ok(folder_read_vault(&vault, &folder, kind, NULL));
        assert_ok(vault_unlock(&identity, vault, &(struct passphrase){.text = text}));
        const struct admin *listed = admins_find(folder.records.admins, &identity->public.channel);
        if (kind == VAULT_ROOT)
            assert_true(signing_key_equal(&identity->public.signing, &folder.records.root));
        else
            assert_true(listed && listed->role == (kind == VAULT_ADMIN ? ROLE_ADMIN : ROLE_MONITOR));
    }
}

TEST(a_later_format_is_named_as_such)
{
    SAMPLE(folder);
    CLEANUP(records_clear) struct records records = {0};

    folder.stored.data[strlen("hermes cluster\n")] = 3;
    assert_fails(records_decode(&records, hermes_buffer_bytes(&folder.stored)), HERMES_ERR_VERSION, "later release");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_records_open_whole),
        cmocka_unit_test(the_copy_of_its_key_opens),
        cmocka_unit_test(format_2_opens_with_its_endorsements_and_a_merged_policy),
        cmocka_unit_test(its_three_keys_unlock),
        cmocka_unit_test(a_later_format_is_named_as_such),
    };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
