#include <stdio.h>
#include <string.h>

#include "admin/admin_commands.h"
#include "admin/admin_list.h"
#include "admin/ballots.h"
#include "admin/clients.h"
#include "admin/enrol.h"
#include "admin/leaver.h"
#include "admin/survey.h"
#include "admin/turnout.h"

enum {
    OPTION_MONITOR = OPTION_AFTER_ROOT,
    OPTION_REVOKE_GRANTS,
    OPTION_KEEP_GRANTS,
};

/* What a removal remembers if it starts again. */
struct removal {
    struct leaver leaver;
    bool agreed;
};

struct request {
    struct root_source root;
    const char *monitor_folder;
    bool revoke_grants, keep_grants;
    struct removal *removal;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == OPTION_MONITOR)
        request->monitor_folder = text;
    else if (key == OPTION_REVOKE_GRANTS)
        request->revoke_grants = true;
    else if (key == OPTION_KEEP_GRANTS)
        request->keep_grants = true;
    else
        return root_parse_option(&request->root, key, text);
    return 0;
}

/* The admin list travels with every key, so the newest is known once every key has been heard. */
static hermes_status survey_for_change(struct cluster *cluster, const struct secret_identity *signer)
{
    ballots_begin(cluster, signer);
    TRY(survey(cluster, (struct selection){.everything = true}));
    for (size_t i = 0; i < cluster->keys.count; i++)
        TRY(turnout_require_heard(cluster, cluster->keys.all[i]));
    return turnout_require_majority_if_keyless(cluster);
}

static hermes_status parse_newcomer(struct newcomer *out, const struct signing_key *root, const char *name,
                                    const char *token)
{
    AUTO_FREE char *admin = strdup(token);
    struct identity identity;

    REQUIRE_MEMORY(admin);
    char *monitor = strchr(admin, '+');
    if (monitor)
        *monitor++ = '\0';
    TRY(token_parse_for(&identity, root, TOKEN_ADMIN, admin));
    TRY(newcomer_add(out, name, ROLE_ADMIN, &identity));
    REQUIRE(monitor, HERMES_ERR_MALFORMED, "the token is cut short; 'hermes init --join' prints it again");
    TRY(token_parse_for(&identity, root, TOKEN_MONITOR, monitor));
    return newcomer_add(out, name, ROLE_MONITOR, &identity);
}

static hermes_status make_monitor(struct newcomer *out, const struct cluster *cluster, const char *name,
                                  const char *path)
{
    const struct records *records = &cluster->folder.records;
    CLEANUP(folder_close) struct folder folder = FOLDER_CLOSED;
    struct identity identity;
    char admin_key[PATH_MAX];
    bool is_new;

    TRY(folder_locate(&folder, path));
    TRY(folder_vault_path(admin_key, &folder, VAULT_ADMIN));
    REQUIRE(access(admin_key, F_OK) != 0, HERMES_ERR_EXISTS, "%s is an admin's folder; name a new one", folder.path);
    TRY(folder_prepare(&folder, path, &is_new));
    if (is_new)
        folder.records.root = records->root;
    REQUIRE(signing_key_equal(&folder.records.root, &records->root), HERMES_ERR_EXISTS,
            "%s belongs to another cluster; name a new folder", path);
    TRY(folder_ensure_vault(&identity, &folder, VAULT_MONITOR, NULL));
    for (size_t i = 0; i < records->node_count; i++) {
        const struct recorded_node *node = &records->nodes[i];
        if (node->former)
            continue;
        TRY(records_put_node(&folder.records, &node->member));
        *records_node_with(&folder.records, &node->member.identity.channel) = *node;
    }
    folder.records.admins_published = records->admins_published;
    TRY(folder_save(&folder));
    return newcomer_add(out, name, ROLE_MONITOR, &identity);
}

static hermes_status add(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    struct records *records = &cluster->folder.records;
    const char *name = cluster->options->words[0];
    AUTO_SECRET struct secret_identity *root = NULL;
    struct newcomer newcomer = {0};

    TRY(name_check("admin", name));
    if (!request->monitor_folder)
        TRY(parse_newcomer(&newcomer, &records->root, name, cluster->options->words[1]));
    TRY(root_unlock(&root, cluster, &request->root));
    TRY(survey_for_change(cluster, root));
    if (request->monitor_folder)
        TRY(make_monitor(&newcomer, cluster, name, request->monitor_folder));

    const struct admin *same = admins_find(records->admins, &newcomer.entries[0].identity.channel);
    REQUIRE(!same || strcmp(same->name, name) == 0, HERMES_ERR_EXISTS, "that identity is already on the list, as %s",
            same->name);
    REQUIRE(same || !admins_have_name(records->admins, name), HERMES_ERR_EXISTS,
            "there is already an admin or monitor named %s; choose another name, or remove that one first", name);
    TRY(admins_decide(cluster, root, NULL, same ? NULL : &newcomer));

    if (request->monitor_folder)
        printf("%s may run 'hermes status --home %s'.\n", name, request->monitor_folder);
    else
        printf("%s is an admin.\n", name);
    return HERMES_OK;
}

static bool predates(const struct envelope *object, const struct admins *admins)
{
    return object->stamp.version >> 32 < admins->envelope.stamp.version;
}

/* New versions outrank whatever the removed admin may still tell a node that is away. The running sharing's roster
 * keeps its version, since the sharing is named after it. */
static hermes_status sign_again(struct cluster *cluster, struct managed_key *key)
{
    const struct records *records = &cluster->folder.records;

    if (key->floor && !admins_signer(records->admins, &key->floor_roster->envelope)) {
        AUTO(roster_release) struct roster *roster = NULL;
        TRY(roster_sign(&roster, key->floor_roster, &records->root, cluster->identity));
        key_set_floor(key, key->floor, roster);
        key->floor_roster_signed_again = true;
    }
    if (key->policy && !key_is_deleted(key) && predates(&key->policy->envelope, records->admins))
        TRY(policy_renew(cluster, key));
    if (predates(&key->roster->envelope, records->admins))
        TRY(cluster_sign_roster(cluster, key, key->roster));
    return HERMES_OK;
}

static bool any_orphaned(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->keys.count; i++)
        if (key_is_orphaned(cluster->keys.all[i], cluster->folder.records.admins))
            return true;
    return false;
}

static bool user_agrees(const char *name)
{
    char answer[8] = "";

    if (!isatty(STDIN_FILENO))
        return false;
    fflush(stdout);
    fprintf(stderr, "Revoke what %s granted? Those servers stop signing until they have new key files. [y/N] ", name);
    if (fgets(answer, sizeof answer, stdin))
        answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static hermes_status settle_grants(struct cluster *cluster, const struct request *request)
{
    struct removal *removal = request->removal;
    const char *name = removal->leaver.name;
    const size_t count = leaver_list_grants(cluster, &removal->leaver);

    if (count == 0)
        return HERMES_OK;
    removal->agreed = removal->agreed || request->revoke_grants || (!request->keep_grants && user_agrees(name));
    if (!removal->agreed) {
        cli_note("%s may have copies of their key files, which still work. Replace each with 'hermes grant KEY CLIENT "
                 "--replace --out FILE', or run this command again with --revoke-grants.",
                 name);
        return HERMES_OK;
    }
    TRY(survey_for_change(cluster, cluster->identity));
    TRY(leaver_revoke_grants(cluster, &removal->leaver));
    printf("What %s granted is revoked.\n", name);
    return HERMES_OK;
}

static hermes_status remove_admin(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    struct records *records = &cluster->folder.records;
    const char *name = cluster->options->words[0];
    AUTO_SECRET struct secret_identity *root = NULL;

    TRY(name_check("admin", name));
    TRY(root_unlock(&root, cluster, &request->root));
    TRY(survey_for_change(cluster, root));
    REQUIRE(strcmp(cluster_self(cluster)->name, name) != 0, HERMES_ERR_INVALID,
            "%s is this folder's own admin; run the command as another, whom 'hermes admin add' or 'hermes recover' "
            "makes",
            name);

    bool listed = admins_have_name(records->admins, name);
    REQUIRE(listed || records_withdrawn(records, WITHDRAWN_ADMIN, name) || any_orphaned(cluster), HERMES_ERR_NOT_FOUND,
            "there is no admin or monitor named %s; 'hermes status' lists them", name);
    for (size_t i = 0; i < records->admins->count; i++)
        if (records->admins->entries[i].role == ROLE_ADMIN && strcmp(records->admins->entries[i].name, name) == 0)
            request->removal->leaver.key = records->admins->entries[i].identity.signing;
    TRY(records_withdraw(records, WITHDRAWN_ADMIN, name));
    TRY(admins_decide(cluster, root, name, NULL));

    /* The keys are read again: until now the admin, like any other, could still change them. */
    TRY(survey_for_change(cluster, cluster->identity));
    for (size_t i = 0; i < cluster->keys.count; i++)
        TRY(sign_again(cluster, cluster->keys.all[i]));
    TRY(admins_publish(cluster, &cluster->keys));

    printf("%s is removed.\n", name);
    TRY(settle_grants(cluster, request));
    return turnout_require_all_keys(cluster);
}

static int command_add(int argc, char **argv)
{
    const struct usage usage = {
        .arguments = "NAME TOKEN\nNAME --monitor DIR",
        .about = "Adds an admin, or a monitor that can only run 'hermes status'. Needs the root key.\v"
                 "'hermes init --join' prints the token on the new admin's machine.",
        .least = 1,
        .most = 2,
        .force = FORCE_UNHEARD,
        .options =
            (const struct argp_option[]){
                ROOT_OPTIONS,
                {"monitor", OPTION_MONITOR, "DIR", 0, "write a read-only credential into this new folder"},
                {0},
            },
        .parser = parse_option,
    };
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if ((options.word_count == 2) == (request.monitor_folder != NULL))
        return usage_error(argv[0], "give either a new admin's TOKEN or --monitor DIR");
    return cluster_run(&options, ACCESS_RECORD, add, &request);
}

static int command_remove(int argc, char **argv)
{
    const struct usage usage = {
        .arguments = "NAME",
        .about = "Removes an admin or a monitor. Needs the root key.\v"
                 "Every key's members and clients are signed again, and the nodes then reshare it. The "
                 "grants that the admin made are listed, and on a terminal you are asked whether to revoke them.",
        .least = 1,
        .most = 1,
        .force = FORCE_UNHEARD,
        .options =
            (const struct argp_option[]){
                ROOT_OPTIONS,
                {"revoke-grants", OPTION_REVOKE_GRANTS, 0, 0, "revoke the clients that this admin granted"},
                {"keep-grants", OPTION_KEEP_GRANTS, 0, 0, "keep them, and do not ask"},
                {0},
            },
        .parser = parse_option,
    };
    struct removal removal = {0};
    struct request request = {.removal = &removal};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (request.revoke_grants && request.keep_grants)
        return usage_error(argv[0], "give --revoke-grants or --keep-grants, not both");
    removal.leaver.name = options.words[0];
    return cluster_run(&options, ACCESS_ADMIN, remove_admin, &request);
}

int command_admin(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"add", "add an admin, or a read-only monitor", command_add},
        {"remove", "remove one, and sign everything again", command_remove},
    };

    return cli_dispatch(argc, argv, "Changes who may manage or watch the cluster.", commands, COUNT_OF(commands));
}
