/* What a run reads of a pairing, and the pairing's messages. */
#pragma once

#include <stdatomic.h>

#include <keytype/pairing.h>

#include "base_transfer.h"

/* Keeps a function's locals below its caller's frame, where hermes_secret_wipe_stack reaches them. */
#define OWN_FRAME __attribute__((noinline))

struct pairing {
    atomic_uint references;
    atomic_bool retired;
    uint8_t direction[DERIVED_SIZE]; /* with this node as Alice */
    uint8_t id[PAIRING_ID_SIZE];
    uint8_t zero_seed[DERIVED_SIZE];
    struct alice_seeds alice;
    struct bob_seeds bob;
};

struct offer_message {
    uint8_t commitment[DERIVED_SIZE]; /* to the initiator's half of the zero seed */
    struct base_offer offer;
};

struct answer_message {
    uint8_t half[DERIVED_SIZE];
    struct base_offer offer;
    struct base_answer answer;
};

struct confirmation_message {
    uint8_t half[DERIVED_SIZE];
    struct base_answer answer;
};

void pairing_direction(uint8_t out[DERIVED_SIZE], struct hermes_bytes sharing, unsigned alice, unsigned bob);
