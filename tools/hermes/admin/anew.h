/* Starting a cluster again from its root key, when no node and no admin folder can say who the admins are. */
#pragma once

#include "admin/admin_list.h"

struct heir {
    const struct secret_identity *root;
    const struct secret_identity *admin;
    const struct newcomer *entries;
};

/* Makes the heir the only admin, and records the node. Takes over the keys' members and clients from the folder at
 * `old_home`, unless that is NULL, and lists them. */
HERMES_MUST_USE hermes_status start_anew(struct cluster *cluster, struct heir heir, const struct member *node,
                                         const char *old_home);
