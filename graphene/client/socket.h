/* What an event loop, or the blocking call, needs in order to follow a client. */
#pragma once

#include "common.h"

struct graphene_watcher {
    void (*update)(struct graphene_watcher *watcher); /* the descriptor, its events or the deadline may have changed */
    void (*closing)(struct graphene_watcher *watcher);
    void (*release)(struct graphene_watcher *watcher);
};

struct graphene_channel *graphene_client_channel(struct graphene_client *client);
HERMES_MUST_USE hermes_status graphene_client_watch(struct graphene_client *client, struct graphene_watcher *watcher);
