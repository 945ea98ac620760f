/* graphene_client: the channel on a socket. */
#include "client/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "client/channel.h"

enum {
    DIAL_TIMEOUT_MS = 1000,
    READ_SIZE = 64 * 1024,
    READS_PER_STEP = 64
};

struct graphene_client {
    struct graphene_channel *channel; /* NULL once a callback has freed the client */
    struct graphene_watcher *watcher;
    uint8_t *input;
    int fd;
    ino_t inode;
    bool dialing, answered, stepping;

    uint64_t dial_due_ms;
    size_t refusals, timeouts; /* since the last connection */
    size_t current, address_count;
    struct hermes_address addresses[];
};

DEFINE_AUTO(struct graphene_client, graphene_client_free)

static bool is_udp(const struct graphene_client *client)
{
    return client->channel->options.udp;
}

/* Zero for anything but a socket. */
static ino_t socket_inode(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void close_socket(struct graphene_client *client)
{
    if (client->fd < 0)
        return;
    if (client->watcher)
        client->watcher->closing(client->watcher);
    close(client->fd);
    client->fd = -1;
    client->dialing = false;
}

static void next_address(struct graphene_client *client)
{
    client->current = (client->current + 1) % MAX(client->address_count, 1);
}

static void hang_up(struct graphene_client *client, const char *cause)
{
    if (!client->answered)
        next_address(client);
    close_socket(client);
    graphene_channel_link_down(client->channel, cause);
}

static void notice_fork(struct graphene_client *client)
{
    if (!graphene_channel_notice_fork(client->channel))
        return;
    client->watcher = NULL;                        /* its events are in the parent's epoll set */
    if (socket_inode(client->fd) != client->inode) /* a host that daemonises may have reused the number */
        client->fd = -1;
    client->dialing = false;
    close_socket(client);
    graphene_channel_link_down(client->channel, NULL);
}

/* A program that daemonises closes every descriptor, and may then give the number to a file of its own. */
static void notice_loss(struct graphene_client *client)
{
    notice_fork(client);
    if (client->fd < 0 || socket_inode(client->fd) == client->inode)
        return;
    if (client->watcher)
        client->watcher->closing(client->watcher);
    client->fd = -1;
    client->dialing = false;
    graphene_channel_link_down(client->channel, "this program closed the connection's descriptor");
}

static const char *explain(const struct graphene_client *client, const char *what)
{
    char text[HERMES_ADDRESS_TEXT_SIZE] = "the server";

    if (client->address_count > 0)
        hermes_address_format(&client->addresses[client->current], text);
    if (errno != 0)
        hermes_error_set_errno("%s %s", what, text);
    else
        hermes_error_set("%s %s", what, text);
    return hermes_error_message();
}

static void connected(struct graphene_client *client)
{
    client->dialing = false;
    client->refusals = client->timeouts = 0;
    graphene_channel_link_up(client->channel);
}

static void refused(struct graphene_client *client)
{
    const char *cause = explain(client, "cannot connect to");

    close_socket(client);
    next_address(client);
    if (++client->refusals < client->address_count)
        return;
    client->refusals = 0;
    graphene_channel_link_down(client->channel, cause);
}

/* Starts a connection, or asks how it is getting on. */
static void try_connect(struct graphene_client *client)
{
    const struct hermes_address *address = &client->addresses[client->current];

    if (connect(client->fd, &address->any, hermes_address_size(address)) == 0 || errno == EISCONN)
        connected(client);
    else if (errno != EINPROGRESS && errno != EALREADY && errno != EINTR)
        refused(client);
}

/* The only address is given as long as the requests last, and several are given longer in each round. */
static void dial(struct graphene_client *client)
{
    size_t count = client->address_count;

    if (count == 0) {
        graphene_channel_link_down(client->channel, "the client has no address to dial");
        return;
    }
    client->fd = socket(client->addresses[client->current].any.sa_family,
                        (is_udp(client) ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (client->fd < 0) {
        refused(client);
        return;
    }
    client->inode = socket_inode(client->fd);
    if (!is_udp(client))
        setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    uint64_t patience = client->channel->options.dial_timeout_ms * (1 + client->timeouts / count);
    client->dial_due_ms = count > 1 ? channel_now(client->channel) + patience : HERMES_NEVER;
    client->dialing = true;
    client->answered = false;
    try_connect(client);
}

/* A stream's error is left for reading to find, since the server's reason may be waiting before it. */
static void flush(struct graphene_client *client)
{
    struct hermes_bytes output;

    while (client->fd >= 0 && (output = graphene_channel_output(client->channel)).size > 0) {
        ssize_t sent = send(client->fd, output.data, output.size, MSG_NOSIGNAL);
        if (sent >= 0)
            graphene_channel_sent(client->channel, (size_t)sent);
        else if (is_udp(client) && errno != EAGAIN && errno != EINTR)
            hang_up(client, explain(client, "cannot send to"));
        else
            return;
    }
}

/* Brings the socket into line with what the channel wants. A step does so once, at its end. */
static void settle(struct graphene_client *client)
{
    if (client->stepping)
        return;
    for (flush(client); graphene_channel_wants_link(client->channel) != (client->fd >= 0); flush(client)) {
        if (client->fd >= 0)
            hang_up(client, NULL);
        else
            dial(client);
    }
    if (client->watcher)
        client->watcher->update(client->watcher);
}

static void read_socket(struct graphene_client *client)
{
    for (int i = 0; i < READS_PER_STEP; i++) {
        errno = 0;
        ssize_t size = recv(client->fd, client->input, READ_SIZE, 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size < 0 || (size == 0 && !is_udp(client))) {
            hang_up(client, explain(client, is_udp(client) ? "cannot reach" : "lost the connection to"));
            return;
        }
        graphene_channel_receive(client->channel, HERMES_BYTES(client->input, (size_t)size));
        if (!client->channel || client->fd < 0)
            return;
        client->answered |= client->channel->session.peer || client->channel->state == LINK_OPEN;
        if (!graphene_channel_wants_link(client->channel) || (size < READ_SIZE && !is_udp(client)))
            return;
    }
}

static hermes_status client_new(struct graphene_client **out, const struct graphene_client_options *options,
                                hermes_status (*channel_new)(struct graphene_channel **,
                                                             const struct graphene_client_options *))
{
    size_t addresses_size = options->address_count * sizeof *options->addresses;
    AUTO(graphene_client_free) struct graphene_client *client = calloc(1, sizeof *client + addresses_size);

    REQUIRE_MEMORY(client);
    client->fd = -1;
    client->address_count = options->address_count;
    if (addresses_size > 0)
        memcpy(client->addresses, options->addresses, addresses_size);
    client->input = malloc(READ_SIZE);
    REQUIRE_MEMORY(client->input);
    TRY(channel_new(&client->channel, options));
    OR_DEFAULT(client->channel->options.dial_timeout_ms, DIAL_TIMEOUT_MS);
    *out = TAKE(client);
    return HERMES_OK;
}

hermes_status graphene_client_new(struct graphene_client **out, const struct graphene_client_options *options)
{
    return client_new(out, options, graphene_channel_new);
}

hermes_status graphene_client_new_sodium(struct graphene_client **out, const struct graphene_client_options *options)
{
    return client_new(out, options, graphene_channel_new_sodium);
}

void graphene_client_free(struct graphene_client *client)
{
    if (!client)
        return;
    if (client->channel)
        notice_loss(client);
    close_socket(client);
    if (client->watcher)
        client->watcher->release(client->watcher);
    client->watcher = NULL;
    graphene_channel_free(TAKE(client->channel));
    if (client->stepping)
        return;
    free(client->input);
    free(client);
}

struct graphene_channel *graphene_client_channel(struct graphene_client *client)
{
    return client->channel;
}

hermes_status graphene_client_watch(struct graphene_client *client, struct graphene_watcher *watcher)
{
    notice_loss(client);
    REQUIRE(!client->watcher, HERMES_ERR_INVALID, "the client is already attached to a loop");
    client->watcher = watcher;
    settle(client);
    return HERMES_OK;
}

/* Nobody polls an idle client, so its link may have ended unseen. A request that cannot be repeated looks first. */
static void catch_up(struct graphene_client *client)
{
    bool idle = !channel_has_requests(client->channel) && TAILQ_EMPTY(&client->channel->ended);

    if (!idle || client->stepping || client->fd < 0 || client->dialing)
        return;
    read_socket(client);
    settle(client);
}

hermes_status graphene_client_send(struct graphene_client *client, const struct graphene_request *request,
                                   uint64_t *ticket)
{
    notice_loss(client);
    if (!request->idempotent)
        catch_up(client);
    TRY(graphene_channel_send(client->channel, request, ticket));
    settle(client);
    return HERMES_OK;
}

void graphene_client_cancel(struct graphene_client *client, uint64_t ticket)
{
    notice_loss(client);
    graphene_channel_cancel(client->channel, ticket);
    settle(client);
}

void graphene_client_reset(struct graphene_client *client)
{
    notice_loss(client);
    graphene_channel_reset(client->channel);
    settle(client);
}

struct pollfd graphene_client_pollfd(struct graphene_client *client)
{
    notice_loss(client);
    bool writing = client->dialing || graphene_channel_output(client->channel).size > 0;
    return (struct pollfd){.fd = client->fd, .events = writing ? POLLIN | POLLOUT : POLLIN};
}

uint64_t graphene_client_deadline(struct graphene_client *client)
{
    notice_fork(client);
    if (client->fd < 0 && graphene_channel_wants_link(client->channel)) /* its socket was taken away */
        return 0;
    return MIN(graphene_channel_deadline(client->channel), client->dialing ? client->dial_due_ms : HERMES_NEVER);
}

bool graphene_client_is_connected(struct graphene_client *client)
{
    notice_fork(client);
    return graphene_channel_is_ready(client->channel);
}

static void continue_dialing(struct graphene_client *client)
{
    try_connect(client);
    if (!client->dialing || channel_now(client->channel) < client->dial_due_ms)
        return;
    close_socket(client);
    next_address(client);
    client->timeouts++;
    client->refusals = 0;
}

void graphene_client_step(struct graphene_client *client, short revents)
{
    notice_loss(client);
    client->stepping = true;
    if (client->dialing)
        continue_dialing(client);
    else if (client->fd >= 0 && revents != POLLOUT)
        read_socket(client);
    if (client->channel)
        graphene_channel_tick(client->channel);
    client->stepping = false;
    if (client->channel)
        settle(client);
    else
        graphene_client_free(client);
}
