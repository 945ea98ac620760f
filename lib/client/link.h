/* A connection to a node, serving one operation at a time. It points to nothing of that operation's, so it can go back
 * to the pool at any moment. */
#pragma once

#include <client/survey.h>

#include "view.h"

enum {
    US_PER_MS = 1000,
    US_PER_S = 1000 * US_PER_MS,
};

enum link_state {
    LINK_IDLE,
    LINK_DIALING,
    LINK_ASKING,
    LINK_ENDED, /* the dial or the request is over, and `status` says how */
};

struct link {
    struct link *next; /* in the pool */
    struct route_id route;
    struct channel_key client;
    struct graphene_client *channel;
    enum link_state state;
    uint64_t ticket;
    uint64_t silent_since_us; /* since when the node has owed an answer; 0 if it owes none */
    uint64_t parked_us;

    hermes_status status;
    struct hermes_buffer reply;
    char problem[PROBLEM_SIZE];
};

/* Touches no socket. */
HERMES_MUST_USE hermes_status link_new(struct link **out, const struct view *view, const struct route *route);

/* Starts the query for the key's members, on a connection of its own. */
HERMES_MUST_USE hermes_status link_new_query(struct link **out, const struct view *view, const struct route *route);
void link_free(struct link *link); /* accepts NULL */

bool link_is_connected(const struct link *link);

/* Each leads to LINK_ENDED, at once if it cannot start. A connection that turns out to be dead is made again. */
void link_dial(struct link *link);
void link_ask(struct link *link, struct hermes_bytes request);

/* Gives up on a request, whose answer will be dropped. A dial goes on. */
void link_abandon(struct link *link);

/* Waits until something happens on a link, or until a time of hermes_now_us. Links may be NULL. `fds` is room for
 * `count` descriptors. `call` is for the wait hook, if there is one. */
HERMES_MUST_USE hermes_status links_wait(struct link *const *links, struct pollfd *fds, size_t count, uint64_t until_us,
                                         const struct client_hooks *hooks, struct client_call *call);
