/* The key under which a node's files are encrypted, if they are. */
#pragma once

#include <stdint.h>

#include <hermes/status.h>

#define STORAGE_KEY_CREDENTIAL "storage-key"

struct storage_key {
    uint8_t bytes[32];
};

/* Takes the first that there is of the option's file, the systemd credential and the configured file; either path may
 * be NULL or empty. Yields NULL if there is none. Free the key with hermes_secret_free. */
HERMES_MUST_USE hermes_status storage_key_find(struct storage_key **out, const char *option, const char *configured);
