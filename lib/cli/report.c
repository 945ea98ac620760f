#include <hermes/cli.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

HERMES_PRINTF(2, 0) static void print_line(const char *prefix, const char *format, va_list arguments)
{
    char line[2048];

    vsnprintf(line, sizeof line, format, arguments);
    hermes_text_sanitize(line);
    fprintf(stderr, "%s%s\n", prefix, line);
}

void cli_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("warning: ", format, arguments);
    va_end(arguments);
}

void cli_warn_if_exposed(const char *path)
{
    struct stat info;

    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_mode & S_IROTH)
        cli_warn("%s holds a secret and every user can read it; run chmod o-r on it", path);
}

void cli_progress(const char *label, uint64_t done, uint64_t total)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;

    if (!isatty(STDERR_FILENO) || total == 0 || done > total)
        return;
    fprintf(stderr, "\r%s [%-*.*s] %" PRIu64 "/%" PRIu64 "\033[K%s", label, width, (int)(done * width / total), full,
            done, total, done == total ? "\n" : "");
}
