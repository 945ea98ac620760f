/* The entry point, the settings, and the way to the host's error queue. */
#include "provider.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <sodium.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

static hermes_status parse_deadline(uint32_t *out, const char *text)
{
    uint64_t ms;

    TRY(hermes_duration_parse(text, &ms));
    REQUIRE(ms > 0 && ms <= DEADLINE_MAX_MS, HERMES_ERR_LIMIT, "\"%s\" is not between 1ms and %ds", text,
            DEADLINE_MAX_MS / 1000);
    *out = (uint32_t)ms;
    return HERMES_OK;
}

static hermes_status read_settings(struct runtime *runtime, const struct provider *provider)
{
    char *deadline = NULL;
    char *log = NULL;
    OSSL_PARAM settings[] = {OSSL_PARAM_utf8_ptr("deadline", &deadline, 0), OSSL_PARAM_utf8_ptr("log", &log, 0),
                             OSSL_PARAM_END};

    REQUIRE(provider->get_settings(provider->handle, settings), HERMES_ERR_SYSTEM, "cannot read the settings");
    if (log)
        TRY_IN(log_target_parse(&runtime->log, log), "\"log\" in the OpenSSL configuration");
    if (deadline)
        TRY_IN(parse_deadline(&runtime->deadline_ms, deadline), "\"deadline\" in the OpenSSL configuration");
    return HERMES_OK;
}

static void runtime_free(struct runtime *runtime)
{
    if (runtime)
        client_pool_free(runtime->pool);
    free(runtime);
}
DEFINE_AUTO(struct runtime, runtime_free)

/* Reading the settings here rather than at activation also gets a bad one reported: OpenSSL 3.0 says nothing about a
 * provider that fails to start. Racing threads each build a runtime and one wins, so a fork finds no lock held. */
static hermes_status start_runtime(struct provider *provider)
{
    AUTO(runtime_free) struct runtime *runtime = calloc(1, sizeof *runtime);
    struct runtime *none = NULL;

    REQUIRE_MEMORY(runtime);
    hermes_status status = read_settings(runtime, provider);
    if (status != HERMES_OK) {
        log_line(runtime->log, hermes_error_message()); /* some of OpenSSL's loaders drop a decoder's errors */
        return status;
    }
    REQUIRE(sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    TRY(client_pool_new(&runtime->pool, NULL));
    if (atomic_compare_exchange_strong(&provider->runtime, &none, runtime))
        runtime = NULL;
    return HERMES_OK;
}

hermes_status provider_runtime(const struct runtime **out, struct provider *provider)
{
    if (!provider->runtime)
        TRY(start_runtime(provider));
    *out = provider->runtime;
    return HERMES_OK;
}

static void set_error(const struct provider *provider, hermes_status reason, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    provider->set_error(provider->handle, reason, format, arguments);
    va_end(arguments);
}

int provider_finish(const struct provider *provider, hermes_status status, const char *function)
{
    if (status == HERMES_OK)
        return 1;
    provider->new_error(provider->handle);
    provider->set_error_place(provider->handle, "hermes.so", 0, function);
    set_error(provider, status, "%s", hermes_error_message());
    return 0;
}

static const OSSL_ITEM *get_reason_strings(__attribute__((unused)) void *provider)
{
    static const OSSL_ITEM reasons[] = {
        {HERMES_ERR_MEMORY, (void *)"out of memory"},
        {HERMES_ERR_SYSTEM, (void *)"system failure"},
        {HERMES_ERR_INVALID, (void *)"invalid request"},
        {HERMES_ERR_MALFORMED, (void *)"malformed data"},
        {HERMES_ERR_VERSION, (void *)"unknown format version"},
        {HERMES_ERR_LIMIT, (void *)"limit exceeded"},
        {HERMES_ERR_VERIFY, (void *)"verification failed"},
        {HERMES_ERR_DENIED, (void *)"denied"},
        {HERMES_ERR_NOT_FOUND, (void *)"not found"},
        {HERMES_ERR_EXISTS, (void *)"already exists"},
        {HERMES_ERR_STALE, (void *)"out of date"},
        {HERMES_ERR_BUSY, (void *)"nodes busy"},
        {HERMES_ERR_TIMEOUT, (void *)"nodes timed out"},
        {HERMES_ERR_UNREACHABLE, (void *)"nodes unreachable"},
        {HERMES_ERR_UNKNOWN_OUTCOME, (void *)"connection lost"},
        {0, NULL},
    };

    return reasons;
}

static const OSSL_PARAM *gettable_params(__attribute__((unused)) void *provider)
{
    static const OSSL_PARAM gettable[] = {
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
        OSSL_PARAM_END,
    };

    return gettable;
}

static int get_params(__attribute__((unused)) void *provider, OSSL_PARAM params[])
{
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_NAME);
    OSSL_PARAM *version = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_VERSION);
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);

    return (!name || OSSL_PARAM_set_utf8_ptr(name, "Hermes split keys")) &&
           (!version || OSSL_PARAM_set_utf8_ptr(version, HERMES_VERSION)) && (!status || OSSL_PARAM_set_int(status, 1));
}

static const OSSL_ALGORITHM *query_operation(__attribute__((unused)) void *provider, int operation, int *no_store)
{
    static const char ours[] = "provider=hermes";
    static const char pkcs8[] = "provider=hermes,input=der,structure=PrivateKeyInfo";
    static const OSSL_ALGORITHM decoders[] = {
        {RSA_NAMES, pkcs8, rsa_decoder_functions}, {EC_NAMES, pkcs8, ec_decoder_functions}, {NULL}};
    static const OSSL_ALGORITHM managers[] = {
        {RSA_NAMES, ours, rsa_keymgmt_functions}, {EC_NAMES, ours, ec_keymgmt_functions}, {NULL}};
    static const OSSL_ALGORITHM signatures[] = {
        {RSA_OPERATIONS, ours, rsa_signature_functions}, {EC_OPERATIONS, ours, ec_signature_functions}, {NULL}};
    static const OSSL_ALGORITHM ciphers[] = {
        {RSA_OPERATIONS, ours, rsa_cipher_functions}, {EC_OPERATIONS, ours, ec_cipher_functions}, {NULL}};
    static const OSSL_ALGORITHM kems[] = {
        {RSA_OPERATIONS, ours, rsa_kem_functions}, {EC_OPERATIONS, ours, ec_kem_functions}, {NULL}};
    static const OSSL_ALGORITHM exchanges[] = {{EC_OPERATIONS, ours, ec_exchange_functions}, {NULL}};

    *no_store = 0;
    switch (operation) {
    case OSSL_OP_DECODER:
        return decoders;
    case OSSL_OP_ENCODER:
        return encoders;
    case OSSL_OP_KEYMGMT:
        return managers;
    case OSSL_OP_SIGNATURE:
        return signatures;
    case OSSL_OP_ASYM_CIPHER:
        return ciphers;
    case OSSL_OP_KEM:
        return kems;
    case OSSL_OP_KEYEXCH:
        return exchanges;
    default:
        return NULL;
    }
}

static void teardown(void *context)
{
    struct provider *provider = context;

    runtime_free(provider->runtime);
    free(provider);
}

static bool find_core_functions(struct provider *provider, const OSSL_DISPATCH *core)
{
    for (; core->function_id != 0; core++) {
        if (core->function_id == OSSL_FUNC_CORE_GET_PARAMS)
            provider->get_settings = OSSL_FUNC_core_get_params(core);
        else if (core->function_id == OSSL_FUNC_CORE_NEW_ERROR)
            provider->new_error = OSSL_FUNC_core_new_error(core);
        else if (core->function_id == OSSL_FUNC_CORE_SET_ERROR_DEBUG)
            provider->set_error_place = OSSL_FUNC_core_set_error_debug(core);
        else if (core->function_id == OSSL_FUNC_CORE_VSET_ERROR)
            provider->set_error = OSSL_FUNC_core_vset_error(core);
        else if (core->function_id == OSSL_FUNC_BIO_READ_EX)
            provider->read = OSSL_FUNC_BIO_read_ex(core);
        else if (core->function_id == OSSL_FUNC_BIO_WRITE_EX)
            provider->write = OSSL_FUNC_BIO_write_ex(core);
    }
    return provider->get_settings && provider->new_error && provider->set_error_place && provider->set_error &&
           provider->read && provider->write;
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out, void **provctx)
{
    static const OSSL_DISPATCH functions[] = {
        DISPATCH(PROVIDER_TEARDOWN, provider_teardown, teardown),
        DISPATCH(PROVIDER_GETTABLE_PARAMS, provider_gettable_params, gettable_params),
        DISPATCH(PROVIDER_GET_PARAMS, provider_get_params, get_params),
        DISPATCH(PROVIDER_QUERY_OPERATION, provider_query_operation, query_operation),
        DISPATCH(PROVIDER_GET_REASON_STRINGS, provider_get_reason_strings, get_reason_strings),
        {0, NULL},
    };
    AUTO_FREE struct provider *provider = calloc(1, sizeof *provider);

    if (!provider || !find_core_functions(provider, in))
        return 0;
    provider->handle = handle;
    *out = functions;
    *provctx = TAKE(provider);
    return 1;
}
