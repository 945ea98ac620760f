/* A party's keys, and the token that makes them known to others. */
#pragma once

#include <sodium.h>

#include <hermes/flow.h>
#include <hermes/graphene_identity.h>
#include <hermes/paillier_protocol.h>

enum role {
    ROLE_AUTHORITY = 1,
    ROLE_PROVIDER = 2,
    ROLE_MEMBER = 3
};

enum {
    KEY_SIZE = 32,
    TOKEN_SIZE = 160
};

struct public_keys {
    uint8_t sign[KEY_SIZE]; /* also the party's id and credential */
    uint8_t channel[KEY_SIZE];
    uint8_t box[KEY_SIZE]; /* shares of a threshold key are sealed to it */
};

/* In secret memory. Never changes, so threads may share it. */
struct identity {
    struct public_keys keys;
    uint8_t authority[KEY_SIZE]; /* whose roll this party believes */
    uint8_t sign_secret[crypto_sign_SECRETKEYBYTES];
    uint8_t box_secret[KEY_SIZE];
    struct graphene_identity *channel;
};

/* A NULL authority makes the party its own. */
HERMES_MUST_USE hermes_status identity_from_seed(struct identity **out, const uint8_t seed[KEY_SIZE],
                                                 const uint8_t *authority);

/* Makes the folder and its identity, unless that exists already with the same role and authority. */
HERMES_MUST_USE hermes_status identity_create(struct identity **out, const char *folder, enum role role,
                                              const uint8_t *authority);
HERMES_MUST_USE hermes_status identity_load(struct identity **out, const char *folder, enum role role);
HERMES_MUST_USE hermes_status identity_decode(struct identity **out, struct hermes_bytes file, enum role role);
void identity_free(struct identity *identity);
DEFINE_AUTO(struct identity, identity_free)

/* Ed25519 over label | 0x00 | data. */
HERMES_MUST_USE hermes_status identity_sign(const struct identity *identity, const char *label,
                                            struct hermes_bytes data, uint8_t signature[PAILLIER_SIGNATURE_SIZE]);

const char *token_format(enum role role, const struct public_keys *keys, char token[TOKEN_SIZE]);
HERMES_MUST_USE hermes_status token_parse(enum role role, const char *token, struct public_keys *keys);
