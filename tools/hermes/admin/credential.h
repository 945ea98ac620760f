/* The key file that a grant writes, and the one that may be in its place. */
#pragma once

#include "admin/import.h"

struct credential {
    char *path;                    /* NULL if no file is to be written */
    struct hermes_buffer contents; /* of the file that is there */
    struct key_file *existing;     /* NULL if there is none, or it is empty */
};

/* Refuses a path that holds anything but this client's key file for this key. */
HERMES_MUST_USE hermes_status credential_open(struct credential *out, const char *path, const struct managed_key *key,
                                              const char *client);

/* Keeps the owner and mode of an existing file, and the certificates in it. */
HERMES_MUST_USE hermes_status credential_write(const struct credential *credential, const struct key_file *file);

void credential_clear(struct credential *credential);
