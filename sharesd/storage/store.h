/* Named secrets in a state folder. Each is kept twice, as NAME.a and NAME.b, and overwritten in place, one copy after
 * the other. So a torn write or one damaged file loses nothing, and an old share is overwritten rather than unlinked.
 * One thread at a time may use a name. */
#pragma once

#include <hermes/buffer.h>

#include "storage/storage_key.h"

struct store;

/* Locks the folder: HERMES_ERR_BUSY if another process has. Takes over the key, which may be NULL. */
HERMES_MUST_USE hermes_status store_open(struct store **out, const char *folder, struct storage_key *key);
void store_close(struct store *store);

const char *store_folder(const struct store *store);
bool store_encrypts(const struct store *store);

/* On success both copies are on disk. After a failure or a crash store_load yields the old contents or the new. */
HERMES_MUST_USE hermes_status store_save(struct store *store, const char *name, struct hermes_bytes contents);

/* Appends the newest intact copy to a secret buffer. Mends the other, and encrypts both if the store has a key.
 *   HERMES_ERR_NOT_FOUND  nothing was stored
 *   HERMES_ERR_VERIFY     both copies are damaged
 * Any other failure means that intact data cannot be used as asked, and must not be overwritten. */
HERMES_MUST_USE hermes_status store_load(struct store *store, const char *name, struct hermes_buffer *out);

/* Creates a folder within the store, unless it exists. */
HERMES_MUST_USE hermes_status store_add_folder(struct store *store, const char *name);

/* Calls visit once with "FOLDER/NAME" for each name in such a folder, and stops at its first failure. */
HERMES_MUST_USE hermes_status store_each(struct store *store, const char *folder,
                                         hermes_status (*visit)(void *context, const char *name), void *context);

/* Gives a path that root has created to the owner of the store, so that sudo leaves a folder that its service can use.
 */
HERMES_MUST_USE hermes_status store_hand_over(const struct store *store, const char *path);
