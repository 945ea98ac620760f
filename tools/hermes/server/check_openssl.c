/* Whether an OpenSSL configuration loads the provider, and keeps the system's policy. OpenSSL itself is silent about
 * most ways of getting it wrong. */
#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>

#include "checkup.h"
#include "installation.h"
#include "openssl_policy.h"

#define REWRITE "hermes config openssl >" USUAL_OPENSSL_CONF ", and name that file in the server's OPENSSL_CONF"

DEFINE_AUTO(EVP_KEYMGMT, EVP_KEYMGMT_free)
DEFINE_AUTO(EVP_SIGNATURE, EVP_SIGNATURE_free)
DEFINE_AUTO(OSSL_LIB_CTX, OSSL_LIB_CTX_free)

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
    const char *section = policy_provider(conf, START_OF_MOST, "hermes");
    char module[PATH_MAX];

    REQUIRE(section, HERMES_ERR_NOT_FOUND, "it lists no provider named hermes, or that lacks \"activate = 1\"");
    TRY(module_path(module, NCONF_get_string(conf, section, "module")));
    REQUIRE(dlopen(module, RTLD_NOW), HERMES_ERR_NOT_FOUND, "the module does not load: %s", dlerror());
    return FAIL(HERMES_ERR_INVALID, "it does not activate %s as Hermes's provider", module);
}

/* HERMES_ERR_DENIED if it is the policy that stands in the way. */
static hermes_status load(OSSL_LIB_CTX *library, const CONF *conf)
{
    REQUIRE(!policy_demands_fips(conf, START_OF_MOST), HERMES_ERR_DENIED,
            "it demands FIPS algorithms, and Hermes is no validated module");

    bool loaded = CONF_modules_load(conf, NULL, 0) > 0;
    const char *problem = openssl_problem();
    if (!OSSL_PROVIDER_available(library, "hermes")) {
        hermes_status status = why_inactive(conf);
        return loaded || status == HERMES_ERR_NOT_FOUND ? status : FAIL(HERMES_ERR_INVALID, "%s", problem);
    }
    REQUIRE(loaded, HERMES_ERR_INVALID, "%s", problem);

    AUTO(EVP_SIGNATURE_free) EVP_SIGNATURE *signature = EVP_SIGNATURE_fetch(library, "HERMES-RSA", NULL);
    REQUIRE(signature, HERMES_ERR_DENIED, "its default properties \"%s\" rule out Hermes",
            policy_properties(conf, START_OF_MOST));

    AUTO(EVP_KEYMGMT_free) EVP_KEYMGMT *other = EVP_KEYMGMT_fetch(library, "RSA", "provider!=hermes");
    REQUIRE(other, HERMES_ERR_INVALID, "it does not activate the default provider, so servers would have no ciphers");

    AUTO(EVP_KEYMGMT_free) EVP_KEYMGMT *preferred = EVP_KEYMGMT_fetch(library, "RSA", NULL);
    REQUIRE(preferred && strcmp(OSSL_PROVIDER_get0_name(EVP_KEYMGMT_get0_provider(preferred)), "hermes") != 0,
            HERMES_ERR_INVALID, "it prefers hermes to the default provider, which breaks ordinary RSA keys");
    return HERMES_OK;
}

static hermes_status compare_with_system(const CONF *conf)
{
    AUTO(NCONF_free) CONF *system = NULL;
    char path[PATH_MAX];

    TRY(find_system_openssl_conf(path));
    TRY_IN(policy_read(&system, NULL, path), "%s", path);
    TRY_IN(policy_check_kept(conf, system, START_OF_MOST), "%s", path);
    TRY_IN(policy_check_kept(conf, system, START_OF_NODE), "%s, for Node.js", path);
    return HERMES_OK;
}

static void check_policy(struct checkup *checkup, const CONF *conf, const char *path)
{
    if (compare_with_system(conf) == HERMES_OK) {
        finding(checkup, VERDICT_OK, "it keeps the system's policy");
        return;
    }
    finding(checkup, VERDICT_WARNING, "%s does not keep the policy of %s", path, hermes_error_message());
    remedy("write it again with 'hermes config openssl' or 'dpkg-reconfigure hermes-provider', and restart");
}

static hermes_status read_and_load(CONF **conf, OSSL_LIB_CTX *library, const char *path)
{
    REQUIRE_MEMORY(library);
    REQUIRE_ERRNO(access(path, R_OK) == 0, "cannot read it");
    TRY(policy_read(conf, library, path));
    return load(library, *conf);
}

OSSL_LIB_CTX *check_openssl_conf(struct checkup *checkup, const char *path)
{
    AUTO(OSSL_LIB_CTX_free) OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    AUTO(NCONF_free) CONF *conf = NULL;

    OPENSSL_load_builtin_modules();
    hermes_status status = read_and_load(&conf, library, path);
    ERR_clear_error();
    if (status != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "OpenSSL configuration %s: %s", path, hermes_error_message());
        remedy("%s", status == HERMES_ERR_DENIED ? "where that policy must hold, use an ordinary key" : REWRITE);
        return NULL;
    }
    finding(checkup, VERDICT_OK, "OpenSSL configuration %s loads the provider", path);
    check_policy(checkup, conf, path);
    return TAKE(library);
}
