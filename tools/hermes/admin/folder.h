/* The admin folder on disk. */
#pragma once

#include <limits.h>

#include <cluster/messages.h>

#include "admin/records.h"
#include "admin/vault.h"

struct folder {
    char path[PATH_MAX];
    int lock; /* -1 unless this process may write */
    struct records records;
    struct hermes_buffer stored; /* the records as they were last read or written */
};

#define FOLDER_CLOSED \
    {                 \
        .lock = -1    \
    }

/* Finds the folder, given --home or NULL. Touches no file. */
HERMES_MUST_USE hermes_status folder_locate(struct folder *folder, const char *home);

/* Waits for other commands that use the folder, and keeps them out until folder_close. */
HERMES_MUST_USE hermes_status folder_lock(struct folder *folder);

/* Creates the folder unless it exists, locks it, and loads its records if it has any. */
HERMES_MUST_USE hermes_status folder_prepare(struct folder *folder, const char *home, bool *is_new);

/* Takes the lock after the fact, if it is free and the folder is writable and has not changed since it was loaded. */
bool folder_try_lock(struct folder *folder);

/* HERMES_ERR_NOT_FOUND if this is no admin folder. */
HERMES_MUST_USE hermes_status folder_load(struct folder *folder);

/* Writes the records if they have changed. Needs the lock. */
HERMES_MUST_USE hermes_status folder_save(struct folder *folder);

void folder_close(struct folder *folder);

HERMES_MUST_USE hermes_status folder_vault_path(char path[PATH_MAX], const struct folder *folder, enum vault_kind kind);

/* Reads a key of this cluster from its usual place, or from `path` if that is not NULL. */
HERMES_MUST_USE hermes_status folder_read_vault(struct vault **out, const struct folder *folder, enum vault_kind kind,
                                                const char *path);

/* Makes an identity and its file, unless an interrupted command has done so. The passphrase may be NULL. */
HERMES_MUST_USE hermes_status folder_ensure_vault(struct identity *out, const struct folder *folder,
                                                  enum vault_kind kind, struct passphrase *passphrase);

/* The folder keeps the last roster and policy that it saw of each key, for when the nodes have lost them. */

/* The caller frees *ids. */
HERMES_MUST_USE hermes_status folder_list_copies(struct key_id **ids, size_t *count, const struct folder *folder);

/* The copy points into `storage`. HERMES_ERR_NOT_FOUND if there is none. */
HERMES_MUST_USE hermes_status folder_read_copy(struct bundle *copy, struct hermes_buffer *storage,
                                               const struct folder *folder, const struct key_id *id);
HERMES_MUST_USE hermes_status folder_write_copy(const struct folder *folder, const struct key_id *id,
                                                const struct bundle *copy);
