/* The options of all commands. Each command says which of them it takes. */
#pragma once

#include <hermes/cli.h>
#include <hermes/flow.h>
#include <hermes/paillier_kpi.h>

#include "sheet/answers.h"

enum option_name {
    OPTION_HOME,
    OPTION_STATE,
    OPTION_AUTHORITY,
    OPTION_ROLL,
    OPTION_KPI,
    OPTION_TRAIT,
    OPTION_PERIOD,
    OPTION_DECIMAL_MARK,
    OPTION_ENCODING,
    OPTION_PERCENT,
    OPTION_DATE_ORDER,
    OPTION_PERIOD_COLUMN,
    OPTION_SKIP_ROW,
    OPTION_KEEP_ROW,
    OPTION_YES,
    OPTION_DRY_RUN,
    OPTION_WAIT,
    OPTION_JSON,
    OPTION_HTML,
    OPTION_DECIMALS,
    OPTION_FREQUENCY,
    OPTION_LOWER_IS_BETTER,
    OPTION_QUARTILE_MEAN,
    OPTION_TRAITS,
    OPTION_GROUP_SIZE,
    OPTION_THRESHOLD_KEY,
    OPTION_EXACT_RANKS,
    OPTION_ACCEPT_EXACT_RANKS,
    OPTION_UNIT,
    OPTION_BUCKETS,
    OPTION_CLOSES_AFTER,
    OPTION_COLLUDERS,
    OPTION_CSV,
    OPTION_BITS,
    OPTION_VALID,
    OPTION_LISTEN,
    OPTION_GATHER,
    OPTION_STEP_TIMEOUT,
    OPTIONS
};

#define WITH_OPTION(name) (UINT64_C(1) << OPTION_##name)
#define WITH_SHEET_OPTIONS \
    (WITH_OPTION(DECIMAL_MARK) | WITH_OPTION(ENCODING) | WITH_OPTION(SKIP_ROW) | WITH_OPTION(KEEP_ROW))

enum {
    MAX_WORDS = 2,
    MAX_REPEATS = 64
};

struct text_list {
    const char *items[MAX_REPEATS];
    size_t count;
};

struct arguments {
    const char *words[MAX_WORDS];
    const char *folder; /* --home or --state */
    const char *authority, *roll, *html, *trait_names, *listen;
    struct text_list kpis, traits;
    struct answers answers;
    bool yes, dry_run;
    bool json;
    bool csv, exact_ranks, accept_exact_ranks;
    const char *unit, *buckets;
    struct paillier_kpi kpi; /* what the options say of it directly */
    uint32_t group_size;
    uint16_t colluders;
    uint64_t closes_after_ms; /* HERMES_NEVER unless it is given */
    uint64_t wait_ms, valid_ms, gather_ms, step_ms;
};

struct usage {
    const char *words; /* between single spaces; may be NULL */
    const char *about;
    uint64_t required, optional;
    hermes_status (*run)(const struct arguments *arguments);
};

/* Parses the arguments, runs the command and returns its exit code. */
int arguments_run(int argc, char **argv, const struct usage *usage);

/* Defines the function for a struct cli_command. The remaining arguments start a struct usage. */
#define COMMAND(function, action, ...)                                          \
    int function(int argc, char **argv)                                         \
    {                                                                           \
        return arguments_run(argc, argv, &(struct usage){__VA_ARGS__, action}); \
    }
#define SUBCOMMAND(...) static COMMAND(__VA_ARGS__)

/* Writes a command's result to standard output. */
HERMES_MUST_USE hermes_status print_result(const struct hermes_buffer *result);
