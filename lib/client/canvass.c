#include "canvass.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

hermes_status canvass_start(struct canvass *canvass, const struct view *view, uint32_t deadline_ms)
{
    *canvass = (struct canvass){
        .view = view,
        .links = calloc(view->route_count, sizeof(struct link *)),
        .fds = calloc(view->route_count, sizeof(struct pollfd)),
        .deadline_us = hermes_now_us() + (uint64_t)deadline_ms * US_PER_MS,
    };
    REQUIRE(canvass->links && canvass->fds, HERMES_ERR_MEMORY, "out of memory");
    return HERMES_OK;
}

void canvass_free(struct canvass *canvass)
{
    for (size_t i = 0; canvass->links && i < canvass->view->route_count; i++)
        link_free(canvass->links[i]);
    free(canvass->links);
    free(canvass->fds);
}

hermes_status canvass_next(struct canvass *canvass, const struct route **route, struct link **link)
{
    const struct view *view = canvass->view;

    for (*route = NULL;;) {
        bool waiting = false;

        for (size_t i = 0; i < view->route_count; i++) {
            if (canvass->done & node_bit(view->routes[i].node))
                link_free(TAKE(canvass->links[i]));
            *link = canvass->links[i];
            if (*link && (*link)->state == LINK_ENDED) {
                (*link)->state = LINK_IDLE;
                *route = &view->routes[i];
                return HERMES_OK;
            }
            waiting |= *link && (*link)->state != LINK_IDLE;
        }
        if (!waiting || hermes_now_us() >= canvass->deadline_us)
            return HERMES_OK;
        TRY(links_wait(canvass->links, canvass->fds, view->route_count, canvass->deadline_us, NULL, NULL));
    }
}
