/* Exchanging admin lists with the nodes, which comes before all else that is said to them. */
#pragma once

#include "admin/cluster.h"

/* Learns the newest list from the peers that are new, and gives it to those that are behind. A node that must not
 * have it fails with HERMES_ERR_STALE. */
HERMES_MUST_USE hermes_status cluster_greet(struct cluster *cluster);

/* The first half alone: gives them nothing. */
HERMES_MUST_USE hermes_status cluster_hear(struct cluster *cluster);

/* Takes a newer admin list; older and empty ones are passed over. */
HERMES_MUST_USE hermes_status cluster_absorb_admins(struct cluster *cluster, struct hermes_bytes encoded);
