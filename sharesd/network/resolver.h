/* Members' addresses, for the event loop. Host names are looked up on another thread, and nobody waits for that. */
#pragma once

#include <cluster/addresses.h>

/* Where to dial a member, as far as is known now: its numeric addresses, and what its names stood for when last looked
 * up. While a name has no answer, the addresses that the admin's machine found stand in. */
HERMES_MUST_USE hermes_status resolver_route(struct address_set *out, const struct member *member);
