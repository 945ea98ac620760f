/* The public side of a split key: its parameters, and the constants that follow from them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hermes/flow.h>
#include <hermes/reader.h>
#include <hermes/status.h>

enum {
    KEY_MIN_BITS = 2048, /* enforced where keys come in; the arithmetic also takes toy sizes, for tests */
    KEY_MAX_BITS = 8192,
    KEY_MAX_SIZE = KEY_MAX_BITS / 8,
    INDEX_DEFAULT_LIMIT = 16,
    INDEX_MAX = 32,
};

enum sharing_mode {
    SHARING_THRESHOLD = 1, /* T-RSA: any k of l */
    SHARING_ADDITIVE = 2,  /* D-RSA: all l */
};

/* Members are numbered from 1. Bit i-1 stands for member i. */
typedef uint32_t index_set;

static inline index_set index_bit(unsigned index)
{
    return index >= 1 && index <= INDEX_MAX ? (index_set)1 << (index - 1) : 0;
}

static inline unsigned index_count(index_set set)
{
    return (unsigned)__builtin_popcount(set);
}

/* The lowest member above `index`, or 0 if there is none. */
static inline unsigned index_after(index_set set, unsigned index)
{
    return (unsigned)__builtin_ffsll((long long)set >> index << index);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): name is a declarator */
#define FOR_EACH_INDEX(name, set) for (unsigned name = index_after(set, 0); name != 0; name = index_after(set, name))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The numbers are in rosters. */
enum key_type {
    KEY_RSA,
    KEY_P256,
};

enum {
    P256_SCALAR_SIZE = 32,
    P256_POINT_SIZE = 65,     /* uncompressed */
    P256_SIGNATURE_SIZE = 64, /* r and s */
};

/* Fixed when a key is split. */
struct key_params {
    enum key_type type;
    enum sharing_mode mode;
    uint8_t index_limit; /* L, the highest index that a member may ever have */
    size_t size; /* of an operation's input, big-endian: the modulus's, whose first byte is not zero, or a scalar's */

    /* The public half, which only code for that type reads. */
    union {
        struct {
            uint64_t exponent;
            uint8_t modulus[KEY_MAX_SIZE];
        };
        uint8_t point[P256_POINT_SIZE];
    };
};

/* Immutable and counted; any thread may use, keep or release it. */
struct scheme;

HERMES_MUST_USE hermes_status scheme_new(struct scheme **out, const struct key_params *params);
struct scheme *scheme_keep(struct scheme *scheme);
void scheme_release(struct scheme *scheme); /* accepts NULL, as every release does */
DEFINE_AUTO(struct scheme, scheme_release)

const struct key_params *scheme_params(const struct scheme *scheme);

/* Checks form only, and costs next to nothing. scheme_new includes it. */
HERMES_MUST_USE hermes_status key_params_check(const struct key_params *params);
bool key_params_equal(const struct key_params *a, const struct key_params *b);

/* As a roster has them. Reading leaves key_params_check to the caller. */
void key_params_write(struct hermes_buffer *out, const struct key_params *params);
HERMES_MUST_USE hermes_status key_params_read(struct key_params *params, struct hermes_reader *in);

/* The public key as rosters and key ids have it. No two keys have the same, even if their types differ. */
struct public_half {
    uint64_t number;
    struct hermes_bytes bytes; /* points into the parameters */
};

struct public_half key_public_half(const struct key_params *params);

/* Appends the SubjectPublicKeyInfo, in DER. */
HERMES_MUST_USE hermes_status key_public_der(struct hermes_buffer *out, const struct key_params *params);

enum {
    KEY_DESCRIPTION_SIZE = 16
};

const char *key_type_name(enum key_type type); /* for programs: "rsa" or "p256" */
const char *key_describe(const struct key_params *params, char text[KEY_DESCRIPTION_SIZE]); /* "RSA-2048", "P-256" */
unsigned key_bits(const struct key_params *params);

/* Whether a fixed set of nodes makes each signature together. If not, each answers alone, and any threshold of answers
 * combine. */
bool key_signs_jointly(const struct key_params *params);

/* The bytes of a signature or another result; at most KEY_MAX_SIZE. */
size_t key_result_size(const struct key_params *params);
