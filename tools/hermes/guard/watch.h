/* Whether Postfix's keys can sign right now. One thread makes all trials, so that any number of askers cost one at a
 * time. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <hermes/status.h>

/* RSA, ECDSA or both. A trial succeeds if there is a key, and all sign. */
struct watched_keys {
    EVP_PKEY *keys[2];
    size_t count;
};

/* Starts that thread. Both it and the keys last for the life of the process. */
HERMES_MUST_USE hermes_status watch_start(struct watched_keys *keys);

/* True if a trial that began after this call succeeded, and none has failed in the last few seconds. A remembered
 * success would not do: a sender comes back in clear within milliseconds of the first handshake that fails. */
bool watch_key_is_dependable(void);
