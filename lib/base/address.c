#include <hermes/address.h>

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

DEFINE_AUTO(struct addrinfo, freeaddrinfo)

socklen_t hermes_address_size(const struct hermes_address *address)
{
    return address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
}

struct in6_addr hermes_address_host(const struct hermes_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return address->v6.sin6_addr;
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address->v4.sin_addr.s_addr}};
}

static void set_port(struct hermes_address *address, uint16_t port)
{
    if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
    else
        address->v4.sin_port = htons(port);
}

hermes_status hermes_address_split(const char *text, char host[HERMES_HOST_SIZE], uint16_t *port)
{
    bool bracketed = text[0] == '[';
    const char *start = text + bracketed;
    size_t length = strspn(start, bracketed ? "0123456789abcdefABCDEF:."
                                            : "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_");
    const char *separator = bracketed ? "]:" : ":";

    REQUIRE(length > 0 && length < HERMES_HOST_SIZE && strncmp(start + length, separator, strlen(separator)) == 0 &&
                !strchr(start + length + strlen(separator), ':'),
            HERMES_ERR_MALFORMED, "\"%s\" is not an address; write HOST:PORT, or [HOST]:PORT for IPv6", text);

    const char *digits = start + length + strlen(separator);
    unsigned long number = strtoul(digits, NULL, 10);
    REQUIRE(*digits && !digits[strspn(digits, "0123456789")] && number <= UINT16_MAX, HERMES_ERR_MALFORMED,
            "the port in \"%s\" is not a number up to 65535", text);
    memcpy(host, start, length);
    host[length] = '\0';
    *port = (uint16_t)number;
    return HERMES_OK;
}

hermes_status hermes_address_parse(const char *text, struct hermes_address *out)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;
    struct hermes_address address;

    TRY(hermes_address_split(text, host, &port));
    memset(&address, 0, sizeof address);
    if (inet_pton(AF_INET, host, &address.v4.sin_addr) == 1)
        address.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, host, &address.v6.sin6_addr) == 1)
        address.any.sa_family = AF_INET6;
    else
        return FAIL(HERMES_ERR_MALFORMED, "\"%s\" is not a numeric address", text);
    set_port(&address, port);
    *out = address;
    return HERMES_OK;
}

hermes_status hermes_address_resolve(const char *text, struct hermes_address *out, size_t capacity, size_t *count)
{
    char host[HERMES_HOST_SIZE];
    uint16_t port;
    AUTO(freeaddrinfo) struct addrinfo *found = NULL;

    TRY(hermes_address_split(text, host, &port));
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    REQUIRE(error == 0, HERMES_ERR_UNREACHABLE, "cannot resolve %s: %s", host, gai_strerror(error));

    *count = 0;
    for (const struct addrinfo *entry = found; entry && *count < capacity; entry = entry->ai_next) {
        memset(&out[*count], 0, sizeof *out);
        memcpy(&out[*count], entry->ai_addr, entry->ai_addrlen < sizeof *out ? entry->ai_addrlen : sizeof *out);
        set_port(&out[(*count)++], port);
    }
    return HERMES_OK;
}

const char *hermes_address_format(const struct hermes_address *address, char text[HERMES_ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN] = "";

    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(text, HERMES_ADDRESS_TEXT_SIZE, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(text, HERMES_ADDRESS_TEXT_SIZE, "%s:%u", host, ntohs(address->v4.sin_port));
    }
    return text;
}
