/* The first step of an attempt: bring everybody to the same roster, policy and floor, and see who can take part. */
#include <sodium.h>

#include "attempt.h"

enum {
    UPDATES_MAX = 2, /* one update, and one more in case another peer's news arrives meanwhile */
    UNASKED_MAX_MS = 60000,
};

static void send_sync(struct node *node, struct slot *slot, const struct member *to, struct bundle bundle)
{
    struct hermes_buffer request = {0};

    sync_request_write(&request, &(struct sync){slot->id, summarize(node, slot), bundle});
    call_send(node, slot, to, REQUEST_SYNC, &request);
}

static void poll_peer(struct node *node, struct slot *slot, struct peer *peer, struct bundle bundle)
{
    send_sync(node, slot, peer->member, bundle);
    peer->awaited = true;
}

void poll_if_long_unasked(struct node *node, struct slot *slot)
{
    const struct roster *roster = slot->state->roster;

    if (node->now.ms < slot->polled_at + UNASKED_MAX_MS)
        return;
    slot->polled_at = node->now.ms;
    for (size_t i = 0; i < roster->count; i++)
        send_sync(node, slot, &roster->members[i], (struct bundle){0});
}

void attempt_start(struct node *node, struct slot *slot)
{
    if (attempt_new(node, slot) != HERMES_OK) {
        schedule_after_failure(node, slot);
        return;
    }
    attempt_begin_step(node, slot, REQUEST_SYNC);
    slot->polled_at = node->now.ms;
    report(node, slot, NODE_POLLING, "polling %zu nodes", slot->attempt->count);
    FOR_EACH_PEER (peer, slot->attempt)
        poll_peer(node, slot, peer, (struct bundle){0});
}

void attempt_on_summary(struct node *node, struct slot *slot, const struct channel_key *peer_key,
                        const struct summary *summary)
{
    struct peer *peer = attempt_peer(slot->attempt, peer_key);

    if (!peer || slot->attempt->step != REQUEST_SYNC)
        return;
    peer->awaited = false;
    peer->polled = true;
    peer->summary = *summary;
    poll_advance(node, slot);
}

static void update_laggards(struct node *node, struct slot *slot)
{
    FOR_EACH_PEER (peer, slot->attempt) {
        if (channel_key_equal(&peer->member->identity.channel, own_key(node)))
            peer->summary = summarize(node, slot);
        if (!peer->polled || peer->awaited || peer->updates_sent >= UPDATES_MAX || slot->attempt->poll_overdue)
            continue;

        struct bundle bundle = bundle_beyond(node, slot, &peer->summary);
        if (!key_state_member(slot->state, &peer->member->identity.channel))
            bundle.policy = (struct hermes_bytes){0};
        if (!bundle_empty(&bundle)) {
            peer->updates_sent++;
            poll_peer(node, slot, peer, bundle);
        }
    }
}

struct turnout {
    index_set holders;   /* in the old roster */
    index_set receivers; /* in the new one */
};

/* NULL if the peer can receive a share. */
static const char *obstacle(const struct peer *peer, const struct summary *ours)
{
    if (!peer->polled)
        return "no answer";
    if (peer->summary.storage_failing)
        return "cannot write to its disk";
    if (stamp_compare(&peer->summary.roster, &ours->roster) != 0 ||
        stamp_compare(&peer->summary.policy, &ours->policy) != 0 ||
        sharing_id_compare(&peer->summary.floor, &ours->floor) != 0)
        return "has another roster, policy or epoch";
    return NULL;
}

static bool can_deal(const struct peer *peer, const struct summary *ours)
{
    return peer->polled && peer->summary.holds_share && stamp_compare(&peer->summary.roster, &ours->roster) == 0 &&
           sharing_id_compare(&peer->summary.floor, &ours->floor) == 0;
}

static struct turnout count_turnout(struct attempt *attempt, const struct summary *ours)
{
    struct turnout turnout = {0};

    FOR_EACH_PEER (peer, attempt) {
        if (peer->awaited)
            continue;
        turnout.holders |= can_deal(peer, ours) ? peer->old_bit : 0;
        turnout.receivers |= obstacle(peer, ours) ? 0 : peer->new_bit;
    }
    return turnout;
}

static bool enough(const struct attempt *attempt, struct turnout turnout)
{
    return attempt->old_roster && index_count(turnout.holders) >= attempt->old_roster->threshold &&
           index_count(turnout.receivers) >= attempt->roster->quorum;
}

/* A peer whose latest call failed is awaited only if the others are too few. */
static bool worth_waiting(const struct node *node, struct attempt *attempt, struct turnout turnout)
{
    FOR_EACH_PEER (peer, attempt)
        if (peer->awaited && (!peer_silent(node, &peer->member->identity.channel) || !enough(attempt, turnout)))
            return true;
    return false;
}

/* At random, since a failed test does not show which dealer was wrong. */
static index_set choose_dealers(index_set holders, unsigned threshold)
{
    while (index_count(holders) > threshold)
        holders &= ~index_bit(1 + randombytes_uniform(INDEX_MAX));
    return holders;
}

static bool same_roster(const struct roster *a, const struct roster *b)
{
    return a && b ? stamp_compare(&a->envelope.stamp, &b->envelope.stamp) == 0 : a == b;
}

static void refresh_or_fail(struct node *node, struct slot *slot, struct turnout turnout)
{
    const struct roster *old_roster = slot->attempt->old_roster;
    const struct roster *roster = slot->attempt->roster;

    if (!old_roster || !key_params_equal(&old_roster->params, &roster->params))
        attempt_fail(node, slot, "the split has not finished; run it again");
    else if (admins_vouch(node->admins, &slot->state->roster->envelope) != HERMES_OK)
        attempt_fail(node, slot, "a removed admin signed the roster; run 'hermes admin remove' again");
    else if (index_count(turnout.holders) < old_roster->threshold)
        attempt_fail(node, slot, "%u of the %u holders needed can deal", index_count(turnout.holders),
                     old_roster->threshold);
    else if (index_count(turnout.receivers) < roster->quorum)
        attempt_fail(node, slot, "%u of the %u nodes needed can store a new share", index_count(turnout.receivers),
                     roster->quorum);
    else
        propose(node, slot, choose_dealers(turnout.holders, old_roster->threshold), turnout.receivers);
}

static void conclude(struct node *node, struct slot *slot, struct turnout turnout)
{
    struct attempt *attempt = slot->attempt;
    const struct key_state *state = slot->state;
    bool right_members =
        same_roster(attempt->roster, state->roster) && same_roster(attempt->old_roster, state->floor_roster);

    if (right_members && !roster_find(state->roster, own_key(node))) {
        attempt_free(node, slot); /* a former member only listens */
        schedule_after_failure(node, slot);
    } else if (right_members && refresh_needed(node, slot)) {
        refresh_or_fail(node, slot, turnout);
    } else {
        attempt_free(node, slot);
        schedule_next(node, slot);
    }
}

void poll_advance(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;

    update_laggards(node, slot);

    struct summary ours = summarize(node, slot);
    struct turnout turnout = count_turnout(attempt, &ours);
    if (worth_waiting(node, attempt, turnout))
        return;
    FOR_EACH_PEER (peer, attempt) {
        const char *trouble = obstacle(peer, &ours);
        if (trouble)
            peer_in_trouble(peer, trouble);
        else if (peer->old_bit && !peer->summary.holds_share &&
                 index_count(turnout.holders) < attempt->old_roster->threshold)
            peer_in_trouble(peer, "has no current share");
    }
    conclude(node, slot, turnout);
}
