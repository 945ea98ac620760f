/* Receiving a new share: the offer, the sub-shares, the report to the coordinator, and the ack. */
#include <inttypes.h>

#include <hermes/bytes.h>

#include "part.h"
#include "seat.h"

/* A key that is offered and then forgotten would cost the node its seat. What was read at a start may be from a write
 * that never finished, so it is written once more. */
static hermes_status save_next_seat_key(struct node *node, struct slot *slot)
{
    AUTO(key_state_release) struct key_state *next = NULL;

    if (slot->saved_since_start && slot->state->seat.count > 0)
        return HERMES_OK;
    TRY(key_state_copy(&next, slot->state));
    if (next->seat.count == 0)
        TRY(seat_add_key(&next->seat));
    return slot_save(node, &slot, next);
}

hermes_status receiver_offer(struct node *node, struct slot *slot, struct part *part)
{
    TRY(save_next_seat_key(node, slot));
    part->box_secret = hermes_secret_alloc(crypto_box_SECRETKEYBYTES);
    REQUIRE_MEMORY(part->box_secret);
    crypto_box_keypair(part->offer.box_key, part->box_secret);
    part->offer.next_seat = slot->state->seat.keys[0].public;
    return offer_sign(&part->offer, slot->state, node->identity, &part->digest);
}

static void received_wipe(struct received *received)
{
    hermes_buffer_free(&received->dealing);
    hermes_buffer_free(&received->opened);
}

void receiver_wipe(struct part *part)
{
    hermes_secret_free(TAKE(part->box_secret));
    FOR_EACH_INDEX (dealer, part->heard)
        received_wipe(&part->from[dealer]);
    part->heard = 0;
    part->report_at = HERMES_NEVER;
}

static hermes_status assemble(const struct node *node, const struct slot *slot, struct part *part)
{
    const struct roster *roster = slot->state->roster;
    struct dealing dealings[INDEX_MAX + 1] = {0};
    struct hermes_bytes values[INDEX_MAX];
    size_t count = 0;
    AUTO_BUFFER struct hermes_buffer commitments = {0};
    AUTO_RECORD struct record record = {.coordinator = part->header.coordinator,
                                        .index = own_index(node, slot->state->roster),
                                        .threshold = roster->threshold,
                                        .scheme = scheme_keep(part->scheme),
                                        .made_at = node->now.ms};

    FOR_EACH_INDEX (dealer, part->heard) {
        dealings[dealer] = part->from[dealer].subshare.dealing;
        values[count++] = part->from[dealer].subshare.value;
    }
    TRY(dealings_combine(&record.id, &commitments, slot->state, part->scheme, &part->header, dealings));
    TRY(share_assemble(&record.share, part->scheme, record.threshold, values, count));
    TRY(share_check(record.share, record.index,
                    &(struct committed){roster_shape(roster), hermes_buffer_bytes(&commitments)}));
    TRY(record_set_commitments(&record, hermes_buffer_bytes(&commitments)));
    part->record = record;
    record = (struct record){0};
    report(node, slot, NODE_ASSEMBLED, "assembled its share of epoch %" PRIu64, part->record.id.epoch);
    return HERMES_OK;
}

/* Returns one of the wrong sub-shares, or NULL. Any other stays secret, whoever disputes it. */
static const struct signed_subshare *name_wrong_dealers(struct node *node, struct slot *slot, const struct part *part)
{
    const struct signed_subshare *evidence = NULL;

    FOR_EACH_INDEX (dealer, part->heard) {
        if (!subshare_is_wrong(&part->from[dealer].subshare, slot->state, part->scheme, &part->header))
            continue;
        evidence = &part->from[dealer].subshare;
        name_faulty(node, slot, roster_at(slot->state->floor_roster, dealer));
    }
    return evidence;
}

static hermes_status send_readiness(struct node *node, struct slot *slot, struct part *part)
{
    struct readiness readiness = {.heard = part->heard};
    const struct signed_subshare *evidence = NULL;
    AUTO_BUFFER struct hermes_buffer body = {0};
    AUTO_BUFFER struct hermes_buffer request = {0};

    FOR_EACH_INDEX (dealer, part->heard)
        readiness.dealings[dealer] = dealing_digest(&part->from[dealer].subshare.dealing);
    if (part->heard == part->header.dealers) {
        hermes_status status = assemble(node, slot, part);
        if (status == HERMES_ERR_MEMORY) /* no dealer is to blame */
            return status;
        readiness.has_share = status == HERMES_OK;
        evidence = readiness.has_share ? NULL : name_wrong_dealers(node, slot, part);
    }
    readiness_write(&body, &readiness, evidence);
    TRY(hermes_buffer_status(&body));
    TRY(step_write(&request, slot->state, node->identity, REQUEST_READY, &part->header, hermes_buffer_bytes(&body)));
    call_send(node, slot, roster_at(slot->state->roster, part->header.coordinator), REQUEST_READY,
              hermes_buffer_bytes(&request));
    return HERMES_OK;
}

void receiver_report(struct node *node, struct slot *slot, struct part *part)
{
    IGNORE(send_readiness(node, slot, part)); /* the coordinator takes that as silence */
    receiver_wipe(part);
}

static hermes_status receive(struct received *received, const struct key_state *state, const struct part *part,
                             struct hermes_reader *in)
{
    struct signed_subshare *subshare = &received->subshare;
    const struct stamp own_policy = key_state_policy(state);

    write_bytes(&received->dealing, hermes_read_field16(in));
    TRY(hermes_buffer_status(&received->dealing));
    TRY(dealing_parse(&subshare->dealing, state, part->scheme, hermes_buffer_bytes(&received->dealing)));
    TRY(subshare_open(subshare, &received->opened, hermes_read_rest(in), &part->offer, part->box_secret));
    TRY(subshare_check_signature(subshare, state, &part->header));

    /* A share never moves to a node whose policy is older, and may lack a revocation. */
    REQUIRE(own_policy.version >= subshare->dealing.policy.version, HERMES_ERR_STALE,
            "this node lacks the dealer's policy");
    return HERMES_OK;
}

/* One that is refused changes nothing: anybody with an old copy of the dealer's identity may have sent it. */
hermes_status handle_subshare(struct node *node, struct request *request)
{
    struct step step;
    struct part *part;

    TRY(step_open(&step, node, request));
    TRY(part_find(&part, &step));

    struct slot *slot = step.slot;
    unsigned dealer = step.sender->index;
    if (!part->box_secret || part->heard & index_bit(dealer))
        return FAIL(HERMES_ERR_STALE, "this node awaits no sub-share from that dealer");

    CLEANUP(received_wipe)
    struct received received = {.opened.secret = true,
                                .subshare = {.dealer = dealer, .receiver = own_index(node, slot->state->roster)}};
    TRY(receive(&received, slot->state, part, &request->in));
    part->from[dealer] = received;
    received = (struct received){0};
    part->heard |= index_bit(dealer);
    part->report_at = earlier(part->report_at, node->now.ms + node->timeout_ms);
    if (part->heard == part->header.dealers)
        receiver_report(node, slot, part);
    schedule_update(node, slot);
    return HERMES_OK;
}

hermes_status handle_prepare(struct node *node, struct request *request)
{
    struct step step;
    struct part *part;

    TRY(coordinator_step_open(&step, node, request));
    TRY(part_find(&part, &step));
    TRY(hermes_reader_end(&request->in, "the request"));
    if (!part->record.share)
        return FAIL(HERMES_ERR_NOT_FOUND, "it has no new share");
    TRY(store_and_ack(node, step.slot, &part->record, request->reply));
    report(node, step.slot, NODE_PREPARED, "stored its share of epoch %" PRIu64, part->record.id.epoch);
    return HERMES_OK;
}
