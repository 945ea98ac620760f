/* Peer groups over time: forming, joining, cohorts, splitting and merging. */
#include <math.h>

#include <hermes/flow.h>
#include <hermes/paillier_kpi.h>

#include "cluster.h"

static const uint32_t unlabelled = UINT32_MAX;

/* Every array has room for one entry a peer. */
struct grouping {
    struct paillier_peer *peers;
    size_t count;
    size_t group_size;
    uint64_t seed;
    struct paillier_point *points; /* scaled */

    /* Working room for the function at hand. */
    struct paillier_point *chosen;
    size_t *indices;
    uint32_t *labels;
    uint32_t *clusters;
    size_t *sizes;
};

static void grouping_free(struct grouping *grouping)
{
    free(grouping->points);
    free(grouping->chosen);
    free(grouping->indices);
    free(grouping->labels);
    free(grouping->clusters);
    free(grouping->sizes);
}

static hermes_status scale_traits(struct grouping *grouping)
{
    for (size_t trait = 0; trait < PAILLIER_MAX_TRAITS; trait++) {
        double low = INFINITY;
        double high = -INFINITY;
        for (size_t i = 0; i < grouping->count; i++) {
            double half = grouping->peers[i].point.traits[trait] / 2; /* so that no difference overflows */
            REQUIRE(isfinite(half), HERMES_ERR_INVALID, "a trait is not a finite number");
            low = half < low ? half : low;
            high = half > high ? half : high;
        }
        for (size_t i = 0; i < grouping->count && high > low; i++)
            grouping->points[i].traits[trait] = (grouping->peers[i].point.traits[trait] / 2 - low) / (high - low);
    }
    return HERMES_OK;
}

static uint32_t last_group(const struct grouping *grouping)
{
    uint32_t last = 0;

    for (size_t i = 0; i < grouping->count; i++)
        last = grouping->peers[i].group > last ? grouping->peers[i].group : last;
    return last;
}

static uint32_t last_cohort(const struct grouping *grouping)
{
    uint32_t last = 0;

    for (size_t i = 0; i < grouping->count; i++)
        last = grouping->peers[i].cohort > last ? grouping->peers[i].cohort : last;
    return last;
}

static hermes_status cluster_chosen(struct grouping *grouping, size_t count, size_t clusters, size_t least)
{
    struct paillier_clustering options = {.clusters = clusters, .least = least, .seed = grouping->seed};

    return paillier_cluster(grouping->chosen, count, &options, grouping->clusters);
}

static hermes_status form_groups(struct grouping *grouping)
{
    size_t count = grouping->count;
    bool is_single = count <= grouping->group_size;

    for (size_t i = 0; i < count; i++)
        grouping->chosen[i] = grouping->points[i];
    TRY(cluster_chosen(grouping, count, is_single ? 1 : count / grouping->group_size,
                       is_single ? count : grouping->group_size));
    for (size_t i = 0; i < count; i++)
        grouping->peers[i].group = grouping->clusters[i] + 1;
    return HERMES_OK;
}

/* Finds the groups' centres, for nearest_group. */
static hermes_status locate_groups(struct grouping *grouping)
{
    size_t room = (size_t)last_group(grouping) + 1;

    if (room > grouping->count) { /* members have left, and the numbers have not */
        free(grouping->chosen);
        free(grouping->sizes);
        grouping->chosen = calloc(room, sizeof *grouping->chosen);
        grouping->sizes = calloc(room, sizeof *grouping->sizes);
        REQUIRE(grouping->chosen && grouping->sizes, HERMES_ERR_MEMORY, "out of memory");
    }
    for (size_t i = 0; i < grouping->count; i++)
        grouping->labels[i] = grouping->peers[i].group;
    paillier_centres(grouping->points, grouping->labels, grouping->count, grouping->chosen, grouping->sizes, room);
    return HERMES_OK;
}

/* Returns other_than if there is no other group. */
static uint32_t nearest_group(const struct grouping *grouping, const struct paillier_point *point, uint32_t other_than)
{
    uint32_t nearest = other_than;
    double least = INFINITY;

    for (uint32_t group = last_group(grouping); group >= 1; group--) {
        double distance = paillier_distance(point, &grouping->chosen[group], PAILLIER_EUCLIDEAN);
        if (group != other_than && grouping->sizes[group] > 0 && distance <= least) {
            least = distance;
            nearest = group;
        }
    }
    return nearest;
}

static hermes_status place_newcomers(struct grouping *grouping)
{
    TRY(locate_groups(grouping));
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->peers[i].group == 0)
            grouping->peers[i].group = nearest_group(grouping, &grouping->points[i], 0);
    return HERMES_OK;
}

/* With count / 4 cohorts of at least 4, at most 3 members are left over, so none exceeds 7. */
static hermes_status form_cohorts(struct grouping *grouping, uint32_t group)
{
    size_t waiting = 0;

    for (size_t i = 0; i < grouping->count; i++) {
        const struct paillier_peer *peer = &grouping->peers[i];
        if (peer->group == group && peer->cohort == 0 && !peer->resting) {
            grouping->chosen[waiting] = grouping->points[i];
            grouping->indices[waiting++] = i;
        }
    }
    if (waiting < PAILLIER_MIN_COHORT)
        return HERMES_OK;
    TRY(cluster_chosen(grouping, waiting, waiting / PAILLIER_MIN_COHORT, PAILLIER_MIN_COHORT));

    uint32_t first = last_cohort(grouping) + 1;
    for (size_t i = 0; i < waiting; i++)
        grouping->peers[grouping->indices[i]].cohort = first + grouping->clusters[i];
    return HERMES_OK;
}

static hermes_status merge_if_small(struct grouping *grouping, uint32_t group)
{
    size_t members = 0;
    size_t contributors = 0;

    for (size_t i = 0; i < grouping->count; i++) {
        members += grouping->peers[i].group == group;
        contributors += grouping->peers[i].group == group && grouping->peers[i].cohort != 0;
    }
    if (members == 0 || contributors >= PAILLIER_MIN_CONTRIBUTORS)
        return HERMES_OK;
    TRY(locate_groups(grouping));

    uint32_t nearest = nearest_group(grouping, &grouping->chosen[group], group);
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->peers[i].group == group)
            grouping->peers[i].group = nearest;
    return form_cohorts(grouping, nearest);
}

/* Labels the group's contributors by cohort, from 0, and returns how many cohorts there are. */
static size_t label_cohorts(struct grouping *grouping, uint32_t group)
{
    size_t cohorts = 0;

    for (size_t i = 0; i < grouping->count; i++) {
        const struct paillier_peer *peer = &grouping->peers[i];
        uint32_t label = 0;
        grouping->labels[i] = unlabelled;
        if (peer->group != group || peer->cohort == 0)
            continue;
        while (label < cohorts && grouping->indices[label] != peer->cohort)
            label++;
        if (label == cohorts)
            grouping->indices[cohorts++] = peer->cohort;
        grouping->labels[i] = label;
    }
    return cohorts;
}

/* Splits between cohorts, never through one. Members who wait go to the nearest group afresh. */
static hermes_status split_while_large(struct grouping *grouping, uint32_t group)
{
    size_t least = (grouping->group_size + PAILLIER_MIN_COHORT - 1) / PAILLIER_MIN_COHORT;

    for (size_t cohorts; (cohorts = label_cohorts(grouping, group)) >= 2 * least + 2;) {
        uint32_t halves[] = {group, last_group(grouping) + 1};
        paillier_centres(grouping->points, grouping->labels, grouping->count, grouping->chosen, grouping->sizes,
                         cohorts);
        TRY(cluster_chosen(grouping, cohorts, COUNT_OF(halves), least));
        for (size_t i = 0; i < grouping->count; i++) {
            uint32_t label = grouping->labels[i];
            if (grouping->peers[i].group == group)
                grouping->peers[i].group = label == unlabelled ? 0 : halves[grouping->clusters[label]];
        }
        TRY(place_newcomers(grouping));
    }
    return HERMES_OK;
}

static hermes_status for_each_group(struct grouping *grouping, hermes_status (*act)(struct grouping *, uint32_t))
{
    for (uint32_t group = 1; group <= last_group(grouping); group++)
        TRY(act(grouping, group));
    return HERMES_OK;
}

hermes_status paillier_groups_update(struct paillier_peer *peers, size_t count, size_t group_size, uint64_t seed)
{
    CLEANUP(grouping_free)
    struct grouping grouping = {.peers = peers, .count = count, .group_size = group_size, .seed = seed};
    bool is_formed = last_group(&grouping) > 0;

    REQUIRE(group_size >= PAILLIER_MIN_CONTRIBUTORS && group_size <= PAILLIER_MAX_CONTRIBUTORS, HERMES_ERR_LIMIT,
            "a peer group has %d to %d members", PAILLIER_MIN_CONTRIBUTORS, PAILLIER_MAX_CONTRIBUTORS);
    if (count == 0 || (!is_formed && count < PAILLIER_MIN_CONTRIBUTORS))
        return HERMES_OK;
    grouping.points = calloc(count, sizeof *grouping.points);
    grouping.chosen = calloc(count, sizeof *grouping.chosen);
    grouping.indices = calloc(count, sizeof *grouping.indices);
    grouping.labels = calloc(count, sizeof *grouping.labels);
    grouping.clusters = calloc(count, sizeof *grouping.clusters);
    grouping.sizes = calloc(count, sizeof *grouping.sizes);
    REQUIRE(grouping.points && grouping.chosen && grouping.indices && grouping.labels && grouping.clusters &&
                grouping.sizes,
            HERMES_ERR_MEMORY, "out of memory");

    TRY(scale_traits(&grouping));
    TRY(is_formed ? place_newcomers(&grouping) : form_groups(&grouping));
    TRY(for_each_group(&grouping, form_cohorts));
    TRY(for_each_group(&grouping, merge_if_small));
    return for_each_group(&grouping, split_while_large);
}

void paillier_groups_dissolve(struct paillier_peer *peers, size_t count, uint32_t cohort)
{
    for (size_t i = 0; i < count && cohort != 0; i++) {
        if (peers[i].cohort == cohort) {
            peers[i].cohort = 0;
            peers[i].resting = true;
        }
    }
}
