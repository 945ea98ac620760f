/* Lines on their way to a descriptor. A thread of its own writes them, so a full disk or a blocked pipe stalls nobody:
 * lines that find no room, or cannot be written, are dropped and counted. */
#pragma once

#include <stdatomic.h>

#include <hermes/buffer.h>

struct sink;

/* Writes to its own duplicate of fd. */
HERMES_MUST_USE hermes_status sink_new(struct sink **out, const char *name, int fd, atomic_uint_least64_t *dropped);

/* Writes what is left, unless that takes more than a second. */
void sink_free(struct sink *sink);

HERMES_MUST_USE hermes_status sink_redirect(struct sink *sink, int fd);

/* From any thread. The line ends in a newline and has at most PIPE_BUF bytes. */
void sink_write(struct sink *sink, struct hermes_bytes line);
