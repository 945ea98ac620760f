/* Records and identities, as the rest of the library sees them. */
#pragma once

#include "common.h"
#include "crypto/algorithms.h"

/* graphene_record_new, for keys of these algorithms. */
HERMES_MUST_USE hermes_status graphene_record_make(const struct graphene_record **out,
                                                   const struct graphene_algorithms *algorithms,
                                                   const struct graphene_record *fields);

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
