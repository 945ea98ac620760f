/* Lines for the administrator, beside OpenSSL's error queue, which many hosts do not show. */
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
