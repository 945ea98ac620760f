#include "admin/clients.h"

#include <sys/param.h>

#include <hermes/array.h>

#include "admin/ballots.h"

static void draft_clear(struct policy *draft)
{
    free(draft->grants);
    free(draft->revocations);
}

#define POLICY_DRAFT(name) CLEANUP(draft_clear) struct policy name = {0}

/* Starts as a copy of `base`, which may be NULL, with room for so many more entries. */
static hermes_status begin(struct policy *draft, struct cluster *cluster, const struct managed_key *key,
                           const struct policy *base, size_t room)
{
    const struct policy *from = base ? base : &(struct policy){0};

    TRY(ballot_version(&draft->envelope.stamp.version, cluster, key_summary(key).policy.version));
    draft->key_id = key->id;
    draft->void_below = base ? base->void_below : draft->envelope.stamp.version;
    REQUIRE_MEMORY(draft->grants = calloc(from->count + room + 1, sizeof *draft->grants));
    REQUIRE_MEMORY(draft->revocations = calloc(from->revocation_count + room + 1, sizeof *draft->revocations));
    for (; draft->count < from->count; draft->count++)
        draft->grants[draft->count] = from->grants[draft->count];
    for (; draft->revocation_count < from->revocation_count; draft->revocation_count++)
        draft->revocations[draft->revocation_count] = from->revocations[draft->revocation_count];
    return HERMES_OK;
}

static int latest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct revocation *)a)->made_in;
    uint64_t second = ((const struct revocation *)b)->made_in;

    return (first < second) - (first > second);
}

/* A revocation can be forgotten only with all that is older, or anybody could bring its grant back from an old policy.
 */
static void forget_oldest_revocations(struct policy *draft)
{
    if (draft->revocation_count <= REVOCATIONS_MAX)
        return;
    qsort(draft->revocations, draft->revocation_count, sizeof *draft->revocations, latest_first);
    draft->void_below = MAX(draft->void_below, draft->revocations[REVOCATIONS_MAX].made_in + 1);
    draft->revocation_count = REVOCATIONS_MAX;
    for (size_t i = 0; i < draft->count; i++)
        draft->grants[i].made_in = MAX(draft->grants[i].made_in, draft->void_below);
}

static hermes_status finish(struct policy *draft, struct cluster *cluster, struct managed_key *key)
{
    AUTO(policy_release) struct policy *policy = NULL;

    forget_oldest_revocations(draft);
    TRY(policy_sign(&policy, draft, &cluster->folder.records.root, cluster->identity));
    key_set_policy(key, policy);
    return HERMES_OK;
}

static void drop_grant(struct policy *draft, const char *client)
{
    for (size_t i = draft->count; i-- > 0;)
        if (strcmp(draft->grants[i].name, client) == 0)
            ARRAY_REMOVE(draft->grants, draft->count, i);
}

/* `earlier` may be NULL. The name is revoked even so, since a grant that failed may lie on a node that is away. */
static hermes_status add_revocation(struct policy *draft, const struct cluster *cluster, const char *client,
                                    const struct grant *earlier)
{
    struct revocation revocation = {.made_in = draft->envelope.stamp.version};

    SET_TEXT(revocation.name, client);
    if (earlier)
        revocation.client = earlier->client;
    TRY(revocation_attest(&revocation, &draft->key_id, cluster_self(cluster)->name, cluster->identity));
    for (size_t i = draft->revocation_count; i-- > 0;)
        if (strcmp(draft->revocations[i].name, client) == 0 &&
            channel_key_equal(&draft->revocations[i].client, &revocation.client))
            ARRAY_REMOVE(draft->revocations, draft->revocation_count, i);
    draft->revocations[draft->revocation_count++] = revocation;
    return HERMES_OK;
}

struct grant policy_latest_terms(const struct policy *policy, const struct grant *grant)
{
    struct grant latest = *grant;

    for (size_t i = 0; i < policy->part_count; i++) {
        const struct grant *rival = policy_grant_named(policy->parts[i], grant->name);
        if (rival && rival->made_in > latest.made_in)
            latest = *rival;
    }
    latest.client = grant->client;
    latest.issued = grant->issued;
    return latest;
}

hermes_status policy_revise(struct cluster *cluster, struct managed_key *key, const char *client,
                            const struct grant *grant)
{
    const struct grant *earlier = policy_grant_named(key->policy, client);
    const bool same_credential = earlier && grant && channel_key_equal(&earlier->client, &grant->client);
    POLICY_DRAFT(draft);

    TRY(begin(&draft, cluster, key, key->policy, 1));
    drop_grant(&draft, client);
    if (!grant || (earlier && !same_credential))
        TRY(add_revocation(&draft, cluster, client, earlier));
    if (grant) {
        struct grant *added = &draft.grants[draft.count++];
        *added = *grant;
        added->made_in = draft.envelope.stamp.version;
        TRY(grant_attest(added, !same_credential, &key->id, cluster_self(cluster)->name, cluster->identity));
    }
    return finish(&draft, cluster, key);
}

hermes_status policy_revoke_all(struct cluster *cluster, struct managed_key *key, const struct grant *const *grants,
                                size_t count)
{
    POLICY_DRAFT(draft);

    TRY(begin(&draft, cluster, key, key->policy, count));
    for (size_t i = 0; i < count; i++) {
        drop_grant(&draft, grants[i]->name);
        TRY(add_revocation(&draft, cluster, grants[i]->name, grants[i]));
    }
    return finish(&draft, cluster, key);
}

hermes_status policy_renew(struct cluster *cluster, struct managed_key *key)
{
    return policy_revoke_all(cluster, key, NULL, 0);
}

hermes_status policy_reset(struct cluster *cluster, struct managed_key *key)
{
    POLICY_DRAFT(draft);

    TRY(begin(&draft, cluster, key, NULL, 0));
    return finish(&draft, cluster, key);
}

hermes_status policy_require_stored(const struct cluster *cluster, const struct managed_key *key, const char *client,
                                    const struct grant *grant, enum reach reach)
{
    REQUIRE(grants_equal(policy_grant_named(key->policy, client), grant), HERMES_ERR_STALE,
            "another admin has just changed key %s; run the command again", key->roster->name);
    return turnout_require_stored(cluster, key, reach);
}

hermes_status policies_revoke(struct cluster *cluster, const struct key_set *keys, const char *client)
{
    for (size_t i = 0; i < keys->count; i++)
        TRY(policy_revise(cluster, keys->all[i], client, NULL));
    return HERMES_OK;
}

void policies_confirm_revoked(struct failures *failures, const struct cluster *cluster, const struct key_set *keys,
                              const char *client)
{
    for (size_t i = 0; i < keys->count; i++)
        key_passes(failures, keys->all[i], policy_require_stored(cluster, keys->all[i], client, NULL, REACH_BLOCKING));
}
