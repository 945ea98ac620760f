#include "joint/bonds.h"

#include <string.h>
#include <sys/param.h>

#include <hermes/bytes.h>
#include <hermes/list.h>
#include <hermes/reader.h>

enum {
    PATIENCE_MS = 5000, /* for each message */
    PACE_MS = 1000,     /* between attempts, after a burst */
    OWN_BURST = 3,
    PEERS_BURST = 2 * OWN_BURST, /* a peer that restarts has forgotten its pace */

    /* Offers for one sharing beyond those that a start and a restart take are paced for the peer as a whole. */
    FREE_OFFERS = 2,
    EXTRA_PACE_MS = 500,
    OWN_EXTRA_BURST = 64,
    PEERS_EXTRA_BURST = 2 * OWN_EXTRA_BURST,
};

void bonds_init(struct bonds *bonds, struct post *post)
{
    bonds->post = post;
    TAILQ_INIT(&bonds->steps);
    TAILQ_INIT(&bonds->timed);
}

static bool offers(const struct bond *bond)
{
    return bond->sharing->index < bond->index;
}

static bool is_timed(enum bond_stage stage)
{
    return stage == BOND_PACED || stage == BOND_ANSWERED;
}

static void enter(struct bonds *bonds, struct bond *bond, enum bond_stage stage)
{
    if (is_timed(bond->stage))
        TAILQ_REMOVE(&bonds->timed, bond, timed);
    bond->stage = stage;
    if (is_timed(stage)) {
        TAILQ_INSERT_TAIL(&bonds->timed, bond, timed);
        post_wake_at(bonds->post, bond->due_ms);
    }
}

static void answer_inbound(const struct bonds *bonds, struct bond *bond, enum peer_answer answer)
{
    if (bond->inbound)
        post_answer(bonds->post, TAKE(bond->inbound), answer);
}

static void end_attempt(struct bonds *bonds, struct bond *bond, enum peer_answer answer)
{
    answer_inbound(bonds, bond, answer);
    pairing_draft_free(TAKE(bond->draft));
    pairing_release(TAKE(bond->unconfirmed));
    bond->attempt = 0;
    enter(bonds, bond, BOND_IDLE);
}

/* It loses its place too, or a bond that always fails would go before all others. */
static void give_up(struct bonds *bonds, struct bond *bond, enum peer_answer answer)
{
    end_attempt(bonds, bond, answer);
    bond->awaited = 0;
}

static void bond_stop(struct bonds *bonds, struct bond *bond)
{
    give_up(bonds, bond, ANSWER_MISMATCH);
}

void bonds_stop_needless(struct bonds *bonds, struct held_sharing *sharing)
{
    if (held_sharing_may_pair(sharing))
        return;
    FOR_EACH_INDEX (i, sharing->others)
        bond_stop(bonds, &sharing->bonds[i]);
}

void bond_wipe(struct bonds *bonds, struct bond *bond)
{
    bond_stop(bonds, bond);
    pairing_release(TAKE(bond->pairing));
}

/* Counts an attempt and returns 0, or returns when there may be one. */
static uint64_t pace(uint64_t *used_until_ms, uint64_t now, uint64_t pace_ms, uint64_t burst)
{
    uint64_t next = MAX(*used_until_ms, now) + pace_ms;

    if (next > now + burst * pace_ms)
        return next - burst * pace_ms;
    *used_until_ms = next;
    return 0;
}

/* The same, for the bond's limit and the peer's together. */
static uint64_t pace_own(struct bond *bond, uint64_t now)
{
    uint64_t begun_until_ms = bond->begun_until_ms;
    uint64_t due_ms = pace(&begun_until_ms, now, PACE_MS, OWN_BURST);

    if (!due_ms && bond->offers >= FREE_OFFERS && offers(bond))
        due_ms = pace(&bond->peer->begun_until_ms, now, EXTRA_PACE_MS, OWN_EXTRA_BURST);
    if (!due_ms)
        bond->begun_until_ms = begun_until_ms;
    return due_ms;
}

static bool admit_offer(struct bond *bond, uint64_t now)
{
    return !pace(&bond->offered_until_ms, now, PACE_MS, PEERS_BURST) &&
           (bond->offers < FREE_OFFERS || !pace(&bond->peer->offered_until_ms, now, EXTRA_PACE_MS, PEERS_EXTRA_BURST));
}

/* Offers to a peer that is down must not slow its return. */
static void refund_offer(struct bond *bond)
{
    if (--bond->offers >= FREE_OFFERS)
        bond->peer->begun_until_ms -= EXTRA_PACE_MS;
}

/* Returns the step's output. If memory is short, it ends the attempt and returns NULL. */
static struct hermes_buffer *queue_step(struct bonds *bonds, struct bond *bond, enum step_kind kind,
                                        struct hermes_bytes in)
{
    const struct joint_io *io = &bonds->post->io;
    struct joint_step *step = joint_step_new(kind, bond->sharing, index_bit(bond->index), bond->attempt);

    if (!step) {
        end_attempt(bonds, bond, ANSWER_REFUSED);
        return NULL;
    }
    io->fresh(io->context, &step->fresh);
    step->draft = TAKE(bond->draft);
    write_bytes(&step->in[bond->index], in);
    TAILQ_INSERT_TAIL(&bonds->steps, step, link);
    enter(bonds, bond, BOND_BUSY);
    return &step->out[bond->index];
}

static bool call_peer(const struct bonds *bonds, const struct bond *bond, enum peer_request_kind kind,
                      struct hermes_buffer *message)
{
    struct joint_call call = {.request.kind = kind, .serial = bond->attempt};

    return post_send(bonds->post, bond, call, message, bonds->post->now + PATIENCE_MS);
}

static void offer(struct bonds *bonds, struct bond *bond)
{
    bond->attempt = ++bonds->post->serials;
    bond->offers++;

    struct hermes_buffer *out = queue_step(bonds, bond, STEP_OFFER, NO_BYTES);
    if (out)
        post_begin_request(bonds->post, out, bond, (struct peer_request){.kind = PEER_OFFER});
}

static void ask(const struct bonds *bonds, struct bond *bond, struct hermes_bytes in_place_of)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct joint_call call = {.request.kind = PEER_ASK, .repeated = in_place_of.size > 0};

    post_begin_request(bonds->post, &message, bond, (struct peer_request){.kind = PEER_ASK, .body = in_place_of});
    bond->asking = post_send(bonds->post, bond, call, &message, bonds->post->now + PATIENCE_MS);
}

void bond_want(struct bonds *bonds, struct bond *bond)
{
    uint64_t now = bonds->post->now;

    if (bond->pairing || bond->stage != BOND_IDLE || bond->asking || !held_sharing_may_pair(bond->sharing) ||
        bond->peer->barred_until_ms > now)
        return;
    bond->due_ms = pace_own(bond, now);
    if (bond->due_ms)
        enter(bonds, bond, BOND_PACED);
    else if (offers(bond))
        offer(bonds, bond);
    else
        ask(bonds, bond, NO_BYTES);
}

void bond_await(struct bonds *bonds, struct bond *bond)
{
    if (!bond->awaited)
        bond->awaited = ++bonds->post->serials;
    bond_want(bonds, bond);
}

static bool has_pairing_named(const struct bond *bond, struct hermes_bytes id)
{
    return bond->pairing && same_bytes(id, HERMES_BYTES(pairing_id(bond->pairing), PAIRING_ID_SIZE));
}

/* An ask may have crossed the offer that it asks for, so only one that names the pairing costs it. */
static void handle_ask(struct bonds *bonds, struct bond *bond, const struct peer_request *request, void *inbound)
{
    if (bond->pairing && !has_pairing_named(bond, request->body)) {
        post_answer_member(bonds->post, bond, inbound, &request->tag, ANSWER_MISMATCH);
        return;
    }
    answer_inbound(bonds, bond, ANSWER_REFUSED);
    bond->inbound = inbound;
    pairing_release(TAKE(bond->pairing));
    bond_want(bonds, bond);
}

/* The present pairing stays until the next is made, since the offer may be an old one that was held up. The ticket
 * keeps a confirmation from meeting any answer but its own, which would look like cheating. */
static void handle_offer(struct bonds *bonds, struct bond *bond, const struct peer_request *request, void *inbound)
{
    const struct joint_io *io = &bonds->post->io;
    AUTO_BUFFER struct hermes_buffer fresh = {0};

    end_attempt(bonds, bond, ANSWER_REFUSED);
    bond->attempt = ++bonds->post->serials;
    bond->offers++;
    bond->inbound = inbound;
    bond->inbound_tag = request->tag;
    io->fresh(io->context, &fresh);

    struct hermes_reader random = hermes_reader_of(hermes_buffer_bytes(&fresh));
    hermes_read(&random, bond->ticket, TICKET_SIZE);
    for (size_t i = 0; i < TICKET_SIZE; i++) /* two offers get two tickets, even if the fresh bytes repeat */
        bond->ticket[i] ^= request->tag.bytes[i];
    struct hermes_buffer *out = queue_step(bonds, bond, STEP_ANSWER, request->body);
    if (out) {
        post_begin_reply(bonds->post, out);
        hermes_write(out, bond->ticket, TICKET_SIZE);
    }
}

void bond_handle(struct bonds *bonds, struct bond *bond, const struct peer_request *request, void *inbound)
{
    enum peer_request_kind kind = request->kind;

    if (kind == PEER_ASK && offers(bond)) {
        handle_ask(bonds, bond, request, inbound);
    } else if (kind == PEER_OFFER && !offers(bond) && admit_offer(bond, bonds->post->now)) {
        handle_offer(bonds, bond, request, inbound);
    } else if (kind == PEER_CONFIRM && bond->stage == BOND_ANSWERED &&
               memcmp(request->ticket, bond->ticket, TICKET_SIZE) == 0) {
        bond->inbound = inbound;
        queue_step(bonds, bond, STEP_ACCEPT, request->body);
    } else {
        post_answer(bonds->post, inbound, kind == PEER_CONFIRM ? ANSWER_MISMATCH : ANSWER_REFUSED);
    }
}

static void adopt(struct bonds *bonds, struct bond *bond, struct pairing *pairing)
{
    pairing_release(bond->pairing);
    bond->pairing = pairing;
    bond->awaited = 0;
    end_attempt(bonds, bond, ANSWER_DONE);
    bonds->post->io.paired(bonds->post->io.context);
}

static void confirm(struct bonds *bonds, struct bond *bond, struct hermes_bytes body)
{
    struct peer_request request = {.kind = PEER_CONFIRM};
    struct hermes_reader in = hermes_reader_of(body);

    hermes_read(&in, request.ticket, TICKET_SIZE);
    struct hermes_buffer *out = queue_step(bonds, bond, STEP_CONFIRM, hermes_read_rest(&in));
    if (out)
        post_begin_request(bonds->post, out, bond, request);
}

static enum joint_result result_of(enum peer_answer answer)
{
    if (answer == ANSWER_DONE)
        return JOINT_DONE;
    return answer == ANSWER_MISMATCH ? JOINT_MISMATCH : JOINT_UNREACHED;
}

static enum joint_result hear_failure(struct bonds *bonds, struct bond *bond, enum peer_answer answer)
{
    bool asked = bond->inbound != NULL;

    /* A peer that has asked meanwhile has come by the sharing, or has restarted. */
    give_up(bonds, bond, ANSWER_DONE);
    if (!asked)
        return result_of(answer);
    bond_want(bonds, bond);
    return JOINT_DONE;
}

static enum joint_result hear_of_ask(const struct bonds *bonds, struct bond *bond, const struct joint_call *call,
                                     const struct peer_reply *reply)
{
    bond->asking = false;
    if (bond->pairing || bond->stage != BOND_IDLE)
        return JOINT_DONE;
    if (reply->answer != ANSWER_MISMATCH || reply->body.size == 0 || call->repeated)
        return result_of(reply->answer);
    ask(bonds, bond, reply->body);
    return JOINT_DONE;
}

enum joint_result bond_hear(struct bonds *bonds, struct bond *bond, const struct joint_call *call,
                            const struct peer_reply *reply)
{
    if (call->request.kind == PEER_ASK)
        return hear_of_ask(bonds, bond, call, reply);
    if (call->serial != bond->attempt)
        return JOINT_DONE;
    if (reply->answer != ANSWER_DONE && call->request.kind == PEER_OFFER && !bond->inbound)
        refund_offer(bond);
    if (reply->answer != ANSWER_DONE)
        return hear_failure(bonds, bond, reply->answer);
    if (call->request.kind == PEER_OFFER)
        confirm(bonds, bond, reply->body);
    else
        adopt(bonds, bond, TAKE(bond->unconfirmed));
    return JOINT_DONE;
}

/* The reply is later than the round, so if the round's pairing is still this node's, the peer's is no older one. */
void bond_compare(struct bond *bond, const struct joint_call *call, struct hermes_bytes peers_id)
{
    struct hermes_bytes used = ARRAY_BYTES(call->pairing_id);

    if (has_pairing_named(bond, used) && peers_id.size > 0 && !same_bytes(used, peers_id))
        pairing_release(TAKE(bond->pairing));
}

struct bond *bond_of_step(const struct joint_step *step)
{
    struct bond *bond = &step->sharing->bonds[index_after(step->peers, 0)];

    return bond->attempt == step->serial ? bond : NULL;
}

/* Whether the node can sign without this pairing, or can once those that runs asked for earlier are made. */
static bool is_spare(const struct bond *bond)
{
    const struct held_sharing *sharing = bond->sharing;
    unsigned signers = 1;

    FOR_EACH_INDEX (i, sharing->others & ~index_bit(bond->index)) {
        const struct bond *other = &sharing->bonds[i];
        bool under_way = other->stage != BOND_IDLE || other->asking;
        signers += other->pairing || (under_way && other->awaited && other->awaited < bond->awaited);
    }
    return signers >= sharing->shape.threshold;
}

/* The lowest goes first. When many keys must pair up at once, their runs are late, and clients start rivals among other
 * nodes. If those took turns with the first ones, no pairing would be made in time. */
static uint64_t rank(const struct bond *bond)
{
    if (!bond->awaited)
        return UINT64_MAX;
    return bond->awaited + (is_spare(bond) ? UINT64_MAX / 2 : 0);
}

struct joint_step *bonds_next_step(struct bonds *bonds)
{
    struct joint_step *chosen = NULL;
    uint64_t lowest = UINT64_MAX;

    TAILQ_FOREACH_REMOVING (step, &bonds->steps, link) {
        const struct bond *bond = bond_of_step(step);
        if (!bond) {
            TAILQ_REMOVE(&bonds->steps, step, link);
            joint_step_free(step);
            continue;
        }

        uint64_t own = rank(bond);
        if (!chosen || own < lowest) {
            chosen = step;
            lowest = own;
        }
    }
    if (chosen)
        TAILQ_REMOVE(&bonds->steps, chosen, link);
    return chosen;
}

static bool use_step(struct bonds *bonds, struct bond *bond, struct joint_step *step)
{
    struct hermes_buffer *out = &step->out[bond->index];

    switch (step->kind) {
    case STEP_OFFER:
        bond->draft = TAKE(step->draft);
        return call_peer(bonds, bond, PEER_OFFER, out);
    case STEP_ANSWER:
        bond->draft = TAKE(step->draft);
        bond->due_ms = bonds->post->now + PATIENCE_MS;
        enter(bonds, bond, BOND_ANSWERED);
        post_respond(bonds->post, bond, TAKE(bond->inbound), &bond->inbound_tag, out);
        return true;
    case STEP_CONFIRM:
        bond->unconfirmed = TAKE(step->pairing);
        return call_peer(bonds, bond, PEER_CONFIRM, out);
    default:
        adopt(bonds, bond, TAKE(step->pairing));
        return true;
    }
}

enum joint_result bond_finish_step(struct bonds *bonds, struct bond *bond, struct joint_step *step)
{
    if (step->done && use_step(bonds, bond, step))
        return JOINT_DONE;
    give_up(bonds, bond, ANSWER_REFUSED);
    return JOINT_FAILED;
}

void bonds_tick(struct bonds *bonds)
{
    TAILQ_FOREACH_REMOVING (bond, &bonds->timed, timed) {
        if (bond->due_ms > bonds->post->now) {
            post_wake_at(bonds->post, bond->due_ms);
        } else if (bond->stage == BOND_PACED) {
            enter(bonds, bond, BOND_IDLE);
            bond_want(bonds, bond);
        } else {
            bond_stop(bonds, bond);
        }
    }
}
