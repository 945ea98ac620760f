/* A node that deviates, and somebody who is no member. */
#include "network.h"

#include <hermes/bytes.h>
#include <hermes/list.h>

#include "p256/rounds.h"
#include "type.h"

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
        exchange->message.data[exchange->message.size - TAG_SIZE - exchange->request.body.size + spoilt_at] ^= 1;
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

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    *network->shares[0][CHEAT]->p256 = *network->shares[1][CHEAT]->p256; /* it has its tag key by now */
    for (unsigned i = 0; i < 3; i++) {
        const struct ticket *ticket = network_sign(network, N1 | N2, 0);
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

TEST(nobody_but_a_signer_can_touch_a_run_or_a_pairing)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 4);
    struct ticket *ticket = network_ticket(network, 0, N1 | N2, 0);
    struct peer_request round = {.kind = PEER_ROUND, .run = ticket->name};

    assert_int_equal(network_request(network, 3, 1, round), -1);
    network_ask(network, ticket, N1);
    network_settle(network);
    assert_int_equal(network_request(network, 3, 1, round), ANSWER_MISMATCH);
    for (round.kind = PEER_ROUND; round.kind <= PEER_CONFIRM; round.kind++) {
        assert_int_equal(network_request(network, STRANGER, 1, round), ANSWER_REFUSED);
        assert_int_equal(network_request(network, 1, 1, round), ANSWER_REFUSED);
    }
    assert_int_equal(network_request(network, 2, 1, (struct peer_request){.kind = PEER_OFFER}), ANSWER_REFUSED);
    assert_int_equal(network_request(network, 1, 2, (struct peer_request){.kind = PEER_ASK}), ANSWER_REFUSED);
    assert_int_equal(network_request(network, 1, 2, (struct peer_request){.kind = PEER_CONFIRM}), ANSWER_MISMATCH);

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
        network_request(network, CHEAT, 1, round);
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
        if (network_request(network, CHEAT, 1, (struct peer_request){.kind = PEER_ASK}) == ANSWER_MISMATCH) {
            memcpy(id, TAILQ_LAST(&network->exchanges, exchanges)->reply.data + 1, sizeof id);
            network_request(network, CHEAT, 1, (struct peer_request){.kind = PEER_ASK, .body = ARRAY_BYTES(id)});
        }
        network_wait(network, 100);
    }
    assert_int_equal(network->hosts[1].pairings, 3 + 2);

    unsigned taken = 0;
    for (unsigned i = 0; i < 20; i++)
        taken += network_request(network, CHEAT, 3, (struct peer_request){.kind = PEER_OFFER}) == -1;
    assert_int_equal(taken, 6);
}

TEST(an_expired_copys_requests_touch_no_pairing_and_no_run)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 7);
    uint8_t id[PAIRING_ID_SIZE];

    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    assert_int_equal(network_request(network, 2, 1, (struct peer_request){.kind = PEER_ASK}), ANSWER_MISMATCH);
    memcpy(id, TAILQ_LAST(&network->exchanges, exchanges)->reply.data + 1, sizeof id);

    struct ticket *ticket = network_ticket(network, 0, N1 | N2, 0);
    struct peer_request request = {.run = ticket->name, .body = ARRAY_BYTES(id)};
    network_ask(network, ticket, N1);
    network->expired = N1 | N2;
    for (request.kind = PEER_ROUND; request.kind <= PEER_CONFIRM; request.kind++) {
        assert_int_equal(network_request(network, 1, 2, request), ANSWER_REFUSED);
        assert_int_equal(network_request(network, 2, 1, request), ANSWER_REFUSED);
    }
    network_ask(network, ticket, N2);
    network_settle(network);
    assert_true(ticket_is_signed(ticket));
    assert_int_equal(network->hosts[1].pairings, 1);
    assert_int_equal(network_alarms(network), 0);
}

static uint8_t forged_answer;
static size_t forged_size;

static void forge_reply(struct exchange *exchange)
{
    exchange->reply.data[0] = forged_answer;
    exchange->reply.size = forged_size;
}

static void forge_next_reply(struct network *network, enum peer_request_kind kind)
{
    for (;;) {
        TAILQ_FOREACH_REMOVING (exchange, &network->exchanges, link) {
            if (exchange->to != CHEAT || exchange->state != EXCHANGE_ANSWERED || exchange->request.kind != kind)
                continue;
            network->tampers = forge_reply;
            network_deliver(network, exchange);
            network->tampers = NULL;
            return;
        }
        assert_true(network_stir(network));
    }
}

TEST(an_expired_copy_at_the_nodes_address_can_only_refuse)
{
    const struct {
        enum peer_request_kind kind;
        enum peer_answer answer;
        size_t size;
    } cases[] = {
        {PEER_OFFER, ANSWER_DONE, 1},
        {PEER_OFFER, ANSWER_DONE, 100},
        {PEER_ROUND, ANSWER_DONE, 1},
        {PEER_ROUND, ANSWER_DONE, 100},
        {PEER_ROUND, ANSWER_MISMATCH, 1 + PAIRING_ID_SIZE + TAG_SIZE},
    };
    AUTO(network_free) struct network *network = network_new(2, 3, 8);

    network->expired = N2;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ticket *ticket = network_ticket(network, 0, N1 | N2, 0);
        forged_answer = (uint8_t)cases[i].answer;
        forged_size = cases[i].size;
        network_ask(network, ticket, cases[i].kind == PEER_OFFER ? N1 : N1 | N2);
        forge_next_reply(network, cases[i].kind);
        network_settle(network);
        assert_verdict(ticket, 1, JOINT_UNREACHED, N2);
    }
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    assert_int_equal(network->hosts[1].pairings, 1);
    assert_int_equal(network_alarms(network), 0);
}

TEST(a_tag_holds_for_one_sender_and_one_request)
{
    AUTO(network_free) struct network *network = network_new(2, 3, 9);
    struct committed committed = {network->shape, hermes_buffer_bytes(&network->commitments[0])};
    struct joint_name name = sharing_name(0);
    struct hermes_bytes message = ARRAY_BYTES(name.bytes);
    AUTO_SECRET struct tag_key *key = NULL;
    AUTO_SECRET struct tag_key *thirds = NULL;

    assert_ok(tag_key_new(&key, network->shares[0][1], &committed, &name, 2));
    assert_ok(tag_key_new(&thirds, network->shares[0][3], &committed, &name, 2));

    const struct tag tags[] = {
        tag_of(key, 1, NULL, message),
        tag_of(key, 2, NULL, message),
        tag_of(thirds, 1, NULL, message),
        tag_of(key, 1, NULL, ARRAY_BYTES(KEY_NAME.bytes)),
        tag_of(key, 1, &(struct tag){{0}}, message),
        tag_of(key, 1, &(struct tag){{1}}, message),
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        for (size_t j = 0; j < COUNT_OF(tags); j++)
            assert_int_equal(tag_equal(&tags[i], &tags[j]), i == j);
}

/* Returns how many pairings the node begins to compute. Their steps fail, to save the time. */
static unsigned demand_pairings(struct network *network, unsigned node, unsigned keys)
{
    struct joint *joint = network->hosts[node].joint;
    struct peer_request request = {.kind = node < CHEAT ? PEER_ASK : PEER_OFFER};
    unsigned begun = 0;

    for (unsigned key = 0; key < keys; key++) {
        request.key = (struct joint_name){{'m', (uint8_t)key}};
        network_add_key(network, node, &request.key);
        network_request(network, CHEAT, node, request);
        for (struct joint_step *step; (step = joint_next_step(joint, network->now)); begun++)
            joint_step_finish(joint, network->now, step);
    }
    return begun;
}

TEST(a_peer_gets_two_pairings_for_each_sharing_and_then_two_a_second_for_all)
{
    enum {
        KEYS = 200
    };
    AUTO(network_free) struct network *network = network_new(2, 3, 10);

    for (unsigned node = 1; node <= 3; node += 2) {
        assert_int_equal(demand_pairings(network, node, KEYS), KEYS);
        assert_int_equal(demand_pairings(network, node, KEYS), KEYS);
        assert_int_equal(demand_pairings(network, node, KEYS), node < CHEAT ? 64 : 128);
        network->now += 1000;
        network_tick(network);
        assert_int_equal(demand_pairings(network, node, KEYS), 2);
    }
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
        cmocka_unit_test(an_expired_copys_requests_touch_no_pairing_and_no_run),
        cmocka_unit_test(an_expired_copy_at_the_nodes_address_can_only_refuse),
        cmocka_unit_test(a_tag_holds_for_one_sender_and_one_request),
        cmocka_unit_test(a_peer_gets_two_pairings_for_each_sharing_and_then_two_a_second_for_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
