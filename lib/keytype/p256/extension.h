/* Stretches a pairing's base transfers into the transfers of one multiplication: SoftSpokenOT over GF(2), with one
 * check for each column. Alice's row m equals Bob's, plus Delta if he chose 1 for it. */
#pragma once

#include "base_transfer.h"

enum {
    TRANSFERS = 512,
    TRANSFER_BLOCKS = TRANSFERS / COLUMNS,
    COLUMN_SIZE = (TRANSFER_BLOCKS + 1) * BLOCK_SIZE, /* the last block only hides the choices in the check */
};

struct extension_message {
    uint8_t columns[COLUMNS][COLUMN_SIZE];
    struct {
        uint8_t choices[BLOCK_SIZE];
        uint8_t columns[COLUMNS][BLOCK_SIZE];
    } folds;
};

struct transfers {
    uint8_t transcript[DERIVED_SIZE]; /* covers the nonce and the message */
    uint8_t rows[TRANSFERS][BLOCK_SIZE];
};

/* Bob must never use one nonce with two sets of choices. */
void extension_send(struct transfers *out, struct extension_message *message, const struct bob_seeds *seeds,
                    const uint8_t nonce[DERIVED_SIZE], const uint8_t choices[COLUMN_SIZE]);

/* Whether Bob used the same choices in every column. If he did not, the verdict depends on Delta. */
HERMES_MUST_USE ct_mask extension_receive(struct transfers *out, const struct alice_seeds *seeds,
                                          const uint8_t nonce[DERIVED_SIZE], const struct extension_message *message);
