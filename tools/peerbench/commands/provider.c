/* The provider's commands. They share the database with a running daemon, which follows their changes at once. */
#include "provider/provider.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include <hermes/clock.h>
#include <hermes/file.h>

#include "commands/commands.h"
#include "common/dealing.h"
#include "provider/store.h"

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
    TRY(hermes_file_read(path, ROLL_MAX_SIZE, &file));
    TRY_IN(store_set_roll(state.store, hermes_buffer_bytes(&file), state.identity), "%s", path);
    return HERMES_OK;
}

static hermes_status define(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    struct definition definition = {.kpi = arguments->kpi};
    struct paillier_kpi *kpi = &definition.kpi;

    REQUIRE(strlen(arguments->words[0]) < sizeof kpi->name && strlen(arguments->trait_names) < sizeof definition.traits,
            HERMES_ERR_LIMIT, "a KPI's name has at most %d bytes, and its traits %d", PAILLIER_NAME_SIZE - 1,
            TRAIT_NAMES_SIZE - 1);
    snprintf(kpi->name, sizeof kpi->name, "%s", arguments->words[0]);
    snprintf(definition.traits, sizeof definition.traits, "%s", arguments->trait_names);
    TRY(state_open(&state, arguments->folder, false));
    if (!kpi->threshold)
        return store_define(state.store, &definition, arguments->group_size);

    /* Only a majority of the holders can decrypt, so they make one group. */
    TRY(dealing_key(&key, &state.roll, NULL));
    memcpy(kpi->key_hash, paillier_threshold_hash(key), sizeof kpi->key_hash);
    kpi->key_bits = (uint16_t)(paillier_modulus(paillier_threshold_public(key)).size * CHAR_BIT);
    return store_define(state.store, &definition, PAILLIER_MAX_CONTRIBUTORS);
}

static hermes_status describe_kpi(struct hermes_buffer *out, struct database *store, const char *name)
{
    char period[PAILLIER_PERIOD_TEXT_SIZE];
    struct stored_kpi kpi;

    TRY(store_find_kpi(store, name, &kpi));
    definition_describe(out, &kpi.definition);

    AUTO_QUERY groups = query_start(store,
                                    "SELECT peer_group, count(*), sum(cohort != 0), (SELECT max(period) FROM runs"
                                    " WHERE kpi = ?1 AND runs.peer_group = peers.peer_group AND result IS NOT NULL)"
                                    " FROM peers WHERE kpi = ?1 AND active GROUP BY peer_group",
                                    WITH(SQL_INT(kpi.id)));
    while (query_next(&groups)) {
        uint32_t latest = (uint32_t)query_int(&groups, 3);
        if (query_int(&groups, 0) == 0)
            hermes_write_format(out, "\n  %" PRId64 " members, not yet grouped", query_int(&groups, 1));
        else
            hermes_write_format(
                out, "\n  group %" PRId64 ": %" PRId64 " members, %" PRId64 " contributing, latest result %s",
                query_int(&groups, 0), query_int(&groups, 1), query_int(&groups, 2),
                latest ? paillier_period_format(&kpi.definition.kpi, latest, period) : "none");
    }
    hermes_write_format(out, "\n");
    return groups.status;
}

static hermes_status status(const struct arguments *arguments)
{
    AUTO_STATE state = {0};
    AUTO_BUFFER struct hermes_buffer out = {0};
    char expiry[HERMES_TIME_TEXT_SIZE];

    TRY(state_open(&state, arguments->folder, false));
    if (state.roll.serial > 0)
        hermes_write_format(&out, "Roll %" PRIu64 ": %zu names, valid until %.10s\n", state.roll.serial,
                            state.roll.count, hermes_time_format(state.roll.not_after, expiry));
    else
        hermes_write_format(&out, "No roll is loaded.\n");

    AUTO_QUERY kpis = query_start(state.store, "SELECT name FROM kpis ORDER BY name", NULL);
    while (query_next(&kpis))
        TRY(describe_kpi(&out, state.store, query_text(&kpis, 0)));
    TRY(kpis.status);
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
SUBCOMMAND(run_load, load, "ROLL", "Loads the authority's newest roll.", WITH_OPTION(STATE), 0)
SUBCOMMAND(run_define, define, "KPI", "Defines a KPI, under the name of its column in members' files. This is final.",
           WITH_OPTION(STATE) | WITH_OPTION(DECIMALS) | WITH_OPTION(FREQUENCY),
           WITH_OPTION(LOWER_IS_BETTER) | WITH_OPTION(QUARTILE_MEAN) | WITH_OPTION(TRAITS) | WITH_OPTION(GROUP_SIZE) |
               WITH_OPTION(THRESHOLD_KEY) | WITH_OPTION(BITS))
SUBCOMMAND(run_status, status, NULL, "Prints the KPIs and their peer groups.", WITH_OPTION(STATE), 0)
SUBCOMMAND(run_daemon, serve, NULL, "Serves members in the foreground, until SIGTERM.",
           WITH_OPTION(STATE) | WITH_OPTION(LISTEN), WITH_OPTION(GATHER) | WITH_OPTION(STEP_TIMEOUT))

int command_provider(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"init", "make the provider's folder", run_init},
        {"load", "load the authority's roll", run_load},
        {"define", "define a KPI", run_define},
        {"status", "print the KPIs and peer groups", run_status},
        {"run", "serve members", run_daemon},
    };

    return cli_dispatch(argc, argv, "Hosts the service.", commands, COUNT_OF(commands));
}
