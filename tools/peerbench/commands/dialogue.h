/* Questions at a terminal. */
#pragma once

#include "commands/arguments.h"

/* The options' answers, with the means to ask for others if there is a terminal. */
struct answers dialogue_answers(const struct arguments *arguments);

/* Whether the user agrees. */
bool dialogue_agrees(const char *question, bool without_terminal);
