/* The policy: a security level and the algorithms. Both ends are configured with the same one; nothing is negotiated.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hermes/status.h>

HERMES_BEGIN_API

/* Each level includes those before it. Zero is no level, so that a forgotten policy is an error and never CLEAR. */
enum graphene_level {
    GRAPHENE_CLEAR = 1,   /* anybody may connect, read and alter */
    GRAPHENE_AUTH = 2,    /* peers are authenticated, but messages can be read and altered */
    GRAPHENE_PROTECT = 3, /* messages can be read but not altered */
    GRAPHENE_ENCRYPT = 4
};

enum graphene_dh {
    GRAPHENE_X25519 = 1,
    GRAPHENE_P256 = 2,
    GRAPHENE_MODP14 = 3,
    GRAPHENE_MODP15 = 4
};

enum graphene_aead {
    GRAPHENE_AES256_GCM = 1,
    GRAPHENE_CHACHA20_POLY1305 = 2,
    GRAPHENE_AES128_GCM = 3,
    GRAPHENE_AES192_GCM = 4
};

enum graphene_sig {
    GRAPHENE_UNSIGNED = 0,
    GRAPHENE_ED25519 = 1,
    GRAPHENE_ECDSA_P256 = 2,
    GRAPHENE_RSA_PSS = 3
};

struct graphene_policy {
    enum graphene_level level;
    enum graphene_dh dh;
    enum graphene_aead aead;
    enum graphene_sig sig; /* signs every message, for receipts; needs PROTECT or ENCRYPT */
};

#ifdef __cplusplus
#define GRAPHENE_POLICY_WITH(aead) (graphene_policy{GRAPHENE_ENCRYPT, GRAPHENE_X25519, aead, GRAPHENE_UNSIGNED})
#else
#define GRAPHENE_POLICY_WITH(aead) ((struct graphene_policy){GRAPHENE_ENCRYPT, GRAPHENE_X25519, aead, 0})
#endif

#define GRAPHENE_POLICY_DEFAULT GRAPHENE_POLICY_WITH(GRAPHENE_AES256_GCM)

/* Needs libsodium alone, so it is safe inside an OpenSSL provider. sharesd speaks this and nothing else. */
#define GRAPHENE_POLICY_SODIUM GRAPHENE_POLICY_WITH(GRAPHENE_CHACHA20_POLY1305)

enum {
    GRAPHENE_FRAME_LIMIT = 2 * 1024 * 1024, /* the default, for the body of a frame */
    GRAPHENE_MAX_FRAME_LIMIT = 0xffffff,
    GRAPHENE_FRAME_OVERHEAD = 21, /* what an unsigned TCP frame's body adds to its payload, at most */
    GRAPHENE_HANDSHAKE_LIMIT = 4096,
    GRAPHENE_QUERY_LIMIT = 4096,
    GRAPHENE_QUERY_REPLY_LIMIT = 128 * 1024,
    GRAPHENE_DATAGRAM_LIMIT = 1200, /* the default */
    GRAPHENE_WINDOW = 256,          /* requests open at once in a session; more wait their turn */
    GRAPHENE_POLICY_TEXT_SIZE = 64
};

HERMES_MUST_USE hermes_status graphene_policy_check(struct graphene_policy policy);

/* Words separated by commas, each replacing one part of the default: "protect,p256,aes128-gcm,ecdsa". */
HERMES_MUST_USE hermes_status graphene_policy_parse(const char *text, struct graphene_policy *out);

/* Returns text. */
const char *graphene_policy_format(struct graphene_policy policy, char text[GRAPHENE_POLICY_TEXT_SIZE]);

/* Replaces the system's clocks, for simulations. Wherever one is accepted, NULL means the system's. */
struct graphene_clock {
    uint64_t now_ms;
    uint64_t unix_time;
};

HERMES_END_API
