/* What a crowd, honest or not, can cost a server. */
#include "seeded.h"
#include "trust/directory.h"
#include "world.h"

TEST(without_a_cookie_there_is_no_state_no_work_and_no_amplification)
{
    WORLD world = {.client_options.udp = true};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "hello"));

    struct graphene_server_stats before = graphene_server_stats(world.server);
    struct hermes_address elsewhere = world.address;
    elsewhere.v4.sin_port++;
    for (size_t i = 0; i < 4; i++) { /* both PUBs, the RECON and the REQ, at every length */
        struct graphene_frame frame = frame_at(&world.upstream, i);
        for (size_t size = 0; size <= frame.body.size; size++) {
            AUTO_BUFFER struct hermes_buffer datagram = {0};
            graphene_frame_begin(&datagram, frame.type);
            hermes_write(&datagram, frame.body.data, size);
            graphene_frame_end(&datagram, 0);
            graphene_server_receive_datagram(world.server, &world.port, &elsewhere, hermes_buffer_bytes(&datagram));
            assert_true(world.replies.size <= sizeof(uint16_t) + datagram.size);
            assert_true(size < frame.body.size || world.replies.size == sizeof(uint16_t) + 21);
            hermes_buffer_free(&world.replies);
        }
    }

    world.clock.now_ms += 240000; /* and a cookie does not keep */
    graphene_server_receive_datagram(world.server, &world.port, &world.address, frame_at(&world.upstream, 1).whole);
    struct graphene_server_stats after = graphene_server_stats(world.server);
    assert_memory_equal(&before, &after, sizeof before);
}

TEST(a_burst_of_handshakes_is_capped_and_waits_behind_open_links)
{
    static struct graphene_link *links[400];
    WORLD world = {.server_options.max_pending = 100};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "before"));
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        assert_ok(graphene_link_new(&links[i], world.server, &world.address, NULL, NULL));
        graphene_link_receive(links[i], frame_at(&world.upstream, 0).whole);
    }
    assert_in_range(graphene_server_stats(world.server).key_agreements, 1, 9);
    assert_int_equal(graphene_server_deadline(world.server), 0);
    assert_ok(world_echo(&world, "during"));
    assert_int_equal(graphene_server_deadline(world.server), 0); /* served before the queue was */
    while (graphene_server_deadline(world.server) == 0)
        graphene_server_tick(world.server);
    assert_int_equal(graphene_server_stats(world.server).pending, 100);

    world_wait(&world, 10000);
    assert_int_equal(graphene_server_stats(world.server).pending, 0);
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        graphene_link_sent(links[i], graphene_link_output(links[i]).size);
        assert_true(graphene_link_is_closed(links[i]));
        graphene_link_free(links[i]);
    }
    assert_ok(world_echo(&world, "after"));
    assert_int_equal(graphene_server_stats(world.server).reconnections, 0);
}

TEST(a_source_that_keeps_failing_is_held_back_and_others_are_not)
{
    WORLD world = {0};
    size_t tries = 0;

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "hello"));
    world.upstream.data[100] ^= 1;
    struct hermes_bytes bad = frame_at(&world.upstream, 0).whole;
    while (tries < 1000 && world_intrude(&world, "[2001:db8::1]:1", bad) == HERMES_ERR_VERIFY)
        tries++;
    assert_in_range(tries, 500, 520);

    uint64_t work = graphene_server_stats(world.server).key_agreements;
    assert_int_equal(world_intrude(&world, "[2001:db8::2]:2", bad), HERMES_ERR_BUSY);
    assert_int_equal(graphene_server_stats(world.server).key_agreements, work);
    assert_int_equal(world_intrude(&world, "[2001:db8:0:1::1]:1", bad), HERMES_ERR_VERIFY);
    world.clock.now_ms += 5;
    assert_int_equal(world_intrude(&world, "[2001:db8::1]:1", bad), HERMES_ERR_VERIFY);
}

static hermes_status keep_waiting(__attribute__((unused)) void *context, __attribute__((unused)) const uint8_t *kid)
{
    return HERMES_ERR_BUSY;
}

static hermes_status admit_at_a_price(__attribute__((unused)) void *context, struct graphene_session *session)
{
    graphene_session_charge(session);
    return HERMES_OK;
}

TEST(handshakes_of_strangers_count_against_their_source)
{
    for (int admitted = 0; admitted < 2; admitted++) {
        WORLD world = {.server_options = {.admit_strangers = admitted, .admit = admit_at_a_price}};

        world_start(&world, GRAPHENE_POLICY_DEFAULT);
        assert_ok(world_echo(&world, "hello"));
        assert_ok(graphene_directory_load_pins(world.directory, NULL, 0));
        graphene_directory_set_fetcher(world.directory, keep_waiting, NULL);
        for (int i = 0; i < 600; i++)
            world_intrude(&world, "127.0.0.2:1", frame_at(&world.upstream, 0).whole);
        assert_in_range(graphene_server_stats(world.server).key_agreements, 500, 520);
    }
}

TEST(so_do_handshakes_whose_stream_is_held_open)
{
    static struct graphene_link *links[520];
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "hello"));
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        assert_ok(graphene_link_new(&links[i], world.server, &world.address, NULL, NULL));
        graphene_link_receive(links[i], frame_at(&world.upstream, 0).whole);
        graphene_server_tick(world.server);
    }
    world_wait(&world, 10000);
    assert_int_equal(world_intrude(&world, "127.0.0.1:1", frame_at(&world.upstream, 0).whole), HERMES_ERR_BUSY);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        graphene_link_free(links[i]);
}

/* As sharesd is set up, and with no time passing at all. */
TEST(cold_logins_from_one_address_are_never_throttled)
{
    WORLD world = {.server_options = {.single_link = true, .admit_strangers = true},
                   .client_options = {.single_link = true, .one_shot = true}};

    world_start(&world, GRAPHENE_POLICY_SODIUM);
    for (int login = 0; login < 1500; login++)
        assert_ok(world_echo(&world, "sign this"));

    struct graphene_server_stats stats = graphene_server_stats(world.server);
    assert_int_equal(stats.handshakes, 1500);
    assert_int_equal(stats.throttled + stats.refused + stats.sessions, 0);
}

TEST(a_client_that_does_not_read_is_not_served)
{
    static const uint8_t payload[32 * 1024];
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_ok(world_echo(&world, "hello"));
    for (int i = 0; i < 100; i++)
        assert_ok(graphene_channel_send(world.channel, &(struct graphene_request){.payload = {payload, sizeof payload}},
                                        NULL));
    while (graphene_link_wants_input(world.link)) {
        struct hermes_bytes output = graphene_channel_output(world.channel);
        graphene_link_receive(world.link, output);
        graphene_channel_sent(world.channel, output.size);
    }
    assert_in_range(world.runs, 2, 10);
    world_run(&world);
    assert_int_equal(world.runs, 101);
}

TEST(a_full_server_drops_the_longest_idle_session_that_has_no_link)
{
    WORLD world = {.server_options.max_sessions = 3};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    for (int i = 0; i < 10; i++) {
        graphene_channel_reset(world.channel);
        assert_ok(world_echo(&world, "hello"));
    }
    assert_int_equal(graphene_server_stats(world.server).sessions, 3);
}

TEST(other_protocols_and_huge_frames_are_refused_from_their_header)
{
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_int_equal(world_intrude(&world, "127.0.0.2:1", TEXT_BYTES("GET / HTTP/1.1\r\n")), HERMES_ERR_MALFORMED);
    assert_int_equal(world_intrude(&world, "127.0.0.2:1", HERMES_BYTES("\x01\x00\x10\x01", 4)), HERMES_ERR_MALFORMED);
}

static hermes_status echo_frame(__attribute__((unused)) void *context, struct graphene_link *link,
                                const struct graphene_frame *frame)
{
    graphene_link_write(link, frame->whole);
    return HERMES_OK;
}

TEST(an_extension_frame_puts_an_open_link_back_under_the_limits_of_a_handshake)
{
    struct hermes_bytes frame = HERMES_BYTES("\x11\x00\x00\x00", 4);
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    graphene_server_extend(world.server, &(struct graphene_extension){.frame = echo_frame});
    assert_ok(world_echo(&world, "hello"));
    graphene_link_receive(world.link, frame);
    assert_int_equal(graphene_link_output(world.link).size, frame.size);
    graphene_link_sent(world.link, frame.size);
    assert_true(graphene_link_wants_input(world.link));
    world.clock.now_ms += 10000;
    graphene_server_tick(world.server);
    assert_false(graphene_link_wants_input(world.link));

    world_cut(&world);
    assert_ok(world_echo(&world, "again"));
    assert_int_equal(graphene_server_stats(world.server).reconnections, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_cookie_there_is_no_state_no_work_and_no_amplification),
        cmocka_unit_test(a_burst_of_handshakes_is_capped_and_waits_behind_open_links),
        cmocka_unit_test(a_source_that_keeps_failing_is_held_back_and_others_are_not),
        cmocka_unit_test(handshakes_of_strangers_count_against_their_source),
        cmocka_unit_test(so_do_handshakes_whose_stream_is_held_open),
        cmocka_unit_test(cold_logins_from_one_address_are_never_throttled),
        cmocka_unit_test(a_client_that_does_not_read_is_not_served),
        cmocka_unit_test(a_full_server_drops_the_longest_idle_session_that_has_no_link),
        cmocka_unit_test(other_protocols_and_huge_frames_are_refused_from_their_header),
        cmocka_unit_test(an_extension_frame_puts_an_open_link_back_under_the_limits_of_a_handshake),
    };

    seed_randomness(4);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
