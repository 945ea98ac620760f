/* Questions to a server's own programs. */
#pragma once

#include <hermes/buffer.h>

/* Runs a program from PATH, and appends its output and a terminator. What it says on standard error is shown. */
HERMES_MUST_USE hermes_status ask_program(struct hermes_buffer *out, const char *const *words);
