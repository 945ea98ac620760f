/* What the commands believe of a key when two of its three nodes say so, and no current admin has signed it. */
#include "admin/admin_list.h"
#include "unit.h"

enum {
    NODES = 3
};

struct scene {
    struct secret_identity root, alice, bob;
    struct records records;
    struct member members[NODES];
};

static uint64_t next_version(const struct records *of)
{
    return of->admins ? admins_next_version(of->admins->envelope.stamp.version) : 1;
}

static void add_admin(struct scene *scene, const char *name, struct secret_identity *identity)
{
    struct newcomer newcomer = {0};

    identity_generate(identity);
    assert_ok(newcomer_add(&newcomer, name, ROLE_ADMIN, &identity->public));
    assert_ok(admins_revise(&scene->records, &scene->root, next_version(&scene->records), NULL, &newcomer));
}

/* The admin list has changed once, so there are versions that predate it. */
static void scene_start(struct scene *scene)
{
    identity_generate(&scene->root);
    scene->records.root = scene->root.public.signing;
    add_admin(scene, "alice", &scene->alice);
    add_admin(scene, "bob", &scene->bob);
    for (unsigned i = 0; i < NODES; i++) {
        struct secret_identity node;
        identity_generate(&node);
        scene->members[i] = (struct member){
            .index = i + 1, .name = {(char)('a' + i)}, .identity = node.public, .addresses = "192.0.2.1:7400"};
        assert_ok(records_put_node(&scene->records, &scene->members[i]));
    }
}

static void scene_clear(struct scene *scene)
{
    records_clear(&scene->records);
}

#define SCENE(name)                               \
    CLEANUP(scene_clear) struct scene name = {0}; \
    scene_start(&(name))

static uint64_t list_version(const struct scene *scene)
{
    return scene->records.admins->envelope.stamp.version;
}

static hermes_status offer_roster(struct scene *scene, const struct secret_identity *signer, uint64_t list,
                                  size_t witnesses)
{
    const struct roster draft = {
        .envelope.stamp.version = list << 32 | 1,
        .name = "web",
        .params = {KEY_RSA, SHARING_ADDITIVE, INDEX_DEFAULT_LIMIT, .exponent = 65537, .size = 16,
                   .modulus = {1, [15] = 1}},
        .threshold = NODES,
        .quorum = NODES,
        .refresh_ms = REFRESH_MIN_MS,
        .count = NODES,
        .members = scene->members,
    };
    AUTO(roster_release) struct roster *roster = NULL;
    struct list_entry entries[NODES];
    struct peer nodes[NODES];
    struct peer *all[NODES];

    assert_ok(roster_sign(&roster, &draft, &scene->records.root, signer));
    for (size_t i = 0; i < NODES; i++) {
        entries[i] = (struct list_entry){.key_id = roster->key_id, .summary.roster.version = 1};
        if (i < witnesses)
            entries[i].summary.roster = roster->envelope.stamp;
        nodes[i] = (struct peer){.member = scene->members[i], .key_count = 1, .keys = &entries[i]};
        all[i] = &nodes[i];
    }

    struct managed_key key = {.id = roster->key_id};
    hermes_status status = key_absorb(&key, &(struct bundle){.roster = roster->envelope.encoded},
                                      &(struct trust){&scene->records, &(struct peers){.count = NODES, .all = all}});
    assert_int_equal(key.roster != NULL, status == HERMES_OK);
    roster_release(key.roster);
    return status;
}

/* The next 'hermes admin remove' would sign it, and the third node would deal to whomever it names. */
TEST(nodes_cannot_pass_off_a_roster_of_their_own_as_a_removed_admins)
{
    SCENE(scene);
    struct secret_identity thief;

    identity_generate(&thief);
    assert_fails(offer_roster(&scene, &thief, 1, 2), HERMES_ERR_DENIED, "no current admin signed");
}

TEST(what_a_removed_admin_left_is_believed_on_the_word_of_most_nodes)
{
    SCENE(scene);
    struct secret_identity carol;
    uint64_t his_last_list = list_version(&scene);

    assert_ok(admins_revise(&scene.records, &scene.root, next_version(&scene.records), "bob", NULL));
    add_admin(&scene, "carol", &carol);
    assert_ok(offer_roster(&scene, &scene.bob, his_last_list, 2));
    assert_fails(offer_roster(&scene, &scene.bob, his_last_list, 1), HERMES_ERR_DENIED, "no current admin signed");
}

TEST(a_removed_admin_cannot_outrank_what_was_signed_since)
{
    SCENE(scene);
    struct secret_identity carol;

    assert_ok(admins_revise(&scene.records, &scene.root, next_version(&scene.records), "bob", NULL));
    uint64_t removal = list_version(&scene);
    add_admin(&scene, "carol", &carol);
    assert_fails(offer_roster(&scene, &scene.bob, removal, NODES), HERMES_ERR_DENIED, "no current admin signed");
}

TEST(a_full_list_forgets_the_earliest_removal)
{
    SCENE(scene);
    struct secret_identity passer_by;

    assert_ok(admins_revise(&scene.records, &scene.root, next_version(&scene.records), "bob", NULL));
    for (unsigned i = 0; i < ADMINS_MAX; i++) {
        assert_ok(offer_roster(&scene, &scene.bob, 1, 2));
        add_admin(&scene, "carol", &passer_by);
        assert_ok(admins_revise(&scene.records, &scene.root, next_version(&scene.records), "carol", NULL));
    }
    assert_int_equal(offer_roster(&scene, &scene.bob, 1, 2), HERMES_ERR_DENIED);
    assert_ok(offer_roster(&scene, &passer_by, 1, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_cannot_pass_off_a_roster_of_their_own_as_a_removed_admins),
        cmocka_unit_test(what_a_removed_admin_left_is_believed_on_the_word_of_most_nodes),
        cmocka_unit_test(a_removed_admin_cannot_outrank_what_was_signed_since),
        cmocka_unit_test(a_full_list_forgets_the_earliest_removal),
    };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
