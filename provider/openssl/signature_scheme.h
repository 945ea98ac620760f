/* The digest of a signature, and for RSA its padding, as the caller sets them.
 *
 * The cipher leaves its parameters to another provider. That would cost every handshake a second context, so
 * these are read here. */
#pragma once

#include "provider_key.h"
#include "signing.h"

#define NONCE_TYPE_PARAM "nonce-type" /* since OpenSSL 3.2 */

struct signature_scheme {
    enum key_type type;
    int padding;            /* RSA_PKCS1_PADDING, RSA_PKCS1_PSS_PADDING or RSA_NO_PADDING */
    enum hash_id hash;      /* HASH_NONE until one is set */
    enum hash_id mask_hash; /* HASH_NONE for the same as hash */
    int salt_size;          /* in bytes, or one of RSA_PSS_SALTLEN_ */
};

/* The defaults of the running OpenSSL's own provider. */
struct signature_scheme signature_scheme_default(enum key_type type);

/* Changes nothing if it fails. */
HERMES_MUST_USE hermes_status signature_scheme_set(struct signature_scheme *scheme, const OSSL_PARAM params[]);

/* How a split key makes a new signature in this scheme. The caller adds what is to be signed. */
struct signing signature_scheme_signing(const struct signature_scheme *scheme, const struct client_key *key);

/* Sets the scheme on another provider's context. With a `signer`, the salt has exactly the size of that key's. */
HERMES_MUST_USE hermes_status signature_scheme_apply(EVP_PKEY_CTX *context, const struct signature_scheme *scheme,
                                                     const struct client_key *signer);
