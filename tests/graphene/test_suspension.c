/* Lifetimes across a suspension. In each test one party has the system's clocks, and the others stand still. */
#include <time.h>

#include "client/channel.h"
#include "server/server.h"
#include "world.h"

static time_t suspended_s;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = __real_clock_gettime(clock, now);

    now->tv_sec += clock == CLOCK_BOOTTIME ? suspended_s : 0;
    return result;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)

static uint64_t handshakes_after(struct world *world, time_t seconds)
{
    suspended_s += seconds;
    assert_ok(world_ask(world, (struct graphene_request){.payload = TEXT_BYTES("hello"), .idempotent = true}));
    return graphene_server_stats(world->server).handshakes;
}

TEST(each_end_counts_it_towards_idleness_and_towards_the_hour)
{
    for (int at_server = 0; at_server < 2; at_server++) {
        WORLD world = {0};

        world_start(&world, GRAPHENE_POLICY_DEFAULT);
        *(at_server ? &world.server->options.clock : &world.channel->options.clock) = NULL;
        assert_int_equal(handshakes_after(&world, 0), 1);
        assert_int_equal(handshakes_after(&world, 301), 2);
        for (int i = 0; i < 17; i++)
            assert_int_equal(handshakes_after(&world, 180), 2);
        handshakes_after(&world, 180);
        handshakes_after(&world, 180);
        assert_int_equal(handshakes_after(&world, 181), 3);
    }
}

TEST(deadlines_stay_on_the_clock_that_callers_wait_for)
{
    WORLD world = {0};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    world.server->options.clock = NULL;
    handshakes_after(&world, 3600);
    world.server->sweep_ms = 0;
    graphene_server_tick(world.server);
    assert_in_range(hermes_ms_until(graphene_server_deadline(world.server)), 0, 2 * SECOND_MS);
}

TEST(a_status_ages_whether_it_is_an_answer_or_a_file)
{
    for (uint8_t answer = 0; answer < 2; answer++) {
        AUTO(graphene_identity_release) struct graphene_identity *authority = NULL;
        AUTO(graphene_record_release) const struct graphene_record *record = NULL;
        AUTO_BUFFER struct hermes_buffer encoded = {0};
        struct graphene_status status = {.nonce = {answer}, .not_after = hermes_unix_time() + 60};
        struct graphene_directory *directory = NULL;

        assert_ok(graphene_identity_generate(&authority, "keys", GRAPHENE_ED25519, GRAPHENE_X25519));
        const struct graphene_record *own = graphene_identity_record(authority);
        assert_ok(graphene_record_issue(&record, own, graphene_identity_signer(authority)));
        assert_ok(graphene_status_issue(&encoded, &status, graphene_identity_signer(authority)));
        assert_ok(graphene_directory_new(&directory, &(struct graphene_directory_options){.authority = own}));
        assert_ok(graphene_directory_add(directory, record));

        suspended_s += 3600;
        assert_ok(graphene_directory_set_status(directory, hermes_buffer_bytes(&encoded), answer ? status.nonce : NULL,
                                                hermes_now_ms()));
        assert_ok(graphene_directory_check(directory, record->kid));
        suspended_s += 61;
        assert_int_equal(graphene_directory_check(directory, record->kid), HERMES_ERR_STALE);
        assert_ok(graphene_directory_recheck(directory, record));
        suspended_s += 600;
        assert_int_equal(graphene_directory_recheck(directory, record), HERMES_ERR_STALE);
        graphene_directory_free(directory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_end_counts_it_towards_idleness_and_towards_the_hour),
        cmocka_unit_test(deadlines_stay_on_the_clock_that_callers_wait_for),
        cmocka_unit_test(a_status_ages_whether_it_is_an_answer_or_a_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
