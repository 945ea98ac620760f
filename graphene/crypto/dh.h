/* The Diffie-Hellman groups behind one table. */
#pragma once

#include "crypto/algorithms.h"

enum {
    GRAPHENE_MAX_DH_SECRET_SIZE = 40
};

struct graphene_dh_key {
    const struct graphene_group *group; /* NULL once fork() has wiped the key */
    uint8_t secret[GRAPHENE_MAX_DH_SECRET_SIZE];
    uint8_t public_value[];
};

struct graphene_group {
    const char *noise_name;
    size_t secret_size, public_size, shared_size;
    hermes_status (*derive_public)(struct graphene_dh_key *key);

    /* Does the jobs whose status is HERMES_OK. Their values have the right length. */
    hermes_status (*agree)(const struct graphene_dh_key *key, struct graphene_dh_job *jobs, size_t count);
};

extern const struct graphene_group graphene_x25519, graphene_p256, graphene_modp14, graphene_modp15;

/* A long-term key, which survives fork(). An empty secret asks for a random one. */
HERMES_MUST_USE hermes_status graphene_dh_static(struct graphene_dh_key **out,
                                                 const struct graphene_algorithms *algorithms, enum graphene_dh dh,
                                                 struct hermes_bytes secret);

/* As graphene_dh_generate, in the group of a long-term key. */
HERMES_MUST_USE hermes_status graphene_dh_ephemeral(struct graphene_dh_key **out, const struct graphene_dh_key *like);

/* As graphene_dh_agree, but takes the key's own value too: a service may call another that shares its identity. */
HERMES_MUST_USE hermes_status graphene_dh_compute(const struct graphene_dh_key *key, struct hermes_bytes peer,
                                                  uint8_t *shared);
