/* What happens to a request while its node is working on it. */
#include "world.h"

enum {
    MINUTE_MS = 60 * 1000
};

static void note_status(void *status, const struct graphene_response *response)
{
    *(hermes_status *)status = response->status;
}

/* Keys the first node, and gives it a request that it leaves unanswered. */
static void start_job(struct world *world, hermes_status *status)
{
    *status = HERMES_ERR_BUSY;
    assert_ok(ccbke_key(world->controller));
    assert_ok(ccbke_send(world->controller, 0,
                         &(struct graphene_request){TEXT_BYTES("hold"), world->clock.now_ms + HOUR_MS,
                                                    .done = note_status, .context = status}));
    assert_int_equal(ccbke_wait(world->controller, world->clock.now_ms + 1), HERMES_ERR_TIMEOUT);
    assert_non_null(world->hosts[0].held);
}

TEST(a_result_is_not_taken_from_a_node_that_has_been_revoked_since)
{
    WORLD *world = world_of(1);
    hermes_status status;

    start_job(world, &status);
    world_revoke(world, &world->hosts[0].credentials);
    graphene_call_respond(world->hosts[0].held, TEXT_BYTES("a thief's result"));
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    assert_int_equal(status, HERMES_ERR_UNKNOWN_OUTCOME);
}

TEST(a_long_job_outlasts_a_relay_that_closes_idle_connections)
{
    WORLD *world = world_of(1);
    hermes_status status;

    world_add_relay(world, 0, "n0 127.0.0.1:1");
    world_control(world, "relay site 127.0.0.1:60000\n n0 via site");
    start_job(world, &status);
    for (int minute = 0; minute < 30; minute++)
        assert_int_equal(ccbke_wait(world->controller, world->clock.now_ms + MINUTE_MS), HERMES_ERR_TIMEOUT);
    assert_in_range(ccbke_controller_stats(world->controller).connections, 5, 7);

    graphene_call_respond(world->hosts[0].held, TEXT_BYTES("at last"));
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    assert_ok(status);
    assert_int_equal(world->hosts[0].requests, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_result_is_not_taken_from_a_node_that_has_been_revoked_since),
                                       cmocka_unit_test(a_long_job_outlasts_a_relay_that_closes_idle_connections)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
