/* The quality of peer groups, for points that are uniform in two traits. */
#include <hermes/paillier_groups.h>

#include "experiments.h"

enum {
    MOST_POINTS = 1024,
    TRAITS = 2
};

static struct paillier_point points[MOST_POINTS];
static struct paillier_peer peers[MOST_POINTS];
static uint32_t assignment[MOST_POINTS];

/* Groups a quarter of the points at once, and lets the others join one by one. */
static double join_one_by_one(size_t count, size_t least, unsigned seed)
{
    for (size_t present = count / 4; present <= count; present++)
        MUST(paillier_groups_update(peers, present, least, seed));
    for (size_t i = 0; i < count; i++)
        assignment[i] = peers[i].group - 1;
    return paillier_cluster_spread(points, count, assignment);
}

void measure_clusters(const unsigned *arguments)
{
    static const char *const norms[] = {
        [PAILLIER_EUCLIDEAN] = "Euclidean", [PAILLIER_MANHATTAN] = "Manhattan", [PAILLIER_CHEBYSHEV] = "Chebyshev"};
    size_t count = arguments[0] < MOST_POINTS ? arguments[0] : MOST_POINTS;
    struct paillier_clustering options = {
        .clusters = count / arguments[1], .least = arguments[1], .seed = arguments[2]};
    unsigned short generator[3] = {0, 0, (unsigned short)arguments[2]};

    for (size_t i = 0; i < count; i++)
        for (size_t trait = 0; trait < TRAITS; trait++)
            peers[i].point.traits[trait] = points[i].traits[trait] = erand48(generator);
    printf("{");
    for (options.norm = 0; options.norm < COUNT_OF(norms); options.norm++) {
        MUST(paillier_cluster(points, count, &options, assignment));
        printf("\"%s\": %.4f, ", norms[options.norm], paillier_cluster_spread(points, count, assignment));
    }
    printf("\"incremental\": %.4f}\n", join_one_by_one(count, options.least, arguments[2]));
}
