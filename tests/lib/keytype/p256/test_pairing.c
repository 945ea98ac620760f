/* Pairings: what the two nodes end with, and what a wrong message does. */
#include <sodium.h>

#include "signers.h"

static struct members *members;
static struct hermes_buffer honest[3];

static int set_up(__attribute__((unused)) void **state)
{
    members = members_new(2, 7);
    members_pair(members, 1, 2, "fresh", honest);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    members_free(members);
    for (size_t i = 0; i < COUNT_OF(honest); i++)
        hermes_buffer_free(&honest[i]);
    return 0;
}

/* Takes the receiver of that honest message to where it awaits it, and gives it this one instead. */
static hermes_status deliver(size_t number, struct hermes_bytes message)
{
    AUTO(pairing_draft_free) struct pairing_draft *draft = NULL;
    AUTO(pairing_release) struct pairing *pairing = NULL;
    AUTO_BUFFER struct hermes_buffer out = {0};
    const struct hermes_bytes fresh = TEXT_BYTES("fresh");

    if (number == 0)
        return pairing_answer(&draft, &out, &members->signers[2], 1, fresh, message);
    if (number == 1) {
        assert_ok(pairing_offer(&draft, &out, &members->signers[1], 2, fresh));
        TRY(pairing_confirm(&pairing, &out, draft, message));
    } else {
        assert_ok(pairing_answer(&draft, &out, &members->signers[2], 1, fresh, hermes_buffer_bytes(&honest[0])));
        TRY(pairing_accept(&pairing, draft, message));
    }
    assert_int_equal(memcmp(pairing_id(pairing), pairing_id(members->pairings[1][2]), PAIRING_ID_SIZE) == 0,
                     same_bytes(message, hermes_buffer_bytes(&honest[number])));
    return HERMES_OK;
}

static hermes_status deliver_with(size_t number, size_t offset, const uint8_t field[ELEMENT_SIZE])
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    write_bytes(&message, hermes_buffer_bytes(&honest[number]));
    memcpy(message.data + offset, field, ELEMENT_SIZE);
    return deliver(number, hermes_buffer_bytes(&message));
}

TEST(alice_holds_the_seeds_that_she_chose_and_not_the_others)
{
    const struct pairing *halves[] = {members->pairings[1][2], members->pairings[2][1]};

    assert_memory_equal(pairing_id(halves[0]), pairing_id(halves[1]), PAIRING_ID_SIZE);
    assert_memory_equal(halves[0]->zero_seed, halves[1]->zero_seed, DERIVED_SIZE);
    assert_memory_not_equal(halves[0]->alice.delta, halves[1]->alice.delta, BLOCK_SIZE);
    for (size_t side = 0; side < 2; side++) {
        for (size_t c = 0; c < COLUMNS; c++) {
            const struct alice_seeds *alice = &halves[side]->alice;
            const size_t bit = bit_mask(alice->delta, c) & 1;

            assert_memory_equal(alice->chosen[c], halves[1 - side]->bob.both[c][bit], BLOCK_SIZE);
            assert_memory_not_equal(alice->chosen[c], halves[1 - side]->bob.both[c][1 - bit], BLOCK_SIZE);
        }
    }
}

TEST(short_and_long_messages_are_refused)
{
    for (size_t number = 0; number < COUNT_OF(honest); number++) {
        AUTO_BUFFER struct hermes_buffer longer = {0};

        write_bytes(&longer, hermes_buffer_bytes(&honest[number]));
        hermes_write_u8(&longer, 0);
        assert_ok(deliver(number, HERMES_BYTES(longer.data, longer.size - 1)));
        assert_fails(deliver(number, HERMES_BYTES(longer.data, longer.size - 2)), HERMES_ERR_MALFORMED, "instead of");
        assert_fails(deliver(number, hermes_buffer_bytes(&longer)), HERMES_ERR_MALFORMED, "instead of");
    }
}

TEST(a_bad_point_is_refused_whichever_bit_chose_it)
{
    static const struct {
        size_t number, offset;
    } places[] = {
        {0, offsetof(struct offer_message, offer.points[COLUMNS - 1])},
        {1, offsetof(struct answer_message, offer.points[0])},
        {1, offsetof(struct answer_message, answer.points[COLUMNS - 1])},
        {2, offsetof(struct confirmation_message, answer.points[0])},
    };

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        for (size_t branch = 0; branch < 2; branch++) {
            const size_t offset = places[i].offset + branch * ELEMENT_SIZE;
            uint8_t bad[3][ELEMENT_SIZE] = {{0}, {1}}; /* the identity, no point, and a point with its top bit set */

            memcpy(bad[2], honest[places[i].number].data + offset, ELEMENT_SIZE);
            bad[2][ELEMENT_SIZE - 1] |= 0x80;
            for (size_t kind = 0; kind < COUNT_OF(bad); kind++)
                assert_fails(deliver_with(places[i].number, offset, bad[kind]), HERMES_ERR_MALFORMED, "invalid point");
        }
    }
}

TEST(the_initiator_cannot_change_its_half_of_the_zero_seed)
{
    assert_fails(deliver_with(2, offsetof(struct confirmation_message, half), (const uint8_t[ELEMENT_SIZE]){1}),
                 HERMES_ERR_VERIFY, "does not open");
}

TEST(a_changed_message_gives_another_id)
{
    const uint8_t *point = honest[0].data + offsetof(struct offer_message, offer.points);

    assert_ok(deliver_with(1, offsetof(struct answer_message, half), point));
    assert_ok(deliver_with(2, offsetof(struct confirmation_message, answer.points), point));
}

TEST(a_draft_takes_one_message_of_the_kind_that_it_awaits)
{
    const struct hermes_bytes answer = hermes_buffer_bytes(&honest[1]);

    for (unsigned first = 0; first < 3; first++) {
        AUTO(pairing_draft_free) struct pairing_draft *draft = NULL;
        AUTO(pairing_release) struct pairing *pairing = NULL;
        AUTO_BUFFER struct hermes_buffer out = {0};

        assert_ok(pairing_offer(&draft, &out, &members->signers[1], 2, TEXT_BYTES("fresh")));
        if (first == 0)
            assert_ok(pairing_confirm(&pairing, &out, draft, answer));
        else if (first == 1)
            assert_int_equal(pairing_confirm(&pairing, &out, draft, NO_BYTES), HERMES_ERR_MALFORMED);
        else
            assert_int_equal(pairing_accept(&pairing, draft, hermes_buffer_bytes(&honest[2])), HERMES_ERR_INVALID);
        assert_fails(pairing_confirm(&pairing, &out, draft, answer), HERMES_ERR_INVALID, "awaits no answer");
    }
}

TEST(a_pairing_serves_one_peer_and_one_sharing)
{
    const uint8_t digest[P256_SCALAR_SIZE] = {0};
    struct run_request request = {.signers = 5, .digest = ARRAY_BYTES(digest)};
    struct pairing *pairings[RUN_SLOTS] = {[2] = members->pairings[1][2], [3] = members->pairings[1][2]};
    struct signer self = members->signers[1];
    struct pairing_draft *draft;
    struct run *run;

    assert_fails(run_new(&run, &self, &request, pairings, NO_BYTES), HERMES_ERR_INVALID, "no pairing with member 3");
    request.signers = 9;
    assert_fails(run_new(&run, &self, &request, pairings, NO_BYTES), HERMES_ERR_INVALID, "no pairing with member 4");
    request.signers = 6;
    assert_fails(run_new(&run, &self, &request, pairings, NO_BYTES), HERMES_ERR_INVALID, "not among the signers");
    request.signers = 3;
    self.sharing = TEXT_BYTES("the next sharing");
    assert_fails(run_new(&run, &self, &request, pairings, NO_BYTES), HERMES_ERR_INVALID, "no pairing with member 2");
    assert_fails(pairing_offer(&draft, NULL, &self, 1, NO_BYTES), HERMES_ERR_INVALID, "cannot pair up");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alice_holds_the_seeds_that_she_chose_and_not_the_others),
        cmocka_unit_test(short_and_long_messages_are_refused),
        cmocka_unit_test(a_bad_point_is_refused_whichever_bit_chose_it),
        cmocka_unit_test(the_initiator_cannot_change_its_half_of_the_zero_seed),
        cmocka_unit_test(a_changed_message_gives_another_id),
        cmocka_unit_test(a_draft_takes_one_message_of_the_kind_that_it_awaits),
        cmocka_unit_test(a_pairing_serves_one_peer_and_one_sharing),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
