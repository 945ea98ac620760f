/* Asking the nodes what they have found out about themselves and each other. It is each node's word, and no proof. */
#pragma once

#include "admin/cluster.h"

/* Replaces the findings of each peer that is up. One that gives none, and is not outdated, has failed. */
HERMES_MUST_USE hermes_status inquire(struct peers *peers);

/* NULL if the peer is NULL or down, or has none for that key. */
const struct key_findings *peer_findings(const struct peer *peer, const struct managed_key *key);

bool peer_has_lost_seat(const struct peer *peer, const struct managed_key *key);

/* Counts only the keys whose newest roster names it. Accepts a NULL peer. */
size_t count_lost_seats(const struct peer *peer, const struct key_set *keys);

/* Fails if a member that is up runs a release from before the key's type. Such a node could only refuse the roster. */
HERMES_MUST_USE hermes_status require_type_known(struct cluster *cluster, const struct roster *roster);
