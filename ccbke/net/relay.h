/* A relay on any network. */
#pragma once

#include "net/network.h"

struct ccbke_relay {
    struct graphene_directory *nobody;
    struct graphene_server *server; /* accepts the controllers' links, and limits floods; it admits no session */
    struct graphene_listener *listener;
    struct ccbke_network *network;
    const struct ccbke_roster *children;
    size_t streams;
};

/* It has no listener. It takes the network, even if this fails. */
HERMES_MUST_USE hermes_status ccbke_relay_on(struct ccbke_relay **out, struct ccbke_network *network,
                                             const struct ccbke_roster *children, const struct graphene_clock *clock);
