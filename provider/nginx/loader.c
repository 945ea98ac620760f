#include "loader.h"

#include <dlfcn.h>
#include <libgen.h>
#include <openssl/core_dispatch.h>
#include <openssl/params.h>
#include <openssl/provider.h>

#define PROVIDER_NAME "hermes"

/* nginx points its standard error at the main error log. */
#define DEFAULT_LOG "stderr"

static OSSL_provider_init_fn *provider_init; /* NULL if OpenSSL's configuration has loaded the provider */
static struct provider_settings offered;
static struct provider_settings taken; /* its log is NULL until the provider has asked */

static const char *log_of(const struct provider_settings *settings)
{
    return settings->log ? settings->log : DEFAULT_LOG;
}

static int give_settings(UNUSED const OSSL_CORE_HANDLE *handle, OSSL_PARAM params[])
{
    static char deadline_text[NGX_INT64_LEN + sizeof "ms"];
    OSSL_PARAM *deadline = OSSL_PARAM_locate(params, "deadline");
    OSSL_PARAM *log = OSSL_PARAM_locate(params, "log");

    taken = (struct provider_settings){offered.deadline_ms, log_of(&offered)};
    if (deadline && taken.deadline_ms != NGX_CONF_UNSET_MSEC) {
        ngx_sprintf((u_char *)deadline_text, "%Mms%Z", taken.deadline_ms);
        if (!OSSL_PARAM_set_utf8_ptr(deadline, deadline_text))
            return 0;
    }
    return !log || OSSL_PARAM_set_utf8_ptr(log, taken.log);
}

/* OpenSSL 3.0 gives a provider settings only from its own configuration, so the module answers in its place. */
static int start_provider(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *core, const OSSL_DISPATCH **out,
                          void **context)
{
    static OSSL_DISPATCH *functions;
    size_t count = 0;

    while (core[count].function_id != 0)
        count++;
    functions = OPENSSL_memdup(core, (count + 1) * sizeof *core);
    if (!functions)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (functions[i].function_id == OSSL_FUNC_CORE_GET_PARAMS)
            functions[i].function = (void (*)(void))give_settings;
    return provider_init(handle, functions, out, context);
}

static OSSL_provider_init_fn *open_provider(ngx_log_t *log)
{
    Dl_info self;
    char module[PATH_MAX];
    char path[PATH_MAX + sizeof PROVIDER_FROM_MODULE];

    if (!dladdr(&offered, &self) || !realpath(self.dli_fname, module)) {
        ngx_log_error(NGX_LOG_EMERG, log, ngx_errno, "hermes: cannot tell where ngx_hermes_module.so is");
        return NULL;
    }
    snprintf(path, sizeof path, "%s/" PROVIDER_FROM_MODULE, dirname(module));

    void *library = dlopen(path, RTLD_NOW);
    void *entry = library ? dlsym(library, "OSSL_provider_init") : NULL;
    if (!entry)
        ngx_log_error(NGX_LOG_EMERG, log, 0, "hermes: cannot load the OpenSSL provider: %s", dlerror());
    return (OSSL_provider_init_fn *)entry;
}

/* Among equals OpenSSL prefers the implementation that it met first, and it goes through providers by name. After this
 * fetch ordinary keys stay with theirs, whatever it is called, and the default properties need no change. One fetch
 * meets the managers of all key types, even if it fails. */
static void put_other_providers_first(void)
{
    ERR_set_mark();
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, "RSA", NULL));
    ERR_pop_to_mark();
}

ngx_int_t loader_load(ngx_log_t *log)
{
    static OSSL_PROVIDER *provider;

    if (OSSL_PROVIDER_available(NULL, PROVIDER_NAME))
        return NGX_OK;
    provider_init = open_provider(log);
    if (!provider_init)
        return NGX_ERROR;

    put_other_providers_first();
    if (OSSL_PROVIDER_add_builtin(NULL, PROVIDER_NAME, start_provider))
        provider = OSSL_PROVIDER_try_load(NULL, PROVIDER_NAME, 1);
    if (!provider) {
        ngx_ssl_error(NGX_LOG_EMERG, log, 0, (char *)"hermes: cannot start the OpenSSL provider");
        return NGX_ERROR;
    }
    return NGX_OK;
}

void loader_offer(const struct provider_settings *settings)
{
    offered = *settings;
}

void loader_check_settings(ngx_log_t *log)
{
    if (!provider_init && (offered.log || offered.deadline_ms != NGX_CONF_UNSET_MSEC)) {
        ngx_log_error(NGX_LOG_WARN, log, 0,
                      "hermes: \"hermes_deadline\" and \"hermes_log\" are ignored, because OpenSSL's configuration "
                      "has loaded the provider; set them there, or start nginx without OPENSSL_CONF");
    }
    if (taken.log && (taken.deadline_ms != offered.deadline_ms || strcmp(taken.log, log_of(&offered)) != 0)) {
        ngx_log_error(NGX_LOG_WARN, log, 0,
                      "hermes: a change of \"hermes_deadline\" or \"hermes_log\" takes a restart or a binary upgrade");
    }
}

bool loader_is_split_key(const EVP_PKEY *key)
{
    const OSSL_PROVIDER *provider = key ? EVP_PKEY_get0_provider(key) : NULL;

    return provider && strcmp(OSSL_PROVIDER_get0_name(provider), PROVIDER_NAME) == 0;
}
