/* Socket addresses written HOST:PORT, with an IPv6 host in brackets. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>

#include <hermes/status.h>

HERMES_BEGIN_API

enum {
    HERMES_ADDRESS_TEXT_SIZE = 80,
    HERMES_HOST_SIZE = 256
};

struct hermes_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

socklen_t hermes_address_size(const struct hermes_address *address);

/* The host alone, with IPv4 as ::ffff:a.b.c.d. */
struct in6_addr hermes_address_host(const struct hermes_address *address);

/* Checks the form, and takes it apart. */
HERMES_MUST_USE hermes_status hermes_address_split(const char *text, char host[HERMES_HOST_SIZE], uint16_t *port);

/* Numeric hosts only. Touches no file and no resolver, so it works in a chroot. */
HERMES_MUST_USE hermes_status hermes_address_parse(const char *text, struct hermes_address *out);

/* Also host names, so it may block. Yields at least one address and at most capacity. */
HERMES_MUST_USE hermes_status hermes_address_resolve(const char *text, struct hermes_address *out, size_t capacity,
                                                     size_t *count);

/* Returns text. */
const char *hermes_address_format(const struct hermes_address *address, char text[HERMES_ADDRESS_TEXT_SIZE]);

HERMES_END_API
