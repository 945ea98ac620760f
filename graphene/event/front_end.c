#include "event/front_end.h"

#include "crypto/libraries.h"

enum {
    MAX_CONNECTIONS = 16384,
    DEAD_MS = 2 * SECOND_MS
};

DEFINE_AUTO(struct graphene_front_end, graphene_front_end_free)

static bool is_alive(const struct instance *instance)
{
    return instance->dead_until_ms <= hermes_now_ms();
}

void graphene_instance_mark_dead(struct instance *instance)
{
    instance->dead_until_ms = hermes_now_ms() + DEAD_MS;
}

struct instance *graphene_front_end_next(struct graphene_front_end *front_end)
{
    for (size_t passed = 0;; passed++) {
        struct instance *instance = &front_end->instances[front_end->turn++ % front_end->instance_count];
        if (is_alive(instance) || passed == front_end->instance_count)
            return instance;
    }
}

struct instance *graphene_front_end_home(struct graphene_front_end *front_end, const uint8_t sid[GRAPHENE_SID_SIZE])
{
    size_t number = graphene_sid_instance(sid);

    return number < front_end->instance_count ? &front_end->instances[number] : NULL;
}

static EVENT_CALLBACK(on_pause_over)
{
    event_add(((struct graphene_front_end *)context)->streams, NULL);
}

static hermes_status open_socket(struct graphene_front_end *front_end, int type, int *fd, struct event **event,
                                 event_callback_fn callback)
{
    TRY(graphene_socket_bind(fd, type, &front_end->address));
    *event = event_new(front_end->base, *fd, EV_READ | EV_PERSIST, callback, front_end);
    REQUIRE(*event && event_add(*event, NULL) == 0, HERMES_ERR_MEMORY, "out of memory");
    return HERMES_OK;
}

hermes_status graphene_front_end_new(struct graphene_front_end **out, struct event_base *base,
                                     const struct graphene_front_end_options *options)
{
    size_t count = options->instance_count;

    REQUIRE(count > 0 && count <= UINT16_MAX + 1, HERMES_ERR_INVALID, "a front end has 1 to 65,536 instances");
    TRY(graphene_start_sodium());
    AUTO(graphene_front_end_free)
    struct graphene_front_end *front_end = calloc(1, sizeof *front_end + count * sizeof *front_end->instances);
    REQUIRE_MEMORY(front_end);

    front_end->base = base;
    front_end->address = options->address;
    front_end->stream_fd = front_end->datagram_fd = -1;
    front_end->max_connections = options->max_connections ? options->max_connections : MAX_CONNECTIONS;
    front_end->instance_count = count;
    for (size_t i = 0; i < count; i++)
        front_end->instances[i].address = options->instances[i];
    TAILQ_INIT(&front_end->greeting);
    TAILQ_INIT(&front_end->open);
    TAILQ_INIT(&front_end->greeting_flows);
    TAILQ_INIT(&front_end->open_flows);
    graphene_guard_init(&front_end->guard);

    front_end->pause = evtimer_new(base, on_pause_over, front_end);
    REQUIRE_MEMORY(front_end->pause);
    TRY(open_socket(front_end, SOCK_STREAM, &front_end->stream_fd, &front_end->streams, graphene_relays_accept));
    if (options->udp)
        TRY(open_socket(front_end, SOCK_DGRAM, &front_end->datagram_fd, &front_end->datagrams, graphene_flows_receive));
    *out = TAKE(front_end);
    return HERMES_OK;
}

const struct hermes_address *graphene_front_end_address(const struct graphene_front_end *front_end)
{
    return &front_end->address;
}

void graphene_front_end_free(struct graphene_front_end *front_end)
{
    if (!front_end)
        return;
    graphene_relays_free(front_end);
    graphene_flows_free(front_end);
    graphene_event_free(front_end->streams);
    graphene_event_free(front_end->datagrams);
    graphene_event_free(front_end->pause);
    close_at_exit(&front_end->stream_fd);
    close_at_exit(&front_end->datagram_fd);
    free(front_end);
}
