/* The connections of a process: one for each route and credential, which carries the requests of all operations.
 * A transport does the I/O, and reports back through the events at the end of this file. */
#pragma once

#include <hermes/list.h>

#include "engine/health.h"

enum {
    LINKS_MAX = 256,    /* beyond those in use */
    REQUESTS_MAX = 256, /* on one link, with those that nobody waits for any more; as many as Graphene sends at once */
};

enum link_state {
    LINK_OPENING,
    LINK_OPEN,
    LINK_FAILED,   /* `status` and `problem` say why */
    LINK_DROPPED,  /* by us; a new one may do better */
    LINK_ANSWERED, /* a query, whose `reply` is there */
};

struct request {
    TAILQ_ENTRY(request) entry;
    struct link *link; /* NULL once it has ended */
    uint64_t number;
    bool *news; /* set when it ends; NULL if nobody waits for it any more */

    bool answered;
    hermes_status status; /* HERMES_OK, or HERMES_ERR_BUSY and no reply */
    struct hermes_buffer reply;
};

/* A query is a link too: it fetches a key's member list, without authentication, and then ends. */
struct link {
    TAILQ_ENTRY(link) entry;
    struct links *links;
    unsigned users;
    struct health *health;
    bool is_query;
    uint8_t subject[HASH_SIZE]; /* the client's channel key, or a query's key id */
    void *wire;                 /* the transport's */

    enum link_state state;
    hermes_status status;
    char problem[PROBLEM_SIZE];
    struct hermes_buffer reply;

    TAILQ_HEAD(, request) requests;
    unsigned request_count;
    uint64_t sent, newest_answered; /* numbers of requests */
    uint64_t dialled_us, opened_us, used_us;
    uint64_t owing_since_us; /* while it owes something: since when, or its last reply if that is later */
};

/* No function reports an event before it returns. */
struct transport {
    /* Leads to link_opened or link_failed. */
    hermes_status (*open)(struct transport *transport, struct link *link, const struct view *view,
                          const struct route *route);

    /* Leads to request_answered or link_failed. */
    hermes_status (*send)(struct transport *transport, struct request *request, struct hermes_bytes message);

    /* No event follows. */
    void (*close)(struct transport *transport, struct link *link);
};

struct links {
    struct transport *transport;
    TAILQ_HEAD(link_list, link) all; /* the last used first */
    size_t count;
    struct health_table health;
    uint64_t now_us; /* whoever drives them keeps it up to date */
    bool changed;    /* a link has changed its state; whoever drives them clears it */
};

void links_init(struct links *links, struct transport *transport);

/* Drops every link. What is known of the routes stays. */
void links_drop_all(struct links *links);

/* No link may be in use. */
void links_free(struct links *links);

/* Drops unused links that are old, silent or too many. */
void links_tidy(struct links *links);

/* The link that the process has, or a new one, which may have failed at once. NULL if memory has run out. */
struct link *link_get(struct links *links, const struct view *view, const struct route *route);
struct link *link_get_query(struct links *links, const struct view *view, const struct route *route);
void link_release(struct link *link); /* accepts NULL */

/* For a link that has gone silent. A firewall that has forgotten it has forgotten the route's idle links too. */
void link_drop(struct link *link);

bool link_is_live(const struct link *link);
bool link_owes_something(const struct link *link);

/* NULL if the link is not open. On one that is full, the request is answered at once with HERMES_ERR_BUSY. */
struct request *link_ask(struct link *link, struct hermes_bytes message, bool *news);

/* One that has not ended stays on its link, since its reply is a sign of life. Accepts NULL. */
void request_release(struct request *request);

/* When the node last answered a request that was ahead of this one. 0 if it has answered a later one. */
uint64_t request_moved_up_us(const struct request *request);

/* ---- Events ---- */

/* Its handshake has got a step further. A process that seldom signs reads it only now and then. */
void link_stirred(struct link *link);

/* A query brings a reply. */
void link_opened(struct link *link, struct hermes_bytes reply);

/* The thread's message gives the cause. */
void link_failed(struct link *link, hermes_status status);
void request_answered(struct request *request, hermes_status status, struct hermes_bytes reply);
