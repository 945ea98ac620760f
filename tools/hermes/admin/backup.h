/* The encrypted copy of a key that keygen makes.
 *
 * It is on disk before any node gets a share, but as FILE.unfinished, and becomes FILE only once the key has its name.
 * So FILE is never the backup of a key that lost a race, and a second run goes on with the key of the first. */
#pragma once

#include <limits.h>

#include "admin/key.h"
#include "admin/private_key.h"

enum backup_stage {
    BACKUP_UNWRITTEN,
    BACKUP_UNFINISHED,
    BACKUP_FINISHED,
};

struct backup {
    const char *path;
    char unfinished[PATH_MAX];
    struct passphrase passphrase;
    enum backup_stage stage;
    bool is_found; /* the key was on disk before this command */
    struct hermes_buffer pem;
};

/* Touches no file. Without a passphrase file, the terminal is asked. */
struct backup backup_at(const char *path, const char *passphrase_file);
void backup_close(struct backup *backup);

/* The key that an earlier run left, or else a new one. Writes nothing. */
HERMES_MUST_USE hermes_status backup_obtain_key(struct private_key **out, struct backup *backup, struct key_kind kind);

/* Refuses a key that was found, unless it comes from an interrupted run for this name. `key` is what the cluster knows
 * of it, and may be NULL. */
HERMES_MUST_USE hermes_status backup_check_key(struct backup *backup, const struct managed_key *key, const char *name);

/* Call before the nodes hear of the key. */
HERMES_MUST_USE hermes_status backup_store(struct backup *backup);

/* Call once the key has its name. */
HERMES_MUST_USE hermes_status backup_finish(struct backup *backup, const char *name);
