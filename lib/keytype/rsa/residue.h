/* Numbers modulo N: as limbs, which is what "residue" means here, or as a big-endian block. */
#pragma once

#include <hermes/buffer.h>

#include "constant_time.h"
#include "constants.h"

static inline size_t residue_size(const struct scheme *scheme)
{
    return scheme->rsa->limbs * sizeof(mp_limb_t);
}

static inline void residue_read(mp_limb_t *out, const struct scheme *scheme, const uint8_t *block)
{
    hermes_limbs_from_bytes(out, scheme->rsa->limbs, block, scheme->params.size);
}

static inline void residue_write(uint8_t *block, const struct scheme *scheme, const mp_limb_t *value)
{
    hermes_limbs_to_bytes(block, scheme->params.size, value, scheme->rsa->limbs);
}

/* out = value^e, in time that does not depend on the value. */
HERMES_MUST_USE hermes_status residue_raise_to_e(mp_limb_t *out, const struct scheme *scheme, const mp_limb_t *value);

/* Whether it is below the modulus. */
ct_mask residue_is_reduced(const struct scheme *scheme, const mp_limb_t *value);

/* Uniform below the modulus. */
void residue_random(mp_limb_t *out, const struct scheme *scheme);

/* In place. HERMES_ERR_VERIFY if there is no inverse. */
HERMES_MUST_USE hermes_status residue_invert_var(mp_limb_t *value, const struct scheme *scheme);

/* Whether it is above 0 and below the modulus. */
bool block_in_range_var(const struct key_params *params, const uint8_t *block);

/* A block below the modulus that anybody can derive from the public key, and nobody can choose. */
void block_derive(uint8_t *block, const struct key_params *params, const char *label, struct hermes_bytes context);
