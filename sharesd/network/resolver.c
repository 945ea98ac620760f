#include "network/resolver.h"

#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"

enum {
    ANSWERS_LIMIT = 4,
    FRESH_MS = 10 * 1000
};

/* getaddrinfo cannot be interrupted, so each look-up has a detached thread, and the names last as long as the process.
 */
struct name {
    SLIST_ENTRY(name) link;
    char endpoint[ADDRESS_LIST_SIZE];
    uint64_t stale_at; /* HERMES_NEVER during a look-up */
    size_t count;
    struct hermes_address answers[ANSWERS_LIMIT];
};

static SLIST_HEAD(, name) names = SLIST_HEAD_INITIALIZER(names);
static pthread_mutex_t names_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A failure leaves the answer before it. */
static void *look_up(void *context)
{
    struct name *name = context;
    struct hermes_address answers[ANSWERS_LIMIT];
    size_t count;
    bool found = hermes_address_resolve(name->endpoint, answers, ANSWERS_LIMIT, &count) == HERMES_OK;

    pthread_mutex_lock(&names_mutex);
    if (found) {
        memcpy(name->answers, answers, count * sizeof *answers);
        name->count = count;
    }
    name->stale_at = hermes_now_ms() + FRESH_MS;
    pthread_mutex_unlock(&names_mutex);
    return NULL;
}

static struct name *name_of(const char *endpoint)
{
    for (struct name *name = SLIST_FIRST(&names); name; name = SLIST_NEXT(name, link))
        if (strcmp(name->endpoint, endpoint) == 0)
            return name;

    struct name *name = NEW(struct name);
    snprintf(name->endpoint, sizeof name->endpoint, "%s", endpoint);
    SLIST_INSERT_HEAD(&names, name, link);
    return name;
}

static bool route_add_name(struct address_set *route, const char *endpoint)
{
    pthread_t thread;

    pthread_mutex_lock(&names_mutex);
    struct name *name = name_of(endpoint);
    if (name->stale_at <= hermes_now_ms() && thread_start(&thread, "resolver", look_up, name) == HERMES_OK) {
        pthread_detach(thread);
        name->stale_at = HERMES_NEVER;
    }
    for (size_t i = 0; i < name->count; i++)
        address_set_add(route, &name->answers[i]);
    bool answered = name->count > 0;
    pthread_mutex_unlock(&names_mutex);
    return answered;
}

/* Returns whether every entry gave an address. */
static bool route_add_list(struct address_set *route, const char *list)
{
    char endpoint[ADDRESS_LIST_SIZE];
    bool complete = true;

    while (address_list_next(&list, endpoint)) {
        struct hermes_address address;
        if (hermes_address_parse(endpoint, &address) == HERMES_OK)
            address_set_add(route, &address);
        else if (!route_add_name(route, endpoint))
            complete = false;
    }
    return complete;
}

hermes_status resolver_route(struct address_set *out, const struct member *member)
{
    out->count = 0;
    if (!route_add_list(out, member->addresses))
        route_add_list(out, member->resolved);
    REQUIRE(out->count > 0, HERMES_ERR_UNREACHABLE, "cannot resolve %s", member->addresses);
    return HERMES_OK;
}
