/* Which kernels serve this CPU. */
#pragma once

#include <stdbool.h>

#include "kernel.h"

struct path {
    const char *name;
    bool (*available)(void);
    const struct kernel *single; /* has one lane */
    const struct kernel *batch;
    size_t smallest_batch; /* empty lanes cost as much as full ones, so fewer jobs than this go one by one */
};

/* The path that HERMES_MODEXP names, or else the fastest. */
HERMES_MUST_USE hermes_status hermes_modexp_choose_path(const struct path **out);
