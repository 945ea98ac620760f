/* Which run begins next.
 *
 * A run costs every signer, and is worth nothing unless all begin it. So a run for which a peer's round 1 waits goes
 * first, and a node begins only a window of others by itself. A lane holds one client's runs with one sharing and set
 * of signers, and has its own window, so a silent peer holds up only the runs that need it. Clients take turns, and so
 * do the lanes of each. Some turns go to the next client whether or not a peer calls for it, or one peer and one client
 * could take them all. */
#pragma once

#include "joint/sharings.h"

enum place_state {
    PLACE_QUEUED,
    PLACE_LAPSED, /* it is too old to begin unless a peer calls for it */
    PLACE_CALLED,
    PLACE_OPEN,
};

struct place {
    TAILQ_ENTRY(place) link;
    struct run_lane *lane;
    enum place_state state;
};

TAILQ_HEAD(places, place);

struct run_lanes {
    TAILQ_HEAD(, lane_owner) owners; /* whose turn is next comes first */
    unsigned count, open;
    unsigned turns;
};

void run_lanes_init(struct run_lanes *lanes);

/* False if there is no room. The sharing must stay until the place is left. */
HERMES_MUST_USE bool run_lanes_join(struct run_lanes *lanes, struct place *place, const struct joint_name *client,
                                    struct held_sharing *sharing, index_set peers);
void run_lanes_leave(struct run_lanes *lanes, struct place *place);
void run_lanes_move(struct run_lanes *lanes, struct place *place, enum place_state state);

typedef bool lane_test(void *context, struct held_sharing *sharing, index_set peers);

/* Opens the next place in a lane that is ready. NULL if there is none. */
struct place *run_lanes_next(struct run_lanes *lanes, lane_test *is_ready, void *context);
