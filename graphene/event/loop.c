#include "event/loop.h"

#include <errno.h>
#include <netinet/tcp.h>

enum {
    BACKLOG = 65535, /* the kernel lowers it to its own limit */
    DATAGRAM_BUFFER_SIZE = 4 * 1024 * 1024
};

void graphene_event_free(struct event *event)
{
    if (event)
        event_free(event);
}

void graphene_timer_set(struct event *timer, uint64_t deadline_ms)
{
    int ms = hermes_ms_until(deadline_ms);

    if (deadline_ms == HERMES_NEVER)
        event_del(timer);
    else
        event_add(timer, &(struct timeval){ms / SECOND_MS, (suseconds_t)(ms % SECOND_MS) * SECOND_MS});
}

void graphene_event_want(struct event *event, bool wanted)
{
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

hermes_status graphene_socket_bind(int *out, int type, struct hermes_address *address)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];
    socklen_t size = hermes_address_size(address);
    AUTO_CLOSE int fd = socket(address->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    hermes_address_format(address, text);
    REQUIRE_ERRNO(fd >= 0, "cannot listen on %s", text);
    if (address->any.sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (type == SOCK_STREAM) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* connections inherit it */
    } else {
        set_option(fd, SOL_SOCKET, SO_RCVBUF, DATAGRAM_BUFFER_SIZE);
    }
    REQUIRE_ERRNO(bind(fd, &address->any, size) == 0 && (type != SOCK_STREAM || listen(fd, BACKLOG) == 0) &&
                      getsockname(fd, &address->any, &size) == 0,
                  "cannot listen on %s", text);
    *out = fd;
    fd = -1;
    return HERMES_OK;
}

int graphene_socket_dial(int type, const struct hermes_address *to)
{
    int fd = socket(to->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && type == SOCK_STREAM)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (fd < 0 || connect(fd, &to->any, hermes_address_size(to)) == 0 || errno == EINPROGRESS)
        return fd;
    close(fd);
    return -1;
}

int graphene_socket_accept(int listening, struct hermes_address *from)
{
    memset(from, 0, sizeof *from);
    return accept4(listening, &from->any, &(socklen_t){sizeof *from}, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool graphene_socket_is_exhausted(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM || error == EADDRNOTAVAIL;
}

bool graphene_socket_would_block(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

ssize_t graphene_socket_receive(int fd, uint8_t buffer[READ_SIZE], struct hermes_address *from)
{
    memset(from, 0, sizeof *from);
    return recvfrom(fd, buffer, READ_SIZE, 0, &from->any, &(socklen_t){sizeof *from});
}

/* A datagram that cannot be sent is as good as lost, and the client asks again. */
void graphene_socket_send(int fd, const struct hermes_address *to, struct hermes_bytes datagram)
{
    sendto(fd, datagram.data, datagram.size, MSG_NOSIGNAL, &to->any, hermes_address_size(to));
}
