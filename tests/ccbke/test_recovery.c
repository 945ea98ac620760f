/* Silent and dead nodes, and how long the batch's secret lives. */
#include <sys/wait.h>

#include "world.h"

enum {
    X_SIZE = 32
};

static struct {
    struct world *world;
    unsigned to_lose, asked;
    uint8_t lost_type;
    uint8_t x[4][X_SIZE]; /* what node 1 was asked with */
    uint64_t wiped_ms;    /* the first of them */
} seen;

void __real_graphene_dh_free(struct graphene_dh_key *key);
void __wrap_graphene_dh_free(struct graphene_dh_key *key);

void __wrap_graphene_dh_free(struct graphene_dh_key *key)
{
    if (key && seen.asked && same_bytes(graphene_dh_public(key), ARRAY_BYTES(seen.x[0])))
        seen.wiped_ms = seen.world->clock.now_ms;
    __real_graphene_dh_free(key);
}

static void lose_frames(struct host *host, struct hermes_buffer *frame)
{
    if (host != &host->world->hosts[1])
        return;
    if (frame->data[0] == CCBKE_R1 && seen.asked < COUNT_OF(seen.x))
        memcpy(seen.x[seen.asked++], frame->data + frame->size - X_SIZE, X_SIZE);
    if (frame->data[0] == seen.lost_type && seen.to_lose > 0) {
        seen.to_lose--;
        hermes_buffer_free(frame);
    }
}

/* Worlds of one size draw the same keys, so the next would be taken for the last. */
static int forget(void **state)
{
    (void)state;
    memset(&seen, 0, sizeof seen);
    return 0;
}

static void lose(struct world *world, uint8_t type, unsigned count)
{
    forget(NULL);
    seen.world = world;
    seen.lost_type = type;
    seen.to_lose = count;
    world->tap = lose_frames;
}

TEST(a_silent_node_holds_up_nobody)
{
    WORLD *world = world_of(3);
    uint64_t start = world->clock.now_ms;

    lose(world, CCBKE_R2, 100);
    assert_fails(ccbke_key(world->controller), HERMES_ERR_TIMEOUT, "1 of 3 nodes failed; n1: no answer within 5000 ms");
    assert_int_equal(world->hosts[0].settled_ms, start + 25);
    assert_int_equal(world->hosts[2].settled_ms, start + 25);
    assert_agreed(world, 0);
    assert_agreed(world, 2);

    assert_int_equal(seen.wiped_ms, start + TIMEOUT_MS);
    assert_int_equal(seen.asked, 3);
    for (size_t i = 0; i < 3; i++)
        assert_memory_not_equal(seen.x[i], seen.x[(i + 1) % 3], X_SIZE);
    assert_in_range(world->hosts[1].settled_ms - start, 3 * TIMEOUT_MS + 300, 3 * TIMEOUT_MS + 600);
}

TEST(the_secret_is_wiped_with_the_last_answer)
{
    WORLD *world = world_of(3);
    uint64_t start = world->clock.now_ms;

    lose(world, CCBKE_R4, 1);
    assert_ok(ccbke_key(world->controller));
    assert_int_equal(seen.wiped_ms, start);
}

TEST(any_lost_frame_is_made_good_by_a_batch_of_one)
{
    static const uint8_t types[] = {CCBKE_R1, CCBKE_R2, CCBKE_R3, CCBKE_R4, FRAME_RECON, FRAME_RECON_ACK};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        WORLD *world = world_of(3);
        lose(world, types[i], 2);
        assert_ok(ccbke_key(world->controller));
        assert_all_agreed(world);
        assert_int_equal(ccbke_controller_stats(world->controller).key_generations, 3);
        assert_int_equal(world->hosts[0].keyed, 1);
    }
}

TEST(a_dead_node_fails_alone_and_is_keyed_once_it_is_back)
{
    WORLD *world = world_of(3);

    host_stop(&world->hosts[1]);
    assert_fails(ccbke_key(world->controller), HERMES_ERR_UNREACHABLE, "n1: 127.0.0.1:2: refused");
    assert_fails(ccbke_send(world->controller, 1, &(struct graphene_request){0}), HERMES_ERR_UNREACHABLE, "refused");
    host_restart(&world->hosts[1]);
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
}

TEST(a_session_outlives_its_connection)
{
    WORLD *world = world_of(1);

    assert_ok(ccbke_key(world->controller));
    world_cut_wires(world, world->hosts);
    assert_all_agreed(world);
    assert_int_equal(world->hosts[0].keyed, 1);
    assert_int_equal(ccbke_controller_stats(world->controller).connections, 2);
}

static bool has_no_secrets(const struct ccbke_controller *controller)
{
    const struct member *asked = &controller->members[1], *keyed = &controller->members[0];
    uint8_t key[KEY_SIZE];

    return graphene_dh_public(asked->batch->x).size == 0 &&
           sodium_is_zero((const uint8_t *)keyed->secrets, sizeof *keyed->secrets) &&
           ccbke_export(controller, 0, "test", key, sizeof key) == HERMES_ERR_STALE;
}

TEST(a_forked_child_has_no_secrets)
{
    needs_real_madvise();

    WORLD *world = world_of(2);
    int how = 0;

    lose(world, CCBKE_R2, 1);
    assert_ok(ccbke_start_rekey(world->controller, 0));
    assert_ok(ccbke_start_rekey(world->controller, 1));
    assert_fails(ccbke_wait(world->controller, world->clock.now_ms + 100), HERMES_ERR_TIMEOUT, "deadline");
    assert_fails(ccbke_status(world->controller, 1), HERMES_ERR_BUSY, "being keyed");

    pid_t child = fork();
    if (child == 0)
        _exit(!has_no_secrets(world->controller));
    assert_int_equal(waitpid(child, &how, 0), child);
    assert_int_equal(how, 0);
    assert_false(has_no_secrets(world->controller));
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    assert_all_agreed(world);
}

TEST(a_controller_can_be_freed_in_any_state)
{
    static const uint8_t types[] = {CCBKE_R2, CCBKE_R4, FRAME_RECON_ACK};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        WORLD *world = world_of(2);
        lose(world, types[i], 1);
        assert_ok(ccbke_start_rekey(world->controller, 0));
        assert_ok(ccbke_start_rekey(world->controller, 1));
        assert_fails(ccbke_wait(world->controller, world->clock.now_ms + 1), HERMES_ERR_TIMEOUT, "deadline");
        world_control(world, NULL);
        assert_int_not_equal(seen.wiped_ms, 0);
    }
}

TEST(a_large_roster_takes_several_batches)
{
    WORLD *world = world_of(1);
    AUTO_BUFFER struct hermes_buffer roster = {0};

    for (size_t i = 0; i < 5000; i++)
        hermes_write_format(&roster, "other%zu 127.0.0.1:1\n", i);
    world->options.settled = NULL;
    world->hosts[0].credentials.policy.level = GRAPHENE_AUTH; /* so that it turns each away cheaply */
    host_restart(world->hosts);
    world_control(world, (const char *)roster.data);
    for (size_t i = 0; i < 5000; i++)
        assert_ok(ccbke_start_rekey(world->controller, i));
    assert_fails(ccbke_wait(world->controller, world->clock.now_ms + 50), HERMES_ERR_TIMEOUT, "deadline");
    assert_int_equal(ccbke_controller_stats(world->controller).connections, 5000);
    assert_int_equal(ccbke_controller_stats(world->controller).key_generations, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_silent_node_holds_up_nobody, forget),
        cmocka_unit_test_setup(the_secret_is_wiped_with_the_last_answer, forget),
        cmocka_unit_test_setup(any_lost_frame_is_made_good_by_a_batch_of_one, forget),
        cmocka_unit_test_setup(a_dead_node_fails_alone_and_is_keyed_once_it_is_back, forget),
        cmocka_unit_test_setup(a_session_outlives_its_connection, forget),
        cmocka_unit_test_setup(a_forked_child_has_no_secrets, forget),
        cmocka_unit_test_setup(a_controller_can_be_freed_in_any_state, forget),
        cmocka_unit_test_setup(a_large_roster_takes_several_batches, forget)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
