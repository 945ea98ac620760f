/* The parts of this installation, found from the running program, so that it can be moved as a whole.
 * Each function writes an absolute path of at most PATH_MAX bytes. */
#pragma once

#include <limits.h>

#include <hermes/status.h>

#define USUAL_OPENSSL_CONF "/etc/hermes/openssl.cnf"

HERMES_MUST_USE hermes_status find_self(char *out);
HERMES_MUST_USE hermes_status find_module(char *out);
HERMES_MUST_USE hermes_status find_apache_loader(char *out);
HERMES_MUST_USE hermes_status find_pkcs11_module(char *out);
HERMES_MUST_USE hermes_status find_sharesd(char *out);
HERMES_MUST_USE hermes_status find_adopt(char *out);
HERMES_MUST_USE hermes_status find_postfix_guard(char *out);

/* The file that OpenSSL reads when OPENSSL_CONF is not set. It may not exist. */
HERMES_MUST_USE hermes_status find_system_openssl_conf(char *out);
