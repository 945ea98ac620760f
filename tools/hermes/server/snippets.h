/* The text that `hermes config` prints. */
#pragma once

#include <stdint.h>

#include <hermes/status.h>

/* Paths are absolute, and need no quoting in any server's configuration. */
struct snippet_options {
    const char *key;
    const char *certificate;
    const char *openssl_conf;
    const char *log;
    uint64_t deadline_ms; /* 0 leaves it to each key file */
};

/* The servers have no way of quoting in common, and Postfix has none at all, so a path that would need it is refused.
 */
HERMES_MUST_USE hermes_status check_plain_path(const char *path);

/* Ends a line with a path, quoted as OpenSSL and Apache read it. */
void print_quoted(const char *before, const char *path);

/* These name files of this installation, which may be missing. */
HERMES_MUST_USE hermes_status print_openssl_conf(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_apache(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_openssh(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_java(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_gnutls(const struct snippet_options *options);

void print_haproxy(const struct snippet_options *options);
void print_nginx(const struct snippet_options *options);

/* The first two ask the server that is installed here. */
HERMES_MUST_USE hermes_status print_postfix(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_dovecot(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_dovecot_2_3(const struct snippet_options *options);
HERMES_MUST_USE hermes_status print_dovecot_2_4(const struct snippet_options *options);
