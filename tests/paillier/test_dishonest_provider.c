/* What members refuse. The mock provider is the real one, with its state or its messages edited. */
#include "run.h"
#include "seeded.h"
#include "society.h"

enum {
    JOIN_SIZE = 2 + PAILLIER_SIGN_KEY_SIZE + 1 + crypto_box_PUBLICKEYBYTES + PAILLIER_SIGNATURE_SIZE,
    MODULUS_SIZE = PAILLIER_DEFAULT_BITS / 8
};

static struct society *started(size_t count, enum paillier_step step)
{
    struct society *society = society_new(count);

    society_start(society);
    society_run_until(society, step, 0);
    return society;
}

static void expect_refusal(struct society *society, size_t seat, hermes_status status, const char *text)
{
    AUTO_BUFFER struct hermes_buffer request = society_request(society, seat);

    assert_fails(society_ask(society, seat, &request, NULL), status, text);
}

static void expect_all_refuse(struct society *society, hermes_status status, const char *text)
{
    for (size_t seat = 0; seat < society->plan.count; seat++)
        expect_refusal(society, seat, status, text);
}

/* Announces the plan to one member without the provider's own checks. */
static hermes_status offer(struct society *society, size_t seat)
{
    AUTO_BUFFER struct hermes_buffer description = {0};
    AUTO_BUFFER struct hermes_buffer request = {0};
    uint8_t hash[PAILLIER_HASH_SIZE];

    assert_ok(paillier_description_write(&description, &society->plan));
    hash_bytes(hash, hermes_buffer_bytes(&description));
    paillier_message_begin(&request, PAILLIER_JOIN, hash);
    write_bytes(&request, hermes_buffer_bytes(&description));
    return society_ask(society, seat, &request, NULL);
}

TEST(a_swapped_key_gets_no_submission)
{
    AUTO_SOCIETY society = started(8, PAILLIER_SUBMIT);
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    AUTO(paillier_private_free) struct paillier_private *own = load_key(SAFE_PRIMES);
    uint8_t *boxes = society->run->sealed_key.data + MODULUS_SIZE + PAILLIER_SIGNATURE_SIZE;

    for (size_t seat = 0; seat < 8; seat++)
        assert_int_equal(crypto_box_seal(boxes + seat * sealed_key_size(&society->plan.kpi), primes.data, primes.size,
                                         society->run->seats[seat].join.box_key),
                         0);
    expect_all_refuse(society, HERMES_ERR_VERIFY, "not the one that the leader signed");
    memcpy(society->run->sealed_key.data, paillier_modulus(paillier_public_of(own)).data, MODULUS_SIZE);
    expect_all_refuse(society, HERMES_ERR_VERIFY, LABEL_KEY);
}

TEST(a_swapped_join_key_or_a_stranger_gets_no_key)
{
    AUTO_SOCIETY society = started(8, PAILLIER_KEY);
    uint8_t *join = society->run->joins.data + 3 * JOIN_SIZE;
    uint8_t *is_member = join + 2 + PAILLIER_SIGN_KEY_SIZE;

    is_member[1] ^= 1;
    expect_refusal(society, LEADER, HERMES_ERR_VERIFY, LABEL_JOIN);
    is_member[1] ^= 1;
    *is_member = 0;
    expect_refusal(society, LEADER, HERMES_ERR_DENIED, "not a member");

    *is_member = 1;
    assert_ok(society_step(society, 0));
    *is_member = 0;
    expect_all_refuse(society, HERMES_ERR_DENIED, "not a member");
}

TEST(an_edited_roster_gets_no_submission)
{
    AUTO_SOCIETY society = started(8, PAILLIER_SUBMIT);
    struct hermes_buffer *joins = &society->run->joins;

    joins->size -= JOIN_SIZE;
    expect_all_refuse(society, HERMES_ERR_MALFORMED, "JOIN");
    joins->size += JOIN_SIZE;
    memcpy(joins->data + 7 * JOIN_SIZE, joins->data + 6 * JOIN_SIZE, JOIN_SIZE);
    expect_all_refuse(society, HERMES_ERR_VERIFY, "does not match the roster");
}

TEST(a_replayed_join_gets_no_submission)
{
    AUTO_SOCIETY society = started(8, PAILLIER_KEY);
    uint8_t earlier[JOIN_SIZE];

    memcpy(earlier, society->run->joins.data + 2 * JOIN_SIZE, JOIN_SIZE);
    society_announce(society);
    AUTO_BUFFER struct hermes_buffer announcement = society_request(society, 2);
    society_run_until(society, PAILLIER_SUBMIT, 0);

    /* From this very run, to a member that has started again and made a new key. */
    assert_ok(society_boot(society, 2));
    assert_ok(society_ask(society, 2, &announcement, NULL));
    expect_refusal(society, 2, HERMES_ERR_VERIFY, "own JOIN was replaced");

    memcpy(society->run->joins.data + 2 * JOIN_SIZE, earlier, JOIN_SIZE);
    expect_all_refuse(society, HERMES_ERR_VERIFY, LABEL_JOIN);
}

/* Has the seats from first to before last agree to the proposal, and writes the request that would open it. */
static void gather_tags(struct society *society, size_t first, size_t last, struct hermes_buffer *open)
{
    AUTO_BUFFER struct hermes_buffer tags = {0};
    uint8_t hash[PAILLIER_HASH_SIZE];

    paillier_message_begin(open, PAILLIER_OPEN, society->run->description.hash);
    hermes_write_field32(open, hermes_buffer_bytes(&society->run->proposal));
    for (size_t seat = 0; seat < society->plan.count; seat++) {
        hermes_write_u8(open, seat >= first && seat < last);
        if (seat < first || seat >= last)
            continue;
        AUTO_BUFFER struct hermes_buffer request = society_request(society, seat);
        AUTO_BUFFER struct hermes_buffer answer = {0};
        assert_ok(society_ask(society, seat, &request, &answer));
        hermes_write(&tags, answer.data + HEADER_SIZE, TAG_SIZE);
    }
    hash_bytes(hash, hermes_buffer_bytes(&tags));
    hermes_write(open, hash, sizeof hash);
}

TEST(of_two_proposals_at_most_one_opens)
{
    AUTO_SOCIETY society = started(9, PAILLIER_AGREE);
    AUTO_BUFFER struct hermes_buffer majority = {0};
    AUTO_BUFFER struct hermes_buffer minority = {0};

    gather_tags(society, 0, 5, &majority);
    assert_ok(paillier_rerandomise(society->run->run_key, society->run->proposal.data, 1));
    gather_tags(society, 5, 9, &minority);
    expect_refusal(society, 4, HERMES_ERR_DENIED, "agreed to other totals");

    struct paillier_work before = paillier_work_done();
    assert_fails(society_ask(society, 8, &minority, NULL), HERMES_ERR_VERIFY, "no majority");
    assert_fails(society_ask(society, 0, &minority, NULL), HERMES_ERR_DENIED, "other totals");
    assert_fails(society_ask(society, 8, &majority, NULL), HERMES_ERR_DENIED, "other totals");
    size_t evidence = HEADER_SIZE + 4 + CIPHERTEXT_SIZE;
    memcpy(minority.data + evidence, majority.data + evidence, majority.size - evidence);
    assert_fails(society_ask(society, 8, &minority, NULL), HERMES_ERR_VERIFY, "no majority");
    assert_int_equal(paillier_work_done().decryptions, before.decryptions);
    assert_ok(society_ask(society, 0, &majority, NULL));
}

/* Adds every input, 48 bits apart, to the true totals or to nothing. */
static void check_packing_is_refused(bool beside_the_totals, size_t first_bit)
{
    AUTO_SOCIETY society = started(8, PAILLIER_RANK);
    const struct paillier_public *key = society->run->run_key;
    uint8_t packed[CIPHERTEXT_SIZE], shifted[CIPHERTEXT_SIZE];

    encrypt_value(key, packed, 0);
    for (size_t i = 0; i < 8; i++) {
        const uint8_t *input = society->run->submissions.data + i * submission_size(&society->plan.kpi);
        assert_ok(paillier_shift(key, shifted, input, first_bit + i * PAILLIER_VALUE_BITS, 1));
        assert_ok(paillier_add(key, packed, packed, shifted));
    }
    society_run_until(society, PAILLIER_AGREE, 0);
    if (beside_the_totals)
        assert_ok(paillier_add(key, packed, packed, society->run->proposal.data));
    memcpy(society->run->proposal.data, packed, sizeof packed);
    assert_ok(society_step(society, 0));
    expect_all_refuse(society, HERMES_ERR_VERIFY, "OPEN: the totals are not the statistics of 8 values");
}

TEST(totals_packed_with_the_inputs_are_refused)
{
    check_packing_is_refused(false, 0);
    check_packing_is_refused(true, PAILLIER_TOTALS_SIZE * 8);
}

/* The limit that docs/peerbench-security.md states: inputs whose range is small fit into totals that look right. */
TEST(small_inputs_fit_into_plausible_totals)
{
    const size_t value_bits = 5;
    const int64_t offset = (int64_t)1 << (PAILLIER_VALUE_BITS - 1);
    AUTO_SOCIETY society = society_new(8);
    uint8_t totals[CIPHERTEXT_SIZE], term[CIPHERTEXT_SIZE], minus_offset[CIPHERTEXT_SIZE];
    unsigned long packed = 0;

    for (size_t i = 0; i < 8; i++)
        society->companies[i].value = i < 5 ? 0 : 24 + (int64_t)i; /* the true median is 0 */
    society_start(society);
    society_run_until(society, PAILLIER_RANK, 0);

    const struct paillier_public *key = society->run->run_key;
    encrypt_value(key, minus_offset, -offset);
    encrypt_value(key, totals, 0);
    for (size_t i = 0; i < 8; i++) {
        const uint8_t *input = society->run->submissions.data + i * submission_size(&society->plan.kpi);
        assert_ok(paillier_add(key, term, input, minus_offset));
        assert_ok(paillier_shift(key, term, term, i * value_bits, 1));
        assert_ok(paillier_add(key, totals, totals, term));
        packed += (unsigned long)society->companies[i].value << i * value_bits;
    }
    assert_ok(paillier_negate(key, totals, totals));
    society_run_until(society, PAILLIER_AGREE, 0);
    assert_ok(paillier_add_to_slot(key, society->run->proposal.data, SLOT_MEDIAN, totals, 0, 1));
    society_run_until(society, PAILLIER_DONE, 0);

    AUTO_BUFFER struct hermes_buffer result = {0};
    struct paillier_summary summary;
    mpq_t median;
    mpq_init(median);
    assert_ok(paillier_run_result(society->run, &result));
    assert_ok(paillier_result_verify(hermes_buffer_bytes(&result), &society_trust, &summary, NULL, NULL));
    assert_true(paillier_summary_get(&summary, PAILLIER_MEDIAN, median));
    assert_int_equal(mpq_cmp_si(median, -(long)packed, 100), 0);
    mpq_clear(median);
}

static void set_slot(struct paillier_summary *summary, enum slot slot, uint8_t value)
{
    summary->totals[PAILLIER_TOTALS_SIZE - 1 - slot * SLOT_SIZE] = value;
}

TEST(each_rule_for_the_totals_bites)
{
    const uint8_t honest[SLOTS] = {36, 204, 8, 4, 7, 1, 1, 1}; /* of the inputs 1 to 8 */
    const uint8_t wrong[][2] = {{SLOT_SUM, 41},         {SLOT_SUM, 25},          {SLOT_SQUARES, 161},
                                {SLOT_MEDIAN, 8},       {SLOT_QUARTILE, 9},      {SLOT_BEST_COUNT, 2},
                                {SLOT_MEDIAN_COUNT, 0}, {SLOT_QUARTILE_COUNT, 2}};
    struct paillier_summary summary = {.count = 8};

    for (enum slot slot = 0; slot < SLOTS; slot++)
        set_slot(&summary, slot, honest[slot]);
    assert_true(paillier_summary_is_plausible(&summary));
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct paillier_summary edited = summary;
        set_slot(&edited, wrong[i][0], wrong[i][1]);
        assert_false(paillier_summary_is_plausible(&edited));
    }
    for (size_t slot = 0; slot < SLOTS; slot++) { /* nothing may hide in the top of a slot */
        struct paillier_summary edited = summary;
        edited.totals[slot * SLOT_SIZE] = 0x80;
        assert_false(paillier_summary_is_plausible(&edited));
    }
}

TEST(rank_is_answered_whatever_it_holds_but_only_twice)
{
    AUTO_SOCIETY society = started(8, PAILLIER_RANK);
    AUTO_BUFFER struct hermes_buffer request = society_request(society, 1);

    for (int attempt = 0; attempt < 3; attempt++) {
        for (size_t start = HEADER_SIZE + 1; start < request.size; start += CIPHERTEXT_SIZE)
            randombytes_buf(request.data + start + 1, CIPHERTEXT_SIZE - 1);
        assert_int_equal(society_ask(society, 1, &request, NULL), attempt < 2 ? HERMES_OK : HERMES_ERR_DENIED);
    }
}

static struct society *started_with_threshold_key(enum paillier_step step)
{
    struct society *society = society_new(8);

    society_deal(society, 5);
    society_start(society);
    society_run_until(society, step, 0);
    return society;
}

TEST(threshold_members_add_up_only_signed_submissions)
{
    AUTO_SOCIETY society = started_with_threshold_key(PAILLIER_AGREE);

    encrypt_value(paillier_threshold_public(society->key), society->run->proposal.data, 0);
    expect_all_refuse(society, HERMES_ERR_VERIFY, LABEL_SUBMIT);
}

/* As a first member who helps the provider would, whatever its submission now holds. */
static void sign_first_submission(struct society *society)
{
    size_t size = submission_size(&society->plan.kpi) - PAILLIER_SIGNATURE_SIZE;
    uint8_t *submission = society->run->proposal.data;
    struct statement statement = paillier_statement(&society->run->description, HERMES_BYTES(submission, size));
    AUTO_BUFFER struct hermes_buffer message = {0};

    hermes_write(&message, LABEL_SUBMIT, sizeof LABEL_SUBMIT);
    hermes_write(&message, &statement, sizeof statement);
    crypto_sign_detached(submission + size, NULL, message.data, message.size, society->companies[0].secret_key);
}

TEST(a_submission_made_from_another_gets_no_partial)
{
    AUTO_SOCIETY society = started_with_threshold_key(PAILLIER_AGREE);
    size_t size = submission_size(&society->plan.kpi);
    uint8_t *first = society->run->proposal.data;

    assert_ok(
        paillier_shift(paillier_threshold_public(society->key), first, first + size, PAILLIER_TOTALS_SIZE * 8, 1));
    sign_first_submission(society);
    expect_refusal(society, 2, HERMES_ERR_VERIFY, "knows its plaintext");

    memcpy(first, first + size, size);
    sign_first_submission(society);
    expect_refusal(society, 2, HERMES_ERR_VERIFY, "knows its plaintext");
    assert_int_equal(society->companies[2].disk.spent_until, 0);
}

/* Otherwise members could submit to two rosters that differ by a cohort, and then go back to open the first. */
TEST(a_run_that_was_left_gets_no_partial_after_joining_it_again)
{
    AUTO_SOCIETY society = started_with_threshold_key(PAILLIER_JOIN);
    AUTO_BUFFER struct hermes_buffer announcement = society_request(society, 2);
    AUTO_BUFFER struct hermes_buffer join = {0};

    society_run_until(society, PAILLIER_SUBMIT, 0);
    AUTO_BUFFER struct hermes_buffer submit = society_request(society, 2);
    society_run_until(society, PAILLIER_AGREE, 0);

    assert_ok(offer(society, 2));
    assert_ok(society_ask(society, 2, &announcement, &join));
    memcpy(submit.data + HEADER_SIZE + 2 * JOIN_SIZE, join.data + HEADER_SIZE, JOIN_SIZE);
    assert_ok(society_ask(society, 2, &submit, NULL));
    expect_refusal(society, 2, HERMES_ERR_VERIFY, "knows its plaintext");
}

TEST(small_rosters_partial_cohorts_and_other_definitions_are_refused)
{
    AUTO_SOCIETY society = started(12, PAILLIER_JOIN);

    society->plan.count = 4;
    assert_fails(offer(society, 0), HERMES_ERR_LIMIT, "8 to 1024 contributors, not 4");
    society->plan.count = 11;
    assert_fails(offer(society, 0), HERMES_ERR_DENIED, "4 to 7 members, not 3");
    society->plan.count = 8;
    assert_fails(offer(society, 11), HERMES_ERR_DENIED, "not on the roster");
    assert_ok(offer(society, 0));
    society->plan.kpi.decimals++;
    assert_fails(offer(society, 0), HERMES_ERR_DENIED, "another definition");
    society->plan.period = 2026 * 12 + 9;
    assert_fails(society_boot(society, 0), HERMES_ERR_DENIED, "2026-Q4 has not begun");
}

TEST(a_period_has_one_group_and_a_cohort_changes_only_after_a_rest)
{
    AUTO_SOCIETY society = society_new(9);

    society_start(society);
    society_check_result(society, 0);
    assert_fails(offer(society, 4), HERMES_ERR_STALE, "already contributed");
    society->plan.period -= PAILLIER_QUARTERLY;
    assert_fails(society_boot(society, 4), HERMES_ERR_STALE, "or a later period");

    society->plan.count = 8; /* the cohort of five loses one, whose value the difference would be */
    for (unsigned rested = 0; rested <= PAILLIER_COOLDOWN; rested++) {
        society->plan.period = PERIOD + (1 + rested) * PAILLIER_QUARTERLY;
        assert_ok(society_boot(society, 0));
        assert_ok(offer(society, 0));
        assert_ok(society_boot(society, 4));
        assert_int_equal(offer(society, 4), rested < PAILLIER_COOLDOWN ? HERMES_ERR_DENIED : HERMES_OK);
    }
}

TEST(joining_a_second_run_abandons_the_first)
{
    AUTO_SOCIETY society = started(8, PAILLIER_AGREE);

    assert_ok(offer(society, 3));
    expect_refusal(society, 3, HERMES_ERR_STALE, "not in that run");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_swapped_key_gets_no_submission),
        cmocka_unit_test(a_swapped_join_key_or_a_stranger_gets_no_key),
        cmocka_unit_test(an_edited_roster_gets_no_submission),
        cmocka_unit_test(a_replayed_join_gets_no_submission),
        cmocka_unit_test(of_two_proposals_at_most_one_opens),
        cmocka_unit_test(totals_packed_with_the_inputs_are_refused),
        cmocka_unit_test(small_inputs_fit_into_plausible_totals),
        cmocka_unit_test(each_rule_for_the_totals_bites),
        cmocka_unit_test(rank_is_answered_whatever_it_holds_but_only_twice),
        cmocka_unit_test(threshold_members_add_up_only_signed_submissions),
        cmocka_unit_test(a_submission_made_from_another_gets_no_partial),
        cmocka_unit_test(a_run_that_was_left_gets_no_partial_after_joining_it_again),
        cmocka_unit_test(small_rosters_partial_cohorts_and_other_definitions_are_refused),
        cmocka_unit_test(a_period_has_one_group_and_a_cohort_changes_only_after_a_rest),
        cmocka_unit_test(joining_a_second_run_abandons_the_first),
    };

    seed_randomness(5);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
