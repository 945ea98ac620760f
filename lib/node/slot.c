#include <string.h>

#include "internal.h"

enum {
    PROBE_GAP_WRITES = 5, /* a slow disk keeps the node from its other work for one part in so many */
    PROBE_GAP_MAX_MS = 60000
};

size_t slot_position_after(const struct node *node, const struct key_id *id)
{
    size_t low = 0;
    size_t high = node->slot_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (memcmp(node->slots[middle]->id.bytes, id->bytes, sizeof id->bytes) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct slot *slot_find(const struct node *node, const struct key_id *id)
{
    size_t after = slot_position_after(node, id);

    return after > 0 && key_id_equal(&node->slots[after - 1]->id, id) ? node->slots[after - 1] : NULL;
}

static hermes_status grow(struct slot ***table, size_t count)
{
    struct slot **larger = reallocarray(*table, count, sizeof(struct slot *));

    REQUIRE_MEMORY(larger);
    *table = larger;
    return HERMES_OK;
}

/* Does all that can fail in adding a slot, so that nothing fails once the key is on disk. */
static hermes_status slot_reserve(struct node *node, struct slot **out)
{
    REQUIRE(node->slot_count < NODE_KEYS_MAX, HERMES_ERR_LIMIT, "a node holds at most %d keys", NODE_KEYS_MAX);
    TRY(grow(&node->slots, node->slot_count + 1));
    TRY(grow(&node->heap, node->slot_count + 1));
    *out = calloc(1, sizeof **out);
    REQUIRE_MEMORY(*out);
    return HERMES_OK;
}

static struct slot *slot_insert(struct node *node, struct slot *slot, const struct key_id *id)
{
    size_t position = slot_position_after(node, id);

    slot->id = *id;
    memmove(&node->slots[position + 1], &node->slots[position], (node->slot_count - position) * sizeof(struct slot *));
    node->slots[position] = slot;
    node->heap[node->slot_count++] = slot;
    schedule_add(node, slot);
    return slot;
}

static void make_current(struct node *node, struct slot *slot, struct key_state *state)
{
    struct key_state *old = slot->state;

    slot->state = key_state_keep(state);
    node->io.publish_key(node->io.context, state);
    key_state_release(old);
}

hermes_status timed_save(struct node *node, const struct key_id *key_id, struct hermes_bytes state)
{
    uint64_t took_ms = 0;
    hermes_status status = node->io.save(node->io.context, key_id, state, &took_ms);
    uint64_t gap_ms = earlier(PROBE_GAP_WRITES * took_ms, took_ms + PROBE_GAP_MAX_MS);

    node->disk_probe_at = took_ms > node->timeout_ms ? node->now.ms + gap_ms : HERMES_NEVER;
    return status;
}

static hermes_status write_state(struct node *node, struct slot *slot, const struct key_state *state, size_t least)
{
    AUTO_BUFFER struct hermes_buffer encoded = {.secret = true};

    key_state_encode(&encoded, state, least);
    TRY(hermes_buffer_status(&encoded));
    hermes_status status = timed_save(node, &state->roster->key_id, hermes_buffer_bytes(&encoded));
    if (slot && status == HERMES_OK)
        slot->failed_save_size = 0;
    else if (slot)
        slot->failed_save_size = least ? least : encoded.size;
    return status;
}

hermes_status slot_save(struct node *node, struct slot **slot, struct key_state *next)
{
    AUTO_FREE struct slot *fresh = NULL;

    if (!*slot)
        TRY(slot_reserve(node, &fresh));
    TRY_IN(write_state(node, *slot, next, 0), "cannot store key %s", next->roster->name);
    if (!*slot)
        *slot = slot_insert(node, TAKE(fresh), &next->roster->key_id);
    (*slot)->saved_since_start = true;
    make_current(node, *slot, next);
    return HERMES_OK;
}

void slot_probe_storage(struct node *node, struct slot *slot)
{
    if (slot->failed_save_size != 0 && !disk_is_slow(node))
        IGNORE(write_state(node, slot, slot->state, slot->failed_save_size)); /* the slot keeps the outcome */
}

void probe_slow_disk(struct node *node)
{
    if (node->disk_probe_at > node->now.ms)
        return;
    node->disk_probe_at = HERMES_NEVER;
    if (node->slot_count > 0) /* the node keeps the outcome */
        IGNORE(write_state(node, node->slots[0], node->slots[0]->state, node->slots[0]->failed_save_size));
}

hermes_status node_load_key(struct node *node, struct hermes_bytes saved)
{
    AUTO(key_state_release) struct key_state *state = NULL;
    struct slot *slot;

    TRY(key_state_decode(&state, &node->root, saved));
    REQUIRE(!slot_find(node, &state->roster->key_id), HERMES_ERR_EXISTS, "key %s is stored twice", state->roster->name);
    TRY(slot_reserve(node, &slot));
    slot_insert(node, slot, &state->roster->key_id);
    slot->scheme = state->record_count > 0 ? scheme_keep(state->records[0].scheme) : NULL;
    slot_note_floor(slot, state);
    make_current(node, slot, state);
    schedule_at(node, slot, 0); /* it may have missed anything */
    if (state->seat.lost)
        report_lost_seat(node, slot);
    return HERMES_OK;
}

void slot_note_floor(struct slot *slot, const struct key_state *state)
{
    bool has_parent = state->floor && state->floor->id.epoch > 0;

    slot->holders = state->floor ? state->floor->holders : 0;
    slot->unerased = has_parent ? roster_indices(state->floor_roster) & ~slot->holders : 0;
}

void slot_note_peer(struct slot *slot, const struct channel_key *peer, const struct summary *summary)
{
    const struct member *member = roster_find(slot->state->floor_roster, peer);
    if (!member)
        return;

    index_set bit = index_bit(member->index);
    bool current = summary && sharing_id_compare(&summary->floor, &slot->state->floor->id) == 0;
    if (current)
        slot->unerased &= ~bit;
    if (current && summary->holds_share)
        slot->holders |= bit;
    else if (current || !summary)
        slot->holders &= ~bit;
}

hermes_status slot_scheme(struct scheme **out, struct slot *slot, const struct key_params *params)
{
    if (slot && slot->scheme && key_params_equal(scheme_params(slot->scheme), params)) {
        *out = scheme_keep(slot->scheme);
        return HERMES_OK;
    }
    TRY(scheme_new(out, params));
    if (slot) {
        scheme_release(slot->scheme);
        slot->scheme = scheme_keep(*out);
    }
    return HERMES_OK;
}

void slots_free(struct node *node)
{
    for (size_t i = 0; i < node->slot_count; i++) {
        struct slot *slot = node->slots[i];
        attempt_free(node, slot);
        parts_drop(slot, HERMES_NEVER);
        disputes_forget(&slot->disputes, EVERYBODY);
        key_state_release(slot->state);
        scheme_release(slot->scheme);
        free(slot);
    }
    free(node->slots);
    free(node->heap);
}
