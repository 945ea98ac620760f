#include "driver/wires.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include <cluster/messages.h>
#include <dial/dial.h>
#include <hermes/clock.h>

enum {
    FRAME_LIMIT = 8 * KEY_MAX_SIZE, /* ample for an operation or a partial, and all that a node can make us hold */
    EVENTS_PER_READ = 16,
};

struct wire {
    TAILQ_ENTRY(wire) entry;
    uint64_t number; /* in events, which may outlive the wire if a forked child holds its socket */
    struct link *link;
    struct graphene_client *client;
    bool known_to_epoll;
    short armed; /* the events that epoll will report, once */
};

static struct wires *wires_of(struct transport *transport)
{
    return (struct wires *)transport;
}

/* Graphene replaces a socket only by way of being unconnected. */
static hermes_status arm(struct wires *wires, struct wire *wire)
{
    if (!link_owes_something(wire->link))
        return HERMES_OK;

    struct pollfd wanted = graphene_client_pollfd(wire->client);
    if (wanted.fd < 0 || (wanted.events == wire->armed && graphene_client_is_connected(wire->client)))
        return HERMES_OK;

    struct epoll_event event = {EPOLLONESHOT | EPOLLIN | (wanted.events & POLLOUT ? EPOLLOUT : 0),
                                {.u64 = wire->number}};
    REQUIRE_ERRNO((wire->known_to_epoll && epoll_ctl(wires->epoll, EPOLL_CTL_MOD, wanted.fd, &event) == 0) ||
                      epoll_ctl(wires->epoll, EPOLL_CTL_ADD, wanted.fd, &event) == 0,
                  "cannot watch the connection");
    wire->known_to_epoll = true;
    wire->armed = wanted.events;
    return HERMES_OK;
}

static void arm_or_fail(struct wires *wires, struct wire *wire)
{
    hermes_status status = arm(wires, wire);

    if (status != HERMES_OK)
        link_failed(wire->link, status);
}

static hermes_status submit(struct wires *wires, struct wire *wire, struct graphene_request request)
{
    request.deadline_ms = HERMES_NEVER;
    request.idempotent = true;
    TRY(graphene_client_send(wire->client, &request, NULL));
    return arm(wires, wire);
}

static void on_opened(void *link, const struct graphene_response *response)
{
    if (response->status == HERMES_OK)
        link_opened(link, response->payload);
    else
        link_failed(link, response->status);
}

static void on_answered(void *context, const struct graphene_response *response)
{
    struct request *request = context;

    if (response->status == HERMES_OK || response->status == HERMES_ERR_BUSY)
        request_answered(request, response->status, response->payload);
    else
        link_failed(request->link, response->status);
}

static hermes_status open_wire(struct transport *transport, struct link *link, const struct view *view,
                               const struct route *route)
{
    struct wires *wires = wires_of(transport);
    struct wire *wire = malloc(sizeof *wire);
    AUTO_BUFFER struct hermes_buffer query = {0};

    REQUIRE_MEMORY(wire);
    *wire = (struct wire){.number = ++wires->made, .link = link};
    TAILQ_INSERT_HEAD(&wires->all, wire, entry);
    link->wire = wire;
    if (link->is_query) {
        members_request_write(&query, &view->membership.roster->key_id);
        TRY(hermes_buffer_status(&query));
        TRY(dial_for_queries(&wire->client, &route->id.address));
    } else {
        TRY(dial_node(&wire->client, (struct dial){.self = view->identity,
                                                   .node = &route->id.node,
                                                   .addresses = &route->id.address,
                                                   .address_count = 1,
                                                   .frame_limit = FRAME_LIMIT}));
    }
    return submit(wires, wire,
                  (struct graphene_request){.payload = hermes_buffer_bytes(&query),
                                            .connect_only = !link->is_query,
                                            .done = on_opened,
                                            .context = link});
}

static hermes_status send_on_wire(struct transport *transport, struct request *request, struct hermes_bytes message)
{
    return submit(wires_of(transport), request->link->wire,
                  (struct graphene_request){.payload = message, .done = on_answered, .context = request});
}

static void close_wire(struct transport *transport, struct link *link)
{
    struct wires *wires = wires_of(transport);
    struct wire *wire = TAKE(link->wire);

    if (!wire)
        return;
    if (wires->stepping == wire)
        wires->stepping = NULL;
    TAILQ_REMOVE(&wires->all, wire, entry);
    graphene_client_free(wire->client);
    free(wire);
}

void wires_init(struct wires *wires)
{
    *wires = (struct wires){.transport = {open_wire, send_on_wire, close_wire}, .epoll = -1};
    TAILQ_INIT(&wires->all);
}

hermes_status wires_watch(struct wires *wires)
{
    wires->epoll = epoll_create1(EPOLL_CLOEXEC);
    REQUIRE_ERRNO(wires->epoll >= 0, "cannot create a descriptor to wait for the nodes");
    TAILQ_FOREACH_REMOVING (wire, &wires->all, entry) {
        wire->known_to_epoll = false;
        wire->armed = 0;
        arm_or_fail(wires, wire);
    }
    return HERMES_OK;
}

void wires_unwatch(struct wires *wires)
{
    close_at_exit(&wires->epoll);
    wires->epoll = -1;
}

static void step(struct wires *wires, struct wire *wire)
{
    wires->stepping = wire;
    wire->armed = 0;
    graphene_client_step(wire->client, 0);
    if (TAKE(wires->stepping))
        arm_or_fail(wires, wire);
}

static uint64_t due_us(const struct wire *wire)
{
    uint64_t due_ms = link_owes_something(wire->link) ? graphene_client_deadline(wire->client) : HERMES_NEVER;

    return due_ms == HERMES_NEVER ? HERMES_NEVER : due_ms * US_PER_MS;
}

static struct wire *wire_numbered(const struct wires *wires, uint64_t number)
{
    struct wire *wire = TAILQ_FIRST(&wires->all);

    while (wire && wire->number != number)
        wire = TAILQ_NEXT(wire, entry);
    return wire;
}

/* The rounds are bounded, or a node that never stops sending would keep the caller here. */
void wires_read(struct wires *wires)
{
    struct epoll_event events[EVENTS_PER_READ];
    int count = EVENTS_PER_READ;

    for (size_t seen = 0; count == EVENTS_PER_READ && seen < LINKS_MAX; seen += EVENTS_PER_READ) {
        count = epoll_wait(wires->epoll, events, EVENTS_PER_READ, 0);
        for (int i = 0; i < count; i++) {
            struct wire *wire = wire_numbered(wires, events[i].data.u64);

            if (!wire)
                continue;
            link_stirred(wire->link);
            step(wires, wire);
        }
    }
    TAILQ_FOREACH_REMOVING (wire, &wires->all, entry) {
        if (due_us(wire) <= wire->link->links->now_us)
            step(wires, wire);
    }
}

uint64_t wires_due_us(const struct wires *wires)
{
    const struct wire *wire;
    uint64_t soonest = HERMES_NEVER;

    TAILQ_FOREACH (wire, &wires->all, entry)
        soonest = MIN(soonest, due_us(wire));
    return soonest;
}

hermes_status wires_wait(struct wires *wires, struct links *links, uint64_t until_us)
{
    struct pollfd news = {.fd = wires->epoll, .events = POLLIN};
    uint64_t until_ms = (MIN(until_us, wires_due_us(wires)) + US_PER_MS - 1) / US_PER_MS;

    REQUIRE_ERRNO(poll(&news, 1, hermes_ms_until(until_ms)) >= 0 || errno == EINTR, "cannot wait for the nodes");
    links->now_us = hermes_now_us();
    wires_read(wires);
    return HERMES_OK;
}
