/* The process as a whole: its limits, its threads, and what it does without memory. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include <hermes/status.h>

/* Forbids dumps and debuggers, and raises the limits on locked memory and descriptors. Call it before any secret. */
HERMES_MUST_USE hermes_status process_prepare(void);

/* Tells systemd, if it waits for that, that the node listens. */
void process_announce_ready(void);

size_t process_descriptor_limit(void);

/* Warns, once, if some secret could not be locked into memory. */
void process_check_locked_memory(void);

/* The thread receives no signals. */
HERMES_MUST_USE hermes_status thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *context);

/* Waits until the condition is signalled or hermes_now_ms() reaches the deadline, which may be HERMES_NEVER. */
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ms);

/* For small bookkeeping that has no way to fail, such as passing on a revocation. Ends the process if the pointer is
 * NULL, which the stored state survives like any crash. */
__attribute__((returns_nonnull)) void *or_exit(void *allocated);

#define NEW(type) ((type *)or_exit(calloc(1, sizeof(type))))
