#include "network/listeners.h"

#include <errno.h>
#include <string.h>

#include <hermes/flow.h>

#include "report/log.h"

struct change {
    const struct listeners *old;
    struct listeners new;
    struct event_base *base;
    struct graphene_server *server;
};

static struct graphene_listener *find(const struct listeners *listeners, const struct hermes_address *address)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (memcmp(&graphene_listener_address(listeners->items[i])->any, &address->any, hermes_address_size(address)) ==
            0)
            return listeners->items[i];
    return NULL;
}

static void close_except(const struct listeners *listeners, const struct listeners *kept)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (!find(kept, graphene_listener_address(listeners->items[i])))
            graphene_listener_free(listeners->items[i]);
}

static hermes_status add_address(struct change *change, const struct hermes_address *address)
{
    struct graphene_listener *listener = find(change->old, address);

    if (find(&change->new, address))
        return HERMES_OK;
    if (!listener)
        TRY(graphene_listen(&listener, change->base, change->server, address));
    change->new.items[change->new.count++] = listener;
    return HERMES_OK;
}

/* A name may also stand for addresses that this machine lacks, as localhost does where IPv6 is off. */
static hermes_status add_endpoint(struct change *change, const char *endpoint)
{
    struct hermes_address addresses[ADDRESSES_PER_NAME];
    size_t count;
    size_t lacking = 0;

    TRY(hermes_address_resolve(endpoint, addresses, COUNT_OF(addresses), &count));
    for (size_t i = 0; i < count; i++) {
        hermes_status status = add_address(change, &addresses[i]);
        if (status == HERMES_OK)
            continue;
        if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT)
            return status;
        REQUIRE(++lacking < count, status, "%s; behind NAT, listen on the machine's own address or on 0.0.0.0",
                hermes_error_message());
    }
    return HERMES_OK;
}

hermes_status listeners_update(struct listeners *listeners, const struct config *config, struct event_base *base,
                               struct graphene_server *server)
{
    struct change change = {.old = listeners, .base = base, .server = server};
    char text[HERMES_ADDRESS_TEXT_SIZE];

    for (size_t i = 0; i < config->listen_count; i++) {
        hermes_status status = add_endpoint(&change, config->listen[i]);
        if (status != HERMES_OK) {
            close_except(&change.new, listeners);
            return status;
        }
    }
    for (size_t i = 0; i < change.new.count; i++) {
        const struct hermes_address *address = graphene_listener_address(change.new.items[i]);
        if (!find(listeners, address))
            log_note("listening on %s", hermes_address_format(address, text));
    }
    close_except(listeners, &change.new);
    *listeners = change.new;
    return HERMES_OK;
}

void listeners_close(struct listeners *listeners)
{
    close_except(listeners, &(struct listeners){0});
    listeners->count = 0;
}
