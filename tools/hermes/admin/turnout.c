#include "admin/turnout.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

struct trouble describe_trouble(const struct cluster *cluster, const struct roster *roster)
{
    struct trouble trouble = {""};

    for (size_t i = 0; i < cluster->peers.count; i++) {
        const struct peer *peer = cluster->peers.all[i];
        size_t length = strlen(trouble.text);
        if (peer->trouble[0] && (!roster || roster_find(roster, &peer->member.identity.channel)) &&
            snprintf(trouble.text + length, sizeof trouble.text - 1 - length, "%s%s: %s", length ? "; " : " (",
                     peer->member.name, peer->trouble) < 0)
            break;
    }
    if (trouble.text[0])
        trouble.text[strlen(trouble.text)] = ')';
    return trouble;
}

unsigned count_up(const struct cluster *cluster, const struct roster *roster)
{
    unsigned count = 0;

    for (size_t i = 0; i < roster->count; i++)
        count += peer_is_up(cluster_peer(cluster, &roster->members[i]));
    return count;
}

unsigned count_holders(const struct cluster *cluster, const struct managed_key *key)
{
    unsigned count = 0;

    for (size_t i = 0; key->floor && i < key->floor_roster->count; i++)
        count += key_is_held_by(key, cluster_peer(cluster, &key->floor_roster->members[i]));
    return count;
}

static size_t readers_needed(const struct roster *roster)
{
    return MAX(roster->threshold, roster->count / 2 + 1);
}

static bool under_ballot(const struct cluster *cluster, const struct peer *peer)
{
    return peer && (peer->has_ballot || !cluster->ballots.signer);
}

/* A holder that has lost its disk may have lost a revocation with it, so it counts only if everybody answers. */
static hermes_status require_heard_in(const struct cluster *cluster, const struct managed_key *key,
                                      const struct roster *roster)
{
    const struct summary ours = key_summary(key);
    bool holds_shares = key->floor && stamp_compare(&key->floor->header.roster, &roster->envelope.stamp) == 0;
    unsigned heard = 0;
    unsigned empty = 0;

    for (size_t i = 0; i < roster->count; i++) {
        const struct peer *peer = cluster_peer(cluster, &roster->members[i]);
        const struct summary *theirs = peer_summary(peer, &key->id);
        if (!under_ballot(cluster, peer))
            continue;
        if (theirs)
            heard += stamp_compare(&theirs->roster, &ours.roster) <= 0 && theirs->policy.version <= ours.policy.version;
        else
            empty += peer_is_up(peer);
    }
    if (!holds_shares || heard + empty == roster->count)
        heard += empty;
    REQUIRE(heard >= readers_needed(roster), HERMES_ERR_UNREACHABLE,
            "key %s could be read from only %u of its %zu nodes, and it takes %zu to be sure of the latest changes%s",
            key->roster->name, heard, roster->count, readers_needed(roster), describe_trouble(cluster, roster).text);
    return HERMES_OK;
}

static hermes_status require_heard(const struct cluster *cluster, const struct managed_key *key)
{
    TRY(require_heard_in(cluster, key, key->roster));
    return key->floor && !key_is_settled(key) ? require_heard_in(cluster, key, key->floor_roster) : HERMES_OK;
}

bool turnout_has_read(const struct cluster *cluster, const struct managed_key *key)
{
    return !key_is_orphaned(key, cluster->folder.records.admins) && require_heard(cluster, key) == HERMES_OK;
}

/* Adds the advice to a failure, or with --force makes it a warning. */
static hermes_status unless_forced(const struct cluster *cluster, hermes_status status, const char *advice)
{
    REQUIRE(status == HERMES_OK || cluster->options->force, status, "%s; %s", hermes_error_message(), advice);
    if (status != HERMES_OK)
        cli_warn("%s", hermes_error_message());
    return HERMES_OK;
}

hermes_status turnout_require_heard(const struct cluster *cluster, const struct managed_key *key)
{
    hermes_status status = key_is_deleted(key) ? HERMES_OK : require_heard(cluster, key);

    return unless_forced(cluster, status, "bring nodes back, or if they are gone for good, give --force");
}

hermes_status turnout_require_read(const struct cluster *cluster, const struct managed_key *key)
{
    REQUIRE(!key_is_orphaned(key, cluster->folder.records.admins), HERMES_ERR_STALE,
            "key %s is still signed by an admin who was removed; run 'hermes admin remove' for that admin again",
            key->roster->name);
    return turnout_require_heard(cluster, key);
}

static hermes_status require_stored_in(const struct cluster *cluster, const struct managed_key *key,
                                       const struct roster *roster, enum reach reach)
{
    const struct summary ours = key_summary(key);
    const struct stamp *admins = &cluster->folder.records.admins->envelope.stamp;
    const size_t needs[] = {
        [REACH_BLOCKING] = roster->count - roster->threshold + 1,
        [REACH_SERVING] = roster->threshold,
        [REACH_ALL] = roster->count,
    };
    size_t stored = 0;
    size_t decided = 0;

    for (size_t i = 0; i < roster->count; i++) {
        const struct peer *peer = cluster_peer(cluster, &roster->members[i]);
        const struct summary *theirs = peer_summary(peer, &key->id);
        bool has_all = theirs && stamp_compare(&peer->admins, admins) == 0 &&
                       stamp_compare(&theirs->roster, &ours.roster) == 0 &&
                       stamp_compare(&theirs->policy, &ours.policy) == 0;
        stored += has_all;
        decided += has_all && under_ballot(cluster, peer);
    }
    REQUIRE(stored >= needs[reach], HERMES_ERR_UNREACHABLE,
            "only %zu of the %zu nodes of key %s have stored the change, and it takes %zu%s; run the command again "
            "once they answer",
            stored, roster->count, key->roster->name, needs[reach], describe_trouble(cluster, roster).text);
    REQUIRE(decided + readers_needed(roster) > roster->count || cluster->options->force, HERMES_ERR_UNREACHABLE,
            "only %zu of the %zu nodes of key %s have confirmed the change, so a later one could undo it%s; run the "
            "command again once they answer",
            decided, roster->count, key->roster->name, describe_trouble(cluster, roster).text);
    return HERMES_OK;
}

hermes_status turnout_require_stored(const struct cluster *cluster, const struct managed_key *key, enum reach reach)
{
    if (key_is_deleted(key))
        return HERMES_OK;
    TRY(require_stored_in(cluster, key, key->roster, reach));
    if (key->floor && !key_is_settled(key) && reach != REACH_ALL)
        TRY(require_stored_in(cluster, key, key->floor_roster, reach));
    return HERMES_OK;
}

hermes_status turnout_require_majority_if_keyless(const struct cluster *cluster)
{
    const struct records *records = &cluster->folder.records;
    size_t nodes = 0;
    size_t current = 0;

    for (size_t i = 0; i < cluster->keys.count; i++)
        if (!key_is_deleted(cluster->keys.all[i]))
            return HERMES_OK;
    for (size_t i = 0; i < records->node_count; i++) {
        const struct peer *peer = cluster_peer(cluster, &records->nodes[i].member);
        nodes += !records->nodes[i].former;
        current += !records->nodes[i].former && under_ballot(cluster, peer) &&
                   stamp_compare(&peer->admins, &records->admins->envelope.stamp) == 0;
    }
    REQUIRE(nodes == 0 || 2 * current > nodes || cluster->options->force, HERMES_ERR_UNREACHABLE,
            "the admin list takes most of the %zu nodes, and only %zu have it%s; bring nodes back, or if they are gone "
            "for good, give --force",
            nodes, current, describe_trouble(cluster, NULL).text);
    return HERMES_OK;
}

/* Saving the folder drops the records of former nodes, but they stay among the peers. */
static bool is_former(const struct cluster *cluster, const struct channel_key *identity)
{
    const struct recorded_node *node = records_node_with(&cluster->folder.records, identity);

    for (size_t i = 0; !node && i < cluster->keys.count; i++)
        if (cluster->keys.all[i]->roster && roster_find(cluster->keys.all[i]->roster, identity))
            return false;
    return !node || node->former;
}

static bool may_hide_a_key(const struct cluster *cluster, const struct peer *peer)
{
    if (is_former(cluster, &peer->member.identity.channel))
        return false;
    for (size_t i = 0; i < peer->key_count; i++)
        if (!peer->keys[i].deleted && !cluster_key(cluster, &peer->keys[i].key_id))
            return true;
    return !peer->listed;
}

bool turnout_knows_all_keys(const struct cluster *cluster)
{
    size_t unknown = 0;

    for (size_t i = 0; i < cluster->peers.count; i++)
        unknown += may_hide_a_key(cluster, cluster->peers.all[i]);
    return unknown < 2;
}

hermes_status turnout_require_all_keys(const struct cluster *cluster)
{
    if (turnout_knows_all_keys(cluster))
        return HERMES_OK;

    hermes_status status =
        FAIL(HERMES_ERR_UNREACHABLE, "a key may have been missed, since the keys of several nodes could not be read%s",
             describe_trouble(cluster, NULL).text);
    return unless_forced(
        cluster, status,
        "run the command again once they answer, or if they are gone for good, see 'hermes node remove'");
}

bool key_is_below_threshold(const struct cluster *cluster, const struct managed_key *key)
{
    return !key->floor || count_holders(cluster, key) < key->floor_roster->threshold;
}
