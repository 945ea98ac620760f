#include <stdio.h>

#include "admin/admin_commands.h"
#include "admin/admin_list.h"
#include "admin/ballots.h"
#include "admin/endorsement.h"
#include "admin/enrol.h"
#include "admin/greeting.h"
#include "admin/quorum.h"
#include "admin/survey.h"

enum {
    OPTION_NAME = OPTION_AFTER_ROOT,
    OPTION_NO_PASSPHRASE,
};

struct request {
    struct root_source root;
    const char *name;
    bool no_passphrase;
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
             "name a new one and give --force: the new admin is then the only one.",
    .least = 3,
    .most = 3,
    .force = "go on although too few of the cluster's nodes answer, or none is left",
    .options =
        (const struct argp_option[]){
            ROOT_OPTIONS,
            {"name", OPTION_NAME, "NAME", 0, "the new admin's name, which no other may have"},
            {"no-passphrase", OPTION_NO_PASSPHRASE, 0, 0, "store the new admin's key unencrypted"},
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
    bool all_heard = quorum_require_majority_if_keyless(cluster) == HERMES_OK;

    for (size_t i = 0; i < cluster->keys.count; i++)
        all_heard &= quorum_require_heard(cluster, cluster->keys.all[i]) == HERMES_OK;
    if (all_heard)
        return admins_decide(cluster, request->root_key, NULL, NULL);
    cli_warn("too few nodes answer to be sure of the admin list; run the command again once more are back");
    return admins_publish(cluster, &(struct key_set){0});
}

/* The clock puts the list above every earlier one, of which a removed admin may have kept a copy. */
static hermes_status begin_anew(struct cluster *cluster, const struct request *request, const struct member *node)
{
    struct records *records = &cluster->folder.records;
    const struct peer *peer = cluster_peer(cluster, node);

    REQUIRE(cluster->options->force, HERMES_ERR_NOT_FOUND,
            "node %s is empty; name one that holds keys, or if all of those are lost for good, give --force",
            node->name);
    REQUIRE(peer->failure == HERMES_OK, peer->failure, "cannot reach node %s at %s (%s)", node->name, node->addresses,
            peer->trouble);
    TRY(admins_revise(records, request->root_key,
                      admins_next_version(records->admins ? records->admins->envelope.stamp.version : 0), EVERY_ADMIN,
                      &request->self));
    TRY(records_put_node(records, node));
    TRY(node_endorse(records_node_named(records, node->name), request->admin_key));
    TRY(admins_publish(cluster, &(struct key_set){0}));

    printf("Admin %s works from %s, and is the only one.\n", request->name, cluster->folder.path);
    cli_note("Next: record the other nodes, and run 'hermes split' on the backup of each key.");
    return HERMES_OK;
}

static hermes_status recover(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const struct records *records = &cluster->folder.records;
    const char *const *words = cluster->options->words;
    struct member node;
    bool survivor;

    TRY(member_parse(&node, &records->root, words[0], words[1], words[2]));
    TRY(peers_redirect(&cluster->peers, &node));
    TRY(cluster_find_survivor(&survivor, cluster));
    if (!survivor && (cluster_peer(cluster, &node)->greeted || cluster->options->force))
        return begin_anew(cluster, request, &node);
    TRY(enrol_contact(cluster, &node));
    REQUIRE(records->admins, HERMES_ERR_VERIFY, "node %s does not give the admin list; name another", node.name);
    if (!records_node_with(records, &node.identity.channel)) {
        TRY(enrol_node(cluster, &node));
        TRY(node_endorse(records_node_named(records, node.name), request->admin_key));
    }

    ballots_begin(cluster, request->root_key);
    TRY(enter(cluster, request));
    TRY(settle_list(cluster, request));

    printf("Admin %s works from %s.\n", cluster_self(cluster)->name, cluster->folder.path);
    cli_note("'hermes status' lists the admins. Remove the lost one with 'hermes admin remove NAME --root-key FILE'.");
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
