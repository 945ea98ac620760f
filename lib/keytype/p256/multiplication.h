/* Protocol 5.2 of DKLs23, with two inputs and one mask. Alice puts in a_1 and a_2, and Bob's choices stand for a random
 * chi. She gets c_t and he gets d_t, with c_t + d_t = a_t chi. */
#pragma once

#include "extension.h"

enum factor {
    FACTOR_NONCE,
    FACTOR_KEY,
    FACTOR_MASK, /* hides the other two in the check, and gives no product */
    FACTORS,
    PRODUCTS = FACTOR_MASK,
};

struct multiplication_message {
    uint8_t table[TRANSFERS][FACTORS][P256_SCALAR_SIZE];
    uint8_t eta[P256_SCALAR_SIZE];
    uint8_t mu[DERIVED_SIZE];
};

void multiplication_chi(struct scalar *out, const uint8_t choices[COLUMN_SIZE]);

/* The salt is Alice's. She must never use one salt with two sets of factors. */
HERMES_MUST_USE hermes_status multiplication_send(struct scalar c[PRODUCTS], struct multiplication_message *message,
                                                  const struct transfers *transfers, const uint8_t salt[DERIVED_SIZE],
                                                  const uint8_t delta[BLOCK_SIZE],
                                                  const struct scalar factors[FACTORS]);

/* HERMES_ERR_MALFORMED if a scalar is out of range, and HERMES_ERR_VERIFY if the rows hold different factors. */
HERMES_MUST_USE hermes_status multiplication_receive(struct scalar d[PRODUCTS], const struct transfers *transfers,
                                                     const uint8_t salt[DERIVED_SIZE],
                                                     const uint8_t choices[COLUMN_SIZE],
                                                     const struct multiplication_message *message);
