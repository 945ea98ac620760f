#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/admin_commands.h"
#include "admin/admin_list.h"

enum {
    OPTION_NEW_PASSPHRASE_FILE = OPTION_AFTER_ROOT
};

struct request {
    struct root_source root;
    const char *new_passphrase_file;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct request *request = state->input;

    if (key != OPTION_NEW_PASSPHRASE_FILE)
        return root_parse_option(&request->root, key, text);
    request->new_passphrase_file = text;
    return 0;
}

static const struct usage usage = {
    .about =
        "Changes the passphrase of the admin key, or gives it one. Asks no node.\v"
        "A root.key in the admin folder changes with it, if the old passphrase opens it. With --root-key only that "
        "file changes, and no admin folder is needed. Copies made before still open with the old passphrase.",
    .options =
        (const struct argp_option[]){
            {"new-passphrase-file", OPTION_NEW_PASSPHRASE_FILE, "FILE", 0,
             "read the new passphrase from its first line"},
            {"root-key", OPTION_ROOT_KEY, "FILE", 0, "change this root key instead"},
            {"root-passphrase-file", OPTION_ROOT_PASSPHRASE_FILE, "FILE", 0,
             "read the root key's old passphrase from its first line, if that is not the admin's"},
            {0},
        },
    .parser = parse_option,
};

struct target {
    const char *path;
    struct vault *vault;
    struct secret_identity *identity; /* NULL until it is open */
    bool is_done;                     /* by a run that was cut off */
};

static void target_clear(struct target *target)
{
    hermes_secret_free(target->vault);
    hermes_secret_free(target->identity);
}

static hermes_status open_target(struct target *target, struct passphrase *old, struct passphrase *fresh)
{
    hermes_status status = vault_unlock(&target->identity, target->vault, old);

    if (status == HERMES_OK || !(fresh->file || fresh->text))
        return status;

    AUTO_FREE char *message = strdup(hermes_error_message());
    REQUIRE_MEMORY(message);
    target->is_done = vault_unlock(&target->identity, target->vault, fresh) == HERMES_OK;
    return target->is_done ? HERMES_OK : FAIL(status, "%s", message);
}

static hermes_status choose(struct passphrase *fresh, const struct passphrase *old)
{
    TRY(passphrase_choose(fresh));
    REQUIRE(!old->text || strcmp(old->text, fresh->text) != 0, HERMES_ERR_INVALID,
            "the new passphrase is the old one; choose another");
    return HERMES_OK;
}

static hermes_status reseal(const struct target *target, const struct passphrase *fresh)
{
    if (target->is_done) {
        printf("%s has the new passphrase already.\n", target->path);
        return HERMES_OK;
    }
    TRY(vault_reseal(target->path, target->vault, target->identity, fresh->text));
    printf("%s has the new passphrase.\n", target->path);
    return HERMES_OK;
}

static void warn_of_copies(const struct target *target)
{
    cli_note("Copies and backups from before still open with %s, so replace them. This does not help against one that "
             "was stolen: that takes 'hermes admin remove' for an admin key, and a new cluster for the root key.",
             target->vault->passes ? "the old passphrase" : "no passphrase");
}

static hermes_status change_root_key(const char *path, struct passphrase *old, struct passphrase *fresh)
{
    CLEANUP(target_clear) struct target root = {path};
    struct stat info;

    REQUIRE(stat(path, &info) != 0 || S_ISREG(info.st_mode), HERMES_ERR_INVALID,
            "%s is not an ordinary file, so it cannot be rewritten", path);
    TRY(vault_read(&root.vault, path, VAULT_ROOT));
    TRY(open_target(&root, old, fresh));
    TRY(choose(fresh, old));
    TRY(reseal(&root, fresh));
    warn_of_copies(&root);
    cli_note("No admin key has changed; that takes 'hermes passphrase' without --root-key.");
    return HERMES_OK;
}

/* Left under the old passphrase, it would undo the change, for it can name new admins. `own` is NULL unless the command
 * line gives it a passphrase of its own. */
static hermes_status change_root_in_folder(const struct folder *folder, struct passphrase *own, struct passphrase *old,
                                           struct passphrase *fresh)
{
    char path[PATH_MAX];
    CLEANUP(target_clear) struct target root = {path};

    TRY(folder_vault_path(path, folder, VAULT_ROOT));
    if (access(path, F_OK) != 0) {
        cli_note("The root key is not in this folder, and keeps its passphrase; --root-key FILE changes that.");
        return HERMES_OK;
    }
    TRY(folder_read_vault(&root.vault, folder, VAULT_ROOT, NULL));

    /* Without an old passphrase to try, the terminal is not asked for one. */
    hermes_status status = open_target(&root, own ? own : old->text ? old : fresh, fresh);
    if (status == HERMES_ERR_VERIFY && !own) {
        cli_warn("%s has another passphrase, and keeps it; --root-key FILE changes that", path);
        return HERMES_OK;
    }
    TRY(status);
    return reseal(&root, fresh);
}

static hermes_status change_folder(const char *home, struct passphrase *of_root, struct passphrase *old,
                                   struct passphrase *fresh)
{
    CLEANUP(folder_close) struct folder folder = FOLDER_CLOSED;
    char path[PATH_MAX];
    CLEANUP(target_clear) struct target admin = {path};

    TRY(folder_locate(&folder, home));
    TRY(folder_lock(&folder));
    TRY(folder_load(&folder));
    TRY(folder_vault_path(path, &folder, VAULT_ADMIN));
    TRY(folder_read_vault(&admin.vault, &folder, VAULT_ADMIN, NULL));
    TRY(open_target(&admin, old, fresh));
    TRY(choose(fresh, old));

    /* The admin key comes last, so that the old passphrase can start an interrupted run again. */
    TRY_IN(change_root_in_folder(&folder, of_root, old, fresh), "the admin key stays as it is, because of root.key");
    TRY(reseal(&admin, fresh));
    warn_of_copies(&admin);
    return HERMES_OK;
}

static hermes_status change(const struct options *options, const struct request *request)
{
    const char *purpose = request->root.path ? "the root key" : "the admin key";
    CLEANUP(passphrase_clear) struct passphrase old = {options->passphrase_file, "--passphrase-file", purpose};
    CLEANUP(passphrase_clear)
    struct passphrase of_root = {request->root.passphrase_file, "--root-passphrase-file", "the root key"};
    CLEANUP(passphrase_clear)
    struct passphrase fresh = {request->new_passphrase_file, "--new-passphrase-file", purpose, .is_required = true};

    if (request->root.path)
        return change_root_key(request->root.path, of_root.file ? &of_root : &old, &fresh);
    return change_folder(options->home, of_root.file ? &of_root : NULL, &old, &fresh);
}

int command_passphrase(int argc, char **argv)
{
    struct request request = {0};
    struct options options;

    options_parse(&options, &usage, &request, argc, argv);
    return cli_finish(change(&options, &request));
}
