/* Relays and delegates. */
#include "net/envelope.h"
#include "world.h"

/* n0 is reached directly, n1 through one relay, and n2 to n4 through two. */
static struct world *hierarchy(const char *policy)
{
    struct world *world = world_new(5, policy, GRAPHENE_ED25519);

    world_add_relay(world, 0, "n1 127.0.0.1:2\n rack 127.0.0.1:60001");
    world_add_relay(world, 1, "n2 127.0.0.1:3\n n3 127.0.0.1:4\n n4 127.0.0.1:5");
    world_control(world, "relay site 127.0.0.1:60000\n relay rack via site\n"
                         "n0 127.0.0.1:1\n n1 via site\n n2 via rack\n n3 via rack\n n4 via rack");
    return world;
}

static struct hermes_buffer overheard; /* by the outer relay */
static uint8_t x[32];

static void overhear(struct host *host, struct hermes_buffer *bytes)
{
    if (host == host->world->relays)
        write_bytes(&overheard, hermes_buffer_bytes(bytes));
    else if (bytes->data[0] == CCBKE_R1)
        memcpy(x, bytes->data + bytes->size - sizeof x, sizeof x);
}

static size_t times_overheard(struct hermes_bytes bytes)
{
    size_t count = 0;

    for (size_t i = 0; i + bytes.size <= overheard.size; i++)
        count += memcmp(overheard.data + i, bytes.data, bytes.size) == 0;
    return count;
}

TEST(keys_work_through_two_levels_and_relays_read_nothing)
{
    for (size_t encrypted = 0; encrypted < 2; encrypted++) {
        WORLD *world = hierarchy(encrypted ? "encrypt" : "protect");
        world->tap = overhear;
        assert_ok(ccbke_key(world->controller));
        assert_all_agreed(world);
        assert_ok(ccbke_rekey(world->controller));
        assert_all_agreed(world);

        assert_int_equal(ccbke_controller_stats(world->controller).connections, 2);
        assert_int_equal(ccbke_controller_stats(world->controller).key_generations, 2);
        assert_int_equal(times_overheard(ARRAY_BYTES(x)), 2); /* once for each relay, not for each node */
        assert_int_equal(times_overheard(TEXT_BYTES("are you there?")), encrypted ? 0 : 2 * 2 * 4);
        assert_int_equal(times_overheard(ARRAY_BYTES(world->options.credentials.record->kid)), 0);
        hermes_buffer_free(&overheard);
    }
}

static uint8_t large[1024 * 1024];

static void check_large(void *answers, const struct graphene_response *response)
{
    assert_ok(response->status);
    assert_int_equal(response->payload.size, strlen("n4") + sizeof large);
    assert_true(memcmp(response->payload.data + strlen("n4"), large, sizeof large) == 0);
    ++*(int *)answers;
}

TEST(large_requests_pass_even_on_a_new_connection)
{
    WORLD *world = hierarchy("encrypt");
    int answers = 0;

    randombytes_buf(large, sizeof large);
    assert_ok(ccbke_key(world->controller));
    for (int round = 0; round < 2; round++) {
        for (size_t node = 3; node <= 4; node++)
            assert_ok(
                ccbke_send(world->controller, node,
                           &(struct graphene_request){ARRAY_BYTES(large), .done = check_large, .context = &answers}));
        assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
        world_cut_wires(world, world->relays);
    }
    assert_int_equal(answers, 4);
}

TEST(a_failure_costs_only_the_nodes_behind_it)
{
    WORLD *world = hierarchy("encrypt");

    host_stop(&world->hosts[4]);
    assert_fails(ccbke_key(world->controller), HERMES_ERR_UNREACHABLE,
                 "1 of 5 nodes failed; n4: relay rack has no connection to it");
    assert_agreed(world, 3);

    host_stop(&world->relays[1]);
    assert_fails(ccbke_rekey(world->controller), HERMES_ERR_UNREACHABLE, "3 of 5 nodes failed; n2: relay rack: ");
    assert_agreed(world, 0);
    assert_agreed(world, 1);
}

TEST(a_relay_dials_only_its_own_children)
{
    WORLD *world = hierarchy("encrypt");

    world_control(world, "relay site 127.0.0.1:60000\n n0 via site\n 127.0.0.1:1 via site");
    assert_fails(ccbke_key(world->controller), HERMES_ERR_UNREACHABLE,
                 "2 of 2 nodes failed; n0: relay site has no child of this name");
    assert_int_equal(world->relays[0].relay->network->connections, 0);
}

TEST(a_relay_holds_a_bounded_number_of_streams)
{
    WORLD *world = hierarchy("encrypt");
    AUTO_BUFFER struct hermes_buffer targets = {0};
    AUTO_BUFFER struct hermes_buffer frames = {0};
    AUTO_BUFFER struct hermes_buffer reply = {0};

    for (uint32_t i = 0; i < 100; i++) {
        hermes_write_u32(&targets, i);
        hermes_write_text(&targets, "n1");
    }
    ccbke_envelope_write(&frames, &(struct ccbke_envelope){CCBKE_HELLO});
    ccbke_envelope_write(&frames, &(struct ccbke_envelope){CCBKE_OPEN, .targets = hermes_buffer_bytes(&targets)});
    host_poke(world->relays, hermes_buffer_bytes(&frames), &reply);
    assert_int_equal(world->relays[0].relay->network->connections, 2 * 8);
    assert_int_equal(world->relays[0].relay->streams, 0);
    assert_ok(ccbke_key(world->controller));
}

TEST(nodes_and_relays_do_not_pass_for_each_other)
{
    WORLD *world = hierarchy("encrypt");

    world_control(world, "relay site 127.0.0.1:1\n n0 via site\n n1 127.0.0.1:60000");
    assert_fails(ccbke_key(world->controller), HERMES_ERR_UNREACHABLE, "2 of 2 nodes failed; n0: relay site: ");
    assert_int_equal(ccbke_status(world->controller, 1), HERMES_ERR_MALFORMED);
}

TEST(a_delegate_needs_the_controller_role)
{
    for (uint32_t roles = 0; roles <= GRAPHENE_ROLE_CONTROLLER; roles += GRAPHENE_ROLE_CONTROLLER) {
        WORLD *world = world_of(3);
        struct host *delegate = &world->hosts[2];
        struct ccbke_controller *own = NULL;
        struct ccbke_roster *children = NULL;

        world_enrol(world, &delegate->credentials, "n2", roles, world->authority);
        host_restart(delegate);
        world_control(world, "n2 127.0.0.1:3");
        assert_ok(ccbke_key(world->controller));

        assert_ok(ccbke_roster_parse(&children, TEXT_BYTES("n0 127.0.0.1:1\n n1 127.0.0.1:2")));
        assert_ok(ccbke_controller_on(&own, world_network(world),
                                      &(struct ccbke_controller_options){delegate->credentials, children}));
        assert_int_equal(ccbke_key(own), roles ? HERMES_OK : HERMES_ERR_DENIED);
        assert_int_equal(world->hosts[0].keyed + world->hosts[1].keyed, roles ? 2 : 0);
        ccbke_controller_free(own);
        ccbke_roster_free(children);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_work_through_two_levels_and_relays_read_nothing),
                                       cmocka_unit_test(large_requests_pass_even_on_a_new_connection),
                                       cmocka_unit_test(a_failure_costs_only_the_nodes_behind_it),
                                       cmocka_unit_test(a_relay_dials_only_its_own_children),
                                       cmocka_unit_test(a_relay_holds_a_bounded_number_of_streams),
                                       cmocka_unit_test(nodes_and_relays_do_not_pass_for_each_other),
                                       cmocka_unit_test(a_delegate_needs_the_controller_role)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
