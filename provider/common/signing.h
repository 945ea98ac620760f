/* Turns what a program asks for into the operation that needs the narrowest grant. Any front end can use it. */
#pragma once

#include <client/client.h>

/* Only RSA keys pad. */
enum signing_padding {
    PADDING_PKCS1,
    PADDING_PSS,
    PADDING_NONE,
};

struct signing {
    enum signing_padding padding;
    enum hash_id hash;      /* HASH_NONE if the program named none */
    enum hash_id mask_hash; /* for PSS, as the next */
    size_t salt_size;
    struct hermes_bytes digest;  /* without a hash, whatever the program gave */
    struct hermes_bytes message; /* what was hashed, or nothing. A server's handshake then needs only "tls". */
};

/* Writes key_result_size bytes, which for ECDSA are r and s. */
HERMES_MUST_USE hermes_status signing_perform(uint8_t *signature, struct client_key *key, const struct signing *signing,
                                              const struct client_hooks *hooks);

enum {
    P256_DER_MAX_SIZE = P256_SIGNATURE_SIZE + 8
};

/* Turns r and s into their DER, in place. */
HERMES_MUST_USE hermes_status ecdsa_to_der(uint8_t signature[P256_DER_MAX_SIZE], size_t *size);
