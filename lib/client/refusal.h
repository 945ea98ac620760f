/* A node's refusal, as the user sees it. */
#pragma once

/* A grant does not know its key's name, so the command in its refusal says KEY. Puts the name into the thread's
 * message, if that has such a command. */
void refusal_name_key(const char *name);
