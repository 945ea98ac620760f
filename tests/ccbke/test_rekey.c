/* Rekeying in two rounds. */
#include "world.h"

static struct hermes_buffer last_k1, last_k2;

static void record(struct host *host, struct hermes_buffer *frame)
{
    struct hermes_buffer *copy = frame->data[0] == CCBKE_K1 ? &last_k1 : frame->data[0] == CCBKE_K2 ? &last_k2 : NULL;

    (void)host;
    if (copy) {
        hermes_buffer_free(copy);
        write_bytes(copy, hermes_buffer_bytes(frame));
    }
}

static uint64_t full_exchanges(const struct world *world)
{
    return ccbke_controller_stats(world->controller).verifications;
}

TEST(rekeying_changes_keys_and_session_and_keeps_the_connection)
{
    WORLD *world = world_of(3);
    uint8_t before[KEY_SIZE];

    assert_ok(ccbke_key(world->controller));
    for (int i = 0; i < 3; i++) {
        memcpy(before, world->hosts[1].key, sizeof before);
        assert_ok(ccbke_rekey(world->controller));
        assert_all_agreed(world);
        assert_memory_not_equal(before, world->hosts[1].key, sizeof before);
        assert_int_equal(graphene_server_stats(world->hosts[1].server).sessions, 1);
    }
    assert_int_equal(full_exchanges(world), 3);
    assert_int_equal(ccbke_controller_stats(world->controller).connections, 3);
}

/* Whether node 0 answers with a K2. */
static bool accepts(struct world *world, struct hermes_bytes k1)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    world_pass(world, 10);
    host_poke(world->hosts, k1, &reply);
    return reply.size > 0 && reply.data[0] == CCBKE_K2;
}

static void write_k1(struct hermes_buffer *out, struct world *world, const struct ccbke_keys *keys, uint64_t seq)
{
    AUTO(graphene_dh_free) struct graphene_dh_key *x = NULL;

    assert_ok(graphene_dh_generate(&x, GRAPHENE_X25519));
    ccbke_k1_write(out, &(struct ccbke_k1){ARRAY_BYTES(world->controller->members[0].aid), graphene_dh_public(x), seq},
                   keys);
}

static bool accepts_new(struct world *world, const struct ccbke_keys *keys, uint64_t seq)
{
    AUTO_BUFFER struct hermes_buffer k1 = {0};

    write_k1(&k1, world, keys, seq);
    return accepts(world, hermes_buffer_bytes(&k1));
}

TEST(an_altered_or_old_k1_changes_nothing_and_old_keys_fail)
{
    WORLD *world = world_of(1);
    AUTO_BUFFER struct hermes_buffer k1 = {0};

    assert_ok(ccbke_key(world->controller));
    struct ccbke_keys old = world->controller->members[0].secrets->keys;
    assert_ok(ccbke_rekey(world->controller));
    const struct ccbke_keys *current = &world->controller->members[0].secrets->keys;

    assert_false(accepts_new(world, &old, 1000));
    assert_false(accepts_new(world, current, 1));
    write_k1(&k1, world, current, 1000);
    for (size_t i = 0; i < k1.size; i++) {
        k1.data[i] ^= 1;
        assert_false(accepts(world, hermes_buffer_bytes(&k1)));
        k1.data[i] ^= 1;
    }
    assert_all_agreed(world);
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
    assert_int_equal(full_exchanges(world), 1);
    assert_true(accepts_new(world, current, 3));
}

TEST(a_repeated_k1_gets_the_same_answer_and_changes_nothing)
{
    WORLD *world = world_of(1);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    world->tap = record;
    assert_ok(ccbke_key(world->controller));
    assert_ok(ccbke_rekey(world->controller));
    world->tap = NULL;
    host_poke(world->hosts, hermes_buffer_bytes(&last_k1), &reply);
    assert_true(same_bytes(hermes_buffer_bytes(&reply), hermes_buffer_bytes(&last_k2)));
    assert_all_agreed(world);

    assert_ok(ccbke_rekey(world->controller));
    assert_false(accepts(world, hermes_buffer_bytes(&last_k1)));
    assert_all_agreed(world);
}

static size_t position;
static bool tampered;

/* Flips each byte in turn, and then replays the K2 of the rekeying before. */
static void spoil_one_k2(struct host *host, struct hermes_buffer *frame)
{
    if (frame->data[0] == CCBKE_K2 && !tampered) {
        tampered = true;
        if (position < frame->size)
            frame->data[position] ^= 1;
        else
            memcpy(frame->data, last_k2.data, frame->size);
    }
    record(host, frame);
}

TEST(an_altered_or_old_k2_changes_nothing)
{
    WORLD *world = world_of(1);

    assert_ok(ccbke_key(world->controller));
    world->tap = spoil_one_k2;
    for (position = 0; position <= 64; position++) {
        uint64_t agreements = ccbke_controller_stats(world->controller).agreements;
        tampered = false;
        assert_ok(ccbke_rekey(world->controller));
        assert_all_agreed(world);
        assert_true(tampered);
        assert_int_equal(ccbke_controller_stats(world->controller).agreements, agreements + 1);
    }
    assert_int_equal(full_exchanges(world), 1); /* so the old keys still served the second try */
}

static unsigned losses_left;

/* Loses at most one frame a rekeying, and now and then delivers an earlier K1 late. */
static void be_unreliable(struct host *host, struct hermes_buffer *frame)
{
    AUTO_BUFFER struct hermes_buffer ignored = {0};

    if (last_k1.size > 0 && randombytes_uniform(4) == 0)
        host_poke(host, hermes_buffer_bytes(&last_k1), &ignored);
    if (randombytes_uniform(2) == 0)
        record(host, frame);
    if (losses_left > 0 && randombytes_uniform(4) == 0) {
        losses_left--;
        hermes_buffer_free(frame);
    }
}

TEST(loss_and_replay_converge_without_a_full_exchange)
{
    WORLD *world = world_of(1);
    unsigned lost = 0;

    assert_ok(ccbke_key(world->controller));
    for (int i = 0; i < 300; i++) {
        world->tap = be_unreliable;
        losses_left = 1;
        assert_ok(ccbke_rekey(world->controller));
        lost += 1 - losses_left;
        world->tap = NULL;
        assert_all_agreed(world);
    }
    assert_in_range(lost, 150, 280);
    assert_int_equal(full_exchanges(world), 1);
}

static void lose_every_k2(struct host *host, struct hermes_buffer *frame)
{
    (void)host;
    if (frame->data[0] == CCBKE_K2)
        hermes_buffer_free(frame);
}

TEST(four_rounds_take_over_when_two_cannot_work)
{
    WORLD *world = world_of(2);

    assert_ok(ccbke_key(world->controller));
    host_restart(&world->hosts[1]);
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
    assert_int_equal(full_exchanges(world), 2 + 1);

    world_pass(world, CCBKE_ASSOCIATION_MS);
    assert_fails(ccbke_status(world->controller, 0), HERMES_ERR_NOT_FOUND, "expired");
    assert_false(accepts_new(world, &world->controller->members[0].secrets->keys, 1000));
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
    assert_int_equal(full_exchanges(world), 3 + 2);

    world->tap = lose_every_k2;
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
    assert_int_equal(full_exchanges(world), 5 + 2);
}

static uint64_t suspended_ms;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names
uint64_t __real_graphene_uptime_ms(const struct graphene_clock *clock);
uint64_t __wrap_graphene_uptime_ms(const struct graphene_clock *clock);

uint64_t __wrap_graphene_uptime_ms(const struct graphene_clock *clock)
{
    return __real_graphene_uptime_ms(clock) + suspended_ms;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)

TEST(keys_age_at_either_end_while_it_is_suspended)
{
    WORLD *world = world_of(1);

    assert_ok(ccbke_key(world->controller));
    suspended_ms = CCBKE_ASSOCIATION_MS;
    assert_fails(ccbke_status(world->controller, 0), HERMES_ERR_NOT_FOUND, "expired");
    assert_false(accepts_new(world, &world->controller->members[0].secrets->keys, 1000));
    assert_non_null(strstr(world->hosts[0].refusal, "expired"));
    suspended_ms = 0;
}

TEST(delegations_are_carried_over_only_while_they_last)
{
    WORLD *world = world_new(1, "ed25519", GRAPHENE_ED25519);

    for (int quarter = 0; quarter < 6; quarter++) {
        assert_ok(ccbke_rekey(world->controller));
        assert_all_agreed(world);
        world_pass(world, HOUR_MS / 4);
    }
    assert_int_equal(full_exchanges(world), 3);
}

TEST(revocation_ends_rekeying_and_exporting_at_either_end)
{
    WORLD *world = world_of(2);
    uint8_t key[KEY_SIZE];

    assert_ok(ccbke_key(world->controller));
    world_revoke(world, &world->hosts[1].credentials);
    assert_fails(ccbke_export(world->controller, 1, "test", key, sizeof key), HERMES_ERR_DENIED, "revoked");
    assert_fails(ccbke_rekey(world->controller), HERMES_ERR_DENIED, "1 of 2 nodes failed; n1: \"n1\" is revoked");
    assert_agreed(world, 0);

    struct ccbke_keys keys = world->controller->members[0].secrets->keys;
    world_revoke(world, &world->options.credentials);
    assert_false(accepts_new(world, &keys, 1000));
    assert_non_null(strstr(world->hosts[0].refusal, "\"controller\" is revoked"));
    ccbke_node_expire(world->hosts[0].node);
    assert_false(accepts_new(world, &keys, 1000));
    assert_non_null(strstr(world->hosts[0].refusal, "no such keys"));
}

static void note_status(void *status, const struct graphene_response *response)
{
    *(hermes_status *)status = response->status;
}

TEST(open_requests_end_before_the_keys_change)
{
    WORLD *world = world_of(1);
    hermes_status status = HERMES_ERR_BUSY;

    assert_ok(ccbke_key(world->controller));
    assert_ok(ccbke_send(world->controller, 0,
                         &(struct graphene_request){TEXT_BYTES("hold"), .done = note_status, .context = &status}));
    assert_ok(ccbke_start_rekey(world->controller, 0));
    assert_fails(ccbke_wait(world->controller, world->clock.now_ms + 1000), HERMES_ERR_TIMEOUT, "deadline");
    assert_int_equal(world->hosts[0].keyed, 1);

    graphene_call_respond(world->hosts[0].held, NO_BYTES);
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    assert_int_equal(status, HERMES_OK);
    assert_int_equal(world->hosts[0].keyed, 2);
    assert_all_agreed(world);
}

TEST(an_idle_session_ends_and_rekeying_brings_another)
{
    WORLD *world = world_of(1);
    hermes_status status = HERMES_OK;

    assert_ok(ccbke_key(world->controller));
    world_pass(world, HOUR_MS / 6);
    assert_ok(ccbke_send(world->controller, 0,
                         &(struct graphene_request){.idempotent = true, .done = note_status, .context = &status}));
    assert_ok(ccbke_wait(world->controller, HERMES_NEVER));
    assert_int_equal(status, HERMES_ERR_NOT_FOUND);
    assert_ok(ccbke_rekey(world->controller));
    assert_all_agreed(world);
    assert_int_equal(full_exchanges(world), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rekeying_changes_keys_and_session_and_keeps_the_connection),
                                       cmocka_unit_test(an_altered_or_old_k1_changes_nothing_and_old_keys_fail),
                                       cmocka_unit_test(a_repeated_k1_gets_the_same_answer_and_changes_nothing),
                                       cmocka_unit_test(an_altered_or_old_k2_changes_nothing),
                                       cmocka_unit_test(loss_and_replay_converge_without_a_full_exchange),
                                       cmocka_unit_test(four_rounds_take_over_when_two_cannot_work),
                                       cmocka_unit_test(keys_age_at_either_end_while_it_is_suspended),
                                       cmocka_unit_test(delegations_are_carried_over_only_while_they_last),
                                       cmocka_unit_test(revocation_ends_rekeying_and_exporting_at_either_end),
                                       cmocka_unit_test(open_requests_end_before_the_keys_change),
                                       cmocka_unit_test(an_idle_session_ends_and_rekeying_brings_another)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
