/* What `graphene serve` can do with a request, and the tunnel's protocol, which docs/graphene-protocol.md defines. */
#pragma once

#include "program.h"
#include "shares.h"

enum tunnel_operation {
    TUNNEL_OPEN = 1,
    TUNNEL_WRITE = 2,
    TUNNEL_READ = 3,
    TUNNEL_FINISH = 4,
    TUNNEL_CLOSE = 5
};

enum {
    TUNNEL_VERSION = 1,
    TUNNEL_ID_SIZE = 16,
    TUNNEL_POLL_MS = 10 * SECOND_MS,
    TUNNEL_PATIENCE = 8, /* requests that may pass a waiting one, which holds back the window and the cache */
    TUNNEL_CACHE_LIMIT = 2 * TUNNEL_PATIENCE * READ_SIZE
};

/* Closes with a reset, so that the other program cannot take a broken stream for a whole one. */
static inline void close_broken(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

/* Gives each client a share of the sessions, and so of the descriptors. These are for the server's callbacks admit,
 * session_opened and ended, and use the session's data. */
HERMES_MUST_USE hermes_status seats_admit(struct shares *seats, const struct graphene_session *session);
void seats_take(struct shares *seats, struct graphene_session *session);
void seats_leave(struct graphene_session *session);

/* Runs a command for each request. */
struct runner;

HERMES_MUST_USE hermes_status runner_new(struct runner **out, struct event_base *base, const struct options *options);
void runner_handle(struct runner *runner, struct graphene_call *call, struct hermes_bytes payload);
void runner_free(struct runner *runner);

/* The far end of tunnels. */
struct forwarder;

HERMES_MUST_USE hermes_status forwarder_new(struct forwarder **out, struct event_base *base, const char *target);
void forwarder_handle(struct forwarder *forwarder, struct graphene_call *call, struct hermes_bytes payload);
void forwarder_free(struct forwarder *forwarder);
