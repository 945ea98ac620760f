/* Who is speaking. An identity is a name with a signing key and a Diffie-Hellman key; its record is the public half.
 *
 * Both never change and are counted references: whatever is given one takes its own, so the caller may release at once.
 * Both survive fork(). */
#pragma once

#include <hermes/buffer.h>
#include <hermes/graphene_policy.h>

HERMES_BEGIN_API

enum {
    GRAPHENE_KID_SIZE = 32,
    GRAPHENE_NAME_SIZE = 256, /* with the terminator */
    GRAPHENE_RAW_KEY_SIZE = 32
};

/* Bits 16 to 31 of the roles are the application's. */
enum {
    GRAPHENE_ROLE_ADMIN = 1,     /* may revoke anybody at the key server */
    GRAPHENE_ROLE_CONTROLLER = 2 /* may run a CCBKE batch */
};

/* Only the library makes the records that its functions take; graphene_record_new copies one that the caller filled. */
struct graphene_record {
    const char *name; /* may be empty; holds no control characters */
    enum graphene_sig sig;
    struct hermes_bytes sign_key; /* Ed25519: 32 bytes; ECDSA: a compressed point; RSA: the modulus, with e = 65537 */
    enum graphene_dh dh;
    struct hermes_bytes dh_key;
    uint32_t roles;
    uint64_t not_before, not_after; /* Unix time; a not_after of zero means for ever */
    struct hermes_bytes signature;  /* the authority's; empty in a record that is only good for pinning */
    uint8_t kid[GRAPHENE_KID_SIZE]; /* computed: the hash of the name and both keys */
};

HERMES_MUST_USE hermes_status graphene_record_new(const struct graphene_record **out,
                                                  const struct graphene_record *fields);
HERMES_MUST_USE hermes_status graphene_record_from_raw(const struct graphene_record **out, const char *name,
                                                       const uint8_t ed25519[GRAPHENE_RAW_KEY_SIZE],
                                                       const uint8_t x25519[GRAPHENE_RAW_KEY_SIZE]);
const struct graphene_record *graphene_record_retain(const struct graphene_record *record);
void graphene_record_release(const struct graphene_record *record);

/* A record file is one line of text. */
HERMES_MUST_USE hermes_status graphene_record_load(const struct graphene_record **out, const char *path);

/* Appends that line. */
void graphene_record_format(struct hermes_buffer *out, const struct graphene_record *record);

struct graphene_identity;

/* An RSA key has 2048 bits. */
HERMES_MUST_USE hermes_status graphene_identity_generate(struct graphene_identity **out, const char *name,
                                                         enum graphene_sig sig, enum graphene_dh dh);

/* Any 32 random bytes make either secret. Costs two fixed-base multiplications. */
HERMES_MUST_USE hermes_status graphene_identity_from_raw(struct graphene_identity **out, const char *name,
                                                         const uint8_t ed25519_seed[GRAPHENE_RAW_KEY_SIZE],
                                                         const uint8_t x25519_scalar[GRAPHENE_RAW_KEY_SIZE]);
struct graphene_identity *graphene_identity_retain(struct graphene_identity *identity);
void graphene_identity_release(struct graphene_identity *identity);

/* Unsigned and without roles. Lives as long as the identity. */
const struct graphene_record *graphene_identity_record(const struct graphene_identity *identity);

/* The file is not encrypted. Saving gives it mode 0600, and never replaces a file. */
HERMES_MUST_USE hermes_status graphene_identity_load(struct graphene_identity **out, const char *path);
HERMES_MUST_USE hermes_status graphene_identity_save(const struct graphene_identity *identity, const char *path);

HERMES_END_API
