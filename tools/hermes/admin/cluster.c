#include "admin/cluster.h"

#include <poll.h>
#include <sodium.h>

#include <hermes/array.h>

#include "admin/ballots.h"

enum {
    TRIES_MAX = 8,
    FIRST_BACKOFF_MS = 100
};

hermes_status key_set_add(struct key_set *set, struct managed_key *key)
{
    struct managed_key **slot = ARRAY_APPEND(set->all, set->count);

    REQUIRE_MEMORY(slot);
    *slot = key;
    return HERMES_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct managed_key *const *)a)->roster->name, (*(struct managed_key *const *)b)->roster->name);
}

void key_set_sort_by_name(struct key_set *set)
{
    if (set->count > 0)
        qsort((void *)set->all, set->count, sizeof(struct managed_key *), compare_names);
}

void key_set_clear(struct key_set *set)
{
    free(set->all);
    *set = (struct key_set){0};
}

static struct secret_identity *unlocked_admin;

static hermes_status unlock(struct cluster *cluster, const struct vault *vault)
{
    if (!unlocked_admin || vault->kind != VAULT_ADMIN)
        return vault_unlock(&cluster->identity, vault, &cluster->passphrase);
    REQUIRE(channel_key_equal(&vault->identity.channel, &unlocked_admin->public.channel), HERMES_ERR_VERIFY,
            "the admin key in %s has been replaced meanwhile", cluster->folder.path);
    REQUIRE_MEMORY(cluster->identity = hermes_secret_alloc(sizeof *cluster->identity));
    *cluster->identity = *unlocked_admin;
    return HERMES_OK;
}

hermes_status cluster_stay_unlocked(const struct options *options)
{
    CLUSTER(cluster);

    TRY(cluster_open(&cluster, options, ACCESS_ADMIN));
    cluster_lock_again();
    unlocked_admin = TAKE(cluster.identity);
    return HERMES_OK;
}

void cluster_lock_again(void)
{
    hermes_secret_free(TAKE(unlocked_admin));
}

hermes_status cluster_open(struct cluster *cluster, const struct options *options, enum access access)
{
    AUTO_SECRET struct vault *vault = NULL;

    cluster->options = options;
    cluster->passphrase = (struct passphrase){options->passphrase_file, "--passphrase-file", "the admin key"};
    cluster->trust = (struct trust){&cluster->folder.records, &cluster->peers, access == ACCESS_READ};

    TRY(folder_locate(&cluster->folder, options->home));
    if (access != ACCESS_READ)
        TRY(folder_lock(&cluster->folder));
    TRY(folder_load(&cluster->folder));
    TRY(folder_read_vault(&vault, &cluster->folder, access == ACCESS_ADMIN ? VAULT_ADMIN : VAULT_MONITOR, NULL));
    REQUIRE(access != ACCESS_ADMIN || vault->passes || !options->passphrase_file, HERMES_ERR_VERIFY,
            "the admin key in %s has no passphrase. If it should have one, somebody has replaced the folder; if not, "
            "leave out --passphrase-file",
            cluster->folder.path);
    TRY(unlock(cluster, vault));
    return peers_start(&cluster->peers, cluster->identity, options->timeout_ms);
}

static void forget_survey(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->keys.count; i++)
        key_free(cluster->keys.all[i]);
    key_set_clear(&cluster->keys);
    peers_clear(&cluster->peers);
    ballots_begin(cluster, NULL);
}

void cluster_close(struct cluster *cluster)
{
    forget_survey(cluster);
    hermes_secret_free(cluster->identity);
    passphrase_clear(&cluster->passphrase);
    folder_close(&cluster->folder);
}

const struct admin *cluster_self(const struct cluster *cluster)
{
    return admins_find(cluster->folder.records.admins, &cluster->identity->public.channel);
}

struct peer *cluster_peer(const struct cluster *cluster, const struct member *member)
{
    return peers_find(&cluster->peers, &member->identity.channel);
}

static int compare_to_key(const void *id, const void *key)
{
    return memcmp(id, &(*(struct managed_key *const *)key)->id, sizeof(struct key_id));
}

struct managed_key *cluster_key(const struct cluster *cluster, const struct key_id *id)
{
    const struct key_set *keys = &cluster->keys;
    struct managed_key **found =
        keys->count ? bsearch(id, keys->all, keys->count, sizeof(struct managed_key *), compare_to_key) : NULL;

    return found ? *found : NULL;
}

hermes_status cluster_add_key(struct managed_key **out, struct cluster *cluster, const struct key_id *id)
{
    struct key_set *keys = &cluster->keys;

    if ((*out = cluster_key(cluster, id)))
        return HERMES_OK;

    AUTO_FREE struct managed_key *key = calloc(1, sizeof *key);
    REQUIRE_MEMORY(key);
    key->id = *id;
    TRY(key_set_add(keys, key));

    size_t position = keys->count - 1;
    for (; position > 0 && compare_to_key(id, &keys->all[position - 1]) < 0; position--)
        keys->all[position] = keys->all[position - 1];
    *out = keys->all[position] = TAKE(key);
    return HERMES_OK;
}

/* A change that no node took must not come back later from the copy, unless it is a forced deletion. */
static bool needs_copy(const struct cluster *cluster, const struct managed_key *key)
{
    const struct summary ours = key_summary(key);

    if (stamp_compare(&ours.roster, &key->copied_roster) == 0 && stamp_compare(&ours.policy, &key->copied_policy) == 0)
        return false;
    if (key->written_off)
        return true;
    for (size_t i = 0; i < cluster->peers.count; i++) {
        const struct summary *theirs = peer_summary(cluster->peers.all[i], &key->id);
        if (theirs && stamp_compare(&theirs->roster, &ours.roster) == 0 &&
            (key_is_deleted(key) || theirs->policy.version == ours.policy.version))
            return true;
    }
    return false;
}

hermes_status cluster_save(struct cluster *cluster)
{
    records_prune(&cluster->folder.records);
    TRY(folder_save(&cluster->folder));
    for (size_t i = 0; i < cluster->keys.count; i++) {
        struct managed_key *key = cluster->keys.all[i];
        if (!key->roster || !needs_copy(cluster, key))
            continue;

        struct bundle copy = {.roster = key->roster->envelope.encoded};
        if (key->policy)
            copy.policy = key->policy->envelope.encoded;
        TRY(folder_write_copy(&cluster->folder, &key->id, &copy));
        key->copied_roster = key_summary(key).roster;
        key->copied_policy = key_summary(key).policy;
    }
    return HERMES_OK;
}

static hermes_status conclude(struct cluster *cluster, hermes_status outcome)
{
    if (outcome == HERMES_OK)
        return cluster_save(cluster);

    AUTO_FREE char *message = strdup(hermes_error_message());
    REQUIRE_MEMORY(message);
    if (cluster_save(cluster) != HERMES_OK)
        cli_warn("%s", hermes_error_message());
    return FAIL(outcome, "%s", message);
}

static hermes_status run_until_decided(struct cluster *cluster, enum access access, command_fn *command,
                                       const void *request)
{
    for (unsigned tries = 1;; tries++) {
        ballots_begin(cluster, access == ACCESS_ADMIN ? cluster->identity : NULL);
        hermes_status status = conclude(cluster, command(cluster, request));
        if (status == HERMES_OK || !cluster->ballots.lost || tries == TRIES_MAX)
            return status;
        cli_note("Another admin is making a change; starting again.");
        forget_survey(cluster);
        poll(NULL, 0, (int)randombytes_uniform(FIRST_BACKOFF_MS << tries));
        TRY(peers_start(&cluster->peers, cluster->identity, cluster->options->timeout_ms));
    }
}

int cluster_run(const struct options *options, enum access access, command_fn *command, const void *request)
{
    CLUSTER(cluster);
    hermes_status status = cluster_open(&cluster, options, access);

    return cli_finish(status == HERMES_OK ? run_until_decided(&cluster, access, command, request) : status);
}

hermes_status cluster_sign_roster(struct cluster *cluster, struct managed_key *key, const struct roster *draft)
{
    struct records *records = &cluster->folder.records;
    AUTO(roster_release) struct roster *roster = NULL;
    struct roster numbered = *draft;

    TRY(ballot_version(&numbered.envelope.stamp.version, cluster, key_summary(key).roster.version));
    TRY(roster_sign(&roster, &numbered, &records->root, cluster->identity));
    TRY(records_note_departures(records, key->roster, roster));
    TRY(records_note_departures(records, key->floor_roster, roster));
    key_set_roster(key, roster);
    return HERMES_OK;
}
