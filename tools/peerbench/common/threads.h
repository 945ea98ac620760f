/* Running one function on several threads. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include <hermes/status.h>

/* Waits for all of them, and returns the first failure with its message. failed, which may be NULL, is set as soon as
 * there is one, so that the others can give up. */
HERMES_MUST_USE hermes_status threads_run(size_t count, hermes_status (*work)(void *context, size_t index),
                                          void *context, atomic_bool *failed);

void threads_sleep(unsigned ms);
