/* The node's Graphene server: it passes each request to the signer or the control thread. It runs on the event loop. */
#pragma once

#include "control/control.h"
#include "network/session_limits.h"
#include "signing/signer.h"

/* Fill in the first three and leave the rest zero. */
struct service {
    const struct keyring *keyring;
    struct signer *signer;
    struct control *control;
    bool draining; /* set it to send new requests elsewhere */
    struct session_limits *limits;
    struct graphene_server *server;
};

HERMES_MUST_USE hermes_status service_open(struct service *service, struct event_base *base,
                                           struct graphene_identity *identity);

/* Call it once a second. */
void service_sweep(struct service *service);

/* Close its listeners first. */
void service_close(struct service *service);
