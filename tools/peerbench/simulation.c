#include "simulation.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <hermes/cli.h>
#include <hermes/clock.h>

#include "common/threads.h"
#include "member/attend.h"
#include "member/results.h"
#include "provider/grouping.h"
#include "provider/provider.h"

enum {
    PERIOD = 2000 * PAILLIER_YEARLY,
    PATIENCE_MS = 24 * 60 * 60 * 1000,
    REQUESTS_EACH = 5 /* and one more for the leader */
};

/* In memory, and shared by this process's connections while one is open. */
static const char database[] = "file:/simulation?vfs=memdb";

struct world {
    const struct simulation *simulation;
    struct identity *authority;
    struct identity *provider_identity;
    struct identity **members;
    struct roll roll;
    struct database *store;
    struct provider_options options;
    struct provider *provider;

    pthread_mutex_t progress_lock;
    struct simulation_result *result;
    atomic_bool failed;
};

static void world_free(struct world *world)
{
    if (world->provider)
        provider_stop(world->provider);
    database_close(world->store);
    roll_free(&world->roll);
    for (size_t i = 0; world->members && i < world->simulation->count; i++)
        identity_free(world->members[i]);
    free(world->members);
    identity_free(world->provider_identity);
    identity_free(world->authority);
}

static hermes_status invent(struct identity **out, const struct identity *authority)
{
    uint8_t seed[KEY_SIZE];

    randombytes_buf(seed, sizeof seed);
    return identity_from_seed(out, seed, authority ? authority->keys.sign : NULL);
}

/* Cohorts are runs of four, and the last takes the rest. */
static hermes_status admit_members(struct world *world)
{
    const struct simulation *simulation = world->simulation;
    AUTO_FREE struct paillier_seat *seats = calloc(simulation->count, sizeof *seats);
    size_t cohorts = simulation->count / PAILLIER_MIN_COHORT;
    struct stored_kpi kpi;

    world->members = calloc(simulation->count, sizeof(struct identity *));
    REQUIRE(seats && world->members, HERMES_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < simulation->count; i++) {
        char name[MEMBER_NAME_SIZE];
        snprintf(name, sizeof name, "company %zu", i + 1);
        TRY(invent(&world->members[i], world->authority));
        TRY(roll_admit(&world->roll, name, &world->members[i]->keys));
        memcpy(seats[i].id, world->members[i]->keys.sign, KEY_SIZE);
        seats[i].cohort = (uint32_t)(i / PAILLIER_MIN_COHORT < cohorts ? i / PAILLIER_MIN_COHORT + 1 : cohorts);
    }
    TRY(store_define(world->store, &(struct definition){.kpi = simulation->kpi}, PAILLIER_MAX_CONTRIBUTORS));
    TRY(store_find_kpi(world->store, simulation->kpi.name, &kpi));
    return grouping_impose(world->store, &kpi, seats, simulation->count);
}

static hermes_status start_provider(struct world *world)
{
    AUTO_BUFFER struct hermes_buffer encoding = {0};
    char address[HERMES_ADDRESS_TEXT_SIZE];

    TRY(invent(&world->provider_identity, world->authority));
    world->options = (struct provider_options){.identity = world->provider_identity,
                                               .database = database,
                                               .address.v4 = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
                                               .gather_ms = PATIENCE_MS,
                                               .step_ms = PATIENCE_MS,
                                               .quiet = true,
                                               .least_contributors = world->simulation->least_contributors,
                                               .sequential = world->simulation->sequential,
                                               .layout = world->simulation->layout};
    TRY(provider_start(&world->provider, &world->options));
    TRY(roll_appoint(&world->roll, hermes_address_format(provider_address(world->provider), address),
                     &world->provider_identity->keys));
    world->roll.serial = 1;
    world->roll.not_after = HERMES_NEVER;
    TRY(roll_encode(&encoding, &world->roll, world->authority));
    return store_set_roll(world->store, hermes_buffer_bytes(&encoding), world->provider_identity);
}

/* These identities serve one run, so their ledgers need no disk. */
static hermes_status forget_ledger(__attribute__((unused)) void *context,
                                   __attribute__((unused)) const struct paillier_ledger *ledger)
{
    return HERMES_OK;
}

static hermes_status observe(void *context, const struct news *news)
{
    struct world *world = context;

    REQUIRE(!world->failed, HERMES_ERR_INVALID, "another member has failed");
    if (!news || news->kind != NEWS_WORK)
        return HERMES_OK;
    if (world->simulation->delay_ms)
        threads_sleep(world->simulation->delay_ms);

    pthread_mutex_lock(&world->progress_lock);
    world->result->requests++;
    world->result->request_bytes += news->work.size;
    if (world->simulation->show_progress)
        cli_progress("Computing", world->result->requests, REQUESTS_EACH * world->simulation->count + 1);
    pthread_mutex_unlock(&world->progress_lock);
    return HERMES_OK;
}

static hermes_status play_member(void *context, size_t index)
{
    struct world *world = context;
    const struct simulation *simulation = world->simulation;
    AUTO(graphene_client_free) struct graphene_client *link = NULL;
    struct paillier_trust trust = roll_trust(&world->roll);
    bool contributed;

    TRY(link_open(&link, world->members[index], &world->roll));
    TRY(attend(&(struct attendance){.link = link,
                                    .identity = world->members[index],
                                    .roll = &world->roll,
                                    .kpi = simulation->kpi,
                                    .period = PERIOD,
                                    .value = simulation->values[index],
                                    .deadline_ms = hermes_now_ms() + PATIENCE_MS,
                                    .least_contributors = simulation->least_contributors,
                                    .context = world,
                                    .store = forget_ledger,
                                    .observe = observe}));
    if (index > 0)
        return HERMES_OK;
    trust.least_contributors = simulation->least_contributors;
    return results_next(link, &trust, NULL, &simulation->kpi, PERIOD, &world->result->summary, &contributed);
}

hermes_status simulate(const struct simulation *simulation, struct simulation_result *result)
{
    CLEANUP(world_free)
    struct world world = {.simulation = simulation, .progress_lock = PTHREAD_MUTEX_INITIALIZER, .result = result};
    size_t least = simulation->least_contributors ? simulation->least_contributors : PAILLIER_MIN_CONTRIBUTORS;

    REQUIRE(simulation->count >= least, HERMES_ERR_LIMIT,
            "too few members: %zu, where a peer group needs at least %zu to hide their values", simulation->count,
            least);
    REQUIRE(simulation->count <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT,
            "too many members: %zu, where a peer group has at most %d", simulation->count, PAILLIER_MAX_CONTRIBUTORS);
    *result = (struct simulation_result){0};
    TRY(store_open(&world.store, database, true));
    TRY(invent(&world.authority, NULL));
    TRY(admit_members(&world));
    TRY(start_provider(&world));
    TRY(threads_run(simulation->count, play_member, &world, &world.failed));
    REQUIRE(result->summary.count == simulation->count, HERMES_ERR_VERIFY, "the result lacks some members");
    return HERMES_OK;
}
