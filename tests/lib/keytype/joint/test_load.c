/* Who goes next. Time is the test's own: each node has one worker, on which a step takes a set number of ticks. */
#include "network.h"

#include <sodium.h>

#include <hermes/list.h>

#include "joint/lanes.h"

enum {
    N1 = 1,
    N2 = 2,
    N3 = 4,
    TICK_MS = 5,
    TICKS_PER_RUN = 6,
    CLIENTS = 3
};

static const unsigned TICKS[] = {
    [STEP_OFFER] = 8,  [STEP_ANSWER] = 40, [STEP_CONFIRM] = 40, [STEP_ACCEPT] = 8,
    [STEP_ROUND1] = 1, [STEP_ROUND2] = 3,  [STEP_ROUND3] = 2,
};

struct worker {
    struct joint_step *step;
    unsigned ticks_left;
};

static void pass_a_tick(struct network *network, struct worker workers[NODES_MAX + 1], bool take_more)
{
    network->now += TICK_MS;
    network_tick(network);
    TAILQ_FOREACH_REMOVING (exchange, &network->exchanges, link)
        if (exchange->state != EXCHANGE_HELD)
            network_deliver(network, exchange);
    FOR_EACH_INDEX (i, network->shape.members) {
        struct worker *worker = &workers[i];
        if (worker->step && --worker->ticks_left == 0) {
            joint_step_compute(worker->step);
            joint_step_finish(network->hosts[i].joint, network->now, TAKE(worker->step));
        }
        if (!worker->step && take_more && (worker->step = joint_next_step(network->hosts[i].joint, network->now)))
            worker->ticks_left = TICKS[worker->step->kind];
    }
}

static unsigned signatures(const struct network *network, int client)
{
    unsigned count = 0;

    for (const struct ticket *ticket = SLIST_FIRST(&network->tickets); ticket; ticket = SLIST_NEXT(ticket, link))
        count += ticket_is_signed(ticket) && (client < 0 || ticket->name.client.bytes[1] == client);
    return count;
}

/* Each node gets every burst of requests in an order of its own. */
static void send_burst(struct network *network, index_set signers, unsigned count)
{
    struct ticket *tickets[32];

    for (unsigned i = 0; i < count; i++)
        tickets[i] = network_ticket(network, randombytes_uniform(CLIENTS), signers, 0);
    FOR_EACH_INDEX (node, signers) {
        for (unsigned left = count; left > 0; left--) {
            unsigned drawn = randombytes_uniform(left);
            struct ticket *ticket = tickets[drawn];
            tickets[drawn] = tickets[left - 1];
            tickets[left - 1] = ticket;
            network_ask(network, ticket, index_bit(node));
        }
    }
}

static void assert_rate_holds(index_set signers)
{
    enum {
        BURST = 20,
        WARM_TICKS = 4 * PATIENCE_MS / 3 / TICK_MS,
        MEASURED_TICKS = 2 * PATIENCE_MS / 3 / TICK_MS
    };
    AUTO(network_free) struct network *network = network_new(index_count(signers), 3, 1);
    struct worker workers[NODES_MAX + 1] = {0};
    unsigned before = 0;

    assert_true(ticket_is_signed(network_sign(network, signers, 0)));
    for (unsigned tick = 0; tick < WARM_TICKS + MEASURED_TICKS; tick++) {
        if (tick % (BURST * TICKS_PER_RUN / 2) == 0)
            send_burst(network, signers, BURST);
        if (tick == WARM_TICKS)
            before = signatures(network, -1);
        pass_a_tick(network, workers, true);
    }
    assert_in_range(signatures(network, -1) - before, MEASURED_TICKS / TICKS_PER_RUN * 9 / 10, MEASURED_TICKS);
    for (unsigned tick = 0; tick < TICKS_PER_RUN; tick++)
        pass_a_tick(network, workers, false);

    unsigned shed = 0;
    for (const struct ticket *ticket = SLIST_FIRST(&network->tickets); ticket; ticket = SLIST_NEXT(ticket, link))
        shed += ticket->at[1].ended && ticket->at[1].result == JOINT_EXPIRED;
    assert_true(shed > 0);
}

TEST(the_rate_holds_at_twice_the_capacity)
{
    assert_rate_holds(N1 | N2);
    assert_rate_holds(N1 | N2 | N3);
}

TEST(a_flooding_client_loses_and_delays_only_its_own_runs)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 2);
    struct worker workers[NODES_MAX + 1] = {0};
    struct ticket *last = NULL;

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    for (unsigned i = 0; i <= JOINT_CLIENT_LIMIT; i++)
        network_ask(network, last = network_ticket(network, 1, N1 | N2, 0), N1 | N2);
    assert_verdict(last, 1, JOINT_SHED, 0);
    for (unsigned i = 0; i < 5; i++)
        network_ask(network, network_ticket(network, 2, N1 | N2, 0), N1 | N2);
    for (unsigned tick = 0; tick < 15 * TICKS_PER_RUN; tick++)
        pass_a_tick(network, workers, tick < 14 * TICKS_PER_RUN);
    assert_int_equal(signatures(network, 2), 5);
}

static void pass_ticks(struct network *network, struct worker workers[NODES_MAX + 1], unsigned ticks)
{
    for (unsigned tick = 0; tick < ticks + TICKS[STEP_ANSWER]; tick++)
        pass_a_tick(network, workers, tick < ticks);
}

/* Each epoch stands for a key. Its first run is late, so the client starts rivals among the other two pairs. */
TEST(keys_that_pair_up_at_once_are_not_held_up_by_rival_runs)
{
    enum {
        KEYS = 6
    };
    AUTO(network_free) struct network *network = network_new(2, 3, 7);
    struct worker workers[NODES_MAX + 1] = {0};
    struct ticket *first[KEYS];

    FOR_EACH_INDEX (i, network->shape.members)
        network_hold(network, i, 0, KEYS - 1);
    for (unsigned key = 0; key < KEYS; key++) {
        network_ask(network, first[key] = network_ticket(network, 0, N1 | N2, key), N1 | N2);
        network_ask(network, network_ticket(network, 0, N1 | N3, key), N1 | N3);
        network_ask(network, network_ticket(network, 0, N2 | N3, key), N2 | N3);
    }
    pass_ticks(network, workers, PATIENCE_MS / TICK_MS);
    for (unsigned key = 0; key < KEYS; key++)
        assert_true(ticket_is_signed(first[key]));
}

TEST(runs_get_half_of_the_time_while_other_keys_pair_up)
{
    enum {
        RUNS = 20
    };
    AUTO(network_free) struct network *network = network_new(2, 3, 8);
    struct worker workers[NODES_MAX + 1] = {0};

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    FOR_EACH_INDEX (i, N1 | N2)
        network_hold(network, i, 0, EPOCHS_MAX - 1);
    for (unsigned key = 1; key < EPOCHS_MAX; key++)
        network_ask(network, network_ticket(network, 1, N1 | N2, key), N1 | N2);
    for (unsigned i = 0; i < RUNS; i++)
        network_ask(network, network_ticket(network, 2, N1 | N2, 0), N1 | N2);
    pass_ticks(network, workers, 2 * RUNS * TICKS_PER_RUN + 2 * TICKS[STEP_ANSWER]);
    assert_int_equal(signatures(network, 2), RUNS);
    assert_true(network->hosts[2].pairings > 1);
}

TEST(a_pairing_that_has_failed_goes_to_the_back)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 9);
    struct joint *joint = network->hosts[1].joint;

    network->dead = N3;
    network_hold(network, 1, 0, 1);
    assert_verdict(network_sign(network, N1 | N3, 0), 1, JOINT_UNREACHED, N3);
    network_ask(network, network_ticket(network, 0, N1 | N2, 1), N1);
    network_ask(network, network_ticket(network, 0, N1 | N3, 0), N1);

    struct joint_step *step = joint_next_step(joint, network->now);
    assert_int_equal(step->peers, N2);
    joint_step_finish(joint, network->now, step);
}

static unsigned calls_to(const struct network *network, unsigned node)
{
    const struct exchange *exchange;
    unsigned calls = 0;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        calls += exchange->to == node;
    return calls;
}

TEST(a_frozen_peer_holds_up_only_the_runs_that_need_it)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 3);

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    network->frozen = N2;
    for (unsigned i = 0; i < 2 * JOINT_CLIENT_OPEN_LIMIT; i++)
        network_sign(network, N1 | N2, 0);
    assert_int_equal(calls_to(network, 2), JOINT_WINDOW);
    assert_true(ticket_is_signed(network_sign(network, N1 | N3, 0)));
}

TEST(full_windows_of_different_runs_do_not_lock_each_other)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 4);
    struct ticket *tickets[2 * JOINT_WINDOW];

    for (unsigned i = 0; i < COUNT_OF(tickets); i++)
        network_ask(network, tickets[i] = network_ticket(network, 0, N1 | N2, 0), index_bit(i % 2 + 1));
    network_settle(network);
    for (unsigned i = 0; i < COUNT_OF(tickets); i++)
        network_ask(network, tickets[i], index_bit(2 - i % 2));
    network_settle(network);
    assert_int_equal(signatures(network, 0), COUNT_OF(tickets));
}

/* Node 2 ends each run, and never answers node 1's request in it. */
TEST(calls_that_outlive_their_runs_are_limited)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 5);
    struct joint *joint = network->hosts[1].joint;
    struct ticket *ticket = NULL;

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    for (unsigned i = 0; i <= JOINT_CALL_LIMIT; i++) {
        network_ask(network, ticket = network_ticket(network, 0, N1 | N2, 0), N1);
        struct joint_step *step = joint_next_step(joint, network->now);
        if (!step)
            break;
        step->done = true; /* nobody reads the round */
        joint_step_finish(joint, network->now, step);

        struct peer_request other = {.kind = PEER_ROUND, .sharing = sharing_name(1), .run = ticket->name};
        network_request(network, 2, 1, other);
    }
    assert_int_equal(calls_to(network, 2), JOINT_CALL_LIMIT);
    assert_verdict(ticket, 1, JOINT_UNREACHED, N2);
    network->now += 2 * PATIENCE_MS;
    network_tick(network);
    network_ask(network, network_ticket(network, 0, N1 | N2, 0), N1);

    struct joint_step *step = joint_next_step(joint, network->now);
    assert_non_null(step);
    joint_step_finish(joint, network->now, step);
}

TEST(offers_to_a_dead_peer_do_not_use_up_its_budget)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 6);
    struct joint *joint = network->hosts[1].joint;

    network->dead = N2;
    network_hold(network, 1, 0, EPOCHS_MAX - 1);
    for (unsigned second = 0; second < 20; second++, network->now += 1000) {
        for (unsigned epoch = 0; epoch < EPOCHS_MAX; epoch++) {
            network_ask(network, network_ticket(network, 0, N1 | N2, epoch), N1);
            struct joint_step *step = joint_next_step(joint, network->now);
            require(step, "no offer in second %u", second);
            step->done = true; /* nobody reads the offer */
            joint_step_finish(joint, network->now, step);
            network_settle(network);
        }
    }
}

static bool always(__attribute__((unused)) void *context, __attribute__((unused)) struct held_sharing *sharing,
                   __attribute__((unused)) index_set peers)
{
    return true;
}

/* A peer calls for every run of four clients, and never lets one end. */
TEST(a_peer_and_its_clients_take_neither_every_turn_nor_every_place)
{
    static struct place hogs[JOINT_LIMIT];
    struct place honest[2];
    struct run_lanes lanes;
    unsigned turns = 1;

    run_lanes_init(&lanes);
    for (unsigned i = 0; i < COUNT_OF(hogs); i++) {
        assert_true(run_lanes_join(&lanes, &hogs[i], &(struct joint_name){{(uint8_t)(i % 4)}}, NULL, N2));
        run_lanes_move(&lanes, &hogs[i], PLACE_CALLED);
    }
    assert_true(run_lanes_join(&lanes, &honest[0], &KEY_NAME, NULL, N3));
    while (run_lanes_next(&lanes, always, NULL) != &honest[0])
        assert_in_range(++turns, 1, 8);
    while (run_lanes_next(&lanes, always, NULL))
        continue;
    assert_in_range(lanes.open, JOINT_OPEN_LIMIT, JOINT_OPEN_LIMIT + 1);
    assert_true(run_lanes_join(&lanes, &honest[1], &KEY_NAME, NULL, N3));
    assert_ptr_equal(run_lanes_next(&lanes, always, NULL), &honest[1]);

    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        run_lanes_leave(&lanes, &hogs[i]);
    for (size_t i = 0; i < COUNT_OF(honest); i++)
        run_lanes_leave(&lanes, &honest[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_holds_at_twice_the_capacity),
        cmocka_unit_test(a_flooding_client_loses_and_delays_only_its_own_runs),
        cmocka_unit_test(keys_that_pair_up_at_once_are_not_held_up_by_rival_runs),
        cmocka_unit_test(runs_get_half_of_the_time_while_other_keys_pair_up),
        cmocka_unit_test(a_pairing_that_has_failed_goes_to_the_back),
        cmocka_unit_test(a_frozen_peer_holds_up_only_the_runs_that_need_it),
        cmocka_unit_test(full_windows_of_different_runs_do_not_lock_each_other),
        cmocka_unit_test(calls_that_outlive_their_runs_are_limited),
        cmocka_unit_test(offers_to_a_dead_peer_do_not_use_up_its_budget),
        cmocka_unit_test(a_peer_and_its_clients_take_neither_every_turn_nor_every_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
