/* Policies that admins sign without knowing of each other's, and what comes of merging them. */
#include <hermes/array.h>

#include "admin/admin_list.h"
#include "admin/clients.h"
#include "seeded.h"
#include "unit.h"

enum {
    ALICE,
    BOB,
    ADMINS
};

struct scene {
    struct secret_identity root, admins[ADMINS];
    struct cluster cluster;
    uint64_t changes;
    size_t kept_count;
    struct policy **kept;
};

static const char *const names[ADMINS] = {"alice", "bob"};

static struct records *records_of(struct scene *scene)
{
    return &scene->cluster.folder.records;
}

static void scene_start(struct scene *scene)
{
    identity_generate(&scene->root);
    records_of(scene)->root = scene->root.public.signing;
    for (unsigned i = 0; i < ADMINS; i++) {
        struct newcomer newcomer = {0};
        identity_generate(&scene->admins[i]);
        assert_ok(newcomer_add(&newcomer, names[i], ROLE_ADMIN, &scene->admins[i].public));
        assert_ok(admins_revise(records_of(scene), &scene->root, i + 1, NULL, &newcomer));
    }
}

static void scene_clear(struct scene *scene)
{
    for (size_t i = 0; i < scene->kept_count; i++)
        policy_release(scene->kept[i]);
    free((void *)scene->kept);
    ballot_release(scene->cluster.ballots.own);
    records_clear(records_of(scene));
}

#define SCENE(name)                               \
    CLEANUP(scene_clear) struct scene name = {0}; \
    scene_start(&(name))

static struct policy *keep(struct scene *scene, struct policy *policy)
{
    struct policy **slot = ARRAY_APPEND(scene->kept, scene->kept_count);

    require(slot, "no memory");
    return *slot = policy;
}

static struct managed_key begin_command(struct scene *scene, unsigned admin, struct policy *base)
{
    struct ballots *ballots = &scene->cluster.ballots;
    const uint64_t list = records_of(scene)->admins->envelope.stamp.version;

    scene->cluster.identity = &scene->admins[admin];
    ballot_release(TAKE(ballots->own));
    assert_ok(
        ballot_sign(&ballots->own, list << 32 | ++scene->changes, &records_of(scene)->root, &scene->admins[admin]));
    return (struct managed_key){.policy = policy_keep(base)};
}

static struct policy *revise(struct scene *scene, unsigned admin, struct policy *base, const char *client,
                             const struct grant *grant)
{
    struct managed_key key = begin_command(scene, admin, base);

    assert_ok(policy_revise(&scene->cluster, &key, client, grant));
    return keep(scene, key.policy);
}

static const struct grant *named(struct policy *policy, const char *client)
{
    return policy_grant_named(policy, client);
}

static struct policy *grant_anew(struct scene *scene, unsigned admin, struct policy *base, const char *client)
{
    struct grant grant = {.permissions = ALLOW_TLS};

    SET_TEXT(grant.name, client);
    randombytes_buf(&grant.client, sizeof grant.client);
    return revise(scene, admin, base, client, &grant);
}

static struct policy *set_rate(struct scene *scene, unsigned admin, struct policy *base, const char *client,
                               uint32_t rate)
{
    const struct grant *earlier = named(base, client);

    require(earlier, "%s has no grant", client);
    struct grant grant = *earlier;
    grant.rate = rate;
    return revise(scene, admin, base, client, &grant);
}

/* As one node hears of another's policy. */
static struct policy *hear(struct scene *scene, struct policy *held, const struct policy *sent)
{
    AUTO(policy_release) struct policy *offered = NULL;
    struct policy *merged;

    assert_ok(policy_parse(&offered, &records_of(scene)->root, sent->envelope.encoded));
    assert_int_equal(stamp_compare(&offered->envelope.stamp, &sent->envelope.stamp), 0);
    assert_ok(policy_update(&merged, held, offered, records_of(scene)->admins));
    return keep(scene, merged);
}

static uint32_t rate_of(struct policy *policy, const char *client)
{
    const struct grant *grant = named(policy, client);

    require(grant, "%s has no grant", client);
    return grant->rate;
}

TEST(a_later_policy_that_has_missed_changes_undoes_none)
{
    SCENE(scene);
    struct policy *common = grant_anew(&scene, ALICE, grant_anew(&scene, ALICE, NULL, "thief"), "www");
    struct policy *ours = revise(&scene, ALICE, common, "thief", NULL);
    ours = grant_anew(&scene, ALICE, set_rate(&scene, ALICE, ours, "www", 1), "mail");
    struct policy *theirs = grant_anew(&scene, BOB, set_rate(&scene, BOB, common, "thief", 9), "shop");

    struct policy *merged = hear(&scene, ours, theirs);
    assert_int_equal(stamp_compare(&merged->envelope.stamp, &hear(&scene, theirs, ours)->envelope.stamp), 0);
    assert_null(named(merged, "thief"));
    assert_int_equal(rate_of(merged, "www"), 1);
    assert_int_equal(merged->count, 3);

    assert_int_equal(merged->part_count, 2);
    assert_int_equal(hear(&scene, merged, grant_anew(&scene, BOB, merged, "blog"))->part_count, 0);
}

TEST(terms_that_were_set_for_a_credential_as_it_was_replaced_are_found)
{
    SCENE(scene);
    struct policy *common = grant_anew(&scene, ALICE, NULL, "www");
    struct policy *replaced = grant_anew(&scene, BOB, common, "www");
    struct policy *merged = hear(&scene, set_rate(&scene, ALICE, common, "www", 9), replaced);
    const struct grant latest = policy_latest_terms(merged, named(merged, "www"));

    assert_int_equal(latest.rate, 9);
    assert_true(channel_key_equal(&latest.client, &named(replaced, "www")->client));
}

TEST(a_revocation_also_ends_a_grant_that_it_never_saw)
{
    SCENE(scene);
    struct policy *common = grant_anew(&scene, ALICE, NULL, "www");
    struct policy *failed = grant_anew(&scene, BOB, common, "guest");
    struct policy *revoked = revise(&scene, ALICE, common, "guest", NULL);

    assert_null(named(hear(&scene, revoked, failed), "guest"));
    assert_non_null(named(hear(&scene, revoked, grant_anew(&scene, BOB, common, "guest")), "guest"));
}

TEST(a_removed_admin_cannot_merge_anything_in)
{
    SCENE(scene);
    struct policy *common = grant_anew(&scene, ALICE, NULL, "www");
    struct policy *hostile = revise(&scene, BOB, grant_anew(&scene, BOB, common, "backdoor"), "www", NULL);
    struct policy *later = grant_anew(&scene, ALICE, common, "mail");
    struct policy *both = hear(&scene, later, hostile);

    assert_non_null(named(both, "backdoor"));
    assert_ok(admins_revise(records_of(&scene), &scene.root, ADMINS + 1, "bob", NULL));
    struct policy *results[] = {hear(&scene, later, hostile), hear(&scene, later, both), hear(&scene, common, both),
                                hear(&scene, NULL, both), hear(&scene, hostile, later)};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        assert_int_equal(stamp_compare(&results[i]->envelope.stamp, &later->envelope.stamp), 0);
}

TEST(a_key_that_is_split_again_after_its_deletion_takes_no_old_grant_over)
{
    SCENE(scene);
    struct policy *old = grant_anew(&scene, ALICE, NULL, "www");
    struct managed_key key = begin_command(&scene, ALICE, NULL);

    assert_ok(policy_reset(&scene.cluster, &key));
    assert_int_equal(hear(&scene, keep(&scene, key.policy), old)->count, 0);
}

TEST(a_forgotten_revocation_does_not_let_an_old_policy_back)
{
    SCENE(scene);
    struct policy *old = grant_anew(&scene, ALICE, grant_anew(&scene, ALICE, NULL, "www"), "thief");
    static struct grant passers_by[REVOCATIONS_MAX];
    const struct grant *all[REVOCATIONS_MAX];

    for (size_t i = 0; i < REVOCATIONS_MAX; i++) {
        snprintf(passers_by[i].name, NAME_SIZE, "client%zu", i);
        randombytes_buf(&passers_by[i].client, sizeof passers_by[i].client);
        all[i] = &passers_by[i];
    }
    struct managed_key key = begin_command(&scene, ALICE, revise(&scene, ALICE, old, "thief", NULL));
    assert_ok(policy_revoke_all(&scene.cluster, &key, all, REVOCATIONS_MAX));
    assert_null(policy_revocation_of(keep(&scene, key.policy), named(old, "thief")));

    struct policy *merged = hear(&scene, key.policy, old);
    assert_int_equal(merged->part_count, 0);
    assert_non_null(named(merged, "www"));
    assert_null(named(merged, "thief"));
}

TEST(a_later_policy_of_format_1_undoes_no_revocation)
{
    SCENE(scene);
    struct policy *granted = grant_anew(&scene, ALICE, NULL, "thief");
    struct policy *revoked = revise(&scene, ALICE, granted, "thief", NULL);
    struct policy *bare = grant_anew(&scene, BOB, granted, "www");
    struct policy *merged;

    bare->has_history = false;
    bare->void_below = bare->grants[0].made_in = bare->grants[1].made_in = bare->envelope.stamp.version;
    assert_ok(policy_update(&merged, revoked, bare, records_of(&scene)->admins));
    assert_null(named(keep(&scene, merged), "thief"));
    assert_null(named(hear(&scene, granted, grant_anew(&scene, ALICE, merged, "mail")), "thief"));
}

TEST(too_many_forks_are_refused_and_none_is_dropped)
{
    SCENE(scene);
    struct policy *common = grant_anew(&scene, ALICE, NULL, "www");
    struct policy *held = common;
    AUTO(policy_release) struct policy *wary = NULL;

    for (unsigned i = 0; i < POLICY_PARTS_MAX; i++)
        held = hear(&scene, held, grant_anew(&scene, BOB, common, (char[]){(char)('a' + i), '\0'}));
    assert_int_equal(held->count, POLICY_PARTS_MAX + 1);
    assert_fails(policy_update(&held, held, grant_anew(&scene, BOB, common, "last"), records_of(&scene)->admins),
                 HERMES_ERR_LIMIT, "more than 16 policies");

    assert_ok(admins_revise(records_of(&scene), &scene.root, ADMINS + 1, "bob", NULL));
    assert_ok(
        policy_parse_warily(&wary, &records_of(&scene)->root, records_of(&scene)->admins, held->envelope.encoded));
    assert_int_equal(wary->part_count, 0);
}

TEST(each_entry_keeps_its_author_and_cannot_be_given_another)
{
    SCENE(scene);
    struct policy *policy = set_rate(&scene, ALICE, grant_anew(&scene, BOB, NULL, "www"), "www", 5);
    const struct grant *found = named(grant_anew(&scene, BOB, policy, "mail"), "www");
    const struct key_id *id = &policy->key_id;

    require(found, "www has no grant");
    struct grant grant = *found;
    assert_string_equal(grant_issuer(&grant, id, records_of(&scene)->admins).name, "bob");
    assert_string_equal(grant_terms_author(&grant, id, records_of(&scene)->admins).name, "alice");

    grant.rate = 0;
    assert_null(grant_terms_author(&grant, id, records_of(&scene)->admins).name);
    assert_ok(grant_attest(&grant, false, id, "alice", &scene.admins[BOB]));
    assert_string_equal(grant_terms_author(&grant, id, records_of(&scene)->admins).name, "bob");
    assert_ok(grant_attest(&grant, false, id, "alice", &scene.root));
    assert_null(grant_terms_author(&grant, id, records_of(&scene)->admins).name);

    assert_ok(admins_revise(records_of(&scene), &scene.root, ADMINS + 1, "bob", NULL));
    assert_true(grant_issuer(&grant, id, records_of(&scene)->admins).removed);
}

enum {
    FORKS = 4,
    CLIENTS = 3,
    STEPS = 40,
    RUNS = 30
};

/* What every command did, apart from how policies hold it. */
struct history {
    size_t revoked_count;
    struct channel_key revoked[STEPS];
    struct grant latest[CLIENTS]; /* without permissions after a revocation */
};

static bool was_revoked(const struct history *history, const struct channel_key *client)
{
    for (size_t i = 0; i < history->revoked_count; i++)
        if (channel_key_equal(&history->revoked[i], client))
            return true;
    return false;
}

static void change_at_random(struct scene *scene, struct policy **fork, struct history *history)
{
    const unsigned client = randombytes_uniform(CLIENTS);
    const char name[] = {(char)('a' + client), '\0'};
    const struct grant *earlier = named(*fork, name);
    const unsigned kind = randombytes_uniform(earlier ? 3 : 2);

    if (earlier && kind < 2)
        history->revoked[history->revoked_count++] = earlier->client;
    if (kind == 0)
        *fork = revise(scene, ALICE, *fork, name, NULL);
    else if (kind == 1)
        *fork = grant_anew(scene, BOB, *fork, name);
    else
        *fork = set_rate(scene, ALICE, *fork, name, (uint32_t)scene->changes);
    history->latest[client] = named(*fork, name) ? *named(*fork, name) : (struct grant){0};
}

static void check_outcome(struct policy *policy, const struct history *history)
{
    for (size_t i = 0; i < history->revoked_count; i++)
        assert_null(policy_find(policy, &history->revoked[i]));
    for (unsigned client = 0; client < CLIENTS; client++) {
        const struct grant *latest = &history->latest[client];
        const struct grant *found = named(policy, (char[]){(char)('a' + client), '\0'});
        if (!latest->permissions)
            assert_null(found);
        else if (!was_revoked(history, &latest->client))
            assert_true(grants_equal(found, latest));
    }
}

TEST(random_forks_agree_in_the_end_on_the_latest_change_to_each_client)
{
    for (unsigned run = 0; run < RUNS; run++) {
        SCENE(scene);
        struct history history = {0};
        struct policy *forks[FORKS] = {grant_anew(&scene, ALICE, NULL, "first")};

        for (size_t i = 1; i < FORKS; i++)
            forks[i] = forks[0];
        for (unsigned step = 0; step < STEPS; step++) {
            struct policy **fork = &forks[randombytes_uniform(FORKS)];
            if (randombytes_uniform(4) == 0)
                *fork = hear(&scene, *fork, forks[randombytes_uniform(FORKS)]);
            else
                change_at_random(&scene, fork, &history);
        }
        for (size_t i = 0; i < (size_t)2 * FORKS * FORKS; i++)
            forks[i % FORKS] = hear(&scene, forks[i % FORKS], forks[i / FORKS % FORKS]);
        for (size_t i = 0; i < FORKS; i++) {
            assert_int_equal(stamp_compare(&forks[i]->envelope.stamp, &forks[0]->envelope.stamp), 0);
            check_outcome(forks[i], &history);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_policy_that_has_missed_changes_undoes_none),
        cmocka_unit_test(terms_that_were_set_for_a_credential_as_it_was_replaced_are_found),
        cmocka_unit_test(a_revocation_also_ends_a_grant_that_it_never_saw),
        cmocka_unit_test(a_removed_admin_cannot_merge_anything_in),
        cmocka_unit_test(a_key_that_is_split_again_after_its_deletion_takes_no_old_grant_over),
        cmocka_unit_test(a_forgotten_revocation_does_not_let_an_old_policy_back),
        cmocka_unit_test(a_later_policy_of_format_1_undoes_no_revocation),
        cmocka_unit_test(too_many_forks_are_refused_and_none_is_dropped),
        cmocka_unit_test(each_entry_keeps_its_author_and_cannot_be_given_another),
        cmocka_unit_test(random_forks_agree_in_the_end_on_the_latest_change_to_each_client),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
