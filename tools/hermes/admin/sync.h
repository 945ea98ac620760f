/* Exchanging the objects of keys with the nodes. */
#pragma once

#include "admin/cluster.h"

/* Queues a request for what the peer has that is newer. */
HERMES_MUST_USE hermes_status sync_ask(struct cluster *cluster, struct peer *peer, struct managed_key *key);

/* The same, and gives it the key's policy. */
HERMES_MUST_USE hermes_status sync_give_policy(struct cluster *cluster, struct peer *peer, struct managed_key *key);

/* Sends what is queued, and takes in the answers. */
HERMES_MUST_USE hermes_status sync_run(struct cluster *cluster);

/* Gives each member, and each other node that knows a key, what it lacks. A deletion goes to every node, so that
 * monitoring hears of it even if the key's own are lost. What came of it shows in the peers' summaries. */
HERMES_MUST_USE hermes_status sync_deliver(struct cluster *cluster, const struct key_set *keys);

/* The same for what the command has signed, and then confirms its ballot. */
HERMES_MUST_USE hermes_status sync_commit(struct cluster *cluster, const struct key_set *keys);

/* Makes peers of a roster's members, which may be NULL. */
HERMES_MUST_USE hermes_status sync_meet_members(struct cluster *cluster, const struct roster *roster);

/* Drops the leftovers that their nodes have been seen to erase. */
void sync_settle_leftovers(struct cluster *cluster);

/* Lets the nodes get on between two rounds of questions. */
void sync_pause(void);
