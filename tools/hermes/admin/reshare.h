/* Moving keys to new rosters. The nodes do the work, as soon as they have the roster. */
#pragma once

#include "admin/cluster.h"
#include "admin/failures.h"

/* Fails, with the reason, unless the nodes that are up can move the key to this roster. */
HERMES_MUST_USE hermes_status reshare_check(struct cluster *cluster, const struct managed_key *key,
                                            const struct roster *next);

/* Delivers the rosters that the command has signed, and fails unless they are decided. */
HERMES_MUST_USE hermes_status reshare_commit(struct cluster *cluster, const struct key_set *keys);

/* Delivers the keys, and waits until the new members hold the shares and the old ones that are up have erased theirs.
 */
HERMES_MUST_USE hermes_status reshare_await(struct cluster *cluster, const struct key_set *keys);

/* Does both for each key by itself. One that fails is noted, and taken off the set. */
HERMES_MUST_USE hermes_status reshare_each(struct cluster *cluster, struct key_set *keys, struct failures *failures);

/* Prints who holds each key now, and warns of nodes that may still hold an old share. */
HERMES_MUST_USE hermes_status reshare_report(const struct cluster *cluster, const struct key_set *keys);
void warn_of_leftovers(const struct cluster *cluster, const struct key_set *keys);
