/* The transport of real links: Graphene on sockets, and one epoll descriptor that says when any of them has news.
 *
 * A host may close every descriptor between two operations, as daemons do, and give the numbers to files of its own.
 * Graphene can tell that a socket is no longer its own. Nobody can tell that of an epoll descriptor, so there is one
 * only while operations are under way. */
#pragma once

#include "engine/links.h"

struct wires {
    struct transport transport;
    TAILQ_HEAD(, wire) all;
    uint64_t made;
    struct wire *stepping; /* NULL again if its own event has closed it */
    int epoll;             /* -1 while nothing is watched */
};

void wires_init(struct wires *wires);

/* Links may be opened, used and read only between these two. */
HERMES_MUST_USE hermes_status wires_watch(struct wires *wires);
void wires_unwatch(struct wires *wires);

/* Reports the events that are there, without waiting. */
void wires_read(struct wires *wires);

/* When to read even if the epoll descriptor is silent. */
uint64_t wires_due_us(const struct wires *wires);

/* For a caller that has the links to itself: waits for an event or until that time, tells them the time, and reads. */
HERMES_MUST_USE hermes_status wires_wait(struct wires *wires, struct links *links, uint64_t until_us);
