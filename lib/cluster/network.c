#include "network.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    ADDRESS_BITS = 128,
    SUBNET_BITS = 64,
    V4_OFFSET = 12,
    V4_PREFIX = 8 * V4_OFFSET
};

static const uint8_t v4_mapped[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};
static const uint8_t v4_translated[V4_OFFSET] = {0x00, 0x64, 0xff, 0x9b}; /* RFC 6052 */

static void clear_host_bits(uint8_t address[16], unsigned prefix)
{
    for (unsigned bit = prefix; bit < ADDRESS_BITS; bit++)
        address[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
}

static bool covers(const struct network *network, const uint8_t address[16])
{
    uint8_t masked[16];

    memcpy(masked, address, sizeof masked);
    clear_host_bits(masked, network->prefix);
    return memcmp(masked, network->address, sizeof masked) == 0;
}

bool network_valid(const struct network *network)
{
    return network->prefix <= ADDRESS_BITS && covers(network, network->address);
}

bool network_contains(const struct network *network, const struct hermes_address *source)
{
    const struct in6_addr host = hermes_address_host(source);

    return covers(network, host.s6_addr);
}

struct network network_of_host(const uint8_t address[16])
{
    bool v4 = memcmp(address, v4_mapped, V4_OFFSET) == 0 || memcmp(address, v4_translated, V4_OFFSET) == 0;
    struct network network = {.prefix = v4 ? ADDRESS_BITS : SUBNET_BITS};

    memcpy(network.address, address, network.prefix / 8);
    if (v4)
        memcpy(network.address, v4_mapped, V4_OFFSET);
    return network;
}

hermes_status network_parse(struct network *out, const char *text)
{
    char host[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, "/");
    struct network network = {.prefix = ADDRESS_BITS};

    snprintf(host, sizeof host, "%.*s", (int)length, text);
    memcpy(network.address, v4_mapped, V4_OFFSET);
    bool v4 = inet_pton(AF_INET, host, network.address + V4_OFFSET) == 1;
    REQUIRE(length < sizeof host && (v4 || inet_pton(AF_INET6, host, network.address) == 1), HERMES_ERR_MALFORMED,
            "\"%s\" is not a network; write it like 192.0.2.7, 192.0.2.0/24 or 2001:db8::/32", text);

    if (text[length] == '/') {
        const char *digits = text + length + 1;
        unsigned long prefix = strtoul(digits, NULL, 10);
        unsigned most = v4 ? ADDRESS_BITS - V4_PREFIX : ADDRESS_BITS;
        REQUIRE(*digits && !digits[strspn(digits, "0123456789")] && prefix <= most, HERMES_ERR_MALFORMED,
                "the prefix length in \"%s\" is not a number up to %u", text, most);
        network.prefix = (uint8_t)(prefix + (v4 ? V4_PREFIX : 0));
    }

    /* 192.0.2.7/24 may mean the host or its network, and one of them grants more than was meant. */
    bool exact = network_valid(&network);
    char meant[HERMES_ADDRESS_TEXT_SIZE];
    clear_host_bits(network.address, network.prefix);
    REQUIRE(exact, HERMES_ERR_INVALID, "\"%s\" is ambiguous; write %s for the network or %s for the one host", text,
            network_format(&network, meant), host);
    *out = network;
    return HERMES_OK;
}

const char *network_format(const struct network *network, char text[HERMES_ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN] = "";
    bool v4 = network->prefix >= V4_PREFIX && memcmp(network->address, v4_mapped, V4_OFFSET) == 0;

    inet_ntop(v4 ? AF_INET : AF_INET6, network->address + (v4 ? V4_OFFSET : 0), host, sizeof host);
    snprintf(text, HERMES_ADDRESS_TEXT_SIZE, "%s/%d", host, network->prefix - (v4 ? V4_PREFIX : 0));
    return text;
}
