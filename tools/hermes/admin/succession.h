/* Changing one node in every key that it holds. */
#pragma once

#include "admin/cluster.h"

/* Puts `successor` in the place of the node with this name, or takes that out if it is NULL. The cluster must have been
 * surveyed in full. Changes nothing unless every key can follow; with --force, keys that cannot are left alone. */
HERMES_MUST_USE hermes_status succeed_node(struct cluster *cluster, const char *name, const struct member *successor);

/* Whether some key's members, present or outgoing, include one of this name. */
bool node_name_in_use(const struct cluster *cluster, const char *name);
