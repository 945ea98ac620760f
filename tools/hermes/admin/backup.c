#include "admin/backup.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <hermes/cli.h>
#include <hermes/file.h>

#define TAKEN "%s exists and is left alone; name a new file with --backup"

struct backup backup_at(const char *path, const char *passphrase_file)
{
    return (struct backup){.path = path,
                           .passphrase = {passphrase_file, "--key-passphrase-file", "the backup", .is_required = true}};
}

void backup_close(struct backup *backup)
{
    passphrase_clear(&backup->passphrase);
    hermes_buffer_free(&backup->pem);
}

static bool exists(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0;
}

static hermes_status take_up(struct private_key **out, struct backup *backup, const char *path, struct key_kind kind)
{
    AUTO_SECRET struct private_key *key = NULL;
    struct stat info;

    REQUIRE(stat(path, &info) == 0 && S_ISREG(info.st_mode), HERMES_ERR_EXISTS, TAKEN, path);
    TRY_IN(private_key_load(&key, path, &backup->passphrase), TAKEN ". It does not open as an earlier run's", path);
    REQUIRE(key->params.type == kind.type, HERMES_ERR_EXISTS, TAKEN ". Its key is not of --type %s", path,
            key_type_name(kind.type));
    REQUIRE(key->params.size == (kind.bits + 7) / 8, HERMES_ERR_EXISTS, TAKEN ". Its key does not have %u bits", path,
            kind.bits);
    /* That run may have died before its rename was on disk. */
    TRY(hermes_file_sync_parent(path));
    backup->is_found = true;
    *out = TAKE(key);
    return HERMES_OK;
}

hermes_status backup_obtain_key(struct private_key **out, struct backup *backup, struct key_kind kind)
{
    REQUIRE(snprintf(backup->unfinished, PATH_MAX, "%s.unfinished", backup->path) < PATH_MAX, HERMES_ERR_LIMIT,
            "the path is too long");
    if (exists(backup->path)) {
        backup->stage = BACKUP_FINISHED;
        return take_up(out, backup, backup->path, kind);
    }
    if (exists(backup->unfinished)) {
        TRY(take_up(out, backup, backup->unfinished, kind));
        cli_note("Going on with the key in %s, from an earlier run.", backup->unfinished);
        backup->stage = BACKUP_UNFINISHED;
        return HERMES_OK;
    }
    TRY(passphrase_choose(&backup->passphrase));
    return private_key_generate_sealed(out, &backup->pem, kind, backup->passphrase.text);
}

/* Whoever runs keygen wants a new key, so an old one, which may have been deleted for a reason, must not come back. */
hermes_status backup_check_key(struct backup *backup, const struct managed_key *key, const char *name)
{
    bool is_ours = key && !key_is_deleted(key) && strcmp(key->roster->name, name) == 0;

    if (backup->stage == BACKUP_FINISHED) {
        REQUIRE(is_ours && key->floor, HERMES_ERR_EXISTS, TAKEN ", or bring its key back with 'hermes split'",
                backup->path);
        return HERMES_OK;
    }
    if (!backup->is_found || !key || is_ours)
        return HERMES_OK;
    backup->stage = BACKUP_UNWRITTEN; /* running this again would not finish it */
    return FAIL(HERMES_ERR_EXISTS, "%s holds key %s%s; move it away, or name another file with --backup",
                backup->unfinished, key->roster->name, key_is_deleted(key) ? ", which has been deleted" : "");
}

hermes_status backup_store(struct backup *backup)
{
    if (backup->stage != BACKUP_UNWRITTEN)
        return HERMES_OK;
    TRY(hermes_file_create(backup->unfinished, hermes_buffer_bytes(&backup->pem), S_IRUSR | S_IWUSR));
    backup->stage = BACKUP_UNFINISHED;
    return HERMES_OK;
}

hermes_status backup_finish(struct backup *backup, const char *name)
{
    if (backup->stage == BACKUP_FINISHED)
        cli_note("An earlier run made this key, and it stays as it is.");
    else
        TRY(hermes_file_rename(backup->unfinished, backup->path));
    backup->stage = BACKUP_FINISHED;
    cli_note("%s holds the whole key. Keep it offline, and its passphrase elsewhere. After a disaster: "
             "hermes split FILE --name %s --replace",
             backup->path, name);
    return HERMES_OK;
}
