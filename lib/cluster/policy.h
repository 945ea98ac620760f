/* What the files about policies share. */
#pragma once

#include "envelope.h"

/* Of the grant, what its issuer signs; and that with the terms. */
void grant_write_client(struct hermes_buffer *out, const struct grant *grant);
void grant_write_terms(struct hermes_buffer *out, const struct grant *grant);
void revocation_write(struct hermes_buffer *out, const struct revocation *revocation);

/* The order of a policy's revocations. */
int compare_revocations(const void *a, const void *b);

/* Puts the entries in their order. */
void policy_sort(struct policy *policy);

/* What an admin would sign. The entries must be in order. */
void policy_write_body(struct hermes_buffer *out, const struct policy *policy);

/* As policy_parse, but takes no merger. */
HERMES_MUST_USE hermes_status policy_parse_signed(struct policy **out, const struct signing_key *root,
                                                  struct hermes_bytes encoded);
