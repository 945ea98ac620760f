#include "admin/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <hermes/array.h>
#include <hermes/bytes.h>
#include <hermes/cli.h>
#include <hermes/file.h>
#include <hermes/flow.h>

#include "admin/formats.h"

enum {
    FILE_LIMIT = 64 * 1024 * 1024,
    FILE_MODE = S_IRUSR | S_IWUSR
};

#define RECORDS_FILE "cluster"
#define COPIES_FOLDER "keys"

DEFINE_AUTO(DIR, closedir)

hermes_status folder_locate(struct folder *folder, const char *home)
{
    if (!home)
        home = getenv("HERMES_HOME");
    if (home && *home) {
        REQUIRE(strlen(home) < sizeof folder->path, HERMES_ERR_LIMIT, "the path of the admin folder is too long");
        SET_TEXT(folder->path, home);
        return HERMES_OK;
    }
    home = getenv("HOME");
    REQUIRE(home && *home, HERMES_ERR_INVALID, "name the admin folder with --home or HERMES_HOME");
    return hermes_path_join(folder->path, home, ".hermes");
}

static hermes_status missing(const struct folder *folder)
{
    return FAIL(HERMES_ERR_NOT_FOUND, "there is no admin folder at %s; run 'hermes init', or name it with --home",
                folder->path);
}

hermes_status folder_lock(struct folder *folder)
{
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0 && errno == ENOENT)
        return missing(folder);
    REQUIRE_ERRNO(folder->lock >= 0, "cannot open %s", folder->path);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
        return HERMES_OK;
    cli_note("Waiting for another command that uses %s.", folder->path);
    REQUIRE_ERRNO(flock(folder->lock, LOCK_EX) == 0, "cannot lock %s", folder->path);
    return HERMES_OK;
}

static hermes_status read_records(struct hermes_buffer *out, char path[PATH_MAX], const struct folder *folder)
{
    TRY(hermes_path_join(path, folder->path, RECORDS_FILE));
    hermes_status status = hermes_file_read(path, FILE_LIMIT, out);
    return status == HERMES_ERR_NOT_FOUND ? missing(folder) : status;
}

static bool is_stored(const struct folder *folder, const struct hermes_buffer *encoded)
{
    return same_bytes(hermes_buffer_bytes(&folder->stored), hermes_buffer_bytes(encoded));
}

bool folder_try_lock(struct folder *folder)
{
    AUTO_CLOSE int lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUFFER struct hermes_buffer current = {0};
    char path[PATH_MAX];

    if (lock < 0 || access(folder->path, W_OK) != 0 || flock(lock, LOCK_EX | LOCK_NB) != 0 ||
        read_records(&current, path, folder) != HERMES_OK || !is_stored(folder, &current))
        return false;

    /* Writing as root would take the file away from its owner. */
    struct stat info;
    if (stat(path, &info) != 0 || info.st_uid != geteuid())
        return false;
    folder->lock = lock;
    lock = -1;
    return true;
}

hermes_status folder_load(struct folder *folder)
{
    char path[PATH_MAX];

    TRY(read_records(&folder->stored, path, folder));
    hermes_status status = records_decode(&folder->records, hermes_buffer_bytes(&folder->stored));
    REQUIRE(status == HERMES_OK, status, "%s: %s%s", path, hermes_error_message(),
            status == HERMES_ERR_VERSION ? "" : "; restore it, or make a new folder with 'hermes recover'");
    return HERMES_OK;
}

hermes_status folder_prepare(struct folder *folder, const char *home, bool *is_new)
{
    TRY(folder_locate(folder, home));
    TRY(hermes_folder_create(folder->path));
    TRY(folder_lock(folder));

    hermes_status status = folder_load(folder);
    *is_new = status == HERMES_ERR_NOT_FOUND;
    return *is_new ? HERMES_OK : status;
}

hermes_status folder_save(struct folder *folder)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    char path[PATH_MAX];

    TRY(records_encode(&encoded, &folder->records));
    if (is_stored(folder, &encoded))
        return HERMES_OK;
    TRY(hermes_path_join(path, folder->path, RECORDS_FILE));
    TRY(hermes_file_replace(path, hermes_buffer_bytes(&encoded), FILE_MODE));
    hermes_buffer_free(&folder->stored);
    hermes_write(&folder->stored, encoded.data, encoded.size);
    return hermes_buffer_status(&folder->stored);
}

void folder_close(struct folder *folder)
{
    records_clear(&folder->records);
    hermes_buffer_free(&folder->stored);
    close_at_exit(&folder->lock);
    folder->lock = -1;
}

hermes_status folder_vault_path(char path[PATH_MAX], const struct folder *folder, enum vault_kind kind)
{
    static const char *const names[] = {
        [VAULT_ROOT] = "root.key",
        [VAULT_ADMIN] = "admin.key",
        [VAULT_MONITOR] = "monitor.key",
    };

    return hermes_path_join(path, folder->path, names[kind]);
}

hermes_status folder_read_vault(struct vault **out, const struct folder *folder, enum vault_kind kind, const char *path)
{
    static const char *const if_missing[] = {
        [VAULT_ROOT] = "this command needs the root key, so name its file with --root-key",
        [VAULT_ADMIN] = "without it the folder can only run 'hermes status'",
        [VAULT_MONITOR] = "restore it, or make a new folder with 'hermes recover'",
    };
    AUTO_SECRET struct vault *vault = NULL;
    char usual[PATH_MAX];

    TRY(folder_vault_path(usual, folder, kind));
    hermes_status status = vault_read(&vault, path ? path : usual, kind);
    REQUIRE(status != HERMES_ERR_NOT_FOUND, status, "%s; %s", hermes_error_message(), if_missing[kind]);
    TRY(status);
    REQUIRE(signing_key_equal(&vault->root, &folder->records.root), HERMES_ERR_INVALID,
            "%s belongs to another cluster than %s", path ? path : usual, folder->path);
    *out = TAKE(vault);
    return HERMES_OK;
}

hermes_status folder_ensure_vault(struct identity *out, const struct folder *folder, enum vault_kind kind,
                                  struct passphrase *passphrase)
{
    AUTO_SECRET struct secret_identity *identity = hermes_secret_alloc(sizeof *identity);
    AUTO_SECRET struct vault *vault = NULL;
    char path[PATH_MAX];

    REQUIRE_MEMORY(identity);
    TRY(folder_vault_path(path, folder, kind));
    if (access(path, F_OK) == 0) {
        TRY(folder_read_vault(&vault, folder, kind, NULL));
        *out = vault->identity;
        return HERMES_OK;
    }
    if (passphrase)
        TRY(passphrase_choose(passphrase));
    identity_generate(identity);
    *out = identity->public;
    return vault_create(path, kind, &folder->records.root, identity, passphrase ? passphrase->text : NULL);
}

hermes_status folder_list_copies(struct key_id **ids, size_t *count, const struct folder *folder)
{
    char path[PATH_MAX];

    TRY(hermes_path_join(path, folder->path, COPIES_FOLDER));
    AUTO(closedir) DIR *copies = opendir(path);
    REQUIRE_ERRNO(copies || errno == ENOENT, "cannot open %s", path);

    for (const struct dirent *file; copies && (file = readdir(copies));) {
        struct key_id id;
        if (strlen(file->d_name) != 2 * sizeof id.bytes ||
            sodium_hex2bin(id.bytes, sizeof id.bytes, file->d_name, 2 * sizeof id.bytes, NULL, NULL, NULL) != 0)
            continue;
        struct key_id *slot = ARRAY_APPEND(*ids, *count);
        REQUIRE_MEMORY(slot);
        *slot = id;
    }
    return HERMES_OK;
}

static hermes_status copy_path(char path[PATH_MAX], const struct folder *folder, const struct key_id *id)
{
    char name[sizeof COPIES_FOLDER + KEY_ID_TEXT_SIZE] = COPIES_FOLDER "/";

    key_id_format(id, name + sizeof COPIES_FOLDER);
    return hermes_path_join(path, folder->path, name);
}

hermes_status folder_read_copy(struct bundle *copy, struct hermes_buffer *storage, const struct folder *folder,
                               const struct key_id *id)
{
    char path[PATH_MAX];

    TRY(copy_path(path, folder, id));
    TRY(hermes_file_read(path, FILE_LIMIT, storage));
    TRY_IN(key_copy_decode(copy, hermes_buffer_bytes(storage)), "%s", path);
    return HERMES_OK;
}

hermes_status folder_write_copy(const struct folder *folder, const struct key_id *id, const struct bundle *copy)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    char path[PATH_MAX];

    TRY(hermes_path_join(path, folder->path, COPIES_FOLDER));
    TRY(hermes_folder_create(path));
    TRY(copy_path(path, folder, id));
    TRY(key_copy_encode(&encoded, copy));
    return hermes_file_replace(path, hermes_buffer_bytes(&encoded), FILE_MODE);
}
