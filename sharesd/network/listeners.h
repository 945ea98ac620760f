/* The sockets on which a node listens, which a reload can change. */
#pragma once

#include <hermes/graphene_event.h>

#include "config.h"

enum {
    ADDRESSES_PER_NAME = 4
};

/* Start from {0}. */
struct listeners {
    size_t count;
    struct graphene_listener *items[LISTEN_MAX * ADDRESSES_PER_NAME];
};

/* Listens where the configuration says. Addresses that stay keep their connections. A failure changes nothing. */
HERMES_MUST_USE hermes_status listeners_update(struct listeners *listeners, const struct config *config,
                                               struct event_base *base, struct graphene_server *server);
void listeners_close(struct listeners *listeners);
