/* Paxos among admins, so that no change is built on a state that another has replaced. docs/several-admins.md has the
 * argument.
 *
 * A command has a node accept its ballot before it reads from it, signs under the ballot's version, and afterwards
 * confirms that no higher ballot has come. If one has, the command starts again. */
#pragma once

#include "admin/cluster.h"

/* From now on surveys take a ballot for the keys with an admin's identity, or for the admin list with the root key. The
 * signer must outlive that. */
void ballots_begin(struct cluster *cluster, const struct secret_identity *signer);

/* For a survey: gets a ballot that outranks all that is known from the peers that are yet to be read. If that takes a
 * new ballot, all are to be read again. Does nothing unless ballots have begun. */
HERMES_MUST_USE hermes_status ballot_take(struct cluster *cluster);

/* The version for an object that replaces one of version `previous`. */
HERMES_MUST_USE hermes_status ballot_version(uint64_t *version, struct cluster *cluster, uint64_t previous);

/* Call once the changes are delivered. Afterwards has_ballot marks the peers that took them under the ballot. */
HERMES_MUST_USE hermes_status ballot_confirm(struct cluster *cluster);
