/* The pool's idle links, and the health of each route. Links are closed outside the lock. */
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "pool.h"

enum {
    IDLE_MAX_US = 240 * US_PER_S,  /* nodes end a session after five idle minutes */
    SILENCE_MAX_US = 8 * US_PER_S, /* and a handshake after ten seconds */
};

struct route_entry {
    struct route_entry *next;
    struct route_id id;
    struct health health;
};

void link_list_free(struct link *links)
{
    while (links) {
        struct link *next = links->next;

        link_free(links);
        links = next;
    }
}

void route_list_free(struct route_entry *routes)
{
    while (routes) {
        struct route_entry *next = routes->next;

        free(routes);
        routes = next;
    }
}

static struct link *detach(struct link **slot)
{
    struct link *link = *slot;

    if (link)
        *slot = TAKE(link->next);
    return link;
}

struct link *pool_take_link(struct client_pool *pool, const struct route_id *route, const struct channel_key *client)
{
    struct link **slot = &pool_enter(pool)->links;

    while (*slot && !(route_id_equal(&(*slot)->route, route) && channel_key_equal(&(*slot)->client, client)))
        slot = &(*slot)->next;
    struct link *link = detach(slot);
    pool_leave(pool);
    if (!link)
        return NULL;

    uint64_t now_us = hermes_now_us();
    bool silent = link->silent_since_us != 0 && now_us - link->silent_since_us > SILENCE_MAX_US;
    if (!silent && now_us - link->parked_us <= IDLE_MAX_US)
        return link;
    link_free(link);
    pool_drop_links(pool, route);
    return NULL;
}

void pool_park_link(struct client_pool *pool, struct link *link)
{
    uint64_t now_us = hermes_now_us();

    link_abandon(link);
    link->parked_us = now_us;

    struct link **slot = &pool_enter(pool)->links;
    link->next = *slot;
    *slot = link;
    for (size_t kept = 0; *slot && kept < POOL_LINKS_MAX && (*slot)->parked_us + IDLE_MAX_US > now_us; kept++)
        slot = &(*slot)->next;
    struct link *surplus = TAKE(*slot);
    pool_leave(pool);
    link_list_free(surplus);
}

void pool_drop_links(struct client_pool *pool, const struct route_id *route)
{
    struct link *dropped = NULL;

    for (struct link **slot = &pool_enter(pool)->links; *slot;) {
        if (route_id_equal(&(*slot)->route, route)) {
            struct link *link = detach(slot);

            link->next = dropped;
            dropped = link;
        } else {
            slot = &(*slot)->next;
        }
    }
    pool_leave(pool);
    link_list_free(dropped);
}

/* Finds or makes the entry, and moves it to the front. NULL if memory has run out. */
static struct route_entry *touch_route(struct pool_contents *contents, const struct route_id *id)
{
    struct route_entry **slot = &contents->routes;

    for (size_t seen = 1; *slot && seen < POOL_ROUTES_MAX && !route_id_equal(&(*slot)->id, id); seen++)
        slot = &(*slot)->next;

    struct route_entry *entry = *slot ? *slot : calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    *slot = entry->next;
    if (!route_id_equal(&entry->id, id))
        *entry = (struct route_entry){.id = *id};
    entry->next = contents->routes;
    contents->routes = entry;
    return entry;
}

struct health pool_health(struct client_pool *pool, const struct route_id *route)
{
    const struct route_entry *entry = touch_route(pool_enter(pool), route);
    struct health health = entry ? entry->health : (struct health){0};

    pool_leave(pool);
    return health;
}

bool pool_record(struct client_pool *pool, const struct route_id *route, enum health_event event, uint64_t latency_us)
{
    uint64_t now_us = hermes_now_us();
    struct route_entry *entry = touch_route(pool_enter(pool), route);
    bool granted = entry && health_record(&entry->health, event, now_us, latency_us);

    pool_leave(pool);
    return granted;
}
