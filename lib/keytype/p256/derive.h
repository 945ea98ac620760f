/* Hashes, streams and scalars derived from labelled fields, by SHA-256 and ChaCha20. docs/threshold-ecdsa.md calls them
 * H, X and E. Inputs may be secret, and may be left on the stack. */
#pragma once

#include <hermes/bytes.h>

#include "scalar.h"

enum {
    DERIVED_SIZE = 32,
    BLOCK_SIZE = 16,
    EXPANSION_MAX_SIZE = 256,
};

/* H: the label and each field go behind their lengths, so no two calls that differ hash the same bytes. */
void derive_hash(uint8_t out[DERIVED_SIZE], const char *label, const struct hermes_bytes *fields, size_t count);

/* DERIVE(out, "label", ARRAY_BYTES(seed), NUMBER_FIELD(index)) */
#define DERIVE(out, label, ...)                                         \
    derive_hash(out, label, (const struct hermes_bytes[]){__VA_ARGS__}, \
                sizeof((const struct hermes_bytes[]){__VA_ARGS__}) / sizeof(struct hermes_bytes))

#define OBJECT_FIELD(object) HERMES_BYTES(&(object), sizeof(object))
#define DERIVED_FIELD(pointer) HERMES_BYTES(pointer, DERIVED_SIZE)
#define NUMBER_FIELD(number)                                                                                  \
    HERMES_BYTES(((const uint8_t[]){(uint8_t)((uint32_t)(number) >> 24), (uint8_t)((uint32_t)(number) >> 16), \
                                    (uint8_t)((uint32_t)(number) >> 8), (uint8_t)(number)}),                  \
                 4)

/* Reveals only its result. */
bool derived_equal(const uint8_t a[DERIVED_SIZE], const uint8_t b[DERIVED_SIZE]);

/* X: the stream under a key, and the scalars that it gives. */
void derive_stream(uint8_t *out, size_t size, const uint8_t key[DERIVED_SIZE]);
void derive_scalars(struct scalar *out, size_t count, const uint8_t key[DERIVED_SIZE]);

/* E: the stream for one block of a numbered transfer. The key must come from derive_hash. */
void derive_expansion(uint8_t *out, size_t size, const uint8_t key[DERIVED_SIZE], unsigned index,
                      const uint8_t block[BLOCK_SIZE]);
