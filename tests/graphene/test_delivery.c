/* At most once, whatever the network, the server or fork() does. */
#include <sys/wait.h>

#include "seeded.h"
#include "world.h"

enum {
    MINUTE_MS = 60 * 1000
};

static void assert_answer(const struct outcome *outcome, struct hermes_bytes expected)
{
    require(outcome->ended && outcome->status == HERMES_OK, "the request failed: %s", outcome->message);
    assert_int_equal(outcome->payload.size, expected.size);
    assert_memory_equal(outcome->payload.data, expected.data, expected.size);
}

/* Two pipelined requests, and one after them. */
static void converse(struct world *world)
{
    OUTCOME first = {0};
    OUTCOME second = {0};

    world_start(world, GRAPHENE_POLICY_SODIUM);
    world_send(world, (struct graphene_request){.payload = TEXT_BYTES("first")}, &first);
    world_send(world, (struct graphene_request){.payload = TEXT_BYTES("second")}, &second);
    world_run(world);
    assert_answer(&first, TEXT_BYTES("first"));
    assert_answer(&second, TEXT_BYTES("second"));
    assert_ok(world_echo(world, "third"));
    assert_int_equal(world->runs, 3);
}

TEST(a_cut_at_any_byte_gives_one_run_and_the_right_response)
{
    WORLD clean = {0};

    converse(&clean);
    for (size_t byte = 1; byte <= clean.bytes; byte++) {
        WORLD world = {.cut_before_byte = byte};
        converse(&world);
        assert_true(world.bytes > clean.bytes);
    }
}

TEST(so_does_the_loss_of_any_datagram)
{
    WORLD clean = {.client_options.udp = true};

    converse(&clean);
    for (size_t datagram = 1; datagram <= clean.datagrams; datagram++) {
        WORLD world = {.client_options.udp = true, .drop_datagram = datagram};
        converse(&world);
        assert_int_equal(graphene_server_stats(world.server).key_agreements, 1);
    }
}

TEST(random_loss_delay_cancellation_and_moves_never_run_a_request_twice)
{
    enum {
        REQUESTS = 200
    };

    for (int schedule = 0; schedule < 60; schedule++) {
        WORLD world = {.client_options.udp = schedule % 2, .client_options.keep_trying = true};
        struct outcome outcomes[REQUESTS] = {0};
        bool cancelled[REQUESTS] = {0};
        unsigned runs[REQUESTS] = {0};

        world_start(&world, GRAPHENE_POLICY_SODIUM);
        world.loss_percent = schedule % 2 ? 15 : 0;
        for (int i = 0; i < REQUESTS; i++) {
            uint8_t number = (uint8_t)i;
            struct graphene_request request = {.payload = {&number, 1},
                                               .deadline_ms = world.clock.now_ms + 3 * MINUTE_MS};
            uint64_t ticket = world_send(&world, request, &outcomes[i]);
            uint32_t chance = randombytes_uniform(20);

            if (chance < 6)
                world_wait(&world, randombytes_uniform(100));
            if (chance % 5 == 0 && (cancelled[i] = !outcomes[i].ended))
                graphene_channel_cancel(world.channel, ticket);
            if (chance == 1 && world.client_options.udp)
                world.address.v4.sin_port++;
            else if (chance < 3 && !world.client_options.udp)
                world.cut_before_byte = world.bytes + 1 + randombytes_uniform(200);
        }
        world_run(&world);
        for (size_t i = 0; i < world.seen.size; i++)
            assert_int_equal(++runs[world.seen.data[i]], 1);
        for (int i = 0; i < REQUESTS; i++) {
            if (!cancelled[i])
                assert_answer(&outcomes[i], HERMES_BYTES(&(uint8_t){(uint8_t)i}, 1));
            assert_int_equal(outcomes[i].ended, !cancelled[i]);
            outcome_free(&outcomes[i]);
        }
    }
}

TEST(replays_run_nothing_and_leave_the_live_link_alone)
{
    for (uint64_t set_back = 0; set_back <= 3600; set_back += 3600) {
        WORLD world = {0};

        world_start(&world, GRAPHENE_POLICY_DEFAULT);
        assert_ok(world_echo(&world, "once"));
        world.clock.unix_time -= set_back;

        struct hermes_bytes all = hermes_buffer_bytes(&world.upstream);
        struct hermes_bytes recon = frame_at(&world.upstream, 1).whole;
        struct hermes_bytes request = frame_at(&world.upstream, 2).whole;
        assert_ok(world_intrude(&world, "127.0.0.2:1", all)); /* the PUB is answered, but with other keys */
        assert_int_equal(world_intrude(&world, "127.0.0.2:1", HERMES_BYTES(recon.data, recon.size + request.size)),
                         HERMES_ERR_NOT_FOUND);
        assert_int_equal(world_intrude(&world, "127.0.0.2:1", request), HERMES_ERR_VERSION);
        assert_ok(world_echo(&world, "twice"));
        assert_int_equal(world.runs, 2);
        assert_int_equal(graphene_server_stats(world.server).reconnections, 0);

        graphene_link_receive(world.link, frame_at(&world.upstream, 3).whole);
        assert_true(graphene_link_is_closed(world.link));
        assert_int_equal(world.runs, 2);
    }
}

TEST(replayed_datagrams_run_nothing)
{
    WORLD world = {.client_options.udp = true};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "once"));
    for (size_t i = 0; i < 4; i++)
        graphene_server_receive_datagram(world.server, &world.port, &world.address, frame_at(&world.upstream, i).whole);
    assert_ok(world_echo(&world, "twice"));
    assert_int_equal(world.runs, 2);
    assert_int_equal(graphene_server_stats(world.server).reconnections, 0);
}

TEST(a_full_window_finishes_out_of_order_and_the_next_request_waits)
{
    static struct outcome outcomes[GRAPHENE_WINDOW + 1];
    WORLD world = {.hold = true};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    for (size_t i = 0; i <= GRAPHENE_WINDOW; i++)
        world_send(&world, (struct graphene_request){0}, &outcomes[i]);
    world_settle(&world);
    for (size_t i = GRAPHENE_WINDOW; i-- > 0;) {
        assert_int_equal(world.runs, GRAPHENE_WINDOW);
        graphene_call_respond(TAKE(world.held[i]), HERMES_BYTES(&i, sizeof i));
        world_settle(&world);
        assert_answer(&outcomes[i], HERMES_BYTES(&i, sizeof i));
        outcome_free(&outcomes[i]);
    }
    assert_int_equal(world.runs, GRAPHENE_WINDOW + 1);
}

TEST(after_a_restart_only_idempotent_requests_are_sent_again)
{
    WORLD world = {.hold = true};
    OUTCOME payment = {0};
    OUTCOME lookup = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    world_send(&world, (struct graphene_request){.payload = TEXT_BYTES("payment")}, &payment);
    world_send(&world, (struct graphene_request){.payload = TEXT_BYTES("lookup"), .idempotent = true}, &lookup);
    world_settle(&world);
    world.hold = false;
    world_restart_server(&world);
    assert_null(graphene_call_session(world.held[0]));
    world_run(&world);

    struct graphene_frame hint = frame_at(&world.downstream, 2);
    assert_int_equal(graphene_hint_status(&hint), HERMES_ERR_NOT_FOUND);
    assert_int_equal(payment.status, HERMES_ERR_UNKNOWN_OUTCOME);
    assert_answer(&lookup, TEXT_BYTES("lookup"));
    assert_int_equal(world.runs, 3);
}

TEST(a_response_past_the_cache_is_reported_gone_and_not_run_again)
{
    WORLD world = {.server_options.cache_limit = 4};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "warm"));
    world.cut_before_byte = world.bytes + 40;
    assert_fails(world_echo(&world, "longer"), HERMES_ERR_STALE, "the request ran");
    assert_int_equal(world.runs, 2);
}

TEST(sessions_are_renewed_before_they_run_out)
{
    WORLD world = {0};

    world_start(&world,
                (struct graphene_policy){GRAPHENE_ENCRYPT, GRAPHENE_X25519, GRAPHENE_AES256_GCM, GRAPHENE_ED25519});
    for (int minute = 0; minute < 180; minute++) {
        assert_ok(world_echo(&world, "tick"));
        world_wait(&world, MINUTE_MS);
    }
    assert_in_range(graphene_server_stats(world.server).handshakes, 4, 8);
    world_wait(&world, 5 * MINUTE_MS);
    assert_int_equal(graphene_server_stats(world.server).sessions, 0);
    assert_ok(world_echo(&world, "awake"));
}

TEST(a_silent_link_times_out_and_is_replaced)
{
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "before"));
    world_wait(&world, 10);
    world.deaf = true;
    assert_fails(world_echo(&world, "lost"), HERMES_ERR_TIMEOUT, "did not answer");
    world.deaf = false;
    assert_ok(world_echo(&world, "after"));
    assert_int_equal(graphene_server_stats(world.server).reconnections, 1);
}

/* A payload of zeros shows the key stream, which repeats exactly when a key and nonce do. */
static const uint8_t zeros[32];

static void collect_key_streams(struct hermes_buffer *streams, const struct hermes_buffer *frames)
{
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(frames));
    struct graphene_frame frame;

    while (in.rest.size > 0) {
        assert_ok(graphene_frame_parse(&frame, in.rest, GRAPHENE_FRAME_LIMIT));
        hermes_read_view(&in, frame.whole.size);
        if (frame.type == 4 || frame.type == 5) {
            size_t prefix = frame.type == 4 ? 5 : 4;
            hermes_write(streams, frame.body.data + frame.body.size - GRAPHENE_TAG_SIZE - sizeof zeros - prefix + 8,
                         16);
        }
    }
}

static void assert_distinct(const struct hermes_buffer *streams, size_t least)
{
    assert_true(streams->size >= 16 * least);
    for (size_t i = 0; i < streams->size; i += 16)
        for (size_t j = 0; j < i; j += 16)
            assert_memory_not_equal(streams->data + i, streams->data + j, 16);
}

TEST(no_key_and_nonce_repeat_across_links_and_retransmissions)
{
    AUTO_BUFFER struct hermes_buffer streams = {0};

    for (int udp = 0; udp < 2; udp++) {
        WORLD world = {.client_options.udp = udp, .loss_percent = udp ? 20 : 0};
        world_start(&world, GRAPHENE_POLICY_DEFAULT);
        for (size_t i = 0; i < 50; i++) {
            world.cut_before_byte = udp || i == 0 ? 0 : world.bytes + 2 * i;
            assert_ok(world_ask(&world, (struct graphene_request){.payload = {zeros, sizeof zeros}}));
        }
        collect_key_streams(&streams, &world.upstream);
        collect_key_streams(&streams, &world.downstream);
    }
    assert_distinct(&streams, 250);
}

static void go_on_in_child(struct world *world, int out)
{
    AUTO_BUFFER struct hermes_buffer streams = {0};
    size_t runs = world->runs;

    seed_randomness(99);
    graphene_link_receive(world->link, graphene_channel_output(world->channel));
    bool server_refuses = graphene_link_is_closed(world->link) && world->runs == runs;
    world_restart_server(world);
    hermes_buffer_free(&world->upstream);
    bool works = world_ask(world, (struct graphene_request){.payload = {zeros, sizeof zeros}}) == HERMES_OK;
    collect_key_streams(&streams, &world->upstream);
    _exit(server_refuses && works && frame_at(&world->upstream, 0).type == 1 &&
                  write(out, streams.data, streams.size) == 16
              ? 0
              : 1);
}

TEST(a_forked_child_starts_afresh_and_the_parent_goes_on)
{
    needs_real_madvise();

    struct graphene_request request = {.payload = {zeros, sizeof zeros}};
    AUTO_BUFFER struct hermes_buffer streams = {0};
    WORLD world = {0};
    OUTCOME open_at_fork = {0};
    int pipe_ends[2];
    int status = -1;

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_ask(&world, request));
    world_send(&world, request, &open_at_fork);
    assert_int_equal(pipe(pipe_ends), 0);
    pid_t child = fork();
    if (child == 0)
        go_on_in_child(&world, pipe_ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(read(pipe_ends[0], hermes_write_space(&streams, 16), 16), 16);
    assert_ok(world_ask(&world, request));
    assert_answer(&open_at_fork, request.payload);
    collect_key_streams(&streams, &world.upstream);
    assert_distinct(&streams, 4);
}

TEST(a_call_is_wanted_until_its_client_stays_away_or_cancels)
{
    WORLD world = {.hold = true};
    OUTCOME first = {0};
    OUTCOME second = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    uint64_t ticket = world_send(&world, (struct graphene_request){.deadline_ms = HERMES_NEVER}, &first);
    world_settle(&world);
    world.clock.now_ms += 60000;
    assert_true(graphene_call_is_wanted(world.held[0]));
    world_cut(&world);
    world.clock.now_ms += 4999;
    assert_true(graphene_call_is_wanted(world.held[0]));
    world.clock.now_ms += 1;
    assert_false(graphene_call_is_wanted(world.held[0]));
    world_settle(&world);
    assert_true(graphene_call_is_wanted(world.held[0]));

    graphene_channel_cancel(world.channel, ticket);
    world_send(&world, (struct graphene_request){0}, &second);
    world_settle(&world);
    assert_false(graphene_call_is_wanted(world.held[0]));
    assert_true(graphene_call_is_wanted(world.held[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_wanted_until_its_client_stays_away_or_cancels),
        cmocka_unit_test(a_cut_at_any_byte_gives_one_run_and_the_right_response),
        cmocka_unit_test(so_does_the_loss_of_any_datagram),
        cmocka_unit_test(random_loss_delay_cancellation_and_moves_never_run_a_request_twice),
        cmocka_unit_test(replays_run_nothing_and_leave_the_live_link_alone),
        cmocka_unit_test(replayed_datagrams_run_nothing),
        cmocka_unit_test(a_full_window_finishes_out_of_order_and_the_next_request_waits),
        cmocka_unit_test(after_a_restart_only_idempotent_requests_are_sent_again),
        cmocka_unit_test(a_response_past_the_cache_is_reported_gone_and_not_run_again),
        cmocka_unit_test(sessions_are_renewed_before_they_run_out),
        cmocka_unit_test(a_silent_link_times_out_and_is_replaced),
        cmocka_unit_test(no_key_and_nonce_repeat_across_links_and_retransmissions),
        cmocka_unit_test(a_forked_child_starts_afresh_and_the_parent_goes_on),
    };

    seed_randomness(2);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
