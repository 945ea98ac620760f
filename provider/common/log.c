#include "log.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>

#include <hermes/flow.h>

hermes_status log_target_parse(enum log_target *out, const char *text)
{
    *out = LOG_TO_STDERR;
    if (strcmp(text, "none") == 0)
        *out = LOG_TO_NOWHERE;
    else if (strcmp(text, "syslog") == 0)
        *out = LOG_TO_SYSLOG;
    else
        REQUIRE(strcmp(text, "stderr") == 0, HERMES_ERR_INVALID, "\"%s\" is not stderr, syslog or none", text);
    return HERMES_OK;
}

/* Standard error may be a pipe that nobody reads any more, and the host must not die of that. */
static void write_to_stderr(const char *line)
{
    sigset_t broken_pipe;
    sigset_t before;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    if (dprintf(STDERR_FILENO, "hermes: %s\n", line) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void log_line(enum log_target target, const char *line)
{
    if (target == LOG_TO_STDERR)
        write_to_stderr(line);
    else if (target == LOG_TO_SYSLOG)
        syslog(LOG_WARNING, "hermes: %s", line);
}

hermes_status log_failure(enum log_target target, hermes_status status)
{
    if (status != HERMES_OK && status != HERMES_ERR_INVALID)
        log_line(target, hermes_error_message());
    return status;
}
