#include "client/socket.h"
#include "event/loop.h"

struct attachment {
    struct graphene_watcher watcher;
    struct graphene_client *client;
    struct event *socket, *timer;
    struct pollfd watched;
};

static EVENT_CALLBACK(on_event)
{
    struct attachment *attachment = context;

    graphene_client_step(attachment->client, (short)((what & EV_READ ? POLLIN : 0) | (what & EV_WRITE ? POLLOUT : 0)));
}

static void stop_watching(struct graphene_watcher *watcher)
{
    struct attachment *attachment = (struct attachment *)watcher;

    event_del(attachment->socket);
    attachment->watched.fd = -1;
}

static void update(struct graphene_watcher *watcher)
{
    struct attachment *attachment = (struct attachment *)watcher;
    struct pollfd wanted = graphene_client_pollfd(attachment->client);

    graphene_timer_set(attachment->timer, graphene_client_deadline(attachment->client));
    if (wanted.fd < 0 || (wanted.fd == attachment->watched.fd && wanted.events == attachment->watched.events))
        return;
    event_del(attachment->socket);
    event_assign(attachment->socket, event_get_base(attachment->timer), wanted.fd,
                 (short)(EV_PERSIST | EV_READ | (wanted.events & POLLOUT ? EV_WRITE : 0)), on_event, attachment);
    event_add(attachment->socket, NULL);
    attachment->watched = wanted;
}

static void release(struct graphene_watcher *watcher)
{
    struct attachment *attachment = (struct attachment *)watcher;

    graphene_event_free(attachment->socket);
    graphene_event_free(attachment->timer);
    free(attachment);
}

hermes_status graphene_client_attach(struct graphene_client *client, struct event_base *base)
{
    struct attachment *attachment = malloc(sizeof *attachment);

    REQUIRE_MEMORY(attachment);
    *attachment = (struct attachment){.watcher = {update, stop_watching, release},
                                      .client = client,
                                      .socket = event_new(base, -1, 0, on_event, attachment),
                                      .timer = evtimer_new(base, on_event, attachment),
                                      .watched.fd = -1};

    hermes_status status = attachment->socket && attachment->timer ? graphene_client_watch(client, &attachment->watcher)
                                                                   : FAIL(HERMES_ERR_MEMORY, "out of memory");
    if (status != HERMES_OK)
        release(&attachment->watcher);
    return status;
}
