#include "model.h"

#include <math.h>

#include <hermes/flow.h>

enum {
    LEAST_THRESHOLD = 2,
    SECONDS_PER_YEAR = 365 * 24 * 60 * 60
};

const struct latency_model paper_latency_model = {{118, -18, 31, 7}};

/* Formula (3): at least `threshold` of the nodes fall within one epoch. */
static long double risk_per_epoch(const struct assumptions *assumptions, unsigned nodes, unsigned threshold)
{
    long double exposure = (long double)assumptions->refresh_seconds / assumptions->attack_seconds;
    long double falls = -expm1l(-exposure);
    long double holds = expl(-exposure);
    long double ways = 1;
    long double risk = 0;

    for (unsigned fallen = nodes; fallen >= threshold; fallen--) {
        risk += ways * powl(falls, fallen) * powl(holds, nodes - fallen);
        ways = ways * fallen / (nodes - fallen + 1);
    }
    return fminl(risk, 1);
}

struct plan plan_evaluate(const struct assumptions *assumptions, unsigned nodes, unsigned threshold)
{
    const double *c = assumptions->latency.c;
    long double epochs = SECONDS_PER_YEAR / assumptions->refresh_seconds;
    long double risk = risk_per_epoch(assumptions, nodes, threshold);

    return (struct plan){
        .nodes = nodes,
        .threshold = threshold,
        .cost = nodes * assumptions->vm_price,
        .latency_ms = c[0] + c[1] * nodes + c[2] * threshold + c[3] * nodes / threshold,
        .risk_per_epoch = risk,
        .risk_per_year = -expm1l(epochs * log1pl(-risk)),
    };
}

/* Forgives rounding, so that a budget of 0.3 buys three nodes at 0.1. */
static bool within(double value, double limit)
{
    return value <= limit * (1 + 1e-12);
}

hermes_status plan_best(struct plan *best, const struct assumptions *assumptions, const struct limits *limits)
{
    unsigned fewest = LEAST_THRESHOLD + limits->spare_nodes;
    struct plan fastest = {.latency_ms = INFINITY};

    REQUIRE(fewest <= limits->max_nodes, HERMES_ERR_INVALID,
            "%u spare nodes take a cluster of %u; raise --max-nodes or lower --spare", limits->spare_nodes, fewest);
    REQUIRE(within(fewest * assumptions->vm_price, limits->budget), HERMES_ERR_INVALID,
            "the smallest cluster, of %u nodes, costs %.10g; raise --budget", fewest, fewest * assumptions->vm_price);

    *best = (struct plan){.risk_per_epoch = INFINITY};
    for (unsigned nodes = fewest; nodes <= limits->max_nodes; nodes++)
        for (unsigned threshold = LEAST_THRESHOLD; threshold + limits->spare_nodes <= nodes; threshold++) {
            struct plan plan = plan_evaluate(assumptions, nodes, threshold);
            bool beyond_model = plan.latency_ms < 0 && isfinite(limits->latency_ms);
            if (!within(plan.cost, limits->budget) || beyond_model)
                continue;
            if (plan.latency_ms < fastest.latency_ms)
                fastest = plan;
            if (within(plan.latency_ms, limits->latency_ms) && plan.risk_per_epoch < best->risk_per_epoch)
                *best = plan;
        }

    REQUIRE(fastest.nodes != 0, HERMES_ERR_INVALID,
            "every cluster within the budget gets a latency below zero; check --latency-model");
    REQUIRE(best->nodes != 0, HERMES_ERR_INVALID,
            "no cluster within the budget answers in %g ms; the fastest, %u of %u, takes %g ms; raise --latency-ms or "
            "--budget",
            limits->latency_ms, fastest.threshold, fastest.nodes, fastest.latency_ms);
    return HERMES_OK;
}
