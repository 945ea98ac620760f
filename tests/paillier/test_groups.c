#include <math.h>

#include <hermes/paillier_groups.h>

#include "seeded.h"
#include "unit.h"

enum {
    MOST = 200
};

static struct paillier_point random_point(uint32_t levels)
{
    return (struct paillier_point){{randombytes_uniform(levels), randombytes_uniform(levels)}};
}

TEST(clusters_always_have_l_points_and_a_seed_repeats_them)
{
    struct paillier_point points[MOST];
    uint32_t assignment[MOST], again[MOST];

    for (unsigned round = 0; round < 150; round++) {
        struct paillier_clustering options = {.clusters = 1 + randombytes_uniform(8),
                                              .least = 1 + randombytes_uniform(12),
                                              .norm = round % 3,
                                              .seed = round};
        size_t count = options.clusters * options.least + (round % 2 ? randombytes_uniform(20) : 0);
        const uint32_t levels[] = {1, 2, 3, 1000, 1000}; /* few levels make duplicates */
        size_t sizes[MOST] = {0};

        for (size_t i = 0; i < count; i++)
            points[i] = random_point(levels[round % COUNT_OF(levels)]);
        assert_ok(paillier_cluster(points, count, &options, assignment));
        assert_ok(paillier_cluster(points, count, &options, again));
        assert_memory_equal(assignment, again, count * sizeof *again);
        for (size_t i = 0; i < count; i++) {
            assert_in_range(assignment[i], 0, options.clusters - 1);
            sizes[assignment[i]]++;
        }
        for (size_t cluster = 0; cluster < options.clusters; cluster++)
            assert_true(sizes[cluster] >= options.least);
    }
    assert_fails(paillier_cluster(points, 11, &(struct paillier_clustering){3, 4}, again), HERMES_ERR_INVALID, "11");
}

TEST(separate_clumps_are_found_whatever_the_scale_of_a_trait)
{
    struct paillier_peer peers[36] = {0};

    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        peers[i].point.traits[0] = (i % 3 == 0) * 1e9 + randombytes_uniform(1000000);
        peers[i].point.traits[1] = (i % 3 == 1) + randombytes_uniform(10) / 1000.0;
    }
    assert_ok(paillier_groups_update(peers, COUNT_OF(peers), 12, 1));
    for (size_t i = 0; i < COUNT_OF(peers); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_equal(peers[i].group == peers[j].group, i % 3 == j % 3);

    peers[0].point.traits[0] = NAN;
    assert_fails(paillier_groups_update(peers, COUNT_OF(peers), 12, 1), HERMES_ERR_INVALID, "finite");
}

TEST(newcomers_join_the_nearest_group_and_contribute_in_fours)
{
    struct paillier_peer peers[20] = {0};

    for (size_t i = 0; i < COUNT_OF(peers); i++)
        peers[i].point.traits[0] = i < 8 ? 0 : 100;
    assert_ok(paillier_groups_update(peers, 7, 8, 1));
    assert_int_equal(peers[0].group, 0);
    for (size_t count = 16; count <= 20; count++) {
        assert_ok(paillier_groups_update(peers, count, 8, 1));
        assert_int_not_equal(peers[count - 1].group, peers[0].group);
        assert_int_equal(peers[count - 1].group, peers[8].group);
        assert_int_equal(peers[count - 1].cohort != 0, count == 16 || count == 20);
    }
}

/* Members who have contributed to exactly the same runs weigh the same in every combination of published sums. */
struct history {
    struct paillier_peer peers[MOST];
    uint64_t runs[MOST]; /* a digest of those that each has contributed to */
    size_t count;
};

static void publish(struct history *history)
{
    uint64_t salt = randombytes_random();

    for (size_t i = 0; i < history->count; i++)
        if (history->peers[i].cohort != 0)
            history->runs[i] = history->runs[i] * 1099511628211 + salt + history->peers[i].group;
}

static size_t check_history(const struct history *history, size_t group_size)
{
    size_t groups = 0;

    for (size_t i = 0; i < history->count; i++) {
        const struct paillier_peer *peer = &history->peers[i];
        size_t alike = 0, mates = 0, contributors = 0, earlier = 0;
        for (size_t j = 0; j < history->count; j++) {
            const struct paillier_peer *other = &history->peers[j];
            alike += history->runs[j] == history->runs[i];
            mates += other->cohort == peer->cohort && other->group == peer->group;
            contributors += other->group == peer->group && other->cohort != 0;
            earlier += j < i && other->group == peer->group;
        }
        groups += earlier == 0;
        assert_int_not_equal(peer->group, 0);
        assert_in_range(contributors, 8, 7 * (group_size / 2 + 1));
        if (peer->cohort != 0) {
            assert_in_range(mates, 4, 7);
            assert_true(alike >= 4);
        }
    }
    return groups;
}

TEST(random_joins_and_splits_isolate_nobody)
{
    for (unsigned round = 0; round < 6; round++) {
        struct history history = {0};
        size_t group_size = 8 + 4 * (round % 3);
        size_t groups = 0;

        for (size_t joining = 8 + randombytes_uniform(20); history.count + joining <= MOST;
             joining = 1 + randombytes_uniform(6)) {
            while (joining-- > 0)
                history.peers[history.count++].point = random_point(round < 3 ? 1000 : 2);
            assert_ok(paillier_groups_update(history.peers, history.count, group_size, round));
            publish(&history);
            groups = check_history(&history, group_size);
        }
        assert_true(groups >= 5);
    }
}

TEST(mates_of_a_leaver_rest_and_a_small_group_merges)
{
    struct paillier_peer peers[16] = {0};

    for (size_t i = 0; i < COUNT_OF(peers); i++)
        peers[i].point.traits[0] = (double)(i - i % 4) + (i < 8 ? 0 : 100);
    assert_ok(paillier_groups_update(peers, 16, 8, 1));
    assert_int_not_equal(peers[0].group, peers[8].group);

    paillier_groups_dissolve(peers, 16, peers[15].cohort);
    peers[15] = (struct paillier_peer){0}; /* it leaves, and a newcomer arrives */
    assert_ok(paillier_groups_update(peers, 16, 8, 1));
    for (size_t i = 0; i < 16; i++) {
        assert_int_equal(peers[i].group, peers[0].group);
        assert_int_equal(peers[i].cohort == 0, i >= 12);
        peers[i].resting = false;
    }
    assert_ok(paillier_groups_update(peers, 16, 8, 1));
    assert_int_not_equal(peers[12].cohort, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clusters_always_have_l_points_and_a_seed_repeats_them),
        cmocka_unit_test(separate_clumps_are_found_whatever_the_scale_of_a_trait),
        cmocka_unit_test(newcomers_join_the_nearest_group_and_contribute_in_fours),
        cmocka_unit_test(random_joins_and_splits_isolate_nobody),
        cmocka_unit_test(mates_of_a_leaver_rest_and_a_small_group_merges),
    };

    seed_randomness(6);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
