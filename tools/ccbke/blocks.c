#include "blocks.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

enum {
    PATIENCE_MS = 20
};

/* Reads one byte past a block, to learn whether that is the last. */
static hermes_status fill(struct cutter *cutter)
{
    struct hermes_buffer *held = &cutter->held;
    uint64_t deadline_ms = hermes_now_ms() + PATIENCE_MS;

    while (!cutter->at_end && held->size <= cutter->block_size &&
           poll(&(struct pollfd){cutter->fd, POLLIN}, 1, hermes_ms_until(deadline_ms)) > 0) {
        size_t had = held->size, wanted = cutter->block_size + 1 - had;
        uint8_t *space = hermes_write_space(held, wanted);
        REQUIRE_MEMORY(space);

        ssize_t size = read(cutter->fd, space, wanted);
        hermes_buffer_truncate(held, had + (size > 0 ? (size_t)size : 0));
        REQUIRE_ERRNO(size >= 0 || errno == EINTR || errno == EAGAIN, "cannot read the input");
        cutter->at_end = size == 0;
    }
    return HERMES_OK;
}

hermes_status cutter_next(struct cutter *cutter, struct hermes_buffer *out)
{
    struct hermes_buffer *held = &cutter->held;

    TRY(fill(cutter));
    size_t size = held->size > cutter->block_size ? cutter->block_size : cutter->at_end ? held->size : 0;
    if (cutter->at_lines && held->size > cutter->block_size) {
        const uint8_t *line_end = memrchr(held->data, '\n', size);
        REQUIRE(line_end, HERMES_ERR_LIMIT, "a line is longer than a block of %zu bytes; raise --block-size", size);
        size = (size_t)(line_end + 1 - held->data);
    }
    hermes_write(out, held->data, size);
    hermes_buffer_consume(held, size);
    return hermes_buffer_status(out);
}
