#include "report/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <hermes/flow.h>

#include "config.h"
#include "report/counters.h"
#include "report/sink.h"

enum {
    LINE_SIZE = 3072, /* a roster of the longest names fits, and one write to a pipe takes it whole */
    AUDIT_FILE_MODE = 0640
};

struct line {
    size_t size;
    char text[LINE_SIZE];
};

static struct sink *log_sink;
static struct sink *audit_sink;
static atomic_bool auditing;

hermes_status log_start(void)
{
    TRY(sink_new(&log_sink, "log", STDERR_FILENO, &counters.dropped_log_lines));
    return sink_new(&audit_sink, "audit", STDERR_FILENO, &counters.dropped_audit_lines);
}

void log_stop(void)
{
    auditing = false;
    sink_free(TAKE(audit_sink));
    sink_free(TAKE(log_sink));
}

HERMES_PRINTF(3, 0) static void line_begin(struct line *line, const char *kind, const char *format, va_list arguments)
{
    struct timespec now;
    struct tm date;

    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(line->text, LINE_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &date));
    size += (size_t)snprintf(line->text + size, LINE_SIZE - size, ".%03ldZ %s", now.tv_nsec / 1000000, kind);
    vsnprintf(line->text + size, LINE_SIZE - size, format, arguments);
    line->size = strlen(line->text);
}

static void line_add_detail(struct line *line, const char *detail)
{
    static const char start[] = " detail=\"";
    const size_t last = LINE_SIZE - sizeof "\\\"\"";

    if (line->size + sizeof start > last)
        return;
    memcpy(line->text + line->size, start, sizeof start);
    line->size += sizeof start - 1;
    for (; *detail && line->size <= last; detail++) {
        if (*detail == '"' || *detail == '\\')
            line->text[line->size++] = '\\';
        line->text[line->size++] = *detail;
    }
    line->text[line->size++] = '"';
    line->text[line->size] = '\0';
}

/* Without a sink it is written at once. */
static void line_send(struct line *line, struct sink *sink)
{
    hermes_text_sanitize(line->text);
    line->text[line->size++] = '\n';
    if (sink)
        sink_write(sink, HERMES_BYTES(line->text, line->size));
    else
        IGNORE(write(STDERR_FILENO, line->text, line->size)); /* there is nowhere to report it */
}

HERMES_PRINTF(3, 0) static void log_line(struct sink *sink, const char *kind, const char *format, va_list arguments)
{
    struct line line;

    line_begin(&line, kind, format, arguments);
    line_send(&line, sink);
}

void log_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_line(log_sink, "", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_line(log_sink, "warning: ", format, arguments);
    va_end(arguments);
}

void log_step(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_line(NULL, "step: ", format, arguments);
    va_end(arguments);
}

hermes_status audit_open(const char *destination)
{
    bool off = strcmp(destination, AUDIT_OFF) == 0;

    if (off || strcmp(destination, AUDIT_STDERR) == 0) {
        TRY(sink_redirect(audit_sink, STDERR_FILENO));
    } else {
        /* O_NONBLOCK only keeps the opening of a pipe from waiting for its reader. */
        AUTO_CLOSE int fd = open(destination, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, AUDIT_FILE_MODE);
        REQUIRE_ERRNO(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0, "cannot open the audit log %s", destination);
        TRY(sink_redirect(audit_sink, fd));
    }
    auditing = !off;
    return HERMES_OK;
}

void audit(const char *detail, const char *format, ...)
{
    struct line line;
    va_list arguments;

    if (!auditing)
        return;
    va_start(arguments, format);
    line_begin(&line, "audit ", format, arguments);
    va_end(arguments);
    if (detail)
        line_add_detail(&line, detail);
    line_send(&line, audit_sink);
}
