#include "attempt.h"

#include <stdarg.h>
#include <stdio.h>

struct peer *attempt_peer(struct attempt *attempt, const struct channel_key *key)
{
    FOR_EACH_PEER (peer, attempt)
        if (channel_key_equal(&peer->member->identity.channel, key))
            return peer;
    return NULL;
}

static struct peer *add_peer(struct attempt *attempt, const struct member *member)
{
    struct peer *peer = attempt_peer(attempt, &member->identity.channel);

    if (!peer) {
        peer = &attempt->peers[attempt->count++];
        peer->member = member;
    }
    return peer;
}

hermes_status attempt_new(struct node *node, struct slot *slot)
{
    struct roster *roster = slot->state->roster;
    struct roster *old_roster = slot->state->floor_roster;
    size_t old_count = old_roster ? old_roster->count : 0;
    struct attempt *attempt = calloc(1, sizeof *attempt + (roster->count + old_count) * sizeof(struct peer));

    REQUIRE_MEMORY(attempt);
    attempt->serial = ++node->attempts_started;
    attempt->roster = roster_keep(roster);
    attempt->old_roster = roster_keep(old_roster);

    /* The new roster goes first, so that its addresses are the ones dialled. */
    for (size_t i = 0; i < roster->count; i++)
        add_peer(attempt, &roster->members[i])->new_bit = index_bit(roster->members[i].index);
    for (size_t i = 0; i < old_count; i++)
        add_peer(attempt, &old_roster->members[i])->old_bit = index_bit(old_roster->members[i].index);
    FOR_EACH_PEER (peer, attempt)
        peer->party = party_of(slot->state, peer->member);
    attempt->is_retry = slot->setbacks > 0;
    slot->attempt = attempt;
    node->attempts_running++;
    node->retries_running += attempt->is_retry;
    return HERMES_OK;
}

void attempt_free(struct node *node, struct slot *slot)
{
    struct attempt *attempt = TAKE(slot->attempt);

    if (!attempt)
        return;
    FOR_EACH_PEER (peer, attempt) {
        hermes_buffer_free(&peer->dealing);
        hermes_buffer_free(&peer->proof);
    }
    hermes_buffer_free(&attempt->commitments);
    scheme_release(attempt->scheme);
    roster_release(attempt->roster);
    roster_release(attempt->old_roster);
    node->attempts_running--;
    node->retries_running -= attempt->is_retry;
    node->awaiting_the_silent -= attempt->awaits_the_silent;
    free(attempt);
}

uint64_t attempt_serial(const struct slot *slot)
{
    return slot->attempt ? slot->attempt->serial : 0;
}

uint64_t attempt_deadline(const struct slot *slot)
{
    return slot->attempt ? slot->attempt->deadline : HERMES_NEVER;
}

void attempt_begin_step(struct node *node, struct slot *slot, enum request_type step)
{
    struct attempt *attempt = slot->attempt;

    attempt->step = step;
    attempt->step_started = node->now.ms;

    /* A receiver gives the dealers one timeout, and then has to say whom it has not heard. */
    attempt->deadline = node->now.ms + (step == REQUEST_DEAL ? 2 : 1) * (uint64_t)node->timeout_ms;
    attempt->done = 0;
    FOR_EACH_PEER (peer, attempt)
        peer->awaited = false;
    schedule_update(node, slot);
}

bool attempt_awaits_anybody(struct attempt *attempt)
{
    FOR_EACH_PEER (peer, attempt)
        if (peer->awaited)
            return true;
    return false;
}

void peer_in_trouble(struct peer *peer, const char *trouble)
{
    peer->awaited = false;
    if (!peer->trouble[0])
        snprintf(peer->trouble, sizeof peer->trouble, "%s", trouble);
}

void peer_in_trouble_with(struct peer *peer, const char *trouble, const struct member *other)
{
    char text[sizeof peer->trouble];

    snprintf(text, sizeof text, "%s %s", trouble, other->name);
    peer_in_trouble(peer, text);
}

void attempt_on_answer(struct node *node, struct slot *slot, const struct channel_key *peer_key, enum request_type type,
                       hermes_status status, struct hermes_reader *fields)
{
    struct peer *peer = attempt_peer(slot->attempt, peer_key);

    if (!peer || type != slot->attempt->step)
        return;
    if (type != REQUEST_SYNC) {
        coordinator_on_answer(node, slot, peer, status, fields);
        return;
    }
    peer_in_trouble(peer, hermes_error_message());
    peer->polled = false;
    poll_advance(node, slot);
}

void attempt_on_deadline(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;

    if (attempt->step != REQUEST_SYNC) {
        coordinator_on_deadline(node, slot);
        return;
    }
    FOR_EACH_PEER (peer, attempt) {
        if (!peer->awaited)
            continue;
        peer_in_trouble(peer, "no answer");
        peer->polled = false;
    }
    attempt->poll_overdue = true;
    poll_advance(node, slot);
}

void attempt_overtaken(struct node *node, struct slot *slot)
{
    if (slot->attempt && slot->attempt->step != REQUEST_SYNC)
        attempt_free(node, slot);
}

void attempt_fail(struct node *node, struct slot *slot, const char *format, ...)
{
    AUTO_BUFFER struct hermes_buffer troubles = {0};
    char reason[PAUSE_REASON_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    hermes_write_format(&troubles, "%s", reason);
    FOR_EACH_PEER (peer, slot->attempt)
        if (peer->trouble[0])
            hermes_write_format(&troubles, "; %s: %s", peer->member->name, peer->trouble);

    const char *text = troubles.failure == HERMES_OK ? (const char *)troubles.data : reason;
    snprintf(slot->pause_reason, sizeof slot->pause_reason, "%s", text);
    slot->failed_refreshes++;
    report(node, slot, NODE_REFRESH_FAILED, "%s", text);
    attempt_free(node, slot);
    schedule_after_failure(node, slot);
}
