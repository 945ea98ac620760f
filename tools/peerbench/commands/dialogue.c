#include "commands/dialogue.h"

#include <stdio.h>
#include <string.h>

#include "sheet/text.h"

/* A job in the background would be stopped by reading its terminal. */
static bool can_ask(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return isatty(STDIN_FILENO) && (foreground < 0 || foreground == getpgrp());
}

/* To be freed. NULL at the end of the input. */
static char *read_reply(const char *prompt)
{
    char *line = NULL;

    fprintf(stderr, "%s ", prompt);
    if (getline(&line, &(size_t){0}, stdin) < 0) {
        free(line);
        return NULL;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

static size_t ask(const char *question, const struct choice *choices, size_t count)
{
    cli_note("%s", question);
    for (size_t i = 0; i < count; i++)
        cli_note("  %zu) %s (%s)", i + 1, choices[i].meaning, choices[i].option);
    for (;;) {
        AUTO_FREE char *reply = read_reply("Type a number, or nothing to stop:");
        if (!reply || !*reply)
            return count;

        size_t chosen = (size_t)(*reply - '1');
        if (chosen < count && !reply[1])
            return chosen;
    }
}

static void note(const char *text)
{
    cli_note("note: %s", text);
}

struct answers dialogue_answers(const struct arguments *arguments)
{
    struct answers answers = arguments->answers;

    answers.ask = can_ask() ? ask : NULL;
    answers.note = note;
    return answers;
}

bool dialogue_agrees(const char *question, bool without_terminal)
{
    if (!can_ask())
        return without_terminal;

    AUTO_FREE char *reply = read_reply(question);
    return reply && text_is_one_of(reply, "y|yes|");
}
