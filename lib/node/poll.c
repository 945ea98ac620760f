/* The first step of an attempt: bring everybody to the same roster, policy and floor, and see who can take part. */
#include "attempt.h"

enum {
    UPDATES_MAX = 2, /* one update, and one more in case another peer's news arrives meanwhile */
    UNASKED_MAX_MS = 60000,
    AWAITING_THE_SILENT_MAX = 4,
};

static void send_sync(struct node *node, struct slot *slot, const struct member *to, struct bundle bundle)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    sync_request_write(&request, &(struct sync){slot->id, summarize(node, slot), bundle});
    if (request.failure == HERMES_OK)
        call_send(node, slot, to, REQUEST_SYNC, hermes_buffer_bytes(&request));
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
    party_set holders;
    index_set receivers;
};

/* NULL if the peer can receive a share. */
static const char *obstacle(const struct peer *peer, const struct summary *ours)
{
    if (!peer->polled)
        return "no answer";
    if (peer->summary.storage_failing)
        return "cannot write to its disk in time";
    if (stamp_compare(&peer->summary.roster, &ours->roster) != 0 ||
        peer->summary.policy.version != ours->policy.version ||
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
        turnout.holders |= can_deal(peer, ours) && peer->old_bit ? peer->party : 0;
        turnout.receivers |= obstacle(peer, ours) ? 0 : peer->new_bit;
    }
    return turnout;
}

static bool enough(const struct attempt *attempt, struct turnout turnout)
{
    return attempt->old_roster && party_count(turnout.holders) >= attempt->old_roster->threshold &&
           index_count(turnout.receivers) >= attempt->roster->quorum;
}

/* A peer whose latest call failed is awaited only if the others are too few, and then only for a few keys: the rest
 * fail at once, and leave their places to keys that can do without it. */
static bool worth_waiting(struct node *node, struct attempt *attempt, struct turnout turnout)
{
    FOR_EACH_PEER (peer, attempt)
        if (peer->awaited && !peer_silent(node, &peer->member->identity.channel))
            return true;
    if (!attempt_awaits_anybody(attempt) || enough(attempt, turnout))
        return false;
    if (!attempt->awaits_the_silent && node->awaiting_the_silent < AWAITING_THE_SILENT_MAX) {
        attempt->awaits_the_silent = true;
        node->awaiting_the_silent++;
    }
    return attempt->awaits_the_silent;
}

/* At random from those outside the disputes. One that leaves the roster may be leaving for a reason, and goes last. */
static party_set choose_dealers(const struct node *node, struct slot *slot, party_set holders)
{
    unsigned threshold = slot->attempt->old_roster->threshold;

    slot->attempt->excluded = disputes_exclude(&slot->disputes, holders, threshold, node->now.ms);
    holders &= ~slot->attempt->excluded;
    while (party_count(holders) > threshold)
        holders &= ~((party_set)1 << (randombytes_uniform(INDEX_MAX) + (holders & LEAVERS ? INDEX_MAX : 0)));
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
    else if (party_count(turnout.holders) < old_roster->threshold)
        attempt_fail(node, slot, "%u of the %u holders needed can deal", party_count(turnout.holders),
                     old_roster->threshold);
    else if (index_count(turnout.receivers) < roster->quorum)
        attempt_fail(node, slot, "%u of the %u nodes needed can store a new share", index_count(turnout.receivers),
                     roster->quorum);
    else if (propose(node, slot, choose_dealers(node, slot, turnout.holders), turnout.receivers) != HERMES_OK)
        attempt_fail(node, slot, "%s", hermes_error_message());
}

static void conclude(struct node *node, struct slot *slot, struct turnout turnout)
{
    struct attempt *attempt = slot->attempt;
    const struct key_state *state = slot->state;
    bool right_members =
        same_roster(attempt->roster, state->roster) && same_roster(attempt->old_roster, state->floor_roster);

    if (right_members && (!roster_find(state->roster, own_key(node)) || state->seat.lost)) {
        attempt_free(node, slot); /* it only listens */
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
                 party_count(turnout.holders) < attempt->old_roster->threshold)
            peer_in_trouble(peer, "has no current share");
    }
    conclude(node, slot, turnout);
}
