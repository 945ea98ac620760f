/* Changing who the admins are, with the root key. */
#pragma once

#include "admin/cluster.h"

/* Where the command line says that the root key is. Either may be NULL. */
struct root_source {
    const char *path;
    const char *passphrase_file;
};

enum {
    OPTION_ROOT_KEY = OPTION_OWN,
    OPTION_ROOT_PASSPHRASE_FILE,
    OPTION_AFTER_ROOT,
};

// clang-format off
#define ROOT_OPTIONS                                                                                \
    {"root-key", OPTION_ROOT_KEY, "FILE", 0, "the root key, if it is not in the admin folder"},     \
    {"root-passphrase-file", OPTION_ROOT_PASSPHRASE_FILE, "FILE", 0,                                \
     "read its passphrase from the first line, if that is not the admin's"}
// clang-format on

error_t root_parse_option(struct root_source *source, int key, const char *text);

/* Without a passphrase file of its own, the admin's passphrase is tried first. */
HERMES_MUST_USE hermes_status root_unlock(struct secret_identity **out, struct cluster *cluster,
                                          const struct root_source *source);

/* A person has two entries of one name: the admin, and a monitor that needs no passphrase. A monitor has one. */
struct newcomer {
    size_t count;
    struct admin entries[2];
};

HERMES_MUST_USE hermes_status newcomer_add(struct newcomer *newcomer, const char *name, enum admin_role role,
                                           const struct identity *identity);

/* Gives a folder its two identities, or reads those that it has. The passphrase may be NULL. */
HERMES_MUST_USE hermes_status newcomer_of_folder(struct newcomer *out, const struct folder *folder, const char *name,
                                                 struct passphrase *passphrase);

bool admins_have_name(const struct admins *admins, const char *name);

uint64_t admins_next_version(uint64_t previous);

#define EVERY_ADMIN "*" /* which is no name */

/* Signs the next list into the records: the present one without the entries named `removed`, and with those added.
 * Either may be NULL. */
HERMES_MUST_USE hermes_status admins_revise(struct records *records, const struct secret_identity *root,
                                            uint64_t version, const char *removed, const struct newcomer *added);

/* The same for a present list that may be out of date. The result ranks below any later list that it has missed. */
HERMES_MUST_USE hermes_status admins_revise_tentatively(struct records *records, const struct secret_identity *root,
                                                        const struct newcomer *added);

/* Sends the list and the changed keys, and fails unless enough members of every fetched key have stored them. */
HERMES_MUST_USE hermes_status admins_publish(struct cluster *cluster, const struct key_set *changed);

/* Revises the list under the root key's ballot, and publishes it. Call it even if nothing changes: the present list may
 * be that of a run that was never decided. */
HERMES_MUST_USE hermes_status admins_decide(struct cluster *cluster, const struct secret_identity *root,
                                            const char *removed, const struct newcomer *added);
