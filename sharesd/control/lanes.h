/* Requests that wait for the control thread, in bounded lanes that take turns. Each admin and each node has a lane of
 * its own, the clients share one and the guests another. So neither a stolen credential nor a node in an attacker's
 * hands can keep out the change that ends it. It has no lock. */
#pragma once

#include "keyring.h"
#include "mailbox.h"

struct lane;

struct lanes {
    TAILQ_HEAD(, lane) open; /* those with requests that are not yet released; the next to be served first */
};

void lanes_init(struct lanes *lanes);

/* Queues a request, and claims room for it until lanes_release. Returns its lane, or NULL if that is full. */
struct lane *lanes_push(struct lanes *lanes, enum standing standing, const struct channel_key *peer,
                        struct letter *request, size_t size);
void lanes_release(struct lanes *lanes, struct lane *lane, size_t size);

/* NULL if none waits. */
struct letter *lanes_pop(struct lanes *lanes);

/* Whether it is a node's or an admin's, with few requests open. Lanes take turns, so no flood keeps those waiting. */
bool lane_is_modest_peer(const struct lane *lane);
