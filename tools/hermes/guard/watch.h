/* Whether a key can sign right now. One thread makes all trials, so that any number of askers cost one at a time. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

#include <hermes/status.h>

/* Starts that thread, for the life of the process. A key of NULL never signs. */
HERMES_MUST_USE hermes_status watch_start(EVP_PKEY *key);

/* True if a trial that began after this call succeeded, and none has failed in the last few seconds. A remembered
 * success would not do: a sender comes back in clear within milliseconds of the first handshake that fails. */
bool watch_key_is_dependable(void);
