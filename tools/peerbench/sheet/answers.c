#include "sheet/answers.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    SENTENCE_SIZE = 512
};

#define FORMAT_INTO(array, format)                          \
    do {                                                    \
        va_list arguments;                                  \
        va_start(arguments, format);                        \
        vsnprintf(array, sizeof(array), format, arguments); \
        va_end(arguments);                                  \
    } while (0)

bool row_list_has(const struct row_list *list, size_t number)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->numbers[i] == number)
            return true;
    return false;
}

struct choice choice_with_row(const char *option, size_t row, const char *meaning, ...)
{
    struct choice choice;

    FORMAT_INTO(choice.meaning, meaning);
    snprintf(choice.option, sizeof choice.option, "%s %zu", option, row);
    return choice;
}

hermes_status answers_ask(const struct answers *answers, const struct choice *choices, size_t count, size_t *chosen,
                          const char *question, ...)
{
    char text[SENTENCE_SIZE];

    FORMAT_INTO(text, question);
    *chosen = answers->ask ? answers->ask(text, choices, count) : count;
    if (*chosen < count)
        return HERMES_OK;
    hermes_error_set("%s", text);
    for (size_t i = 0; i < count; i++)
        hermes_error_set("%s%s %s (%s)", hermes_error_message(), i ? " or" : " Give", choices[i].option,
                         choices[i].meaning);
    return HERMES_ERR_MALFORMED;
}

void answers_note(const struct answers *answers, const char *format, ...)
{
    char text[SENTENCE_SIZE];

    FORMAT_INTO(text, format);
    if (answers->note)
        answers->note(text);
}
