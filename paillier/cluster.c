/* k,l-means: k-means in which a cluster that is too small takes the nearest points of others. */
#include "cluster.h"

#include <math.h>
#include <sodium.h>
#include <string.h>

#include <hermes/flow.h>

enum {
    MAX_ITERATIONS = 100,
    MAX_RESTARTS = 10,
    RESTART_BUDGET = 2000000 /* points times clusters, over all restarts; large inputs get fewer */
};

struct attempt {
    const struct paillier_point *points;
    size_t count;
    const struct paillier_clustering *options;
    struct paillier_point *centres;
    size_t *sizes;
    uint32_t *assignment;
    uint32_t *previous;
    bool *moved;
    double *distances;
};

double paillier_distance(const struct paillier_point *a, const struct paillier_point *b, enum paillier_norm norm)
{
    double distance = 0;

    for (size_t i = 0; i < PAILLIER_MAX_TRAITS; i++) {
        double gap = fabs(a->traits[i] - b->traits[i]);
        if (norm == PAILLIER_CHEBYSHEV)
            distance = gap > distance ? gap : distance;
        else
            distance += norm == PAILLIER_EUCLIDEAN ? gap * gap : gap;
    }
    return distance;
}

void paillier_centres(const struct paillier_point *points, const uint32_t *labels, size_t count,
                      struct paillier_point *centres, size_t *sizes, size_t label_count)
{
    memset(centres, 0, label_count * sizeof *centres);
    memset(sizes, 0, label_count * sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        if (labels[i] >= label_count)
            continue;
        double *centre = centres[labels[i]].traits;
        double size = (double)++sizes[labels[i]];
        for (size_t trait = 0; trait < PAILLIER_MAX_TRAITS; trait++)
            centre[trait] += (points[i].traits[trait] - centre[trait]) / size;
    }
}

double paillier_cluster_spread(const struct paillier_point *points, size_t count, const uint32_t *assignment)
{
    double widest = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            double gap =
                assignment[i] == assignment[j] ? paillier_distance(&points[i], &points[j], PAILLIER_CHEBYSHEV) : 0;
            widest = gap > widest ? gap : widest;
        }
    }
    return widest;
}

/* A repeatable number in [0, 1). */
static double draw(uint64_t seed, uint64_t restart, uint64_t index)
{
    const uint64_t key[randombytes_SEEDBYTES / sizeof(uint64_t)] = {seed, restart, index};
    uint32_t bits;

    randombytes_buf_deterministic(&bits, sizeof bits, (const unsigned char *)key);
    return bits / (UINT32_MAX + 1.0);
}

/* As in k-means++: a point is the more likely to become a centre the further it lies from those chosen so far. */
static void choose_centres(struct attempt *attempt, uint64_t restart)
{
    double total = (double)attempt->count;

    for (size_t i = 0; i < attempt->count; i++)
        attempt->distances[i] = 1;
    for (size_t cluster = 0; cluster < attempt->options->clusters; cluster++) {
        double target = draw(attempt->options->seed, restart, cluster) * total;
        size_t chosen = 0;
        while (chosen + 1 < attempt->count && target >= attempt->distances[chosen])
            target -= attempt->distances[chosen++];
        attempt->centres[cluster] = attempt->points[chosen];

        total = 0;
        for (size_t i = 0; i < attempt->count; i++) {
            double distance = paillier_distance(&attempt->points[i], &attempt->points[chosen], attempt->options->norm);
            if (cluster == 0 || distance < attempt->distances[i])
                attempt->distances[i] = distance;
            total += attempt->distances[i];
        }
    }
}

static void assign_to_nearest(struct attempt *attempt)
{
    memset(attempt->sizes, 0, attempt->options->clusters * sizeof *attempt->sizes);
    for (size_t i = 0; i < attempt->count; i++) {
        double least = INFINITY;
        attempt->assignment[i] = 0;
        for (uint32_t cluster = 0; cluster < attempt->options->clusters; cluster++) {
            double distance =
                paillier_distance(&attempt->points[i], &attempt->centres[cluster], attempt->options->norm);
            if (distance < least) {
                least = distance;
                attempt->assignment[i] = cluster;
            }
        }
        attempt->sizes[attempt->assignment[i]]++;
        attempt->moved[i] = false;
    }
}

/* There is always a point to take: some other cluster has more than l, and a cluster holds at most l moved points. */
static void take_nearest(struct attempt *attempt, uint32_t cluster)
{
    size_t nearest = attempt->count;
    double least = INFINITY;

    for (size_t i = 0; i < attempt->count; i++) {
        if (attempt->moved[i] || attempt->assignment[i] == cluster)
            continue;
        double distance = paillier_distance(&attempt->points[i], &attempt->centres[cluster], attempt->options->norm);
        if (nearest == attempt->count || distance < least) {
            least = distance;
            nearest = i;
        }
    }
    attempt->sizes[attempt->assignment[nearest]]--;
    attempt->sizes[cluster]++;
    attempt->assignment[nearest] = cluster;
    attempt->moved[nearest] = true;
}

static void fill_small_clusters(struct attempt *attempt)
{
    for (bool took = true; took;) {
        took = false;
        for (uint32_t cluster = 0; cluster < attempt->options->clusters; cluster++) {
            while (attempt->sizes[cluster] < attempt->options->least) {
                take_nearest(attempt, cluster);
                took = true;
            }
        }
    }
}

static void iterate(struct attempt *attempt)
{
    size_t size = attempt->count * sizeof *attempt->assignment;

    for (unsigned iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        assign_to_nearest(attempt);
        fill_small_clusters(attempt);
        if (iteration > 0 && memcmp(attempt->previous, attempt->assignment, size) == 0)
            return;
        memcpy(attempt->previous, attempt->assignment, size);
        paillier_centres(attempt->points, attempt->assignment, attempt->count, attempt->centres, attempt->sizes,
                         attempt->options->clusters);
    }
}

static void attempt_free(struct attempt *attempt)
{
    free(attempt->centres);
    free(attempt->sizes);
    free(attempt->assignment);
    free(attempt->previous);
    free(attempt->moved);
    free(attempt->distances);
}

hermes_status paillier_cluster(const struct paillier_point *points, size_t count,
                               const struct paillier_clustering *options, uint32_t *assignment)
{
    REQUIRE(options->clusters >= 1 && options->least >= 1 && options->least <= count / options->clusters,
            HERMES_ERR_INVALID, "%zu points cannot fill %zu clusters of %zu", count, options->clusters, options->least);

    CLEANUP(attempt_free)
    struct attempt attempt = {.points = points,
                              .count = count,
                              .options = options,
                              .centres = calloc(options->clusters, sizeof *attempt.centres),
                              .sizes = calloc(options->clusters, sizeof *attempt.sizes),
                              .assignment = calloc(count, sizeof *attempt.assignment),
                              .previous = calloc(count, sizeof *attempt.previous),
                              .moved = calloc(count, sizeof *attempt.moved),
                              .distances = calloc(count, sizeof *attempt.distances)};
    REQUIRE(attempt.centres && attempt.sizes && attempt.assignment && attempt.previous && attempt.moved &&
                attempt.distances,
            HERMES_ERR_MEMORY, "out of memory");

    double best = INFINITY;
    for (size_t restart = 0; restart < MAX_RESTARTS && restart * count * options->clusters < RESTART_BUDGET;
         restart++) {
        choose_centres(&attempt, restart);
        iterate(&attempt);
        double spread = paillier_cluster_spread(points, count, attempt.assignment);
        if (restart == 0 || spread < best) {
            best = spread;
            memcpy(assignment, attempt.assignment, count * sizeof *assignment);
        }
    }
    return HERMES_OK;
}
