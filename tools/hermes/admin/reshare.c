#include "admin/reshare.h"

#include <stdio.h>

#include <hermes/clock.h>

#include "admin/draft.h"
#include "admin/inquiry.h"
#include "admin/sync.h"
#include "admin/turnout.h"

/* A node without its seat answers, but will take no share however long one waits. `candidates` includes it. */
static hermes_status require_seats(const struct cluster *cluster, const struct managed_key *key,
                                   const struct roster *next, size_t candidates)
{
    const char *unseated = NULL;

    for (size_t i = 0; i < next->count; i++) {
        if (peer_has_lost_seat(cluster_peer(cluster, &next->members[i]), key)) {
            unseated = next->members[i].name;
            candidates--;
        }
    }
    REQUIRE(!unseated || candidates >= next->quorum, HERMES_ERR_DENIED,
            "%u nodes must store the new shares of key %s, and only %zu can, as node %s has lost its seat; 'hermes "
            "status' says how to bring it back",
            next->quorum, key->roster->name, candidates, unseated);
    return HERMES_OK;
}

hermes_status reshare_check(struct cluster *cluster, const struct managed_key *key, const struct roster *next)
{
    const char *name = key->roster->name;
    unsigned holders = count_holders(cluster, key);

    REQUIRE(key->floor, HERMES_ERR_NOT_FOUND,
            "no node that answers has a share of key %s%s; if its split was interrupted, run that again", name,
            describe_trouble(cluster, key->roster).text);
    REQUIRE(holders >= key->floor_roster->threshold, HERMES_ERR_UNREACHABLE,
            "resharing %skey %s takes %u of its shares, and the nodes that answer hold %u%s; " ADVICE_BELOW_THRESHOLD,
            next->params.mode == SHARING_ADDITIVE ? "additive " : "", name, key->floor_roster->threshold, holders,
            describe_trouble(cluster, key->floor_roster).text);

    for (size_t i = 0; i < next->count; i++) {
        const struct member *member = &next->members[i];
        const struct peer *peer = cluster_peer(cluster, member);
        REQUIRE(peer_is_up(peer) || key_has_member(key, &member->identity.channel), HERMES_ERR_UNREACHABLE,
                "node %s cannot join key %s, as it does not answer (%s); start it, or leave it out", member->name, name,
                peer ? peer->trouble : "it is not recorded");
    }
    REQUIRE(count_up(cluster, next) >= next->quorum, HERMES_ERR_UNREACHABLE,
            "%u nodes must store the new shares of key %s, and only %u of them answer%s; bring nodes back, or remove "
            "or replace those first",
            next->quorum, name, count_up(cluster, next), describe_trouble(cluster, next).text);
    TRY(require_type_known(cluster, next));
    return require_seats(cluster, key, next, count_up(cluster, next));
}

static bool is_usable(const struct cluster *cluster, const struct managed_key *key)
{
    unsigned holders = 0;

    /* By version, since a short refresh period can move the floor on between two answers. */
    for (size_t i = 0; key_is_settled(key) && i < key->roster->count; i++) {
        const struct summary *summary = peer_summary(cluster_peer(cluster, &key->roster->members[i]), &key->id);
        holders += summary && summary->holds_share && summary->floor.roster_version == key->floor->id.roster_version;
    }
    return key_is_settled(key) && holders >= key->roster->threshold;
}

static bool can_catch_up(const struct peer *peer, const struct managed_key *key)
{
    const struct summary *summary = peer_summary(peer, &key->id);

    return peer_is_up(peer) && !(summary && summary->storage_failing) && !peer_has_lost_seat(peer, key) &&
           !(peer->outdated && key->floor->id.verifiable);
}

static bool is_finished(const struct cluster *cluster, const struct managed_key *key)
{
    const struct records *records = &cluster->folder.records;

    if (!is_usable(cluster, key))
        return false;
    for (size_t i = 0; i < key->roster->count; i++) {
        const struct peer *peer = cluster_peer(cluster, &key->roster->members[i]);
        const struct summary *summary = peer_summary(peer, &key->id);
        if (can_catch_up(peer, key) &&
            !(summary && summary->holds_share && summary->floor.roster_version == key->floor->id.roster_version))
            return false;
    }
    for (size_t i = 0; i < records->leftover_count; i++)
        if (key_id_equal(&records->leftovers[i].key_id, &key->id) &&
            records->leftovers[i].roster_version == key->floor->id.roster_version &&
            peer_is_up(peers_find(&cluster->peers, &records->leftovers[i].node)))
            return false;
    return true;
}

/* A node may learn only from this command that it has lost its seat. */
static hermes_status require_hope(const struct cluster *cluster, const struct managed_key *key)
{
    return key_is_settled(key) ? HERMES_OK : require_seats(cluster, key, key->roster, key->roster->count);
}

static hermes_status explain_delay(const struct cluster *cluster, const struct managed_key *key)
{
    const char *reason = "";

    for (size_t i = 0; i < key->roster->count && !*reason; i++) {
        const struct summary *summary = peer_summary(cluster_peer(cluster, &key->roster->members[i]), &key->id);
        reason = summary ? summary->pause_reason : "";
    }
    return FAIL(HERMES_ERR_TIMEOUT,
                "the nodes have not finished resharing key %s%s%s%s; they go on trying, and 'hermes status' shows how "
                "far they are",
                key->roster->name, *reason ? ": " : "", reason, describe_trouble(cluster, NULL).text);
}

static hermes_status require_decided(const struct cluster *cluster, const struct managed_key *key)
{
    return turnout_require_stored(cluster, key, REACH_DECIDING);
}

static hermes_status require_usable(const struct cluster *cluster, const struct managed_key *key)
{
    return is_usable(cluster, key) ? HERMES_OK : explain_delay(cluster, key);
}

static void drop_failing(struct key_set *keys, struct failures *failures, const struct cluster *cluster,
                         hermes_status (*require)(const struct cluster *, const struct managed_key *))
{
    size_t kept = 0;

    for (size_t i = 0; i < keys->count; i++)
        if (key_passes(failures, keys->all[i], require(cluster, keys->all[i])))
            keys->all[kept++] = keys->all[i];
    keys->count = kept;
}

static hermes_status move_finished(struct key_set *finished, struct key_set *waiting, const struct cluster *cluster)
{
    size_t kept = 0;

    for (size_t i = 0; i < waiting->count; i++) {
        if (is_finished(cluster, waiting->all[i]))
            TRY(key_set_add(finished, waiting->all[i]));
        else
            waiting->all[kept++] = waiting->all[i];
    }
    waiting->count = kept;
    return HERMES_OK;
}

static hermes_status warn_of_laggards(const struct key_set *keys)
{
    CLEANUP(like_lines_clear) struct like_lines warnings = {0};

    for (size_t i = 0; i < keys->count; i++)
        TRY(like_lines_say(&warnings, keys->all[i]->roster->name,
                           "has its new shares, but not every node has caught up; see 'hermes status'"));
    like_lines_warn(&warnings);
    return HERMES_OK;
}

/* Adds to `done` the keys that get their new shares, and notes the others. */
static hermes_status await_each(struct key_set *done, struct cluster *cluster, const struct key_set *keys,
                                struct failures *failures)
{
    AUTO_KEY_SET struct key_set waiting = {0};
    uint64_t deadline = hermes_now_ms() + cluster->options->wait_ms;

    for (size_t i = 0; i < keys->count; i++)
        TRY(key_set_add(&waiting, keys->all[i]));
    while (waiting.count > 0 && hermes_now_ms() < deadline) {
        size_t before = waiting.count;
        peers_revive(&cluster->peers);
        TRY(sync_deliver(cluster, &waiting));
        TRY(inquire(&cluster->peers));
        TRY(move_finished(done, &waiting, cluster));
        drop_failing(&waiting, failures, cluster, require_hope);
        if (waiting.count < before)
            deadline = hermes_now_ms() + cluster->options->wait_ms;
        if (keys->count > 1)
            cli_progress("Resharing", keys->count - waiting.count, keys->count);
        if (waiting.count > 0)
            sync_pause();
    }

    drop_failing(&waiting, failures, cluster, require_usable);
    TRY(warn_of_laggards(&waiting));
    for (size_t i = 0; i < waiting.count; i++)
        TRY(key_set_add(done, waiting.all[i]));
    for (size_t i = 0; i < done->count; i++)
        TRY(records_learn(&cluster->folder.records, done->all[i]->roster));
    return HERMES_OK;
}

hermes_status reshare_commit(struct cluster *cluster, const struct key_set *keys)
{
    TRY(sync_commit(cluster, keys));
    for (size_t i = 0; i < keys->count; i++)
        TRY(require_decided(cluster, keys->all[i]));
    return HERMES_OK;
}

hermes_status reshare_await(struct cluster *cluster, const struct key_set *keys)
{
    AUTO_KEY_SET struct key_set done = {0};
    FAILURES(failures);

    TRY(await_each(&done, cluster, keys, &failures));
    return failures_conclude(&failures, keys->count, "there are no new shares yet for");
}

hermes_status reshare_each(struct cluster *cluster, struct key_set *keys, struct failures *failures)
{
    AUTO_KEY_SET struct key_set done = {0};

    TRY(sync_commit(cluster, keys));
    drop_failing(keys, failures, cluster, require_decided);
    TRY(await_each(&done, cluster, keys, failures));
    key_set_clear(keys);
    *keys = (struct key_set){done.count, TAKE(done.all)};
    key_set_sort_by_name(keys);
    return HERMES_OK;
}

static bool has_leftover_of(const struct records *records, const struct recorded_node *node, const struct key_set *keys)
{
    for (size_t i = 0; i < records->leftover_count; i++) {
        const struct leftover *leftover = &records->leftovers[i];
        for (size_t k = 0; k < keys->count && channel_key_equal(&leftover->node, &node->member.identity.channel); k++)
            if (key_id_equal(&leftover->key_id, &keys->all[k]->id))
                return true;
    }
    return false;
}

void warn_of_leftovers(const struct cluster *cluster, const struct key_set *keys)
{
    const struct records *records = &cluster->folder.records;

    for (size_t i = 0; i < records->node_count; i++) {
        const struct member *node = &records->nodes[i].member;
        if (has_leftover_of(records, &records->nodes[i], keys))
            cli_warn("%s at %s has not confirmed that it erased its old share; start it again, or destroy its disk and "
                     "run 'hermes node forget %s'",
                     node->name, node->addresses, node->name);
    }
}

static void warn_of_lost_seats(const struct cluster *cluster, const struct key_set *keys)
{
    for (size_t i = 0; i < cluster->peers.count; i++) {
        const struct peer *peer = cluster->peers.all[i];
        if (count_lost_seats(peer, keys) > 0)
            cli_warn("node %s has lost its seat, and got no share; 'hermes status' says how to bring it back",
                     peer->member.name);
    }
}

hermes_status reshare_report(const struct cluster *cluster, const struct key_set *keys)
{
    CLEANUP(like_lines_clear) struct like_lines warnings = {0};

    for (size_t i = 0; i < keys->count; i++) {
        const struct roster *roster = keys->all[i]->roster;
        AUTO_BUFFER struct hermes_buffer text = {0};

        roster_describe(&text, roster);
        TRY(hermes_buffer_status(&text));
        printf("Key %s: %s.\n", roster->name, (const char *)text.data);
        if (roster->params.mode == SHARING_THRESHOLD && roster->threshold == roster->count)
            TRY(like_lines_say(&warnings, roster->name, "has no spare node: if one loses its disk, the key is lost"));
    }
    like_lines_warn(&warnings);
    warn_of_lost_seats(cluster, keys);
    warn_of_leftovers(cluster, keys);
    return HERMES_OK;
}
