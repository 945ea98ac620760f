#include <stdio.h>

#include "admin/admin_commands.h"
#include "admin/clients.h"
#include "admin/failures.h"
#include "admin/survey.h"
#include "admin/sync.h"

enum {
    OPTION_ALL = OPTION_OWN
};

static error_t parse_option(int key, __attribute__((unused)) char *text, struct argp_state *state)
{
    if (key != OPTION_ALL)
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
}

static const struct usage usage = {
    .arguments = "KEY[,KEY...] CLIENT\n--all CLIENT",
    .about = "Makes a client's key files useless.\v"
             "It succeeds once the nodes that have not stored this are too few to sign. They learn of it from the "
             "others when they return.",
    .least = 1,
    .most = 2,
    .force = "go on although too few nodes answer, or none knows the client",
    .options = (const struct argp_option[]){{"all", OPTION_ALL, 0, 0, "for every key"}, {0}},
    .parser = parse_option,
};

static hermes_status choose_keys(struct key_set *keys, struct cluster *cluster, bool all)
{
    if (!all)
        return survey_list(keys, cluster, cluster->options->words[0]);
    TRY(survey(cluster, (struct selection){.everything = true}));
    return survey_live_keys(keys, cluster);
}

/* One key that is out of reach must not keep a thief in the others. */
static hermes_status revoke_client(struct cluster *cluster, const void *request)
{
    struct records *records = &cluster->folder.records;
    const bool all = *(const bool *)request;
    const char *client = cluster->options->words[all ? 0 : 1];
    AUTO_KEY_SET struct key_set keys = {0};
    AUTO_KEY_SET struct key_set heard = {0};
    FAILURES(failures);
    size_t granted = 0;

    TRY(name_check("client", client));
    TRY(choose_keys(&keys, cluster, all));
    for (size_t i = 0; i < keys.count; i++) {
        if (!key_passes(&failures, keys.all[i], turnout_require_read(cluster, keys.all[i])))
            continue;
        TRY(key_set_add(&heard, keys.all[i]));
        if (!policy_grant_named(keys.all[i]->policy, client))
            continue;
        TRY(records_withdraw(records, WITHDRAWN_CLIENT, client));
        granted++;
    }
    REQUIRE(failures.count || records_withdrawn(records, WITHDRAWN_CLIENT, client) || cluster->options->force ||
                (all && !turnout_knows_all_keys(cluster)),
            HERMES_ERR_NOT_FOUND,
            "there is no client named %s to revoke; 'hermes status' lists the clients. To undo a grant that "
            "failed, give --force",
            client);

    TRY(policies_revoke(cluster, &heard, client));
    TRY(cluster_save(cluster));
    TRY(sync_commit(cluster, &heard));
    policies_confirm_revoked(&failures, cluster, &heard, client);
    like_lines_warn(&failures.reasons);
    REQUIRE(!failures.count, HERMES_ERR_UNREACHABLE,
            "%s may still be able to use %zu of %zu keys, for the reasons above", client, failures.count, keys.count);

    if (granted)
        printf("Client %s is revoked from %zu key%s.\n", client, granted, granted == 1 ? "" : "s");
    if (all)
        TRY(turnout_require_all_keys(cluster));
    if (!granted)
        printf("Client %s is revoked already.\n", client);
    return HERMES_OK;
}

int command_revoke(int argc, char **argv)
{
    bool all = false;
    struct options options;

    options_parse(&options, &usage, &all, argc, argv);
    if (options.word_count != (all ? 1 : 2))
        return usage_error(argv[0], "it takes KEY CLIENT, or --all CLIENT");
    return cluster_run(&options, ACCESS_ADMIN, revoke_client, &all);
}
