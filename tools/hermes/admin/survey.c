#include "admin/survey.h"

#include <hermes/array.h>

#include "admin/ballots.h"
#include "admin/endorsement.h"
#include "admin/greeting.h"
#include "admin/inquiry.h"
#include "admin/sync.h"
#include "admin/turnout.h"

enum {
    SECOND_LOOKS = 4,
    LOOKS_MAX = 12
};

static hermes_status take_page(struct peer *peer, struct hermes_bytes bytes)
{
    AUTO_FREE struct list_entry *page = NULL;
    size_t count;

    TRY(list_reply_parse(&page, &count, bytes));
    REQUIRE(peer->key_count + count <= LISTED_MAX, HERMES_ERR_LIMIT, "it lists more than %d keys", LISTED_MAX);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(peer->key_count == 0 ||
                    memcmp(&peer->keys[peer->key_count - 1].key_id, &page[i].key_id, sizeof page[i].key_id) < 0,
                HERMES_ERR_MALFORMED, "its list of keys is out of order");
        struct list_entry *entry = ARRAY_APPEND(peer->keys, peer->key_count);
        REQUIRE_MEMORY(entry);
        *entry = page[i];
    }
    peer->listed = count < LIST_PAGE;
    return HERMES_OK;
}

static hermes_status on_page(__attribute__((unused)) void *context, struct peer *peer,
                             __attribute__((unused)) void *subject, struct hermes_bytes bytes)
{
    hermes_status status = take_page(peer, bytes);

    if (status != HERMES_OK)
        peer_fail(peer, status);
    return status;
}

static bool is_unlisted(const struct peer *peer)
{
    return !peer->listed && peer->failure == HERMES_OK;
}

static bool any_unlisted(const struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (is_unlisted(peers->all[i]))
            return true;
    return false;
}

static hermes_status list_keys(struct peers *peers)
{
    while (any_unlisted(peers)) {
        for (size_t i = 0; i < peers->count; i++) {
            struct peer *peer = peers->all[i];
            AUTO_BUFFER struct hermes_buffer request = {0};
            if (!is_unlisted(peer))
                continue;
            list_request_write(&request,
                               peer->key_count ? &peer->keys[peer->key_count - 1].key_id : &(struct key_id){0});
            TRY(peer_queue(peer, NULL, &request));
        }
        TRY(peers_run(peers, on_page, NULL));
    }
    return HERMES_OK;
}

static hermes_status require_standing(const struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;

    REQUIRE(records->admins || records->node_count > 0, HERMES_ERR_NOT_FOUND,
            "this folder knows no node yet; record one with 'hermes node add'");
    REQUIRE(records->admins, HERMES_ERR_UNREACHABLE, "no node has given this folder the admin list%s",
            describe_trouble(cluster, NULL).text);
    REQUIRE(cluster_self(cluster), HERMES_ERR_DENIED,
            "this folder's identity is not on the cluster's admin list: it was removed, or has yet to be added with "
            "'hermes admin add'");
    return HERMES_OK;
}

/* The folder's copy is one more witness. It cannot undo anything, and it outlives nodes that lose their state. */
static hermes_status select_key(struct cluster *cluster, const struct key_id *id)
{
    AUTO_BUFFER struct hermes_buffer storage = {0};
    struct bundle copy;
    struct managed_key *key;

    if (cluster_key(cluster, id))
        return HERMES_OK;
    TRY(cluster_add_key(&key, cluster, id));

    hermes_status status = folder_read_copy(&copy, &storage, &cluster->folder, id);
    if (status == HERMES_OK)
        IGNORE(key_absorb(key, &copy, &cluster->trust)); /* its signer may have been removed since */
    else if (status != HERMES_ERR_NOT_FOUND)
        cli_warn("%s; going by the nodes alone", hermes_error_message());
    key->copied_roster = key_summary(key).roster;
    key->copied_policy = key_summary(key).policy;
    return HERMES_OK;
}

static hermes_status select_listed(struct cluster *cluster, struct selection selection)
{
    char id[KEY_ID_TEXT_SIZE];

    for (size_t i = 0; i < cluster->peers.count; i++) {
        const struct peer *peer = cluster->peers.all[i];
        for (const struct list_entry *entry = peer->keys; entry && entry < peer->keys + peer->key_count; entry++)
            if (selection.everything ||
                (selection.names && (list_has(selection.names, entry->name) ||
                                     list_has(selection.names, key_id_format(&entry->key_id, id)))))
                TRY(select_key(cluster, &entry->key_id));
    }
    return selection.id ? select_key(cluster, selection.id) : HERMES_OK;
}

static bool is_listed(const struct peers *peers, const struct key_id *id)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peer_summary(peers->all[i], id))
            return true;
    return false;
}

static hermes_status select_copied(struct cluster *cluster, bool listed_too)
{
    AUTO_FREE struct key_id *ids = NULL;
    size_t count = 0;

    TRY(folder_list_copies(&ids, &count, &cluster->folder));
    for (size_t i = 0; i < count; i++)
        if (listed_too || !is_listed(&cluster->peers, &ids[i]))
            TRY(select_key(cluster, &ids[i]));
    return HERMES_OK;
}

static bool may_have_news(const struct peer *peer, const struct managed_key *key)
{
    const struct summary *theirs = peer_summary(peer, &key->id);
    const struct summary ours = key_summary(key);

    if (!theirs || !peer_is_up(peer))
        return false;
    return stamp_compare(&theirs->roster, &ours.roster) > 0 ||
           (theirs->policy.version && stamp_compare(&theirs->policy, &ours.policy) != 0) ||
           (key->roster && !key_is_deleted(key) && sharing_id_compare(&theirs->floor, &ours.floor) > 0);
}

/* The nodes mostly agree, so each key is first fetched from one of them, taking turns. Then from all that have more. */
static hermes_status fetch(struct cluster *cluster, bool from_one)
{
    const struct peers *peers = &cluster->peers;

    for (size_t k = 0; k < cluster->keys.count; k++) {
        for (size_t i = 0; i < peers->count; i++) {
            struct peer *peer = peers->all[(k + i) % peers->count];
            if (!may_have_news(peer, cluster->keys.all[k]))
                continue;
            TRY(sync_ask(cluster, peer, cluster->keys.all[k]));
            if (from_one)
                break;
        }
    }
    return sync_run(cluster);
}

static hermes_status meet_nodes(struct cluster *cluster)
{
    struct records *records = &cluster->folder.records;

    for (size_t i = 0; i < cluster->keys.count; i++) {
        const struct managed_key *key = cluster->keys.all[i];
        if (key->floor && admins_signer(records->admins, &key->roster->envelope))
            TRY(records_learn(records, key->roster));
    }
    for (size_t i = 0; i < records->node_count; i++)
        TRY(peers_add(&cluster->peers, &records->nodes[i].member));
    for (size_t i = 0; i < cluster->keys.count; i++) {
        TRY(sync_meet_members(cluster, cluster->keys.all[i]->roster));
        TRY(sync_meet_members(cluster, cluster->keys.all[i]->floor_roster));
    }
    return HERMES_OK;
}

static void drop_unproven(struct cluster *cluster)
{
    struct key_set *keys = &cluster->keys;
    size_t kept = 0;

    for (size_t i = 0; i < keys->count; i++) {
        struct managed_key *key = keys->all[i];
        char id[KEY_ID_TEXT_SIZE];
        if (key->roster) {
            keys->all[kept++] = key;
            continue;
        }
        cluster->passed_over += is_listed(&cluster->peers, &key->id);
        for (size_t p = 0; p < cluster->peers.count; p++)
            if (peer_summary(cluster->peers.all[p], &key->id))
                cli_warn("passing over key %s of node %s: %s", key_id_format(&key->id, id),
                         cluster->peers.all[p]->member.name, cluster->peers.all[p]->trouble);
        key_free(key);
    }
    keys->count = kept;
}

static hermes_status ask_laggards(bool *asked, struct cluster *cluster, struct managed_key *key)
{
    for (size_t i = 0; key->floor && i < key->floor_roster->count; i++) {
        struct peer *peer = cluster_peer(cluster, &key->floor_roster->members[i]);
        if (!peer_is_up(peer) || key_is_held_by(key, peer))
            continue;
        TRY(sync_ask(cluster, peer, key));
        *asked = true;
    }
    return HERMES_OK;
}

static uint64_t sum_of_epochs(const struct cluster *cluster)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < cluster->keys.count; i++)
        sum += key_summary(cluster->keys.all[i]).floor.epoch;
    return sum;
}

/* A refresh that commits between two answers would look like a lost share. So would all shares, if the last look
 * brought news of a commit. */
static hermes_status look_again(struct cluster *cluster)
{
    bool asked = true;
    bool news = false;

    for (unsigned look = 0; asked && look < (news ? LOOKS_MAX : SECOND_LOOKS); look++) {
        uint64_t epochs = sum_of_epochs(cluster);
        asked = false;
        for (size_t i = 0; i < cluster->keys.count; i++)
            TRY(ask_laggards(&asked, cluster, cluster->keys.all[i]));
        if (asked && look > 0 && look < SECOND_LOOKS)
            sync_pause();
        TRY(sync_run(cluster));
        news = sum_of_epochs(cluster) != epochs;
    }
    return HERMES_OK;
}

/* Whether another folder has taken the node off the key in which this one last saw it. */
static bool was_dropped(const struct cluster *cluster, const struct recorded_node *node)
{
    const struct managed_key *key = node->seen && !node->former ? cluster_key(cluster, &node->seen_in) : NULL;

    return key && !key_is_deleted(key) && key->roster->envelope.stamp.version > node->seen &&
           !roster_find(key->roster, &node->member.identity.channel);
}

/* Such a node may have been evicted, so unless it still holds some key, this folder must not give it new ones. */
static void retire_dropped(struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;

    for (size_t i = 0; i < records->node_count; i++) {
        struct recorded_node *node = &records->nodes[i];
        if (!was_dropped(cluster, node))
            continue;
        node->former = true;
        for (size_t k = 0; k < cluster->keys.count && node->former; k++) {
            const struct managed_key *key = cluster->keys.all[k];
            node->former = !key->floor || !roster_find(key->roster, &node->member.identity.channel);
            node->seen_in = key->id;
        }
    }
}

static hermes_status gather(struct cluster *cluster, struct selection selection)
{
    TRY(meet_nodes(cluster));
    do {
        TRY(cluster_greet(cluster));
        TRY(require_standing(cluster));
        TRY(ballot_take(cluster));
        TRY(list_keys(&cluster->peers));
        TRY(select_listed(cluster, selection));
        if (selection.everything || selection.lost_too)
            TRY(select_copied(cluster, selection.everything));
        TRY(fetch(cluster, true));
        TRY(fetch(cluster, false));
        TRY(meet_nodes(cluster));
        TRY(cluster_greet(cluster));
        TRY(ballot_take(cluster));
    } while (any_unlisted(&cluster->peers));
    drop_unproven(cluster);
    return endorse_members(cluster);
}

/* The folder's copy may be all that is left of a revocation, and it must not show one that the nodes do not enforce. */
static hermes_status pass_on_policies(struct cluster *cluster)
{
    for (size_t k = 0; k < cluster->keys.count; k++) {
        struct managed_key *key = cluster->keys.all[k];
        for (size_t i = 0; key->floor && i < cluster->peers.count; i++) {
            struct peer *peer = cluster->peers.all[i];
            if (peer_is_up(peer) && peer_summary(peer, &key->id) && peer_lacks_policy(peer, key) &&
                admins_signer(cluster->folder.records.admins, &key->policy->envelope))
                TRY(sync_give_policy(cluster, peer, key));
        }
    }
    return sync_run(cluster);
}

static hermes_status conclude(struct cluster *cluster, bool has_everything)
{
    TRY(pass_on_policies(cluster));
    TRY(look_again(cluster));
    TRY(inquire(&cluster->peers));
    if (has_everything)
        retire_dropped(cluster);
    sync_settle_leftovers(cluster);
    return HERMES_OK;
}

hermes_status survey(struct cluster *cluster, struct selection selection)
{
    TRY(gather(cluster, selection));
    return conclude(cluster, selection.everything);
}

hermes_status survey_with_nodes(struct cluster *cluster, struct selection selection)
{
    const struct records *records = &cluster->folder.records;

    TRY(gather(cluster, selection));
    for (size_t i = 0; i < records->node_count; i++) {
        const struct key_id seen_in = records->nodes[i].seen_in;
        if (records->nodes[i].seen && !cluster_key(cluster, &seen_in))
            TRY(gather(cluster, (struct selection){.id = &seen_in}));
        if (was_dropped(cluster, &records->nodes[i]) ||
            (!records->nodes[i].former && node_require_endorsed(cluster, &records->nodes[i]) != HERMES_OK))
            return survey(cluster, (struct selection){.everything = true});
    }
    return conclude(cluster, selection.everything);
}

hermes_status survey_live_keys(struct key_set *out, const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->keys.count; i++)
        if (!key_is_deleted(cluster->keys.all[i]))
            TRY(key_set_add(out, cluster->keys.all[i]));
    key_set_sort_by_name(out);
    return HERMES_OK;
}

hermes_status survey_list(struct key_set *out, struct cluster *cluster, const char *names)
{
    TRY(survey(cluster, (struct selection){.everything = !names, .names = names}));
    return survey_pick(out, cluster, names);
}

hermes_status survey_pick(struct key_set *out, const struct cluster *cluster, const char *names)
{
    if (!names) {
        TRY(survey_live_keys(out, cluster));
        REQUIRE(out->count > 0, HERMES_ERR_NOT_FOUND, "no node that answers has a key%s",
                describe_trouble(cluster, NULL).text);
        return HERMES_OK;
    }

    AUTO_FREE char *copy = strdup(names);
    REQUIRE_MEMORY(copy);
    for (char *rest = copy, *name; (name = list_next(&rest));) {
        struct managed_key *key;
        TRY(survey_require(&key, cluster, name));
        for (size_t i = 0; i < out->count; i++)
            REQUIRE(out->all[i] != key, HERMES_ERR_INVALID, "key %s is named twice", name);
        TRY(key_set_add(out, key));
    }
    REQUIRE(out->count > 0, HERMES_ERR_INVALID, "name a key; 'hermes status' lists them");
    return HERMES_OK;
}

bool key_is_called(const struct managed_key *key, const char *name)
{
    char id[KEY_ID_TEXT_SIZE];

    return strcmp(key->roster->name, name) == 0 || strcmp(key_id_format(&key->id, id), name) == 0;
}

hermes_status survey_find(struct managed_key **out, const struct cluster *cluster, const char *name)
{
    *out = NULL;
    for (size_t i = 0; i < cluster->keys.count; i++) {
        struct managed_key *key = cluster->keys.all[i];
        if (key_is_deleted(key) || !key_is_called(key, name))
            continue;
        REQUIRE(!*out, HERMES_ERR_EXISTS,
                "several keys are named %s; give the id of one instead, as 'hermes status --json' shows it", name);
        *out = key;
    }
    return HERMES_OK;
}

hermes_status survey_require(struct managed_key **out, const struct cluster *cluster, const char *name)
{
    TRY(survey_find(out, cluster, name));
    if (*out)
        return HERMES_OK;
    for (size_t i = 0; i < cluster->keys.count; i++)
        REQUIRE(!key_is_called(cluster->keys.all[i], name), HERMES_ERR_NOT_FOUND, "key %s has been deleted", name);
    return FAIL(HERMES_ERR_NOT_FOUND, "no node that answers has a key named %s%s; 'hermes status' lists the keys", name,
                describe_trouble(cluster, NULL).text);
}
