#include "link.h"

#include <errno.h>
#include <stdio.h>

#include <hermes/clock.h>
#include <hermes/flow.h>
#include <hermes/graphene_client.h>
#include <threshold/messages.h>

enum {
    FRAME_LIMIT = 8 * KEY_MAX_SIZE, /* ample for an operation or a partial, and all that a node can make us hold */
    NS_PER_US = 1000,
};

DEFINE_AUTO(struct link, link_free)

static hermes_status create(struct link **out, const struct view *view, const struct route *route,
                            struct graphene_client_options options)
{
    AUTO(link_free) struct link *link = calloc(1, sizeof *link);

    REQUIRE_MEMORY(link);
    link->route = route->id;
    link->client = view->client;
    options.policy = GRAPHENE_POLICY_SODIUM;
    options.addresses = &route->id.address;
    options.address_count = 1;
    options.dial_timeout_ms = DEADLINE_MAX_MS; /* the operation decides when to try another address */
    TRY(graphene_client_new(&link->channel, &options));
    *out = TAKE(link);
    return HERMES_OK;
}

hermes_status link_new(struct link **out, const struct view *view, const struct route *route)
{
    struct graphene_client_options options = {
        .identity = view->identity,
        .server = view->nodes[route->node].record,
        .single_link = true,
        .frame_limit = FRAME_LIMIT,
    };

    return create(out, view, route, options);
}

hermes_status link_new_query(struct link **out, const struct view *view, const struct route *route)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    members_request_write(&request, &view->membership.roster->key_id);
    TRY(hermes_buffer_status(&request));
    TRY(create(out, view, route, (struct graphene_client_options){.plain_query = true}));
    link_ask(*out, hermes_buffer_bytes(&request));
    return HERMES_OK;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    graphene_client_free(link->channel);
    hermes_buffer_free(&link->reply);
    free(link);
}

bool link_is_connected(const struct link *link)
{
    return graphene_client_is_connected(link->channel);
}

static void end(struct link *link, hermes_status status)
{
    link->state = LINK_ENDED;
    link->status = status;
    link->silent_since_us = 0;
    if (status != HERMES_OK)
        snprintf(link->problem, sizeof link->problem, "%s", hermes_error_message());
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct link *link = context;

    hermes_buffer_truncate(&link->reply, 0);
    if (response->status == HERMES_OK)
        hermes_write(&link->reply, response->payload.data, response->payload.size);
    end(link, response->status == HERMES_OK ? hermes_buffer_status(&link->reply) : response->status);
}

static void start(struct link *link, enum link_state state, struct hermes_bytes payload)
{
    struct graphene_request request = {
        .payload = payload,
        .deadline_ms = HERMES_NEVER,
        .idempotent = true,
        .connect_only = state == LINK_DIALING,
        .done = on_response,
        .context = link,
    };

    link->state = state;
    if (link->silent_since_us == 0)
        link->silent_since_us = hermes_now_us();
    hermes_status status = graphene_client_send(link->channel, &request, &link->ticket);
    if (status != HERMES_OK)
        end(link, status);
}

void link_dial(struct link *link)
{
    if (link->state != LINK_DIALING)
        start(link, LINK_DIALING, (struct hermes_bytes){0});
}

void link_ask(struct link *link, struct hermes_bytes request)
{
    start(link, LINK_ASKING, request);
}

void link_abandon(struct link *link)
{
    if (link->state == LINK_ASKING)
        graphene_client_cancel(link->channel, link->ticket);
    if (link->state != LINK_DIALING)
        link->state = LINK_IDLE;
}

static bool is_waiting(const struct link *link)
{
    return link && (link->state == LINK_DIALING || link->state == LINK_ASKING);
}

static uint64_t due_us(const struct link *link)
{
    if (link && link->state == LINK_ENDED)
        return 0;

    uint64_t due_ms = is_waiting(link) ? graphene_client_deadline(link->channel) : HERMES_NEVER;
    return due_ms == HERMES_NEVER ? HERMES_NEVER : due_ms * US_PER_MS;
}

static hermes_status wait_for(struct pollfd *fds, size_t count, uint64_t until_us, const struct client_hooks *hooks,
                              struct client_call *call)
{
    uint64_t now_us = hermes_now_us();
    uint64_t timeout_us = until_us > now_us ? until_us - now_us : 0;

    if (timeout_us > 0 && hooks && hooks->wait) {
        TRY(hooks->wait(hooks->context, call, fds, count, timeout_us));
        timeout_us = 0;
    }

    struct timespec timeout = {(time_t)(timeout_us / US_PER_S), (long)(timeout_us % US_PER_S) * NS_PER_US};
    REQUIRE_ERRNO(ppoll(fds, count, &timeout, NULL) >= 0 || errno == EINTR, "cannot wait for the nodes");
    return HERMES_OK;
}

hermes_status links_wait(struct link *const *links, struct pollfd *fds, size_t count, uint64_t until_us,
                         const struct client_hooks *hooks, struct client_call *call)
{
    size_t waiting = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t due = due_us(links[i]);

        until_us = due < until_us ? due : until_us;
        if (is_waiting(links[i]))
            fds[waiting++] = graphene_client_pollfd(links[i]->channel);
    }
    TRY(wait_for(fds, waiting, until_us, hooks, call));

    uint64_t now_us = hermes_now_us();
    const struct pollfd *fd = fds;
    for (size_t i = 0; i < count; i++) {
        if (!is_waiting(links[i]))
            continue;
        if (fd->revents != 0 || due_us(links[i]) <= now_us)
            graphene_client_step(links[i]->channel, fd->revents);
        fd++;
    }
    return HERMES_OK;
}
