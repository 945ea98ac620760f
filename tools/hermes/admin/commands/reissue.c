#include <stdio.h>

#include "admin/admin_commands.h"
#include "admin/granting.h"
#include "admin/survey.h"

enum {
    OPTION_OUT_DIR = OPTION_OWN,
    OPTION_DEADLINE,
};

struct request {
    const char *out_dir;
    uint32_t deadline_ms;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == OPTION_OUT_DIR)
        request->out_dir = text;
    else if (key == OPTION_DEADLINE)
        request->deadline_ms = option_deadline_ms(state, text);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct usage usage = {
    .arguments = "CLIENT --out-dir DIR\nKEY[,KEY...] CLIENT --out-dir DIR",
    .about =
        "Makes a client's key files useless, and writes new ones on the same terms. Use it after a theft.\v"
        "It covers every key that the client has. If you name some, it covers those and the others that accept a "
        "present or former credential of theirs. A revoked grant stays revoked, and an expired one expired. The server "
        "cannot sign until it has loaded the new files. Each run ends the files of the run before.",
    .least = 1,
    .most = 2,
    .force = FORCE_UNHEARD,
    .options =
        (const struct argp_option[]){
            {"out-dir", OPTION_OUT_DIR, "DIR", 0, "write DIR/KEY.key for each key"},
            {"deadline", OPTION_DEADLINE, "TIME", 0,
             "how long the server waits for a signature (default: as in the file that is in DIR, or 2s)"},
            {0},
        },
    .parser = parse_option,
};

/* An earlier credential counts too: a run that failed, or a revocation, may have ended it on this key alone. */
static bool has_had(const struct managed_key *key, const struct grant *grant)
{
    const struct policy *policy = key->policy;

    for (size_t i = 0; policy && i < policy->revocation_count; i++)
        if (channel_key_equal(&policy->revocations[i].client, &grant->client))
            return true;
    return policy_find(policy, &grant->client) != NULL;
}

/* Whoever has one key's file can make the files of all keys that its credential opens. A key that cannot be read may
 * be one of those, so it fails. */
static hermes_status choose_keys(struct key_set *keys, struct failures *failures, struct cluster *cluster,
                                 const char *names, const char *client)
{
    AUTO_KEY_SET struct key_set all = {0};

    TRY(survey_list(&all, cluster, NULL));
    TRY(survey_pick(keys, cluster, names));
    for (size_t i = 0, named = keys->count; i < all.count; i++) {
        struct managed_key *key = all.all[i];
        const struct grant *grant = policy_grant_named(key->policy, client);
        bool is_named = false;
        bool is_exposed = false;

        for (size_t j = 0; j < named; j++) {
            is_named |= keys->all[j] == key;
            is_exposed |= grant && has_had(keys->all[j], grant);
        }
        if (is_named)
            continue;
        if (is_exposed)
            TRY(key_set_add(keys, key));
        else
            key_passes(failures, key, turnout_require_heard(cluster, key));
    }
    return HERMES_OK;
}

/* Each old credential gets a successor of its own, so that no new file opens more keys than the old one did. `earlier`
 * has the old credentials of the plans so far. */
static struct secret_identity *successor_of(size_t index, const struct channel_key *earlier,
                                            struct secret_identity *fresh)
{
    for (size_t i = 0; i < index; i++)
        if (channel_key_equal(&earlier[i], &earlier[index]))
            return &fresh[i];
    identity_generate(&fresh[index]);
    return &fresh[index];
}

/* A file that is in the folder may be a copy of the stolen one, so its credential is never kept. */
static hermes_status make_plan(struct plan *plan, const struct granting *granting, const struct grant *earlier,
                               struct secret_identity *identity)
{
    plan->grant = policy_latest_terms(plan->key->policy, earlier);
    plan->identity = identity;
    plan->grant.client = plan->identity->public.channel;
    plan->ends_earlier = true;
    return plan_open_output(plan, granting);
}

static hermes_status reissue(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const struct options *options = cluster->options;
    const char *client = options->words[options->word_count - 1];
    CLEANUP(granting_clear)
    struct granting granting = {.out_dir = request->out_dir, .deadline_ms = request->deadline_ms};
    struct failures *failures = &granting.failures;
    AUTO_KEY_SET struct key_set keys = {0};
    AUTO_KEY_SET struct key_set ungranted = {0};

    TRY(name_check("client", client));
    TRY(choose_keys(&keys, failures, cluster, options->word_count == 2 ? options->words[0] : NULL, client));
    const size_t concerned = keys.count + failures->count;
    TRY(granting_begin(&granting, &keys));

    AUTO_FREE struct channel_key *credentials = calloc(keys.count, sizeof *credentials);
    REQUIRE_MEMORY(credentials);
    for (size_t i = 0; i < granting.count; i++) {
        struct plan *plan = &granting.plans[i];
        const struct grant *earlier = policy_grant_named(plan->key->policy, client);

        plan->dropped = true;
        if (!key_passes(failures, plan->key, turnout_require_read(cluster, plan->key)))
            continue;
        if (!earlier) {
            TRY(key_set_add(&ungranted, plan->key));
            continue;
        }
        credentials[i] = earlier->client;
        hermes_status status = make_plan(plan, &granting, earlier, successor_of(i, credentials, granting.fresh));
        plan->dropped = !key_passes(failures, plan->key, status);
    }
    if (ungranted.count == concerned) {
        TRY(turnout_require_all_keys(cluster));
        return FAIL(
            HERMES_ERR_NOT_FOUND,
            "client %s has no grant to reissue; 'hermes status' lists the clients, and 'hermes grant' brings back one "
            "that was revoked",
            client);
    }

    TRY(policies_revoke(cluster, &ungranted, client));
    for (size_t i = 0; i < ungranted.count; i++)
        TRY(key_set_add(&granting.revised, ungranted.all[i]));
    TRY(granting_commit(&granting, cluster));
    policies_confirm_revoked(failures, cluster, &ungranted, client);
    TRY(failures_conclude(failures, concerned, "the old key files may still work for"));
    TRY(turnout_require_all_keys(cluster));

    const size_t reissued = keys.count - ungranted.count;
    printf(
        "The earlier files of client %s for %zu key%s no longer work. Install the new ones, and reload the server.\n",
        client, reissued, reissued == 1 ? "" : "s");
    return HERMES_OK;
}

int command_reissue(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (!request.out_dir)
        return usage_error(argv[0], "say where to write the new key files, with --out-dir DIR");
    return cluster_run(&options, ACCESS_ADMIN, reissue, &request);
}
