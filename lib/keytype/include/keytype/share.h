/* Shares of a private key: making them, storing them, and dealing a new sharing from an old one.
 * Whatever touches a share runs in constant time and in secret memory. Randomness comes from libsodium. */
#pragma once

#include <hermes/buffer.h>
#include <keytype/scheme.h>

enum {
    SUBSHARE_MAX_SIZE = KEY_MAX_SIZE + 128,
    TEST_VALUE_MAX_SIZE = KEY_MAX_SIZE,
};

/* Immutable and counted; any thread may use, keep or release it. The last release wipes it. */
struct share;

struct share *share_keep(struct share *share);
void share_release(struct share *share);
DEFINE_AUTO(struct share, share_release)

/* Who holds a sharing. In additive mode the threshold is the number of members. */
struct sharing_shape {
    index_set members;
    unsigned threshold;
};

/* HERMES_ERR_INVALID unless a key with these parameters can be shared so. */
HERMES_MUST_USE hermes_status sharing_shape_check(const struct key_params *params, struct sharing_shape shape);

/* Splits a key, given its secrets as big-endian bytes: the primes for RSA, and one scalar of at most P256_SCALAR_SIZE
 * bytes for P-256. Sets shares[i] for each member i, and the rest to NULL.
 * This and share_deal also append their commitments (see commitment.h), unless given NULL for them. */
HERMES_MUST_USE hermes_status share_split(struct share *shares[INDEX_MAX + 1], struct hermes_buffer *commitments,
                                          struct scheme *scheme, const struct hermes_bytes *secrets, size_t count,
                                          struct sharing_shape shape);

/* The part of dealer `index`, one of exactly a threshold of `dealers`, in making a new sharing. Appends the sub-share
 * for each new member i to subshares[i], which must be secret buffers. */
HERMES_MUST_USE hermes_status share_deal(struct hermes_buffer subshares[INDEX_MAX + 1],
                                         struct hermes_buffer *commitments, const struct share *share, unsigned index,
                                         index_set dealers, struct sharing_shape target);

/* Makes a new share from one sub-share of each dealer. HERMES_ERR_VERIFY if they cannot be an honest dealing. */
HERMES_MUST_USE hermes_status share_assemble(struct share **out, struct scheme *scheme, unsigned threshold,
                                             const struct hermes_bytes *subshares, size_t count);

/* The length depends on the parameters and the threshold alone. out must be a secret buffer. */
void share_encode(struct hermes_buffer *out, const struct share *share);
HERMES_MUST_USE hermes_status share_decode(struct share **out, struct scheme *scheme, unsigned threshold,
                                           struct hermes_bytes encoded);

/* What one member made of an input with its share. */
struct partial {
    unsigned index;
    const uint8_t *value;
};

/* 0 for a key type that never had sharings of format 1. The next two then fail with HERMES_ERR_VERIFY. */
size_t test_value_size(const struct key_params *params);

/* A sharing of format 1 has no commitments. It is tested on an input that everybody derives from `context` and whose
 * root is known, so the test is no signing oracle. share_test makes a member's value. */
HERMES_MUST_USE hermes_status share_test(const struct share *share, struct hermes_bytes context, uint8_t *value);

/* HERMES_ERR_VERIFY unless the first threshold-1 values give the root together with each of the others. Needs at least
 * a threshold of values, from distinct members. */
HERMES_MUST_USE hermes_status sharing_check(const struct scheme *scheme, struct hermes_bytes context,
                                            unsigned threshold, const struct partial *values, size_t count);
