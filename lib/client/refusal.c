#include "refusal.h"

#include <string.h>

#include <hermes/status.h>

#define COMMAND "'hermes grant "
#define PLACEHOLDER COMMAND "KEY "

void refusal_name_key(const char *name)
{
    const char *message = hermes_error_message();
    const char *found = strstr(message, PLACEHOLDER);

    if (found)
        hermes_error_set("%.*s" COMMAND "%s %s", (int)(found - message), message, name, found + strlen(PLACEHOLDER));
}
