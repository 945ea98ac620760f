/* The nodes of a benchmark. They run in a child process, so that only the controller's CPU time is counted. */
#pragma once

#include <event2/event.h>

#include <hermes/ccbke.h>

#include "measure.h"

struct fleet_node {
    const struct graphene_record *record;
    struct hermes_address address, tls_address;
};

/* Each side has pinned the other's records. */
struct fleet {
    struct ccbke_credentials controller;
    struct ccbke_roster *roster;
    struct fleet_node *nodes;
    size_t count;
    struct event_base *base;
    pid_t child;
};

void fleet_start(struct fleet *fleet, struct graphene_policy policy, size_t count);
void fleet_stop(struct fleet *fleet);

/* Runs the loop until its callbacks have counted down to zero. It lets answers gather, as CCBKE's loop does. */
void fleet_wait(const struct fleet *fleet, const size_t *unfinished);

/* ---- tls.c: the same nodes as TLS 1.3 servers. ---- */

void tls_prepare(void);
void tls_listen(struct event_base *base, struct hermes_address *address);

/* Shakes hands with every node at once. The connections stay open until tls_hang_up. */
void tls_connect_all(const struct fleet *fleet);
void tls_hang_up(const struct fleet *fleet);
