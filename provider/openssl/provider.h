/* One loaded instance of the provider. A process may hold several, so nothing here is global.
 *
 * Digests and public-key operations come from the host's default library context. A context of our own would have to
 * build its name tables and method store first, which Dovecot would pay for at every login. */
#pragma once

#include <openssl/core_dispatch.h>

#include <client/client.h>

#include "log.h"

/* libssl takes only a key whose manager has a name that it knows. */
#define RSA_NAMES "RSA:rsaEncryption"
#define EC_NAMES "EC:id-ecPublicKey"

/* Other providers' operations must never be chosen for a split key, nor ours for their keys. */
#define RSA_OPERATIONS "HERMES-RSA"
#define EC_OPERATIONS "HERMES-EC"
#define OTHER_PROVIDERS "provider!=hermes"

/* An entry of a dispatch table. The conditional does not compile unless the function has the type OpenSSL expects. */
#define DISPATCH(id, type, function)                                                     \
    {                                                                                    \
        OSSL_FUNC_##id, (void (*)(void))(1 ? (function) : (OSSL_FUNC_##type##_fn *)NULL) \
    }

/* What only a process that meets a split key needs. Immutable, apart from the pool's contents. */
struct runtime {
    struct client_pool *pool;
    uint32_t deadline_ms; /* 0 leaves it to each key file */
    enum log_target log;
};

struct provider {
    const OSSL_CORE_HANDLE *handle;
    OSSL_FUNC_core_get_params_fn *get_settings;
    OSSL_FUNC_core_new_error_fn *new_error;
    OSSL_FUNC_core_set_error_debug_fn *set_error_place;
    OSSL_FUNC_core_vset_error_fn *set_error;
    OSSL_FUNC_BIO_read_ex_fn *read;
    OSSL_FUNC_BIO_write_ex_fn *write;
    _Atomic(struct runtime *) runtime;
    _Atomic bool explained; /* see legacy_explain */
};

/* Starts the runtime at the first call. It lives until the provider is unloaded. */
HERMES_MUST_USE hermes_status provider_runtime(const struct runtime **out, struct provider *provider);

/* Turns a status into OpenSSL's 1 or 0, and puts a failure's message on the host's error queue. */
#define FINISH(provider, status) provider_finish((provider), (status), __func__)
int provider_finish(const struct provider *provider, hermes_status status, const char *function);

extern const OSSL_ALGORITHM encoders[];
extern const OSSL_DISPATCH rsa_decoder_functions[], ec_decoder_functions[];
extern const OSSL_DISPATCH rsa_keymgmt_functions[], ec_keymgmt_functions[];
extern const OSSL_DISPATCH rsa_signature_functions[], ec_signature_functions[];
extern const OSSL_DISPATCH rsa_cipher_functions[], ec_cipher_functions[];
extern const OSSL_DISPATCH rsa_kem_functions[], ec_kem_functions[];
extern const OSSL_DISPATCH ec_exchange_functions[];
