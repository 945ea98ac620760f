/* Keys and whole sharings for the tests. A failure fails the test. */
#pragma once

#include <gmp.h>
#include <openssl/evp.h>

#include <keytype/combine.h>
#include <keytype/commitment.h>
#include <keytype/rsa.h>

#include "unit.h"

enum {
    TEST_PRIMES_MAX = 4
};

struct test_key {
    EVP_PKEY *openssl; /* NULL for a toy key */
    struct key_params params;
    struct scheme *scheme;
    bool commits; /* whether its sharings get commitments, which cost far more than the shares */
    mpz_t n, d, phi;
    size_t prime_count;
    struct hermes_bytes primes[TEST_PRIMES_MAX];
    uint8_t prime_bytes[TEST_PRIMES_MAX][KEY_MAX_SIZE];
};

/* From tests/samples/keys/NAME.pem. */
struct test_key *key_load(const char *name, enum sharing_mode mode, unsigned index_limit);

/* A modulus of exactly this many bits, from libsodium's randomness. */
struct test_key *key_toy(size_t bits, size_t prime_count, uint64_t e, enum sharing_mode mode, unsigned index_limit);
struct test_key *key_of_primes(const mpz_t p, const mpz_t q, uint64_t e);
void key_free(struct test_key *key);
DEFINE_AUTO(struct test_key, key_free)

void number_read(mpz_t out, const uint8_t *bytes, size_t size);
void number_write(uint8_t *out, size_t size, const mpz_t value);

/* Delta, and F and B, by the formulas of docs/threshold-rsa.md. */
void delta_of(mpz_t delta, const struct test_key *key);
void public_constants(mpz_t f, mpz_t b, const struct test_key *key);

/* A derived block, g and A_0, likewise. */
void derived_block(mpz_t out, const struct test_key *key, const char *label, struct hermes_bytes context);
void public_bases(mpz_t g, mpz_t secret_power, const struct test_key *key);

/* A random block, and its root by GMP with the whole key. */
void random_input(uint8_t *x, const struct test_key *key);
void expected_root(uint8_t *y, const struct test_key *key, const uint8_t *x);

struct sharing {
    struct test_key *key;
    struct sharing_shape shape;
    uint8_t label[SHARING_LABEL_SIZE];
    struct share *shares[INDEX_MAX + 1];
    struct hermes_buffer commitments;
};

/* Over the members of a set. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach(index, set)                                   \
    for (unsigned index = 1; (index) <= INDEX_MAX; (index)++) \
        if ((set)&index_bit(index))
/* NOLINTEND(bugprone-macro-parentheses) */

index_set first_members(unsigned count);
index_set random_subset(index_set set, unsigned count);

struct sharing *sharing_split(struct test_key *key, index_set members, unsigned threshold);
void sharing_free(struct sharing *sharing);
DEFINE_AUTO(struct sharing, sharing_free)

struct committed sharing_committed(const struct sharing *sharing);
void share_number(mpz_t out, const struct share *share);

/* The sub-shares of one reshare, by dealer and then receiver. */
struct test_dealing {
    struct test_key *key;
    index_set dealers;
    struct sharing_shape target;
    struct hermes_buffer subshares[INDEX_MAX + 1][INDEX_MAX + 1];
    struct hermes_buffer commitments[INDEX_MAX + 1];
};

struct test_dealing *dealing_make(const struct sharing *old, index_set dealers, struct sharing_shape target);
void dealing_free(struct test_dealing *dealing);
DEFINE_AUTO(struct test_dealing, dealing_free)

hermes_status dealing_receive(struct share **out, const struct test_dealing *dealing, unsigned index);
struct sharing *dealing_finish(const struct test_dealing *dealing);

/* What subshare_judge takes. */
struct subshare dealing_subshare(const struct test_dealing *dealing, const struct committed *parent, unsigned dealer,
                                 unsigned receiver);

/* With dealers drawn at random. */
struct sharing *sharing_reshare(const struct sharing *old, index_set members, unsigned threshold);

/* sharing_check on the test values of all members. */
hermes_status sharing_check_all(const struct sharing *sharing);

/* A member's honest reply, tagged with its index. The value is written to `partial`. */
struct combiner_reply sharing_reply(const struct sharing *sharing, unsigned index, const uint8_t *x, uint8_t *partial);

/* The private operation, by these members. */
void sharing_root(uint8_t *y, const struct sharing *sharing, index_set members, const uint8_t *x);

DEFINE_AUTO(struct combiner, combiner_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
