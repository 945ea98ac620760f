/* What only an RSA key can do. So can all of combine.h and unpad.h. The caller must know the key's type. */
#pragma once

#include <keytype/operation.h>
#include <keytype/share.h>

/* Whether e has a factor in common with L!, as 3 does, in threshold mode. Such a key works, but the secrecy argument in
 * docs/threshold-rsa.md does not cover it. False for a key of another type. */
bool key_params_exponent_is_risky(const struct key_params *params);

/* partials[i] = inputs[i] ^ share. Each input must be above 0 and below the modulus. */
HERMES_MUST_USE hermes_status share_apply(const struct share *share, uint8_t *const *partials,
                                          const uint8_t *const *inputs, size_t count);

/* The longest salt that PSS can carry with this key and hash. */
size_t pss_salt_limit(const struct key_params *params, enum hash_id hash);

/* Writes 00 01 FF..FF 00 payload, of params->size bytes. A signature without a named hash sends this as a raw x. */
HERMES_MUST_USE hermes_status pad_pkcs1_signature(uint8_t *x, const struct key_params *params,
                                                  struct hermes_bytes payload);
