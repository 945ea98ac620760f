#include "world.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>

#include "client/channel.h"

static void handle(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    struct world *world = context;

    world->runs++;
    hermes_write(&world->seen, payload.data, payload.size);
    hermes_buffer_free(&world->request_receipt);
    if (graphene_call_evidence(call))
        assert_ok(graphene_receipt_write(&world->request_receipt, graphene_call_evidence(call)));
    if (world->hold)
        world->held[world->held_count++] = call;
    else
        graphene_call_respond(call, payload);
}

static void queue_reply(void *context, __attribute__((unused)) const struct hermes_address *to,
                        struct hermes_bytes datagram)
{
    hermes_write_field16(&((struct world *)context)->replies, datagram);
}

void world_start(struct world *world, struct graphene_policy policy)
{
    struct graphene_server_options *server = &world->server_options;
    struct graphene_client_options *client = &world->client_options;
    enum graphene_sig root = policy.sig ? policy.sig : GRAPHENE_ED25519;

    world->clock = (struct graphene_clock){.now_ms = 1000000, .unix_time = START_DATE};
    world->port = (struct graphene_port){queue_reply, world};
    assert_ok(hermes_address_parse("127.0.0.1:1000", &world->address));
    if (!world->client_identity)
        assert_ok(graphene_identity_generate(&world->client_identity, "client", root, policy.dh));
    if (!world->server_identity)
        assert_ok(graphene_identity_generate(&world->server_identity, "server", root, policy.dh));
    if (!world->directory) {
        assert_ok(
            graphene_directory_new(&world->directory, &(struct graphene_directory_options){.clock = &world->clock}));
        assert_ok(graphene_directory_pin(world->directory, graphene_identity_record(world->client_identity)));
    }

    server->policy = policy;
    server->identity = world->server_identity;
    server->directory = world->sodium ? NULL : world->directory;
    server->admit_strangers |= world->sodium;
    server->context = world;
    server->handle = handle;
    server->clock = client->clock = &world->clock;
    assert_ok((world->sodium ? graphene_server_new_sodium : graphene_server_new)(&world->server, server));
    client->policy = client->policy.level ? client->policy : policy;
    client->identity = world->client_identity;
    client->server = client->server ? client->server : graphene_identity_record(world->server_identity);
    assert_ok((world->sodium ? graphene_channel_new_sodium : graphene_channel_new)(&world->channel, client));
}

void world_stop(struct world *world)
{
    struct hermes_buffer *buffers[] = {&world->seen,       &world->request_receipt, &world->upstream,
                                       &world->downstream, &world->replies,         &world->delayed};

    graphene_channel_free(world->channel);
    graphene_link_free(world->link);
    graphene_server_free(world->server);
    for (size_t i = 0; i < world->held_count; i++)
        if (world->held[i])
            graphene_call_respond(world->held[i], TEXT_BYTES("late"));
    graphene_directory_free(world->directory);
    graphene_identity_release(world->client_identity);
    graphene_identity_release(world->server_identity);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        hermes_buffer_free(buffers[i]);
}

void world_cut(struct world *world)
{
    graphene_link_free(TAKE(world->link));
    if (world->up)
        graphene_channel_link_down(world->channel, "the wire was cut");
    world->up = false;
}

void world_restart_server(struct world *world)
{
    world_cut(world);
    graphene_server_free(world->server);
    assert_ok(graphene_server_new(&world->server, &world->server_options));
}

static void deliver(struct world *world, bool up, struct hermes_bytes bytes)
{
    if (!up && !world->deaf)
        graphene_channel_receive(world->channel, bytes);
    else if (up && world->client_options.udp)
        graphene_server_receive_datagram(world->server, &world->port, &world->address, bytes);
    else if (up)
        graphene_link_receive(world->link, bytes);
}

static bool happens(const struct world *world)
{
    return world->loss_percent > 0 && randombytes_uniform(100) < world->loss_percent;
}

/* Takes the buffer. */
static void carry(struct world *world, bool up, struct hermes_buffer taken)
{
    AUTO_BUFFER struct hermes_buffer bytes = taken;
    size_t before = world->bytes;

    hermes_write(up ? &world->upstream : &world->downstream, bytes.data, bytes.size);
    world->bytes += bytes.size;
    if (world->flip_byte > before && world->flip_byte <= world->bytes)
        bytes.data[world->flip_byte - before - 1] ^= (uint8_t)(1 << world->flip_byte % 8);
    if (world->cut_before_byte > before && world->cut_before_byte <= world->bytes) {
        deliver(world, up, HERMES_BYTES(bytes.data, world->cut_before_byte - before - 1));
        world_cut(world);
        return;
    }
    if (happens(world)) {
        hermes_write_u8(&world->delayed, up);
        hermes_write_field16(&world->delayed, hermes_buffer_bytes(&bytes));
    }
    if (++world->datagrams != world->drop_datagram && !happens(world))
        deliver(world, up, hermes_buffer_bytes(&bytes));
}

static struct hermes_buffer copy_of(struct hermes_bytes bytes)
{
    struct hermes_buffer copy = {0};

    hermes_write(&copy, bytes.data, bytes.size);
    return copy;
}

static struct hermes_buffer take(struct hermes_buffer *buffer)
{
    struct hermes_buffer taken = *buffer;

    *buffer = (struct hermes_buffer){0};
    return taken;
}

static void follow_wishes(struct world *world)
{
    if (world->up &&
        (!graphene_channel_wants_link(world->channel) || (world->link && graphene_link_is_closed(world->link))))
        world_cut(world);
    if (world->up || !graphene_channel_wants_link(world->channel))
        return;
    if (!world->client_options.udp)
        assert_ok(graphene_link_new(&world->link, world->server, &world->address, NULL, NULL));
    world->up = true;
    graphene_channel_link_up(world->channel);
}

static bool step(struct world *world)
{
    size_t before = world->bytes;
    bool was_up = world->up;

    follow_wishes(world);
    struct hermes_bytes output = graphene_channel_output(world->channel);
    if (output.size > 0 && (!world->link || graphene_link_wants_input(world->link))) {
        struct hermes_buffer copy = copy_of(output);
        graphene_channel_sent(world->channel, output.size);
        carry(world, true, copy);
    }
    graphene_server_tick(world->server);
    if (world->link && (output = graphene_link_output(world->link)).size > 0) {
        struct hermes_buffer copy = copy_of(output);
        graphene_link_sent(world->link, output.size);
        carry(world, false, copy);
    }

    AUTO_BUFFER struct hermes_buffer replies = take(&world->replies);
    for (struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&replies)); in.rest.size > 0;)
        carry(world, false, copy_of(hermes_read_field16(&in)));
    graphene_channel_tick(world->channel);
    return world->bytes != before || world->up != was_up || graphene_channel_wants_link(world->channel) != world->up ||
           graphene_channel_output(world->channel).size > 0 || (world->link && graphene_link_is_closed(world->link));
}

void world_settle(struct world *world)
{
    for (int steps = 0; step(world); steps++)
        require(steps < 100000, "the two ends never fall silent");
}

void world_wait(struct world *world, uint64_t ms)
{
    AUTO_BUFFER struct hermes_buffer delayed = take(&world->delayed);

    world->clock.unix_time += (world->clock.now_ms + ms) / 1000 - world->clock.now_ms / 1000;
    world->clock.now_ms += ms;
    world_settle(world);
    for (struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&delayed)); in.rest.size > 0;) {
        bool up = hermes_read_u8(&in);
        deliver(world, up, hermes_read_field16(&in));
    }
    world_settle(world);
}

void world_run(struct world *world)
{
    uint64_t deadline;

    world_settle(world);
    while ((deadline = graphene_channel_deadline(world->channel)) != HERMES_NEVER)
        world_wait(world, MAX(deadline, world->clock.now_ms + 1) - world->clock.now_ms);
}

static void keep_outcome(void *context, const struct graphene_response *response)
{
    struct outcome *outcome = context;

    assert_false(outcome->ended);
    outcome->ended = true;
    outcome->status = response->status;
    snprintf(outcome->message, sizeof outcome->message, "%s", hermes_error_message());
    hermes_write(&outcome->payload, response->payload.data, response->payload.size);
    if (response->evidence)
        assert_ok(graphene_receipt_write(&outcome->receipt, response->evidence));
}

void outcome_free(struct outcome *outcome)
{
    hermes_buffer_free(&outcome->payload);
    hermes_buffer_free(&outcome->receipt);
}

uint64_t world_send(struct world *world, struct graphene_request request, struct outcome *outcome)
{
    uint64_t ticket = 0;

    request.done = keep_outcome;
    request.context = outcome;
    assert_ok(graphene_channel_send(world->channel, &request, &ticket));
    return ticket;
}

hermes_status world_ask(struct world *world, struct graphene_request request)
{
    OUTCOME outcome = {0};

    world_send(world, request, &outcome);
    world_run(world);
    assert_true(outcome.ended);
    REQUIRE(outcome.status == HERMES_OK, outcome.status, "%s", outcome.message);
    REQUIRE(outcome.payload.size == request.payload.size &&
                (request.payload.size == 0 ||
                 memcmp(outcome.payload.data, request.payload.data, request.payload.size) == 0),
            HERMES_ERR_INVALID, "the response is not the echo");
    return HERMES_OK;
}

hermes_status world_echo(struct world *world, const char *text)
{
    return world_ask(world, (struct graphene_request){.payload = TEXT_BYTES(text)});
}

hermes_status world_intrude(struct world *world, const char *source, struct hermes_bytes stream)
{
    struct hermes_address from;
    struct graphene_link *link = NULL;
    struct graphene_frame frame;

    assert_ok(hermes_address_parse(source, &from));
    assert_ok(graphene_link_new(&link, world->server, &from, NULL, NULL));
    graphene_link_receive(link, stream);
    graphene_server_tick(world->server);
    assert_ok(graphene_frame_parse(&frame, graphene_link_output(link), GRAPHENE_FRAME_LIMIT));
    assert_true(frame.whole.size > 0);

    hermes_status status = graphene_hint_status(&frame);
    graphene_link_free(link);
    return status;
}

struct graphene_frame frame_at(const struct hermes_buffer *stream, size_t index)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(stream));
    struct graphene_frame frame = {0};

    for (size_t i = 0; i <= index; i++) {
        assert_ok(graphene_frame_parse(&frame, in.rest, GRAPHENE_MAX_FRAME_LIMIT));
        require(frame.whole.size > 0, "there are only %zu frames", i);
        hermes_read_view(&in, frame.whole.size);
    }
    return frame;
}
