#include <stdio.h>
#include <string.h>

#include "admin/admin_commands.h"
#include "admin/anew.h"
#include "admin/ballots.h"
#include "admin/endorsement.h"
#include "admin/enrol.h"
#include "admin/survey.h"
#include "admin/turnout.h"

enum {
    OPTION_NAME = OPTION_AFTER_ROOT,
    OPTION_NO_PASSPHRASE,
    OPTION_ANEW,
    OPTION_OLD_FOLDER,
};

struct request {
    struct root_source root;
    const char *name;
    bool no_passphrase;
    bool anew;
    const char *old_folder;
    struct newcomer self;
    struct secret_identity *root_key;
    struct secret_identity *admin_key;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == OPTION_NAME)
        request->name = text;
    else if (key == OPTION_NO_PASSPHRASE)
        request->no_passphrase = true;
    else if (key == OPTION_ANEW)
        request->anew = true;
    else if (key == OPTION_OLD_FOLDER)
        request->old_folder = text;
    else if (key == ARGP_KEY_END && request->old_folder && !request->anew)
        argp_error(state, "--old-folder goes with --anew");
    else if (key == ARGP_KEY_END && (!request->root.path || !request->name))
        argp_error(state, "give the root key with --root-key FILE, and the new admin's name with --name NAME");
    else
        return root_parse_option(&request->root, key, text);
    return 0;
}

static const struct usage usage = {
    .arguments = "NODE HOST:PORT TOKEN",
    .about = "Makes a new admin with the root key, and rebuilds the admin folder from the nodes.\v"
             "Name any one node that holds keys; 'sharesd token' prints its token. The others are found through it. "
             "Afterwards, run 'hermes admin remove' for the admin whose folder was lost. If all nodes are lost, "
             "name a new one and give --anew.",
    .least = 3,
    .most = 3,
    .options =
        (const struct argp_option[]){
            ROOT_OPTIONS,
            {"name", OPTION_NAME, "NAME", 0, "the new admin's name, which no other may have"},
            {"no-passphrase", OPTION_NO_PASSPHRASE, 0, 0, "store the new admin's key unencrypted"},
            {"anew", OPTION_ANEW, 0, 0, "remove every other admin and monitor; the node may be empty"},
            {"old-folder", OPTION_OLD_FOLDER, "DIR", 0, "with --anew: take each key's clients over from this backup"},
            {0},
        },
    .parser = parse_option,
};

static hermes_status make_folder(struct request *request, const struct options *options)
{
    CLUSTER(cluster);
    struct folder *folder = &cluster.folder;
    AUTO_SECRET struct vault *root = NULL;
    AUTO_SECRET struct vault *admin = NULL;
    struct member node;
    bool is_new;

    cluster.passphrase = (struct passphrase){options->passphrase_file, "--passphrase-file", "the new admin key"};
    TRY(name_check("admin", request->name));
    TRY(vault_read(&root, request->root.path, VAULT_ROOT));
    TRY(member_parse(&node, &root->root, options->words[0], options->words[1], options->words[2]));
    TRY(folder_prepare(folder, options->home, &is_new));
    if (is_new)
        folder->records.root = root->root;

    /* Its admin key may be one that was stolen, and removed for that. */
    REQUIRE(!request->anew || !folder->records.admins_published, HERMES_ERR_EXISTS,
            "%s has been in use; move it away or name a new folder with --home, and give this one as --old-folder",
            folder->path);
    TRY(root_unlock(&request->root_key, &cluster, &request->root));
    TRY(newcomer_of_folder(&request->self, folder, request->name, request->no_passphrase ? NULL : &cluster.passphrase));
    TRY(folder_read_vault(&admin, folder, VAULT_ADMIN, NULL));
    TRY(vault_unlock(&request->admin_key, admin, &cluster.passphrase));
    return folder_save(folder);
}

/* Only a node's admins may ask it who the other nodes are, so the first list has to rest on the word of one node. If
 * the others then show a later one, the new admin is added to that, and no removal is undone. */
static hermes_status enter(struct cluster *cluster, const struct request *request)
{
    struct records *records = &cluster->folder.records;
    hermes_status surveyed;

    do {
        if (!cluster_self(cluster)) {
            REQUIRE(!admins_former(records->admins, &request->admin_key->public.signing), HERMES_ERR_DENIED,
                    "the admin key in %s was removed; name a new folder with --home", cluster->folder.path);
            REQUIRE(!admins_have_name(records->admins, request->name), HERMES_ERR_EXISTS,
                    "there is already an admin named %s; choose another --name, and remove that one afterwards",
                    request->name);
            TRY(admins_revise_tentatively(records, request->root_key, &request->self));
        }
        surveyed = survey(cluster, (struct selection){.everything = true});
    } while (!cluster_self(cluster));
    return surveyed;
}

/* A list of full rank could undo a removal that only the absent nodes know. */
static hermes_status settle_list(struct cluster *cluster, const struct request *request)
{
    bool all_heard = turnout_require_majority_if_keyless(cluster) == HERMES_OK;

    for (size_t i = 0; i < cluster->keys.count; i++)
        all_heard &= turnout_require_heard(cluster, cluster->keys.all[i]) == HERMES_OK;
    if (all_heard)
        return admins_decide(cluster, request->root_key, NULL, NULL);
    cli_warn("too few nodes answer to be sure of the admin list; run the command again once more are back");
    return admins_publish(cluster, &(struct key_set){0});
}

static hermes_status recover_anew(struct cluster *cluster, const struct request *request, const struct member *node)
{
    TRY(start_anew(cluster, (struct heir){request->root_key, request->admin_key, &request->self}, node,
                   request->old_folder));
    printf("Admin %s works from %s, and is the only one.\n", request->name, cluster->folder.path);
    cli_note("Next: 'hermes node add' for the other nodes, and 'hermes split' for the backup of each key.");
    if (request->old_folder)
        cli_note("Give it --replace --force, and then revoke any client that was revoked after %s was saved.",
                 request->old_folder);
    return HERMES_OK;
}

static hermes_status recover(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const struct records *records = &cluster->folder.records;
    const char *const *words = cluster->options->words;
    struct member node;

    TRY(member_parse(&node, &records->root, words[0], words[1], words[2]));
    if (request->anew)
        return recover_anew(cluster, request, &node);
    TRY(enrol_contact(cluster, &node));
    REQUIRE(records->admins, HERMES_ERR_NOT_FOUND,
            "node %s is empty; name one that holds keys, or if all of those are lost for good, give --anew", node.name);
    if (!records_node_with(records, &node.identity.channel)) {
        TRY(enrol_node(cluster, &node));
        TRY(node_endorse(records_node_named(records, node.name), request->admin_key));
    }

    ballots_begin(cluster, request->root_key);
    TRY(enter(cluster, request));
    TRY(settle_list(cluster, request));

    printf("Admin %s works from %s.\n", cluster_self(cluster)->name, cluster->folder.path);
    for (size_t i = 0; i < records->admins->count; i++) {
        const struct admin *other = &records->admins->entries[i];
        if (other->role == ROLE_ADMIN && strcmp(other->name, cluster_self(cluster)->name) != 0)
            cli_note("%s is an admin too.", other->name);
    }
    cli_note("Remove the lost one with 'hermes admin remove NAME --root-key FILE'.");
    return HERMES_OK;
}

int command_recover(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    hermes_status status = make_folder(&request, &options);
    int code = status == HERMES_OK ? cluster_run(&options, ACCESS_RECORD, recover, &request) : cli_finish(status);
    hermes_secret_free(request.root_key);
    hermes_secret_free(request.admin_key);
    return code;
}
