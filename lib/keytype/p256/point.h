/* Points of P-256, computed by OpenSSL. No algorithm is fetched, so any thread may call these under any library
 * context. A result may be one of the inputs. Calls fail only if OpenSSL runs out of memory. */
#pragma once

#include "scalar.h"

/* On the curve and uncompressed, or {0} for the identity, which no message may carry. */
struct point {
    uint8_t bytes[P256_POINT_SIZE];
};

/* HERMES_ERR_MALFORMED for the identity, any other form than uncompressed, and anything off the curve. */
HERMES_MUST_USE hermes_status point_parse(struct point *out, const uint8_t bytes[P256_POINT_SIZE]);

bool point_is_identity(const struct point *a);
ct_mask point_equal(const struct point *a, const struct point *b);

/* The x coordinate modulo n, which is ECDSA's r. The identity gives zero. */
void point_x(struct scalar *out, const struct point *a);

/* kG and kA. The scalar may be secret. */
HERMES_MUST_USE hermes_status point_multiply_base(struct point *out, const struct scalar *k);
HERMES_MUST_USE hermes_status point_multiply(struct point *out, const struct scalar *k, const struct point *a);

HERMES_MUST_USE hermes_status point_add(struct point *out, const struct point *a, const struct point *b);

/* The value at `index` of the polynomial with these coefficients, the constant one first. Not in constant time. */
HERMES_MUST_USE hermes_status point_evaluate(struct point *out, const struct point *coefficients, size_t count,
                                             unsigned index);
