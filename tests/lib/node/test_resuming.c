/* Troubles after which refresh must go on by itself, with every seat kept, and which must not spread to other keys. */
#include "stories.h"

static struct key_health health(const struct world *world, unsigned machine)
{
    return node_key_health(world->machines[machine].node, 0);
}

TEST(refresh_pauses_for_a_slow_disk_and_resumes)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    world->machines[2].write_ms = 3 * TIMEOUT_MS / 2;
    world_run(world, 120000);
    assert_int_equal(world->highest->id.epoch, 0);
    assert_true(health(world, 2).storage_slow);
    assert_non_null(strstr(fetch(&world->machines[0], &world->admin, &reply).summary.pause_reason,
                           "node2: cannot write to its disk in time"));
    for (unsigned m = 0; m < 3; m++)
        assert_in_range(key_state_pending(stored(world, m)), 0, 2);

    world->machines[2].write_ms = 0;
    world_run(world, 15000);
    assert_false(health(world, 2).storage_slow);
    assert_true(world->highest->id.epoch > 0);
    await_convergence(world);
}

static hermes_status lose_prepare(struct machine *from, struct machine *to, struct hermes_buffer *request,
                                  struct hermes_buffer *reply)
{
    enum request_type type;

    TRY(request_type_of(&type, hermes_buffer_bytes(request)));
    if (type == REQUEST_PREPARE && (from->number == 2 || to->number == 2))
        return FAIL(HERMES_ERR_UNREACHABLE, "lost");
    return machine_ask(to, &from->identity, request, reply);
}

static unsigned pending_from(const struct key_state *state, unsigned coordinator)
{
    unsigned count = 0;

    for (size_t i = 0; i < state->record_count; i++)
        count += state->records[i].coordinator == coordinator;
    return count;
}

TEST(refresh_resumes_after_every_coordinator_has_left_over_16_pending_shares)
{
    AUTO(world_free) struct world *world = cluster(THREE, 2, 3);

    world->meddle = lose_prepare;
    for (unsigned m = 0; m < 3; m++) {
        while (pending_from(stored(world, m), m + 1) <= 20) {
            require(world->now < 600000, "refresh has stopped trying");
            world_run(world, 1000);
        }
    }
    assert_int_equal(world->highest->id.epoch, 0);
    world->meddle = NULL;
    require_convergence(world);
}

TEST(a_silent_node_does_not_starve_keys_that_it_does_not_hold)
{
    AUTO(world_free) struct world *world = world_new(1, SHARING_THRESHOLD);

    for (unsigned key = 0; key < 150; key++) {
        admin_split(world, THREE, 2, 3);
        world_turn_to_new_key(world);
    }
    admin_split(world, 0x0b, 2, 3);
    world->machines[2].side = 1;
    world_run(world, 5 * REFRESH_MS);

    uint64_t epoch = world->highest->id.epoch;
    world_run(world, 20 * REFRESH_MS);
    assert_in_range(world->highest->id.epoch - epoch, 16, 20);
}

static void run_only(struct world *world, machine_set side, machine_set other_side, unsigned periods)
{
    FOR_EACH_MACHINE (machine, world, ALL) {
        machine->side = (bit_of(machine) & other_side) != 0;
        (bit_of(machine) & (side | other_side) ? machine_start : machine_stop)(machine);
    }
    world_run(world, periods * REFRESH_MS);
}

enum {
    HEIRS = 0x03,
    FOUNDERS = 0x0c,
    OTHERS = 0x30
};

/* The heirs' fork lists seat keys of long ago, which the others never knew the heirs to have seen. */
static void let_fork_win(struct world *world, unsigned epochs_missed)
{
    run_only(world, FOUNDERS | OTHERS, 0, epochs_missed);
    run_only(world, 0, HEIRS, epochs_missed + 40);
    assert_non_null(key_state_record(stored(world, 0), &world->highest->id));
    run_only(world, ALL, 0, 0);
    require_convergence(world);
}

TEST(a_fork_that_its_founders_have_left_costs_no_seat)
{
    AUTO(world_free) struct world *world = cluster(HEIRS | FOUNDERS | OTHERS, 2, 2);

    run_only(world, FOUNDERS | OTHERS, 0, 12);
    run_only(world, OTHERS, FOUNDERS | HEIRS, 4);
    run_only(world, OTHERS, 0, 4);
    let_fork_win(world, 150);
}

TEST(a_rival_certificate_that_only_the_absent_have_costs_no_seat)
{
    AUTO(world_free) struct world *world = cluster(HEIRS | FOUNDERS | OTHERS, 2, 2);

    run_only(world, FOUNDERS | OTHERS, 0, 12);
    for (unsigned before = world->certificates; world->certificates == before;)
        world_run(world, 5);
    world_run(world, LATENCY_MAX_MS);
    FOR_EACH_MACHINE (heir, world, HEIRS) {
        machine_start(heir);
        assert_ok(send_bundle(heir, &world->admin, (struct bundle){.certificate = world->highest->encoded}));
    }

    AUTO_PLAY struct play play = play_begin(&world->machines[0], FOUNDERS);
    assert_true(play_through(&play, FOUNDERS | HEIRS, HEIRS));
    let_fork_win(world, 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refresh_pauses_for_a_slow_disk_and_resumes),
        cmocka_unit_test(refresh_resumes_after_every_coordinator_has_left_over_16_pending_shares),
        cmocka_unit_test(a_silent_node_does_not_starve_keys_that_it_does_not_hold),
        cmocka_unit_test(a_fork_that_its_founders_have_left_costs_no_seat),
        cmocka_unit_test(a_rival_certificate_that_only_the_absent_have_costs_no_seat),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
