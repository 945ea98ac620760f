/* Lines for the administrator, since many hosts hide OpenSSL's error queue, and PKCS#11 has only a number. */
#pragma once

#include <hermes/status.h>

enum log_target {
    LOG_TO_NOWHERE,
    LOG_TO_STDERR,
    LOG_TO_SYSLOG,
};

/* After a failure *out is standard error, so that the failure itself can be reported. */
HERMES_MUST_USE hermes_status log_target_parse(enum log_target *out, const char *text);

void log_line(enum log_target target, const char *line);

/* Logs why an operation failed, and returns its status. It passes over a bad request, such as a ciphertext out of
 * range, which may be a stranger's doing and says nothing about the nodes. */
HERMES_MUST_USE hermes_status log_failure(enum log_target target, hermes_status status);
