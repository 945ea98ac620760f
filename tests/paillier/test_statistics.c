/* Runs in which everybody follows the protocol, though not everybody stays. */
#include "seeded.h"
#include "society.h"

static const int64_t bound = (int64_t)1 << (PAILLIER_VALUE_BITS - 1);

static void check(struct society *society)
{
    society_start(society);
    society_check_result(society, 0);
    society_free(society);
}

static struct society *with_values(const int64_t *values, size_t count)
{
    struct society *society = society_new(count);

    for (size_t i = 0; i < count; i++)
        society->companies[i].value = values[i];
    return society;
}

TEST(statistics_are_exact_for_every_size_modulo_four)
{
    for (size_t count = 8; count < 12; count++) {
        struct society *society = society_new(count);
        society->plan.kpi.quartile_mean = count == 9;
        society->plan.kpi.lower_is_better = count == 10;
        society->plan.kpi.decimals = count;
        check(society);
    }
}

TEST(statistics_are_exact_for_ties_and_bounds)
{
    const int64_t tied[] = {-5, 7, 7, -5, 0, 7, 0, 0};
    const int64_t equal[] = {bound - 1, bound - 1, bound - 1, bound - 1, bound - 1, bound - 1, bound - 1, bound - 1};
    const int64_t extreme[] = {-bound, bound - 1, -bound, bound - 1, -bound + 1, bound - 2, -1, 0};
    struct society *reversed = with_values(extreme, COUNT_OF(extreme));

    reversed->plan.kpi.lower_is_better = reversed->plan.kpi.quartile_mean = true;
    check(with_values(tied, COUNT_OF(tied)));
    check(with_values(equal, COUNT_OF(equal)));
    check(reversed);
}

TEST(statistics_are_exact_unpacked_and_with_a_large_key)
{
    struct society *unpacked = society_new(8);
    struct society *large = society_new(8);

    unpacked->plan.layout = (struct paillier_layout){PAILLIER_DEFAULT_BLINDING, 1};
    large->plan.kpi.key_bits = PAILLIER_LARGE_BITS;
    check(unpacked);
    check(large);
}

TEST(the_work_is_as_documented)
{
    const uint64_t n = 10;
    const uint64_t row_ciphertexts = n * 3; /* nine comparisons, four to a ciphertext */
    struct paillier_work before = paillier_work_done();

    check(society_new(n));
    struct paillier_work after = paillier_work_done();
    assert_int_equal(after.comparisons - before.comparisons, n * (n - 1));
    assert_int_equal(after.encryptions - before.encryptions, row_ciphertexts + 5 * n + 1);
    assert_int_equal(after.decryptions - before.decryptions, row_ciphertexts + 2 * n);
}

static void restart_provider(struct society *society)
{
    AUTO_BUFFER struct hermes_buffer checkpoint = {0};

    assert_ok(paillier_run_checkpoint(society->run, &checkpoint));
    paillier_run_free(TAKE(society->run));
    assert_ok(paillier_run_resume(&society->run, hermes_buffer_bytes(&checkpoint), &society_trust, society->key));
}

TEST(threshold_mode_needs_its_threshold_and_survives_a_restart)
{
    AUTO_SOCIETY society = society_new(8);

    society_deal(society, 5);
    society_start(society);
    society_run_until(society, PAILLIER_AGREE, 0);
    restart_provider(society);
    assert_fails(society_step(society, 0x0f), HERMES_ERR_BUSY, "too few");
    society_check_result(society, 0x07);
}

TEST(a_drop_out_before_submitting_costs_its_cohort)
{
    const struct {
        enum paillier_step step;
        unsigned seat;
    } cases[] = {{PAILLIER_JOIN, 9}, {PAILLIER_KEY, 0}, {PAILLIER_SUBMIT, 11}};
    AUTO_SOCIETY society = society_new(12);

    society_start(society);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        society_run_until(society, cases[i].step, 0);
        assert_fails(society_step(society, 1 << cases[i].seat), HERMES_ERR_TIMEOUT, paillier_step_name(cases[i].step));
        for (size_t seat = 0; seat < 12; seat++)
            assert_int_equal(paillier_run_is_absent(society->run, seat), seat == cases[i].seat);
        society_announce(society);
    }
    society->plan.count = 8;
    society_announce(society);
    society_check_result(society, 0);
}

TEST(a_drop_out_at_rank_stays_in_and_its_row_goes_to_another)
{
    AUTO_SOCIETY society = society_new(8);

    society_start(society);
    society_run_until(society, PAILLIER_RANK, 0);
    AUTO_BUFFER struct hermes_buffer request = society_request(society, 5);
    AUTO_BUFFER struct hermes_buffer late = {0};
    assert_ok(society_ask(society, 5, &request, &late));

    assert_ok(society_step(society, 0x20));
    assert_int_equal(paillier_run_step(society->run), PAILLIER_RANK);
    assert_fails(paillier_run_answer(society->run, 5, hermes_buffer_bytes(&late)), HERMES_ERR_STALE, "late");
    assert_true(paillier_run_is_due(society->run, 0));
    assert_fails(paillier_run_answer(society->run, 0, hermes_buffer_bytes(&late)), HERMES_ERR_STALE, "another row");
    society_check_result(society, 0x21); /* the stand-in drops out too */
}

TEST(too_many_drop_outs_at_rank_end_the_run_unspent)
{
    AUTO_SOCIETY society = society_new(8);

    society_start(society);
    society_run_until(society, PAILLIER_RANK, 0);
    assert_fails(society_step(society, 0x1f), HERMES_ERR_TIMEOUT, "RANK");
    for (size_t seat = 0; seat < 8; seat++)
        assert_int_equal(society->companies[seat].disk.spent_until, 0);
}

TEST(agree_and_open_wait_for_a_majority_across_a_restart)
{
    AUTO_SOCIETY society = society_new(8);

    society_start(society);
    society_run_until(society, PAILLIER_AGREE, 0);
    assert_fails(society_step(society, 0x0f), HERMES_ERR_BUSY, "AGREE");
    assert_false(paillier_run_is_ready(society->run));
    assert_ok(society_step(society, 0x07));
    assert_fails(society_step(society, 0x0f), HERMES_ERR_BUSY, "OPEN");

    restart_provider(society);
    assert_ok(society_step(society, 0x07));
    society_check_result(society, 0xe0); /* three who never agreed stand in */
}

TEST(the_ledger_survives_a_crash_between_marking_and_tagging)
{
    AUTO_SOCIETY society = society_new(8);

    society_start(society);
    society_run_until(society, PAILLIER_AGREE, 0);
    AUTO_BUFFER struct hermes_buffer request = society_request(society, 0);
    society->companies[0].fault = CRASH_AFTER_WRITING;
    society->companies[1].fault = DISK_FAILS;
    assert_fails(society_ask(society, 0, &request, NULL), HERMES_ERR_SYSTEM, "disk");
    assert_fails(society_ask(society, 1, &request, NULL), HERMES_ERR_SYSTEM, "disk");
    assert_fails(society_ask(society, 1, &request, NULL), HERMES_ERR_SYSTEM, "disk");
    assert_fails(society_boot(society, 0), HERMES_ERR_STALE, "already contributed to 2024-Q1");
    society_check_result(society, 0x03);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_are_exact_for_every_size_modulo_four),
        cmocka_unit_test(statistics_are_exact_for_ties_and_bounds),
        cmocka_unit_test(statistics_are_exact_unpacked_and_with_a_large_key),
        cmocka_unit_test(the_work_is_as_documented),
        cmocka_unit_test(threshold_mode_needs_its_threshold_and_survives_a_restart),
        cmocka_unit_test(a_drop_out_before_submitting_costs_its_cohort),
        cmocka_unit_test(a_drop_out_at_rank_stays_in_and_its_row_goes_to_another),
        cmocka_unit_test(too_many_drop_outs_at_rank_end_the_run_unspent),
        cmocka_unit_test(agree_and_open_wait_for_a_majority_across_a_restart),
        cmocka_unit_test(the_ledger_survives_a_crash_between_marking_and_tagging),
    };

    seed_randomness(4);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
