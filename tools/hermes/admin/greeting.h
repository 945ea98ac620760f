/* Exchanging admin lists with the nodes, which comes before all else that is said to them. */
#pragma once

#include "admin/cluster.h"

/* Learns the newest list from the peers that are new, and gives it to those that are behind. An empty node that must
 * not have it fails with HERMES_ERR_STALE. */
HERMES_MUST_USE hermes_status cluster_greet(struct cluster *cluster);

/* Whether any node has an admin list. Gives them nothing, and asks the recorded ones only if the peers have none. */
HERMES_MUST_USE hermes_status cluster_find_survivor(bool *found, struct cluster *cluster);

/* Takes a newer admin list; older and empty ones are passed over. */
HERMES_MUST_USE hermes_status cluster_absorb_admins(struct cluster *cluster, struct hermes_bytes encoded);
