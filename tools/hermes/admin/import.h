/* Handing a whole key's shares to the nodes. */
#pragma once

#include <client/key_file.h>

#include "admin/cluster.h"
#include "admin/private_key.h"

/* Signs the roster, splits the key for its members, and waits until they hold the shares. A new or deleted key gets
 * an empty policy. */
HERMES_MUST_USE hermes_status import_key(struct cluster *cluster, struct managed_key *key, const struct roster *draft,
                                         const struct private_key *private_key);

/* Has the nodes sign, as a server would. */
HERMES_MUST_USE hermes_status import_test(const struct cluster *cluster, const struct managed_key *key);

/* A key file for this key and the client that `draft` describes. */
HERMES_MUST_USE hermes_status key_file_for(struct key_file **out, const struct cluster *cluster,
                                           const struct managed_key *key, struct key_file draft);
