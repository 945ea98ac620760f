#include <errno.h>

#include "event/loop.h"
#include "server/server.h"

struct connection {
    LIST_ENTRY(connection) entry;
    struct graphene_listener *listener;
    struct graphene_link *link;
    struct event *readable, *writable;
    int fd;
};

struct graphene_listener {
    struct event_base *base;
    struct graphene_server *server;
    struct hermes_address address;
    struct graphene_port port;
    int fd;
    struct event *readable, *pause, *timer;
    uint64_t timer_ms;
    LIST_HEAD(, connection) connections;
    uint8_t input[READ_SIZE];
};

DEFINE_AUTO(struct graphene_listener, graphene_listener_free)

static void follow_deadline(struct graphene_listener *listener)
{
    uint64_t deadline = graphene_server_deadline(listener->server);

    if (deadline < listener->timer_ms)
        graphene_timer_set(listener->timer, listener->timer_ms = deadline);
}

static EVENT_CALLBACK(on_timer)
{
    struct graphene_listener *listener = context;

    listener->timer_ms = HERMES_NEVER;
    graphene_server_tick(listener->server);
    follow_deadline(listener);
}

static void connection_free(struct connection *connection)
{
    graphene_link_free(connection->link);
    graphene_event_free(connection->readable);
    graphene_event_free(connection->writable);
    close(connection->fd);
    LIST_REMOVE(connection, entry);
    free(connection);
}

/* One write a turn, so that a fast reader cannot keep the loop to itself. False if the peer has gone. */
static bool flush(struct connection *connection)
{
    struct hermes_bytes output = graphene_link_output(connection->link);
    ssize_t sent = output.size > 0 ? send(connection->fd, output.data, output.size, MSG_NOSIGNAL) : 0;

    if (sent > 0)
        graphene_link_sent(connection->link, (size_t)sent);
    return sent >= 0 || graphene_socket_would_block(sent);
}

static bool fill(struct connection *connection)
{
    uint8_t *input = connection->listener->input;
    ssize_t size = recv(connection->fd, input, READ_SIZE, 0);

    if (size > 0)
        graphene_link_receive(connection->link, HERMES_BYTES(input, (size_t)size));
    return size > 0 || graphene_socket_would_block(size);
}

static EVENT_CALLBACK(on_connection)
{
    struct connection *connection = context;
    struct graphene_listener *listener = connection->listener;
    bool reads = (what & EV_READ) && graphene_link_wants_input(connection->link);

    if ((reads && !fill(connection)) || !flush(connection) || graphene_link_is_closed(connection->link)) {
        connection_free(connection);
    } else {
        event_del(connection->writable); /* which also takes back a wake that this turn has served */
        if (graphene_link_output(connection->link).size > 0)
            event_add(connection->writable, NULL);
        graphene_event_want(connection->readable, graphene_link_wants_input(connection->link));
    }
    follow_deadline(listener);
}

static void on_wake(void *context)
{
    event_active(((struct connection *)context)->writable, EV_WRITE, 0);
}

static void connection_new(struct graphene_listener *listener, int fd, const struct hermes_address *from)
{
    struct connection *connection = calloc(1, sizeof *connection);

    if (!connection) {
        close(fd);
        return;
    }
    connection->listener = listener;
    connection->fd = fd;
    connection->readable = event_new(listener->base, fd, EV_READ | EV_PERSIST, on_connection, connection);
    connection->writable = event_new(listener->base, fd, EV_WRITE, on_connection, connection);
    LIST_INSERT_HEAD(&listener->connections, connection, entry);
    if (!connection->readable || !connection->writable || event_add(connection->readable, NULL) != 0 ||
        graphene_link_new(&connection->link, listener->server, from, on_wake, connection) != HERMES_OK)
        connection_free(connection);
}

static EVENT_CALLBACK(on_pause_over)
{
    event_add(((struct graphene_listener *)context)->readable, NULL);
}

/* Takes no more in a turn than the server will shake hands with. The rest of a burst waits in the kernel's backlog. */
static EVENT_CALLBACK(on_connections)
{
    struct graphene_listener *listener = context;

    for (int i = 0; i < HANDSHAKES_PER_TICK; i++) {
        struct hermes_address from;
        int accepted = graphene_socket_accept(fd, &from);
        if (accepted >= 0) {
            connection_new(listener, accepted, &from);
            continue;
        }
        /* Only the first failure shows that somebody is waiting. */
        if (i == 0 && graphene_socket_is_exhausted(errno) && !graphene_server_shed(listener->server)) {
            event_del(listener->readable);
            graphene_timer_set(listener->pause, hermes_now_ms() + ACCEPT_PAUSE_MS);
        }
        break;
    }
    follow_deadline(listener);
}

static void send_datagram(void *context, const struct hermes_address *to, struct hermes_bytes datagram)
{
    graphene_socket_send(((struct graphene_listener *)context)->fd, to, datagram);
}

static EVENT_CALLBACK(on_datagrams)
{
    struct graphene_listener *listener = context;
    struct hermes_address from;
    ssize_t size;

    for (int i = 0; i < DATAGRAMS_PER_TURN && (size = graphene_socket_receive(fd, listener->input, &from)) >= 0; i++)
        graphene_server_receive_datagram(listener->server, &listener->port, &from,
                                         HERMES_BYTES(listener->input, (size_t)size));
    follow_deadline(listener);
}

static hermes_status listen_on(struct graphene_listener **out, struct event_base *base, struct graphene_server *server,
                               const struct hermes_address *address, int type, event_callback_fn on_readable)
{
    AUTO(graphene_listener_free) struct graphene_listener *listener = calloc(1, sizeof *listener);

    REQUIRE_MEMORY(listener);
    listener->base = base;
    listener->server = server;
    listener->address = *address;
    listener->timer_ms = HERMES_NEVER;
    listener->fd = -1;
    TRY(graphene_socket_bind(&listener->fd, type, &listener->address));
    listener->readable = event_new(base, listener->fd, EV_READ | EV_PERSIST, on_readable, listener);
    listener->pause = evtimer_new(base, on_pause_over, listener);
    listener->timer = evtimer_new(base, on_timer, listener);
    REQUIRE(listener->readable && listener->pause && listener->timer && event_add(listener->readable, NULL) == 0,
            HERMES_ERR_MEMORY, "out of memory");
    follow_deadline(listener);
    *out = TAKE(listener);
    return HERMES_OK;
}

hermes_status graphene_listen(struct graphene_listener **out, struct event_base *base, struct graphene_server *server,
                              const struct hermes_address *address)
{
    return listen_on(out, base, server, address, SOCK_STREAM, on_connections);
}

hermes_status graphene_listen_udp(struct graphene_listener **out, struct event_base *base,
                                  struct graphene_server *server, const struct hermes_address *address)
{
    REQUIRE(server->options.policy.level >= GRAPHENE_PROTECT, HERMES_ERR_INVALID,
            "UDP needs the level protect or encrypt");
    TRY(listen_on(out, base, server, address, SOCK_DGRAM, on_datagrams));
    (*out)->port = (struct graphene_port){send_datagram, *out};
    return HERMES_OK;
}

const struct hermes_address *graphene_listener_address(const struct graphene_listener *listener)
{
    return &listener->address;
}

void graphene_listener_free(struct graphene_listener *listener)
{
    if (!listener)
        return;
    for (struct connection *next = LIST_FIRST(&listener->connections), *connection; (connection = next);) {
        next = LIST_NEXT(connection, entry);
        graphene_link_close(connection->link);
        if (!server_is_forked(listener->server))
            flush(connection);
        connection_free(connection);
    }
    graphene_server_forget_port(listener->server, &listener->port);
    graphene_event_free(listener->readable);
    graphene_event_free(listener->pause);
    graphene_event_free(listener->timer);
    close_at_exit(&listener->fd);
    free(listener);
}
