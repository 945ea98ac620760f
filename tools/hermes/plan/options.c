#include "options.h"

#include <math.h>
#include <stdlib.h>

#include <cluster/objects.h>
#include <hermes/cli.h>

enum {
    DEFAULT_REFRESH_SECONDS = 60
};

/* Keeps every sum and product of the model finite. */
static const double LARGEST_NUMBER = 1e15;

enum option_key {
    ATTACK_TIME = 0x100,
    REFRESH,
    VM_PRICE,
    LATENCY_MODEL,
    BUDGET,
    LATENCY_MS,
    SPARE,
    MAX_NODES,
    NODES,
    THRESHOLD,
    JSON,
};

static const struct argp_option option_list[] = {
    {.doc = "Assumptions:", .group = 1},
    {"attack-time", ATTACK_TIME, "TIME", 0, "Mean time an attacker needs to read one node's share, such as 1h"},
    {"refresh", REFRESH, "TIME", 0, "Time between refreshes (default 60s)"},
    {"vm-price", VM_PRICE, "AMOUNT", 0, "Price of one node, in the currency and period of the budget"},
    {"latency-model", LATENCY_MODEL, "C0,C1,C2,C3", 0,
     "Latency in ms is C0 + C1*l + C2*k + C3*l/k (default 118,-18,31,7, from the HERMES paper)"},
    {.doc = "To find the best cluster:", .group = 2},
    {"budget", BUDGET, "AMOUNT", 0, "Most that all nodes together may cost"},
    {"latency-ms", LATENCY_MS, "MS", 0, "Highest acceptable latency (default: no limit)"},
    {"spare", SPARE, "N", 0, "Nodes that may be down while signing goes on (default 0)"},
    {"max-nodes", MAX_NODES, "N", 0, "Largest cluster to consider, up to 32 (default 16)"},
    {.doc = "To rate a given cluster:", .group = 3},
    {"nodes", NODES, "L", 0, "Number of nodes"},
    {"threshold", THRESHOLD, "K", 0, "How many of them it takes to sign"},
    {.doc = "Output:", .group = 4},
    {"json", JSON, 0, 0, "Print JSON"},
    {0},
};

static const char about[] =
    "Finds the number of nodes l and the threshold k that make theft of the key least likely within a budget and a "
    "latency limit, and gives that chance per epoch and per year.\v"
    "The model takes every node to be under attack all the time, each independently, and progress to be lost at each "
    "refresh. One flaw that opens all nodes at once is outside it.\n\n"
    "Examples:\n"
    "  hermes plan --attack-time 1h --vm-price 910 --budget 7280 --latency-ms 150\n"
    "  hermes plan --attack-time 30days --nodes 5 --threshold 3";

/* Reads a number that `terminator` follows, and moves past both. */
static bool read_number(const char **text, char terminator, double *number)
{
    char *end;

    *number = strtod(*text, &end);
    bool valid = end != *text && *end == terminator && fabs(*number) <= LARGEST_NUMBER;
    *text = end + 1;
    return valid;
}

static double amount(const struct argp_state *state, const char *option, const char *text)
{
    const char *rest = text;
    double number;

    if (!read_number(&rest, '\0', &number) || number <= 0)
        argp_error(state, "%s takes a plain number above 0 and up to %g, such as 150 or 7.25, not \"%s\"", option,
                   LARGEST_NUMBER, text);
    return number;
}

static struct latency_model latency_model(const struct argp_state *state, const char *text)
{
    struct latency_model model = {0};
    const char *rest = text;
    bool valid = true;

    for (int i = 0; valid && i < LATENCY_TERMS; i++)
        valid = read_number(&rest, i + 1 < LATENCY_TERMS ? ',' : '\0', &model.c[i]);
    if (!valid)
        argp_error(state, "--latency-model takes four numbers, such as 118,-18,31,7, not \"%s\"", text);
    return model;
}

static double seconds(const struct argp_state *state, const char *option, const char *text, uint64_t least_ms)
{
    uint64_t ms = cli_duration_ms(state, option, text);

    if (ms < least_ms)
        argp_error(state, "%s must be at least %gs", option, (double)least_ms / 1000);
    return (double)ms / 1000;
}

static void check_combination(const struct argp_state *state, const struct plan_options *options)
{
    if (options->assumptions.attack_seconds == 0)
        argp_error(state, "--attack-time is needed");
    if (options->nodes == 0 && options->threshold == 0) {
        if (!options->has_price || isinf(options->limits.budget))
            argp_error(state, "give --vm-price and --budget to find a cluster, or --nodes and --threshold to rate one");
        return;
    }
    if (options->nodes == 0 || options->threshold == 0)
        argp_error(state, "--nodes and --threshold go together");
    if (options->threshold > options->nodes)
        argp_error(state, "a threshold of %u needs more nodes than %u", options->threshold, options->nodes);
    if (options->has_search_option)
        argp_error(state, "--budget, --latency-ms, --spare and --max-nodes do not go with --nodes");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct plan_options *options = state->input;

    options->has_search_option |= key == BUDGET || key == LATENCY_MS || key == SPARE || key == MAX_NODES;
    switch (key) {
    case ATTACK_TIME:
        options->assumptions.attack_seconds = seconds(state, "--attack-time", text, 1);
        break;
    case REFRESH:
        options->assumptions.refresh_seconds = seconds(state, "--refresh", text, REFRESH_MIN_MS);
        break;
    case VM_PRICE:
        options->assumptions.vm_price = amount(state, "--vm-price", text);
        options->has_price = true;
        break;
    case LATENCY_MODEL:
        options->assumptions.latency = latency_model(state, text);
        options->has_latency_model = true;
        break;
    case BUDGET:
        options->limits.budget = amount(state, "--budget", text);
        break;
    case LATENCY_MS:
        options->limits.latency_ms = amount(state, "--latency-ms", text);
        break;
    case SPARE:
        options->limits.spare_nodes = (unsigned)cli_number(state, "--spare", text, 0, INDEX_MAX - 2);
        break;
    case MAX_NODES:
        options->limits.max_nodes = (unsigned)cli_number(state, "--max-nodes", text, 2, INDEX_MAX);
        break;
    case NODES:
        options->nodes = (unsigned)cli_number(state, "--nodes", text, 2, INDEX_MAX);
        break;
    case THRESHOLD:
        options->threshold = (unsigned)cli_number(state, "--threshold", text, 2, INDEX_MAX);
        break;
    case JSON:
        options->json = true;
        break;
    case ARGP_KEY_END:
        check_combination(state, options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

struct plan_options plan_options_parse(int argc, char **argv)
{
    static const struct argp parser = {.options = option_list, .parser = parse_option, .doc = about};
    struct plan_options options = {
        .assumptions = {.refresh_seconds = DEFAULT_REFRESH_SECONDS, .latency = paper_latency_model},
        .limits = {.budget = INFINITY, .latency_ms = INFINITY, .max_nodes = INDEX_DEFAULT_LIMIT},
    };

    argp_parse(&parser, argc, argv, 0, NULL, &options);
    return options;
}
