/* The algorithms that a caller can reach, by their numbers on the wire. A program contains those of the tables that
 * it names. */
#pragma once

#include <hermes/graphene_toolkit.h>

struct graphene_algorithms {
    const struct graphene_group *groups[GRAPHENE_MODP15 + 1];
    const struct graphene_cipher_type *ciphers[GRAPHENE_AES192_GCM + 1];
    const struct graphene_scheme *schemes[GRAPHENE_RSA_PSS + 1];
};

extern const struct graphene_algorithms graphene_all_algorithms, graphene_sodium_algorithms;

/* NULL for a number that the table lacks. */
const struct graphene_group *graphene_group_of(const struct graphene_algorithms *algorithms, enum graphene_dh dh);
const struct graphene_scheme *graphene_scheme_of(const struct graphene_algorithms *algorithms, enum graphene_sig sig);
