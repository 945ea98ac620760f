/* Records and identities, as the rest of the library sees them. */
#pragma once

#include "common.h"

struct hermes_bytes graphene_record_encoded(const struct graphene_record *record);

HERMES_MUST_USE hermes_status graphene_name_check(const char *name);
HERMES_MUST_USE hermes_status graphene_record_check_dates(const struct graphene_record *record, uint64_t unix_time);
HERMES_MUST_USE hermes_status graphene_record_check_issuer(const struct graphene_record *record,
                                                           const struct graphene_record *authority);

/* Fails with HERMES_ERR_INVALID unless the record's Diffie-Hellman key is in the policy's group. */
HERMES_MUST_USE hermes_status graphene_record_check_group(const struct graphene_record *record,
                                                          struct graphene_policy policy);

const struct graphene_dh_key *graphene_identity_dh_key(const struct graphene_identity *identity);
HERMES_MUST_USE hermes_status graphene_identity_decode(struct graphene_identity **out, struct hermes_bytes encoded);
