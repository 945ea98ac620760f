/* What a process has seen of each route to a node, and what follows from it. All keys share it, so a server with forty
 * sites learns once that a node is gone. Times are in microseconds. */
#pragma once

#include <client/all_nodes.h>

#include "engine/view.h"

enum {
    US_PER_MS = 1000,
    US_PER_S = 1000 * US_PER_MS,
};

/* A route is down from when an operation failed for want of it, until it answers. Meanwhile operations wait for it only
 * during trials, which take about a ninth of the time. */
struct outage {
    bool down;
    bool silent;    /* rather than quick to refuse */
    uint64_t since; /* when it was first tried in vain */
    uint64_t trial_began, trial_ends, next_trial;
    uint64_t waited; /* by the operation that failed */
    char problem[PROBLEM_SIZE];
};

/* All zero for a route that was never tried. */
struct health {
    struct health *next;
    struct route_id route;

    uint64_t latency;   /* of a partial, smoothed; 0 until one has come */
    uint64_t deviation; /* of the same */
    uint64_t least;     /* the latency without a queue */
    uint64_t per_place; /* what each place in the queue adds, smoothed */
    unsigned pending;   /* requests of this process that it has not answered */
    uint64_t heard;     /* its last reply */
    unsigned misses;    /* operations in a row that failed on it, or did not wait for it */
    uint64_t probe_at;  /* when to try it again if it is out of favour */
    uint64_t probe_interval;
    uint64_t query_at;                    /* until then it is not believed that it has a newer member list */
    uint64_t notice_at;                   /* until then the log hears no more of it */
    uint64_t unheard_since, last_awaited; /* a span of operations that each timed out on it */
    struct outage outage;
};

struct health_table {
    struct health *first;
    size_t count;
};

/* Finds or makes the entry, which lasts until the table is cleared. NULL if memory has run out. */
struct health *health_of(struct health_table *table, const struct route_id *route);
void health_table_clear(struct health_table *table);

/* ---- Events ---- */

void health_connected(struct health *health, uint64_t now);

/* Any reply, even one that nobody waits for any more. */
void health_heard(struct health *health, uint64_t now);

/* A partial came, for a request that found `ahead` others pending. What was known before a probe is old, and is why the
 * route was left out. */
void health_measured(struct health *health, uint64_t now, uint64_t latency, unsigned ahead, bool by_probe);
void health_missed(struct health *health);
void health_query_wasted(struct health *health, uint64_t now);

/* An operation that first tried it at `tried` has timed out. Returns since when it has been silent: under overload each
 * operation has little time left, so those with no more than `gap` between them count together. */
uint64_t health_timed_out(struct health *health, uint64_t now, uint64_t tried, uint64_t gap);

/* An operation has failed, having tried the route at `tried`. `problem` is NULL if it said nothing. */
void health_went_down(struct health *health, uint64_t now, uint64_t tried, uint64_t waited, const char *problem);

/* ---- Turns. A claim is refused if the turn has not come. ---- */

bool health_claim_probe(struct health *health, uint64_t now);
bool health_claim_notice(struct health *health, uint64_t now);

/* When a trial that began now would end. */
uint64_t health_trial_end(const struct health *health, uint64_t now);
void health_begin_trial(struct health *health, uint64_t now, uint64_t ends);

/* One that took less time than it might is repeated sooner. */
void health_end_trial(struct health *health, uint64_t now);

/* ---- Judgements ---- */

/* It answered the last time that it was asked. */
bool health_is_good(const struct health *health);

/* For an operation that may take `allowed`: a short silence says nothing to one that can wait much longer. */
bool health_is_down(const struct health *health, uint64_t allowed);

/* Lower is better: good routes by the latency to expect, then untried ones, then the rest by their misses. `luck` is
 * random, and spreads the load over routes whose latencies are within a factor of two. Below 2^48. */
uint64_t health_rank(const struct health *health, uint8_t luck);

/* Whether luck would seldom or never choose it over a route with this latency, and nothing else will measure it. */
bool health_is_out_of_favour(const struct health *health, uint64_t rival_latency);

/* How long to wait for a partial before asking another node too. Only for a route whose latency is known. */
uint64_t health_hedge_delay(const struct health *health);
