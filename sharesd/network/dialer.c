#include "network/dialer.h"

#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>
#include <hermes/graphene_event.h>

#include "network/resolver.h"
#include "process.h"

enum {
    UNUSED_MS = 4 * 60 * 1000
};

/* A client of one peer at one route. It redials by itself when a kept connection turns out to be closed. */
struct link {
    LIST_ENTRY(link) entry;
    struct identity peer;
    struct route route;
    struct graphene_client *client;
    LIST_HEAD(, outbound) calls;
    uint64_t used_ms;
    uint64_t alive_ms; /* when it last answered, or was started afresh */
};

struct dialer {
    struct event_base *base;
    struct graphene_identity *identity;
    LIST_HEAD(, link) links;
};

DEFINE_AUTO(const struct graphene_record, graphene_record_release)
DEFINE_AUTO(struct graphene_client, graphene_client_free)

struct dialer *dialer_new(struct event_base *base, struct graphene_identity *identity)
{
    struct dialer *dialer = NEW(struct dialer);

    dialer->base = base;
    dialer->identity = identity;
    return dialer;
}

static void finish(struct outbound *call, hermes_status status, struct hermes_bytes reply)
{
    hermes_buffer_free(&call->request);
    call->done(call, status, reply);
}

static void link_free(struct link *link)
{
    graphene_client_free(link->client);
    while (!LIST_EMPTY(&link->calls)) {
        struct outbound *call = LIST_FIRST(&link->calls);
        LIST_REMOVE(call, entry);
        finish(call, FAIL(HERMES_ERR_UNREACHABLE, "this node is stopping"), (struct hermes_bytes){0});
    }
    LIST_REMOVE(link, entry);
    free(link);
}

void dialer_free(struct dialer *dialer)
{
    if (!dialer)
        return;
    while (!LIST_EMPTY(&dialer->links))
        link_free(LIST_FIRST(&dialer->links));
    free(dialer);
}

static hermes_status client_new(struct graphene_client **out, const struct dialer *dialer, const struct identity *peer,
                                const struct route *route)
{
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    AUTO(graphene_client_free) struct graphene_client *client = NULL;

    TRY(graphene_record_from_raw(&record, "", peer->signing.bytes, peer->channel.bytes));
    struct graphene_client_options options = {
        .policy = GRAPHENE_POLICY_SODIUM,
        .identity = dialer->identity,
        .server = record,
        .addresses = route->addresses,
        .address_count = route->count,
        .single_link = true,
    };
    TRY(graphene_client_new_sodium(&client, &options));
    TRY(graphene_client_attach(client, dialer->base));
    *out = TAKE(client);
    return HERMES_OK;
}

static hermes_status link_for(struct link **out, struct dialer *dialer, const struct member *to)
{
    struct route route;

    TRY(resolver_route(&route, to));
    for (struct link *link = LIST_FIRST(&dialer->links); link; link = LIST_NEXT(link, entry)) {
        if (memcmp(&link->peer, &to->identity, sizeof link->peer) == 0 && route_equal(&link->route, &route)) {
            *out = link;
            return HERMES_OK;
        }
    }

    AUTO_FREE struct link *link = NEW(struct link);
    *link = (struct link){.peer = to->identity, .route = route};
    TRY(client_new(&link->client, dialer, &to->identity, &route));
    LIST_INSERT_HEAD(&dialer->links, link, entry);
    *out = TAKE(link);
    return HERMES_OK;
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct outbound *call = context;
    struct link *link = call->link;
    bool silent = response->status == HERMES_ERR_TIMEOUT && link->alive_ms <= call->sent_ms;

    LIST_REMOVE(call, entry);
    if (response->status == HERMES_OK || silent)
        link->alive_ms = hermes_now_ms();
    finish(call, response->status, response->payload);
    if (silent) /* a peer that lost power closes nothing, and TCP would take minutes to notice */
        graphene_client_reset(link->client);
}

static hermes_status start(struct dialer *dialer, struct outbound *call)
{
    TRY(hermes_buffer_status(&call->request));
    TRY(link_for(&call->link, dialer, &call->to));
    call->sent_ms = call->link->used_ms = hermes_now_ms();

    struct graphene_request request = {
        .payload = hermes_buffer_bytes(&call->request),
        .deadline_ms = call->deadline_ms,
        .idempotent = true,
        .borrowed = true,
        .done = on_response,
        .context = call,
    };
    TRY(graphene_client_send(call->link->client, &request, NULL));
    LIST_INSERT_HEAD(&call->link->calls, call, entry);
    return HERMES_OK;
}

void dialer_send(struct dialer *dialer, struct outbound *call)
{
    hermes_status status = start(dialer, call);

    if (status != HERMES_OK)
        finish(call, status, (struct hermes_bytes){0});
}

void dialer_sweep(struct dialer *dialer, uint64_t now_ms)
{
    struct link *next = NULL;

    for (struct link *link = LIST_FIRST(&dialer->links); link; link = next) {
        next = LIST_NEXT(link, entry);
        if (LIST_EMPTY(&link->calls) && link->used_ms + UNUSED_MS < now_ms)
            link_free(link);
    }
}
