/* Cuts a stream into blocks. */
#pragma once

#include <hermes/buffer.h>

struct cutter {
    int fd;
    size_t block_size;
    bool at_lines; /* blocks end at line ends */
    bool at_end;
    struct hermes_buffer held;
};

/* Appends the next block. It appends nothing at the end, or if the input is slow: it waits only briefly. */
HERMES_MUST_USE hermes_status cutter_next(struct cutter *cutter, struct hermes_buffer *out);

static inline bool cutter_is_done(const struct cutter *cutter)
{
    return cutter->at_end && cutter->held.size == 0;
}
