/* split and keygen, which differ in where the key comes from. */
#include <stdio.h>

#include <hermes/array.h>
#include <keytype/rsa.h>

#include "admin/admin_commands.h"
#include "admin/backup.h"
#include "admin/deletion.h"
#include "admin/draft.h"
#include "admin/import.h"
#include "admin/openssl_memory.h"
#include "admin/quorum.h"
#include "admin/reshare.h"
#include "admin/survey.h"

enum {
    OPTION_NAME = OPTION_AFTER_SHAPE,
    OPTION_ADDITIVE,
    OPTION_MAX_NODES,
    OPTION_REPLACE,
    OPTION_KEY_PASSPHRASE_FILE,
    OPTION_ALLOW_SMALL_EXPONENT,
    OPTION_BITS,
    OPTION_BACKUP,
};

struct request {
    struct shape shape;
    const char *name;
    bool additive;
    bool replace;
    bool allow_small_exponent;
    uint8_t max_nodes; /* 0 for the default */
    const char *key_passphrase_file;
    unsigned bits;
    const char *backup_path;
    struct backup *backup;            /* NULL without --backup */
    struct private_key **private_key; /* kept for a command that starts again */
};

static void check_request(const struct request *request, const struct argp_state *state)
{
    if (!request->name)
        argp_error(state, "give the key a name, with --name NAME");
    if (request->additive && request->shape.threshold)
        argp_error(state, "an additive key always takes all of its nodes; give --threshold or --additive, not both");
    if (!request->additive && !request->shape.threshold && !request->replace)
        argp_error(state, "say how many nodes it takes to use the key, with --threshold K or --additive");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == OPTION_NAME)
        request->name = text;
    else if (key == OPTION_ADDITIVE)
        request->additive = true;
    else if (key == OPTION_MAX_NODES)
        request->max_nodes = (uint8_t)cli_number(state, "--max-nodes", text, INDEX_DEFAULT_LIMIT, INDEX_MAX);
    else if (key == OPTION_REPLACE)
        request->replace = true;
    else if (key == OPTION_KEY_PASSPHRASE_FILE)
        request->key_passphrase_file = text;
    else if (key == OPTION_ALLOW_SMALL_EXPONENT)
        request->allow_small_exponent = true;
    else if (key == OPTION_BITS)
        request->bits = (unsigned)cli_number(state, "--bits", text, KEY_MIN_BITS, KEY_MAX_BITS);
    else if (key == OPTION_BACKUP)
        request->backup_path = text;
    else if (key == ARGP_KEY_END)
        check_request(request, state);
    else
        return shape_parse_option(&request->shape, key, text, state);
    return 0;
}

/* An interrupted split or keygen can leave a key that has a name and nothing else. */
static bool is_stillborn(const struct cluster *cluster, const struct key *key)
{
    return !key->floor && (!key->policy || key->policy->count == 0) &&
           count_up(cluster, key->roster) == key->roster->count;
}

static bool is_namesake(const struct key *key, const char *name, const struct key_id *id)
{
    return !key_is_deleted(key) && key_is_called(key, name) && !key_id_equal(&key->id, id);
}

static hermes_status claim_name(struct cluster *cluster, const char *name, const struct key_id *id)
{
    struct key *own = cluster_key(cluster, id);

    for (size_t i = 0; i < cluster->keys.count; i++) {
        if (!is_namesake(cluster->keys.all[i], name, id) || is_stillborn(cluster, cluster->keys.all[i]))
            continue;
        if (own && key_is_called(own, name) && is_stillborn(cluster, own)) /* it has lost a race for the name */
            TRY(delete_key(cluster, own));
        return FAIL(HERMES_ERR_EXISTS,
                    "another key already has the name %s; choose another --name, or 'hermes delete' that key first",
                    name);
    }
    for (size_t i = 0; i < cluster->keys.count; i++)
        if (is_namesake(cluster->keys.all[i], name, id))
            TRY(delete_key(cluster, cluster->keys.all[i]));
    return HERMES_OK;
}

static hermes_status choose_same_names(struct draft *draft, const struct cluster *cluster, const struct roster *roster)
{
    AUTO_BUFFER struct hermes_buffer names = {0};

    for (size_t i = 0; i < roster->count; i++)
        hermes_write_format(&names, "%s,", roster->members[i].name);
    TRY(hermes_buffer_status(&names));
    return draft_choose(draft, cluster, (const char *)names.data);
}

/* `previous` may be NULL. */
static hermes_status make_draft(struct draft *draft, const struct cluster *cluster, const struct request *request,
                                const struct key_params *params, const struct roster *previous)
{
    struct roster *roster = &draft->roster;

    *roster = (struct roster){.params = *params};
    roster->params.index_limit = INDEX_DEFAULT_LIMIT;
    if (previous)
        draft_from(draft, previous);
    SET_TEXT(roster->name, request->name);
    if (request->max_nodes)
        roster->params.index_limit = request->max_nodes;
    if (request->additive || request->shape.threshold)
        roster->params.mode = request->additive ? SHARING_ADDITIVE : SHARING_THRESHOLD;

    if (previous && !request->shape.nodes)
        TRY(choose_same_names(draft, cluster, previous));
    else
        TRY(draft_choose(draft, cluster, request->shape.nodes));
    return draft_finish(draft, cluster, &request->shape,
                        previous && previous->params.index_limit <= roster->params.index_limit ? previous : NULL);
}

static hermes_status require_all_ready(const struct cluster *cluster, const struct roster *roster)
{
    REQUIRE(count_up(cluster, roster) == roster->count, HERMES_ERR_UNREACHABLE,
            "every node must take its share, and only %u of %zu answer%s; start the others, or choose with --nodes",
            count_up(cluster, roster), roster->count, describe_trouble(cluster, roster).text);
    for (size_t i = 0; i < roster->count; i++)
        REQUIRE(!cluster_peer(cluster, &roster->members[i])->outdated, HERMES_ERR_VERSION,
                "node %s still runs release 0.1.0, which cannot take a share from this one; upgrade sharesd on it",
                roster->members[i].name);
    return HERMES_OK;
}

/* The command has been run before, and may have been cut off near its end. A rival split may have signed the key's
 * deletion meanwhile, and a new roster outranks that. */
static hermes_status finish_earlier(struct cluster *cluster, struct key *key, const struct draft *draft)
{
    REQUIRE(strcmp(key->roster->name, draft->roster.name) == 0, HERMES_ERR_EXISTS,
            "this key is already split, under the name %s; use that, or rename it with --replace", key->roster->name);
    REQUIRE(draft_matches(draft, key->roster), HERMES_ERR_EXISTS,
            "key %s is already split, in another way; change it with 'hermes reshare', or split it anew with --replace",
            key->roster->name);
    REQUIRE(!key_is_below_threshold(cluster, key), HERMES_ERR_UNREACHABLE,
            "key %s is already split, but too few of its shares are there%s; bring nodes back, or give --replace",
            key->roster->name, describe_trouble(cluster, key->roster).text);
    TRY(quorum_require_read(cluster, key));
    TRY(cluster_sign_roster(cluster, key, key->roster));
    TRY(reshare_commit(cluster, &(struct key_set){1, &key}));
    return reshare_await(cluster, &(struct key_set){1, &key});
}

static hermes_status share_out(struct key **key, struct cluster *cluster, const struct request *request,
                               const struct private_key *private_key)
{
    const struct key_id id = key_id_of(&cluster->folder.records.root, &private_key->params);
    struct draft draft;

    TRY(survey_with_nodes(cluster, (struct selection){.names = request->name, .id = &id, .lost_too = true}));
    if (request->backup)
        TRY(backup_check_key(request->backup, cluster_key(cluster, &id), request->name));
    TRY(claim_name(cluster, request->name, &id));
    *key = cluster_key(cluster, &id);

    bool exists = *key && !key_is_deleted(*key);
    REQUIRE(exists || request->additive || request->shape.threshold, HERMES_ERR_NOT_FOUND,
            "neither this folder nor a node that answers knows this key; give --threshold K or --additive");
    const struct roster *previous = exists && (request->replace || (*key)->floor) ? (*key)->roster : NULL;
    TRY(make_draft(&draft, cluster, request, &private_key->params, previous));
    if (previous && !request->replace)
        return finish_earlier(cluster, *key, &draft);

    REQUIRE(request->allow_small_exponent || !key_params_exponent_is_risky(&draft.roster.params), HERMES_ERR_INVALID,
            "the key's public exponent has a small factor, which the secrecy argument for threshold mode does not "
            "cover; use --additive or 'hermes keygen', or accept that with --allow-small-exponent");
    TRY(require_all_ready(cluster, &draft.roster));
    if (exists && (previous || ((*key)->policy && (*key)->policy->count > 0)))
        TRY(quorum_require_read(cluster, *key));
    if (request->backup)
        TRY(backup_store(request->backup));
    TRY(cluster_add_key(key, cluster, &id));
    return import_key(cluster, *key, &draft.roster, private_key);
}

static hermes_status install(struct cluster *cluster, const struct request *request,
                             const struct private_key *private_key)
{
    struct key *key;

    TRY(share_out(&key, cluster, request, private_key));
    TRY(import_test(cluster, key));
    TRY(reshare_report(cluster, &(struct key_set){1, &key}));
    cli_note("The nodes have made a test signature.");
    if (!key->policy || key->policy->count == 0)
        cli_note("Next: hermes grant %s CLIENT --out FILE", key->roster->name);
    return HERMES_OK;
}

static hermes_status split(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    const char *path = cluster->options->words[0];
    CLEANUP(passphrase_clear)
    struct passphrase passphrase = {request->key_passphrase_file, "--key-passphrase-file", "the key to split"};

    TRY(name_check("key", request->name));
    if (!*request->private_key)
        TRY(private_key_load(request->private_key, path, &passphrase));
    TRY(install(cluster, request, *request->private_key));
    cli_note("%s still holds the whole key. Destroy it and its backups, or keep one copy offline for a disaster.",
             path);
    return HERMES_OK;
}

static hermes_status keygen(struct cluster *cluster, const void *context)
{
    const struct request *request = context;

    TRY(name_check("key", request->name));
    if (!*request->private_key && request->backup)
        TRY(backup_obtain_key(request->private_key, request->backup, request->bits));
    if (!*request->private_key)
        TRY(private_key_generate(request->private_key, request->bits));
    TRY(install(cluster, request, *request->private_key));
    if (request->backup)
        return backup_finish(request->backup, request->name);
    cli_note("No copy of this key exists, so it dies with its nodes: if too many are lost, so is the key. Only "
             "'hermes keygen --backup FILE' makes a key that has one.");
    return HERMES_OK;
}

// clang-format off
#define NEW_KEY_OPTIONS                                                                                    \
    {"name", OPTION_NAME, "NAME", 0, "what to call the key"},                                              \
    SHAPE_OPTIONS,                                                                                         \
    {"additive", OPTION_ADDITIVE, 0, 0, "need all of the nodes, in place of --threshold"},                 \
    {"max-nodes", OPTION_MAX_NODES, "N", 0, "the most nodes that it may ever have: 16 (default) to 32"}
// clang-format on

int command_split(int argc, char **argv)
{
    const struct usage usage = {
        .arguments = "KEY.pem --name NAME --threshold K",
        .about = "Splits an RSA key over all recorded nodes, or over --nodes, and has them make a test signature.\v"
                 "The key may be PKCS#1, PKCS#8 or PKCS#12, in PEM or DER, encrypted or not, of 2048 to 8192 bits. Its "
                 "file is not changed. If the command fails or is interrupted, run it again.",
        .least = 1,
        .most = 1,
        .force = FORCE_UNHEARD,
        .can_wait = true,
        .options =
            (const struct argp_option[]){
                NEW_KEY_OPTIONS,
                {"replace", OPTION_REPLACE, 0, 0, "split the same key anew after a disaster; key files keep working"},
                {"key-passphrase-file", OPTION_KEY_PASSPHRASE_FILE, "FILE", 0,
                 "read the key's passphrase from its first line"},
                {"allow-small-exponent", OPTION_ALLOW_SMALL_EXPONENT, 0, 0,
                 "take a public exponent such as 3, for which threshold mode is not shown to be safe"},
                {0},
            },
        .parser = parse_option,
    };
    AUTO_SECRET struct private_key *private_key = NULL;
    struct request request = {.private_key = &private_key};
    struct options options;

    openssl_memory_protect();
    options_parse(&options, &usage, &request, argc, argv);
    return cluster_run(&options, ACCESS_ADMIN, split, &request);
}

int command_keygen(int argc, char **argv)
{
    const struct usage usage = {
        .arguments = "--name NAME --threshold K",
        .about =
            "Makes an RSA key in memory, splits it, and forgets it.\v"
            "Without --backup no copy exists, and the key dies with its nodes. 'hermes split FILE --replace' "
            "restores it from a backup. 'hermes csr --name' leads to a certificate for it. If the command fails or "
            "is interrupted, run it again.",
        .can_wait = true,
        .options =
            (const struct argp_option[]){
                NEW_KEY_OPTIONS,
                {"bits", OPTION_BITS, "N", 0, "its size: 2048 (default) to 8192"},
                {"backup", OPTION_BACKUP, "FILE", 0, "also write the key to this new file, as encrypted PKCS#8"},
                {"key-passphrase-file", OPTION_KEY_PASSPHRASE_FILE, "FILE", 0,
                 "read the backup's passphrase from its first line"},
                {0},
            },
        .parser = parse_option,
    };
    AUTO_SECRET struct private_key *private_key = NULL;
    struct request request = {.bits = KEY_MIN_BITS, .private_key = &private_key};
    struct options options;

    openssl_memory_protect();
    options_parse(&options, &usage, &request, argc, argv);
    if (request.key_passphrase_file && !request.backup_path)
        return usage_error(argv[0], "--key-passphrase-file is for the backup, so also give --backup FILE");
    if (request.backup_path && !*request.backup_path)
        return usage_error(argv[0], "the name of the --backup file is empty");

    CLEANUP(backup_close) struct backup backup = backup_at(request.backup_path, request.key_passphrase_file);
    request.backup = request.backup_path ? &backup : NULL;

    int code = cluster_run(&options, ACCESS_ADMIN, keygen, &request);
    if (backup.stage == BACKUP_UNFINISHED)
        cli_note("%s holds the key, which the nodes may have. Run the command again to finish, or remove that file if "
                 "another key has got the name.",
                 backup.unfinished);
    return code;
}
