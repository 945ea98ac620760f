/* Members' addresses, for the event loop. Host names are looked up on another thread, and nobody waits for that. */
#pragma once

#include <cluster/objects.h>

enum {
    ROUTE_LIMIT = 16
};

struct route {
    size_t count;
    struct hermes_address addresses[ROUTE_LIMIT];
};

/* The order of the addresses does not count, since name servers shuffle them. */
bool route_equal(const struct route *a, const struct route *b);

/* Where to dial a member, as far as is known now: its numeric addresses, and what its names stood for when last looked
 * up. While a name has no answer, the addresses that the admin's machine found stand in. */
HERMES_MUST_USE hermes_status resolver_route(struct route *out, const struct member *member);
