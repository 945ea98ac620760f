/* The folder's admin signs the record of each node, so that whoever can write to the folder cannot choose who gets a
 * key. Only a command that has unlocked the admin key can tell whether a record is good. */
#pragma once

#include "admin/cluster.h"

HERMES_MUST_USE hermes_status node_endorse(struct recorded_node *node, const struct secret_identity *admin);

/* Endorses the records that say what a current admin has signed in the roster of a fetched key. Does nothing for a
 * monitor. */
HERMES_MUST_USE hermes_status endorse_members(struct cluster *cluster);

HERMES_MUST_USE hermes_status node_require_endorsed(const struct cluster *cluster, const struct recorded_node *node);
