#include "control/lanes.h"

#include "process.h"

enum {
    MIB = 1024 * 1024,
    MODEST_COUNT = 16 /* as many refreshes as a node leads at once */
};

struct lane {
    TAILQ_ENTRY(lane) link;
    enum standing standing;
    struct channel_key peer; /* counts only in the cluster */
    struct letters waiting;
    size_t count; /* pushed and not yet released, whether waiting or not */
    size_t bytes;
};

static const struct {
    size_t count;
    size_t bytes;
} limits[STANDINGS] = {
    [STANDING_CLUSTER] = {1024, 8 * MIB},
    [STANDING_CLIENT] = {512, 2 * MIB},
    [STANDING_GUEST] = {512, 2 * MIB},
};

void lanes_init(struct lanes *lanes)
{
    TAILQ_INIT(&lanes->open);
}

static struct lane *find_lane(const struct lanes *lanes, enum standing standing, const struct channel_key *peer)
{
    struct lane *lane;

    TAILQ_FOREACH (lane, &lanes->open, link)
        if (lane->standing == standing && (standing != STANDING_CLUSTER || channel_key_equal(&lane->peer, peer)))
            break;
    return lane;
}

struct lane *lanes_push(struct lanes *lanes, enum standing standing, const struct channel_key *peer,
                        struct letter *request, size_t size)
{
    struct lane *lane = find_lane(lanes, standing, peer);

    if ((lane && lane->count == limits[standing].count) || (lane ? lane->bytes : 0) + size > limits[standing].bytes)
        return NULL;
    if (!lane) {
        lane = NEW(struct lane);
        *lane = (struct lane){.standing = standing, .peer = *peer};
        STAILQ_INIT(&lane->waiting);
        TAILQ_INSERT_TAIL(&lanes->open, lane, link);
    }
    lane->count++;
    lane->bytes += size;
    STAILQ_INSERT_TAIL(&lane->waiting, request, link);
    return lane;
}

bool lane_is_modest_peer(const struct lane *lane)
{
    return lane->standing == STANDING_CLUSTER && lane->count <= MODEST_COUNT;
}

void lanes_release(struct lanes *lanes, struct lane *lane, size_t size)
{
    lane->bytes -= size;
    if (--lane->count == 0) {
        TAILQ_REMOVE(&lanes->open, lane, link);
        free(lane);
    }
}

struct letter *lanes_pop(struct lanes *lanes)
{
    struct lane *lane = TAILQ_FIRST(&lanes->open);

    while (lane && STAILQ_EMPTY(&lane->waiting))
        lane = TAILQ_NEXT(lane, link);
    if (!lane)
        return NULL;

    struct letter *request = STAILQ_FIRST(&lane->waiting);
    STAILQ_REMOVE_HEAD(&lane->waiting, link);
    TAILQ_REMOVE(&lanes->open, lane, link);
    TAILQ_INSERT_TAIL(&lanes->open, lane, link);
    return request;
}
