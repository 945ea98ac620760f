/* The roll: the authority's signed statement of who the provider and the members are. Anybody may carry it. */
#pragma once

#include <hermes/address.h>

#include "common/identity.h"

enum {
    ROLL_MAX_MEMBERS = 4096,
    ROLL_MAX_SIZE = 4 * 1024 * 1024,
    MEMBER_NAME_SIZE = 128
};

/* A revoked member stays on the roll, since it may have signed stored results. */
struct roll_member {
    struct public_keys keys;
    bool revoked;
    char name[MEMBER_NAME_SIZE];
};

/* Start from {0}. */
struct roll {
    uint64_t serial;
    uint64_t not_after;
    char address[HERMES_HOST_SIZE + sizeof "[]:65535"]; /* empty until there is a provider */
    struct public_keys provider;
    struct roll_member *members; /* ascending by signing key */
    size_t count;
    struct hermes_buffer dealings; /* see dealing.h */
};

void roll_free(struct roll *roll);
#define AUTO_ROLL CLEANUP(roll_free)

/* Replaces the roll, or leaves it alone after a failure. An expired roll is accepted: it still verifies results. */
HERMES_MUST_USE hermes_status roll_decode(struct roll *roll, struct hermes_bytes encoding,
                                          const uint8_t authority[KEY_SIZE]);
HERMES_MUST_USE hermes_status roll_encode(struct hermes_buffer *out, const struct roll *roll,
                                          const struct identity *authority);

/* Refuses a name or a key that is taken. Admitting the same member again changes nothing. */
HERMES_MUST_USE hermes_status roll_admit(struct roll *roll, const char *name, const struct public_keys *keys);
HERMES_MUST_USE hermes_status roll_appoint(struct roll *roll, const char *address, const struct public_keys *keys);
HERMES_MUST_USE hermes_status roll_revoke(struct roll *roll, const char *name);

/* NULL if there is none. */
const struct roll_member *roll_find(const struct roll *roll, const uint8_t id[KEY_SIZE]);
const struct roll_member *roll_find_channel(const struct roll *roll, struct hermes_bytes channel_key);

/* Appends a line for each of the ids that is a member's and not revoked, in the order of their names. */
HERMES_MUST_USE hermes_status roll_list_names(struct hermes_buffer *out, const struct roll *roll,
                                              struct hermes_bytes ids, const char *prefix);

/* Whether this member may take part now. */
HERMES_MUST_USE hermes_status roll_check(const struct roll *roll, const uint8_t id[KEY_SIZE]);

/* Follows the roll, which must outlive it. */
struct paillier_trust roll_trust(struct roll *roll);
