/* What an event loop needs in order to follow a client's socket. */
#pragma once

#include "common.h"

struct graphene_watcher {
    void (*update)(struct graphene_watcher *watcher); /* the descriptor, its events or the deadline may have changed */
    void (*closing)(struct graphene_watcher *watcher);
    void (*release)(struct graphene_watcher *watcher);
};

HERMES_MUST_USE hermes_status graphene_client_watch(struct graphene_client *client, struct graphene_watcher *watcher);
