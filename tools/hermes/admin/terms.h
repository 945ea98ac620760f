/* What a client may do with a key: as it is typed and stored. */
#pragma once

#include "admin/quorum.h"

/* Each sets its part of a grant, or fails with a message for the option. */
HERMES_MUST_USE hermes_status terms_parse_permissions(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_networks(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_expiry(struct grant *grant, const char *text);

/* Signs the next policy, in which the client has this grant, or none if it is NULL. */
HERMES_MUST_USE hermes_status policy_revise(struct cluster *cluster, struct key *key, const char *client,
                                            const struct grant *grant);

/* After delivery: fails unless the newest policy still says so, and enough members have stored it. */
HERMES_MUST_USE hermes_status policy_require_stored(const struct cluster *cluster, const struct key *key,
                                                    const char *client, const struct grant *grant, enum reach reach);
