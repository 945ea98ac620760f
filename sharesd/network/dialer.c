#include "network/dialer.h"

#include <string.h>

#include <dial/dial.h>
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
    struct address_set route;
    struct graphene_client *client;
    TAILQ_HEAD(, outbound) calls; /* the oldest first */
    uint64_t call_count;
    bool replaced; /* it only finishes its calls */
    uint64_t made_ms;
    uint64_t used_ms;
    uint64_t alive_ms; /* when it last answered, or was started afresh */
};

struct dialer {
    struct event_base *base;
    struct graphene_identity *identity;
    LIST_HEAD(, link) links;
};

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
    while (!TAILQ_EMPTY(&link->calls)) {
        struct outbound *call = TAILQ_FIRST(&link->calls);
        TAILQ_REMOVE(&link->calls, call, entry);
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
                                const struct address_set *route)
{
    AUTO(graphene_client_free) struct graphene_client *client = NULL;

    TRY(dial_node(&client, (struct dial){dialer->identity, peer, route->all, route->count}));
    TRY(graphene_client_attach(client, dialer->base));
    *out = TAKE(client);
    return HERMES_OK;
}

/* The channel's window runs from the oldest open call, so one that the peer keeps waiting would hold up all others. */
static bool can_take(const struct link *link, const struct outbound *call)
{
    const struct outbound *oldest = TAILQ_FIRST(&link->calls);
    bool jammed = call->may_wait && oldest && link->call_count - oldest->number >= GRAPHENE_WINDOW;

    return link->made_ms >= call->link_since_ms && !jammed;
}

static hermes_status link_for(struct link **out, struct dialer *dialer, const struct outbound *call)
{
    const struct member *to = &call->to;
    struct address_set route;

    TRY(resolver_route(&route, to));
    for (struct link *link = LIST_FIRST(&dialer->links); link; link = LIST_NEXT(link, entry)) {
        if (link->replaced || memcmp(&link->peer, &to->identity, sizeof link->peer) != 0 ||
            !address_set_equal(&link->route, &route))
            continue;
        link->replaced = !can_take(link, call);
        if (!link->replaced) {
            *out = link;
            return HERMES_OK;
        }
    }

    AUTO_FREE struct link *link = NEW(struct link);
    *link = (struct link){.peer = to->identity, .route = route, .made_ms = hermes_now_ms()};
    TAILQ_INIT(&link->calls);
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

    TAILQ_REMOVE(&link->calls, call, entry);
    if (response->status == HERMES_OK || silent)
        link->alive_ms = hermes_now_ms();
    finish(call, response->status, response->payload);
    if (link->replaced && TAILQ_EMPTY(&link->calls))
        link_free(link);
    else if (silent) /* a peer that lost power closes nothing, and TCP would take minutes to notice */
        graphene_client_reset(link->client);
}

static hermes_status start(struct dialer *dialer, struct outbound *call)
{
    TRY(hermes_buffer_status(&call->request));
    TRY(link_for(&call->link, dialer, call));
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
    call->number = call->link->call_count++;
    TAILQ_INSERT_TAIL(&call->link->calls, call, entry);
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
        if (TAILQ_EMPTY(&link->calls) && (link->replaced || link->used_ms + UNUSED_MS < now_ms))
            link_free(link);
    }
}
