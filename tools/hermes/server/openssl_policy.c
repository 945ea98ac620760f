#include "openssl_policy.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

#include "checkup.h"

enum {
    DEEPEST_SECTION = 3 /* ssl_conf has two levels, and a value may name its own section by chance */
};

static STACK_OF(CONF_VALUE) * section_named(const CONF *conf, const char *name)
{
    return name ? NCONF_get_section(conf, name) : NULL;
}

/* Moves on to a section's next setting, or from NULL to its first. A section without a name has none. */
static bool next_setting(const CONF_VALUE **setting, const CONF *conf, const char *section)
{
    STACK_OF(CONF_VALUE) *settings = section_named(conf, section);
    int index = *setting ? sk_CONF_VALUE_find(settings, (CONF_VALUE *)*setting) + 1 : 0;

    *setting = index < sk_CONF_VALUE_num(settings) ? sk_CONF_VALUE_value(settings, index) : NULL;
    return *setting != NULL;
}

/* Unlike NCONF_get_string, it does not go on to the default section. */
static const CONF_VALUE *setting_named(const CONF *conf, const char *section, const char *name)
{
    for (const CONF_VALUE *setting = NULL; next_setting(&setting, conf, section);)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

/* "providers.2" runs the module "providers" once more. */
static bool runs_module(const CONF_VALUE *setting, const char *module)
{
    size_t length = strcspn(setting->name, ".");

    return length == strlen(module) && strncmp(setting->name, module, length) == 0;
}

hermes_status policy_read(CONF **out, OSSL_LIB_CTX *library, const char *path)
{
    AUTO(NCONF_free) CONF *conf = NCONF_new_ex(library, NULL);
    bool readable = access(path, R_OK) == 0;
    long line = 0;

    REQUIRE_ERRNO(readable || errno == ENOENT, "cannot read it");
    REQUIRE_MEMORY(conf);
    REQUIRE(NCONF_load(conf, readable ? path : "/dev/null", &line) > 0, HERMES_ERR_MALFORMED, "line %ld: %s", line,
            openssl_problem());
    ERR_clear_error(); /* an included file may be missing too */
    *out = TAKE(conf);
    return HERMES_OK;
}

const char *policy_start(const CONF *conf, const char *start)
{
    const CONF_VALUE *setting = setting_named(conf, "default", start);

    return setting ? setting->value : NULL;
}

static bool is_true(const CONF_VALUE *setting)
{
    static const char *const words[] = {"1", "y", "yes", "true", "on"};

    for (size_t i = 0; setting && i < COUNT_OF(words); i++)
        if (strcasecmp(setting->value, words[i]) == 0)
            return true;
    return false;
}

/* Before 3.3, even "activate = 0" activates. */
static bool is_active(const CONF *conf, const CONF_VALUE *provider)
{
    const CONF_VALUE *activate = setting_named(conf, provider->value, "activate");

    return OPENSSL_VERSION_PREREQ(3, 3) ? is_true(activate) : activate != NULL;
}

static const char *provider_name(const CONF *conf, const CONF_VALUE *provider)
{
    const CONF_VALUE *identity = setting_named(conf, provider->value, "identity");
    const char *dot = strchr(provider->name, '.');

    if (identity)
        return identity->value;
    return dot ? dot + 1 : provider->name;
}

const char *policy_provider(const CONF *conf, const char *start, const char *name)
{
    for (const CONF_VALUE *module = NULL; next_setting(&module, conf, policy_start(conf, start));)
        for (const CONF_VALUE *provider = NULL;
             next_setting(&provider, conf, runs_module(module, "providers") ? module->value : NULL);)
            if (is_active(conf, provider) && (!name || strcmp(provider_name(conf, provider), name) == 0))
                return provider->value;
    return NULL;
}

/* The last one counts. */
static const CONF_VALUE *algorithm_setting(const CONF *conf, const char *start, const char *name)
{
    const CONF_VALUE *last = NULL;

    for (const CONF_VALUE *module = NULL; next_setting(&module, conf, policy_start(conf, start));)
        if (runs_module(module, "alg_section") && setting_named(conf, module->value, name))
            last = setting_named(conf, module->value, name);
    return last;
}

const char *policy_properties(const CONF *conf, const char *start)
{
    const CONF_VALUE *properties = algorithm_setting(conf, start, "default_properties");

    return properties ? properties->value : "";
}

/* "fips" alone means "fips=yes", and "?fips=yes" is only a preference. */
static bool query_demands_fips(const char *query)
{
    for (const char *clause = query; clause; clause = strchr(clause, ',')) {
        char name[sizeof "fips."] = "";
        char value[sizeof "yes."] = "yes";

        clause += *clause == ',';
        if (sscanf(clause, " %5[A-Za-z] = %4[A-Za-z]", name, value) > 0 && strcasecmp(name, "fips") == 0 &&
            strcasecmp(value, "yes") == 0)
            return true;
    }
    return false;
}

bool policy_demands_fips(const CONF *conf, const char *start)
{
    return is_true(algorithm_setting(conf, start, "fips_mode")) || query_demands_fips(policy_properties(conf, start));
}

/* A value that names a section stands for that section's settings. */
// NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST_SECTION deep
static hermes_status check_setting(const CONF *conf, const char *section, const CONF *system, const CONF_VALUE *wanted,
                                   unsigned depth)
{
    const CONF_VALUE *found = setting_named(conf, section, wanted->name);
    bool names_section = depth < DEEPEST_SECTION && section_named(system, wanted->value);

    REQUIRE(found && (names_section || strcmp(found->value, wanted->value) == 0), HERMES_ERR_STALE,
            "it drops \"%s = %s\"", wanted->name, wanted->value);
    for (const CONF_VALUE *inner = NULL; next_setting(&inner, system, names_section ? wanted->value : NULL);)
        TRY(check_setting(conf, found->value, system, inner, depth + 1));
    return HERMES_OK;
}

static hermes_status check_providers(const CONF *conf, const CONF *system, const char *start, const char *list)
{
    for (const CONF_VALUE *provider = NULL; next_setting(&provider, system, list);)
        REQUIRE(!is_active(system, provider) || policy_provider(conf, start, provider_name(system, provider)),
                HERMES_ERR_STALE, "it drops the provider %s", provider_name(system, provider));
    return HERMES_OK;
}

hermes_status policy_check_kept(const CONF *conf, const CONF *system, const char *start)
{
    const char *properties = policy_properties(system, start);

    REQUIRE(strstr(policy_properties(conf, start), properties), HERMES_ERR_STALE,
            "it drops the default properties \"%s\"", properties);
    REQUIRE(policy_demands_fips(conf, start) || !policy_demands_fips(system, start), HERMES_ERR_STALE,
            "it drops FIPS mode");
    for (const CONF_VALUE *module = NULL; next_setting(&module, system, policy_start(system, start));) {
        if (runs_module(module, "providers"))
            TRY(check_providers(conf, system, start, module->value));
        else if (!runs_module(module, "alg_section"))
            TRY(check_setting(conf, policy_start(conf, start), system, module, 0));
    }
    REQUIRE(!policy_provider(conf, start, "default") || policy_provider(system, start, "default") ||
                !policy_provider(system, start, NULL),
            HERMES_ERR_STALE, "it activates the default provider, which the system leaves out");
    return HERMES_OK;
}
