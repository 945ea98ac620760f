#include "report/snapshot.h"

#include <string.h>

#include <hermes/clock.h>

#include "process.h"

static struct key_snapshot snapshot_key(const struct key_health *health, uint64_t unix_time)
{
    const struct key_state *state = health->state;
    const struct roster *in_force = state->floor_roster ? state->floor_roster : state->roster;
    uint64_t born = state->floor ? state->floor->header.unix_time : unix_time;
    bool held = key_state_active(state) != NULL;

    return (struct key_snapshot){
        .roster = roster_keep(state->roster),
        .policy = state->policy ? policy_keep(state->policy) : NULL,
        .findings = health->findings,
        .figures[FIGURE_THRESHOLD] = in_force->threshold,
        .figures[FIGURE_MEMBERS] = (double)in_force->count,
        .figures[FIGURE_HOLDERS] = health->holders,
        .figures[FIGURE_SPARE] = (double)health->holders - in_force->threshold,
        .figures[FIGURE_HELD] = held,
        .figures[FIGURE_EPOCH] = (double)key_state_floor(state).epoch,
        .figures[FIGURE_EPOCH_AGE] = born < unix_time ? (double)(unix_time - born) : 0,
        .figures[FIGURE_EPOCH_DATE] = state->floor ? (double)born : 0,
        .figures[FIGURE_ROSTER_VERSION] = (double)state->roster->envelope.stamp.version,
        .figures[FIGURE_PERIOD] = state->roster->refresh_ms / 1000.0,
        .figures[FIGURE_PAUSED] = health->paused,
        .figures[FIGURE_COMMITS] = (double)health->commits,
        .figures[FIGURE_FAILED_REFRESHES] = (double)health->failed_refreshes,
        .figures[FIGURE_UNERASED] = health->unerased,
        .figures[FIGURE_PENDING] = (double)(state->record_count - held),
        .figures[FIGURE_STORAGE_FAILING] = health->storage_failing,
    };
}

struct snapshot *snapshot_take(const struct node *node, const struct channel_key *self)
{
    size_t total = node_key_count(node);
    struct snapshot *snapshot = or_exit(calloc(1, sizeof *snapshot + total * sizeof *snapshot->keys));
    uint64_t unix_time = hermes_unix_time();

    snapshot->deletions = (struct roster **)or_exit(calloc(total + 1, sizeof(struct roster *)));
    for (size_t i = 0; i < total; i++) {
        struct key_health health = node_key_health(node, i);
        const struct member *member = key_state_member(health.state, self);
        snapshot->storage_slow |= health.storage_slow;
        if (health.state->roster->count == 0) {
            snapshot->deletions[snapshot->deletion_count++] = roster_keep(health.state->roster);
            continue;
        }
        if (!member)
            continue;

        struct key_snapshot *key = &snapshot->keys[snapshot->count++];
        *key = snapshot_key(&health, unix_time);
        memcpy(key->own_name, member->name, sizeof key->own_name);
    }
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->deletion_count; i++)
        roster_release(snapshot->deletions[i]);
    free((void *)snapshot->deletions);
    for (size_t i = 0; i < snapshot->count; i++) {
        roster_release(snapshot->keys[i].roster);
        policy_release(snapshot->keys[i].policy);
    }
    free(snapshot);
}
