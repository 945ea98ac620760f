/* What a client or server can do. Only its constructor names a suite, and everything else goes through the tables in
 * it, so the linker leaves out what a program's suites lack. */
#pragma once

#include "trust/directory.h"
#include "trust/evidence.h"
#include "wire/seal.h"

struct graphene_suite {
    const struct graphene_algorithms *algorithms;
    const struct graphene_protection *levels[GRAPHENE_ENCRYPT + 1];
    const struct graphene_signing *signing;
    const struct graphene_lookups *lookups;
};

extern const struct graphene_suite graphene_full_suite, graphene_sodium_suite;

/* Fails with HERMES_ERR_INVALID unless the sodium suite has all that these options need. */
HERMES_MUST_USE hermes_status graphene_sodium_suite_check(struct graphene_policy policy,
                                                          const struct graphene_directory *directory);
