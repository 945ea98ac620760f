#include "health.h"

enum {
    /* Weights of a new sample, and the margin for a late one, as in TCP's retransmission timer (RFC 6298). */
    LATENCY_SMOOTHING = 8,
    DEVIATION_SMOOTHING = 4,
    DEVIATIONS_ALLOWED = 4,

    SCHEDULING_SLACK = 1000,
    PROBE_INTERVAL_MIN = 50 * 1000,
    PROBE_INTERVAL_MAX = 2 * 1000 * 1000,
    QUERY_INTERVAL = 5 * 1000 * 1000,
    NOTICE_INTERVAL = 60 * 1000 * 1000,
    MISSES_MAX = 8,
    LUCK_RANGE = 256,
    TIER_SHIFT = 40, /* above any latency times any luck */
};

static void add_sample(struct health *health, uint64_t latency, bool afresh)
{
    latency = latency > 0 ? latency : 1;
    if (afresh || health->latency == 0) {
        health->latency = latency;
        health->deviation = latency / 2;
    } else {
        uint64_t error = latency > health->latency ? latency - health->latency : health->latency - latency;

        health->deviation = (health->deviation * (DEVIATION_SMOOTHING - 1) + error) / DEVIATION_SMOOTHING;
        health->latency = (health->latency * (LATENCY_SMOOTHING - 1) + latency) / LATENCY_SMOOTHING;
    }
    health->misses = 0;
}

static bool claim_probe(struct health *health, uint64_t now)
{
    if (now < health->probe_at)
        return false;

    uint64_t interval = health->probe_interval ? 2 * health->probe_interval : PROBE_INTERVAL_MIN;
    health->probe_interval = interval < PROBE_INTERVAL_MAX ? interval : PROBE_INTERVAL_MAX;
    health->probe_at = now + health->probe_interval;
    return true;
}

bool health_record(struct health *health, enum health_event event, uint64_t now, uint64_t latency)
{
    switch (event) {
    case HEALTH_ANSWERED:
        add_sample(health, latency, false);
        health->probe_interval = 0;
        health->probe_at = now + PROBE_INTERVAL_MIN;
        break;
    case HEALTH_PROBE_ANSWERED: /* what was known of it is old, and is why it was left out */
        add_sample(health, latency, true);
        break;
    case HEALTH_MISSED:
        health->misses += health->misses < MISSES_MAX;
        break;
    case HEALTH_UNFINISHED:
        health->probe_at = now;
        break;
    case HEALTH_QUERY_WASTED:
        health->query_at = now + QUERY_INTERVAL;
        break;
    case HEALTH_CLAIM_PROBE:
        return claim_probe(health, now);
    case HEALTH_CLAIM_NOTICE:
        if (now < health->notice_at)
            return false;
        health->notice_at = now + NOTICE_INTERVAL;
        break;
    }
    return true;
}

bool health_is_good(const struct health *health)
{
    return health->latency > 0 && health->misses == 0;
}

uint64_t health_rank(const struct health *health, uint8_t luck)
{
    if (health_is_good(health))
        return health->latency * (LUCK_RANGE + luck);
    return ((uint64_t)(1 + health->misses) << TIER_SHIFT) + luck;
}

bool health_is_out_of_favour(const struct health *health, uint64_t rival_latency)
{
    return !health_is_good(health) || health->latency > rival_latency + rival_latency / 2;
}

uint64_t health_hedge_delay(const struct health *health)
{
    uint64_t margin = DEVIATIONS_ALLOWED * health->deviation;

    return health->latency + (margin > health->latency ? margin : health->latency) + SCHEDULING_SLACK;
}
