/* A node that deviates, and somebody who is no member. */
#include "network.h"

#include <hermes/bytes.h>
#include <hermes/list.h>

#include "p256/rounds.h"

enum {
    N1 = 1,
    N2 = 2,
    N3 = 4,
    CHEAT = 2,
    STRANGER = 9
};

static size_t spoilt_at;
static enum peer_request_kind spoilt_kind;

static void spoil_request(struct exchange *exchange)
{
    if (exchange->from == CHEAT && exchange->state == EXCHANGE_SENT && exchange->request.kind == spoilt_kind)
        exchange->message.data[exchange->message.size - exchange->request.body.size + spoilt_at] ^= 1;
}

static void spoil_reply(struct exchange *exchange)
{
    if (exchange->to == CHEAT && exchange->state == EXCHANGE_ANSWERED && exchange->request.kind == spoilt_kind &&
        exchange->reply.data[0] == ANSWER_DONE)
        exchange->reply.data[1 + spoilt_at] ^= 1;
}

static void cut_reply_short(struct exchange *exchange)
{
    if (exchange->to == CHEAT && exchange->state == EXCHANGE_ANSWERED && exchange->request.kind == spoilt_kind &&
        exchange->reply.size > 1)
        exchange->reply.size--;
}

static void assert_barred_for_a_minute(struct network *network, unsigned victim)
{
    index_set both = index_bit(victim) | N2;

    assert_int_equal(network->hosts[victim].alarms, 1);
    assert_int_equal(network->hosts[victim].accused, N2);
    assert_int_equal(network_alarms(network), 1);
    network->tampers = NULL;
    network_wait(network, JOINT_BAR_MS - 1);

    const struct ticket *barred = network_sign(network, both, 0);
    assert_verdict(barred, victim, JOINT_DEVIATED, N2);
    assert_verdict(barred, CHEAT, JOINT_UNREACHED, index_bit(victim));
    network_wait(network, 1);

    unsigned pairings = network->hosts[victim].pairings;
    network_sign(network, both, 0);
    assert_true(ticket_is_signed(network_sign(network, both, 0)));
    assert_int_equal(network->hosts[victim].pairings, pairings + 1);
}

TEST(a_wrong_message_raises_an_alarm_bars_its_sender_and_costs_the_pairing)
{
    const struct {
        void (*tampers)(struct exchange *exchange);
        size_t at;
        enum peer_request_kind kind;
        unsigned victim;
    } cases[] = {
        {spoil_request, RUN_ROUND1_SIZE - 1, PEER_ROUND, 1},
        {spoil_reply, offsetof(struct round2, opening.blind), PEER_ROUND, 1},
        {spoil_reply, offsetof(struct round2, multiplication) + 31, PEER_ROUND, 3},
        {cut_reply_short, 0, PEER_ROUND, 1},
        {cut_reply_short, 0, PEER_OFFER, 1},
        {spoil_request, 0, PEER_CONFIRM, 3},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(network_free) struct network *network = network_new(2, 3, i);
        unsigned victim = cases[i].victim;

        network->tampers = cases[i].tampers;
        spoilt_at = cases[i].at;
        spoilt_kind = cases[i].kind;
        const struct ticket *ticket = network_sign(network, index_bit(victim) | N2, 0);
        assert_verdict(ticket, victim, JOINT_DEVIATED, N2);
        if (i == 0)
            assert_true(ticket_is_signed(network_sign(network, N1 | N3, 0)));
        assert_barred_for_a_minute(network, victim);
    }
}

static void equivocate(struct exchange *exchange)
{
    if (exchange->to == 1)
        spoil_request(exchange);
}

TEST(a_third_node_cannot_frame_an_honest_one)
{
    AUTO(network_free) struct network *network = network_new(3, 3, 1);

    network->tampers = equivocate;
    spoilt_kind = PEER_ROUND;
    spoilt_at = offsetof(struct round1, pledge.commitment);
    const struct ticket *ticket = network_sign(network, N1 | N2 | N3, 0);
    assert_int_equal(ticket->at[1].result, JOINT_MISMATCH);
    assert_int_equal(ticket->at[3].result, JOINT_MISMATCH);
    assert_int_equal(network_alarms(network), 0);
}

TEST(a_wrong_share_raises_one_alarm_that_names_nobody)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 2);

    share_release(network->shares[1][CHEAT]);
    network->shares[1][CHEAT] = share_keep(network->shares[2][CHEAT]);
    FOR_EACH_INDEX (i, network->shape.members)
        network_hold(network, i, 1, 1);
    for (unsigned i = 0; i < 3; i++) {
        const struct ticket *ticket = network_sign(network, N1 | N2, 1);
        assert_verdict(ticket, 1, JOINT_DEVIATED, 0);
    }
    assert_int_equal(network->hosts[1].alarms, 1);
    assert_int_equal(network->hosts[1].accused, 0);
}

static bool is_from_cheat(const struct exchange *exchange)
{
    return exchange->from == CHEAT;
}

/* All are on workers at once. Those that would pass are computed after the one that fails, and finish before it. */
TEST(of_128_probes_none_passes_after_the_first_that_fails)
{
    enum {
        PROBES = 128,
        FAILING = 5
    };
    AUTO(network_free) struct network *network = network_new(2, 3, 3);
    struct joint *victim = network->hosts[1].joint;
    struct ticket *tickets[PROBES];
    struct joint_step *steps[PROBES];

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    network->delays = is_from_cheat;
    for (unsigned i = 0; i < PROBES; i++) {
        tickets[i] = network_ticket(network, i / JOINT_WINDOW, N1 | N2, 0);
        network_ask(network, tickets[i], N1 | N2);
        network_settle(network);
    }

    unsigned sent = 0;
    spoilt_kind = PEER_ROUND;
    spoilt_at = RUN_ROUND1_SIZE - 1;
    TAILQ_FOREACH_REMOVING (exchange, &network->exchanges, link) {
        if (exchange->from != CHEAT || exchange->state != EXCHANGE_SENT)
            continue;
        network->tampers = sent++ == FAILING ? spoil_request : NULL;
        network_deliver(network, exchange);
    }
    assert_int_equal(sent, PROBES);
    for (unsigned i = 0; i < PROBES; i++) {
        steps[i] = joint_next_step(victim, network->now);
        joint_step_compute(steps[i]);
    }
    for (unsigned i = 0; i < PROBES; i++)
        if (i != FAILING)
            joint_step_finish(victim, network->now, steps[i]);
    joint_step_finish(victim, network->now, steps[FAILING]);

    for (unsigned i = 0; i < PROBES; i++) {
        assert_int_equal(tickets[i]->at[1].openings[CHEAT], i < FAILING);
        assert_verdict(tickets[i], 1, JOINT_DEVIATED, N2);
    }
    const struct exchange *exchange;
    TAILQ_FOREACH (exchange, &network->exchanges, link)
        if (exchange->from == CHEAT && exchange->reply.data[0] != ANSWER_DONE)
            assert_int_equal(exchange->reply.data[0], ANSWER_GAVE_UP);
    assert_int_equal(network->hosts[1].alarms, 1);
}

static int inject(struct network *network, unsigned from, unsigned to, struct peer_request request)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    request.key = KEY_NAME;
    request.sharing = sharing_name(0);
    peer_request_write(&message, &request);
    return network_inject(network, from, to, hermes_buffer_bytes(&message));
}

TEST(nobody_but_a_signer_can_touch_a_run_or_a_pairing)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 4);
    struct ticket *ticket = network_ticket(network, 0, N1 | N2, 0);
    struct peer_request round = {.kind = PEER_ROUND, .run = ticket->name};

    assert_int_equal(inject(network, 3, 1, round), -1);
    network_ask(network, ticket, N1);
    network_settle(network);
    assert_int_equal(inject(network, 3, 1, round), ANSWER_MISMATCH);
    for (round.kind = PEER_ROUND; round.kind <= PEER_CONFIRM; round.kind++) {
        assert_int_equal(inject(network, STRANGER, 1, round), ANSWER_REFUSED);
        assert_int_equal(inject(network, 1, 1, round), ANSWER_REFUSED);
    }
    assert_int_equal(inject(network, 2, 1, (struct peer_request){.kind = PEER_OFFER}), ANSWER_REFUSED);
    assert_int_equal(inject(network, 1, 2, (struct peer_request){.kind = PEER_ASK}), ANSWER_REFUSED);
    assert_int_equal(inject(network, 1, 2, (struct peer_request){.kind = PEER_CONFIRM}), ANSWER_MISMATCH);

    ticket->at[1].heard = N2;
    network_ask(network, ticket, N2);
    network_settle(network);
    assert_true(ticket_is_signed(ticket));
    assert_int_equal(network->hosts[1].pairings, 1);
    assert_int_equal(network_alarms(network), 0);
}

static unsigned held_from(const struct network *network, unsigned from)
{
    const struct exchange *exchange;
    unsigned held = 0;

    TAILQ_FOREACH (exchange, &network->exchanges, link)
        held += exchange->from == from && exchange->state == EXCHANGE_HELD;
    return held;
}

TEST(a_flood_of_early_messages_pushes_out_only_its_senders)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 5);
    struct ticket *ticket = network_ticket(network, 0, N1 | N3, 0);

    network_ask(network, ticket, N3);
    network_settle(network);
    for (unsigned i = 0; i < 3 * JOINT_EARLY_LIMIT; i++) {
        struct peer_request round = {.kind = PEER_ROUND};
        memcpy(round.run.nonce, &i, sizeof i);
        inject(network, CHEAT, 1, round);
    }
    assert_int_equal(held_from(network, CHEAT), JOINT_EARLY_LIMIT);
    assert_null(joint_next_step(network->hosts[1].joint, network->now));
    network_ask(network, ticket, N1);
    network_wait(network, JOINT_EARLY_MS);
    assert_true(ticket_is_signed(ticket));
    assert_int_equal(held_from(network, CHEAT), 0);
}

TEST(a_peer_gets_a_few_pairings_at_once_and_then_one_a_second)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 6);

    for (unsigned i = 0; i < 20; i++) {
        uint8_t id[PAIRING_ID_SIZE] = {0};
        if (inject(network, CHEAT, 1, (struct peer_request){.kind = PEER_ASK}) == ANSWER_MISMATCH) {
            memcpy(id, TAILQ_LAST(&network->exchanges, exchanges)->reply.data + 1, sizeof id);
            inject(network, CHEAT, 1, (struct peer_request){.kind = PEER_ASK, .body = ARRAY_BYTES(id)});
        }
        network_wait(network, 100);
    }
    assert_int_equal(network->hosts[1].pairings, 3 + 2);

    unsigned taken = 0;
    for (unsigned i = 0; i < 20; i++)
        taken += inject(network, CHEAT, 3, (struct peer_request){.kind = PEER_OFFER}) == -1;
    assert_int_equal(taken, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_message_raises_an_alarm_bars_its_sender_and_costs_the_pairing),
        cmocka_unit_test(a_third_node_cannot_frame_an_honest_one),
        cmocka_unit_test(a_wrong_share_raises_one_alarm_that_names_nobody),
        cmocka_unit_test(of_128_probes_none_passes_after_the_first_that_fails),
        cmocka_unit_test(nobody_but_a_signer_can_touch_a_run_or_a_pairing),
        cmocka_unit_test(a_flood_of_early_messages_pushes_out_only_its_senders),
        cmocka_unit_test(a_peer_gets_a_few_pairings_at_once_and_then_one_a_second),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
