/* Member 2 deviates, and member 1 must fail the right check and blame the right member, or nobody. Member 3 is honest.
 */
#include "signers.h"

enum {
    VICTIM = 1,
    CHEAT = 2,
    THIRD = 3,
    ALL = 7,
};

static struct members *members;

/* The linker routes two calls through here, so that the cheat can lie and compute all the rest to fit the lie. */
static struct lie {
    bool in_factor;
    enum factor factor;
    size_t expansion_size;       /* a column's or a pad's */
    unsigned first_index, count; /* the columns or rows whose second expansion changes */
    unsigned expansions;
} lie;

__typeof__(multiplication_send) __real_multiplication_send, __wrap_multiplication_send;
__typeof__(derive_expansion) __real_derive_expansion, __wrap_derive_expansion;

hermes_status __wrap_multiplication_send(struct scalar c[PRODUCTS], struct multiplication_message *message,
                                         const struct transfers *transfers, const uint8_t salt[DERIVED_SIZE],
                                         const uint8_t delta[BLOCK_SIZE], const struct scalar factors[FACTORS])
{
    struct scalar used[FACTORS];

    memcpy(used, factors, sizeof used);
    used[lie.factor].limbs[0] ^= lie.in_factor;
    return __real_multiplication_send(c, message, transfers, salt, delta, used);
}

void __wrap_derive_expansion(uint8_t *out, size_t size, const uint8_t key[DERIVED_SIZE], unsigned index,
                             const uint8_t block[BLOCK_SIZE])
{
    __real_derive_expansion(out, size, key, index, block);
    if (size == lie.expansion_size && lie.expansions++ % 2 && index - lie.first_index < lie.count)
        out[0] ^= 1;
}

static int set_up(__attribute__((unused)) void **state)
{
    members = members_new(3, ALL);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    members_free(members);
    return 0;
}

static void assert_failure(const struct signing *signing, hermes_status status, enum run_fault fault, index_set peers,
                           index_set blamed)
{
    const struct run_failure failure = run_failure(signing->runs[VICTIM]);

    assert_int_not_equal(status, HERMES_OK);
    assert_string_equal(run_fault_name(failure.fault), run_fault_name(fault));
    assert_int_equal(failure.peers, peers);
    assert_int_equal(failure.blamed, blamed);
    FOR_EACH_INDEX (j, ALL & ~index_bit(VICTIM))
        assert_int_equal(pairing_is_retired(members->pairings[VICTIM][j]),
                         (index_bit(j) & (fault == RUN_FAULT_RETIRED ? peers : blamed)) != 0);
}

static void assert_blamed(const struct signing *signing, hermes_status status, enum run_fault fault)
{
    assert_failure(signing, status, fault, index_bit(CHEAT), index_bit(CHEAT));
}

static struct signing *committed(void)
{
    struct signing *signing = signing_new(members, ALL);

    signing_commit_all(signing, "fresh");
    return signing;
}

static struct signing *opened(void)
{
    struct signing *signing = committed();

    signing_open_all(signing);
    return signing;
}

static void assert_nothing_opened(const struct signing *signing)
{
    FOR_EACH_INDEX (j, ALL)
        assert_int_equal(signing->round2[VICTIM][j].size, 0);
}

TEST(each_altered_field_of_round_1_fails_its_check)
{
    static const struct {
        size_t offset;
        enum run_fault fault;
    } cases[] = {
        {offsetof(struct round1, context), RUN_FAULT_CONTEXT},
        {offsetof(struct round1, pairing), RUN_FAULT_PAIRING},
        {offsetof(struct round1, pledge.salt), RUN_FAULT_EXTENSION},
        {offsetof(struct round1, extension.columns[0]), RUN_FAULT_EXTENSION},
        {offsetof(struct round1, extension.columns[COLUMNS - 1][COLUMN_SIZE - 1]), RUN_FAULT_EXTENSION},
        {offsetof(struct round1, extension.folds.choices), RUN_FAULT_EXTENSION},
        {offsetof(struct round1, extension.folds.columns[0]), RUN_FAULT_EXTENSION},
        {offsetof(struct round1, extension.folds.columns[COLUMNS - 1][BLOCK_SIZE - 1]), RUN_FAULT_EXTENSION},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(signing_free) struct signing *signing = committed();

        signing->round1[CHEAT][VICTIM].data[cases[i].offset] ^= 1;
        assert_failure(signing, signing_open(signing, VICTIM), cases[i].fault, index_bit(CHEAT),
                       cases[i].fault == RUN_FAULT_EXTENSION ? index_bit(CHEAT) : 0);
        assert_nothing_opened(signing);
    }
}

enum alteration {
    FLIP,
    OTHER_POINT,
    HYBRID_POINT,
    IDENTITY,
    OUT_OF_RANGE,
};

static void alter(uint8_t *field, enum alteration how)
{
    if (how == FLIP)
        field[P256_SCALAR_SIZE - 1] ^= 1;
    else if (how == OTHER_POINT)
        memcpy(field, members->key.point, P256_POINT_SIZE);
    else if (how == HYBRID_POINT)
        field[0] = 6 | (field[P256_POINT_SIZE - 1] & 1);
    else if (how == IDENTITY)
        memset(field, 0, P256_POINT_SIZE);
    else
        memset(field, 0xff, P256_SCALAR_SIZE);
}

static void assert_alteration_blamed(size_t offset, enum alteration how, enum run_fault fault)
{
    AUTO(signing_free) struct signing *signing = opened();

    alter(signing->round2[CHEAT][VICTIM].data + offset, how);
    assert_blamed(signing, signing_finish(signing, VICTIM), fault);
    assert_memory_equal(signing->partials[VICTIM], (uint8_t[RUN_PARTIAL_SIZE]){0}, RUN_PARTIAL_SIZE);
}

TEST(each_altered_field_of_round_2_fails_its_check)
{
    static const struct {
        size_t offset;
        enum run_fault fault;
    } points[] = {
        {offsetof(struct round2, opening.nonce_point), RUN_FAULT_OPENING},
        {offsetof(struct round2, opening.key_point), RUN_FAULT_KEY_INPUT},
        {offsetof(struct round2, product_points[FACTOR_NONCE]), RUN_FAULT_NONCE_INPUT},
        {offsetof(struct round2, product_points[FACTOR_KEY]), RUN_FAULT_KEY_INPUT},
    };
    static const size_t scalars[] = {
        offsetof(struct round2, multiplication.table[0][FACTOR_NONCE]),
        offsetof(struct round2, multiplication.table[1][FACTOR_KEY]),
        offsetof(struct round2, multiplication.table[TRANSFERS - 1][FACTOR_MASK]),
        offsetof(struct round2, multiplication.eta),
    };

    for (size_t i = 0; i < COUNT_OF(points); i++) {
        assert_alteration_blamed(points[i].offset, OTHER_POINT, points[i].fault);
        assert_alteration_blamed(points[i].offset, FLIP, RUN_FAULT_FORM);
        assert_alteration_blamed(points[i].offset, HYBRID_POINT, RUN_FAULT_FORM);
        assert_alteration_blamed(points[i].offset, IDENTITY, RUN_FAULT_FORM);
    }
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        assert_alteration_blamed(scalars[i], FLIP, RUN_FAULT_MULTIPLICATION);
        assert_alteration_blamed(scalars[i], OUT_OF_RANGE, RUN_FAULT_FORM);
    }
    assert_alteration_blamed(offsetof(struct round2, opening.blind), FLIP, RUN_FAULT_OPENING);
    assert_alteration_blamed(offsetof(struct round2, multiplication.mu), FLIP, RUN_FAULT_MULTIPLICATION);
    assert_alteration_blamed(offsetof(struct round2, psi), OUT_OF_RANGE, RUN_FAULT_FORM);
}

TEST(short_and_long_messages_are_blamed)
{
    for (unsigned i = 0; i < 4; i++) {
        const bool first_round = i < 2;
        AUTO(signing_free) struct signing *signing = first_round ? committed() : opened();
        struct hermes_buffer *message = &(first_round ? signing->round1 : signing->round2)[CHEAT][VICTIM];

        if (i % 2)
            hermes_write_u8(message, 0);
        else
            message->size--;
        assert_blamed(signing, (first_round ? signing_open : signing_finish)(signing, VICTIM), RUN_FAULT_FORM);
    }
}

TEST(consistent_lies_in_the_multiplication_are_blamed)
{
    static const struct {
        struct lie lie;
        enum run_fault fault;
    } cases[] = {
        {{.in_factor = true, .factor = FACTOR_NONCE}, RUN_FAULT_NONCE_INPUT},
        {{.in_factor = true, .factor = FACTOR_KEY}, RUN_FAULT_KEY_INPUT},
        {{.expansion_size = FACTORS * SCALAR_WIDE_SIZE, .count = 64}, RUN_FAULT_MULTIPLICATION},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(signing_free) struct signing *signing = committed();

        assert_ok(signing_open(signing, VICTIM));
        assert_ok(signing_open(signing, THIRD));
        lie = cases[i].lie;
        assert_ok(signing_open(signing, CHEAT));
        lie = (struct lie){0};
        assert_blamed(signing, signing_finish(signing, VICTIM), cases[i].fault);
    }
}

TEST(another_share_fails_the_sum_and_blames_nobody)
{
    AUTO(signing_free) struct signing *signing = committed();

    members->shares[CHEAT].limbs[0] ^= 1;
    signing_commit(signing, CHEAT, "fresh");
    members->shares[CHEAT].limbs[0] ^= 1;
    signing_open_all(signing);
    assert_failure(signing, signing_finish(signing, VICTIM), RUN_FAULT_SUM, 0, 0);
}

/* Other choices in one column pass check 2 just if that bit of Delta is 0. All probes are in before any is judged. */
TEST(no_probe_of_delta_gets_a_verdict_after_the_first_that_fails)
{
    struct signing *probes[16];
    unsigned failed = 0, hidden[2] = {0};

    for (unsigned c = 0; c < COUNT_OF(probes); c++) {
        probes[c] = committed();
        lie = (struct lie){.expansion_size = COLUMN_SIZE, .first_index = c, .count = 1};
        signing_commit(probes[c], CHEAT, "fresh");
        lie = (struct lie){0};
        assert_ok(signing_receive(probes[c], VICTIM));
    }
    for (unsigned c = 0; c < COUNT_OF(probes); c++) {
        const unsigned bit = bit_mask(members->pairings[VICTIM][CHEAT]->alice.delta, c) & 1;
        const hermes_status status = run_judge(probes[c]->runs[VICTIM]);

        if (failed) {
            assert_failure(probes[c], status, RUN_FAULT_RETIRED, index_bit(CHEAT), 0);
            hidden[bit]++;
        } else if (bit) {
            assert_blamed(probes[c], status, RUN_FAULT_EXTENSION);
            failed++;
        } else {
            assert_ok(status);
        }
        signing_free(probes[c]);
    }
    assert_true(hidden[0] > 0 && hidden[1] > 0);
}

TEST(one_cheat_does_not_shield_the_pairing_of_another)
{
    AUTO(signing_free) struct signing *signing = committed();
    const index_set both = index_bit(CHEAT) | index_bit(THIRD);

    FOR_EACH_INDEX (j, both)
        round1_of(signing, j, VICTIM)->extension.folds.columns[0][0] ^= 1;
    assert_failure(signing, signing_open(signing, VICTIM), RUN_FAULT_EXTENSION, both, both);
}

TEST(a_client_that_tells_signers_different_things_gets_nobody_blamed)
{
    for (unsigned change = 0; change < 4; change++) {
        AUTO(signing_free) struct signing *signing = committed();

        signing->digest[0] ^= change == 0;
        signing->request.nonce.size -= change == 1;
        signing->request.client.size -= change == 2;
        signing->request.signers &= change == 3 ? ~index_bit(THIRD) : ALL;
        signing_commit(signing, CHEAT, "fresh");
        assert_failure(signing, signing_open(signing, VICTIM), RUN_FAULT_CONTEXT, index_bit(CHEAT), 0);
        assert_nothing_opened(signing);
    }
}

/* The cheat pledges one thing to the victim and another to the third, whose round 2 then has another echo. */
TEST(a_cheat_cannot_frame_a_third_member)
{
    AUTO(signing_free) struct signing *signing = committed();

    assert_ok(signing_open(signing, THIRD));
    signing_commit(signing, CHEAT, "fresher");
    assert_ok(signing_open(signing, CHEAT));
    assert_ok(signing_open(signing, VICTIM));
    assert_failure(signing, signing_finish(signing, VICTIM), RUN_FAULT_ECHO, index_bit(THIRD), 0);
}

/* A node that restarted, or a client that sent one request twice, causes this among honest members. */
TEST(replies_from_an_earlier_run_get_nobody_blamed)
{
    AUTO(signing_free) struct signing *signing = opened();

    signing_commit(signing, VICTIM, "fresher");
    assert_ok(signing_open(signing, VICTIM));
    assert_failure(signing, signing_finish(signing, VICTIM), RUN_FAULT_ECHO, index_bit(CHEAT) | index_bit(THIRD), 0);
}

TEST(a_commitment_that_differs_for_one_peer_fails_the_echo)
{
    AUTO(signing_free) struct signing *signing = committed();

    round1_of(signing, CHEAT, VICTIM)->pledge.commitment[0] ^= 1;
    signing_open_all(signing);
    assert_failure(signing, signing_finish(signing, VICTIM), RUN_FAULT_ECHO, index_bit(CHEAT) | index_bit(THIRD), 0);
}

static hermes_status step(struct signing *signing, unsigned number)
{
    struct run *run = signing->runs[VICTIM];

    switch (number) {
    case 0:
        return run_commit(run, signing->round1[VICTIM]);
    case 1:
        return signing_receive(signing, VICTIM);
    case 2:
        return run_judge(run);
    case 3:
        return run_open(run, signing->round2[VICTIM]);
    default:
        return signing_finish(signing, VICTIM);
    }
}

/* All are honest, and the victim has taken this many of its five steps. */
static struct signing *after_steps(unsigned count)
{
    struct signing *signing = committed();

    assert_ok(signing_open(signing, CHEAT));
    assert_ok(signing_open(signing, THIRD));
    for (unsigned number = 1; number < count; number++)
        assert_ok(step(signing, number));
    return signing;
}

TEST(no_step_is_skipped_or_runs_twice_and_a_failure_ends_the_run)
{
    for (unsigned done = 1; done <= 5; done++) {
        for (unsigned wrong = 0; wrong < 5; wrong++) {
            if (wrong == done)
                continue;
            AUTO(signing_free) struct signing *signing = after_steps(done);
            assert_failure(signing, step(signing, wrong), RUN_FAULT_LOCAL, 0, 0);
            assert_fails(step(signing, done), HERMES_ERR_INVALID, "out of order");
            assert_int_equal(signing->round2[VICTIM][CHEAT].size, done > 3 ? RUN_ROUND2_SIZE : 0);
            assert_int_equal(members->pairings[VICTIM][CHEAT]->references, 1);
        }
    }
}

TEST(a_retired_pairing_stops_its_runs_at_any_step)
{
    for (unsigned done = 1; done < 5; done++) {
        AUTO(signing_free) struct signing *signing = after_steps(done);

        pairing_retire(members->pairings[VICTIM][THIRD]);
        assert_failure(signing, step(signing, done), RUN_FAULT_RETIRED, index_bit(THIRD), 0);
    }
}

TEST(only_the_client_sees_a_wrong_psi)
{
    AUTO(signing_free) struct signing *signing = opened();
    uint8_t signature[P256_SIGNATURE_SIZE];

    alter(round2_of(signing, CHEAT, VICTIM)->psi, FLIP);
    signing_finish_all(signing);
    assert_fails(signing_sum(signature, signing), HERMES_ERR_VERIFY, "do not add up");
}

static void assert_no_signature(const struct signing *signing, const char *text)
{
    uint8_t signature[P256_SIGNATURE_SIZE] = {0};

    assert_fails(signing_sum(signature, signing), HERMES_ERR_VERIFY, text);
    assert_memory_equal(signature, (uint8_t[P256_SIGNATURE_SIZE]){0}, sizeof signature);
}

TEST(the_client_releases_nothing_from_altered_partials)
{
    static const struct {
        size_t offset;
        enum alteration how;
        index_set altered;
        const char *text;
    } cases[] = {
        {0, OTHER_POINT, 2, "disagree"},
        {0, OTHER_POINT, ALL, "do not add up"},
        {0, IDENTITY, ALL, "not an uncompressed point"},
        {0, HYBRID_POINT, ALL, "not an uncompressed point"},
        {P256_POINT_SIZE, FLIP, 2, "do not add up"},
        {P256_POINT_SIZE, OUT_OF_RANGE, 2, "malformed"},
        {P256_POINT_SIZE + P256_SCALAR_SIZE, FLIP, 2, "do not add up"},
        {P256_POINT_SIZE + P256_SCALAR_SIZE, OUT_OF_RANGE, 2, "malformed"},
    };
    AUTO(signing_free) struct signing *honest = opened();
    uint8_t signature[P256_SIGNATURE_SIZE];

    signing_finish_all(honest);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct signing copy = *honest;

        FOR_EACH_INDEX (j, cases[i].altered)
            alter(copy.partials[j] + cases[i].offset, cases[i].how);
        assert_no_signature(&copy, cases[i].text);
    }
    for (size_t offset = P256_POINT_SIZE; offset < RUN_PARTIAL_SIZE; offset += P256_SCALAR_SIZE) {
        struct signing copy = *honest;

        FOR_EACH_INDEX (j, ALL)
            memset(copy.partials[j] + offset, 0, P256_SCALAR_SIZE);
        assert_no_signature(&copy, "add up to zero");
    }
    assert_fails(signature_from_partials(signature, &members->key, honest->digest,
                                         &HERMES_BYTES(honest->partials[1], RUN_PARTIAL_SIZE - 1), 1),
                 HERMES_ERR_VERIFY, "malformed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_altered_field_of_round_1_fails_its_check),
        cmocka_unit_test(each_altered_field_of_round_2_fails_its_check),
        cmocka_unit_test(short_and_long_messages_are_blamed),
        cmocka_unit_test(consistent_lies_in_the_multiplication_are_blamed),
        cmocka_unit_test(another_share_fails_the_sum_and_blames_nobody),
        cmocka_unit_test(no_probe_of_delta_gets_a_verdict_after_the_first_that_fails),
        cmocka_unit_test(one_cheat_does_not_shield_the_pairing_of_another),
        cmocka_unit_test(a_client_that_tells_signers_different_things_gets_nobody_blamed),
        cmocka_unit_test(a_cheat_cannot_frame_a_third_member),
        cmocka_unit_test(replies_from_an_earlier_run_get_nobody_blamed),
        cmocka_unit_test(a_commitment_that_differs_for_one_peer_fails_the_echo),
        cmocka_unit_test(no_step_is_skipped_or_runs_twice_and_a_failure_ends_the_run),
        cmocka_unit_test(a_retired_pairing_stops_its_runs_at_any_step),
        cmocka_unit_test(only_the_client_sees_a_wrong_psi),
        cmocka_unit_test(the_client_releases_nothing_from_altered_partials),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
