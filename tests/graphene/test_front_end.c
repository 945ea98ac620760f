/* The front end with three instances, over loopback. */
#include <event2/event.h>

#include <hermes/graphene.h>
#include <hermes/graphene_engine.h>

#include "event/front_end.h"
#include "unit.h"
#include "wire/schedule.h"

enum {
    INSTANCES = 3,
    CLIENTS = 4 * INSTANCES
};

struct member {
    uint8_t number;
    struct graphene_server *server;
    struct graphene_listener *streams, *datagrams;
};

struct farm {
    struct event_base *base;
    struct graphene_identity *identity;
    struct member members[INSTANCES];
    struct graphene_front_end *front_end;
    struct graphene_client *clients[CLIENTS];
    int answer;
};

static void say_number(void *context, struct graphene_call *call, __attribute__((unused)) struct hermes_bytes payload)
{
    graphene_call_respond(call, HERMES_BYTES(&((struct member *)context)->number, 1));
}

static void instance_stop(struct member *instance)
{
    graphene_listener_free(TAKE(instance->streams));
    graphene_listener_free(TAKE(instance->datagrams));
    graphene_server_free(TAKE(instance->server));
}

static void instance_start(struct farm *farm, uint8_t number, struct hermes_address *address)
{
    struct member *instance = &farm->members[number];

    instance->number = number;
    assert_ok(
        graphene_server_new(&instance->server, &(struct graphene_server_options){.policy = GRAPHENE_POLICY_DEFAULT,
                                                                                 .identity = farm->identity,
                                                                                 .admit_strangers = true,
                                                                                 .context = instance,
                                                                                 .handle = say_number,
                                                                                 .instance = number,
                                                                                 .behind_front_end = true}));
    do { /* until a port is free for both */
        graphene_listener_free(TAKE(instance->streams));
        /* Others speak from 127.0.0.1, where one that drew a dead instance's port would swallow what is sent there. */
        assert_ok(hermes_address_parse("127.0.0.2:0", address));
        assert_ok(graphene_listen(&instance->streams, farm->base, instance->server, address));
        *address = *graphene_listener_address(instance->streams);
    } while (graphene_listen_udp(&instance->datagrams, farm->base, instance->server, address) != HERMES_OK);
}

static void farm_start(struct farm *farm, bool udp)
{
    struct hermes_address addresses[INSTANCES];
    struct graphene_front_end_options options = {.instances = addresses, .instance_count = INSTANCES, .udp = udp};

    farm->base = event_base_new();
    assert_ok(graphene_identity_generate(&farm->identity, "shop", GRAPHENE_ED25519, GRAPHENE_X25519));
    for (size_t i = 0; i < INSTANCES; i++)
        instance_start(farm, (uint8_t)i, &addresses[i]);
    assert_ok(hermes_address_parse("127.0.0.1:0", &options.address));
    for (int tries = 0; graphene_front_end_new(&farm->front_end, farm->base, &options) != HERMES_OK; tries++)
        require(tries < 10, "%s", hermes_error_message());
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_ok(graphene_client_new(&farm->clients[i], &(struct graphene_client_options){
                                                             .policy = GRAPHENE_POLICY_DEFAULT,
                                                             .identity = farm->identity,
                                                             .server = graphene_identity_record(farm->identity),
                                                             .addresses = graphene_front_end_address(farm->front_end),
                                                             .address_count = 1,
                                                             .udp = udp,
                                                             .one_shot = i % 2}));
        assert_ok(graphene_client_attach(farm->clients[i], farm->base));
    }
}

static void farm_stop(struct farm *farm)
{
    for (size_t i = 0; i < CLIENTS; i++)
        graphene_client_free(farm->clients[i]);
    graphene_front_end_free(farm->front_end);
    for (size_t i = 0; i < INSTANCES; i++)
        instance_stop(&farm->members[i]);
    graphene_identity_release(farm->identity);
    event_base_free(farm->base);
}

static void on_response(void *context, const struct graphene_response *response)
{
    assert_ok(response->status);
    ((struct farm *)context)->answer = response->payload.data[0];
}

static int who_answers(struct farm *farm, size_t client)
{
    struct graphene_request request = {.idempotent = true, .done = on_response, .context = farm};

    farm->answer = -1;
    assert_ok(graphene_client_send(farm->clients[client], &request, NULL));
    while (farm->answer < 0)
        event_base_loop(farm->base, EVLOOP_ONCE);
    return farm->answer;
}

TEST(sessions_are_spread_return_home_and_survive_a_dead_instance)
{
    for (int udp = 0; udp < 2; udp++) {
        CLEANUP(farm_stop) struct farm farm = {0};

        farm_start(&farm, udp);
        for (size_t i = 0; i < CLIENTS; i++)
            assert_int_equal(who_answers(&farm, i), i % INSTANCES);
        for (size_t i = CLIENTS; i-- > 0;)
            assert_int_equal(who_answers(&farm, i), i % INSTANCES);
        for (size_t i = 0; i < INSTANCES; i++) {
            assert_int_equal(graphene_server_stats(farm.members[i].server).handshakes, CLIENTS / INSTANCES);
            assert_true(graphene_server_stats(farm.members[i].server).reconnections >= CLIENTS / INSTANCES / 2);
        }

        instance_stop(&farm.members[1]);
        for (size_t i = 0; i < CLIENTS; i++) {
            int number = who_answers(&farm, i);
            assert_true(i % INSTANCES == 1 ? number != 1 : number == (int)(i % INSTANCES));
        }
        assert_int_equal(graphene_server_stats(farm.members[0].server).handshakes +
                             graphene_server_stats(farm.members[2].server).handshakes,
                         CLIENTS);
    }
}

TEST(an_instance_that_is_wrongly_taken_for_dead_keeps_its_sessions)
{
    for (int udp = 0; udp < 2; udp++) {
        CLEANUP(farm_stop) struct farm farm = {0};

        farm_start(&farm, udp);
        assert_int_equal(who_answers(&farm, 1), 0);
        farm.front_end->instances[0].dead_until_ms = HERMES_NEVER;
        assert_int_equal(who_answers(&farm, 1), 0);
        for (size_t i = 2; i < CLIENTS; i++)
            assert_int_not_equal(who_answers(&farm, i), 0);
        assert_int_equal(graphene_server_stats(farm.members[0].server).handshakes, 1);
    }
}

TEST(a_handshake_that_is_abandoned_before_its_answer_is_charged)
{
    CLEANUP(farm_stop) struct farm farm = {0};
    uint64_t debts = 0;

    farm_start(&farm, false);
    graphene_listener_free(TAKE(farm.members[0].streams));
    struct hermes_address *mute_address = &farm.front_end->instances[0].address;
    AUTO_CLOSE int mute = -1;
    assert_ok(hermes_address_parse("127.0.0.1:0", mute_address));
    assert_ok(graphene_socket_bind(&mute, SOCK_STREAM, mute_address));

    assert_ok(graphene_client_send(farm.clients[0], &(struct graphene_request){0}, NULL));
    while (poll(&(struct pollfd){mute, POLLIN}, 1, 1) == 0)
        event_base_loop(farm.base, EVLOOP_NONBLOCK);
    graphene_client_free(TAKE(farm.clients[0]));
    while (farm.front_end->relay_count > 0)
        event_base_loop(farm.base, EVLOOP_ONCE);
    for (size_t i = 0; i < GUARD_SLOTS; i++)
        debts += farm.front_end->guard.debts[i].paid_ms > 0;
    assert_int_equal(debts, 1);
}

/* Sessions on one socket, as behind a relay of datagrams. */
struct shared_socket {
    int fd;
    struct graphene_channel *channels[2 * INSTANCES];
};

static void shared_socket_close(struct shared_socket *shared)
{
    for (size_t i = 0; i < COUNT_OF(shared->channels); i++)
        graphene_channel_free(shared->channels[i]);
    close(shared->fd);
}

static int who_answers_on(struct farm *farm, const struct shared_socket *shared, size_t number)
{
    struct graphene_channel *channel = shared->channels[number];
    uint8_t input[GRAPHENE_DATAGRAM_LIMIT];

    farm->answer = -1;
    assert_ok(graphene_channel_send(channel, &(struct graphene_request){.done = on_response, .context = farm}, NULL));
    graphene_channel_link_up(channel);
    while (farm->answer < 0) {
        for (struct hermes_bytes out; (out = graphene_channel_output(channel)).size > 0;)
            graphene_channel_sent(channel, (size_t)send(shared->fd, out.data, out.size, 0));
        event_base_loop(farm->base, EVLOOP_NONBLOCK);
        ssize_t size = recv(shared->fd, input, sizeof input, 0);
        if (size > 0)
            graphene_channel_receive(channel, HERMES_BYTES(input, (size_t)size));
        graphene_channel_tick(channel);
    }
    return farm->answer;
}

TEST(sessions_that_share_an_address_keep_their_own_instances)
{
    CLEANUP(farm_stop) struct farm farm = {0};

    farm_start(&farm, true);
    CLEANUP(shared_socket_close)
    struct shared_socket shared = {graphene_socket_dial(SOCK_DGRAM, graphene_front_end_address(farm.front_end))};
    struct graphene_client_options options = {.policy = GRAPHENE_POLICY_DEFAULT,
                                              .identity = farm.identity,
                                              .server = graphene_identity_record(farm.identity),
                                              .udp = true};
    for (size_t i = 0; i < COUNT_OF(shared.channels); i++)
        assert_ok(graphene_channel_new(&shared.channels[i], &options));
    for (size_t i = 0; i < 3 * COUNT_OF(shared.channels); i++)
        assert_int_equal(who_answers_on(&farm, &shared, i % COUNT_OF(shared.channels)), i % INSTANCES);
    for (size_t i = 0; i < INSTANCES; i++)
        assert_int_equal(graphene_server_stats(farm.members[i].server).reconnections, 0);
    assert_int_equal(farm.front_end->flow_count, COUNT_OF(shared.channels));
}

TEST(made_up_session_ids_keep_no_flow_and_push_out_no_open_one)
{
    CLEANUP(farm_stop) struct farm farm = {0};
    uint8_t recon[GRAPHENE_HEADER_SIZE + RECON_SIZE + COOKIE_SIZE] = {FRAME_RECON, 0, 0, RECON_SIZE + COOKIE_SIZE};
    uint8_t hint[COOKIE_HINT_SIZE];

    farm_start(&farm, true);
    farm.front_end->max_connections = 4;
    assert_int_equal(who_answers(&farm, 0), 0);
    AUTO_CLOSE int fd = graphene_socket_dial(SOCK_DGRAM, graphene_front_end_address(farm.front_end));
    for (uint8_t i = 0; i < 20; i++) {
        recon[GRAPHENE_HEADER_SIZE + GRAPHENE_SID_SIZE - 1] = i;
        assert_int_equal(send(fd, recon, sizeof recon, 0), sizeof recon);
        while (recv(fd, hint, sizeof hint, 0) < 0)
            event_base_loop(farm.base, EVLOOP_ONCE);
        assert_int_equal(hint[0], i == 0 ? FRAME_ERR_HINT : FRAME_EXP_HINT);
        if (i == 0)
            memcpy(recon + sizeof recon - COOKIE_SIZE, hint + sizeof hint - COOKIE_SIZE, COOKIE_SIZE);
        assert_int_equal(farm.front_end->flow_count, 1);
    }
    for (uint8_t i = 0; i < 20; i++) { /* faster than an instance can refuse them */
        recon[GRAPHENE_HEADER_SIZE + GRAPHENE_SID_SIZE - 1] = i;
        assert_int_equal(send(fd, recon, sizeof recon, 0), sizeof recon);
    }
    assert_int_equal(who_answers(&farm, 0), 0);
    assert_int_equal(graphene_server_stats(farm.members[0].server).reconnections, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sessions_are_spread_return_home_and_survive_a_dead_instance),
        cmocka_unit_test(an_instance_that_is_wrongly_taken_for_dead_keeps_its_sessions),
        cmocka_unit_test(a_handshake_that_is_abandoned_before_its_answer_is_charged),
        cmocka_unit_test(sessions_that_share_an_address_keep_their_own_instances),
        cmocka_unit_test(made_up_session_ids_keep_no_flow_and_push_out_no_open_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
