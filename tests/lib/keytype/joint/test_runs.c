/* Honest nodes, with whatever clients, links, restarts and commits do to them. Nobody may be blamed. */
#include "network.h"

#include <sodium.h>

#include "type.h"

enum {
    N1 = 1,
    N2 = 2,
    N3 = 4,
    N4 = 8
};

static void expect_no_alarm(struct network *network)
{
    assert_int_equal(network_alarms(network), 0);
    network_free(network);
}
DEFINE_AUTO(struct network, expect_no_alarm)
#define HONEST AUTO(expect_no_alarm) struct network *

static struct ticket *begin(struct network *network, index_set signers, index_set asked)
{
    struct ticket *ticket = network_ticket(network, 0, signers, 0);

    network_ask(network, ticket, asked);
    return ticket;
}

static index_set awaited(const struct network *network, const struct ticket *ticket, unsigned node)
{
    return joint_awaited(network->hosts[node].joint, &ticket->name);
}

static bool is_round2(const struct exchange *exchange)
{
    return exchange->request.kind == PEER_ROUND && exchange->state == EXCHANGE_ANSWERED;
}

TEST(every_set_signs_and_each_two_nodes_pair_up_once)
{
    HONEST network = network_new(3, 4, 1);
    struct ticket *tickets[8];

    for (unsigned i = 0; i < COUNT_OF(tickets); i++) {
        index_set signers = network->shape.members & ~index_bit(i % 4 + 1);
        tickets[i] = begin(network, signers, signers);
    }
    network_settle(network);
    for (unsigned i = 0; i < COUNT_OF(tickets); i++)
        assert_true(ticket_is_signed(tickets[i]));
    FOR_EACH_INDEX (i, network->shape.members)
        assert_int_equal(network->hosts[i].pairings, 3);
}

TEST(a_peers_message_starts_nothing_and_waits_only_so_long)
{
    HONEST network = network_new(2, 3, 2);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    struct ticket *late = begin(network, N1 | N2, N1);
    struct ticket *never = begin(network, N1 | N2, N1);
    network_wait(network, JOINT_EARLY_MS / 2);
    assert_int_equal(awaited(network, late, 1), N2);
    assert_int_equal(awaited(network, late, 2), 0);
    network_ask(network, late, N2);
    network_wait(network, JOINT_EARLY_MS);
    assert_true(ticket_is_signed(late));
    assert_verdict(never, 1, JOINT_UNREACHED, N2);
}

TEST(a_node_that_declines_fails_its_peers_at_once)
{
    HONEST network = network_new(2, 3, 3);

    for (unsigned peer_first = 0; peer_first < 2; peer_first++) {
        struct ticket *ticket = begin(network, N1 | N2, N1);
        if (peer_first)
            network_settle(network);
        joint_decline(network->hosts[2].joint, network->now, &ticket->name);
        network_settle(network);
        assert_verdict(ticket, 1, JOINT_UNREACHED, N2);
    }
}

TEST(a_set_must_be_k_members_with_the_node_among_them)
{
    HONEST network = network_new(2, 3, 4);
    const index_set wrong[] = {0, N1, N2 | N3, N1 | N2 | N3, N1 | N4, N1 | index_bit(INDEX_MAX)};

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        const struct ticket *ticket = begin(network, wrong[i], N1);
        assert_verdict(ticket, 1, JOINT_MISMATCH, 0);
    }
    assert_false(network_stir(network));
}

TEST(a_client_that_tells_the_nodes_different_things_gets_no_opening)
{
    HONEST network = network_new(2, 3, 5);
    FOR_EACH_INDEX (i, network->shape.members)
        network_hold(network, i, 0, 1);

    for (unsigned lie = 0; lie < 3; lie++) {
        struct ticket *first = begin(network, N1 | N2, N1);
        struct ticket *second = network_ticket(network, 0, lie == 1 ? N2 | N3 : N1 | N2, lie == 2);
        second->name = first->name;
        if (lie > 0)
            memcpy(second->digest, first->digest, sizeof first->digest);
        network_ask(network, second, N2);
        network_settle(network);
        assert_verdict(first, 1, JOINT_MISMATCH, N2);
        assert_int_equal(first->at[1].openings[2] + second->at[2].openings[1], 0);
    }
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
}

static struct ticket *same_nonce_as(struct network *network, const struct ticket *earlier)
{
    struct ticket *ticket = network_ticket(network, 0, earlier->signers, 0);

    ticket->name = earlier->name;
    network_ask(network, ticket, ticket->signers);
    return ticket;
}

/* The network checks that no R comes back with another digest. */
TEST(a_nonce_that_is_used_again_repeats_no_round_even_with_stuck_generators)
{
    HONEST network = network_new(2, 3, 6);
    network->stuck_generators = true;

    const struct ticket *first = begin(network, N1 | N2, N1 | N2);
    const struct ticket *meanwhile = same_nonce_as(network, first);
    network_settle(network);
    const struct ticket *soon = same_nonce_as(network, first);
    assert_true(ticket_is_signed(first));
    assert_verdict(meanwhile, 1, JOINT_REPEATED, 0);
    assert_verdict(soon, 2, JOINT_REPEATED, 0);

    network_wait(network, JOINT_EARLY_MS);
    const struct ticket *later = same_nonce_as(network, first);
    network_settle(network);
    network_restart(network, 1);
    network_restart(network, 2);
    const struct ticket *reborn = same_nonce_as(network, first);
    network_settle(network);
    assert_true(ticket_is_signed(later) && ticket_is_signed(reborn));
}

TEST(a_round_that_the_channel_repeats_is_answered_once)
{
    HONEST network = network_new(2, 3, 7);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    struct ticket *held = begin(network, N1 | N2, N1);
    network_settle(network);
    network_repeat(network, TAILQ_FIRST(&network->exchanges));
    network_settle(network);
    network_ask(network, held, N2);
    network_settle(network);
    assert_true(ticket_is_signed(held));

    network->delays = is_round2;
    const struct ticket *answered = network_sign(network, N1 | N2, 0);
    struct exchange *exchange = TAILQ_FIRST(&network->exchanges);
    unsigned from = exchange->from, to = exchange->to;
    network_repeat(network, exchange);
    network_settle(network);
    network->delays = NULL;
    network_settle(network);
    assert_verdict(answered, from, JOINT_UNREACHED, index_bit(to));
}

TEST(a_silent_or_dead_signer_is_the_only_one_named)
{
    HONEST network = network_new(3, 4, 8);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2 | N3, 0)));

    network->frozen = N3;
    const struct ticket *silent = network_sign(network, N1 | N2 | N3, 0);
    assert_int_equal(awaited(network, silent, 1), N3);
    assert_int_equal(awaited(network, silent, 2), N3);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2 | N4, 0)));
    network_wait(network, PATIENCE_MS);
    assert_verdict(silent, 1, JOINT_UNREACHED, N3);
    assert_verdict(silent, 2, JOINT_UNREACHED, N3);

    network->frozen = 0;
    network->dead = N3;
    for (unsigned i = 0; i < 10; i++) {
        const struct ticket *dead = network_sign(network, N1 | N2 | N3, 0);
        assert_verdict(dead, 1, JOINT_UNREACHED, N3);
        assert_verdict(dead, 2, JOINT_UNREACHED, N3);
    }
}

static void assert_one_retry_is_enough(struct network *network)
{
    struct ticket *tickets[12];
    bool retried[COUNT_OF(tickets)] = {0};
    unsigned pairings = network->hosts[1].pairings;

    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        tickets[i] = begin(network, N1 | N2, N1 | N2);
    while (network_stir(network)) {
        for (size_t i = 0; i < COUNT_OF(tickets); i++) {
            const struct ticket *ticket = tickets[i];
            if (retried[i] || !ticket->at[1].ended || !ticket->at[2].ended || ticket_is_signed(ticket))
                continue;
            assert_int_equal(ticket->at[1].result, JOINT_MISMATCH);
            assert_int_equal(ticket->at[2].result, JOINT_MISMATCH);
            tickets[i] = begin(network, N1 | N2, N1 | N2);
            retried[i] = true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        assert_true(ticket_is_signed(tickets[i]));
    assert_int_equal(network->hosts[1].pairings, pairings + 1);
}

TEST(a_restart_or_a_wipe_costs_one_pairing_and_each_run_one_retry)
{
    HONEST network = network_new(2, 3, 9);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    for (unsigned round = 0; round < 4; round++) {
        unsigned node = round % 2 + 1;
        network_wait(network, 1000);
        if (round < 2)
            network_restart(network, node);
        else
            joint_forget(network->hosts[node].joint, network->now);
        assert_one_retry_is_enough(network);
    }
}

TEST(nodes_with_different_pairings_pair_up_again)
{
    HONEST network = network_new(2, 3, 10);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    /* Node 2 is set aside, as in a memory image, while another takes its place. */
    struct joint *image = TAKE(network->hosts[2].joint);
    network_restart(network, 2);
    network_sign(network, N1 | N2, 0);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    joint_free(network->hosts[2].joint);
    network->hosts[2].joint = image;

    const struct ticket *ticket = network_sign(network, N1 | N2, 0);
    assert_verdict(ticket, 1, JOINT_MISMATCH, N2);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
}

static bool is_ask(const struct exchange *exchange)
{
    return exchange->request.kind == PEER_ASK;
}

TEST(an_ask_that_crossed_its_offer_costs_no_pairing)
{
    HONEST network = network_new(2, 3, 15);

    network->delays = is_ask;
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    assert_false(TAILQ_EMPTY(&network->exchanges));
    network->delays = NULL;
    network_settle(network);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));
    assert_int_equal(network->hosts[1].pairings, 1);
}

TEST(a_wipe_ends_the_runs_that_are_open)
{
    HONEST network = network_new(2, 3, 11);

    network->delays = is_round2;
    const struct ticket *ticket = network_sign(network, N1 | N2, 0);
    joint_forget(network->hosts[1].joint, network->now);
    network->delays = NULL;
    network_settle(network);
    assert_verdict(ticket, 1, JOINT_MISMATCH, 0);
}

static bool is_kept(const struct network *network, unsigned epoch, unsigned node)
{
    return network->shares[epoch][node]->references > 1;
}

TEST(a_run_outlives_a_commit_briefly_and_then_the_share_goes)
{
    HONEST network = network_new(2, 3, 12);

    network->delays = is_round2;
    const struct ticket *straddling = network_sign(network, N1 | N2, 0);
    const struct ticket *stuck = begin(network, N1 | N2, N1);
    network_settle(network);
    FOR_EACH_INDEX (i, network->shape.members)
        network_hold(network, i, 1, 1);
    assert_true(is_kept(network, 0, 1) && is_kept(network, 0, 2) && !is_kept(network, 0, 3));

    network->delays = NULL;
    network_settle(network);
    assert_true(ticket_is_signed(straddling) && is_kept(network, 0, 1) && !is_kept(network, 0, 2));
    network->frozen = N2;
    network_wait(network, JOINT_LINGER_MS);
    assert_verdict(stuck, 1, JOINT_MISMATCH, 0);
    assert_false(is_kept(network, 0, 1));
}

TEST(nodes_on_both_sides_of_a_commit_sign_with_the_pending_share)
{
    HONEST network = network_new(2, 3, 13);

    network_hold(network, 1, 0, 1);
    network_hold(network, 2, 1, 1);
    const struct ticket *old = network_sign(network, N1 | N2, 0);
    assert_int_equal(old->at[1].result, JOINT_MISMATCH);
    assert_int_equal(old->at[2].result, JOINT_MISMATCH);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 1)));
}

TEST(only_nodes_that_signed_lately_pair_up_for_a_new_share)
{
    HONEST network = network_new(2, 3, 14);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    for (unsigned epoch = 1; epoch <= 3; epoch++) { /* node 1 is first, then node 2, and then neither */
        FOR_EACH_INDEX (i, network->shape.members) {
            network_hold(network, epoch == 2 ? 4 - i : i, epoch - 1, epoch);
            if (epoch < 3)
                network_settle(network);
        }
        network_wait(network, 1000);
        assert_int_equal(network->hosts[1].pairings, epoch + 1);
        assert_int_equal(network->hosts[2].pairings, epoch + 1);
        assert_true(ticket_is_signed(network_sign(network, N1 | N2, epoch)));
    }
    for (unsigned epoch = 4; epoch <= 5; epoch++) {
        FOR_EACH_INDEX (i, network->shape.members)
            network_hold(network, i, epoch, epoch);
        network_settle(network);
        assert_int_equal(network->hosts[1].pairings, 5);
    }
    assert_int_equal(network->hosts[3].pairings, 0);
}

static bool is_pairing(const struct exchange *exchange)
{
    return exchange->request.kind != PEER_ROUND;
}

TEST(a_node_that_still_pairs_up_reports_a_signers_older_sharing_at_once)
{
    HONEST network = network_new(2, 3, 16);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    network->delays = is_pairing;
    network_hold(network, 2, 1, 1);
    const struct ticket *ticket = network_sign(network, N1 | N2, 0);
    assert_verdict(ticket, 2, JOINT_MISMATCH, N1);
}

TEST(a_run_may_finish_pairing_up_after_a_commit)
{
    HONEST network = network_new(2, 3, 18);

    network->delays = is_pairing;
    const struct ticket *ticket = network_sign(network, N1 | N2, 0);
    network_hold(network, 1, 1, 1);
    network_hold(network, 2, 1, 1);
    network->delays = NULL;
    network_settle(network);
    assert_true(ticket_is_signed(ticket) && !is_kept(network, 0, 1) && !is_kept(network, 0, 2));
}

TEST(a_pairing_for_which_a_run_waits_goes_first)
{
    HONEST network = network_new(2, 3, 17);
    assert_true(ticket_is_signed(network_sign(network, N1 | N2, 0)));

    network_hold(network, 1, 1, 1);
    network_ask(network, network_ticket(network, 0, N1 | N3, 1), N1);
    struct joint_step *step = joint_next_step(network->hosts[1].joint, network->now);
    assert_int_equal(step->peers, N3);
    joint_step_finish(network->hosts[1].joint, network->now, step);
}

static void disturb(struct network *network, unsigned *epoch)
{
    struct exchange *exchange = TAILQ_LAST(&network->exchanges, exchanges);
    unsigned node = randombytes_uniform(index_count(network->shape.members)) + 1;
    unsigned lot = randombytes_uniform(200);

    if (lot < 6 && exchange) {
        network_lose(network, exchange);
    } else if (lot < 16 && exchange) {
        network_repeat(network, exchange);
    } else if (lot == 16) {
        network_restart(network, node);
    } else if (lot == 17 && *epoch + 1 < EPOCHS_MAX) {
        ++*epoch;
    } else if (lot < 30) {
        network_hold(network, node, network->hosts[node].last_epoch, *epoch);
    } else if (lot < 40) {
        network->now += randombytes_uniform(200);
        network_tick(network);
    }
}

TEST(nothing_that_links_restarts_and_commits_do_blames_anybody_or_lasts)
{
    for (unsigned seed = 0; seed < 4; seed++) {
        index_set signers = seed % 2 ? N1 | N2 | N3 : N1 | N3;
        HONEST network = network_new(index_count(signers), 3, seed);
        unsigned epoch = 0;

        for (unsigned request = 0; request < 25; request++) {
            struct ticket *ticket = network_ticket(network, request % 2, signers, epoch);
            FOR_EACH_INDEX (i, signers) {
                network_ask(network, ticket, index_bit(i));
                for (unsigned event = 0; event < 8 && network_stir(network); event++)
                    disturb(network, &epoch);
            }
        }
        FOR_EACH_INDEX (i, signers)
            network_hold(network, i, epoch, epoch);
        network_wait(network, 2 * PATIENCE_MS);
        network_sign(network, signers, epoch);
        assert_true(ticket_is_signed(network_sign(network, signers, epoch)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_set_signs_and_each_two_nodes_pair_up_once),
        cmocka_unit_test(a_peers_message_starts_nothing_and_waits_only_so_long),
        cmocka_unit_test(a_node_that_declines_fails_its_peers_at_once),
        cmocka_unit_test(a_set_must_be_k_members_with_the_node_among_them),
        cmocka_unit_test(a_client_that_tells_the_nodes_different_things_gets_no_opening),
        cmocka_unit_test(a_nonce_that_is_used_again_repeats_no_round_even_with_stuck_generators),
        cmocka_unit_test(a_round_that_the_channel_repeats_is_answered_once),
        cmocka_unit_test(a_silent_or_dead_signer_is_the_only_one_named),
        cmocka_unit_test(a_restart_or_a_wipe_costs_one_pairing_and_each_run_one_retry),
        cmocka_unit_test(nodes_with_different_pairings_pair_up_again),
        cmocka_unit_test(an_ask_that_crossed_its_offer_costs_no_pairing),
        cmocka_unit_test(a_wipe_ends_the_runs_that_are_open),
        cmocka_unit_test(a_run_outlives_a_commit_briefly_and_then_the_share_goes),
        cmocka_unit_test(nodes_on_both_sides_of_a_commit_sign_with_the_pending_share),
        cmocka_unit_test(only_nodes_that_signed_lately_pair_up_for_a_new_share),
        cmocka_unit_test(a_node_that_still_pairs_up_reports_a_signers_older_sharing_at_once),
        cmocka_unit_test(a_run_may_finish_pairing_up_after_a_commit),
        cmocka_unit_test(a_pairing_for_which_a_run_waits_goes_first),
        cmocka_unit_test(nothing_that_links_restarts_and_commits_do_blames_anybody_or_lasts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
