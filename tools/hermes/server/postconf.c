#include "postconf.h"

#include <ctype.h>
#include <string.h>

#include <hermes/flow.h>

#include "ask.h"

static hermes_status read_list(struct hermes_buffer *out, const char *option)
{
    TRY(ask_program(out, (const char *[]){"postconf", option, NULL}));
    for (size_t i = 0; i < out->size; i++)
        if (out->data[i] == '\n')
            out->data[i] = '\0';
    return HERMES_OK;
}

hermes_status postconf_read(struct postconf *out)
{
    TRY(read_list(&out->written, "-p"));
    TRY(read_list(&out->expanded, "-px"));
    return read_list(&out->overrides, "-P");
}

void postconf_free(struct postconf *settings)
{
    hermes_buffer_free(&settings->written);
    hermes_buffer_free(&settings->expanded);
    hermes_buffer_free(&settings->overrides);
}

static const char *next_line(const struct hermes_buffer *list, const char *line)
{
    const char *text = (const char *)list->data;

    line = line ? line + strlen(line) + 1 : text;
    return line < text + list->size ? line : NULL;
}

/* The value, if the text is "name = value". */
static const char *value_of(const char *text, const char *name)
{
    size_t length = strlen(name);

    if (strncmp(text, name, length) != 0 || strncmp(text + length, " =", 2) != 0)
        return NULL;
    return text + length + 2 + strspn(text + length + 2, " ");
}

const char *postconf_value(const struct hermes_buffer *list, const char *name)
{
    for (const char *line = NULL; (line = next_line(list, line));) {
        const char *value = value_of(line, name);
        if (value)
            return value;
    }
    return "";
}

bool postconf_next_override(struct postconf_override *at, const struct postconf *settings, const char *parameter)
{
    while ((at->line = next_line(&settings->overrides, at->line))) {
        const char *slash = memrchr(at->line, '/', strcspn(at->line, " "));

        at->value = slash ? value_of(slash + 1, parameter) : NULL;
        if (at->value) {
            at->service_length = (int)(slash - at->line);
            return true;
        }
    }
    return false;
}

/* For between single quotes. */
static void write_quoted(struct hermes_buffer *script, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hermes_write_format(script, text[i] == '\'' ? "'\\'%c" : "%c", text[i]);
}

static void write_assignment(struct hermes_buffer *script, const char *parameter, const char *value)
{
    hermes_write_format(script, "%s=", parameter);
    write_quoted(script, value, strlen(value));
    hermes_write_format(script, "'\n");
}

void postconf_write_setting(struct hermes_buffer *script, const char *parameter, const char *value)
{
    hermes_write_format(script, "postconf -e '");
    write_assignment(script, parameter, value);
}

static void write_stand_in_name(struct hermes_buffer *script, const struct postconf_override *service,
                                const char *parameter)
{
    hermes_write_format(script, "hermes_");
    for (int i = 0; i < service->service_length; i++)
        hermes_write_u8(script, isalnum((unsigned char)service->line[i]) ? (uint8_t)service->line[i] : '_');
    hermes_write_format(script, "_%s", parameter);
}

/* postconf -P takes no value with a space, so such a one goes into main.cf under a name of its own. */
void postconf_write_override(struct hermes_buffer *script, const struct postconf_override *service,
                             const char *parameter, const char *value)
{
    bool needs_stand_in = strpbrk(value, " \t");

    if (needs_stand_in) {
        hermes_write_format(script, "postconf -e '");
        write_stand_in_name(script, service, parameter);
        write_assignment(script, "", value);
    }
    hermes_write_format(script, "postconf -P '");
    write_quoted(script, service->line, (size_t)service->service_length);
    hermes_write_format(script, "/");
    if (needs_stand_in) {
        hermes_write_format(script, "%s=$", parameter);
        write_stand_in_name(script, service, parameter);
        hermes_write_format(script, "'\n");
    } else {
        write_assignment(script, parameter, value);
    }
}
