/* Whether a genuine group key is the right one for this member. The provider has the keys of every group and of every
 * deal, and would otherwise choose whom a member hides among. */
#pragma once

#include "common/group_key.h"
#include "member/home.h"

/* For any use: the key is of this KPI, and is not another group's. */
HERMES_MUST_USE hermes_status vet_group(struct home *home, const struct group_key *key, const struct paillier_kpi *kpi);

/* Before submitting or checking in: the authority has not replaced the key, nor revoked too many of its holders. */
HERMES_MUST_USE hermes_status vet_strength(const struct home *home, const struct group_key *key, uint32_t period);

/* Before submitting: a member that has held a key is not treated as a newcomer afterwards. */
HERMES_MUST_USE hermes_status vet_standing(struct home *home, const struct group_key *key);

/* Tells the member, on standard error, who its peers are and how many of them may collude. */
HERMES_MUST_USE hermes_status vet_describe(const struct home *home, const struct group_key *key);
