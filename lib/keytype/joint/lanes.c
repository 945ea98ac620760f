#include "joint/lanes.h"

enum {
    FAIR_TURN = 4 /* one turn in so many is for any client */
};

struct run_lane {
    TAILQ_ENTRY(run_lane) link;
    struct lane_owner *owner;
    struct held_sharing *sharing;
    index_set peers;
    struct places queued;
    unsigned count, open;
};

struct lane_owner {
    TAILQ_ENTRY(lane_owner) link;
    struct joint_name client;
    TAILQ_HEAD(, run_lane) lanes;
    struct places called;
    unsigned count, open;
};

void run_lanes_init(struct run_lanes *lanes)
{
    *lanes = (struct run_lanes){0};
    TAILQ_INIT(&lanes->owners);
}

static struct lane_owner *owner_for(struct run_lanes *lanes, const struct joint_name *client)
{
    struct lane_owner *owner;

    TAILQ_FOREACH (owner, &lanes->owners, link)
        if (joint_name_equal(&owner->client, client))
            return owner;
    owner = calloc(1, sizeof *owner);
    if (owner) {
        owner->client = *client;
        TAILQ_INIT(&owner->lanes);
        TAILQ_INIT(&owner->called);
        TAILQ_INSERT_TAIL(&lanes->owners, owner, link);
    }
    return owner;
}

static struct run_lane *lane_for(struct lane_owner *owner, struct held_sharing *sharing, index_set peers)
{
    struct run_lane *lane;

    TAILQ_FOREACH (lane, &owner->lanes, link)
        if (lane->sharing == sharing && lane->peers == peers)
            return lane;
    lane = malloc(sizeof *lane);
    if (lane) {
        *lane = (struct run_lane){.owner = owner, .sharing = sharing, .peers = peers};
        TAILQ_INIT(&lane->queued);
        TAILQ_INSERT_TAIL(&owner->lanes, lane, link);
    }
    return lane;
}

static void drop_if_empty(struct run_lanes *lanes, struct lane_owner *owner)
{
    if (owner && owner->count == 0) {
        TAILQ_REMOVE(&lanes->owners, owner, link);
        free(owner);
    }
}

static void enter(struct run_lanes *lanes, struct place *place, enum place_state state)
{
    place->state = state;
    if (state == PLACE_QUEUED) {
        TAILQ_INSERT_TAIL(&place->lane->queued, place, link);
    } else if (state == PLACE_CALLED) {
        TAILQ_INSERT_TAIL(&place->lane->owner->called, place, link);
    } else if (state == PLACE_OPEN) {
        place->lane->open++;
        place->lane->owner->open++;
        lanes->open++;
    }
}

static void quit(struct run_lanes *lanes, struct place *place)
{
    if (place->state == PLACE_QUEUED) {
        TAILQ_REMOVE(&place->lane->queued, place, link);
    } else if (place->state == PLACE_CALLED) {
        TAILQ_REMOVE(&place->lane->owner->called, place, link);
    } else if (place->state == PLACE_OPEN) {
        place->lane->open--;
        place->lane->owner->open--;
        lanes->open--;
    }
}

bool run_lanes_join(struct run_lanes *lanes, struct place *place, const struct joint_name *client,
                    struct held_sharing *sharing, index_set peers)
{
    struct lane_owner *owner = owner_for(lanes, client);
    unsigned limit = lanes->count < JOINT_LIMIT ? JOINT_CLIENT_LIMIT : JOINT_WINDOW;

    place->lane = owner && owner->count < limit ? lane_for(owner, sharing, peers) : NULL;
    if (!place->lane) {
        drop_if_empty(lanes, owner);
        return false;
    }
    place->lane->count++;
    owner->count++;
    lanes->count++;
    enter(lanes, place, PLACE_QUEUED);
    return true;
}

void run_lanes_leave(struct run_lanes *lanes, struct place *place)
{
    struct run_lane *lane = place->lane;
    struct lane_owner *owner = lane->owner;

    quit(lanes, place);
    place->lane = NULL;
    if (--lane->count == 0) {
        TAILQ_REMOVE(&owner->lanes, lane, link);
        free(lane);
    }
    owner->count--;
    lanes->count--;
    drop_if_empty(lanes, owner);
}

void run_lanes_move(struct run_lanes *lanes, struct place *place, enum place_state state)
{
    quit(lanes, place);
    enter(lanes, place, state);
}

static bool may_open(const struct run_lanes *lanes, const struct run_lane *lane, lane_test *is_ready, void *context)
{
    unsigned limit = lanes->open < JOINT_OPEN_LIMIT ? JOINT_CLIENT_OPEN_LIMIT : JOINT_WINDOW;

    /* Or runs that a frozen peer holds up could keep the client from all other sets. */
    bool is_first = lane->open == 0 && lanes->open < JOINT_OPEN_LIMIT;

    return (lane->owner->open < limit || is_first) && is_ready(context, lane->sharing, lane->peers);
}

static struct place *first_called(const struct run_lanes *lanes, const struct lane_owner *owner, lane_test *is_ready,
                                  void *context)
{
    for (struct place *place = TAILQ_FIRST(&owner->called); place; place = TAILQ_NEXT(place, link))
        if (may_open(lanes, place->lane, is_ready, context))
            return place;
    return NULL;
}

static struct place *first_queued(const struct run_lanes *lanes, const struct lane_owner *owner, lane_test *is_ready,
                                  void *context)
{
    for (const struct run_lane *lane = TAILQ_FIRST(&owner->lanes); lane; lane = TAILQ_NEXT(lane, link))
        if (!TAILQ_EMPTY(&lane->queued) && lane->open < JOINT_WINDOW && may_open(lanes, lane, is_ready, context))
            return TAILQ_FIRST(&lane->queued);
    return NULL;
}

static struct place *choose(const struct run_lanes *lanes, bool only_called, lane_test *is_ready, void *context)
{
    for (const struct lane_owner *owner = TAILQ_FIRST(&lanes->owners); owner; owner = TAILQ_NEXT(owner, link)) {
        struct place *place = first_called(lanes, owner, is_ready, context);
        if (!place && !only_called)
            place = first_queued(lanes, owner, is_ready, context);
        if (place)
            return place;
    }
    return NULL;
}

struct place *run_lanes_next(struct run_lanes *lanes, lane_test *is_ready, void *context)
{
    struct place *place = lanes->turns % FAIR_TURN ? choose(lanes, true, is_ready, context) : NULL;

    if (!place)
        place = choose(lanes, false, is_ready, context);
    if (!place)
        return NULL;
    lanes->turns++;

    struct run_lane *lane = place->lane;
    struct lane_owner *owner = lane->owner;
    TAILQ_REMOVE(&owner->lanes, lane, link);
    TAILQ_INSERT_TAIL(&owner->lanes, lane, link);
    TAILQ_REMOVE(&lanes->owners, owner, link);
    TAILQ_INSERT_TAIL(&lanes->owners, owner, link);
    run_lanes_move(lanes, place, PLACE_OPEN);
    return place;
}
