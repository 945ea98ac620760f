#include "server/guard.h"

#include <sodium.h>

enum {
    COOKIE_PERIOD_MS = 120 * SECOND_MS,
    FAILURE_COST_MS = 5,               /* 200 failures a second */
    CREDIT_MS = 512 * FAILURE_COST_MS, /* after a burst of 512 */
    IPV6_NETWORK_SIZE = 8,
};

void graphene_guard_init(struct graphene_guard *guard)
{
    randombytes_buf(guard->secret, sizeof guard->secret);
}

void graphene_address_key(uint8_t key[ADDRESS_KEY_SIZE], const struct hermes_address *address)
{
    struct in6_addr host = hermes_address_host(address);
    in_port_t port = address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port;

    memcpy(mempcpy(key, &host, sizeof host), &port, sizeof port);
}

/* An IPv6 host has a whole /64 to choose from. */
static uint64_t source_of(const struct graphene_guard *guard, const struct hermes_address *address)
{
    bool is_v6 = address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr);
    uint8_t key[ADDRESS_KEY_SIZE];
    uint64_t source;

    graphene_address_key(key, address);
    crypto_shorthash((uint8_t *)&source, key, is_v6 ? IPV6_NETWORK_SIZE : sizeof(struct in6_addr), guard->secret);
    return source;
}

/* Two sources that share a slot forgive each other's debt, and never inherit it. */
void graphene_guard_charge(struct graphene_guard *guard, const struct hermes_address *source, uint64_t now_ms)
{
    uint64_t name = source_of(guard, source);
    struct debt *debt = &guard->debts[name % GUARD_SLOTS];
    uint64_t paid_ms = debt->source == name ? MAX(debt->paid_ms, now_ms) : now_ms;

    *debt = (struct debt){name, MIN(paid_ms + FAILURE_COST_MS, now_ms + CREDIT_MS + FAILURE_COST_MS)};
}

bool graphene_guard_allows(const struct graphene_guard *guard, const struct hermes_address *source, uint64_t now_ms)
{
    uint64_t name = source_of(guard, source);
    const struct debt *debt = &guard->debts[name % GUARD_SLOTS];

    return debt->source != name || debt->paid_ms <= now_ms + CREDIT_MS;
}

static void bake(uint8_t cookie[COOKIE_SIZE], const struct graphene_guard *guard, const struct hermes_address *address,
                 uint64_t period)
{
    uint8_t key[ADDRESS_KEY_SIZE];

    graphene_address_key(key, address);
    graphene_prf(cookie, COOKIE_SIZE, ARRAY_BYTES(guard->secret), "cookie",
                 GRAPHENE_PARTS(HERMES_BYTES(&period, sizeof period), ARRAY_BYTES(key)));
}

bool graphene_guard_has_cookie(const struct graphene_guard *guard, const struct hermes_address *from,
                               const struct graphene_frame *frame, uint64_t now_ms)
{
    uint8_t cookie[COOKIE_SIZE];

    for (uint64_t age = 0; age < 2 && frame->body.size >= COOKIE_SIZE; age++) {
        bake(cookie, guard, from, now_ms / COOKIE_PERIOD_MS - age);
        if (sodium_memcmp(cookie, frame->body.data + frame->body.size - COOKIE_SIZE, sizeof cookie) == 0)
            return true;
    }
    return false;
}

void graphene_guard_write_cookie(const struct graphene_guard *guard, const struct hermes_address *to,
                                 struct hermes_buffer *out, uint64_t now_ms)
{
    uint8_t body[1 + COOKIE_SIZE] = {GRAPHENE_HINT_COOKIE};

    bake(body + 1, guard, to, now_ms / COOKIE_PERIOD_MS);
    graphene_frame_write(out, FRAME_ERR_HINT, GRAPHENE_PARTS(ARRAY_BYTES(body)));
}
