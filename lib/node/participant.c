/* Which proposals a node takes part in, and for how long. */
#include <inttypes.h>

#include "part.h"

enum {
    PART_TIMEOUTS = 5, /* outlasts the coordinator's steps */
    PROPOSAL_GAP_MS = 100,

    /* A pending share may be the one that somebody holds a certificate for, so no timeout may erase it. Past these
     * many, one coordinator waits ever longer for the next. So they stay few, and yet refresh never stops for good. */
    PENDING_WITHOUT_WAIT = 16,
    PENDING_PER_DOUBLING = 4,
    DOUBLINGS_MAX = 24,
};

static void part_free(struct part *part)
{
    receiver_wipe(part);
    hermes_buffer_free(&part->own_dealing);
    record_release(&part->record);
    scheme_release(part->scheme);
    free(part);
}

DEFINE_AUTO(struct part, part_free)

static void part_end(struct part *part)
{
    LIST_REMOVE(part, link);
    part_free(part);
}

uint64_t parts_deadline(const struct slot *slot)
{
    uint64_t first = HERMES_NEVER;
    const struct part *part;

    LIST_FOREACH (part, &slot->parts, link)
        first = earlier(first, earlier(part->deadline, part->report_at));
    return first;
}

void parts_drop(struct slot *slot, uint64_t until)
{
    for (struct part *part = LIST_FIRST(&slot->parts), *next; part; part = next) {
        next = LIST_NEXT(part, link);
        if (part->deadline <= until)
            part_end(part);
    }
}

void parts_report_overdue(struct node *node, struct slot *slot)
{
    struct part *part;

    LIST_FOREACH (part, &slot->parts, link)
        if (part->report_at <= node->now.ms)
            receiver_report(node, slot, part);
}

static struct part *part_of_coordinator(const struct slot *slot, unsigned coordinator)
{
    struct part *part;

    LIST_FOREACH (part, &slot->parts, link)
        if (part->header.coordinator == coordinator)
            return part;
    return NULL;
}

hermes_status part_find(struct part **out, const struct step *step)
{
    *out = part_of_coordinator(step->slot, step->header.coordinator);
    if (!*out || !digest_equal(&(*out)->digest, &step->digest))
        return FAIL(HERMES_ERR_STALE, "it no longer takes part in that refresh");
    return HERMES_OK;
}

hermes_status step_open(struct step *step, const struct node *node, struct request *request)
{
    step->header = header_read(&request->in);
    TRY(hermes_reader_status(&request->in, "the request"));
    step->digest = header_digest(&step->header);
    step->slot = slot_find(node, &step->header.key_id);
    if (!step->slot || !step->slot->state->floor)
        return FAIL(HERMES_ERR_NOT_FOUND, "this node does not have the key");

    const struct key_state *state = step->slot->state;
    REQUIRE(stamp_compare(&step->header.roster, &state->roster->envelope.stamp) == 0, HERMES_ERR_STALE,
            "has another roster");
    REQUIRE(sharing_id_compare(&step->header.parent, &state->floor->id) == 0, HERMES_ERR_STALE, "has another epoch");

    /* A sub-share has its signature inside, and its dealer may be leaving. */
    bool subshare = request->type == REQUEST_SUBSHARE;
    step->sender = roster_find(subshare ? state->floor_roster : state->roster, request->peer);
    if (!step->sender)
        return FAIL(HERMES_ERR_DENIED, "this identity has no part in that refresh");
    return subshare ? HERMES_OK : step_check(&request->in, state, step->sender, request->type, &step->digest);
}

hermes_status coordinator_step_open(struct step *step, const struct node *node, struct request *request)
{
    TRY(step_open(step, node, request));
    REQUIRE(step->sender->index == step->header.coordinator, HERMES_ERR_DENIED,
            "this identity does not coordinate that refresh");
    return HERMES_OK;
}

static bool has_room(const struct node *node, const struct key_state *state, const struct header *header)
{
    unsigned pending = 0;
    uint64_t latest = 0;

    for (size_t i = 0; i < state->record_count; i++) {
        const struct record *record = &state->records[i];
        if (record->coordinator == header->coordinator && record->id.roster_version == header->roster.version) {
            pending++;
            latest = later(latest, record->made_at);
        }
    }
    if (pending < PENDING_WITHOUT_WAIT || latest == 0)
        return true;

    uint64_t doublings = earlier((pending - PENDING_WITHOUT_WAIT) / PENDING_PER_DOUBLING, DOUBLINGS_MAX);
    return node->now.ms >= latest + ((uint64_t)node->timeout_ms << doublings);
}

static hermes_status check_proposal(const struct node *node, const struct slot *slot, const struct header *header)
{
    const struct key_state *state = slot->state;

    REQUIRE(!state->seat.lost, HERMES_ERR_DENIED, "has lost its seat, and waits for an admin");
    REQUIRE(key_params_equal(&state->roster->params, &state->floor_roster->params), HERMES_ERR_INVALID,
            "a key cannot change its mode in a refresh");
    if (index_count(header->dealers) != state->floor_roster->threshold ||
        header->dealers & ~roster_indices(state->floor_roster) || header->receivers & ~roster_indices(state->roster))
        return FAIL(HERMES_ERR_INVALID, "the proposal names impossible dealers or receivers");
    TRY_IN(admins_vouch(node->admins, &state->roster->envelope), "the roster is refused");
    REQUIRE(node->now.ms >= rest_ends_at(slot, header->coordinator), HERMES_ERR_BUSY,
            "this coordinator has just had its turn, so the others go first");
    REQUIRE(has_room(node, state, header), HERMES_ERR_LIMIT,
            "has many shares pending, and takes the next after a wait");
    return HERMES_OK;
}

/* Each coordinator has one proposal open at a time. */
static hermes_status end_earlier_part(const struct node *node, struct part *part, uint64_t serial)
{
    REQUIRE(serial > part->serial, HERMES_ERR_STALE, "it has a later proposal");
    REQUIRE(node->now.ms >= part->proposed_at + PROPOSAL_GAP_MS, HERMES_ERR_BUSY, "proposals come too fast");
    part_end(part);
    return HERMES_OK;
}

static bool is_receiver(const struct node *node, const struct step *step)
{
    return (step->header.receivers & index_bit(own_index(node, step->slot->state->roster))) != 0;
}

static hermes_status part_begin(struct part **out, struct node *node, const struct step *step, uint64_t serial)
{
    struct slot *slot = step->slot;
    AUTO(part_free) struct part *part = malloc(sizeof *part);

    REQUIRE_MEMORY(part);
    *part = (struct part){
        .header = step->header,
        .digest = step->digest,
        .serial = serial,
        .proposed_at = node->now.ms,
        .deadline = node->now.ms + (uint64_t)PART_TIMEOUTS * node->timeout_ms,
        .report_at = HERMES_NEVER,
    };
    TRY(slot_scheme(&part->scheme, slot, &slot->state->roster->params));
    if (is_receiver(node, step))
        TRY(receiver_offer(node, slot, part));
    LIST_INSERT_HEAD(&slot->parts, part, link);
    *out = TAKE(part);
    return HERMES_OK;
}

hermes_status handle_propose(struct node *node, struct request *request)
{
    struct step step;

    TRY(coordinator_step_open(&step, node, request));
    uint64_t serial = hermes_read_u64(&request->in);
    TRY(hermes_reader_end(&request->in, "the request"));

    struct slot *slot = step.slot;
    struct part *part = part_of_coordinator(slot, step.header.coordinator);
    if (!part || !digest_equal(&part->digest, &step.digest)) {
        TRY(check_proposal(node, slot, &step.header));
        if (part)
            TRY(end_earlier_part(node, part, serial));
        TRY(part_begin(&part, node, &step, serial));
        schedule_after_proposal(node, slot);

        /* Or a coordinator could keep this node refreshing under a roster or policy that the others have replaced. */
        poll_if_long_unasked(node, slot);
        report(node, slot, NODE_PROPOSED, "%s proposes epoch %" PRIu64, step.sender->name,
               step.header.parent.epoch + 1);
    }
    if (is_receiver(node, &step))
        hermes_write(request->reply, &part->offer, sizeof part->offer);
    return HERMES_OK;
}
