/* For a command on many keys, in which one that fails must neither stop nor hide the rest. */
#pragma once

#include "admin/key.h"
#include "admin/like_lines.h"

struct failures {
    size_t count;
    hermes_status status; /* of the latest */
    struct like_lines reasons;
};

void failures_clear(struct failures *failures);

#define FAILURES(name) CLEANUP(failures_clear) struct failures name = {0}

/* Whether a step went well. If not, notes this thread's message; the caller then takes no further step on that key. */
bool key_passes(struct failures *failures, const struct managed_key *key, hermes_status step);

/* Fails if any of so many keys has. With several keys it prints the reasons, and the message is "`outcome` 2 of 5
 * keys, for the reasons above". */
HERMES_MUST_USE hermes_status failures_conclude(const struct failures *failures, size_t keys, const char *outcome);
