/* The controller's end of a relay: a network whose streams share one stream of the network before it. */
#pragma once

#include "net/network.h"

/* It has no wait of its own. */
HERMES_MUST_USE hermes_status ccbke_tunnel_new(struct ccbke_network **out, struct ccbke_network *parent,
                                               const struct ccbke_entry *relay);

/* Passes on what its streams have sent, which may report them lost. Streams that were dialled with the same first bytes
 * share one copy of them. */
void ccbke_tunnel_flush(struct ccbke_network *network);
