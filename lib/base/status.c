#include <hermes/status.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 1024
};

static _Thread_local char message[MESSAGE_SIZE];

const char *hermes_error_message(void)
{
    return message;
}

void hermes_text_sanitize(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a C1 control in UTF-8 */
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
}

/* Works in a copy, since the arguments or the cause may be the message itself. */
HERMES_PRINTF(1, 0) static void compose(const char *format, va_list arguments, const char *cause)
{
    char text[MESSAGE_SIZE] = "";

    vsnprintf(text, sizeof text, format, arguments);
    size_t length = strlen(text);
    if (cause && snprintf(text + length, sizeof text - length, ": %s", cause) < 0)
        text[length] = '\0';
    hermes_text_sanitize(text);
    memcpy(message, text, sizeof text);
}

void hermes_error_set(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(format, arguments, NULL);
    va_end(arguments);
}

void hermes_error_set_errno(const char *format, ...)
{
    int saved = errno;
    char cause[128];
    va_list arguments;

    va_start(arguments, format);
    compose(format, arguments, strerror_r(saved, cause, sizeof cause));
    va_end(arguments);
    errno = saved;
}

void hermes_error_prefix(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(format, arguments, message);
    va_end(arguments);
}
