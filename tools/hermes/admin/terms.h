/* What a client may do with a key: as it is typed, stored and shown. */
#pragma once

#include "admin/quorum.h"

enum {
    TIME_TEXT_SIZE = 32
};

/* Each sets its part of a grant, or fails with a message for the option. */
HERMES_MUST_USE hermes_status terms_parse_permissions(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_networks(struct grant *grant, const char *list);
HERMES_MUST_USE hermes_status terms_parse_expiry(struct grant *grant, const char *text);

bool grants_equal(const struct grant *a, const struct grant *b);

/* The name of one bit. NULL past the last. */
const char *permission_name(unsigned permission);

/* "2027-01-31T12:00:00Z" */
const char *time_format(uint64_t unix_time, char text[TIME_TEXT_SIZE]);

/* "sign, from 10.0.0.0/8, until ..." */
void terms_describe(struct hermes_buffer *out, const struct grant *grant);

/* Signs the next policy, in which the client has this grant, or none if it is NULL. */
HERMES_MUST_USE hermes_status policy_revise(struct cluster *cluster, struct key *key, const char *client,
                                            const struct grant *grant);

/* After delivery: fails unless the newest policy still says so, and enough members have stored it. */
HERMES_MUST_USE hermes_status policy_require_stored(const struct cluster *cluster, const struct key *key,
                                                    const char *client, const struct grant *grant, enum reach reach);
