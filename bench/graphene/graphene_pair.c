#include "bench.h"
#include "event/loop.h"
#include "server/server.h"

struct graphene_pair {
    struct pair pair;
    struct graphene_server *server;
    struct graphene_link *link;
    struct graphene_channel *channel;
    bool fresh, unseen, answered;
    uint8_t client_input[READ_SIZE], server_input[READ_SIZE];
};

static void echo(__attribute__((unused)) void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    graphene_call_respond(call, payload);
}

struct acquaintance acquaint(const char *policy)
{
    struct acquaintance both = {.server.handle = echo};

    MUST(graphene_policy_parse(policy, &both.server.policy));
    both.client.policy = both.server.policy;
    MUST(graphene_identity_generate(&both.server.identity, "server", GRAPHENE_ED25519, both.server.policy.dh));
    MUST(graphene_identity_generate(&both.client.identity, "client", GRAPHENE_ED25519, both.server.policy.dh));
    MUST(graphene_directory_new(&both.server.directory, NULL));
    MUST(graphene_directory_pin(both.server.directory, graphene_identity_record(both.client.identity)));
    both.client.server = graphene_identity_record(both.server.identity);
    return both;
}

static struct graphene_pair *own(const struct end *end)
{
    return (struct graphene_pair *)end->pair;
}

static void server_open(struct end *end)
{
    MUST(graphene_link_new(&own(end)->link, own(end)->server, &(struct hermes_address){.any.sa_family = AF_INET}, NULL,
                           NULL));
}

static bool server_pump(struct end *end)
{
    struct graphene_pair *pair = own(end);

    for (size_t size = READ_SIZE; size == READ_SIZE && graphene_link_wants_input(pair->link);) {
        size = wire_receive(&end->wire, pair->server_input, READ_SIZE);
        graphene_link_receive(pair->link, HERMES_BYTES(pair->server_input, size));
    }
    if (graphene_server_deadline(pair->server) <= hermes_now_ms())
        graphene_server_tick(pair->server);

    struct hermes_bytes output = graphene_link_output(pair->link);
    if (output.size > 0)
        graphene_link_sent(pair->link, wire_send(&end->wire, output.data, output.size));
    return false;
}

static void server_close(struct end *end)
{
    graphene_link_free(TAKE(own(end)->link));
    if (own(end)->unseen)
        memset(own(end)->server->memo, 0, GRAPHENE_NOISE_MEMO_SIZE);
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct graphene_pair *pair = context;

    MUST(response->status);
    INSIST(response->payload.size == pair->pair.payload.size);
    pair->answered = true;
    pair->pair.answered_us = wall_us();
}

static void ask(struct pair *common)
{
    struct graphene_pair *pair = (struct graphene_pair *)common;
    struct graphene_request request = {
        .payload = common->payload, .borrowed = true, .done = on_response, .context = pair};

    pair->answered = false;
    MUST(graphene_channel_send(pair->channel, &request, NULL));
}

static void client_open(struct end *end)
{
    graphene_channel_link_up(own(end)->channel);
}

static bool client_pump(struct end *end)
{
    struct graphene_pair *pair = own(end);

    for (size_t size = READ_SIZE; size == READ_SIZE;) {
        size = wire_receive(&end->wire, pair->client_input, READ_SIZE);
        graphene_channel_receive(pair->channel, HERMES_BYTES(pair->client_input, size));
    }

    struct hermes_bytes output = graphene_channel_output(pair->channel);
    if (output.size > 0)
        graphene_channel_sent(pair->channel, wire_send(&end->wire, output.data, output.size));
    return pair->answered;
}

static void client_close(struct end *end)
{
    if (own(end)->fresh)
        graphene_channel_reset(own(end)->channel);
    graphene_channel_link_down(own(end)->channel, NULL);
}

struct pair *graphene_pair_new(const char *policy, const char *mode, struct hermes_bytes payload)
{
    struct graphene_pair *pair = calloc(1, sizeof *pair);
    struct acquaintance both = acquaint(policy);

    INSIST(pair);
    pair->pair = (struct pair){.client = {client_open, client_pump, client_close},
                               .server = {server_open, server_pump, server_close},
                               .ask = ask,
                               .payload = payload,
                               .keeps_open = strcmp(mode, "open") == 0};
    pair->unseen = strcmp(mode, "unseen") == 0;
    pair->fresh = pair->unseen || strcmp(mode, "fresh") == 0;
    MUST(graphene_server_new(&pair->server, &both.server));
    MUST(graphene_channel_new(&pair->channel, &both.client));
    return &pair->pair;
}
