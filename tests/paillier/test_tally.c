/* Tallies, against a provider that deviates and holders who help it. */
#include <sodium.h>

#include <hermes/bytes.h>
#include <hermes/paillier_tally.h>

#include "keys.h"
#include "knowledge.h"

enum {
    HOLDERS = 12,
    MEMBERS = HOLDERS + 2, /* two have no share */
    COLLUDERS = 3,         /* the first holders */
    VICTIM = HOLDERS - 1,
    ALL_HOLDERS = (1 << HOLDERS) - 1,
    PERIOD = 2024 * 12,
    CLOSING = 1714521600, /* 2024-05-01 */
    SUBMISSION_SIZE = 1136,
    PROVED_SIZE = SUBMISSION_SIZE - PAILLIER_ID_SIZE - PAILLIER_SIGNATURE_SIZE
};

static const struct paillier_kpi margin = {.name = "margin",
                                           .frequency = PAILLIER_QUARTERLY,
                                           .key_bits = PAILLIER_DEFAULT_BITS,
                                           .threshold = true,
                                           .tallied = true,
                                           .closing_days = 30,
                                           .edge_count = 2,
                                           .edges = {0, 50}};

static struct company {
    uint8_t id[PAILLIER_ID_SIZE];
    uint8_t secret_key[crypto_sign_SECRETKEYBYTES];
    uint8_t submission[SUBMISSION_SIZE];
    uint8_t pledges[2][3][PAILLIER_HASH_SIZE]; /* for two periods */
    bool disk_fails, is_stranger;
    struct paillier_tally_member member;
} companies[MEMBERS], pristine[MEMBERS];

/* Two keys that are alive for the same period, with the same holders. */
static struct dealt {
    struct hermes_buffer encoding, shares;
    struct paillier_charter charter;
} first = {.shares.secret = true}, second = {.shares.secret = true};

static int64_t value_of(size_t company)
{
    return (int64_t)(company * company) - 10;
}

static hermes_status admit(__attribute__((unused)) void *context, struct hermes_bytes credential,
                           __attribute__((unused)) bool current, __attribute__((unused)) struct paillier_identity *out)
{
    for (size_t i = 0; i < MEMBERS; i++)
        if (same_bytes(credential, ARRAY_BYTES(companies[i].id)) && !companies[i].is_stranger)
            return HERMES_OK;
    return FAIL(HERMES_ERR_DENIED, "a stranger");
}

static hermes_status sign(void *context, const char *label, struct hermes_bytes data, uint8_t *signature)
{
    const struct company *company = context;
    AUTO_BUFFER struct hermes_buffer message = {0};

    hermes_write(&message, label, strlen(label) + 1);
    write_bytes(&message, data);
    crypto_sign_detached(signature, NULL, message.data, message.size, company->secret_key);
    return HERMES_OK;
}

static hermes_status pledge(void *context, uint32_t period, enum paillier_pledge kind, uint8_t *hash)
{
    struct company *company = context;
    uint8_t *stored = company->pledges[period != PERIOD][kind];

    REQUIRE(!company->disk_fails, HERMES_ERR_SYSTEM, "the disk is full");
    if (sodium_is_zero(stored, PAILLIER_HASH_SIZE))
        memcpy(stored, hash, PAILLIER_HASH_SIZE);
    memcpy(hash, stored, PAILLIER_HASH_SIZE);
    return HERMES_OK;
}

static struct paillier_tally tally_of(const struct hermes_buffer *list)
{
    return (struct paillier_tally){&first.charter, PERIOD, list ? hermes_buffer_bytes(list) : NO_BYTES};
}

static hermes_status submit(size_t company, struct paillier_tally tally, int64_t value)
{
    AUTO_BUFFER struct hermes_buffer out = {0};
    hermes_status status = paillier_tally_submit(&tally, &companies[company].member, value, &out);

    assert_int_equal(out.size, status == HERMES_OK ? SUBMISSION_SIZE : 0);
    if (out.size > 0)
        memcpy(companies[company].submission, out.data, out.size);
    return status;
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, PAILLIER_ID_SIZE);
}

static void deal(struct dealt *dealt)
{
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    uint8_t ids[HOLDERS][PAILLIER_ID_SIZE];

    for (size_t i = 0; i < HOLDERS; i++)
        memcpy(ids[i], companies[i].id, PAILLIER_ID_SIZE);
    struct paillier_terms terms = {margin, PERIOD, PERIOD + PAILLIER_QUARTERLY, COLLUDERS, HOLDERS, ids[0]};
    assert_ok(paillier_charter_deal(&dealt->encoding, &terms, hermes_buffer_bytes(&primes), &dealt->shares));
    assert_ok(paillier_charter_read(&dealt->charter, hermes_buffer_bytes(&dealt->encoding)));
}

static int found_group(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < MEMBERS; i++)
        crypto_sign_keypair(companies[i].id, companies[i].secret_key);
    qsort(companies, MEMBERS, sizeof *companies, compare_ids);
    deal(&first);
    deal(&second);
    for (size_t i = 0; i < MEMBERS; i++) {
        companies[i].member = (struct paillier_tally_member){.kpi = margin,
                                                             .unix_time = CLOSING,
                                                             .trust.admit = admit,
                                                             .sign = sign,
                                                             .pledge = pledge,
                                                             .context = &companies[i]};
        memcpy(companies[i].member.id, companies[i].id, PAILLIER_ID_SIZE);
        assert_ok(submit(i, tally_of(NULL), value_of(i)));
    }
    memcpy(pristine, companies, sizeof pristine);
    return 0;
}

static int start_afresh(__attribute__((unused)) void **state)
{
    memcpy(companies, pristine, sizeof companies);
    return 0;
}

/* The submissions of the companies whose bits are set. */
static struct hermes_buffer list_of(unsigned set)
{
    struct hermes_buffer list = {0};

    for (size_t i = 0; i < MEMBERS; i++)
        if (set >> i & 1)
            hermes_write(&list, companies[i].submission, SUBMISSION_SIZE);
    return list;
}

static struct hermes_bytes share_of(size_t holder)
{
    size_t size = paillier_share_size(first.charter.key);

    return HERMES_BYTES(first.shares.data + holder * size, size);
}

static hermes_status check_in(size_t holder, struct paillier_tally tally, struct hermes_buffer *partials)
{
    size_t before = partials->size;
    hermes_status status = paillier_tally_check_in(&tally, &companies[holder].member, share_of(holder), partials);

    assert_true(status == HERMES_OK || partials->size == before);
    return status;
}

/* What an honest holder says to a list. */
static hermes_status offer_list(unsigned set)
{
    AUTO_BUFFER struct hermes_buffer list = list_of(set);
    AUTO_BUFFER struct hermes_buffer partials = {0};

    return check_in(COLLUDERS, tally_of(&list), &partials);
}

/* Colluders decrypt whatever they are given. Then honest holders are asked, until there are enough. */
static hermes_status try_to_open(unsigned set, size_t colluders, struct paillier_summary *summary)
{
    AUTO_BUFFER struct hermes_buffer list = list_of(set);
    AUTO_BUFFER struct hermes_buffer partials = {0};
    struct paillier_tally tally = tally_of(&list);
    size_t size = paillier_partial_size(first.charter.key);
    uint8_t sum[PAILLIER_MAX_SUM_SIZE];

    assert_ok(paillier_tally_sum(&tally, sum));
    for (size_t i = 0; i < colluders; i++)
        assert_ok(paillier_partial_make(first.charter.key, share_of(i), sum, hermes_write_space(&partials, size)));
    for (size_t i = colluders; i < HOLDERS && partials.size < first.charter.least_check_ins * size; i++)
        IGNORE(check_in(i, tally, &partials)); /* some refuse */
    return paillier_tally_open(&tally, hermes_buffer_bytes(&partials), summary);
}

static long total_of(const struct paillier_summary *summary)
{
    mpq_t mean;

    mpq_init(mean);
    assert_true(paillier_summary_get(summary, PAILLIER_MEAN, mean));
    long total = mpz_get_si(mpq_numref(mean)) * summary->count / mpz_get_si(mpq_denref(mean));
    mpq_clear(mean);
    return total;
}

TEST(the_provider_and_three_holders_open_one_sum_and_with_four_they_isolate_a_value)
{
    struct paillier_summary with, without;

    assert_ok(try_to_open(ALL_HOLDERS, COLLUDERS, &with));
    assert_fails(try_to_open(ALL_HOLDERS & ~(1U << VICTIM), COLLUDERS, &without), HERMES_ERR_INVALID, "not 7");
    assert_ok(try_to_open(ALL_HOLDERS & ~(1U << VICTIM), COLLUDERS + 1, &without));
    assert_int_equal(total_of(&with) - total_of(&without), value_of(VICTIM));

    assert_int_equal(paillier_summary_in_bucket(&with, 0), 4);
    assert_int_equal(paillier_summary_in_bucket(&with, 1), 4);
    assert_int_equal(paillier_summary_bucket_of(&with, 8), 1);
    assert_int_equal(paillier_summary_bucket_of(&with, 9), 2);
}

TEST(a_value_and_its_correction_are_not_both_opened)
{
    struct paillier_summary summary;

    assert_ok(offer_list(ALL_HOLDERS));
    assert_ok(try_to_open(ALL_HOLDERS, COLLUDERS, &summary)); /* the same list may be asked for again */
    assert_ok(submit(VICTIM, tally_of(NULL), 5));
    assert_fails(try_to_open(ALL_HOLDERS, COLLUDERS, &summary), HERMES_ERR_INVALID, "not 7");
}

TEST(a_list_cannot_be_filled_up)
{
    AUTO_BUFFER struct hermes_buffer twice = list_of(0x7f);
    AUTO_BUFFER struct hermes_buffer partials = {0};

    assert_fails(offer_list(0x7f), HERMES_ERR_DENIED, "only 7 of the key's holders");
    assert_fails(offer_list(0x7f | 3 << HOLDERS), HERMES_ERR_DENIED, "only 7 of the key's holders");
    hermes_write(&twice, companies[6].submission, SUBMISSION_SIZE);
    assert_fails(check_in(COLLUDERS, tally_of(&twice), &partials), HERMES_ERR_MALFORMED, "two are from one member");
    companies[HOLDERS].is_stranger = true;
    assert_fails(offer_list(0xff | 1 << HOLDERS), HERMES_ERR_DENIED, "a stranger");
    assert_ok(offer_list(0xff | 2 << HOLDERS)); /* no refusal has used up the pledge */
}

TEST(a_submission_counts_for_one_period_and_one_key)
{
    struct paillier_tally next_period = {&first.charter, PERIOD + PAILLIER_QUARTERLY};
    struct paillier_tally other_key = {&second.charter, PERIOD};

    assert_fails(submit(VICTIM, other_key, 1), HERMES_ERR_DENIED, "submitted under another key");
    assert_ok(submit(VICTIM, next_period, 1));
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_VERIFY, "for this key and period");

    memset(companies[VICTIM].pledges, 0, sizeof companies[VICTIM].pledges);
    assert_ok(submit(VICTIM, other_key, 1));
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_VERIFY, "for this key and period");
}

TEST(a_member_follows_its_own_definition_clock_and_disk)
{
    struct company *holder = &companies[COLLUDERS];

    holder->member.kpi.edges[1]++;
    assert_fails(submit(COLLUDERS, tally_of(NULL), 1), HERMES_ERR_DENIED, "another definition");
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_DENIED, "another definition");
    holder->member.kpi = margin;

    holder->member.unix_time = CLOSING - 1;
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_DENIED, "open until 2024-05-01T00:00:00Z");
    holder->member.unix_time = first.charter.retirement;
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_DENIED, "run out");
    holder->member.unix_time--;
    assert_fails(submit(COLLUDERS, (struct paillier_tally){&first.charter, PERIOD + 6}, 1), HERMES_ERR_DENIED,
                 "its last period is 2024-Q2");
    assert_fails(submit(COLLUDERS, (struct paillier_tally){&first.charter, PERIOD - 3}, 1), HERMES_ERR_DENIED,
                 "first period is 2024-Q1");

    holder->disk_fails = true;
    assert_fails(submit(COLLUDERS, tally_of(NULL), 1), HERMES_ERR_SYSTEM, "disk is full");
    assert_fails(offer_list(0xff), HERMES_ERR_SYSTEM, "disk is full");
}

static struct hermes_buffer bound(struct hermes_bytes content)
{
    struct hermes_buffer out = {0};

    hermes_write(&out, first.charter.hash, PAILLIER_HASH_SIZE);
    hermes_write_u32(&out, PERIOD);
    write_bytes(&out, content);
    return out;
}

/* The first colluder signs whatever its submission now holds. */
static void sign_again(void)
{
    uint8_t *submission = companies[0].submission;
    AUTO_BUFFER struct hermes_buffer statement = bound(HERMES_BYTES(submission, PAILLIER_ID_SIZE + PROVED_SIZE));

    assert_ok(sign(companies, "bench/2 submit", hermes_buffer_bytes(&statement),
                   submission + PAILLIER_ID_SIZE + PROVED_SIZE));
}

TEST(a_colluder_cannot_submit_what_it_made_from_the_victims_ciphertext)
{
    const uint8_t *victims = companies[VICTIM].submission + PAILLIER_ID_SIZE;
    uint8_t *own = companies[0].submission + PAILLIER_ID_SIZE;

    assert_ok(paillier_shift(first.charter.key->public_key, own, victims, 1024, 1));
    sign_again();
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_VERIFY, "knows its plaintext");
    memcpy(own, victims, PROVED_SIZE);
    sign_again();
    assert_fails(offer_list(ALL_HOLDERS), HERMES_ERR_VERIFY, "knows its plaintext");
}

TEST(a_plaintext_that_is_no_value_spoils_the_period)
{
    AUTO_WORKSPACE struct workspace space = {0};
    AUTO_BUFFER struct hermes_buffer context = bound(ARRAY_BYTES(companies[0].id));
    struct number two_in_a_bucket = paillier_num_shift_left(&space, paillier_num_small(&space, 2), 256);
    struct paillier_summary summary;

    assert_ok(paillier_encrypt_proved(first.charter.key->public_key, companies[0].submission + PAILLIER_ID_SIZE,
                                      two_in_a_bucket, hermes_buffer_bytes(&context)));
    sign_again();
    assert_fails(try_to_open(0xff, COLLUDERS, &summary), HERMES_ERR_LIMIT, "spoiled");
}

/* Both pairs of lists hold the same submissions, so bare products would be equal. */
TEST(the_sums_of_overlapping_lists_are_unrelated)
{
    const unsigned sets[] = {0x0ff, 0x3ff, 0x1ff, 0x2ff};
    const struct paillier_public *key = first.charter.key->public_key;
    uint8_t sums[COUNT_OF(sets)][PAILLIER_MAX_SUM_SIZE];

    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        AUTO_BUFFER struct hermes_buffer list = list_of(sets[i]);
        struct paillier_tally tally = tally_of(&list);
        assert_ok(paillier_tally_sum(&tally, sums[i]));
    }
    assert_ok(paillier_add(key, sums[0], sums[0], sums[1]));
    assert_ok(paillier_add(key, sums[2], sums[2], sums[3]));
    assert_memory_not_equal(sums[0], sums[2], paillier_ciphertext_size(key));
}

/* With an odd and an even sum of holders and colluders, and at both ends of the range. */
TEST(two_quorums_share_an_honest_holder)
{
    static const uint16_t sizes[][4] = {{8, 3, 6, 8}, {9, 3, 7, 8}, {9, 4, 7, 9}, {12, 7, 10, 12}};
    AUTO_BUFFER struct hermes_buffer primes = load(SAFE_PRIMES);
    struct paillier_terms terms = first.charter.terms;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO_BUFFER struct hermes_buffer encoding = {0};
        AUTO_BUFFER struct hermes_buffer shares = {.secret = true};
        CLEANUP(paillier_charter_free) struct paillier_charter charter = {0};
        terms.holder_count = sizes[i][0];
        terms.colluders = sizes[i][1];
        assert_ok(paillier_charter_deal(&encoding, &terms, hermes_buffer_bytes(&primes), &shares));
        assert_ok(paillier_charter_read(&charter, hermes_buffer_bytes(&encoding)));
        assert_int_equal(paillier_threshold_needed(charter.key), sizes[i][2]);
        assert_int_equal(charter.least_submissions, sizes[i][3]);
    }
    terms.colluders = 8;
    assert_fails(paillier_terms_check(&terms), HERMES_ERR_LIMIT, "withstands 3 to 7 colluders");
    terms.colluders = 2;
    assert_fails(paillier_terms_check(&terms), HERMES_ERR_LIMIT, "withstands 3 to 7 colluders");
}

#define FRESH(name) cmocka_unit_test_setup(name, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(the_provider_and_three_holders_open_one_sum_and_with_four_they_isolate_a_value),
        FRESH(a_value_and_its_correction_are_not_both_opened),
        FRESH(a_list_cannot_be_filled_up),
        FRESH(a_submission_counts_for_one_period_and_one_key),
        FRESH(a_member_follows_its_own_definition_clock_and_disk),
        FRESH(a_colluder_cannot_submit_what_it_made_from_the_victims_ciphertext),
        FRESH(a_plaintext_that_is_no_value_spoils_the_period),
        FRESH(the_sums_of_overlapping_lists_are_unrelated),
        FRESH(two_quorums_share_an_honest_holder),
    };

    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, found_group, NULL);
}
