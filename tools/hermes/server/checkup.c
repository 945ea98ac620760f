#include "checkup.h"

#include <openssl/err.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_SIZE = 2048
};

HERMES_PRINTF(2, 0) static void print_line(const char *label, const char *format, va_list arguments)
{
    char line[LINE_SIZE];

    vsnprintf(line, sizeof line, format, arguments);
    hermes_text_sanitize(line);
    printf("%-6s%s\n", label, line);
    fflush(stdout);
}

void finding(struct checkup *checkup, enum verdict verdict, const char *format, ...)
{
    static const char *const labels[VERDICTS] = {"ok", "note", "WARN", "FAIL"};
    va_list arguments;

    checkup->counts[verdict]++;
    va_start(arguments, format);
    print_line(labels[verdict], format, arguments);
    va_end(arguments);
}

void remedy(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("      Fix: ", format, arguments);
    va_end(arguments);
}

/* That is the provider's own entry if there is one, and otherwise the first, which is nearest to the cause. */
const char *openssl_problem(void)
{
    static char problem[LINE_SIZE];
    const char *detail;
    unsigned long error;

    strcpy(problem, "OpenSSL gives no reason");
    for (bool first = true; (error = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL)); first = false) {
        const char *reason = ERR_reason_error_string(error);
        if (ERR_GET_LIB(error) >= ERR_LIB_USER && *detail)
            snprintf(problem, sizeof problem, "%s", detail);
        else if (first)
            snprintf(problem, sizeof problem, "%s%s%s", reason ? reason : "error", *detail ? ": " : "", detail);
    }
    return problem;
}
