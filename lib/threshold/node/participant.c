#include <inttypes.h>

#include "internal.h"

enum {
    STEPS_AFTER_PROPOSAL = 3,
    PROPOSAL_GAP_MS = 100,

    /* A pending share may be the one that somebody holds a certificate for, so no timeout may erase it. This bounds
     * what one coordinator can pile up under one roster without stopping the others. */
    PENDING_PER_COORDINATOR = 16,
};

/* This node's part in one proposal. It lives in memory only, and ends with any change of floor or roster; so while it
 * lasts, the slot's two rosters are the ones that its header names. */
struct part {
    LIST_ENTRY(part) link;
    struct header header;
    struct sharing_id id;
    uint64_t proposed_at;
    uint64_t deadline;
    bool dealt;
    index_set heard;
    struct hermes_buffer subshares[INDEX_MAX + 1]; /* by dealer, until all are heard */
    struct record record;                          /* from then on */
};

static void wipe_subshares(struct hermes_buffer subshares[INDEX_MAX + 1])
{
    for (unsigned index = 0; index <= INDEX_MAX; index++)
        hermes_buffer_free(&subshares[index]);
}

static void make_secret(struct hermes_buffer subshares[INDEX_MAX + 1])
{
    for (unsigned index = 0; index <= INDEX_MAX; index++)
        subshares[index] = (struct hermes_buffer){.secret = true};
}

static void part_free(struct part *part)
{
    LIST_REMOVE(part, link);
    wipe_subshares(part->subshares);
    record_release(&part->record);
    free(part);
}

uint64_t parts_deadline(const struct slot *slot)
{
    uint64_t first = HERMES_NEVER;
    const struct part *part;

    LIST_FOREACH (part, &slot->parts, link)
        first = part->deadline < first ? part->deadline : first;
    return first;
}

void parts_drop(struct slot *slot, uint64_t until)
{
    for (struct part *part = LIST_FIRST(&slot->parts), *next; part; part = next) {
        next = LIST_NEXT(part, link);
        if (part->deadline <= until)
            part_free(part);
    }
}

void step_request_begin(struct hermes_buffer *out, enum request_type type, const struct slot *slot,
                        const struct sharing_id *sharing)
{
    request_begin(out, type);
    key_id_write(out, &slot->id);
    sharing_id_write(out, sharing);
}

static hermes_status find_part(struct slot **slot, struct part **part, const struct node *node, struct request *request)
{
    struct key_id key_id = key_id_read(&request->in);
    struct sharing_id id = sharing_id_read(&request->in);

    TRY(hermes_reader_status(&request->in, "the request"));
    *slot = slot_find(node, &key_id);
    REQUIRE(*slot, HERMES_ERR_NOT_FOUND, "this node does not have the key");
    LIST_FOREACH (*part, &(*slot)->parts, link)
        if (sharing_id_compare(&(*part)->id, &id) == 0)
            return HERMES_OK;
    return FAIL(HERMES_ERR_STALE, "it no longer takes part in that refresh");
}

static hermes_status require_coordinator(const struct slot *slot, const struct header *header,
                                         const struct channel_key *peer)
{
    const struct member *member = roster_find(slot->state->roster, peer);

    REQUIRE(member && member->index == header->coordinator, HERMES_ERR_DENIED,
            "this identity does not coordinate that refresh");
    return HERMES_OK;
}

static hermes_status require_room(const struct key_state *state, const struct header *header)
{
    unsigned pending = 0;

    for (size_t i = 0; i < state->record_count; i++)
        pending += state->records[i].coordinator == header->coordinator &&
                   state->records[i].id.roster_version == header->roster.version;
    REQUIRE(pending < PENDING_PER_COORDINATOR, HERMES_ERR_LIMIT, "too many shares are pending; run 'hermes reshare'");
    return HERMES_OK;
}

static hermes_status check_proposal(const struct node *node, const struct key_state *state, const struct header *header)
{
    REQUIRE(stamp_compare(&header->roster, &state->roster->envelope.stamp) == 0 && state->floor &&
                sharing_id_compare(&header->parent, &state->floor->id) == 0,
            HERMES_ERR_STALE, "has another roster or epoch");
    REQUIRE(key_params_equal(&state->roster->params, &state->floor_roster->params), HERMES_ERR_INVALID,
            "a key cannot change its mode in a refresh");
    REQUIRE(index_count(header->dealers) == state->floor_roster->threshold &&
                !(header->dealers & ~roster_indices(state->floor_roster)) &&
                index_count(header->receivers) >= state->roster->quorum &&
                !(header->receivers & ~roster_indices(state->roster)) && header->parent.epoch < UINT64_MAX,
            HERMES_ERR_INVALID, "the proposal names impossible dealers or receivers");

    /* Dealing to a roster hands the key to its members, so its signer must be an admin now. */
    TRY_IN(admins_vouch(node->admins, &state->roster->envelope), "the roster is refused");
    return require_room(state, header);
}

/* Each coordinator has one proposal open at a time. */
static hermes_status drop_earlier_proposal(const struct node *node, struct slot *slot, const struct header *header)
{
    struct sharing_id id = header_id(header);
    struct part *part;

    LIST_FOREACH (part, &slot->parts, link) {
        if (part->header.coordinator != header->coordinator)
            continue;
        REQUIRE(sharing_id_compare(&part->id, &id) != 0, HERMES_ERR_EXISTS, "it has that proposal already");
        REQUIRE(node->now.ms >= part->proposed_at + PROPOSAL_GAP_MS, HERMES_ERR_BUSY, "proposals come too fast");
        part_free(part);
        break;
    }
    return HERMES_OK;
}

hermes_status handle_propose(struct node *node, struct request *request)
{
    struct header header = header_read(&request->in);
    TRY(hermes_reader_end(&request->in, "the request"));

    struct slot *slot = slot_find(node, &header.key_id);
    REQUIRE(slot, HERMES_ERR_NOT_FOUND, "this node does not have the key");
    TRY(require_coordinator(slot, &header, request->peer));
    TRY(check_proposal(node, slot->state, &header));
    TRY(drop_earlier_proposal(node, slot, &header));

    struct part *part = malloc(sizeof *part);
    REQUIRE_MEMORY(part);
    *part = (struct part){
        .header = header,
        .id = header_id(&header),
        .proposed_at = node->now.ms,
        .deadline = node->now.ms + (uint64_t)STEPS_AFTER_PROPOSAL * node->timeout_ms,
    };
    make_secret(part->subshares);
    LIST_INSERT_HEAD(&slot->parts, part, link);
    schedule_after_proposal(node, slot);

    /* Proposals put off this node's own polls, so a coordinator could otherwise keep it on a dead sharing for ever. */
    poll_if_long_unasked(node, slot);
    report(node, slot, NODE_PROPOSED, "%s proposes epoch %" PRIu64,
           roster_at(slot->state->roster, header.coordinator)->name, part->id.epoch);
    return HERMES_OK;
}

static struct stamp policy_stamp(const struct key_state *state)
{
    return state->policy ? state->policy->envelope.stamp : (struct stamp){0};
}

/* Sub-shares go to the address in the roster, never back along an inbound link: a stolen identity alone gets none. */
static void send_subshares(struct node *node, struct slot *slot, const struct part *part,
                           const struct hermes_buffer subshares[INDEX_MAX + 1])
{
    const struct roster *roster = slot->state->roster;
    struct stamp policy = policy_stamp(slot->state);

    for (const struct member *member = roster->members; member < roster->members + roster->count; member++) {
        if (!(part->header.receivers & index_bit(member->index)))
            continue;
        struct hermes_buffer request = {.secret = true};
        step_request_begin(&request, REQUEST_SUBSHARE, slot, &part->id);
        stamp_write(&request, &policy);
        hermes_write_field16(&request, hermes_buffer_bytes(&subshares[member->index]));
        call_send(node, slot, member, REQUEST_SUBSHARE, &request);
    }
}

hermes_status handle_deal(struct node *node, struct request *request)
{
    struct slot *slot;
    struct part *part;

    TRY(find_part(&slot, &part, node, request));
    TRY(hermes_reader_end(&request->in, "the request"));
    TRY(require_coordinator(slot, &part->header, request->peer));

    const struct roster *roster = slot->state->roster;
    const struct record *own = key_state_active(slot->state);
    REQUIRE(own && part->header.dealers & index_bit(own->index), HERMES_ERR_NOT_FOUND, "has no share to deal from");
    TRY_IN(admins_vouch(node->admins, &roster->envelope), "the roster is refused"); /* the admins may have changed */
    if (part->dealt)
        return HERMES_OK;
    part->dealt = true;

    struct hermes_buffer subshares[INDEX_MAX + 1];
    make_secret(subshares);
    hermes_status status = share_deal(subshares, own->share, own->index, part->header.dealers,
                                      (struct sharing_shape){roster_indices(roster), roster->threshold});
    if (status == HERMES_OK) {
        send_subshares(node, slot, part, subshares);
        report(node, slot, NODE_DEALT, "dealt epoch %" PRIu64, part->id.epoch);
    }
    wipe_subshares(subshares);
    return status;
}

static hermes_status assemble(struct slot *slot, struct part *part, unsigned own_index)
{
    const struct roster *roster = slot->state->roster;
    struct hermes_bytes subshares[INDEX_MAX];
    size_t count = 0;
    AUTO_RECORD struct record record = {
        .id = part->id, .coordinator = part->header.coordinator, .index = own_index, .threshold = roster->threshold};

    for (unsigned index = 1; index <= INDEX_MAX; index++)
        if (part->heard & index_bit(index))
            subshares[count++] = hermes_buffer_bytes(&part->subshares[index]);
    TRY(slot_scheme(&record.scheme, slot, &roster->params));
    TRY(share_assemble(&record.share, record.scheme, record.threshold, subshares, count));
    TRY(record_test(&record));
    part->record = record;
    record = (struct record){0};
    return HERMES_OK;
}

static hermes_status become_ready(struct node *node, struct slot *slot, struct part *part, unsigned own_index)
{
    const struct roster *roster = slot->state->roster;
    hermes_status status = assemble(slot, part, own_index);

    wipe_subshares(part->subshares);
    if (status == HERMES_ERR_VERIFY)
        report(node, slot, NODE_ALARM, "a dealer is faulty: %s", hermes_error_message());
    TRY(status);
    report(node, slot, NODE_ASSEMBLED, "assembled its share of epoch %" PRIu64, part->id.epoch);

    struct hermes_buffer ready = {0};
    step_request_begin(&ready, REQUEST_READY, slot, &part->id);
    hermes_write_field16(&ready, HERMES_BYTES(part->record.value, roster->params.size));
    call_send(node, slot, roster_at(roster, part->header.coordinator), REQUEST_READY, &ready);
    return HERMES_OK;
}

hermes_status handle_subshare(struct node *node, struct request *request)
{
    struct slot *slot;
    struct part *part;

    TRY(find_part(&slot, &part, node, request));
    struct stamp dealers_policy = stamp_read(&request->in);
    struct hermes_bytes subshare = hermes_read_field16(&request->in);
    TRY(hermes_reader_end(&request->in, "the request"));
    REQUIRE(subshare.size <= SUBSHARE_MAX_SIZE, HERMES_ERR_LIMIT, "the sub-share is too long for any key");

    const struct member *dealer = roster_find(slot->state->floor_roster, request->peer);
    const struct member *self = roster_find(slot->state->roster, own_key(node));
    struct stamp own_policy = policy_stamp(slot->state);
    REQUIRE(dealer && part->header.dealers & index_bit(dealer->index), HERMES_ERR_DENIED,
            "this identity is no dealer in that refresh");
    REQUIRE(self && part->header.receivers & index_bit(self->index), HERMES_ERR_INVALID,
            "this node is no receiver in that refresh");
    REQUIRE(!(part->heard & index_bit(dealer->index)), HERMES_ERR_EXISTS, "that dealer has been heard");

    /* A share never moves to a node that has missed a revocation. */
    REQUIRE(stamp_compare(&own_policy, &dealers_policy) >= 0, HERMES_ERR_STALE, "this node lacks the dealer's policy");

    hermes_write(&part->subshares[dealer->index], subshare.data, subshare.size);
    TRY(hermes_buffer_status(&part->subshares[dealer->index]));
    part->heard |= index_bit(dealer->index);
    return part->heard == part->header.dealers ? become_ready(node, slot, part, self->index) : HERMES_OK;
}

hermes_status handle_prepare(struct node *node, struct request *request)
{
    struct slot *slot;
    struct part *part;

    TRY(find_part(&slot, &part, node, request));
    TRY(hermes_reader_end(&request->in, "the request"));
    TRY(require_coordinator(slot, &part->header, request->peer));
    REQUIRE(part->record.share, HERMES_ERR_NOT_FOUND, "it has no new share");
    TRY(store_and_ack(node, slot, &part->record, request->reply));
    report(node, slot, NODE_PREPARED, "stored its share of epoch %" PRIu64, part->id.epoch);
    return HERMES_OK;
}
