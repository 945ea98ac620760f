/* The steps of an attempt after the poll:
 *
 *   PROPOSE  dealers and receivers accept the header
 *   DEAL     dealers send sub-shares; each receiver answers READY with its test value; the sharing is tested
 *   PREPARE  receivers store their shares and sign acks; the certificate goes to everybody
 *
 * Testing before storing keeps bad or partial dealings off the disks, where only a later certificate could clear them.
 */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "attempt.h"

/* Once a quorum has finished a step, the others get as long again as it took, and this much more. */
enum {
    GRACE_MS = 500
};

static bool is_dealer(const struct attempt *attempt, const struct peer *peer)
{
    return (attempt->header.dealers & peer->old_bit) != 0;
}

static void send_step(struct node *node, struct slot *slot, const struct peer *peer)
{
    struct hermes_buffer request = {0};

    step_request_begin(&request, slot->attempt->step, slot, &slot->attempt->id);
    call_send(node, slot, peer->member, slot->attempt->step, &request);
}

void propose(struct node *node, struct slot *slot, index_set dealers, index_set receivers)
{
    struct attempt *attempt = slot->attempt;

    attempt->header = (struct header){
        .key_id = slot->id,
        .roster = attempt->roster->envelope.stamp,
        .parent = key_state_floor(slot->state),
        .dealers = dealers,
        .receivers = receivers,
        .coordinator = roster_find(attempt->roster, own_key(node))->index,
        .unix_time = node->now.unix_time,
    };
    randombytes_buf(attempt->header.nonce, sizeof attempt->header.nonce);
    attempt->id = header_id(&attempt->header);
    attempt_begin_step(node, slot, REQUEST_PROPOSE);
    FOR_EACH_PEER (peer, attempt) {
        if (!is_dealer(attempt, peer) && !(receivers & peer->new_bit))
            continue;
        struct hermes_buffer request = {0};
        request_begin(&request, REQUEST_PROPOSE);
        header_write(&request, &attempt->header);
        call_send(node, slot, peer->member, REQUEST_PROPOSE, &request);
        peer->awaited = true;
    }
}

static void start_dealing(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    index_set accepted = attempt->done;

    attempt_begin_step(node, slot, REQUEST_DEAL);
    FOR_EACH_PEER (peer, attempt) {
        peer->awaited = (accepted & peer->new_bit) != 0;
        if (is_dealer(attempt, peer))
            send_step(node, slot, peer);
    }
}

static hermes_status test_sharing(struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    AUTO(scheme_release) struct scheme *scheme = NULL;
    struct partial values[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_PEER (peer, attempt)
        if (attempt->done & peer->new_bit)
            values[count++] = (struct partial){peer->member->index, peer->value.data};
    TRY(slot_scheme(&scheme, slot, &attempt->roster->params));
    return sharing_check(scheme, test_context(&attempt->id), attempt->roster->threshold, values, count);
}

static void start_preparing(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    index_set ready = attempt->done;

    if (test_sharing(slot) != HERMES_OK) {
        report(node, slot, NODE_ALARM, "a new sharing failed its test, so a node is faulty: %s",
               hermes_error_message());
        attempt_fail(node, slot, "the new sharing failed its test");
        return;
    }
    attempt_begin_step(node, slot, REQUEST_PREPARE);
    FOR_EACH_PEER (peer, attempt) {
        peer->awaited = (ready & peer->new_bit) != 0;
        if (peer->awaited)
            send_step(node, slot, peer);
    }
}

static hermes_status build_certificate(struct certificate **out, struct attempt *attempt)
{
    struct ack acks[INDEX_MAX];
    size_t count = 0;

    FOR_EACH_PEER (peer, attempt) {
        if (!(attempt->done & peer->new_bit))
            continue;
        acks[count] = (struct ack){.index = peer->member->index, .value = hermes_buffer_bytes(&peer->value)};
        memcpy(acks[count++].signature, peer->signature, SIGNATURE_SIZE);
    }
    return certificate_build(out, &attempt->header, acks, count);
}

/* This node gets the certificate as every other does, so its own failing disk holds nobody back. */
static void certify(struct node *node, struct slot *slot)
{
    AUTO(certificate_release) struct certificate *certificate = NULL;

    if (build_certificate(&certificate, slot->attempt) != HERMES_OK) {
        attempt_fail(node, slot, "%s", hermes_error_message());
        return;
    }
    report(node, slot, NODE_CERTIFIED, "epoch %" PRIu64 " has %zu acks", certificate->id.epoch, certificate->count);

    struct sync announcement = {slot->id, summarize(node, slot), {.certificate = certificate->encoded}};
    announcement.summary.floor = certificate->id;
    FOR_EACH_PEER (peer, slot->attempt) {
        struct hermes_buffer request = {0};
        sync_request_write(&request, &announcement);
        call_send(node, slot, peer->member, REQUEST_SYNC, &request);
    }
    attempt_free(node, slot);
    schedule_after_proposal(node, slot); /* until its own commit sets the time */
}

static bool awaits_dealer(struct attempt *attempt)
{
    FOR_EACH_PEER (peer, attempt)
        if (attempt->step == REQUEST_PROPOSE && peer->awaited && is_dealer(attempt, peer))
            return true;
    return false;
}

static void shorten_deadline(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    uint64_t grace_ends = node->now.ms + (node->now.ms - attempt->step_started) + GRACE_MS;

    if (grace_ends < attempt->deadline)
        attempt->deadline = grace_ends;
    schedule_update(node, slot);
}

static void advance(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    unsigned done = index_count(attempt->done);
    unsigned quorum = attempt->roster->quorum;

    if (attempt_awaits_anybody(attempt)) {
        if (done >= quorum && !awaits_dealer(attempt))
            shorten_deadline(node, slot);
    } else if (done < quorum) {
        const char *deed = attempt->step == REQUEST_PROPOSE ? "accepted the proposal"
                           : attempt->step == REQUEST_DEAL  ? "received a new share"
                                                            : "stored a new share";
        attempt_fail(node, slot, "%u of the %u nodes needed %s", done, quorum, deed);
    } else if (attempt->step == REQUEST_PROPOSE) {
        start_dealing(node, slot);
    } else if (attempt->step == REQUEST_DEAL) {
        start_preparing(node, slot);
    } else {
        certify(node, slot);
    }
}

static hermes_status take_ack(const struct attempt *attempt, struct peer *peer, struct hermes_reader *fields)
{
    struct ack ack = ack_read(fields);

    TRY(hermes_reader_end(fields, "its ack"));
    REQUIRE(ack.index == peer->member->index && ack.value.size == peer->value.size &&
                memcmp(ack.value.data, peer->value.data, ack.value.size) == 0,
            HERMES_ERR_VERIFY, "its ack is for another share");
    TRY(ack_verify(&ack, &attempt->id, attempt->roster));
    memcpy(peer->signature, ack.signature, SIGNATURE_SIZE);
    return HERMES_OK;
}

void attempt_on_answer(struct node *node, struct slot *slot, const struct channel_key *peer_key, enum request_type type,
                       hermes_status status, struct hermes_reader *fields)
{
    struct attempt *attempt = slot->attempt;
    struct peer *peer = attempt_peer(attempt, peer_key);

    if (!peer || type != attempt->step)
        return;
    if (type == REQUEST_DEAL && status == HERMES_OK)
        return; /* what counts is the receivers' READY */
    if (type == REQUEST_PREPARE && status == HERMES_OK)
        status = take_ack(attempt, peer, fields);

    peer->awaited = false;
    if (status == HERMES_OK)
        attempt->done |= peer->new_bit & attempt->header.receivers;
    else
        peer_in_trouble(peer, hermes_error_message());

    if (type == REQUEST_SYNC) {
        peer->polled = false;
        poll_advance(node, slot);
    } else if (status != HERMES_OK && type != REQUEST_PREPARE && is_dealer(attempt, peer)) {
        attempt_fail(node, slot, "a dealer dropped out");
    } else {
        advance(node, slot);
    }
}

void attempt_on_deadline(struct node *node, struct slot *slot)
{
    struct attempt *attempt = slot->attempt;
    bool dealer_missing = awaits_dealer(attempt);

    FOR_EACH_PEER (peer, attempt) {
        if (!peer->awaited)
            continue;
        peer_in_trouble(peer, attempt->step == REQUEST_DEAL ? "not every dealer reached it in time" : "no answer");
        peer->polled = false;
    }
    attempt->poll_overdue = true;
    if (attempt->step == REQUEST_SYNC)
        poll_advance(node, slot);
    else if (dealer_missing)
        attempt_fail(node, slot, "a dealer dropped out");
    else
        advance(node, slot);
}

hermes_status handle_ready(struct node *node, struct request *request)
{
    struct key_id key_id = key_id_read(&request->in);
    struct sharing_id id = sharing_id_read(&request->in);
    struct hermes_bytes value = hermes_read_field16(&request->in);
    TRY(hermes_reader_end(&request->in, "the request"));

    struct slot *slot = slot_find(node, &key_id);
    struct attempt *attempt = slot ? slot->attempt : NULL;
    REQUIRE(attempt && attempt->step == REQUEST_DEAL && sharing_id_compare(&attempt->id, &id) == 0, HERMES_ERR_STALE,
            "that refresh has moved on");
    struct peer *peer = attempt_peer(attempt, request->peer);
    REQUIRE(peer && peer->awaited, HERMES_ERR_DENIED, "no value is expected from this identity");
    REQUIRE(value.size == attempt->roster->params.size, HERMES_ERR_MALFORMED, "the test value has the wrong length");

    hermes_write(&peer->value, value.data, value.size);
    TRY(hermes_buffer_status(&peer->value));
    peer->awaited = false;
    attempt->done |= peer->new_bit;
    advance(node, slot);
    return HERMES_OK;
}
