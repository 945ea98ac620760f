#include "world.h"

#include <stdio.h>

#include "seeded.h"

enum {
    SOME_DATE = 1800000000,
    YEAR_S = 365 * 24 * 60 * 60
};

static void credentials_free(struct ccbke_credentials *credentials)
{
    graphene_identity_release(credentials->identity);
    graphene_record_release(credentials->record);
}

static void issue(struct ccbke_credentials *credentials, uint32_t roles, struct graphene_identity *authority)
{
    struct graphene_record fields = *graphene_identity_record(credentials->identity);

    fields.roles = roles;
    assert_ok(graphene_record_issue(&credentials->record, &fields, graphene_identity_signer(authority)));
}

void world_enrol(struct world *world, struct ccbke_credentials *credentials, const char *name, uint32_t roles,
                 struct graphene_identity *authority)
{
    credentials_free(credentials);
    assert_ok(graphene_identity_generate(&credentials->identity, name, graphene_identity_record(world->authority)->sig,
                                         world->policy.dh));
    issue(credentials, roles, authority);
    credentials->policy = world->policy;
    credentials->clock = &world->clock;
}

static int compare_kids(const void *a, const void *b)
{
    return memcmp(a, b, GRAPHENE_KID_SIZE);
}

void world_revoke(struct world *world, const struct ccbke_credentials *who)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    if (who) {
        write_bytes(&world->revoked, ARRAY_BYTES(who->record->kid));
        qsort(world->revoked.data, world->revoked.size / GRAPHENE_KID_SIZE, GRAPHENE_KID_SIZE, compare_kids);
    }

    struct graphene_status status = {.serial = graphene_directory_serial(world->nodes_trust) + 1,
                                     .not_after = SOME_DATE + YEAR_S,
                                     .revoked = hermes_buffer_bytes(&world->revoked)};

    assert_ok(graphene_status_issue(&encoded, &status, graphene_identity_signer(world->authority)));
    assert_ok(graphene_directory_set_status(world->nodes_trust, hermes_buffer_bytes(&encoded), NULL, 0));
    assert_ok(graphene_directory_set_status(world->controller_trusts, hermes_buffer_bytes(&encoded), NULL, 0));
}

void world_pass(struct world *world, uint64_t ms)
{
    world->clock.now_ms += ms;
    world->clock.unix_time = SOME_DATE + world->clock.now_ms / 1000;
}

/* Answers with its name and then the request. */
static void on_call(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    struct host *host = context;
    AUTO_BUFFER struct hermes_buffer answer = {0};

    host->requests++;
    write_bytes(&answer, TEXT_BYTES(host->name));
    write_bytes(&answer, payload);
    if (same_bytes(payload, TEXT_BYTES("hold")))
        host->held = call;
    else
        graphene_call_respond(call, hermes_buffer_bytes(&answer));
}

static void on_keyed(void *context, struct graphene_session *session)
{
    struct host *host = context;

    host->keyed++;
    assert_ok(ccbke_node_export(host->node, session, "test", host->key, sizeof host->key));
}

static void on_refused(void *context, const struct hermes_address *from)
{
    struct host *host = context;

    (void)from;
    snprintf(host->refusal, sizeof host->refusal, "%s", hermes_error_message());
}

void host_stop(struct host *host)
{
    world_cut_wires(host->world, host);
    if (host->relay)
        ccbke_relay_free(TAKE(host->relay));
    else
        graphene_server_free(host->server);
    host->server = NULL;
    ccbke_node_free(TAKE(host->node));
    ccbke_roster_free(TAKE(host->children));
}

void host_restart(struct host *host)
{
    const struct ccbke_credentials *own = &host->credentials;

    host_stop(host);
    assert_ok(graphene_server_new(&host->server, &(struct graphene_server_options){.policy = own->policy,
                                                                                   .identity = own->identity,
                                                                                   .directory = own->directory,
                                                                                   .clock = own->clock,
                                                                                   .handle = on_call,
                                                                                   .context = host}));
    assert_ok(
        ccbke_node_new(&host->node, host->server, &(struct ccbke_node_options){*own, on_keyed, on_refused, host}));
}

void world_add_relay(struct world *world, size_t index, const char *children)
{
    struct host *host = &world->relays[index];

    assert_ok(ccbke_roster_parse(&host->children, TEXT_BYTES(children)));
    assert_ok(ccbke_relay_on(&host->relay, world_network(world), host->children, &world->clock));
    host->server = host->relay->server;
}

static void on_settled(void *context, size_t node)
{
    struct world *world = context;

    world->hosts[node].settled_ms = world->clock.now_ms;
}

void world_control(struct world *world, const char *roster)
{
    AUTO_BUFFER struct hermes_buffer everybody = {0};

    ccbke_controller_free(TAKE(world->controller));
    ccbke_roster_free(TAKE(world->roster));
    for (size_t i = 0; i < world->count; i++)
        hermes_write_format(&everybody, "n%zu 127.0.0.1:%zu\n", i, i + 1);
    assert_ok(ccbke_roster_parse(&world->roster, roster ? TEXT_BYTES(roster) : hermes_buffer_bytes(&everybody)));
    world->options.roster = world->roster;
    assert_ok(ccbke_controller_on(&world->controller, world_network(world), &world->options));
}

struct world *world_new(size_t nodes, const char *policy, enum graphene_sig keys)
{
    struct world *world = calloc(1, sizeof *world);
    struct host *hosts = calloc(nodes, sizeof *hosts);

    require(world && hosts, "out of memory");
    seed_randomness(nodes);
    *world = (struct world){.hosts = hosts, .count = nodes, .options = {.settled = on_settled, .context = world}};
    TAILQ_INIT(&world->wires);
    world_pass(world, HOUR_MS);
    assert_ok(graphene_policy_parse(policy, &world->policy));
    assert_ok(graphene_identity_generate(&world->authority, "authority", keys, GRAPHENE_X25519));

    struct graphene_directory_options trust = {graphene_identity_record(world->authority), .clock = &world->clock};
    assert_ok(graphene_directory_new(&world->nodes_trust, &trust));
    assert_ok(graphene_directory_new(&world->controller_trusts, &trust));
    world_revoke(world, NULL);
    for (size_t i = 0; i < MAX_RELAYS; i++)
        world->relays[i].world = world;
    for (size_t i = 0; i < nodes; i++) {
        hosts[i] = (struct host){world, .credentials.directory = world->nodes_trust};
        snprintf(hosts[i].name, sizeof hosts[i].name, "n%u", (unsigned)i);
        world_enrol(world, &hosts[i].credentials, hosts[i].name, 0, world->authority);
        host_restart(&hosts[i]);
    }
    world->options.credentials.directory = world->controller_trusts;
    world_enrol(world, &world->options.credentials, "controller", GRAPHENE_ROLE_CONTROLLER, world->authority);
    world_control(world, NULL);
    return world;
}

struct world *world_of(size_t nodes)
{
    return world_new(nodes, "encrypt", GRAPHENE_ED25519);
}

void world_free(struct world *world)
{
    ccbke_controller_free(world->controller);
    for (size_t i = 0; i < MAX_RELAYS; i++)
        host_stop(&world->relays[i]);
    for (size_t i = 0; i < world->count; i++) {
        host_stop(&world->hosts[i]);
        credentials_free(&world->hosts[i].credentials);
    }
    world_cut_wires(world, NULL);
    credentials_free(&world->options.credentials);
    ccbke_roster_free(world->roster);
    graphene_directory_free(world->nodes_trust);
    graphene_directory_free(world->controller_trusts);
    graphene_identity_release(world->authority);
    hermes_buffer_free(&world->revoked);
    free(world->hosts);
    free(world);
}

static void check_answer(void *context, const struct graphene_response *response)
{
    const struct host *host = context;
    AUTO_BUFFER struct hermes_buffer expected = {0};

    assert_ok(response->status);
    hermes_write_format(&expected, "%s, are you there?", host->name);
    assert_true(same_bytes(response->payload, hermes_buffer_bytes(&expected)));
}

static void assert_range_agreed(struct world *world, size_t first, size_t end)
{
    uint8_t key[KEY_SIZE];

    for (size_t i = first; i < end; i++) {
        struct host *host = &world->hosts[i];
        assert_ok(ccbke_export(world->controller, i, "test", key, sizeof key));
        assert_memory_equal(key, host->key, sizeof key);
        host->requests = 0;
        assert_ok(ccbke_send(
            world->controller, i,
            &(struct graphene_request){TEXT_BYTES(", are you there?"), .done = check_answer, .context = host}));
    }
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    for (size_t i = first; i < end; i++)
        assert_int_equal(world->hosts[i].requests, 1);
}

void assert_agreed(struct world *world, size_t node)
{
    assert_range_agreed(world, node, node + 1);
}

void assert_all_agreed(struct world *world)
{
    assert_range_agreed(world, 0, ccbke_roster_count(world->roster));
}
