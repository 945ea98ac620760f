/* split and keygen, which differ in where the key comes from. */
#include <stdio.h>

#include <hermes/array.h>
#include <hermes/openssl_memory.h>
#include <keytype/generation.h>
#include <keytype/rsa.h>

#include "admin/admin_commands.h"
#include "admin/backup.h"
#include "admin/deletion.h"
#include "admin/draft.h"
#include "admin/generate.h"
#include "admin/import.h"
#include "admin/inquiry.h"
#include "admin/reshare.h"
#include "admin/survey.h"
#include "admin/turnout.h"

enum {
    OPTION_NAME = OPTION_AFTER_SHAPE,
    OPTION_ADDITIVE,
    OPTION_MAX_NODES,
    OPTION_REPLACE,
    OPTION_KEY_PASSPHRASE_FILE,
    OPTION_ALLOW_SMALL_EXPONENT,
    OPTION_TYPE,
    OPTION_BITS,
    OPTION_BACKUP,
};

#define NOT_ADDITIVE \
    "--additive is only for RSA keys; for a P-256 key that takes all of its nodes, give their number as --threshold"

struct request {
    struct shape shape;
    const char *name;
    bool additive;
    bool replace;
    bool allow_small_exponent;
    uint8_t max_nodes; /* 0 for the default */
    const char *key_passphrase_file;
    struct key_kind kind;
    const char *backup_path;
    struct backup *backup;            /* NULL without --backup */
    struct private_key **private_key; /* kept for a command that starts again */
};

static void check_request(const struct request *request, const struct argp_state *state)
{
    if (!request->name)
        argp_error(state, "give the key a name, with --name NAME");
    if (request->kind.type == KEY_P256 && request->additive)
        argp_error(state, NOT_ADDITIVE);
    if (request->kind.type == KEY_P256 && request->kind.bits)
        argp_error(state, "--bits is only for RSA keys, since a P-256 key has one size; leave it out");
    if (request->additive && request->shape.threshold)
        argp_error(state, "an additive key always takes all of its nodes; give --threshold or --additive, not both");
    if (!request->additive && !request->shape.threshold && !request->replace)
        argp_error(state, "say how many nodes it takes to use the key, with --threshold K%s",
                   request->kind.type == KEY_RSA ? " or --additive" : "");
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
    else if (key == OPTION_TYPE)
        request->kind.type = option_key_type(state, text);
    else if (key == OPTION_BITS)
        request->kind.bits = (unsigned)cli_number(state, "--bits", text, KEY_MIN_BITS, KEY_MAX_BITS);
    else if (key == OPTION_BACKUP)
        request->backup_path = text;
    else if (key == ARGP_KEY_END)
        check_request(request, state);
    else
        return shape_parse_option(&request->shape, key, text, state);
    return 0;
}

/* An interrupted split or keygen can leave a key that has a name and nothing else. */
static bool is_stillborn(const struct cluster *cluster, const struct managed_key *key)
{
    return !key->floor && (!key->policy || key->policy->count == 0) &&
           count_up(cluster, key->roster) == key->roster->count;
}

static bool is_namesake(const struct managed_key *key, const char *name, const struct key_id *id)
{
    return !key_is_deleted(key) && key_is_called(key, name) && !key_id_equal(&key->id, id);
}

static hermes_status claim_name(struct cluster *cluster, const char *name, const struct key_id *id)
{
    struct managed_key *own = cluster_key(cluster, id);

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

static hermes_status require_all_ready(struct cluster *cluster, const struct roster *roster)
{
    REQUIRE(count_up(cluster, roster) == roster->count, HERMES_ERR_UNREACHABLE,
            "every node must take its share, and only %u of %zu answer%s; start the others, or choose with --nodes",
            count_up(cluster, roster), roster->count, describe_trouble(cluster, roster).text);
    for (size_t i = 0; i < roster->count; i++)
        REQUIRE(!cluster_peer(cluster, &roster->members[i])->outdated, HERMES_ERR_VERSION,
                "node %s still runs release 0.1.0, which cannot take a share from this one; upgrade sharesd on it",
                roster->members[i].name);
    return require_type_known(cluster, roster);
}

/* The command has been run before, and may have been cut off near its end. A rival split may have signed the key's
 * deletion meanwhile, and a new roster outranks that. */
static hermes_status finish_earlier(struct cluster *cluster, struct managed_key *key, const struct draft *draft)
{
    REQUIRE(strcmp(key->roster->name, draft->roster.name) == 0, HERMES_ERR_EXISTS,
            "this key is already split, under the name %s; use that, or rename it with --replace", key->roster->name);
    REQUIRE(draft_matches(draft, key->roster), HERMES_ERR_EXISTS,
            "key %s is already split, in another way; change it with 'hermes reshare', or split it anew with --replace",
            key->roster->name);
    REQUIRE(!key_is_below_threshold(cluster, key), HERMES_ERR_UNREACHABLE,
            "key %s is already split, but too few of its shares are there%s; bring nodes back, or give --replace",
            key->roster->name, describe_trouble(cluster, key->roster).text);
    TRY(turnout_require_read(cluster, key));
    TRY(cluster_sign_roster(cluster, key, key->roster));
    TRY(reshare_commit(cluster, &(struct key_set){1, &key}));
    return reshare_await(cluster, &(struct key_set){1, &key});
}

static hermes_status share_out(struct managed_key **key, struct cluster *cluster, const struct request *request,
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
            "neither this folder nor a node that answers knows this key; give --threshold K%s",
            private_key->params.type == KEY_RSA ? " or --additive" : "");
    const struct roster *previous = exists && (request->replace || (*key)->floor) ? (*key)->roster : NULL;
    TRY(make_draft(&draft, cluster, request, &private_key->params, previous));
    if (previous && !request->replace)
        return finish_earlier(cluster, *key, &draft);

    REQUIRE(request->allow_small_exponent || !key_params_exponent_is_risky(&draft.roster.params), HERMES_ERR_INVALID,
            "the key's public exponent has a small factor, which the secrecy argument for threshold mode does not "
            "cover; use --additive or 'hermes keygen', or accept that with --allow-small-exponent");
    TRY(require_all_ready(cluster, &draft.roster));
    if (exists && (previous || ((*key)->policy && (*key)->policy->count > 0)))
        TRY(turnout_require_read(cluster, *key));
    if (request->backup)
        TRY(backup_store(request->backup));
    TRY(cluster_add_key(key, cluster, &id));
    return import_key(cluster, *key, &draft.roster, private_key);
}

static hermes_status have_generated(struct managed_key **key, struct cluster *cluster, const struct request *request)
{
    struct draft draft;

    TRY(survey_with_nodes(cluster, (struct selection){.names = request->name, .lost_too = true}));
    TRY(claim_name(cluster, request->name, &(struct key_id){0}));
    TRY(make_draft(&draft, cluster, request, &(struct key_params){.type = request->kind.type}, NULL));
    TRY(require_all_ready(cluster, &draft.roster));
    return generate_key(key, cluster, &draft.roster);
}

/* Without a private key, the nodes generate one. */
static hermes_status install(struct cluster *cluster, const struct request *request,
                             const struct private_key *private_key)
{
    struct managed_key *key;

    TRY(private_key ? share_out(&key, cluster, request, private_key) : have_generated(&key, cluster, request));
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
    if ((*request->private_key)->params.type == KEY_P256) {
        REQUIRE(!request->additive, HERMES_ERR_INVALID, NOT_ADDITIVE);
        REQUIRE(!request->allow_small_exponent, HERMES_ERR_INVALID,
                "--allow-small-exponent is only for RSA keys, and %s holds a P-256 key; leave it out", path);
    }
    TRY(install(cluster, request, *request->private_key));
    cli_note("%s still holds the whole key. Destroy it and its backups, or keep one copy offline for a disaster.",
             path);
    return HERMES_OK;
}

static hermes_status keygen(struct cluster *cluster, const void *context)
{
    const struct request *request = context;
    bool nodes_can_generate = key_type_can_be_generated(request->kind.type);

    TRY(name_check("key", request->name));
    if (!*request->private_key && request->backup)
        TRY(backup_obtain_key(request->private_key, request->backup, request->kind));
    if (!*request->private_key && !nodes_can_generate)
        TRY(private_key_generate(request->private_key, request->kind));
    TRY(install(cluster, request, *request->private_key));
    if (nodes_can_generate)
        cli_note(request->backup ? "A backup needs the whole key, so this machine made it, and not the nodes."
                                 : "The nodes made the key among themselves, and it has never been whole.");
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
    {"additive", OPTION_ADDITIVE, 0, 0, "need all of the nodes, in place of --threshold; RSA only"},       \
    {"max-nodes", OPTION_MAX_NODES, "N", 0, "the most nodes that it may ever have: 16 (default) to 32"}
// clang-format on

int command_split(int argc, char **argv)
{
    const struct usage usage = {
        .arguments = "KEY.pem --name NAME --threshold K",
        .about =
            "Splits an RSA or P-256 key over all recorded nodes, or over --nodes, and has them make a test signature.\v"
            "The key may be PKCS#1, SEC1, PKCS#8 or PKCS#12, in PEM or DER, encrypted or not. An RSA key has 2048 to "
            "8192 bits. The file is not changed. If the command fails or is interrupted, run it again.",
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
            "Makes a new key. The nodes generate a P-256 key among themselves, so that it is never whole. An RSA key, "
            "or one with --backup, is made in this machine's memory, split, and forgotten.\v"
            "Without --backup no copy exists, and the key dies with its nodes. 'hermes split FILE --replace' "
            "restores it from a backup. 'hermes csr --name' leads to a certificate for it. If the command fails or "
            "is interrupted, run it again.",
        .can_wait = true,
        .options =
            (const struct argp_option[]){
                NEW_KEY_OPTIONS,
                {"type", OPTION_TYPE, "TYPE", 0,
                 "rsa (default), which signs faster, or p256, which need never be whole"},
                {"bits", OPTION_BITS, "N", 0, "the size of an RSA key: 2048 (default) to 8192"},
                {"backup", OPTION_BACKUP, "FILE", 0, "also write the key to this new file, as encrypted PKCS#8"},
                {"key-passphrase-file", OPTION_KEY_PASSPHRASE_FILE, "FILE", 0,
                 "read the backup's passphrase from its first line"},
                {0},
            },
        .parser = parse_option,
    };
    AUTO_SECRET struct private_key *private_key = NULL;
    struct request request = {.private_key = &private_key};
    struct options options;

    openssl_memory_protect();
    options_parse(&options, &usage, &request, argc, argv);
    if (!request.kind.bits)
        request.kind.bits = request.kind.type == KEY_P256 ? 8 * P256_SCALAR_SIZE : KEY_MIN_BITS;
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
