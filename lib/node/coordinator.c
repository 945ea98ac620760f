/* The steps of an attempt after the poll:
 *
 *   PROPOSE  dealers and receivers accept the header; each receiver makes an offer
 *   DEAL     dealers send sub-shares; each receiver checks its new share, and says READY
 *   PREPARE  receivers store their shares and sign acks; the certificate goes to everybody
 *
 * Checking before storing keeps bad or partial dealings off the disks, where only a later certificate could clear them.
 * Whatever goes wrong becomes a dispute, so that the next attempt has other dealers. */
#include <inttypes.h>

#include <hermes/bytes.h>

#include "attempt.h"

/* Once a quorum has finished a step, the others get as long again as it took, and this much more. */
enum {
    GRACE_MS = 500
};

static bool is_dealer(const struct attempt *attempt, const struct peer *peer)
{
    return (attempt->header.dealers & peer->old_bit) != 0;
}

/* The accuser is NULL where this node has seen the fault itself. */
static void open_dispute(const struct node *node, struct slot *slot, party_set accused, const struct peer *accuser,
                         enum grounds grounds)
{
    party_set others = ~(party_set)index_bit(slot->attempt->header.coordinator);

    disputes_add(&slot->disputes, accused & others, accuser ? accuser->party & others : 0, grounds, node->now.ms);
}

/* For an answer that fails its check. */
static enum grounds grounds_of(hermes_status status)
{
    return status == HERMES_ERR_MEMORY ? GROUNDS_SILENCE : GROUNDS_CONTRADICTION;
}

static void give_up_on(const struct node *node, struct slot *slot, struct peer *peer, enum grounds grounds,
                       const char *trouble)
{
    peer_in_trouble(peer, trouble);
    open_dispute(node, slot, peer->party, NULL, grounds);
}

/* Every step awaits its receivers. A receiver gets no DEAL, but answers it with READY. */
static hermes_status send_step(struct node *node, struct slot *slot, enum request_type type, index_set receivers,
                               struct hermes_buffer *body)
{
    struct attempt *attempt = slot->attempt;
    AUTO_BUFFER struct hermes_buffer request = {0};

    TRY(hermes_buffer_status(body));
    TRY(step_write(&request, slot->state, node->identity, type, &attempt->header, hermes_buffer_bytes(body)));
    attempt_begin_step(node, slot, type);
    attempt->dealers_awaited = type == REQUEST_PREPARE ? 0 : attempt->header.dealers;
    FOR_EACH_PEER (peer, attempt) {
        peer->awaited = (receivers & peer->new_bit) != 0;
        if (attempt->dealers_awaited & peer->old_bit || (peer->awaited && type != REQUEST_DEAL))
            call_send(node, slot, peer->member, type, hermes_buffer_bytes(&request));
    }
    return HERMES_OK;
}

/* ---- PROPOSE ---- */

hermes_status propose(struct node *node, struct slot *slot, party_set dealers, index_set receivers)
{
    struct attempt *attempt = slot->attempt;
    AUTO_BUFFER struct hermes_buffer body = {0};

    attempt->header = (struct header){
        .key_id = slot->id,
        .roster = attempt->roster->envelope.stamp,
        .parent = key_state_floor(slot->state),
        .receivers = receivers,
        .coordinator = roster_find(attempt->roster, own_key(node))->index,
        .unix_time = node->now.unix_time,
    };
    FOR_EACH_PEER (peer, attempt)
        attempt->header.dealers |= dealers & peer->party ? peer->old_bit : 0;
    randombytes_buf(attempt->header.nonce, sizeof attempt->header.nonce);
    attempt->digest = header_digest(&attempt->header);
    TRY(slot_scheme(&attempt->scheme, slot, &attempt->roster->params));
    hermes_write_u64(&body, node->now.ms);
    return send_step(node, slot, REQUEST_PROPOSE, receivers, &body);
}

static hermes_status take_offer(struct slot *slot, struct peer *peer, struct hermes_reader *fields)
{
    struct attempt *attempt = slot->attempt;

    if (!peer->awaited)
        return HERMES_OK; /* it only deals */

    struct offer *offer = &attempt->offers.at[peer->member->index];
    hermes_read(fields, offer, sizeof *offer);
    TRY(hermes_reader_end(fields, "its offer"));
    TRY(offer_check(offer, slot->state, peer->member, &attempt->digest));
    attempt->done |= peer->new_bit;
    peer->awaited = false;
    return HERMES_OK;
}

/* ---- DEAL ---- */

static hermes_status start_dealing(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    AUTO_BUFFER struct hermes_buffer body = {0};

    attempt->offers.from = attempt->done;
    attempt->seats = seats_after(slot->state, &attempt->offers);
    offers_write(&body, &attempt->offers);
    return send_step(node, slot, REQUEST_DEAL, attempt->offers.from, &body);
}

static hermes_status take_dealing(struct slot *slot, struct peer *peer, struct hermes_reader *fields)
{
    struct attempt *attempt = slot->attempt;
    struct dealing *dealing = &attempt->dealings[index_after(peer->old_bit, 0)];
    const struct digest seats = seats_digest(&attempt->seats);

    write_bytes(&peer->dealing, hermes_read_rest(fields));
    TRY(hermes_buffer_status(&peer->dealing));
    TRY(dealing_parse(dealing, slot->state, attempt->scheme, hermes_buffer_bytes(&peer->dealing)));
    REQUIRE(digest_equal(&dealing->seats, &seats), HERMES_ERR_VERIFY, "it deals to other seats than were offered");
    return HERMES_OK;
}

/* Whether the receiver has heard from each dealer what this node has. */
static bool agrees_on_dealings(const struct node *node, struct slot *slot, struct peer *receiver)
{
    struct attempt *attempt = slot->attempt;
    bool agrees = true;

    FOR_EACH_PEER (dealer, attempt) {
        if (!is_dealer(attempt, dealer))
            continue;
        unsigned index = index_after(dealer->old_bit, 0);
        struct digest ours = dealing_digest(&attempt->dealings[index]);
        bool heard = receiver->readiness.heard & dealer->old_bit;
        if (heard && digest_equal(&receiver->readiness.dealings[index], &ours))
            continue;
        agrees = false;
        peer_in_trouble_with(receiver, heard ? "has another dealing from" : "has no sub-share from", dealer->member);
        open_dispute(node, slot, dealer->party, receiver, heard ? GROUNDS_CONTRADICTION : GROUNDS_SILENCE);
    }
    return agrees;
}

/* READY may come before the dealers' replies, with which it is compared. */
static void judge_readiness(const struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    party_set dealers = 0;

    FOR_EACH_PEER (peer, attempt)
        dealers |= is_dealer(attempt, peer) ? peer->party : 0;
    FOR_EACH_PEER (peer, attempt) {
        bool unjudged = peer->readiness_unjudged;
        peer->readiness_unjudged = false;
        if (!unjudged || !agrees_on_dealings(node, slot, peer))
            continue;
        if (peer->readiness.has_share) {
            attempt->done |= peer->new_bit;
        } else {
            peer_in_trouble(peer, "says that its new share is wrong");
            open_dispute(node, slot, dealers, peer, GROUNDS_CONTRADICTION);
        }
    }
}

static hermes_status take_readiness(const struct node *node, struct slot *slot, struct peer *peer,
                                    struct hermes_reader *body)
{
    const struct attempt *attempt = slot->attempt;
    struct signed_subshare evidence = {.receiver = peer->member->index};

    readiness_read(&peer->readiness, body);
    TRY(hermes_reader_status(body, "its report"));
    if (body->rest.size == 0) {
        peer->readiness_unjudged = true;
        return HERMES_OK;
    }
    TRY(evidence_read(&evidence, slot->state, attempt->scheme, body));
    TRY(subshare_check_signature(&evidence, slot->state, &attempt->header));
    REQUIRE(subshare_is_wrong(&evidence, slot->state, attempt->scheme, &attempt->header), HERMES_ERR_VERIFY,
            "it complains of a sub-share that is right");

    const struct member *dealer = roster_at(attempt->old_roster, evidence.dealer);
    name_faulty(node, slot, dealer);
    peer_in_trouble_with(peer, "has a wrong sub-share from", dealer);
    return HERMES_OK;
}

/* ---- PREPARE ---- */

static hermes_status start_preparing(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;

    TRY(dealings_combine(&attempt->id, &attempt->commitments, slot->state, attempt->scheme, &attempt->header,
                         attempt->dealings));
    return send_step(node, slot, REQUEST_PREPARE, attempt->done, &(struct hermes_buffer){0});
}

static hermes_status take_ack(struct slot *slot, struct peer *peer, struct hermes_reader *fields)
{
    struct attempt *attempt = slot->attempt;

    peer->ack = ack_read(fields);
    TRY(hermes_reader_end(fields, "its ack"));
    REQUIRE(peer->ack.index == peer->member->index, HERMES_ERR_VERIFY, "its ack is that of another member");
    TRY(ack_check_signature(&peer->ack, &attempt->id, attempt->roster));
    write_bytes(&peer->proof, peer->ack.proof);
    TRY(hermes_buffer_status(&peer->proof));
    peer->ack.proof = hermes_buffer_bytes(&peer->proof);
    attempt->done |= peer->new_bit;
    peer->awaited = false;
    return HERMES_OK;
}

static hermes_status check_acked_proofs(struct attempt *attempt, index_set members)
{
    const struct committed sharing = {roster_shape(attempt->roster), hermes_buffer_bytes(&attempt->commitments)};
    struct proof proofs[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_PEER (peer, attempt)
        if (members & peer->new_bit)
            proofs[count++] = (struct proof){peer->ack.index, peer->ack.proof};
    TRY(proofs_check(attempt->scheme, &sharing, proof_context(&attempt->id), proofs, count));
    return HERMES_OK;
}

/* One would spoil the certificate. They are checked together, and only now: that is slow with a large key, and must not
 * use up the time for the acks. */
static void drop_false_proofs(const struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;

    if (check_acked_proofs(attempt, attempt->done) == HERMES_OK)
        return;
    FOR_EACH_PEER (peer, attempt) {
        hermes_status status = attempt->done & peer->new_bit ? check_acked_proofs(attempt, peer->new_bit) : HERMES_OK;
        if (status != HERMES_OK) {
            attempt->done &= ~peer->new_bit;
            give_up_on(node, slot, peer, grounds_of(status), hermes_error_message());
        }
    }
}

/* This node gets the certificate as every other does, so its own failing disk holds nobody back. */
static hermes_status certify(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    AUTO(certificate_release) struct certificate *certificate = NULL;
    AUTO_BUFFER struct hermes_buffer request = {0};
    struct ack acks[INDEX_MAX];
    size_t count = 0;

    drop_false_proofs(node, slot);
    if (index_count(attempt->done) < attempt->roster->quorum)
        return FAIL(HERMES_ERR_VERIFY, "too few nodes have proved their new share");
    FOR_EACH_PEER (peer, attempt)
        if (attempt->done & peer->new_bit)
            acks[count++] = peer->ack;
    TRY(certificate_build(&certificate, &attempt->header, &attempt->seats, hermes_buffer_bytes(&attempt->commitments),
                          acks, count));
    slot->own_certificate = certificate_digest(certificate);
    report(node, slot, NODE_CERTIFIED, "epoch %" PRIu64 " has %zu acks", certificate->id.epoch, certificate->count);

    struct sync announcement = {slot->id, summarize(node, slot), {.certificate = certificate->encoded}};
    announcement.summary.floor = certificate->id;
    sync_request_write(&request, &announcement);
    TRY(hermes_buffer_status(&request));
    FOR_EACH_PEER (peer, attempt)
        call_send(node, slot, peer->member, REQUEST_SYNC, hermes_buffer_bytes(&request));
    attempt_free(node, slot);
    schedule_after_certifying(node, slot);
    return HERMES_OK;
}

/* ---- From one step to the next ---- */

static const struct {
    hermes_status (*take_reply)(struct slot *slot, struct peer *peer, struct hermes_reader *fields);
    const char *deed;
    hermes_status (*go_on)(struct node *node, struct slot *slot);
} steps[] = {
    [REQUEST_PROPOSE] = {take_offer, "accepted the proposal", start_dealing},
    [REQUEST_DEAL] = {take_dealing, "received a new share", start_preparing},
    [REQUEST_PREPARE] = {take_ack, "stored a new share", certify},
};

/* Those in disputes do not count, or they could answer at once to have the others left behind, and then drop out. */
static void hurry_stragglers(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    const struct peer *self = attempt_peer(attempt, own_key(node));

    if (self->awaited || index_count(attempt->done & ~(index_set)attempt->excluded) < attempt->roster->quorum)
        return;
    attempt->deadline = earlier(attempt->deadline, node->now.ms + (node->now.ms - attempt->step_started) + GRACE_MS);
    schedule_update(node, slot);
}

static void advance(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    unsigned quorum = attempt->roster->quorum;

    if (attempt->dealers_awaited)
        return;
    judge_readiness(node, slot);
    if (attempt_awaits_anybody(attempt))
        hurry_stragglers(node, slot);
    else if (index_count(attempt->done) < quorum)
        attempt_fail(node, slot, "%u of the %u nodes needed %s", index_count(attempt->done), quorum,
                     steps[attempt->step].deed);
    else if (steps[attempt->step].go_on(node, slot) != HERMES_OK)
        attempt_fail(node, slot, "%s", hermes_error_message());
}

void coordinator_on_answer(struct node *node, struct slot *slot, struct peer *peer, hermes_status status,
                           struct hermes_reader *fields)
{
    struct attempt *attempt = slot->attempt;
    bool dealer = attempt->dealers_awaited & peer->old_bit;

    if (status != HERMES_OK) {
        give_up_on(node, slot, peer, GROUNDS_SILENCE,
                   status == HERMES_ERR_VERSION ? "runs another release" : hermes_error_message());
    } else if ((status = steps[attempt->step].take_reply(slot, peer, fields)) != HERMES_OK) {
        give_up_on(node, slot, peer, grounds_of(status), hermes_error_message());
    }
    attempt->dealers_awaited &= ~peer->old_bit;
    if (dealer && status != HERMES_OK)
        attempt_fail(node, slot, "a dealer dropped out");
    else
        advance(node, slot);
}

void coordinator_on_deadline(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;

    FOR_EACH_PEER (peer, attempt)
        if (attempt->dealers_awaited ? attempt->dealers_awaited & peer->old_bit : peer->awaited)
            give_up_on(node, slot, peer, GROUNDS_SILENCE, "no answer");
    if (attempt->dealers_awaited)
        attempt_fail(node, slot, "a dealer dropped out");
    else
        advance(node, slot);
}

hermes_status handle_ready(struct node *node, struct request *request)
{
    struct step step;

    TRY(step_open(&step, node, request));
    struct attempt *attempt = step.slot->attempt;
    if (!attempt || attempt->step != REQUEST_DEAL || !digest_equal(&attempt->digest, &step.digest))
        return FAIL(HERMES_ERR_STALE, "that refresh has moved on");

    struct peer *peer = attempt_peer(attempt, request->peer);
    REQUIRE(peer->awaited, HERMES_ERR_DENIED, "no report is expected from this identity");
    peer->awaited = false;

    hermes_status status = take_readiness(node, step.slot, peer, &request->in);
    if (status != HERMES_OK)
        give_up_on(node, step.slot, peer, grounds_of(status), hermes_error_message());
    advance(node, step.slot);
    return HERMES_OK;
}
