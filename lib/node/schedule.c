#include <sodium.h>

#include "internal.h"

enum {
    ATTEMPTS_AT_ONCE = 16,
    RETRIES_AT_ONCE = 12, /* so that keys in trouble cannot hold up the others */
    REST_MAX_MS = 15000,
    SETTLE_MS = 100, /* lets an admin's change reach the other members before the first acts on it */
    TURN_MIN_MS = 300,
    TURN_MAX_MS = 2000,
    RETRY_CAP_MIN_MS = 4000,
    RETRY_CAP_MAX_MS = 60000,
    SETBACKS_MAX = 16,
};

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : earlier(value, most);
}

static void heap_place(struct node *node, struct slot *slot, size_t position)
{
    node->heap[position] = slot;
    slot->heap_position = position;
}

static void heap_settle(struct node *node, struct slot *slot)
{
    size_t at = slot->heap_position;

    for (; at > 0 && node->heap[(at - 1) / 2]->wake_at > slot->wake_at; at = (at - 1) / 2)
        heap_place(node, node->heap[(at - 1) / 2], at);
    for (size_t child; (child = 2 * at + 1) < node->slot_count; at = child) {
        if (child + 1 < node->slot_count && node->heap[child + 1]->wake_at < node->heap[child]->wake_at)
            child++;
        if (node->heap[child]->wake_at >= slot->wake_at)
            break;
        heap_place(node, node->heap[child], at);
    }
    heap_place(node, slot, at);
}

void schedule_update(struct node *node, struct slot *slot)
{
    uint64_t start = slot->attempt || slot->waiting ? HERMES_NEVER : slot->due_at;

    slot->wake_at = earlier(start, earlier(attempt_deadline(slot), parts_deadline(slot)));
    heap_settle(node, slot);
}

void schedule_add(struct node *node, struct slot *slot)
{
    slot->heap_position = node->slot_count - 1;
    schedule_update(node, slot);
}

/* A former member goes on polling until it learns of the certificate that lets it erase. */
static bool has_duties(const struct node *node, const struct slot *slot)
{
    return slot->state->record_count > 0 || roster_find(slot->state->roster, own_key(node));
}

void schedule_at(struct node *node, struct slot *slot, uint64_t due_at)
{
    slot->due_at = has_duties(node, slot) ? due_at : HERMES_NEVER;
    schedule_update(node, slot);
}

static uint64_t turn_ms(const struct slot *slot)
{
    return clamp(slot->state->roster->refresh_ms / 4, TURN_MIN_MS, TURN_MAX_MS);
}

/* Members take their turns in an order that the key id rotates, so that each leads some of the keys. */
static uint64_t wait_for_turn(const struct node *node, const struct slot *slot)
{
    const struct roster *roster = slot->state->roster;
    const struct member *self = roster_find(roster, own_key(node));
    size_t place = self ? ((size_t)(self - roster->members) + slot->id.bytes[0]) % roster->count : roster->count;

    return place * turn_ms(slot);
}

static bool out_of_step(const struct key_state *state)
{
    return !key_state_active(state) || key_state_pending(state) > 0 ||
           stamp_compare(&state->floor_roster->envelope.stamp, &state->roster->envelope.stamp) != 0;
}

/* The date in a certificate only saves a needless refresh after a start. A wrong one costs a period at most. */
static uint64_t ripe_at(const struct node *node, struct slot *slot)
{
    const struct key_state *state = slot->state;

    if (slot->ripe_at == 0 && state->floor) {
        uint64_t made = state->floor->header.unix_time;
        uint64_t age_s = node->now.unix_time - earlier(made, node->now.unix_time);
        uint64_t period = state->roster->refresh_ms;
        slot->ripe_at = node->now.ms + period - earlier(earlier(age_s, period) * 1000, period);
    }
    return slot->ripe_at;
}

bool refresh_needed(const struct node *node, struct slot *slot)
{
    return out_of_step(slot->state) || node->now.ms >= ripe_at(node, slot);
}

static uint64_t backoff_ms(const struct slot *slot)
{
    uint64_t cap = clamp(slot->state->roster->refresh_ms, RETRY_CAP_MIN_MS, RETRY_CAP_MAX_MS);
    uint64_t most = earlier((uint64_t)TURN_MIN_MS << earlier(slot->setbacks, SETBACKS_MAX), cap);

    return slot->setbacks == 0 ? 0 : most / 2 + randombytes_uniform((uint32_t)most / 2);
}

uint64_t rest_ends_at(const struct slot *slot, unsigned coordinator)
{
    return slot->resting & index_bit(coordinator) ? slot->rest_ends_at : 0;
}

/* Or a coordinator could commit without pause: to wear out the disks, or without some member, whose own attempts would
 * all be overtaken. Several who leave members out rest together, so that they cannot take turns at it. */
static void rest_coordinator(const struct node *node, struct slot *slot)
{
    const struct certificate *floor = slot->state->floor;
    const struct roster *roster = slot->state->roster;

    if (floor->holders == roster_indices(roster) || slot->rest_ends_at <= node->now.ms)
        slot->resting = 0;
    if (floor->id.roster_version == roster->envelope.stamp.version) {
        slot->resting |= index_bit(floor->header.coordinator);
        slot->rest_ends_at = node->now.ms + earlier(roster->refresh_ms / 4, REST_MAX_MS);
    }
}

static uint64_t next_turn(const struct node *node, struct slot *slot)
{
    uint64_t rested = later(node->now.ms, rest_ends_at(slot, own_index(node, slot->state->roster)));
    uint64_t soon = rested + SETTLE_MS + backoff_ms(slot);
    uint64_t start = out_of_step(slot->state) ? soon : ripe_at(node, slot);

    if (!slot->state->floor) /* the split is still under way */
        start += node->timeout_ms;
    return start + wait_for_turn(node, slot);
}

void schedule_next(struct node *node, struct slot *slot)
{
    schedule_at(node, slot, next_turn(node, slot));
}

void schedule_after_commit(struct node *node, struct slot *slot)
{
    const struct key_state *state = slot->state;

    slot->ripe_at = node->now.ms + state->roster->refresh_ms;
    rest_coordinator(node, slot);
    if (key_state_active(state)) {
        slot->setbacks = 0;
        slot->turn_put_off = false;
        schedule_next(node, slot);
    } else if (state->floor->header.coordinator == own_index(node, state->floor_roster)) {
        slot->setbacks++; /* or a member that dealers cannot reach would keep the others refreshing without pause */
        schedule_next(node, slot);
    } else {
        /* A commit that leaves this node out must not also put off its turn, nor may the attempts that it spoiled. */
        slot->setbacks = 0;
        schedule_at(node, slot, earlier(slot->due_at, next_turn(node, slot)));
    }
}

void schedule_after_failure(struct node *node, struct slot *slot)
{
    slot->setbacks++;
    schedule_at(node, slot, node->now.ms + backoff_ms(slot));
}

static void put_off(struct node *node, struct slot *slot)
{
    schedule_at(node, slot, later(slot->due_at, node->now.ms + node->timeout_ms + wait_for_turn(node, slot)));
}

void schedule_after_certifying(struct node *node, struct slot *slot)
{
    put_off(node, slot); /* until its own commit sets the time */
}

/* Only once, or endless proposals would keep everybody else from leading. */
void schedule_after_proposal(struct node *node, struct slot *slot)
{
    if (!slot->turn_put_off)
        put_off(node, slot);
    slot->turn_put_off = true;
    schedule_update(node, slot);
}

static void wake(struct node *node, struct slot *slot)
{
    parts_drop(slot, node->now.ms);
    parts_report_overdue(node, slot);
    if (attempt_deadline(slot) <= node->now.ms) {
        attempt_on_deadline(node, slot);
    } else if (!slot->attempt && !slot->waiting && slot->due_at <= node->now.ms) {
        slot->waiting = true;
        slot->waiting_since = node->now.ms;
        struct slot_queue *queue = slot->setbacks > 0 ? &node->retries : &node->first_tries;
        STAILQ_INSERT_TAIL(queue, slot, next_waiting);
    }
    schedule_update(node, slot);
}

/* The queue whose first key starts now, or NULL. */
static struct slot_queue *next_queue(struct node *node)
{
    const struct slot *first_try = STAILQ_FIRST(&node->first_tries);
    const struct slot *retry = node->retries_running < RETRIES_AT_ONCE ? STAILQ_FIRST(&node->retries) : NULL;

    if (node->attempts_running >= ATTEMPTS_AT_ONCE || (!first_try && !retry))
        return NULL;
    return first_try && (!retry || first_try->waiting_since <= retry->waiting_since) ? &node->first_tries
                                                                                     : &node->retries;
}

uint64_t schedule_run(struct node *node)
{
    while (node->slot_count > 0 && node->heap[0]->wake_at <= node->now.ms)
        wake(node, node->heap[0]);
    for (struct slot_queue *queue; (queue = next_queue(node));) {
        struct slot *slot = STAILQ_FIRST(queue);
        STAILQ_REMOVE_HEAD(queue, next_waiting);
        slot->waiting = false;
        if (slot->due_at <= node->now.ms) { /* somebody else may have refreshed it meanwhile */
            slot->turn_put_off = false;
            attempt_start(node, slot);
        }
        schedule_update(node, slot);
    }
    return node->slot_count > 0 ? node->heap[0]->wake_at : HERMES_NEVER;
}
