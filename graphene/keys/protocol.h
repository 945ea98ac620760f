/* What the key server and its clients agree on. docs/graphene-protocol.md defines the messages. */
#pragma once

#include "common.h"

#define ENROL_LABEL "graphene/1 enrol"
#define REVOKE_LABEL "graphene/1 revoke"

enum {
    KEYS_VERSION = 1,
    TOKEN_SIZE = 32,
    KEYS_REQUEST_LIMIT = 4096
};

enum keys_operation {
    KEYS_ENROL = 1,
    KEYS_FIND_NAME = 2,
    KEYS_FIND_KID = 3,
    KEYS_REVOKE = 4,
    KEYS_STATUS = 5
};

/* What an enrolment or revocation signs. */
struct keys_claim {
    uint8_t authority[GRAPHENE_KID_SIZE], subject[GRAPHENE_KID_SIZE];
};

static inline struct keys_claim keys_claim_of(const struct graphene_record *authority, const uint8_t *subject)
{
    struct keys_claim claim;

    memcpy(claim.authority, authority->kid, sizeof claim.authority);
    memcpy(claim.subject, subject, sizeof claim.subject);
    return claim;
}
