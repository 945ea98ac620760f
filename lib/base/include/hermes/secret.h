/* Memory for secrets: locked against swapping, left out of core dumps, wiped when freed.
 *
 * Blocks are pooled, because a node holds thousands of small secrets and sodium_malloc spends a locked page and three
 * mappings on each. All calls are thread-safe, and safe in the child of a threaded process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <hermes/status.h>

HERMES_BEGIN_API

/* Returns zeroed memory aligned to 16 bytes, or NULL. */
HERMES_MUST_USE void *hermes_secret_alloc(size_t size);

/* The same, but a forked child sees zeros. The child may still pass the block to hermes_secret_free. */
HERMES_MUST_USE void *hermes_secret_alloc_wipe_on_fork(size_t size);

/* Wipes and releases a block. Accepts NULL. */
void hermes_secret_free(void *block);

/* False once RLIMIT_MEMLOCK has refused a lock. Allocation goes on regardless; the program decides what to do. */
bool hermes_secret_all_locked(void);

/* Wipes the stack below the caller, where a finished computation may have left secrets. Uses 16 KiB of stack. */
void hermes_secret_wipe_stack(void);

HERMES_END_API
