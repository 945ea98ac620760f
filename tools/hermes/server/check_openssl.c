/* Whether an OpenSSL configuration loads the provider. OpenSSL itself is silent about most ways of getting it wrong. */
#include <dlfcn.h>
#include <openssl/conf.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>

#include "checkup.h"
#include "installation.h"

#define REWRITE "hermes config openssl >" USUAL_OPENSSL_CONF ", and name that file in the server's OPENSSL_CONF"

DEFINE_AUTO(CONF, NCONF_free)
DEFINE_AUTO(EVP_KEYMGMT, EVP_KEYMGMT_free)
DEFINE_AUTO(OSSL_LIB_CTX, OSSL_LIB_CTX_free)

static const char *setting(const CONF *conf, const char *section, const char *name)
{
    return section ? NCONF_get_string(conf, section, name) : NULL;
}

/* The module as OpenSSL looks for it: a relative name is in its folder of modules. */
static hermes_status module_path(char *out, const char *named)
{
    const char *folder = getenv("OPENSSL_MODULES");

    if (named && *named == '/')
        return hermes_path_join(out, "", named + 1);
    return hermes_path_join(out, folder ? folder : OPENSSL_info(OPENSSL_INFO_MODULES_DIR), named ? named : "hermes.so");
}

static hermes_status why_inactive(const CONF *conf)
{
    const char *providers = setting(conf, setting(conf, "default", "openssl_conf"), "providers");
    const char *section = setting(conf, providers, "hermes");
    char module[PATH_MAX];

    REQUIRE(section, HERMES_ERR_NOT_FOUND, "it lists no provider named hermes");
    REQUIRE(setting(conf, section, "activate"), HERMES_ERR_INVALID, "[%s] lacks \"activate = 1\"", section);
    TRY(module_path(module, setting(conf, section, "module")));
    REQUIRE(dlopen(module, RTLD_NOW), HERMES_ERR_NOT_FOUND, "the module does not load: %s", dlerror());
    return FAIL(HERMES_ERR_INVALID, "it does not activate %s as Hermes's provider", module);
}

static hermes_status load(OSSL_LIB_CTX *library, const char *path)
{
    AUTO(NCONF_free) CONF *conf = NCONF_new_ex(library, NULL);
    long line = 0;

    REQUIRE_MEMORY(conf);
    REQUIRE_ERRNO(access(path, R_OK) == 0, "cannot read it");
    REQUIRE(NCONF_load(conf, path, &line) > 0, HERMES_ERR_MALFORMED, "line %ld: %s", line, openssl_problem());

    bool loaded = CONF_modules_load(conf, NULL, 0) > 0;
    const char *problem = openssl_problem();
    if (!OSSL_PROVIDER_available(library, "hermes"))
        return why_inactive(conf);
    REQUIRE(loaded, HERMES_ERR_INVALID, "%s", problem);
    REQUIRE(OSSL_PROVIDER_available(library, "default"), HERMES_ERR_INVALID,
            "it does not activate the default provider, so servers would have no ciphers");

    AUTO(EVP_KEYMGMT_free) EVP_KEYMGMT *preferred = EVP_KEYMGMT_fetch(library, "RSA", NULL);
    REQUIRE(preferred && strcmp(OSSL_PROVIDER_get0_name(EVP_KEYMGMT_get0_provider(preferred)), "hermes") != 0,
            HERMES_ERR_INVALID, "it prefers hermes to the default provider, which breaks ordinary RSA keys");
    return HERMES_OK;
}

OSSL_LIB_CTX *check_openssl_conf(struct checkup *checkup, const char *path)
{
    AUTO(OSSL_LIB_CTX_free) OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();

    OPENSSL_load_builtin_modules();
    hermes_status status = library ? load(library, path) : FAIL(HERMES_ERR_MEMORY, "out of memory");
    ERR_clear_error();
    if (status != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "OpenSSL configuration %s: %s", path, hermes_error_message());
        remedy(REWRITE);
        return NULL;
    }
    finding(checkup, VERDICT_OK, "OpenSSL configuration %s loads the provider", path);
    return TAKE(library);
}
