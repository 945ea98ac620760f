/* Bringing nodes into a cluster. */
#pragma once

#include "admin/cluster.h"

/* Checks what the user typed. */
HERMES_MUST_USE hermes_status member_parse(struct member *out, const struct signing_key *root, const char *name,
                                           const char *addresses, const char *token);
HERMES_MUST_USE hermes_status member_set_addresses(struct member *member, const char *addresses);

/* As token_parse, and refuses the token of another cluster. */
HERMES_MUST_USE hermes_status token_parse_for(struct identity *out, const struct signing_key *root,
                                              enum token_kind kind, const char *text);

/* Fails unless the node has answered at its address with its identity, or --force is given. */
HERMES_MUST_USE hermes_status enrol_require_answer(const struct cluster *cluster, const struct member *node);

/* Greets it, and then does the same. */
HERMES_MUST_USE hermes_status enrol_contact(struct cluster *cluster, const struct member *node);

/* Contacts and records a node. Doing so twice is harmless. */
HERMES_MUST_USE hermes_status enrol_node(struct cluster *cluster, const struct member *node);
