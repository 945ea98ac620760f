/* The command line of hermes plan. */
#pragma once

#include <stdbool.h>

#include "model.h"

struct plan_options {
    struct assumptions assumptions;
    struct limits limits;
    unsigned nodes; /* with the threshold, a cluster to rate; 0 to search for the best */
    unsigned threshold;
    bool has_search_option;
    bool has_price;
    bool has_latency_model;
    bool json;
};

/* Exits on wrong usage. */
struct plan_options plan_options_parse(int argc, char **argv);
