/* Stored formats, which every later build must open, and the text of periods and values. */
#include "society.h"

static hermes_status verify(const struct hermes_buffer *result, struct paillier_summary *summary)
{
    return paillier_result_verify(hermes_buffer_bytes(result), &society_trust, summary, NULL, NULL);
}

/* The samples come from eight members with the values 1.00 to 8.00. */
TEST(a_stored_result_opens)
{
    AUTO_BUFFER struct hermes_buffer result = load(SAMPLE("result-v1"));
    const double expected[PAILLIER_STATISTICS] = {4.5, 6, 8, 4, 7};
    struct paillier_summary summary;
    mpq_t value;

    mpq_init(value);
    assert_ok(verify(&result, &summary));
    assert_string_equal(summary.kpi.name, "margin");
    assert_int_equal(summary.period, PERIOD);
    for (int i = 0; i < PAILLIER_STATISTICS; i++)
        assert_true(paillier_summary_get(&summary, i, value) && mpq_get_d(value) == expected[i]);
    mpq_clear(value);
}

TEST(an_altered_result_fails)
{
    AUTO_BUFFER struct hermes_buffer result = load(SAMPLE("result-v1"));
    const size_t signer_size = 1 + 2 + PAILLIER_SIGN_KEY_SIZE + 1 + PAILLIER_SIGNATURE_SIZE;
    struct paillier_summary summary;

    for (size_t i = 0; i < result.size; i++) {
        result.data[i] ^= 1;
        assert_int_not_equal(verify(&result, &summary), HERMES_OK);
        result.data[i] ^= 1;
    }
    hermes_buffer_truncate(&result, result.size - signer_size - 3);
    hermes_write_u32(&result, 0);
    assert_fails(verify(&result, &summary), HERMES_ERR_VERIFY, "only 4 of 8");
}

TEST(a_stored_checkpoint_and_threshold_key_open)
{
    AUTO_BUFFER struct hermes_buffer checkpoint = load(SAMPLE("checkpoint-v1"));
    AUTO_BUFFER struct hermes_buffer encoding = load(SAMPLE("threshold-key-v1"));
    AUTO_BUFFER struct hermes_buffer share = load(SAMPLE("threshold-share-v1"));
    AUTO(paillier_threshold_free) struct paillier_threshold *key = NULL;
    struct paillier_run *run = NULL;

    assert_ok(paillier_run_resume(&run, hermes_buffer_bytes(&checkpoint), &society_trust, NULL));
    assert_int_equal(paillier_run_step(run), PAILLIER_AGREE);
    assert_int_equal(paillier_run_seats(run), 8);
    paillier_run_free(run);

    assert_ok(paillier_threshold_decode(&key, hermes_buffer_bytes(&encoding)));
    assert_int_equal(paillier_threshold_needed(key), 5);
    assert_ok(paillier_share_check(key, hermes_buffer_bytes(&share)));
}

TEST(periods_are_read_as_people_write_them)
{
    const struct {
        enum paillier_frequency frequency;
        const char *text, *canonical;
    } cases[] = {
        {12, "2025", "2025"},      {3, "2025-Q3", "2025-Q3"}, {3, "2025q3", "2025-Q3"}, {3, "Q3 2025", "2025-Q3"},
        {1, "2025-07", "2025-07"}, {1, "7/2025", "2025-07"},  {3, "2025", NULL},        {3, "2025-03", NULL},
        {3, "2025-Q5", NULL},      {3, "2025-Q0", NULL},      {1, "2025-Q1", NULL},     {1, "2025-13", NULL},
        {12, "25", NULL},          {12, "2025-Q1", NULL},     {1, "2025-07-01", NULL},  {1, "", NULL}};
    char text[PAILLIER_PERIOD_TEXT_SIZE];
    uint32_t period = 0;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct paillier_kpi kpi = {.name = "cost", .frequency = cases[i].frequency};
        assert_int_equal(paillier_period_parse(&kpi, cases[i].text, &period),
                         cases[i].canonical ? HERMES_OK : HERMES_ERR_MALFORMED);
        if (cases[i].canonical)
            assert_string_equal(paillier_period_format(&kpi, period, text), cases[i].canonical);
    }
}

TEST(values_end_at_48_bits)
{
    const struct paillier_kpi kpi = {.name = "cost", .decimals = 2};
    int64_t value;

    assert_ok(paillier_value_parse(&kpi, "1407374883553.27", &value));
    assert_ok(paillier_value_parse(&kpi, "-1407374883553.28", &value));
    assert_fails(paillier_value_parse(&kpi, "1407374883553.28", &value), HERMES_ERR_LIMIT, "out of range");
    assert_fails(paillier_value_parse(&kpi, "-1407374883553.29", &value), HERMES_ERR_LIMIT, "out of range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_result_opens),
        cmocka_unit_test(an_altered_result_fails),
        cmocka_unit_test(a_stored_checkpoint_and_threshold_key_open),
        cmocka_unit_test(periods_are_read_as_people_write_them),
        cmocka_unit_test(values_end_at_48_bits),
    };

    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
