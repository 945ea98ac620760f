/* The risk, cost and latency of a cluster, as in section 6 of the HERMES paper. */
#pragma once

#include <hermes/status.h>

enum {
    LATENCY_TERMS = 4,
    PAPER_MEASURED_NODES = 10 /* the largest cluster behind the paper's regression */
};

/* Milliseconds: c0 + c1 l + c2 k + c3 l / k. */
struct latency_model {
    double c[LATENCY_TERMS];
};

extern const struct latency_model paper_latency_model;

struct assumptions {
    double attack_seconds;  /* theta: the mean time that it takes to read one node's share */
    double refresh_seconds; /* tau */
    double vm_price;
    struct latency_model latency;
};

/* INFINITY where there is no limit. */
struct limits {
    double budget;
    double latency_ms;
    unsigned max_nodes;
    unsigned spare_nodes; /* at least this many beyond the threshold */
};

struct plan {
    unsigned nodes;
    unsigned threshold;
    double cost;
    double latency_ms;
    long double risk_per_epoch; /* can be too small for a double */
    long double risk_per_year;
};

struct plan plan_evaluate(const struct assumptions *assumptions, unsigned nodes, unsigned threshold);

/* The least risk within the limits, and of equals the cheapest. Otherwise the message names the limit to raise. */
HERMES_MUST_USE hermes_status plan_best(struct plan *best, const struct assumptions *assumptions,
                                        const struct limits *limits);
