/* The daemon's log on standard error, and its audit trail. Each line starts with the time in UTC. Between log_start and
 * log_stop no call but log_step blocks, and any thread may write. */
#pragma once

#include <hermes/status.h>

HERMES_MUST_USE hermes_status log_start(void);
void log_stop(void);

HERMES_PRINTF(1, 2) void log_note(const char *format, ...);
HERMES_PRINTF(1, 2) void log_warning(const char *format, ...);

/* Is written before it returns, so that the last step before a crash is in the log. */
HERMES_PRINTF(1, 2) void log_step(const char *format, ...);

/* Opens what config.audit names, or opens it again after it has been rotated. A failure changes nothing. */
HERMES_MUST_USE hermes_status audit_open(const char *destination);

/* The format gives NAME=VALUE fields whose values need no quotes. Free text goes in detail, which may be NULL. */
HERMES_PRINTF(2, 3) void audit(const char *detail, const char *format, ...);
