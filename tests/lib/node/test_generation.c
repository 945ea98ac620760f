/* Generating a key, with honest nodes, and with a member or an admin that deviates. */
#include <cluster/wire.h>
#include <hermes/bytes.h>
#include <hermes/clock.h>

#include "ceremony.h"
#include "seeded.h"
#include "unit.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): name is a declarator */
#define CEREMONY(name) AUTO(ceremony_free) struct ceremony *name = ceremony_new()

static hermes_status step(struct ceremony *c, enum request_type type, unsigned member)
{
    ceremony_write(c, type);
    return ceremony_ask(c, member);
}

static void run_until_summed(struct ceremony *c)
{
    ceremony_pledge(c, EVERY_MEMBER);
    ceremony_open(c, EVERY_MEMBER);
    ceremony_sum(c);
}

static void pledge_with_liar(struct ceremony *c)
{
    ceremony_pledge(c, HONEST_MEMBERS);
    assert_ok(ceremony_play_pledge(c));
    ceremony_open(c, HONEST_MEMBERS);
}

static size_t shares_of(const struct ceremony *c, unsigned member)
{
    return c->hosts[member].state ? c->hosts[member].state->record_count : 0;
}

/* An admin who passes on the played member's opening although it is bad. */
static hermes_status settle_regardless(struct ceremony *c)
{
    write_bytes(&c->transcript->encoded_openings[LAST], ceremony_fields(c));
    hermes_status status = step(c, REQUEST_SETTLE, FIRST);
    hermes_buffer_free(&c->transcript->encoded_openings[LAST]);
    return status;
}

TEST(the_acks_make_a_certificate_for_the_summed_key)
{
    CEREMONY(c);
    AUTO(scheme_release) struct scheme *scheme = NULL;
    AUTO(certificate_release) struct certificate *certificate = NULL;
    struct hermes_buffer replies[3] = {0};
    struct ack acks[3];
    struct box_secret complaint;
    size_t count = 0;

    run_until_summed(c);
    ceremony_announce(c);
    FOR_EACH_INDEX (member, EVERY_MEMBER) {
        assert_ok(transcript_check_proofs(c->transcript, member));
        assert_ok(step(c, REQUEST_SETTLE, member));
        write_bytes(&replies[count], hermes_buffer_bytes(&c->reply));
        assert_ok(settle_reply_parse(&acks[count], &complaint, hermes_buffer_bytes(&replies[count])));
        assert_int_equal(complaint.dealer, 0);
        assert_int_equal(shares_of(c, member), 1);
        count++;
    }
    const struct seats seats = seats_of_split(c->roster);
    assert_ok(scheme_new(&scheme, &c->roster->params));
    assert_ok(certificate_build(&certificate, &c->header, &seats, hermes_buffer_bytes(&c->commitments), acks, count));
    assert_ok(certificate_verify(certificate, c->roster, scheme));
    for (size_t i = 0; i < count; i++)
        hermes_buffer_free(&replies[i]);
}

/* ---- A lying member ---- */

static void assert_opening_refused(struct ceremony *c, const char *why)
{
    assert_fails(ceremony_play_opening(c), HERMES_ERR_VERIFY, why);
    assert_fails(settle_regardless(c), HERMES_ERR_VERIFY, "member 5: ");
    assert_non_null(strstr(hermes_error_message(), why));
}

TEST(too_many_points_too_few_or_one_off_the_curve_name_the_dealer)
{
    for (int lie = 0; lie < 3; lie++) {
        CEREMONY(c);
        struct hermes_buffer *points = &c->played.contribution;
        uint8_t first[P256_POINT_SIZE];

        memcpy(first, points->data, sizeof first);
        if (lie == 0)
            hermes_write(points, first, sizeof first);
        else if (lie == 1)
            hermes_buffer_truncate(points, P256_POINT_SIZE);
        else
            points->data[points->size - 1] ^= 1;
        pledge_with_liar(c);
        assert_opening_refused(c, "commitment");
    }
}

TEST(a_broken_pledge_names_the_dealer)
{
    CEREMONY(c);

    pledge_with_liar(c);
    memcpy(c->played.contribution.data, c->transcript->openings[FIRST].contribution.data, P256_POINT_SIZE);
    assert_opening_refused(c, "breaks its pledge");
}

/* Its own signature over the hash and the box keys of another. */
static hermes_status pledge_altered(struct ceremony *c, struct pledge pledge)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};
    const uint8_t signer = LAST;

    hermes_write(&encoded, pledge.hidden.bytes, HASH_SIZE);
    FOR_EACH_INDEX (dealer, EVERY_MEMBER)
        hermes_write(&encoded, pledge.box_keys[dealer], BOX_KEY_SIZE);
    const struct hermes_bytes parts[] = {ARRAY_BYTES(c->transcript->plan_digest.bytes), HERMES_BYTES(&signer, 1),
                                         hermes_buffer_bytes(&encoded)};
    identity_sign(pledge.signature, &c->hosts[LAST].identity, "hermes/2 pledge", parts, COUNT_OF(parts));
    hermes_write(&encoded, pledge.signature, SIGNATURE_SIZE);
    return transcript_add_pledge(c->transcript, LAST, hermes_buffer_bytes(&encoded));
}

TEST(a_copy_of_a_pledge_cannot_be_opened)
{
    CEREMONY(c);

    ceremony_pledge(c, HONEST_MEMBERS);
    assert_ok(pledge_altered(c, c->transcript->pledges[FIRST]));
    ceremony_open(c, HONEST_MEMBERS);
    const struct opening *original = &c->transcript->openings[FIRST];
    memcpy(c->played.salt, original->salt.data, PLEDGE_SALT_SIZE);
    memcpy(c->played.contribution.data, original->contribution.data, original->contribution.size);
    assert_opening_refused(c, "breaks its pledge");
}

TEST(a_box_key_that_no_dealer_could_use_names_its_owner)
{
    CEREMONY(c);

    ceremony_pledge(c, HONEST_MEMBERS);
    struct pledge pledge = c->transcript->pledges[FIRST];
    memset(pledge.box_keys[SECOND], 0, BOX_KEY_SIZE);
    assert_fails(pledge_altered(c, pledge), HERMES_ERR_VERIFY, "box key");
}

/* If all members did this, the admin would sign them a roster for the key whose point they took. */
TEST(a_constant_whose_secret_the_dealer_lacks_names_it)
{
    CEREMONY(victim);
    CEREMONY(c);

    run_until_summed(victim);
    memcpy(c->played.contribution.data, victim->draft.params.point, P256_POINT_SIZE);
    pledge_with_liar(c);
    assert_ok(ceremony_play_opening(c));
    assert_fails(transcript_check_proofs(c->transcript, LAST), HERMES_ERR_VERIFY, "knows the secret");
}

TEST(the_proofs_of_an_earlier_generation_do_not_count)
{
    CEREMONY(c);
    const struct dealer_secrets earlier = c->played;

    c->played = (struct dealer_secrets){0};
    ceremony_plan(c, generation_plan_for(&c->draft));
    dealer_secrets_clear(&c->played);
    c->played = earlier;
    pledge_with_liar(c);
    assert_ok(ceremony_play_opening(c));
    assert_fails(transcript_check_proofs(c->transcript, LAST), HERMES_ERR_VERIFY, "knows the secret");
}

/* The second member has been cheated, and the first has not. */
static struct box_secret assert_complains(struct ceremony *c)
{
    struct box_secret complaint;
    struct ack ack;
    unsigned liar;

    ceremony_sum(c);
    ceremony_announce(c);
    assert_ok(step(c, REQUEST_SETTLE, FIRST));
    assert_int_equal(shares_of(c, FIRST), 1);
    assert_string_equal(c->hosts[FIRST].alarm, "");

    assert_ok(step(c, REQUEST_SETTLE, SECOND));
    assert_ok(settle_reply_parse(&ack, &complaint, hermes_buffer_bytes(&c->reply)));
    assert_ok(transcript_judge(&liar, c->transcript, SECOND, &complaint));
    assert_int_equal(liar, LAST);
    assert_int_equal(shares_of(c, SECOND), 0);
    assert_non_null(strstr(c->hosts[SECOND].alarm, "n5 signed a wrong sub-share"));
    assert_fails(step(c, REQUEST_SETTLE, SECOND), HERMES_ERR_NOT_FOUND, "not generating");
    return complaint;
}

TEST(a_bad_sub_share_names_the_dealer)
{
    for (int lie = 0; lie < 4; lie++) {
        CEREMONY(c);
        struct hermes_buffer *value = &c->played.subshares[SECOND];

        if (lie == 0)
            value->data[1] ^= 1;
        else if (lie == 1)
            memset(value->data, 0xff, value->size);
        else if (lie == 2)
            hermes_write_u8(value, 0);
        else
            hermes_buffer_truncate(value, value->size - 1);
        pledge_with_liar(c);
        assert_ok(ceremony_play_opening(c));
        assert_complains(c);
    }
}

TEST(two_polynomials_name_the_dealer)
{
    CEREMONY(c);
    CLEANUP(dealer_secrets_clear) struct dealer_secrets other = {0};

    assert_ok(dealer_secrets_draw(&other, c->transcript, LAST, &c->hosts[LAST].identity));
    memcpy(c->played.subshares[SECOND].data, other.subshares[SECOND].data, other.subshares[SECOND].size);
    pledge_with_liar(c);
    assert_ok(ceremony_play_opening(c));
    assert_complains(c);
}

TEST(a_complaint_opens_no_box_but_the_liars)
{
    CEREMONY(c);

    c->played.subshares[SECOND].data[1] ^= 1;
    pledge_with_liar(c);
    assert_ok(ceremony_play_opening(c));
    struct box_secret shown = assert_complains(c);

    FOR_EACH_INDEX (dealer, EVERY_MEMBER) {
        const struct hermes_bytes box = c->transcript->openings[dealer].boxes[SECOND];
        uint8_t plain[SUBSHARE_MAX_SIZE];
        uint8_t box_key[BOX_KEY_SIZE];

        crypto_scalarmult_base(box_key, shown.bytes);
        assert_int_equal(crypto_box_seal_open(plain, box.data, box.size, box_key, shown.bytes) == 0, dealer == LAST);
    }
}

TEST(a_false_complaint_names_its_sender)
{
    CEREMONY(c);

    pledge_with_liar(c);
    assert_ok(ceremony_play_opening(c));
    struct box_secret complaints[] = {c->played.box_secrets[FIRST], {FIRST, {1}}, {3}, {INDEX_MAX + 1}, {UINT8_MAX}};
    for (size_t i = 0; i < COUNT_OF(complaints); i++) {
        unsigned liar;
        assert_ok(transcript_judge(&liar, c->transcript, LAST, &complaints[i]));
        assert_int_equal(liar, LAST);
    }
}

/* ---- An admin who deviates ---- */

TEST(nothing_is_opened_without_every_members_own_pledge)
{
    CEREMONY(c);

    ceremony_pledge(c, HONEST_MEMBERS);
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_VERIFY, "member 5: the pledge is not signed");
    hermes_buffer_truncate(&c->request, c->request.size - (2 + HASH_SIZE + 3 * BOX_KEY_SIZE + SIGNATURE_SIZE));
    assert_fails(ceremony_ask(c, FIRST), HERMES_ERR_MALFORMED, "member 5: ");

    /* Whoever could put in a box key of its own would read the sub-shares. */
    ceremony_pledge(c, index_bit(LAST));
    memcpy(c->transcript->pledges[LAST].box_keys[FIRST], c->admin.public.channel.bytes, BOX_KEY_SIZE);
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_VERIFY, "member 5: the pledge is not signed");
    assert_fails(step(c, REQUEST_SETTLE, FIRST), HERMES_ERR_INVALID, "has not opened");
}

TEST(a_pledge_for_another_plan_is_refused)
{
    CEREMONY(c);

    ceremony_pledge(c, EVERY_MEMBER);
    const struct pledge old = c->transcript->pledges[LAST];
    ceremony_plan(c, generation_plan_for(&c->draft));
    ceremony_pledge(c, HONEST_MEMBERS);
    c->transcript->pledges[LAST] = old;
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_VERIFY, "not signed by its member for this plan");
}

static void pledge_anew_as_last(struct ceremony *c)
{
    dealer_secrets_clear(&c->played);
    assert_ok(dealer_secrets_draw(&c->played, c->transcript, LAST, &c->hosts[LAST].identity));
    c->transcript->pledged &= ~index_bit(LAST);
    assert_ok(ceremony_play_pledge(c));
}

TEST(a_step_that_is_repeated_gets_the_same_answer_and_no_other_input)
{
    CEREMONY(c);

    /* The transcript takes an answer again only if it is the same. */
    pledge_with_liar(c);
    pledge_with_liar(c);

    pledge_anew_as_last(c);
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_VERIFY, "member 5: the pledge differs");
}

TEST(members_that_saw_different_pledges_store_nothing)
{
    CEREMONY(c);

    ceremony_pledge(c, HONEST_MEMBERS);
    assert_ok(ceremony_play_pledge(c));
    ceremony_open(c, index_bit(FIRST));
    pledge_anew_as_last(c);
    ceremony_open(c, index_bit(SECOND));
    assert_ok(ceremony_play_opening(c));
    ceremony_sum(c);
    ceremony_announce(c);
    FOR_EACH_INDEX (member, HONEST_MEMBERS) {
        assert_fails(step(c, REQUEST_SETTLE, member), HERMES_ERR_VERIFY, "not signed by its member for these pledges");
        assert_int_equal(shares_of(c, member), 0);
    }
}

TEST(a_roster_that_departs_from_the_plan_gets_no_share)
{
    const char *const objections[] = {"generated key", "threshold", "members", "members", "members", "members"};

    for (size_t lie = 0; lie < COUNT_OF(objections); lie++) {
        CEREMONY(c);

        run_until_summed(c);
        if (lie == 0)
            memcpy(c->draft.params.point, c->played.contribution.data, P256_POINT_SIZE);
        else if (lie == 1)
            c->draft.threshold = c->draft.quorum = 3;
        else if (lie == 2)
            c->members[1].identity.signing = c->admin.public.signing;
        else if (lie == 3)
            c->members[1].index = 3;
        else if (lie == 4)
            c->members[1].identity.channel = c->admin.public.channel;
        else
            c->draft.count = 2;
        ceremony_announce(c);
        assert_fails(step(c, REQUEST_SETTLE, FIRST), HERMES_ERR_VERIFY, objections[lie]);
        assert_int_equal(shares_of(c, FIRST), 0);
    }
}

TEST(a_key_is_settled_once)
{
    CEREMONY(c);

    run_until_summed(c);
    ceremony_announce(c);
    assert_ok(step(c, REQUEST_SETTLE, FIRST));
    ceremony_announce(c);
    assert_fails(step(c, REQUEST_SETTLE, FIRST), HERMES_ERR_NOT_FOUND, "not generating");
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_NOT_FOUND, "not generating");
}

TEST(impossible_plans_are_refused)
{
    CEREMONY(c);
    struct generation_plan *plan = &c->transcript->plan;
    const struct generation_plan good = *plan;

    plan->type = KEY_RSA;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_VERSION, "cannot generate");
    plan->type = UINT8_MAX;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_VERSION, "cannot generate");
    *plan = good;
    plan->shape.threshold = 1;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_INVALID, "threshold");
    plan->shape.threshold = 4;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_INVALID, "threshold");
    *plan = good;
    plan->members[LAST].signing = plan->members[SECOND].signing;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_INVALID, "twice");
    *plan = good;
    plan->members[FIRST] = c->admin.public;
    assert_fails(step(c, REQUEST_PLEDGE, FIRST), HERMES_ERR_INVALID, "does not name this node");
}

TEST(only_an_admin_is_served)
{
    CEREMONY(c);

    run_until_summed(c);
    c->admin = c->hosts[SECOND].identity;
    for (enum request_type type = REQUEST_PLEDGE; type <= REQUEST_SETTLE; type++)
        assert_fails(step(c, type, FIRST), HERMES_ERR_DENIED, "not a current admin");
}

/* ---- What waits in memory ---- */

static uint64_t tick(const struct ceremony *c)
{
    return node_tick(c->hosts[FIRST].node, (struct node_time){.ms = c->now});
}

TEST(a_generation_times_out)
{
    CEREMONY(c);

    assert_true(tick(c) == HERMES_NEVER);
    ceremony_pledge(c, EVERY_MEMBER);
    c->now = NODE_GENERATION_MS - 1;
    ceremony_pledge(c, EVERY_MEMBER);
    assert_int_equal(tick(c), NODE_GENERATION_MS);
    c->now++;
    assert_true(tick(c) == HERMES_NEVER);
    FOR_EACH_INDEX (member, HONEST_MEMBERS)
        assert_fails(step(c, REQUEST_OPEN, member), HERMES_ERR_NOT_FOUND, "waited too long");
}

TEST(a_new_plan_ends_the_admins_earlier_one)
{
    CEREMONY(c);

    ceremony_pledge(c, EVERY_MEMBER);
    c->transcript->plan.nonce[0] ^= 1;
    assert_ok(step(c, REQUEST_PLEDGE, FIRST));
    assert_fails(step(c, REQUEST_OPEN, FIRST), HERMES_ERR_NOT_FOUND, "another plan");
    assert_ok(step(c, REQUEST_OPEN, SECOND));
}

TEST(a_generation_ends_with_its_admins_removal)
{
    CEREMONY(c);
    struct secret_identity successor;

    ceremony_pledge(c, EVERY_MEMBER);
    identity_generate(&successor);
    ceremony_name_admin(c, &successor);
    assert_true(tick(c) == HERMES_NEVER);
}

/* Whoever knows the generator tries each of its draws as a box's secret key, at both ends. */
TEST(a_known_generator_opens_no_box)
{
    CEREMONY(c);
    uint64_t first = seeded_state.draws;

    run_until_summed(c);
    for (uint64_t draw = first, last = seeded_state.draws; draw < last; draw++) {
        uint8_t secret_key[BOX_KEY_SIZE];
        uint8_t public_key[BOX_KEY_SIZE];

        seeded_state.draws = draw;
        crypto_box_keypair(public_key, secret_key);
        FOR_EACH_INDEX (dealer, EVERY_MEMBER) {
            FOR_EACH_INDEX (receiver, EVERY_MEMBER) {
                struct hermes_bytes box = c->transcript->openings[dealer].boxes[receiver];
                uint8_t value[SUBSHARE_MAX_SIZE];
                assert_in_range(box.size, crypto_box_SEALBYTES + 1, sizeof value);
                assert_memory_not_equal(box.data, public_key, sizeof public_key);
                assert_int_not_equal(crypto_box_seal_open(value, box.data, box.size, public_key, secret_key), 0);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_acks_make_a_certificate_for_the_summed_key),
        cmocka_unit_test(too_many_points_too_few_or_one_off_the_curve_name_the_dealer),
        cmocka_unit_test(a_broken_pledge_names_the_dealer),
        cmocka_unit_test(a_copy_of_a_pledge_cannot_be_opened),
        cmocka_unit_test(a_box_key_that_no_dealer_could_use_names_its_owner),
        cmocka_unit_test(a_constant_whose_secret_the_dealer_lacks_names_it),
        cmocka_unit_test(the_proofs_of_an_earlier_generation_do_not_count),
        cmocka_unit_test(a_bad_sub_share_names_the_dealer),
        cmocka_unit_test(two_polynomials_name_the_dealer),
        cmocka_unit_test(a_complaint_opens_no_box_but_the_liars),
        cmocka_unit_test(a_false_complaint_names_its_sender),
        cmocka_unit_test(nothing_is_opened_without_every_members_own_pledge),
        cmocka_unit_test(a_pledge_for_another_plan_is_refused),
        cmocka_unit_test(a_step_that_is_repeated_gets_the_same_answer_and_no_other_input),
        cmocka_unit_test(members_that_saw_different_pledges_store_nothing),
        cmocka_unit_test(a_roster_that_departs_from_the_plan_gets_no_share),
        cmocka_unit_test(a_key_is_settled_once),
        cmocka_unit_test(impossible_plans_are_refused),
        cmocka_unit_test(only_an_admin_is_served),
        cmocka_unit_test(a_generation_times_out),
        cmocka_unit_test(a_new_plan_ends_the_admins_earlier_one),
        cmocka_unit_test(a_generation_ends_with_its_admins_removal),
        cmocka_unit_test(a_known_generator_opens_no_box),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
