/* What a client asks of a key, and the input x that this stands for.
 *
 * The client and each node build x for themselves, so a client that may only sign never chooses it. */
#pragma once

#include <openssl/types.h>
#include <stdatomic.h>

#include <hermes/buffer.h>
#include <keytype/scheme.h>

/* The numbers are on the wire. */
enum hash_id {
    HASH_NONE = 0,
    HASH_SHA1 = 1,
    HASH_SHA224 = 2,
    HASH_SHA256 = 3,
    HASH_SHA384 = 4,
    HASH_SHA512 = 5,
    HASH_SHA512_224 = 6,
    HASH_SHA512_256 = 7,
    HASH_SHA3_224 = 8,
    HASH_SHA3_256 = 9,
    HASH_SHA3_384 = 10,
    HASH_SHA3_512 = 11,
};

enum {
    HASH_ID_LIMIT = HASH_SHA3_512 + 1,
    DIGEST_MAX_SIZE = 64,
    TLS_MESSAGE_MAX_SIZE = 64 + 1026 + 3 + 1026, /* two randoms; p, g and the public value in a group of 8192 bits */
};

/* These three fetch nothing. hash_named takes any of OpenSSL's names in any case, and gives HASH_NONE for others. */
enum hash_id hash_named(const char *name);
const char *hash_name(enum hash_id hash); /* NULL if unknown */
size_t hash_size(enum hash_id hash);      /* 0 if unknown */

/* Digests, each fetched at its first use. Start from {.library = context}, where NULL is OpenSSL's default one.
 * Threads may share it, and none ever waits for another. */
struct hashes {
    OSSL_LIB_CTX *library;
    _Atomic(EVP_MD *) fetched[HASH_ID_LIMIT];
};

/* *out stays valid until hashes_clear. */
HERMES_MUST_USE hermes_status hashes_get(const EVP_MD **out, struct hashes *hashes, enum hash_id hash);

/* Frees what was fetched. No other thread may be using it. */
void hashes_clear(struct hashes *hashes);

enum permission {
    ALLOW_SIGN = 1,    /* includes what ALLOW_TLS allows */
    ALLOW_DECRYPT = 2, /* raw RSA, which can also sign anything */
    ALLOW_TLS = 4,
};

/* The numbers are on the wire. */
enum operation_kind {
    OPERATION_PKCS1 = 1,     /* data is a digest; needs ALLOW_SIGN */
    OPERATION_PSS = 2,       /* the same */
    OPERATION_TLS_PKCS1 = 3, /* data is what a TLS server signs in its handshake, unhashed; needs ALLOW_TLS */
    OPERATION_TLS_PSS = 4,   /* the same */
    OPERATION_RAW = 5,       /* data is x, at the width of the modulus; needs ALLOW_DECRYPT */
    OPERATION_ECDSA = 6,     /* data is a digest of 1 to 64 bytes, whose hash is not named; needs ALLOW_SIGN */
    OPERATION_TLS_ECDSA = 7, /* as OPERATION_TLS_PKCS1 */
};

/* Fields that a kind does not use are ignored. */
struct operation {
    enum operation_kind kind;
    enum hash_id hash;
    enum hash_id mask_hash; /* of MGF1, for PSS */
    struct hermes_bytes data;
    struct hermes_bytes salt; /* for PSS; the client draws it */
};

void operation_write(struct hermes_buffer *out, const struct operation *operation);

/* Checks form only. The result points into the input. */
HERMES_MUST_USE hermes_status operation_parse(struct operation *out, struct hermes_bytes encoded);

enum permission operation_permission(const struct operation *operation);

/* The usual way to sign with a key of this type: a digest, or what a TLS server signs in its handshake. */
struct operation operation_for_digest(const struct key_params *params, enum hash_id hash, struct hermes_bytes digest);
struct operation operation_for_handshake(const struct key_params *params, enum hash_id hash,
                                         struct hermes_bytes message);

/* The work of one node for one operation, where an RSA-2048 partial is 1. */
double operation_price(const struct key_params *params, unsigned threshold);

/* Writes x, of params->size bytes. For RSA it is above 0 and below the modulus; for ECDSA it is the scalar h, below the
 * order. HERMES_ERR_INVALID for a kind of another key type, an unknown hash, a digest of the wrong length, a salt that
 * does not fit or a raw x out of range; HERMES_ERR_DENIED for a TLS kind whose data is not from a server's handshake.
 */
HERMES_MUST_USE hermes_status operation_input(uint8_t *x, const struct operation *operation,
                                              const struct key_params *params, struct hashes *hashes);

/* The client's last step of a joint run: writes key_result_size bytes, given x and the partial of every signer.
 * HERMES_ERR_VERIFY unless they make a valid signature. */
HERMES_MUST_USE hermes_status joint_combine(uint8_t *result, const struct scheme *scheme, const uint8_t *input,
                                            const struct hermes_bytes *partials, size_t count);

/* Whether this is what a server signs in a TLS 1.3 CertificateVerify, or in a TLS 1.2 ServerKeyExchange with a named
 * curve or a standard DH group, and cannot be read as a certificate request, a certificate or a CRL. That last test
 * fails under one honest TLS 1.2 handshake in 10^9. The groups come from `library`, where NULL is the default one. */
bool is_tls_server_message(struct hermes_bytes message, OSSL_LIB_CTX *library);

enum {
    TRIAL_HANDSHAKE_SIZE = 130
};

/* What a server would sign in a TLS 1.3 handshake that never took place. Every signing grant allows that, and the
 * signature is good for nothing. */
void make_trial_handshake(uint8_t message[TRIAL_HANDSHAKE_SIZE]);

/* Whether this has the form of a DHE ServerKeyExchange, in whatever group. */
bool is_dhe_key_exchange(struct hermes_bytes message);
