/* Having the nodes generate a key. This side passes on what they say, and sees no secret. */
#pragma once

#include "admin/cluster.h"

/* Of the draft's parameters only the type and the index limit count. Returns once all members hold their shares. */
HERMES_MUST_USE hermes_status generate_key(struct managed_key **out, struct cluster *cluster,
                                           const struct roster *draft);
