/* Dealing a node's share on to the members who have made an offer. */
#include <inttypes.h>

#include <hermes/bytes.h>

#include "part.h"

struct subshares {
    struct hermes_buffer at[INDEX_MAX + 1];
};

static void subshares_wipe(struct subshares *subshares)
{
    for (size_t i = 0; i < COUNT_OF(subshares->at); i++)
        hermes_buffer_free(&subshares->at[i]);
}

static hermes_status check_offers(const struct key_state *state, const struct part *part, const struct offers *offers)
{
    if (offers->from & ~part->header.receivers || index_count(offers->from) < state->roster->quorum)
        return FAIL(HERMES_ERR_INVALID, "the offers are not those of a quorum of the receivers");
    FOR_EACH_INDEX (index, offers->from)
        TRY(offer_check(&offers->at[index], state, roster_at(state->roster, index), &part->digest));
    return HERMES_OK;
}

static hermes_status send_subshare(struct node *node, struct slot *slot, const struct part *part,
                                   struct signed_subshare *subshare, const struct offer *offer)
{
    AUTO_BUFFER struct hermes_buffer request = {0};

    TRY(subshare_sign(subshare, slot->state, node->identity, &part->digest));
    TRY(subshare_seal(&request, subshare, &part->header, offer));
    call_send(node, slot, roster_at(slot->state->roster, subshare->receiver), REQUEST_SUBSHARE,
              hermes_buffer_bytes(&request));
    return HERMES_OK;
}

static hermes_status deal(struct node *node, struct slot *slot, struct part *part, const struct record *own,
                          const struct offers *offers)
{
    const struct key_state *state = slot->state;
    const struct stamp policy = key_state_policy(state);
    const struct seats seats = seats_after(state, offers);
    struct signed_subshare subshare = {.dealer = own->index};
    AUTO_BUFFER struct hermes_buffer dealing = {0};
    CLEANUP(subshares_wipe) struct subshares values = {0};

    for (size_t i = 0; i < COUNT_OF(values.at); i++)
        values.at[i].secret = true;
    dealing_begin(&dealing, &policy, &seats);
    TRY(share_deal(values.at, &dealing, own->share, own->index, part->header.dealers, roster_shape(state->roster)));
    subshare.dealing.encoded = hermes_buffer_bytes(&dealing);
    FOR_EACH_INDEX (receiver, offers->from) {
        subshare.receiver = receiver;
        subshare.value = hermes_buffer_bytes(&values.at[receiver]);
        IGNORE(
            send_subshare(node, slot, part, &subshare, &offers->at[receiver])); /* a bad offer hurts only its maker */
    }
    part->own_dealing = dealing;
    dealing = (struct hermes_buffer){0};
    report(node, slot, NODE_DEALT, "dealt epoch %" PRIu64, part->header.parent.epoch + 1);
    return HERMES_OK;
}

hermes_status handle_deal(struct node *node, struct request *request)
{
    struct step step;
    struct part *part;
    struct offers offers;

    TRY(coordinator_step_open(&step, node, request));
    TRY(part_find(&part, &step));
    offers_read(&offers, &request->in);
    TRY(hermes_reader_end(&request->in, "the request"));

    const struct key_state *state = step.slot->state;
    const struct record *own = key_state_active(state);
    if (!own || !(part->header.dealers & index_bit(own->index)))
        return FAIL(HERMES_ERR_NOT_FOUND, "has no share to deal from");

    /* Dealing to a roster hands the key to its members, so its signer must be an admin now. */
    TRY_IN(admins_vouch(node->admins, &state->roster->envelope), "the roster is refused");
    if (part->own_dealing.size == 0) {
        TRY(check_offers(state, part, &offers));
        TRY(deal(node, step.slot, part, own, &offers));
    }
    write_bytes(request->reply, hermes_buffer_bytes(&part->own_dealing));
    return HERMES_OK;
}
