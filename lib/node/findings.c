/* Telling the admins what a node has found out about itself and its peers. */
#include <stdio.h>

#include "internal.h"

/* Only an admin can see whether another key still needs the shares in this state folder. */
void describe_lost_seat(char text[PAUSE_REASON_SIZE], const struct node *node, const struct slot *slot)
{
    const struct member *self = key_state_member(slot->state, own_key(node));

    snprintf(text, PAUSE_REASON_SIZE,
             "lost its seat: restored, emptied or copied. Read 'hermes status' first; then 'sharesd init' anew, and "
             "'hermes node set %s TOKEN'",
             self ? self->name : "NAME");
}

void report_lost_seat(const struct node *node, const struct slot *slot)
{
    char text[PAUSE_REASON_SIZE];

    describe_lost_seat(text, node, slot);
    report(node, slot, NODE_ALARM, "this node has %s", text);
}

void name_faulty(const struct node *node, struct slot *slot, const struct member *dealer)
{
    party_set party = party_of(slot->state, dealer);

    if (!(slot->disputes.faulty & party))
        report(node, slot, NODE_ALARM, "%s signed a wrong sub-share, so it is faulty or in hostile hands; replace it",
               dealer->name);
    slot->disputes.faulty |= party;
}

void node_suspect(struct node *node, struct node_time now, const struct key_id *key_id, const struct channel_key *peer)
{
    struct slot *slot = slot_find(node, key_id);
    const struct member *member = slot ? key_state_member(slot->state, peer) : NULL;

    node->now = now;
    if (member)
        disputes_add(&slot->disputes, party_of(slot->state, member), 0, GROUNDS_SIGNING, now.ms);
}

struct key_findings findings_of(const struct node *node, const struct slot *slot)
{
    return (struct key_findings){
        .key_id = slot->id,
        .roster = slot->state->roster->envelope.stamp,
        .seat_lost = slot->state->seat.lost,
        .faulty = (index_set)slot->disputes.faulty,
        .suspected = (index_set)disputes_suspects(&slot->disputes, node->now.ms),
    };
}

hermes_status handle_findings(struct node *node, struct request *request)
{
    struct key_id after = key_id_read(&request->in);
    size_t written = 0;

    TRY(hermes_reader_end(&request->in, "the request"));
    for (size_t i = slot_position_after(node, &after); i < node->slot_count && written < LIST_PAGE; i++) {
        struct key_findings findings = findings_of(node, node->slots[i]);
        if (findings.seat_lost || findings.faulty || findings.suspected) {
            findings_write(request->reply, &findings);
            written++;
        }
    }
    return HERMES_OK;
}
