#include <string.h>

#include "internal.h"

struct summary summarize(const struct node *node, const struct slot *slot)
{
    struct summary summary = {0};

    if (node->admins)
        summary.admins = node->admins->envelope.stamp;
    if (!slot)
        return summary;

    const struct key_state *state = slot->state;
    summary.roster = state->roster->envelope.stamp;
    summary.policy = key_state_policy(state);
    summary.floor = key_state_floor(state);
    summary.holds_share = key_state_active(state) != NULL;
    summary.storage_failing = slot->failed_save_size != 0 || disk_is_slow(node);
    summary.pending = (uint16_t)key_state_pending(state);
    if (state->seat.lost)
        describe_lost_seat(summary.pause_reason, node, slot);
    else
        memcpy(summary.pause_reason, slot->pause_reason, sizeof summary.pause_reason);
    return summary;
}

struct bundle bundle_beyond(const struct node *node, const struct slot *slot, const struct summary *theirs)
{
    if (!slot)
        return bundle_lacked((struct holdings){.admins = node->admins}, theirs);

    const struct key_state *state = slot->state;
    struct bundle bundle =
        bundle_lacked((struct holdings){node->admins, state->roster, state->policy, state->floor}, theirs);

    /* The floor's roster goes along unless it is the newest for both sides. It also goes to a peer that is behind on
     * admins, whose copy may bear the signature of one who has been removed. */
    bool newest =
        state->floor_roster == state->roster && stamp_compare(&theirs->roster, &state->roster->envelope.stamp) <= 0;
    if (state->floor && !newest && (bundle.certificate.size > 0 || bundle.admins.size > 0))
        bundle.floor_roster = state->floor_roster->envelope.encoded;
    return bundle;
}

bool bundle_empty(const struct bundle *bundle)
{
    return bundle->admins.size + bundle->roster.size + bundle->policy.size + bundle->certificate.size == 0;
}

hermes_status handle_sync(struct node *node, struct request *request)
{
    struct sync theirs = sync_read(&request->in);

    TRY(hermes_reader_end(&request->in, "the request"));
    TRY(absorb(node, &theirs.key_id, &theirs.bundle, request->peer));

    /* The bundle may have changed who is an admin or a member. */
    struct slot *slot = slot_find(node, &theirs.key_id);
    bool insider = admins_find(node->admins, request->peer) || (slot && key_state_member(slot->state, request->peer));
    if (slot && insider)
        slot_probe_storage(node, slot);

    struct sync ours = {theirs.key_id, summarize(node, slot), bundle_beyond(node, slot, &theirs.summary)};
    if (!insider) {
        ours.bundle.policy = (struct hermes_bytes){0};
        ours.summary.pause_reason[0] = '\0';
    }
    sync_write(request->reply, &ours);
    return HERMES_OK;
}

hermes_status handle_list(struct node *node, struct request *request)
{
    struct key_id after = key_id_read(&request->in);

    TRY(hermes_reader_end(&request->in, "the request"));
    size_t first = slot_position_after(node, &after);
    size_t count = node->slot_count - first < LIST_PAGE ? node->slot_count - first : LIST_PAGE;

    hermes_write_u16(request->reply, (uint16_t)count);
    for (size_t i = first; i < first + count; i++) {
        const struct slot *slot = node->slots[i];
        struct list_entry entry = {
            .key_id = slot->id, .deleted = slot->state->roster->count == 0, .summary = summarize(node, slot)};
        memcpy(entry.name, slot->state->roster->name, sizeof entry.name);
        list_entry_write(request->reply, &entry);
    }
    return HERMES_OK;
}
