#include <stdio.h>

#include "admin/admin_commands.h"
#include "admin/admin_list.h"

enum {
    OPTION_NO_PASSPHRASE = OPTION_AFTER_ROOT,
    OPTION_NAME,
    OPTION_JOIN,
};

struct request {
    bool no_passphrase;
    const char *name;
    const char *join;
    const char *root_key;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key == OPTION_NO_PASSPHRASE)
        request->no_passphrase = true;
    else if (key == OPTION_NAME)
        request->name = text;
    else if (key == OPTION_JOIN)
        request->join = text;
    else if (key == OPTION_ROOT_KEY)
        request->root_key = text;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct usage usage = {
    .about = "Makes a cluster's root key and first admin, and prints the token for 'sharesd init --admin'.\v"
             "Move root.key from the admin folder to a safe place offline: only 'hermes admin' and 'hermes recover' "
             "need it. In a folder that exists, this changes nothing and prints the token again.",
    .options =
        (const struct argp_option[]){
            {"no-passphrase", OPTION_NO_PASSPHRASE, 0, 0, "store the keys unencrypted"},
            {"name", OPTION_NAME, "NAME", 0, "the first admin's name in logs (default admin)"},
            {"join", OPTION_JOIN, "TOKEN", 0,
             "make a further admin of the cluster with this token, and print the token for 'hermes admin add'"},
            {"root-key", OPTION_ROOT_KEY, "FILE", 0, "make nothing, and print the token of this root key's cluster"},
            {0},
        },
    .parser = parse_option,
};

/* Takes up the root key of an interrupted run, if there is one. */
static hermes_status obtain_root(struct secret_identity **out, const char *path, struct passphrase *passphrase,
                                 bool encrypt)
{
    AUTO_SECRET struct vault *vault = NULL;

    if (access(path, F_OK) == 0) {
        TRY(vault_read(&vault, path, VAULT_ROOT));
        return vault_unlock(out, vault, passphrase);
    }
    if (encrypt)
        TRY(passphrase_choose(passphrase));
    REQUIRE_MEMORY(*out = hermes_secret_alloc(sizeof **out));
    identity_generate(*out);
    return vault_create(path, VAULT_ROOT, &(*out)->public.signing, *out, passphrase->text);
}

/* A folder that has lost its records must not become a second cluster under the same root key. */
static hermes_status require_unused(const struct folder *folder)
{
    AUTO_FREE struct key_id *ids = NULL;
    size_t count = 0;

    TRY(folder_list_copies(&ids, &count, folder));
    REQUIRE(count == 0, HERMES_ERR_EXISTS,
            "%s has been in use, but its file \"cluster\" is gone; restore it, or run 'hermes recover'", folder->path);
    return HERMES_OK;
}

static hermes_status found(struct folder *folder, const struct request *request, struct passphrase *passphrase)
{
    AUTO_SECRET struct secret_identity *root = NULL;
    struct newcomer first;
    char path[PATH_MAX];

    TRY(require_unused(folder));
    TRY(folder_vault_path(path, folder, VAULT_ROOT));
    TRY(obtain_root(&root, path, passphrase, !request->no_passphrase));
    folder->records.root = root->public.signing;
    TRY(newcomer_of_folder(&first, folder, request->name, request->no_passphrase ? NULL : passphrase));
    TRY(admins_revise(&folder->records, root, 1, NULL, &first));
    TRY(folder_save(folder));
    cli_note("Made a cluster in %s. Move %s to a safe place offline.", folder->path, path);
    cli_note("Next, on each node: sharesd init --state DIR --listen HOST:PORT --admin TOKEN");
    return HERMES_OK;
}

static hermes_status join(struct folder *folder, bool is_new, const struct token *cluster,
                          struct passphrase *passphrase)
{
    struct newcomer joiner;
    char admin[TOKEN_SIZE];
    char monitor[TOKEN_SIZE];

    REQUIRE(is_new || signing_key_equal(&folder->records.root, &cluster->root), HERMES_ERR_EXISTS,
            "%s belongs to another cluster; name a new folder with --home", folder->path);
    folder->records.root = cluster->root;
    TRY(newcomer_of_folder(&joiner, folder, "admin", passphrase));
    TRY(folder_save(folder));
    token_format(admin, &(struct token){TOKEN_ADMIN, cluster->root, joiner.entries[0].identity});
    token_format(monitor, &(struct token){TOKEN_MONITOR, cluster->root, joiner.entries[1].identity});
    cli_note("Have an admin run 'hermes admin add NAME TOKEN'. Then run 'hermes node add' here for any one node.");
    printf("%s+%s\n", admin, monitor);
    return HERMES_OK;
}

static hermes_status init(const struct options *options, const struct request *request)
{
    CLEANUP(folder_close) struct folder folder = FOLDER_CLOSED;
    CLEANUP(passphrase_clear)
    struct passphrase passphrase = {options->passphrase_file, "--passphrase-file", "the new admin folder"};
    struct token token = {TOKEN_CLUSTER};
    char text[TOKEN_SIZE];
    bool is_new;

    TRY(name_check("admin", request->name));
    if (request->join)
        TRY(token_parse(&token, TOKEN_CLUSTER, request->join));
    TRY(folder_prepare(&folder, options->home, &is_new));
    if (request->join)
        return join(&folder, is_new, &token, request->no_passphrase ? NULL : &passphrase);

    if (is_new)
        TRY(found(&folder, request, &passphrase));
    else
        cli_note("%s already belongs to a cluster, and stays as it is. Its token:", folder.path);
    token.root = folder.records.root;
    token_format(text, &token);
    puts(text);
    return HERMES_OK;
}

static hermes_status print_token_of(const char *root_key)
{
    AUTO_SECRET struct vault *vault = NULL;
    char text[TOKEN_SIZE];

    TRY(vault_read(&vault, root_key, VAULT_ROOT));
    token_format(text, &(struct token){TOKEN_CLUSTER, vault->root});
    puts(text);
    return HERMES_OK;
}

int command_init(int argc, char **argv)
{
    struct request request = {.name = "admin"};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    if (request.no_passphrase && options.passphrase_file)
        return usage_error(argv[0], "give --no-passphrase or --passphrase-file, not both");
    if (request.root_key && request.join)
        return usage_error(argv[0], "give --root-key or --join, not both");
    return cli_finish(request.root_key ? print_token_of(request.root_key) : init(&options, &request));
}
