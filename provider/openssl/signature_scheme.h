/* The padding and digests of a signature, as the caller sets them.
 *
 * The cipher leaves its parameters to another provider. That would cost every handshake an import of the public key, so
 * these are read here. */
#pragma once

#include "key.h"

struct signature_scheme {
    int padding;            /* RSA_PKCS1_PADDING, RSA_PKCS1_PSS_PADDING or RSA_NO_PADDING */
    enum hash_id hash;      /* HASH_NONE until one is set */
    enum hash_id mask_hash; /* HASH_NONE for the same as hash */
    int salt_size;          /* in bytes, or one of RSA_PSS_SALTLEN_ */
};

/* The defaults of the running OpenSSL's own provider. */
struct signature_scheme signature_scheme_default(void);

/* Changes nothing if it fails. */
HERMES_MUST_USE hermes_status signature_scheme_set(struct signature_scheme *scheme, const OSSL_PARAM params[]);

/* The size of the salt in a new PSS signature. */
size_t signature_scheme_salt_size(const struct signature_scheme *scheme, const struct key_params *params);

/* Sets the scheme on another provider's context. With `as_signed`, the salt has exactly the size above. */
HERMES_MUST_USE hermes_status signature_scheme_apply(EVP_PKEY_CTX *context, const struct signature_scheme *scheme,
                                                     const struct key_params *params, bool as_signed);
