/* hermes-apache.so, which Apache's LoadFile opens: activates the provider that lies beside it.
 *
 * A running Apache keeps the environment that it started with, so a reload cannot bring it OPENSSL_CONF, and it dies of
 * a key that it cannot read. This file is named in the configuration, which a test and a reload both read anew. It uses
 * nothing of Apache's, and so fits every build of it. */
#include <dlfcn.h>
#include <libgen.h>
#include <openssl/conf.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdio.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/flow.h>

DEFINE_AUTO(BIO, BIO_free)
DEFINE_AUTO(CONF, NCONF_free)
DEFINE_AUTO(EVP_SIGNATURE, EVP_SIGNATURE_free)

/* Before OpenSSL 3.2, only a configuration can give a provider its settings. */
static const char settings[] = "openssl_conf = start\n"
                               "[start]\n"
                               "providers = providers\n"
                               "[providers]\n"
                               "hermes = hermes\n"
                               "[hermes]\n"
                               "activate = 1\n"
                               "log = stderr\n";

static hermes_status open_provider(OSSL_provider_init_fn **entry)
{
    char path[PATH_MAX];
    Dl_info self;

    REQUIRE(dladdr(settings, &self), HERMES_ERR_SYSTEM, "cannot tell where the loader is");
    AUTO_FREE char *own_path = strdup(self.dli_fname);
    REQUIRE_MEMORY(own_path);
    TRY(hermes_path_join(path, dirname(own_path), "hermes.so"));

    void *module = dlopen(path, RTLD_NOW);
    *entry = module ? (OSSL_provider_init_fn *)dlsym(module, "OSSL_provider_init") : NULL;
    REQUIRE(*entry, HERMES_ERR_NOT_FOUND, "the provider does not load: %s", dlerror());
    return HERMES_OK;
}

static hermes_status activate_provider(void)
{
    AUTO(BIO_free) BIO *text = BIO_new_mem_buf(settings, -1);
    AUTO(NCONF_free) CONF *conf = NCONF_new(NULL);
    OSSL_provider_init_fn *entry;

    TRY(open_provider(&entry));
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, "RSA", NULL)); /* among equals, OpenSSL prefers what it met first */
    REQUIRE(text && conf && OSSL_PROVIDER_add_builtin(NULL, "hermes", entry) && NCONF_load_bio(conf, text, NULL) > 0 &&
                CONF_modules_load(conf, NULL, 0) > 0 && OSSL_PROVIDER_available(NULL, "hermes"),
            HERMES_ERR_SYSTEM, "OpenSSL does not activate the provider");
    return HERMES_OK;
}

/* The search for the provider also starts those that the process would have had without us. They so come first, and
 * keep all other keys. */
static hermes_status prepare_openssl(void)
{
    REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL), HERMES_ERR_INVALID,
            "OpenSSL refuses its configuration; 'hermes doctor' says why");
    if (!OSSL_PROVIDER_available(NULL, "hermes"))
        TRY(activate_provider());

    AUTO(EVP_SIGNATURE_free) EVP_SIGNATURE *signature = EVP_SIGNATURE_fetch(NULL, "HERMES-RSA", NULL);
    REQUIRE(signature, HERMES_ERR_DENIED, "OpenSSL's default properties, such as fips=yes, rule out split keys");
    return HERMES_OK;
}

/* LoadFile takes no answer, and Apache's test reads no key. Exiting is how a bad directive fails that test too. */
__attribute__((constructor)) static void load(void)
{
    if (prepare_openssl() == HERMES_OK)
        return;
    fprintf(stderr, "hermes: %s\n", hermes_error_message());
    _exit(EXIT_FAILURE);
}
