#include <time.h>

#include "common.h"

uint64_t graphene_uptime_ms(const struct graphene_clock *clock)
{
    struct timespec now;

    if (clock)
        return clock->now_ms;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * SECOND_MS + (uint64_t)now.tv_nsec / 1000000;
}
