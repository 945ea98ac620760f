#include "admin/greeting.h"

#include <hermes/bytes.h>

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

/* Such a node would take this folder's list, under which nobody could vouch for its keys any more. */
static hermes_status refuse_forebear(const struct records *records, struct hermes_bytes encoded)
{
    AUTO(admins_release) struct admins *theirs = NULL;

    if (encoded.size == 0 || same_bytes(encoded, records->admins->envelope.encoded))
        return HERMES_OK;
    TRY(admins_parse(&theirs, &records->root, encoded));
    for (size_t i = 0; i < theirs->count; i++) {
        const struct signing_key *key = &theirs->entries[i].identity.signing;
        if (admins_with_key(records->admins, key) || admins_former(records->admins, key))
            return HERMES_OK;
    }
    return FAIL(HERMES_ERR_STALE,
                "it is from before 'hermes recover --anew', and this folder knows none of its admins; "
                "empty it, or reach its keys with 'hermes recover' in another folder");
}

static hermes_status on_greeting(void *context, struct peer *peer, __attribute__((unused)) void *subject,
                                 struct hermes_bytes bytes)
{
    struct cluster *cluster = context;
    struct sync reply;
    hermes_status status = sync_reply_parse(&reply, bytes);

    if (status == HERMES_OK)
        status = cluster_absorb_admins(cluster, reply.bundle.admins);
    if (status == HERMES_OK)
        status = refuse_forebear(&cluster->folder.records, reply.bundle.admins);
    if (status != HERMES_OK) {
        peer_fail(peer, status);
        return status;
    }
    peer->greeted = true;
    peer->admins = reply.summary.admins;
    cluster->folder.records.admins_published |= peer->admins.version != 0;
    return HERMES_OK;
}

/* Without a gift it asks for the node's list, however old. */
static hermes_status queue_greeting(struct peer *peer, const struct admins *gift)
{
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct sync sync = {0};

    if (gift) {
        sync.summary.admins = gift->envelope.stamp;
        sync.bundle.admins = gift->envelope.encoded;
    }
    sync_request_write(&request, &sync);
    return peer_queue(peer, NULL, &request);
}

hermes_status cluster_hear(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->peers.count; i++)
        if (!cluster->peers.all[i]->greeted)
            TRY(queue_greeting(cluster->peers.all[i], NULL));
    return peers_run(&cluster->peers, on_greeting, cluster);
}

static bool is_empty(const struct peer *peer)
{
    return peer->greeted && peer->failure == HERMES_OK && peer->admins.version == 0;
}

/* Counts the recorded nodes that have a list, and all of them but the empty ones. */
static hermes_status count_witnesses(size_t *witnesses, size_t *asked, struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;

    for (size_t i = 0; i < records->node_count; i++)
        if (!records->nodes[i].former && !cluster_peer(cluster, &records->nodes[i].member))
            TRY(peers_add(&cluster->peers, &records->nodes[i].member));
    TRY(cluster_hear(cluster));
    for (size_t i = 0; i < records->node_count; i++) {
        const struct peer *peer = records->nodes[i].former ? NULL : cluster_peer(cluster, &records->nodes[i].member);
        *asked += peer && !is_empty(peer);
        *witnesses += peer && peer->admins.version != 0;
    }
    return HERMES_OK;
}

/* Returns whether there are others than this folder's own. */
static bool write_admin_names(struct hermes_buffer *names, const struct cluster *cluster)
{
    const struct admins *admins = cluster->folder.records.admins;
    const struct admin *self = cluster_self(cluster);
    bool others = false;

    for (const struct admin *entry = admins->entries; entry < admins->entries + admins->count; entry++) {
        if (entry->role != ROLE_ADMIN)
            continue;
        hermes_write_format(names, "%s%s", names->size ? ", " : "", entry->name);
        others |= !self || strcmp(entry->name, self->name) != 0;
    }
    return others;
}

/* An empty node believes any list that the root key ever signed, and this folder may be an old backup. */
static hermes_status protect_empty_nodes(struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;
    AUTO_BUFFER struct hermes_buffer names = {0};
    size_t witnesses = 0;
    size_t asked = 0;
    bool any_empty = false;

    for (size_t i = 0; i < cluster->peers.count; i++)
        any_empty |= is_empty(cluster->peers.all[i]);
    if (!any_empty || !records->admins || !records->admins_published || cluster->starts_anew)
        return HERMES_OK;
    TRY(count_witnesses(&witnesses, &asked, cluster));
    if (2 * witnesses > asked)
        return HERMES_OK;

    bool refuse = write_admin_names(&names, cluster) && witnesses == 0;
    TRY(hermes_buffer_status(&names));
    if (!refuse)
        cli_warn("too few nodes confirm that the admins are still %s; if one of them was removed, remove that admin "
                 "again before you go on",
                 (const char *)names.data);
    for (size_t i = 0; refuse && i < cluster->peers.count; i++)
        if (is_empty(cluster->peers.all[i]))
            peer_fail(cluster->peers.all[i],
                      FAIL(HERMES_ERR_STALE,
                           "it is empty, and no node confirms this folder's admin list, which may name removed admins; "
                           "bring back a node that was in use, or if all are lost, run 'hermes recover --anew'"));
    return HERMES_OK;
}

hermes_status cluster_greet(struct cluster *cluster)
{
    TRY(cluster_hear(cluster));
    TRY(protect_empty_nodes(cluster));

    const struct admins *admins = cluster->folder.records.admins;
    for (size_t i = 0; admins && i < cluster->peers.count; i++) {
        struct peer *peer = cluster->peers.all[i];
        if (peer->greeted && stamp_compare(&peer->admins, &admins->envelope.stamp) < 0)
            TRY(queue_greeting(peer, admins));
    }
    return peers_run(&cluster->peers, on_greeting, cluster);
}
