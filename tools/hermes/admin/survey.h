/* Reading a cluster: who answers, and the newest that they have of each key. The nodes are the authority, so every
 * command starts here. A survey also finds, and records, the nodes that only the rosters name. */
#pragma once

#include "admin/cluster.h"

struct selection {
    bool everything;
    const char *names; /* a list of key names and ids in hex */
    const struct key_id *id;
    bool lost_too; /* the keys that only the folder's copies know, whose names are still taken */
};

/* Adds the selected keys to the cluster's. Nodes that do not answer are no failure. */
HERMES_MUST_USE hermes_status survey(struct cluster *cluster, struct selection selection);

/* The same, for a command that goes on to choose among the recorded nodes: also brings their records up to date. */
HERMES_MUST_USE hermes_status survey_with_nodes(struct cluster *cluster, struct selection selection);

/* Fetches the keys in a list of names, all of which must exist. With NULL it takes every key, by rising name. */
HERMES_MUST_USE hermes_status survey_list(struct key_set *out, struct cluster *cluster, const char *names);

/* The same among the keys that have been fetched. */
HERMES_MUST_USE hermes_status survey_pick(struct key_set *out, const struct cluster *cluster, const char *names);

/* The keys that have been fetched and are not deleted, by rising name. There may be none. */
HERMES_MUST_USE hermes_status survey_live_keys(struct key_set *out, const struct cluster *cluster);

/* Sets *out to the key of that name or id that is not deleted, or to NULL. */
HERMES_MUST_USE hermes_status survey_find(struct managed_key **out, const struct cluster *cluster, const char *name);

/* The same, but fails if there is none. */
HERMES_MUST_USE hermes_status survey_require(struct managed_key **out, const struct cluster *cluster, const char *name);

/* Whether the key has this name, or this id in hex. */
bool key_is_called(const struct managed_key *key, const char *name);
