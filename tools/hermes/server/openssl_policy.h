/* What an OpenSSL configuration file asks for, as OpenSSL's own parser reads it. Nothing in it is loaded or run. */
#pragma once

#include <openssl/conf.h>

#include <hermes/flow.h>

/* The settings that name the section from which a program starts. Node.js has its own. */
#define START_OF_MOST "openssl_conf"
#define START_OF_NODE "nodejs_conf"

DEFINE_AUTO(CONF, NCONF_free)

/* As in OpenSSL, a missing file asks for nothing. `library` may be NULL. */
HERMES_MUST_USE hermes_status policy_read(CONF **out, OSSL_LIB_CTX *library, const char *path);

/* The section that this setting names, or NULL. */
const char *policy_start(const CONF *conf, const char *start);

/* The section with which the file activates that provider, or with a NULL name any provider. NULL if there is none. */
const char *policy_provider(const CONF *conf, const char *start, const char *name);

/* The default property query, such as "fips=yes", or "". */
const char *policy_properties(const CONF *conf, const char *start);

bool policy_demands_fips(const CONF *conf, const char *start);

/* Fails, and names the first difference, unless `conf` asks for all that `system` does. */
HERMES_MUST_USE hermes_status policy_check_kept(const CONF *conf, const CONF *system, const char *start);
