/* Deleting a key, by a roster without members. */
#pragma once

#include "admin/cluster.h"

/* Fails if the nodes that have not confirmed it hold enough shares to use the key. Repeats an earlier deletion. */
HERMES_MUST_USE hermes_status delete_key(struct cluster *cluster, struct managed_key *key);
