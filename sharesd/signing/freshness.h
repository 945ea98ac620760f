/* What keeps a copy of this process, resumed from a memory image, from repeating the original. */
#pragma once

#include <hermes/buffer.h>

/* Appends random bytes from the kernel and the CPU, both clocks and a counter. Any one of them is enough. */
void freshness_write(struct hermes_buffer *out);

struct clock_reading {
    int64_t monotonic_ms;
    int64_t boot_ms; /* this one goes on while the machine is suspended */
    int64_t wall_ms;
};

enum {
    CLOCK_STEP_MS = 1000,
    CLOCK_PAUSE_MS = 5000
};

struct clock_reading clocks_read(void);

/* Whether one clock moved against another, or the process stood still. Read them at least once a second. */
bool clocks_jumped(const struct clock_reading *before, const struct clock_reading *after);
