/* The messages of a run. Every field is bytes, so each struct is its own encoding. */
#pragma once

#include <keytype/run.h>

#include "multiplication.h"
#include "signature.h"

/* What a signer tells all its peers alike in round 1. */
struct pledge {
    uint8_t salt[DERIVED_SIZE];
    uint8_t commitment[DERIVED_SIZE];
};

struct round1 {
    uint8_t context[RUN_CONTEXT_SIZE];
    uint8_t pairing[PAIRING_ID_SIZE];
    struct pledge pledge;
    struct extension_message extension;
};

/* The same for round 2. */
struct opening {
    uint8_t echo[DERIVED_SIZE];
    struct point nonce_point;
    uint8_t blind[DERIVED_SIZE];
    struct point key_point;
};

struct round2 {
    struct opening opening;
    struct multiplication_message multiplication;
    struct point product_points[PRODUCTS];
    uint8_t psi[P256_SCALAR_SIZE];
};

_Static_assert(sizeof(struct round1) == RUN_ROUND1_SIZE && sizeof(struct round2) == RUN_ROUND2_SIZE,
               "the messages have no padding");
_Static_assert((int)P256_PARTIAL_SIZE == (int)RUN_PARTIAL_SIZE, "the client takes what a run gives");
