#include "admin/sync.h"

#include <poll.h>

#include "admin/ballots.h"
#include "admin/greeting.h"

enum {
    PAUSE_MS = 100
};

static hermes_status queue(struct cluster *cluster, struct peer *peer, struct managed_key *key,
                           const struct bundle *gift)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct sync sync = {key->id, key_summary(key), *gift};

    /* Always asking for the roster means that a certificate never comes without the one that it names. */
    sync.summary.roster = (struct stamp){0};
    sync.summary.admins = cluster->folder.records.admins->envelope.stamp;
    sync_request_write(&request, &sync);
    return peer_queue(peer, key, &request);
}

hermes_status sync_ask(struct cluster *cluster, struct peer *peer, struct managed_key *key)
{
    return queue(cluster, peer, key, &(struct bundle){0});
}

hermes_status sync_give_policy(struct cluster *cluster, struct peer *peer, struct managed_key *key)
{
    return queue(cluster, peer, key, &(struct bundle){.policy = key->policy->envelope.encoded});
}

static hermes_status on_sync(void *context, struct peer *peer, void *subject, struct hermes_bytes bytes)
{
    struct cluster *cluster = context;
    struct managed_key *key = subject;
    struct sync reply;

    TRY(sync_reply_parse(&reply, bytes));
    peer->admins = reply.summary.admins;
    TRY(peer_note_summary(peer, &key->id, &reply.summary));
    TRY(cluster_absorb_admins(cluster, reply.bundle.admins));
    return key_absorb(key, &reply.bundle, &cluster->trust);
}

hermes_status sync_run(struct cluster *cluster)
{
    return peers_run(&cluster->peers, on_sync, cluster);
}

static struct bundle what_it_lacks(const struct cluster *cluster, const struct peer *peer,
                                   const struct managed_key *key)
{
    const struct admins *admins = cluster->folder.records.admins;
    const struct summary *known = peer_summary(peer, &key->id);
    struct summary theirs = known ? *known : (struct summary){0};

    theirs.admins = peer->admins;
    if (key->floor_roster_signed_again)
        theirs.floor = (struct sharing_id){0};

    const struct policy *policy = peer_lacks_policy(peer, key) ? key->policy : NULL;
    struct bundle gift = bundle_lacked((struct holdings){admins, key->roster, policy, key->floor}, &theirs);
    if (gift.certificate.size > 0 && !key_is_settled(key))
        gift.floor_roster = key->floor_roster->envelope.encoded;
    return gift;
}

hermes_status sync_deliver(struct cluster *cluster, const struct key_set *keys)
{
    for (size_t i = 0; i < cluster->peers.count; i++) {
        struct peer *peer = cluster->peers.all[i];
        for (size_t k = 0; peer_is_up(peer) && k < keys->count; k++) {
            struct managed_key *key = keys->all[k];
            if (!key_is_deleted(key) && !key_has_member(key, &peer->member.identity.channel) &&
                !peer_summary(peer, &key->id))
                continue;
            const struct bundle gift = what_it_lacks(cluster, peer, key);
            TRY(queue(cluster, peer, key, &gift));
        }
    }
    TRY(sync_run(cluster));
    sync_settle_leftovers(cluster);
    return HERMES_OK;
}

hermes_status sync_commit(struct cluster *cluster, const struct key_set *keys)
{
    bool merged = false;

    TRY(sync_deliver(cluster, keys));
    for (size_t i = 0; i < keys->count; i++)
        merged |= keys->all[i]->policy && keys->all[i]->policy->part_count > 0;
    if (merged) /* one node has added to what was signed, and the others lack that */
        TRY(sync_deliver(cluster, keys));
    return ballot_confirm(cluster);
}

hermes_status sync_meet_members(struct cluster *cluster, const struct roster *roster)
{
    for (size_t i = 0; roster && i < roster->count; i++)
        if (!cluster_peer(cluster, &roster->members[i]))
            TRY(peers_add(&cluster->peers, &roster->members[i]));
    return HERMES_OK;
}

static bool is_settled(const struct cluster *cluster, const struct leftover *leftover)
{
    const struct peer *peer = peers_find(&cluster->peers, &leftover->node);
    const struct summary *summary = peer_summary(peer, &leftover->key_id);
    const struct managed_key *key = cluster_key(cluster, &leftover->key_id);

    /* It is a member again, or its departure never reached a node. */
    if (key && roster_find(key->roster, &leftover->node))
        return true;
    if (!summary)
        return peer && peer->listed;
    if (summary->storage_failing)
        return false;
    return summary->floor.roster_version >= leftover->roster_version ||
           (summary->roster.version >= leftover->roster_version && !summary->holds_share && summary->pending == 0);
}

void sync_settle_leftovers(struct cluster *cluster)
{
    struct records *records = &cluster->folder.records;
    size_t kept = 0;

    for (size_t i = 0; i < records->leftover_count; i++)
        if (!is_settled(cluster, &records->leftovers[i]))
            records->leftovers[kept++] = records->leftovers[i];
    records->leftover_count = kept;
}

void sync_pause(void)
{
    poll(NULL, 0, PAUSE_MS);
}
