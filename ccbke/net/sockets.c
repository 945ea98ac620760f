/* Streams over TCP. A bufferevent would spend several more system calls on each short message. */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include "net/network.h"

enum {
    SPARE_DESCRIPTORS = 16,
    READ_SIZE = 128 * 1024,
    CROWD = 32,
    GATHER_MS = 4,
    LONGEST_WAIT_MS = 60 * 1000
};

struct sockets {
    struct ccbke_network network;
    struct event_base *base, *own_base;
    struct event *alarm;
    uint64_t reads; /* in the latest wait */
    uint8_t input[READ_SIZE];
};

struct connection {
    struct ccbke_stream *stream;
    const char *place;
    int fd;
    int error; /* from sending; reported when the loop next runs */
    struct event *readable, *writable;
    struct evbuffer *unsent; /* NULL while the socket takes everything */
};

static struct sockets *sockets_of(const struct ccbke_stream *stream)
{
    return (struct sockets *)stream->network;
}

static void stop_writing(struct connection *connection)
{
    if (connection->writable)
        event_free(TAKE(connection->writable));
    if (connection->unsent)
        evbuffer_free(TAKE(connection->unsent));
}

static void connection_free(struct connection *connection)
{
    stop_writing(connection);
    if (connection->readable)
        event_free(connection->readable);
    if (connection->fd >= 0)
        close(connection->fd);
    free(connection);
}

DEFINE_AUTO(struct connection, connection_free)

static void hang_up(struct ccbke_stream *stream)
{
    connection_free(TAKE(stream->connection));
}

static void on_readable(int fd, short events, void *context)
{
    struct connection *connection = context;
    struct ccbke_stream *stream = connection->stream;
    struct sockets *sockets = sockets_of(stream);
    ssize_t size = recv(fd, sockets->input, sizeof sockets->input, 0);
    int error = connection->error ? connection->error : size < 0 ? errno : 0;

    (void)events;
    if (size > 0) {
        sockets->reads++;
        sockets->network.bytes_received += (size_t)size;
        stream->received(stream->owner, HERMES_BYTES(sockets->input, (size_t)size));
    } else if (error != EAGAIN && error != EINTR) {
        hermes_error_set("%s: %s", connection->place, error ? strerror(error) : "the connection was closed");
        hang_up(stream);
        stream->lost(stream->owner);
    }
}

static void break_down(struct connection *connection, int error)
{
    connection->error = error;
    stop_writing(connection);
    shutdown(connection->fd, SHUT_RDWR); /* makes it readable */
}

/* Returns how much the socket took. */
static size_t transmit(struct connection *connection, struct hermes_bytes bytes)
{
    ssize_t sent = send(connection->fd, bytes.data, bytes.size, MSG_NOSIGNAL);

    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        break_down(connection, errno);
    return sent < 0 ? 0 : (size_t)sent;
}

static void on_writable(int fd, short events, void *context)
{
    struct connection *connection = context;
    size_t size = evbuffer_get_contiguous_space(connection->unsent);
    size_t sent = transmit(connection, HERMES_BYTES(evbuffer_pullup(connection->unsent, (ssize_t)size), size));

    (void)fd, (void)events;
    if (sent > 0 && evbuffer_drain(connection->unsent, sent) == 0 && evbuffer_get_length(connection->unsent) == 0)
        stop_writing(connection);
}

static bool hold_back(struct connection *connection, struct hermes_bytes bytes)
{
    if (!connection->unsent) {
        connection->unsent = evbuffer_new();
        connection->writable = event_new(sockets_of(connection->stream)->base, connection->fd, EV_WRITE | EV_PERSIST,
                                         on_writable, connection);
        if (!connection->unsent || !connection->writable || event_add(connection->writable, NULL) != 0)
            return false;
    }
    return evbuffer_add(connection->unsent, bytes.data, bytes.size) == 0;
}

static size_t send_bytes(struct ccbke_stream *stream, struct hermes_bytes bytes)
{
    struct connection *connection = stream->connection;
    size_t sent = connection->unsent || connection->error ? 0 : transmit(connection, bytes);

    stream->network->bytes_sent += bytes.size;
    if (!connection->error && sent < bytes.size &&
        !hold_back(connection, HERMES_BYTES(bytes.data + sent, bytes.size - sent)))
        break_down(connection, ENOMEM);
    return connection->unsent ? evbuffer_get_length(connection->unsent) : 0;
}

static hermes_status dial(struct ccbke_network *network, struct ccbke_stream *stream, const struct ccbke_entry *to,
                          struct hermes_bytes first)
{
    REQUIRE(to->address.any.sa_family != AF_UNSPEC, HERMES_ERR_UNREACHABLE, "cannot resolve %s", to->place);

    AUTO(connection_free) struct connection *connection = calloc(1, sizeof *connection);
    REQUIRE_MEMORY(connection);
    connection->stream = stream;
    connection->place = to->place;
    connection->fd = socket(to->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    REQUIRE_ERRNO(connection->fd >= 0, "cannot open a socket");
    setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    REQUIRE(connect(connection->fd, &to->address.any, hermes_address_size(&to->address)) == 0 || errno == EINPROGRESS,
            HERMES_ERR_UNREACHABLE, "%s: %s", to->place, strerror(errno));
    connection->readable =
        event_new(sockets_of(stream)->base, connection->fd, EV_READ | EV_PERSIST, on_readable, connection);
    REQUIRE(connection->readable && event_add(connection->readable, NULL) == 0, HERMES_ERR_SYSTEM,
            "cannot watch a socket");

    network->connections++;
    stream->connection = TAKE(connection);
    send_bytes(stream, first);
    return HERMES_OK;
}

static void on_alarm(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
}

static hermes_status wait_for_events(struct ccbke_network *network, uint64_t ms)
{
    struct sockets *sockets = (struct sockets *)network;

    /* When many answers are due but only trickle in, waking for each would add a tenth to their cost. */
    uint64_t pause_ms = network->answers_due >= CROWD && sockets->reads < CROWD ? MIN(ms, GATHER_MS) : 0;
    long limit = (long)MIN(ms - pause_ms, LONGEST_WAIT_MS);
    if (pause_ms > 0)
        usleep((useconds_t)pause_ms * 1000);
    sockets->reads = 0;
    REQUIRE(event_add(sockets->alarm, &(struct timeval){limit / 1000, limit % 1000 * 1000}) == 0 &&
                event_base_loop(sockets->base, EVLOOP_ONCE) >= 0,
            HERMES_ERR_SYSTEM, "cannot run the event loop");
    event_del(sockets->alarm);
    return HERMES_OK;
}

static void sockets_free(struct ccbke_network *network)
{
    struct sockets *sockets = (struct sockets *)network;

    if (sockets->alarm)
        event_free(sockets->alarm);
    if (sockets->own_base)
        event_base_free(sockets->own_base);
    free(sockets);
}

hermes_status ccbke_sockets_new(struct ccbke_network **out, struct event_base *base, size_t connections)
{
    struct rlimit limit;

    REQUIRE_ERRNO(getrlimit(RLIMIT_NOFILE, &limit) == 0, "cannot read the limit on open files");
    REQUIRE(limit.rlim_cur >= connections + SPARE_DESCRIPTORS, HERMES_ERR_LIMIT,
            "%zu connections need %zu descriptors, but the limit is %ju; raise it (ulimit -n) or use relays",
            connections, connections + SPARE_DESCRIPTORS, (uintmax_t)limit.rlim_cur);

    struct sockets *sockets = calloc(1, sizeof *sockets);
    REQUIRE_MEMORY(sockets);
    sockets->network = (struct ccbke_network){dial, send_bytes, hang_up, wait_for_events, sockets_free};
    sockets->own_base = base ? NULL : event_base_new();
    sockets->base = base ? base : sockets->own_base;
    sockets->alarm = sockets->base ? evtimer_new(sockets->base, on_alarm, NULL) : NULL;
    if (!sockets->alarm) {
        sockets_free(&sockets->network);
        return FAIL(HERMES_ERR_SYSTEM, "cannot make an event loop");
    }
    *out = &sockets->network;
    return HERMES_OK;
}
