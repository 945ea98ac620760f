#include "plan.h"

#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include <hermes/cli.h>
#include <hermes/flow.h>

#include "options.h"

/* The paper's figures say little about other machines, so they show only where a limit depends on them. */
static bool shows_latency(const struct plan_options *options)
{
    return options->has_latency_model || isfinite(options->limits.latency_ms);
}

static json_t *real_or_null(bool known, double value)
{
    return known ? json_real(value) : json_null();
}

static hermes_status print_json(const struct plan *plan, const struct plan_options *options)
{
    json_auto_t *object = json_object();
    int failed = json_object_set_new(object, "nodes", json_integer(plan->nodes));

    failed |= json_object_set_new(object, "threshold", json_integer(plan->threshold));
    failed |= json_object_set_new(object, "cost", real_or_null(options->has_price, plan->cost));
    failed |= json_object_set_new(object, "latency_ms", real_or_null(shows_latency(options), plan->latency_ms));
    failed |= json_object_set_new(object, "refresh_seconds", json_real(options->assumptions.refresh_seconds));
    failed |= json_object_set_new(object, "risk_per_epoch", json_real((double)plan->risk_per_epoch));
    failed |= json_object_set_new(object, "risk_per_year", json_real((double)plan->risk_per_year));
    REQUIRE(!failed, HERMES_ERR_MEMORY, "out of memory");
    REQUIRE_ERRNO(json_dumpf(object, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(DBL_DIG)) == 0 && puts("") >= 0,
                  "cannot write the plan");
    return HERMES_OK;
}

static void print_text(const struct plan *plan, const struct plan_options *options)
{
    printf("Nodes:      %u\n", plan->nodes);
    printf("Threshold:  %u\n", plan->threshold);
    if (options->has_price)
        printf("Cost:       %.10g\n", plan->cost);
    if (shows_latency(options))
        printf("Latency:    %.1f ms\n", plan->latency_ms);
    printf("Chance that the key is stolen\n");
    printf("  per epoch of %.10g s: %.4Lg\n", options->assumptions.refresh_seconds, plan->risk_per_epoch);
    printf("  per year: %.4Lg\n", plan->risk_per_year);
}

/* What the model leaves out. */
static void print_caveats(const struct plan *plan, const struct plan_options *options)
{
    if (plan->threshold == plan->nodes)
        cli_warn("with no spare node, one that is down stops signing and a lost disk loses the key%s",
                 options->nodes == 0 ? "; see --spare" : "");
    if (2 * plan->threshold <= plan->nodes)
        cli_warn("any %u nodes that go down in one epoch keep old shares that add up to the key; a threshold above "
                 "half makes that rarer",
                 plan->threshold);
    if (shows_latency(options) && !options->has_latency_model)
        cli_warn("latency comes from the HERMES paper's fit to at most %d VMs of 2014; give your own with "
                 "--latency-model",
                 PAPER_MEASURED_NODES);
}

static hermes_status run(const struct plan_options *options)
{
    struct plan plan;

    if (options->nodes != 0)
        plan = plan_evaluate(&options->assumptions, options->nodes, options->threshold);
    else
        TRY(plan_best(&plan, &options->assumptions, &options->limits));
    print_caveats(&plan, options);
    if (options->json)
        return print_json(&plan, options);
    print_text(&plan, options);
    return HERMES_OK;
}

int command_plan(int argc, char **argv)
{
    struct plan_options options = plan_options_parse(argc, argv);

    return cli_finish(run(&options));
}
