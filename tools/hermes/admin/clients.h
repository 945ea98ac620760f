/* Changing a key's clients. Each function signs the next policy under the ballot's version, and makes it the key's. */
#pragma once

#include "admin/failures.h"
#include "admin/turnout.h"

/* The terms that were last set for the client of `grant`, which is one of the policy's. They are the grant's own,
 * unless another admin set them for the credential that it was just replacing: a merger drops those with that
 * credential. */
struct grant policy_latest_terms(const struct policy *policy, const struct grant *grant);

/* The client has this grant, or none if it is NULL. Any other credential of that name is revoked. */
HERMES_MUST_USE hermes_status policy_revise(struct cluster *cluster, struct managed_key *key, const char *client,
                                            const struct grant *grant);

/* The same for several clients, none of which keeps a grant. */
HERMES_MUST_USE hermes_status policy_revoke_all(struct cluster *cluster, struct managed_key *key,
                                                const struct grant *const *grants, size_t count);

/* Nothing changes but the version and the signer. */
HERMES_MUST_USE hermes_status policy_renew(struct cluster *cluster, struct managed_key *key);

/* It has no clients, and takes none over from any earlier policy. */
HERMES_MUST_USE hermes_status policy_reset(struct cluster *cluster, struct managed_key *key);

/* After delivery: fails unless the policy still says so, and enough members have stored it. */
HERMES_MUST_USE hermes_status policy_require_stored(const struct cluster *cluster, const struct managed_key *key,
                                                    const char *client, const struct grant *grant, enum reach reach);

/* Revokes a client from each key. Also give those that show no grant: one that failed may lie on a node that is away.
 */
HERMES_MUST_USE hermes_status policies_revoke(struct cluster *cluster, const struct key_set *keys, const char *client);

/* After delivery: notes each of those keys that the client may still be able to use. */
void policies_confirm_revoked(struct failures *failures, const struct cluster *cluster, const struct key_set *keys,
                              const char *client);
