#include "control/lanes.h"

enum {
    MIB = 1024 * 1024
};

static const struct {
    size_t count;
    size_t bytes;
} limits[STANDINGS] = {
    [STANDING_CLUSTER] = {4096, 16 * MIB},
    [STANDING_CLIENT] = {512, 2 * MIB},
    [STANDING_GUEST] = {512, 2 * MIB},
};

void lanes_init(struct lanes *lanes)
{
    *lanes = (struct lanes){0};
    for (size_t i = 0; i < STANDINGS; i++)
        STAILQ_INIT(&lanes->by_standing[i].waiting);
}

bool lanes_admit(struct lanes *lanes, enum standing standing, size_t size)
{
    struct lane *lane = &lanes->by_standing[standing];

    if (lane->count == limits[standing].count || lane->bytes + size > limits[standing].bytes)
        return false;
    lane->count++;
    lane->bytes += size;
    return true;
}

void lanes_release(struct lanes *lanes, enum standing standing, size_t size)
{
    lanes->by_standing[standing].count--;
    lanes->by_standing[standing].bytes -= size;
}

void lanes_push(struct lanes *lanes, enum standing standing, struct letter *request)
{
    STAILQ_INSERT_TAIL(&lanes->by_standing[standing].waiting, request, link);
}

struct letter *lanes_pop(struct lanes *lanes)
{
    for (size_t tried = 0; tried < STANDINGS; tried++) {
        struct letters *waiting = &lanes->by_standing[lanes->turn++ % STANDINGS].waiting;
        struct letter *request = STAILQ_FIRST(waiting);
        if (request) {
            STAILQ_REMOVE_HEAD(waiting, link);
            return request;
        }
    }
    return NULL;
}
