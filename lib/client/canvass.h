/* One link on each route of a view, all at work at once. For the tools, which want every node's answer. */
#pragma once

#include "link.h"

struct canvass {
    const struct view *view;
    struct link **links; /* by route; the caller fills them in */
    struct pollfd *fds;
    uint64_t deadline_us;
    node_set done; /* nodes whose other addresses are not worth waiting for; the caller adds to it */
};

HERMES_MUST_USE hermes_status canvass_start(struct canvass *canvass, const struct view *view, uint32_t deadline_ms);
void canvass_free(struct canvass *canvass);

/* Waits for a link to end, and leaves it idle. *route is NULL once none is left, or at the deadline. */
HERMES_MUST_USE hermes_status canvass_next(struct canvass *canvass, const struct route **route, struct link **link);
