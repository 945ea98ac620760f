/* The provider's commands. They share the database with a running daemon, which follows their changes at once. */
#include "provider/provider.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include <hermes/array.h>
#include <hermes/clock.h>
#include <hermes/file.h>

#include "commands/commands.h"
#include "provider/keyring.h"
#include "provider/status.h"
#include "provider/tallies.h"
#include "report/report.h"

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    DEFAULT_CLOSING_DAYS = 30,
    ROLL_NOTICE_SECONDS = 30 * 24 * 60 * 60
};

struct state {
    struct identity *identity;
    struct database *store;
    struct roll roll;
    char path[PATH_MAX];
};

static void state_close(struct state *state)
{
    roll_free(&state->roll);
    database_close(state->store);
    identity_free(state->identity);
}

#define AUTO_STATE CLEANUP(state_close) struct state

static hermes_status state_open(struct state *state, const char *folder, bool create)
{
    TRY(identity_load(&state->identity, folder, ROLE_PROVIDER));
    TRY(hermes_path_join(state->path, folder, "provider.db"));
    TRY(store_open(&state->store, state->path, create));
    return store_refresh_roll(state->store, &state->roll, state->identity);
}

static hermes_status init(const struct arguments *arguments)
{
    AUTO_STATE state = {0};

    TRY(initialise(arguments, ROLE_PROVIDER));
    return state_open(&state, arguments->folder, true);
}

static hermes_status load(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_BUFFER struct hermes_buffer file = {0};
    const char *path = arguments->words[0];

    TRY(state_open(&state, arguments->folder, false));
    TRY(hermes_file_read(path, KEY_FILE_MAX_SIZE, &file));

    struct hermes_bytes contents = hermes_buffer_bytes(&file);
    TRY_IN(
        (document_is(&key_set_type, contents) ? keyring_load : store_set_roll)(state.store, contents, state.identity),
        "%s", path);
    return HERMES_OK;
}

static hermes_status read_edges(struct paillier_kpi *kpi, const char *list)
{
    AUTO_FREE char *copy = strdup(list);

    REQUIRE_MEMORY(copy);
    for (char *rest = copy; rest; kpi->edge_count++) {
        REQUIRE(kpi->edge_count < PAILLIER_MAX_EDGES, HERMES_ERR_LIMIT, "it takes at most %d values",
                PAILLIER_MAX_EDGES);
        TRY(paillier_value_parse(kpi, strsep(&rest, ","), &kpi->edges[kpi->edge_count]));
    }
    return HERMES_OK;
}

static hermes_status make_tallied(struct paillier_kpi *kpi, const struct arguments *arguments)
{
    uint64_t wait_ms = arguments->closes_after_ms;

    if (wait_ms == HERMES_NEVER)
        wait_ms = (uint64_t)DEFAULT_CLOSING_DAYS * DAY_MS;
    REQUIRE(!kpi->quartile_mean, HERMES_ERR_INVALID, "--quartile-mean needs --exact-ranks");
    REQUIRE(arguments->group_size <= MAX_TALLIED_GROUP_SIZE, HERMES_ERR_LIMIT,
            "--group-size is at most %d under threshold keys", MAX_TALLIED_GROUP_SIZE);
    REQUIRE(wait_ms % DAY_MS == 0 && wait_ms / DAY_MS <= PAILLIER_MAX_CLOSING_DAYS, HERMES_ERR_INVALID,
            "--closes-after takes up to %d whole days, such as 45d", PAILLIER_MAX_CLOSING_DAYS);
    kpi->threshold = kpi->tallied = true;
    kpi->closing_days = (uint16_t)(wait_ms / DAY_MS);
    if (arguments->buckets)
        TRY_IN(read_edges(kpi, arguments->buckets), "--buckets");
    return HERMES_OK;
}

static hermes_status define(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_BUFFER struct hermes_buffer out = {0};
    struct definition definition = {.kpi = arguments->kpi};
    struct paillier_kpi *kpi = &definition.kpi;

    REQUIRE(strlen(arguments->words[0]) < sizeof kpi->name && strlen(arguments->unit) < sizeof kpi->unit &&
                strlen(arguments->trait_names) < sizeof definition.traits,
            HERMES_ERR_LIMIT, "a KPI's name has at most %d bytes, its unit %d, and its traits %d",
            PAILLIER_NAME_SIZE - 1, PAILLIER_UNIT_SIZE - 1, TRAIT_NAMES_SIZE - 1);
    SET_TEXT(kpi->name, arguments->words[0]);
    SET_TEXT(kpi->unit, arguments->unit);
    SET_TEXT(definition.traits, arguments->trait_names);
    if (arguments->exact_ranks)
        REQUIRE(!kpi->threshold && !arguments->buckets && arguments->closes_after_ms == HERMES_NEVER,
                HERMES_ERR_INVALID, "--exact-ranks goes with none of --threshold-key, --buckets and --closes-after");
    else
        TRY(make_tallied(kpi, arguments));
    TRY(state_open(&state, arguments->folder, false));
    TRY(store_define(state.store, &definition, arguments->group_size));
    definition_describe(&out, &definition);
    hermes_write_format(&out, "\n");
    return print_result(&out);
}

/* The KPIs that --kpi names, or else all. */
struct chosen_kpis {
    struct stored_kpi *items;
    size_t count;
};

static void chosen_kpis_free(struct chosen_kpis *chosen)
{
    free(chosen->items);
}

#define AUTO_KPIS CLEANUP(chosen_kpis_free) struct chosen_kpis

static hermes_status choose_kpi(struct chosen_kpis *chosen, struct database *store, const char *name)
{
    struct stored_kpi *added = ARRAY_APPEND(chosen->items, chosen->count);

    REQUIRE_MEMORY(added);
    return store_find_kpi(store, name, added);
}

static hermes_status open_with_kpis(struct state *state, struct chosen_kpis *chosen, const struct arguments *arguments)
{
    TRY(state_open(state, arguments->folder, false));
    for (size_t i = 0; i < arguments->kpis.count; i++)
        TRY(choose_kpi(chosen, state->store, arguments->kpis.items[i]));

    AUTO_QUERY all = query_start(state->store, "SELECT name FROM kpis ORDER BY name", NULL);
    while (arguments->kpis.count == 0 && query_next(&all))
        TRY(choose_kpi(chosen, state->store, query_text(&all, 0)));
    return all.status;
}

static hermes_status request_keys(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_KPIS kpis = {0};
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer file = {0};

    TRY(open_with_kpis(&state, &kpis, arguments));
    for (size_t i = 0; i < kpis.count; i++) {
        const struct paillier_kpi *kpi = &kpis.items[i].definition.kpi;
        size_t groups;
        if (!kpi->tallied)
            continue;
        TRY(keyring_request(state.store, &kpis.items[i], &body, &groups));
        if (groups == 0)
            cli_warn("%s is left out: fewer than %d members have registered", kpi->name, PAILLIER_MIN_CONTRIBUTORS);
    }
    REQUIRE(body.size > 0, HERMES_ERR_NOT_FOUND, "no KPI can have keys yet");
    TRY(document_write(&file, &key_request_type, &body, state.identity));
    TRY(hermes_file_replace(arguments->words[0], hermes_buffer_bytes(&file), 0644));
    cli_note("Wrote %s. Send it to the authority, for 'peerbench authority deal'.", arguments->words[0]);
    return HERMES_OK;
}

static hermes_status close_period(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    struct stored_kpi kpi;
    uint32_t period;

    TRY(state_open(&state, arguments->folder, false));
    TRY(store_find_kpi(state.store, arguments->words[0], &kpi));
    TRY(paillier_period_parse(&kpi.definition.kpi, arguments->words[1], &period));
    return tallies_close(state.store, &kpi, period);
}

static hermes_status results(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_KPIS kpis = {0};
    AUTO_BUFFER struct hermes_buffer out = {0};
    CLEANUP(collection_free) struct collection collection = {0};

    REQUIRE(!arguments->json || !arguments->csv, HERMES_ERR_INVALID, "give one of --json and --csv");
    TRY(open_with_kpis(&state, &kpis, arguments));
    for (size_t i = 0; i < kpis.count; i++) {
        struct series *series = ARRAY_APPEND(collection.series, collection.count);
        REQUIRE_MEMORY(series);
        TRY(status_results(series, state.store, &state.roll, &kpis.items[i]));
    }
    if (arguments->json)
        TRY(json_write(&out, collection.series, collection.count));
    else
        (arguments->csv ? csv_write_results : table_write)(&out, collection.series, collection.count);
    return print_result(&out);
}

static hermes_status status(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_BUFFER struct hermes_buffer out = {0};
    AUTO_KPIS kpis = {0};
    char expiry[HERMES_TIME_TEXT_SIZE];

    TRY(open_with_kpis(&state, &kpis, arguments));
    if (state.roll.serial > 0)
        hermes_write_format(&out, "Roll %" PRIu64 ": %zu names, valid until %.10s\n", state.roll.serial,
                            state.roll.count, hermes_time_format(state.roll.not_after, expiry));
    else
        hermes_write_format(&out, "No roll is loaded.\n");
    if (state.roll.serial > 0 && state.roll.not_after < hermes_unix_time() + ROLL_NOTICE_SECONDS)
        hermes_write_format(&out, "  Nobody can contribute after that: the authority must deal again, or renew it.\n");
    for (size_t i = 0; i < kpis.count; i++)
        TRY(status_describe(&out, state.store, &state.roll, &kpis.items[i]));
    return print_result(&out);
}

static hermes_status serve(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    struct provider_options options = {.gather_ms = arguments->gather_ms, .step_ms = arguments->step_ms};
    char address[HERMES_ADDRESS_TEXT_SIZE];
    sigset_t stop_signals;
    size_t resolved;

    TRY(state_open(&state, arguments->folder, false));
    AUTO_CLOSE int lock = open(arguments->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE_ERRNO(lock >= 0, "cannot open %s", arguments->folder);
    REQUIRE(flock(lock, LOCK_EX | LOCK_NB) == 0, HERMES_ERR_BUSY, "a provider is running on %s already",
            arguments->folder);
    TRY(hermes_address_resolve(arguments->listen, &options.address, 1, &resolved));
    options.identity = state.identity;
    options.database = state.path;

    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    AUTO(provider_stop) struct provider *provider = NULL;
    TRY(provider_start(&provider, &options));
    if (state.roll.serial == 0)
        cli_warn("nobody is admitted until 'peerbench provider load' has been given the authority's roll");
    cli_note("serving on %s", hermes_address_format(provider_address(provider), address));
    sigwait(&stop_signals, &(int){0});
    return HERMES_OK;
}

SUBCOMMAND(run_init, init, NULL, "Makes the provider's folder, and prints the token to send to the authority.",
           WITH_OPTION(STATE) | WITH_OPTION(AUTHORITY), 0)
SUBCOMMAND(run_load, load, "FILE", "Loads the authority's newest roll, or its keys.", WITH_OPTION(STATE), 0)
SUBCOMMAND(run_define, define, "KPI", "Defines a KPI, under the name of its column in members' files. This is final.",
           WITH_OPTION(STATE) | WITH_OPTION(DECIMALS) | WITH_OPTION(FREQUENCY),
           WITH_OPTION(LOWER_IS_BETTER) | WITH_OPTION(QUARTILE_MEAN) | WITH_OPTION(TRAITS) | WITH_OPTION(GROUP_SIZE) |
               WITH_OPTION(THRESHOLD_KEY) | WITH_OPTION(EXACT_RANKS) | WITH_OPTION(UNIT) | WITH_OPTION(BUCKETS) |
               WITH_OPTION(CLOSES_AFTER) | WITH_OPTION(BITS))
SUBCOMMAND(run_request, request_keys, "FILE",
           "Forms peer groups afresh, and writes the file that asks the authority for their keys.", WITH_OPTION(STATE),
           WITH_OPTION(KPI))
SUBCOMMAND(run_status, status, NULL, "Prints the KPIs, their peer groups, and who is still missing in each period.",
           WITH_OPTION(STATE), WITH_OPTION(KPI))
SUBCOMMAND(run_close, close_period, "KPI PERIOD", "Closes a period that is still open after its closing date.",
           WITH_OPTION(STATE), 0)
SUBCOMMAND(run_results, results, NULL, "Prints every group's statistics.", WITH_OPTION(STATE),
           WITH_OPTION(KPI) | WITH_OPTION(JSON) | WITH_OPTION(CSV))
SUBCOMMAND(run_daemon, serve, NULL, "Serves members in the foreground, until SIGTERM.",
           WITH_OPTION(STATE) | WITH_OPTION(LISTEN), WITH_OPTION(GATHER) | WITH_OPTION(STEP_TIMEOUT))

int command_provider(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"init", "make the provider's folder", run_init},
        {"load", "load the authority's roll or keys", run_load},
        {"define", "define a KPI", run_define},
        {"request", "form peer groups, and ask the authority for their keys", run_request},
        {"status", "print the KPIs, the peer groups and who is missing", run_status},
        {"close", "close a late period now", run_close},
        {"results", "print or export the statistics", run_results},
        {"run", "serve members", run_daemon},
    };

    return cli_dispatch(argc, argv, "Hosts the service.", commands, COUNT_OF(commands));
}
