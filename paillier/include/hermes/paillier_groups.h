/* Peer groups, formed from public traits such as size. Nothing here is secret, and equal input gives equal output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hermes/status.h>

HERMES_BEGIN_API

enum {
    PAILLIER_MAX_TRAITS = 8,
    PAILLIER_DEFAULT_GROUP_SIZE = 12
};

/* Unused traits are zero. */
struct paillier_point {
    double traits[PAILLIER_MAX_TRAITS];
};

enum paillier_norm {
    PAILLIER_EUCLIDEAN,
    PAILLIER_MANHATTAN,
    PAILLIER_CHEBYSHEV
};

struct paillier_clustering {
    size_t clusters; /* k */
    size_t least;    /* l */
    enum paillier_norm norm;
    uint64_t seed;
};

/* k,l-means: assigns each point a cluster below k, so that each cluster has at least l. Needs k l <= count, and finite
 * traits on a common scale. */
HERMES_MUST_USE hermes_status paillier_cluster(const struct paillier_point *points, size_t count,
                                               const struct paillier_clustering *options, uint32_t *assignment);

/* The quality of a clustering, where lower is better: the widest spread of any trait within any cluster. */
double paillier_cluster_spread(const struct paillier_point *points, size_t count, const uint32_t *assignment);

/* One member's place for one KPI. Groups and cohorts are numbered from 1, and 0 is none.
 *
 * A cohort is 4 to 7 members who only ever contribute together, so no combination of published sums tells them apart.
 * A member with a group and no cohort may read the group's results, but cannot contribute yet. */
struct paillier_peer {
    struct paillier_point point; /* as declared; each trait is scaled to [0, 1] over the peers */
    uint32_t group;
    uint32_t cohort;
    bool resting; /* it has left a cohort too recently to join another */
};

/* Brings the groups up to date, and never changes a cohort that exists. With no groups yet and at least 8 peers, it
 * forms groups of at least group_size, or a single one. Otherwise newcomers join the nearest group, those who wait form
 * cohorts, a group of twice the size is split, and one below 8 contributors merges with its nearest. */
HERMES_MUST_USE hermes_status paillier_groups_update(struct paillier_peer *peers, size_t count, size_t group_size,
                                                     uint64_t seed);

/* Dissolves a cohort, because one of its members leaves for good. All of them rest. */
void paillier_groups_dissolve(struct paillier_peer *peers, size_t count, uint32_t cohort);

HERMES_END_API
