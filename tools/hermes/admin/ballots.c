#include "admin/ballots.h"

#include <sys/param.h>

#include <hermes/clock.h>

#include "admin/admin_list.h"
#include "admin/greeting.h"

enum {
    RENEWALS_MAX = 8
};

static void read_everybody_again(struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        struct peer *peer = peers->all[i];
        peer->has_ballot = peer->listed = false;
        peer->key_count = 0;
    }
}

void ballots_begin(struct cluster *cluster, const struct secret_identity *signer)
{
    struct ballots *ballots = &cluster->ballots;

    ballot_release(TAKE(ballots->own));
    ballots->signer = signer;
    ballots->renewals = 0;
    ballots->lost = false;
}

static hermes_status lose_ballot(struct cluster *cluster)
{
    cluster->ballots.lost = true;
    return FAIL(HERMES_ERR_STALE, "another admin is making changes, so this one may not hold; run the command again");
}

static bool is_for_admins(const struct cluster *cluster)
{
    return signing_key_equal(&cluster->ballots.signer->public.signing, &cluster->folder.records.root);
}

/* Of the ballots of others, and of the objects that this ballot may replace. */
static uint64_t highest_version(const struct cluster *cluster)
{
    uint64_t highest = cluster->ballots.highest_other[is_for_admins(cluster) ? BALLOT_FOR_ADMINS : BALLOT_FOR_KEYS];

    if (is_for_admins(cluster))
        return MAX(highest, cluster->folder.records.admins->envelope.stamp.version);
    for (size_t i = 0; i < cluster->keys.count; i++) {
        const struct summary summary = key_summary(cluster->keys.all[i]);
        highest = MAX(highest, MAX(summary.roster.version, summary.policy.version));
    }
    return highest;
}

static bool is_outranked(const struct cluster *cluster)
{
    return !cluster->ballots.own || highest_version(cluster) >= cluster->ballots.own->envelope.stamp.version;
}

static hermes_status renew(struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;
    struct ballots *ballots = &cluster->ballots;
    uint64_t version;

    if (++ballots->renewals > RENEWALS_MAX)
        return lose_ballot(cluster);
    if (is_for_admins(cluster))
        version = admins_next_version(highest_version(cluster));
    else
        TRY(object_next_version(&version, records->admins, highest_version(cluster), hermes_unix_time()));
    ballot_release(TAKE(ballots->own));
    read_everybody_again(&cluster->peers);
    return ballot_sign(&ballots->own, version, &records->root, ballots->signer);
}

/* A node cannot make up a ballot, so it can refuse this one but never keep it from others. */
static hermes_status on_ballot(void *context, struct peer *peer, __attribute__((unused)) void *subject,
                               struct hermes_bytes bytes)
{
    struct cluster *cluster = context;
    struct ballots *ballots = &cluster->ballots;
    AUTO(ballot_release) struct ballot *held = NULL;
    hermes_status status = ballot_reply_parse(&held, &cluster->folder.records.root, bytes);

    if (status == HERMES_ERR_VERSION) { /* it knows no ballots, and must still be able to store a revocation */
        peer->has_ballot = true;
        return HERMES_OK;
    }
    TRY(status);
    TRY(ballot_vouch(held, cluster->folder.records.admins));
    REQUIRE(held->scope == ballots->own->scope, HERMES_ERR_VERIFY, "it answers with a ballot of another kind");
    peer->has_ballot = stamp_compare(&held->envelope.stamp, &ballots->own->envelope.stamp) == 0;
    if (!peer->has_ballot)
        ballots->highest_other[held->scope] = MAX(ballots->highest_other[held->scope], held->envelope.stamp.version);
    return HERMES_OK;
}

static hermes_status ask(const struct cluster *cluster, struct peer *peer)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    peer->has_ballot = false;
    ballot_request_write(&request, cluster->ballots.own);
    return peer_queue(peer, NULL, &request);
}

static hermes_status ask_the_unread(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->peers.count; i++) {
        struct peer *peer = cluster->peers.all[i];
        if (peer->listed || peer->has_ballot || peer->failure != HERMES_OK)
            continue;
        TRY(ask(cluster, peer));
        peer->greeted &= !is_for_admins(cluster); /* its admin list counts only as read under the ballot */
    }
    TRY(peers_run(&cluster->peers, on_ballot, cluster));
    return cluster_greet(cluster);
}

hermes_status ballot_take(struct cluster *cluster)
{
    if (!cluster->ballots.signer)
        return HERMES_OK;
    do {
        if (is_outranked(cluster))
            TRY(renew(cluster));
        TRY(ask_the_unread(cluster));
    } while (is_outranked(cluster));
    return HERMES_OK;
}

hermes_status ballot_version(uint64_t *version, struct cluster *cluster, uint64_t previous)
{
    *version = cluster->ballots.own->envelope.stamp.version;
    return previous < *version ? HERMES_OK : lose_ballot(cluster);
}

hermes_status ballot_confirm(struct cluster *cluster)
{
    const struct ballots *ballots = &cluster->ballots;

    if (!ballots->own)
        return HERMES_OK;
    for (size_t i = 0; i < cluster->peers.count; i++)
        TRY(ask(cluster, cluster->peers.all[i]));
    TRY(peers_run(&cluster->peers, on_ballot, cluster));
    return ballots->highest_other[ballots->own->scope] < ballots->own->envelope.stamp.version ? HERMES_OK
                                                                                              : lose_ballot(cluster);
}
