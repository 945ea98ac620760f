#include "wire/suite.h"

static const struct graphene_lookups directory_lookups = {graphene_directory_find, graphene_directory_check,
                                                          graphene_directory_recheck, graphene_directory_fetch,
                                                          graphene_directory_refresh};

const struct graphene_suite graphene_full_suite = {
    .algorithms = &graphene_all_algorithms,
    .levels = {[GRAPHENE_CLEAR] = &graphene_unprotected,
               [GRAPHENE_AUTH] = &graphene_unprotected,
               [GRAPHENE_PROTECT] = &graphene_tagged,
               [GRAPHENE_ENCRYPT] = &graphene_encrypted},
    .signing = &graphene_signed_messages,
    .lookups = &directory_lookups,
};

const struct graphene_suite graphene_sodium_suite = {
    .algorithms = &graphene_sodium_algorithms,
    .levels[GRAPHENE_ENCRYPT] = &graphene_encrypted,
};

hermes_status graphene_sodium_suite_check(struct graphene_policy policy, const struct graphene_directory *directory)
{
    const struct graphene_policy only = GRAPHENE_POLICY_SODIUM;

    REQUIRE(policy.level == only.level && policy.dh == only.dh && policy.aead == only.aead && policy.sig == only.sig,
            HERMES_ERR_INVALID, "this constructor takes only GRAPHENE_POLICY_SODIUM");
    REQUIRE(!directory, HERMES_ERR_INVALID, "this constructor takes no directory");
    return HERMES_OK;
}
