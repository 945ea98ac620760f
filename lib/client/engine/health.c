#include "engine/health.h"

#include <sys/param.h>

#include <hermes/array.h>

enum {
    /* Weights of a new sample, and the margin for a late one, as in TCP's retransmission timer (RFC 6298). */
    LATENCY_SMOOTHING = 8,
    DEVIATION_SMOOTHING = 4,
    DEVIATIONS_ALLOWED = 4,

    SCHEDULING_SLACK = US_PER_MS,
    PROBE_INTERVAL_MIN = 50 * US_PER_MS,
    PROBE_INTERVAL_MAX = 2 * US_PER_S,
    QUERY_INTERVAL = 5 * US_PER_S,
    NOTICE_INTERVAL = 60 * US_PER_S,
    MISSES_MAX = 8,
    LUCK_RANGE = 256,
    LATENCY_MAX = 1 << 30,
    TIER_SHIFT = 40, /* above that times any luck */

    TRIAL_MIN = 250 * US_PER_MS,
    REST_PER_TRIAL = 8,
};

struct health *health_of(struct health_table *table, const struct route_id *route)
{
    struct health **slot = &table->first;

    while (*slot && !route_id_equal(&(*slot)->route, route))
        slot = &(*slot)->next;
    if (!*slot && (*slot = calloc(1, sizeof **slot))) {
        (*slot)->route = *route;
        table->count++;
    }
    return *slot;
}

void health_table_clear(struct health_table *table)
{
    while (table->first) {
        struct health *next = table->first->next;

        free(table->first);
        table->first = next;
    }
    table->count = 0;
}

/* A node that was silent may complete handshakes and still answer nothing, so it has only earned a trial. */
void health_connected(struct health *health, uint64_t now)
{
    if (health->outage.problem[0])
        health->outage.down = false;
    if (now > health->outage.trial_ends)
        health->outage.next_trial = now;
}

void health_heard(struct health *health, uint64_t now)
{
    health->heard = now;
    health->outage.down = false;
}

static uint64_t smooth(uint64_t known, uint64_t sample, unsigned weight)
{
    return (known * (weight - 1) + sample) / weight;
}

void health_measured(struct health *health, uint64_t now, uint64_t latency, unsigned ahead, bool by_probe)
{
    latency = MAX(latency, 1);
    if (by_probe || health->latency == 0) {
        health->least = ahead && health->least ? MIN(health->least, latency) : latency;
        health->latency = latency;
        health->deviation = latency / 2;
        health->per_place = 0;
    } else {
        uint64_t error = MAX(latency, health->latency) - MIN(latency, health->latency);

        health->deviation = smooth(health->deviation, error, DEVIATION_SMOOTHING);
        health->latency = smooth(health->latency, latency, LATENCY_SMOOTHING);
        health->least = MIN(ahead ? health->least : smooth(health->least, latency, LATENCY_SMOOTHING), latency);
        health->per_place = smooth(health->per_place, (latency - health->least) / (ahead + 1), LATENCY_SMOOTHING);
    }
    health->misses = 0;
    if (!by_probe) {
        health->probe_interval = 0;
        health->probe_at = now + PROBE_INTERVAL_MIN;
    }
}

void health_missed(struct health *health)
{
    health->misses += health->misses < MISSES_MAX;
}

void health_query_wasted(struct health *health, uint64_t now)
{
    health->query_at = now + QUERY_INTERVAL;
}

uint64_t health_timed_out(struct health *health, uint64_t now, uint64_t tried, uint64_t gap)
{
    if (health->heard >= health->unheard_since || tried > health->last_awaited + gap)
        health->unheard_since = MAX(tried, health->heard + 1);
    health->last_awaited = now;
    return MIN(MAX(tried, health->heard), health->unheard_since);
}

/* The first trial is due at once, so one passing fault costs one operation. */
void health_went_down(struct health *health, uint64_t now, uint64_t tried, uint64_t waited, const char *problem)
{
    struct outage *outage = &health->outage;

    if (!outage->down)
        *outage = (struct outage){.down = true, .since = tried, .trial_began = now, .trial_ends = now};
    outage->silent = !problem || waited > TRIAL_MIN;
    outage->waited = problem ? UINT64_MAX : waited;
    SET_TEXT(outage->problem, problem ? problem : "");
}

bool health_claim_probe(struct health *health, uint64_t now)
{
    if (now < health->probe_at)
        return false;
    health->probe_interval = MIN(MAX(2 * health->probe_interval, PROBE_INTERVAL_MIN), PROBE_INTERVAL_MAX);
    health->probe_at = now + health->probe_interval;
    return true;
}

bool health_claim_notice(struct health *health, uint64_t now)
{
    if (now < health->notice_at)
        return false;
    health->notice_at = now + NOTICE_INTERVAL;
    return true;
}

/* A process that seldom signs has saved up for a long trial, which a distant node may need. */
uint64_t health_trial_end(const struct health *health, uint64_t now)
{
    uint64_t rested = now - MIN(now, health->outage.trial_ends);

    return now + MAX(TRIAL_MIN, rested / REST_PER_TRIAL);
}

static void schedule_trial(struct outage *outage)
{
    outage->next_trial = outage->trial_ends + REST_PER_TRIAL * MIN(outage->trial_ends - outage->trial_began, TRIAL_MIN);
}

void health_begin_trial(struct health *health, uint64_t now, uint64_t ends)
{
    health->outage.trial_began = now;
    health->outage.trial_ends = ends;
    schedule_trial(&health->outage);
}

void health_end_trial(struct health *health, uint64_t now)
{
    if (now >= health->outage.trial_ends)
        return;
    health->outage.trial_ends = now;
    schedule_trial(&health->outage);
}

bool health_is_good(const struct health *health)
{
    return health->latency > 0 && health->misses == 0 && !health->outage.down;
}

bool health_is_down(const struct health *health, uint64_t allowed)
{
    return health->outage.down && health->outage.waited >= allowed / 2;
}

uint64_t health_rank(const struct health *health, uint8_t luck)
{
    if (health_is_good(health))
        return MIN(health->least + health->per_place * (health->pending + 1), LATENCY_MAX) * (LUCK_RANGE + luck);
    return ((uint64_t)(1 + (health->outage.down ? MISSES_MAX + 1 : health->misses)) << TIER_SHIFT) + luck;
}

bool health_is_out_of_favour(const struct health *health, uint64_t rival_latency)
{
    return !health_is_good(health) || (health->pending == 0 && health->latency > rival_latency + rival_latency / 2);
}

uint64_t health_hedge_delay(const struct health *health)
{
    return health->latency + MAX(DEVIATIONS_ALLOWED * health->deviation, health->latency) + SCHEDULING_SLACK;
}
