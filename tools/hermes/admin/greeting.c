#include "admin/greeting.h"

#include <string.h>

hermes_status cluster_absorb_admins(struct cluster *cluster, struct hermes_bytes encoded)
{
    struct records *records = &cluster->folder.records;
    AUTO(admins_release) struct admins *admins = NULL;

    if (encoded.size == 0)
        return HERMES_OK;
    TRY(admins_parse(&admins, &records->root, encoded));
    if (!records->admins || stamp_compare(&admins->envelope.stamp, &records->admins->envelope.stamp) > 0) {
        admins_release(records->admins);
        records->admins = TAKE(admins);
    }
    return HERMES_OK;
}

static hermes_status on_greeting(void *context, struct peer *peer, __attribute__((unused)) void *subject,
                                 struct hermes_bytes bytes)
{
    struct cluster *cluster = context;
    struct sync reply;
    hermes_status status = sync_reply_parse(&reply, bytes);

    if (status == HERMES_OK)
        status = cluster_absorb_admins(cluster, reply.bundle.admins);
    if (status != HERMES_OK) {
        peer_fail(peer, status);
        return status;
    }
    peer->greeted = true;
    peer->admins = reply.summary.admins;
    cluster->folder.records.admins_published |= peer->admins.version != 0;
    return HERMES_OK;
}

static hermes_status queue_greeting(struct peer *peer, const struct admins *admins, bool give)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct sync sync = {0};

    if (admins)
        sync.summary.admins = admins->envelope.stamp;
    if (admins && give)
        sync.bundle.admins = admins->envelope.encoded;
    sync_request_write(&request, &sync);
    return peer_queue(peer, NULL, &request);
}

static hermes_status hear_newcomers(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->peers.count; i++)
        if (!cluster->peers.all[i]->greeted)
            TRY(queue_greeting(cluster->peers.all[i], cluster->folder.records.admins, false));
    return peers_run(&cluster->peers, on_greeting, cluster);
}

static bool is_empty(const struct peer *peer)
{
    return peer->greeted && peer->failure == HERMES_OK && peer->admins.version == 0;
}

static bool any_has_list(const struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->all[i]->admins.version != 0)
            return true;
    return false;
}

hermes_status cluster_find_survivor(bool *found, struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;

    TRY(hear_newcomers(cluster));
    for (size_t i = 0; i < records->node_count && !any_has_list(&cluster->peers); i++)
        if (!cluster_peer(cluster, &records->nodes[i].member))
            TRY(peers_add(&cluster->peers, &records->nodes[i].member));
    TRY(hear_newcomers(cluster));
    *found = any_has_list(&cluster->peers);
    return HERMES_OK;
}

static bool may_name_a_removed_admin(const struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;
    const struct admin *self = cluster_self(cluster);

    for (size_t i = 0; records->admins_published && records->admins && i < records->admins->count; i++) {
        const struct admin *entry = &records->admins->entries[i];
        if (entry->role == ROLE_ADMIN && (!self || strcmp(entry->name, self->name) != 0))
            return true;
    }
    return false;
}

/* An empty node believes any list that the root key ever signed, and this folder may be an old backup. */
static hermes_status protect_empty_nodes(struct cluster *cluster)
{
    bool confirmed = !may_name_a_removed_admin(cluster);

    for (size_t i = 0; i < cluster->peers.count && !confirmed; i++) {
        if (!is_empty(cluster->peers.all[i]))
            continue;
        TRY(cluster_find_survivor(&confirmed, cluster));
        if (!confirmed)
            peer_fail(cluster->peers.all[i],
                      FAIL(HERMES_ERR_STALE,
                           "it is empty, and no node confirms this folder's admin list, which may name removed admins; "
                           "bring back a node that was in use, or if all are lost, run 'hermes recover --force'"));
    }
    return HERMES_OK;
}

hermes_status cluster_greet(struct cluster *cluster)
{
    TRY(hear_newcomers(cluster));
    TRY(protect_empty_nodes(cluster));

    const struct admins *admins = cluster->folder.records.admins;
    for (size_t i = 0; admins && i < cluster->peers.count; i++) {
        struct peer *peer = cluster->peers.all[i];
        if (peer->greeted && stamp_compare(&peer->admins, &admins->envelope.stamp) < 0)
            TRY(queue_greeting(peer, admins, true));
    }
    return peers_run(&cluster->peers, on_greeting, cluster);
}
