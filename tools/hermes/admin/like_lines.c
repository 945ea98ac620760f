#include "admin/like_lines.h"

#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/cli.h>
#include <hermes/flow.h>

static void cut_out_name(char *text, const char *key)
{
    char words[sizeof "key " + NAME_SIZE];
    size_t length = (size_t)snprintf(words, sizeof words, "key %s", key);

    for (char *found = text; (found = strstr(found, words)); found++) {
        if (strchr(" ,:;", found[length])) {
            memmove(found, found + length, strlen(found + length) + 1);
            return;
        }
    }
}

hermes_status like_lines_add(struct like_lines *lines, const char *key, const char *text, const char *likeness)
{
    AUTO_FREE char *pattern = strdup(likeness);

    REQUIRE_MEMORY(pattern);
    if (key)
        cut_out_name(pattern, key);
    for (size_t i = 0; key && i < lines->count; i++) {
        struct like_line *line = &lines->all[i];
        if (strcmp(line->likeness, pattern) != 0)
            continue;
        if (line->more < LIKE_KEYS_NAMED)
            SET_TEXT(line->named[line->more], key);
        line->more++;
        return HERMES_OK;
    }

    AUTO_FREE char *copy = strdup(text);
    REQUIRE_MEMORY(copy);
    struct like_line *line = ARRAY_APPEND(lines->all, lines->count);
    REQUIRE_MEMORY(line);
    *line = (struct like_line){.likeness = TAKE(pattern), .text = TAKE(copy)};
    return HERMES_OK;
}

hermes_status like_lines_say(struct like_lines *lines, const char *key, const char *what)
{
    AUTO_BUFFER struct hermes_buffer text = {0};

    hermes_write_format(&text, "key %s %s", key, what);
    TRY(hermes_buffer_status(&text));
    return like_lines_add(lines, key, (const char *)text.data, what);
}

void like_lines_clear(struct like_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->all[i].likeness);
        free(lines->all[i].text);
    }
    free(lines->all);
    *lines = (struct like_lines){0};
}

struct sequel like_line_sequel(const struct like_line *line)
{
    struct sequel sequel;
    char *end = sequel.text;

    end += sprintf(end, "The same goes for %zu more key%s:", line->more, line->more == 1 ? "" : "s");
    for (size_t i = 0; i < line->more && i < LIKE_KEYS_NAMED; i++)
        end += sprintf(end, "%s %s", i ? "," : "", line->named[i]);
    if (line->more > LIKE_KEYS_NAMED)
        sprintf(end, ", ...");
    return sequel;
}

void like_lines_warn(const struct like_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        cli_warn("%s", lines->all[i].text);
        if (lines->all[i].more)
            cli_note("  %s", like_line_sequel(&lines->all[i]).text);
    }
}
