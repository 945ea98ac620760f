/* A process that runs admin commands for another program. So the passphrase is asked for and hashed once, and that
 * program sees neither it nor the admin key. */
#pragma once

#include "admin/options.h"

/* The program sends a command's words, each ended by a zero, as one message to `requests`. The answer is one byte, the
 * exit code, and the two files then hold what the command has printed. The command "unlock" asks for the passphrase. */
struct keeper {
    int requests, output, errors;
};

/* The descriptors survive exec. The keeper ends when `requests` is closed. */
HERMES_MUST_USE hermes_status keeper_start(struct keeper *out, const struct options *options);
