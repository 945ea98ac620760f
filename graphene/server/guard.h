/* What a server or front end knows of a source before it has authenticated: cookies, and its record of failures. */
#pragma once

#include "wire/frame.h"

enum {
    GUARD_SLOTS = 4096,
    COOKIE_HINT_SIZE = GRAPHENE_HEADER_SIZE + 1 + COOKIE_SIZE,
    ADDRESS_KEY_SIZE = 18
};

struct graphene_guard {
    uint8_t secret[GRAPHENE_KEY_SIZE];
    struct debt {
        uint64_t source;
        uint64_t paid_ms; /* when it will have been worked off */
    } debts[GUARD_SLOTS];
};

void graphene_guard_init(struct graphene_guard *guard);

/* Only handshakes that fail or never finish are charged, so a busy and honest host is never held back. */
void graphene_guard_charge(struct graphene_guard *guard, const struct hermes_address *source, uint64_t now_ms);
bool graphene_guard_allows(const struct graphene_guard *guard, const struct hermes_address *source, uint64_t now_ms);

/* Whether a PUB or RECON ends with the cookie of the address that it came from. */
bool graphene_guard_has_cookie(const struct graphene_guard *guard, const struct hermes_address *from,
                               const struct graphene_frame *frame, uint64_t now_ms);
void graphene_guard_write_cookie(const struct graphene_guard *guard, const struct hermes_address *to,
                                 struct hermes_buffer *out, uint64_t now_ms);

/* The host as an IPv6 address, and then the port. */
void graphene_address_key(uint8_t key[ADDRESS_KEY_SIZE], const struct hermes_address *address);
