#include "provider/provider.h"

#include <event2/event.h>
#include <sys/eventfd.h>

#include <hermes/cli.h>
#include <hermes/graphene_event.h>

#include "common/threads.h"
#include "provider/reply.h"
#include "provider/service.h"

struct provider {
    struct service service;
    struct event_base *base;
    struct event *wake;
    struct graphene_server *server;
    struct graphene_listener *listener;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
};

static hermes_status admit(void *context, struct graphene_session *session)
{
    const struct roll_member *member;

    TRY(service_identify(context, graphene_session_dh_key(session), &member));
    graphene_session_keep(session);
    return HERMES_OK;
}

/* The roll is consulted for every request, so that a revocation bites at once. */
static void handle(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    const struct roll_member *member;
    hermes_status status = service_identify(context, graphene_session_dh_key(graphene_call_session(call)), &member);

    if (status == HERMES_OK)
        status = service_handle(context, member->keys.sign, payload, &call, &reply);
    if (call && status == HERMES_OK)
        reply_body(call, hermes_buffer_bytes(&reply));
    else if (call)
        reply_failure(call, status);
}

static void on_wake(evutil_socket_t fd, __attribute__((unused)) short events, void *context)
{
    struct provider *provider = context;

    eventfd_read(fd, &(eventfd_t){0});
    service_tend(&provider->service);
    if (provider->stopping)
        event_base_loopbreak(provider->base);
}

static void *serve(void *argument)
{
    struct provider *provider = argument;

    event_base_dispatch(provider->base);
    return NULL;
}

static hermes_status listen_for_members(struct provider *provider, const struct provider_options *options)
{
    const struct timeval tick = {.tv_usec = 250 * 1000};
    struct graphene_server_options server = {
        .policy = WIRE_POLICY,
        .identity = options->identity->channel,
        .admit_strangers = true, /* to Graphene; admit looks them up on the roll */
        .single_link = true,     /* so a member who has gone is noticed */
        .no_response_cache = true,
        .response_limit = WIRE_REPLY_LIMIT,
        .context = &provider->service,
        .admit = admit,
        .handle = handle,
    };

    provider->base = event_base_new();
    REQUIRE_MEMORY(provider->base);
    provider->wake = event_new(provider->base, provider->service.wake_fd, EV_READ | EV_PERSIST, on_wake, provider);
    REQUIRE(provider->wake && event_add(provider->wake, &tick) == 0, HERMES_ERR_SYSTEM, "cannot start the event loop");
    TRY(graphene_server_new(&provider->server, &server));
    return graphene_listen(&provider->listener, provider->base, provider->server, &options->address);
}

hermes_status provider_start(struct provider **out, const struct provider_options *options)
{
    AUTO(provider_stop) struct provider *provider = calloc(1, sizeof *provider);

    REQUIRE_MEMORY(provider);
    provider->service = (struct service){.options = options, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    REQUIRE_ERRNO(provider->service.wake_fd >= 0, "cannot make an eventfd");
    cli_raise_descriptor_limit(); /* a peer group needs one for each member */
    TRY(store_open(&provider->service.store, options->database, false));
    TRY(listen_for_members(provider, options));
    provider->started = pthread_create(&provider->thread, NULL, serve, provider) == 0;
    REQUIRE(provider->started, HERMES_ERR_SYSTEM, "cannot start a thread");
    *out = TAKE(provider);
    return HERMES_OK;
}

const struct hermes_address *provider_address(const struct provider *provider)
{
    return graphene_listener_address(provider->listener);
}

void provider_stop(struct provider *provider)
{
    if (provider->started) {
        provider->stopping = true;
        eventfd_write(provider->service.wake_fd, 1);
        pthread_join(provider->thread, NULL);
    }
    service_end_rounds(&provider->service);
    graphene_listener_free(provider->listener);
    graphene_server_free(provider->server);
    if (provider->wake)
        event_free(provider->wake);
    if (provider->base)
        event_base_free(provider->base);
    close_at_exit(&provider->service.wake_fd);
    database_close(provider->service.store);
    roll_free(&provider->service.roll);
    free(provider);
}
