/* The search for liars, against trying every set. */
#include "unit.h"

#include "node/disputes.h"
#include "seeded.h"

enum {
    PARTIES = 7,
    SETS = 1 << PARTIES,
    ROUNDS = 2000,
    NOW = 1000,
    HOUR_MS = 3600000
};

/* The last two parties are leaving the roster. */
static party_set spread(unsigned bits)
{
    return (bits & 0x1f) | (party_set)(bits >> 5) << INDEX_MAX;
}

static party_set any_party(void)
{
    return spread(1U << randombytes_uniform(PARTIES));
}

static void disputes_end(struct disputes *disputes)
{
    disputes_forget(disputes, EVERYBODY);
}

#define AUTO_DISPUTES CLEANUP(disputes_end)

/* Kept apart from what is under test. */
struct facts {
    party_set faulty;
    size_t count;
    struct {
        party_set parties;
        enum grounds grounds;
    } list[5];
};

static struct facts quarrel(struct disputes *disputes)
{
    struct facts facts = {randombytes_uniform(4) ? 0 : any_party(), randombytes_uniform(COUNT_OF(facts.list) + 1)};

    disputes->faulty = facts.faulty;
    for (size_t i = 0; i < facts.count; i++) {
        party_set accused = any_party();
        accused |= randombytes_uniform(3) ? 0 : any_party();
        party_set accuser = randombytes_uniform(3) ? any_party() : 0;
        facts.list[i].parties = accused | accuser;
        facts.list[i].grounds = GROUNDS_SILENCE + randombytes_uniform(2);
        disputes_add(disputes, accused, accuser, facts.list[i].grounds, NOW);
    }
    return facts;
}

static bool explains(const struct facts *facts, party_set set, enum grounds weakest)
{
    for (size_t i = 0; i < facts->count; i++)
        if (facts->list[i].grounds >= weakest && !(facts->list[i].parties & set))
            return false;
    return (facts->faulty & ~set) == 0;
}

/* Above PARTIES if there is no such set. */
static unsigned smallest_size(const struct facts *facts, enum grounds weakest, party_set holders, unsigned threshold)
{
    unsigned least = PARTIES + 1;

    for (unsigned bits = 0; bits < SETS; bits++)
        if (explains(facts, spread(bits), weakest) && party_count(holders & ~spread(bits)) >= threshold &&
            party_count(bits) < least)
            least = party_count(bits);
    return least;
}

TEST(the_excluded_are_a_smallest_set_that_leaves_enough_dealers)
{
    unsigned outcomes[3] = {0};

    seed_randomness(1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        AUTO_DISPUTES struct disputes disputes = {0};
        struct facts facts = quarrel(&disputes);
        party_set holders = spread(1 + randombytes_uniform(SETS - 1));
        unsigned threshold = 1 + randombytes_uniform(party_count(holders));
        party_set excluded = disputes_exclude(&disputes, holders, threshold, NOW);
        enum grounds weakest = GROUNDS_SILENCE;

        while (weakest <= GROUNDS_CONTRADICTION && smallest_size(&facts, weakest, holders, threshold) > PARTIES)
            weakest++;
        outcomes[weakest - GROUNDS_SILENCE]++;
        assert_true(party_count(holders & ~excluded) >= threshold);
        if (weakest <= GROUNDS_CONTRADICTION) {
            assert_true(explains(&facts, excluded, weakest));
            assert_int_equal(party_count(excluded), smallest_size(&facts, weakest, holders, threshold));
        } else {
            assert_int_equal(excluded, party_count(holders & ~facts.faulty) >= threshold ? facts.faulty : 0);
        }
    }
    assert_true(outcomes[0] && outcomes[1] && outcomes[2]);
}

TEST(the_suspects_are_those_in_every_smallest_explanation)
{
    seed_randomness(2);
    for (unsigned round = 0; round < ROUNDS; round++) {
        AUTO_DISPUTES struct disputes disputes = {0};
        struct facts facts = quarrel(&disputes);
        unsigned least = smallest_size(&facts, GROUNDS_CONTRADICTION, 0, 0);
        party_set common = ~facts.faulty;

        for (unsigned bits = 0; bits < SETS; bits++)
            if (party_count(bits) == least && explains(&facts, spread(bits), GROUNDS_CONTRADICTION))
                common &= spread(bits);
        assert_int_equal(disputes_suspects(&disputes, NOW), common);
    }
}

TEST(one_liar_cannot_make_another_a_suspect)
{
    seed_randomness(3);
    for (unsigned round = 0; round < 100; round++) {
        AUTO_DISPUTES struct disputes disputes = {0};
        party_set liar = any_party();
        for (unsigned count = 0; count < 200; count++) {
            disputes_add(&disputes, randombytes_uniform(2) ? any_party() : randombytes_random(), liar,
                         GROUNDS_CONTRADICTION, NOW);
            assert_int_equal(disputes_suspects(&disputes, NOW) & ~liar, 0);
        }
    }
}

TEST(a_tangle_too_large_to_search_still_leaves_dealers)
{
    AUTO_DISPUTES struct disputes disputes = {0};

    for (unsigned a = 1; a <= INDEX_MAX; a++)
        for (unsigned b = 1; b < a; b++)
            disputes_add(&disputes, index_bit(a), index_bit(b), GROUNDS_CONTRADICTION, NOW);
    assert_in_range(disputes.count, 1, 128);
    assert_true(party_count(UINT32_MAX & ~disputes_exclude(&disputes, UINT32_MAX, 30, NOW)) >= 30);
}

TEST(a_fault_in_signing_makes_a_suspect_for_an_hour_and_excludes_no_dealer)
{
    AUTO_DISPUTES struct disputes disputes = {0};

    disputes_add(&disputes, 2, 0, GROUNDS_SIGNING, NOW);
    assert_int_equal(disputes_exclude(&disputes, 0x1f, 2, NOW), 0);
    assert_int_equal(disputes_suspects(&disputes, NOW + HOUR_MS - 1), 2);
    assert_int_equal(disputes_suspects(&disputes, NOW + HOUR_MS), 0);
}

TEST(disputes_expire_and_evidence_does_not)
{
    AUTO_DISPUTES struct disputes disputes = {.faulty = 1};

    disputes_add(&disputes, 2, 0, GROUNDS_CONTRADICTION, NOW);
    disputes_add(&disputes, 4, 0, GROUNDS_SILENCE, NOW);
    assert_int_equal(disputes_exclude(&disputes, 0x1f, 2, NOW + HOUR_MS - 1), 7);
    assert_int_equal(disputes_suspects(&disputes, NOW + HOUR_MS - 1), 2);
    assert_int_equal(disputes_exclude(&disputes, 0x1f, 2, NOW + HOUR_MS), 1);
    assert_int_equal(disputes_suspects(&disputes, NOW + HOUR_MS), 0);
    disputes_forget(&disputes, 1 | 4);
    assert_int_equal(disputes_exclude(&disputes, 0x1f, 2, NOW), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_excluded_are_a_smallest_set_that_leaves_enough_dealers),
        cmocka_unit_test(the_suspects_are_those_in_every_smallest_explanation),
        cmocka_unit_test(one_liar_cannot_make_another_a_suspect),
        cmocka_unit_test(a_tangle_too_large_to_search_still_leaves_dealers),
        cmocka_unit_test(a_fault_in_signing_makes_a_suspect_for_an_hour_and_excludes_no_dealer),
        cmocka_unit_test(disputes_expire_and_evidence_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
