#include "admin/draft.h"

#include <hermes/array.h>

#include "admin/endorsement.h"

enum {
    DEFAULT_REFRESH_MS = 60 * 1000
};

error_t shape_parse_option(struct shape *shape, int key, const char *text, const struct argp_state *state)
{
    switch (key) {
    case OPTION_THRESHOLD:
        if (strcmp(text, "1") == 0)
            argp_error(state, "a threshold of 1 would give each node the whole key; use --threshold 2 or more");
        shape->threshold = (unsigned)cli_number(state, "--threshold", text, 2, INDEX_MAX);
        return 0;
    case OPTION_QUORUM:
        shape->quorum = (unsigned)cli_number(state, "--quorum", text, 2, INDEX_MAX);
        return 0;
    case OPTION_REFRESH:
        shape->refresh_ms = option_duration_ms(state, "--refresh", text, REFRESH_MIN_MS);
        return 0;
    case OPTION_NODES:
        shape->nodes = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void draft_from(struct draft *draft, const struct roster *roster)
{
    draft->roster = *roster;
    for (size_t i = 0; i < roster->count; i++)
        draft->members[i] = roster->members[i];
}

struct member *draft_member_named(struct draft *draft, const char *name)
{
    for (size_t i = 0; i < draft->roster.count; i++)
        if (strcmp(draft->members[i].name, name) == 0)
            return &draft->members[i];
    return NULL;
}

void draft_remove(struct draft *draft, const struct member *member)
{
    size_t position = (size_t)(member - draft->members);

    ARRAY_REMOVE(draft->members, draft->roster.count, position);
}

static hermes_status add_member(struct draft *draft, const struct cluster *cluster, const struct recorded_node *node)
{
    const struct member *member = &node->member;
    unsigned limit = draft->roster.params.index_limit;

    TRY(node_require_endorsed(cluster, node));
    REQUIRE(!draft_member_named(draft, member->name), HERMES_ERR_INVALID, "--nodes names %s twice", member->name);
    REQUIRE(draft->roster.count < limit, HERMES_ERR_LIMIT, "this key can have at most %u nodes; choose with --nodes%s",
            limit, limit < INDEX_MAX ? ", or give --max-nodes 32 when a key is first split" : "");
    draft->members[draft->roster.count++] = *member;
    return HERMES_OK;
}

hermes_status draft_choose(struct draft *draft, const struct cluster *cluster, const char *names)
{
    const struct records *records = &cluster->folder.records;

    draft->roster.count = 0;
    if (!names) {
        for (size_t i = 0; i < records->node_count; i++)
            if (!records->nodes[i].former)
                TRY(add_member(draft, cluster, &records->nodes[i]));
        return HERMES_OK;
    }

    AUTO_FREE char *copy = strdup(names);
    REQUIRE_MEMORY(copy);
    for (char *rest = copy, *name; (name = list_next(&rest));) {
        const struct recorded_node *node = records_node_named(records, name);
        REQUIRE(node, HERMES_ERR_NOT_FOUND, "there is no node named %s; record it with 'hermes node add'", name);
        TRY(add_member(draft, cluster, node));
    }
    return HERMES_OK;
}

static hermes_status settle_threshold(struct roster *roster, const struct shape *shape)
{
    REQUIRE(roster->count >= 2, HERMES_ERR_INVALID,
            "key %s needs at least 2 nodes and would have %zu; record more with 'hermes node add'", roster->name,
            roster->count);
    if (roster->params.mode == SHARING_ADDITIVE) {
        REQUIRE(!shape->threshold || shape->threshold == roster->count, HERMES_ERR_INVALID,
                "key %s is additive, so it always takes all of its nodes; leave out --threshold", roster->name);
        roster->threshold = (unsigned)roster->count;
        return HERMES_OK;
    }
    if (shape->threshold)
        roster->threshold = shape->threshold;
    REQUIRE(roster->threshold, HERMES_ERR_INVALID, "say how many nodes it takes to use the key, with --threshold K");
    REQUIRE(roster->threshold <= roster->count, HERMES_ERR_INVALID,
            "key %s would have a threshold of %u and only %zu nodes; add nodes, or lower its --threshold", roster->name,
            roster->threshold, roster->count);
    return HERMES_OK;
}

/* A quorum that the admin once chose is kept for as long as it is possible. */
static hermes_status settle_quorum(struct roster *roster, const struct shape *shape, const struct roster *previous)
{
    bool keep = previous && previous->quorum != roster_default_quorum(previous->threshold, (unsigned)previous->count) &&
                previous->quorum >= roster->threshold && previous->quorum <= roster->count;

    roster->quorum = keep ? previous->quorum : roster_default_quorum(roster->threshold, (unsigned)roster->count);
    if (shape->quorum)
        roster->quorum = shape->quorum;
    REQUIRE(roster->quorum >= roster->threshold && roster->quorum <= roster->count, HERMES_ERR_INVALID,
            "--quorum must be from the threshold (%u) to the number of nodes (%zu)", roster->threshold, roster->count);
    return HERMES_OK;
}

static int compare_indices(const void *a, const void *b)
{
    return (int)((const struct member *)a)->index - (int)((const struct member *)b)->index;
}

static void settle_indices(struct draft *draft, const struct roster *previous)
{
    struct member *end = draft->members + draft->roster.count;
    index_set taken = 0;

    for (struct member *member = draft->members; member < end; member++) {
        const struct member *before = roster_find(previous, &member->identity.channel);
        member->index = before ? before->index : 0;
        taken |= index_bit(member->index);
    }
    for (struct member *member = draft->members; member < end; member++) {
        if (member->index == 0)
            member->index = (unsigned)__builtin_ctz(~taken) + 1;
        taken |= index_bit(member->index);
    }
    qsort(draft->members, draft->roster.count, sizeof *draft->members, compare_indices);
}

hermes_status draft_finish(struct draft *draft, const struct cluster *cluster, const struct shape *shape,
                           const struct roster *previous)
{
    struct roster *roster = &draft->roster;

    TRY(settle_threshold(roster, shape));
    TRY(settle_quorum(roster, shape, previous));
    if (shape->refresh_ms || !roster->refresh_ms)
        roster->refresh_ms = shape->refresh_ms ? shape->refresh_ms : DEFAULT_REFRESH_MS;
    settle_indices(draft, previous);

    for (struct member *member = draft->members; member < draft->members + roster->count; member++) {
        const struct peer *peer = cluster_peer(cluster, member);
        if (peer && peer->member.resolved[0] && strcmp(peer->member.addresses, member->addresses) == 0)
            SET_TEXT(member->resolved, peer->member.resolved);
    }
    roster->members = draft->members;
    return HERMES_OK;
}

bool draft_matches(const struct draft *draft, const struct roster *roster)
{
    const struct roster *ours = &draft->roster;

    if (strcmp(ours->name, roster->name) != 0 || !key_params_equal(&ours->params, &roster->params) ||
        ours->threshold != roster->threshold || ours->quorum != roster->quorum ||
        ours->refresh_ms != roster->refresh_ms || ours->count != roster->count)
        return false;
    for (const struct member *member = draft->members; member < draft->members + ours->count; member++) {
        const struct member *theirs = roster_find(roster, &member->identity.channel);
        if (!theirs || strcmp(theirs->name, member->name) != 0 || strcmp(theirs->addresses, member->addresses) != 0)
            return false;
    }
    return true;
}

void roster_describe(struct hermes_buffer *out, const struct roster *roster)
{
    if (roster->params.mode == SHARING_ADDITIVE)
        hermes_write_format(out, "additive over all %zu of", roster->count);
    else
        hermes_write_format(out, "any %u of", roster->threshold);
    for (size_t i = 0; i < roster->count; i++)
        hermes_write_format(out, "%s %s", i ? "," : "", roster->members[i].name);
}
