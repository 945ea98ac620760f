/* How a new share, from a split or a refresh, comes to be stored and acknowledged. */
#include "internal.h"

hermes_status store_and_ack(struct node *node, struct slot *slot, const struct record *record,
                            struct hermes_buffer *reply)
{
    struct sharing_id floor = key_state_floor(slot->state);

    REQUIRE(sharing_id_compare(&record->id, &floor) > 0, HERMES_ERR_STALE, "this node has a later sharing");

    /* A record never changes, since its ack may be in a certificate. */
    if (!key_state_record(slot->state, &record->id)) {
        AUTO(key_state_release) struct key_state *next = NULL;
        TRY(key_state_copy(&next, slot->state));
        TRY(key_state_add(next, record));
        TRY(slot_save(node, &slot, next));
    } else if (slot->failed_save_size != 0) {
        TRY(slot_save(node, &slot, slot->state)); /* the failed write may have replaced the record all the same */
    }

    const struct record *stored = key_state_record(slot->state, &record->id);
    AUTO_BUFFER struct hermes_buffer proof = {0};
    TRY(share_prove(&proof, stored->share, stored->index, proof_context(&stored->id)));

    struct ack ack = {.index = stored->index, .proof = hermes_buffer_bytes(&proof)};
    ack_sign(&ack, &stored->id, node->identity);
    ack_write(reply, &ack);
    return HERMES_OK;
}

hermes_status first_record_begin(struct record *record, struct slot **slot, const struct node *node,
                                 const struct header *header, struct hermes_bytes commitments)
{
    *slot = slot_find(node, &header->key_id);
    REQUIRE(*slot, HERMES_ERR_NOT_FOUND, "this node does not have the key's roster");
    const struct roster *roster = (*slot)->state->roster;
    const struct member *self = roster_find(roster, own_key(node));
    REQUIRE(stamp_compare(&header->roster, &roster->envelope.stamp) == 0, HERMES_ERR_STALE,
            "this node has another roster");
    REQUIRE(self && header->dealers == 0, HERMES_ERR_INVALID, "that is not a split for this node");

    const struct seats seats = seats_of_split(roster);
    const struct digest digest = seats_digest(&seats);
    *record = (struct record){
        .id = sharing_id_of(header, &digest, commitments), .index = self->index, .threshold = roster->threshold};
    TRY(slot_scheme(&record->scheme, *slot, &roster->params));
    return record_set_commitments(record, commitments);
}

hermes_status handle_import(struct node *node, struct request *request)
{
    struct header header = header_read(&request->in);
    struct hermes_bytes commitments = hermes_read_field16(&request->in);
    struct hermes_bytes share = hermes_read_rest(&request->in);
    TRY(hermes_reader_end(&request->in, "the request"));

    AUTO_RECORD struct record record = {0};
    struct slot *slot;
    TRY(first_record_begin(&record, &slot, node, &header, commitments));
    TRY(share_decode(&record.share, record.scheme, record.threshold, share));
    TRY(share_check(record.share, record.index, &(struct committed){roster_shape(slot->state->roster), commitments}));
    TRY(store_and_ack(node, slot, &record, request->reply));
    report(node, slot, NODE_IMPORTED, "share %u received from %s", record.index,
           admins_find(node->admins, request->peer)->name);
    return HERMES_OK;
}
