/* What a process has seen of one route to a node, and what follows from it. All times are in microseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero for a route that was never tried. */
struct health {
    uint64_t latency;   /* of a partial, smoothed; 0 until one has come */
    uint64_t deviation; /* of the same */
    unsigned misses;    /* operations in a row that failed on it, or did not wait for it */
    uint64_t probe_at;  /* when to try it again if it is out of favour */
    uint64_t probe_interval;
    uint64_t query_at;  /* until then it is not believed that it has a newer member list */
    uint64_t notice_at; /* until then the log hears no more of it */
};

enum health_event {
    HEALTH_ANSWERED,
    HEALTH_PROBE_ANSWERED,
    HEALTH_MISSED,
    HEALTH_UNFINISHED, /* the next operation should carry on with the link */
    HEALTH_QUERY_WASTED,
    /* These two claim a turn, and are refused if it has not come. */
    HEALTH_CLAIM_PROBE,
    HEALTH_CLAIM_NOTICE,
};

/* latency counts for an answer only. Returns false for a claim that is refused. */
bool health_record(struct health *health, enum health_event event, uint64_t now, uint64_t latency);

/* It answered the last time that it was asked. */
bool health_is_good(const struct health *health);

/* Lower is better: good routes by latency, then untried ones, then the rest by their misses. `luck` is random, and
 * spreads the load over routes whose latencies are within a factor of two. Below 2^48. */
uint64_t health_rank(const struct health *health, uint8_t luck);

/* Whether luck would seldom or never choose it over a route with this latency. */
bool health_is_out_of_favour(const struct health *health, uint64_t rival_latency);

/* How long to wait for a partial before asking another node too. Only for a route whose latency is known. */
uint64_t health_hedge_delay(const struct health *health);
