#include "joint/signings.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

#include <hermes/bytes.h>
#include <hermes/list.h>

enum {
    ENDED_LIMIT = 4096,
    CALL_SLACK_MS = 1000 /* a live peer answers before the call times out, which would cost its link */
};

enum signing_stage {
    SIGNING_EARLY,
    SIGNING_WAITING, /* for its turn and its pairings */
    SIGNING_COMMITTING,
    SIGNING_COMMITTED, /* for every peer's round 1 */
    SIGNING_OPENING,
    SIGNING_OPENED, /* for every peer's round 2 */
    SIGNING_FINISHING,
    SIGNING_ENDED,
};

/* A peer's round 1, or its round 2. */
struct message {
    SLIST_ENTRY(message) link;
    struct peer *peer;
    struct joint_name sharing;
    void *inbound; /* until a round 1 is answered */
    struct tag tag;
    struct hermes_buffer body;
};

SLIST_HEAD(messages, message);

struct signing {
    struct run_name name;
    TAILQ_ENTRY(signing) link;
    enum signing_stage stage;
    uint64_t due_ms;
    struct messages round1, round2;
    enum peer_answer last_word; /* once it has ended */

    /* From the client's request until the end. */
    uint64_t serial;
    void *order;
    struct held_sharing *sharing;
    index_set peers;
    uint8_t input[P256_SCALAR_SIZE];
    uint64_t deadline_ms;
    struct place place;
    struct run *run; /* a step has it while it is computed */
    index_set have_round1, have_round2, gave_up;
};

void signings_init(struct signings *signings, struct post *post, struct bonds *bonds)
{
    *signings = (struct signings){.post = post, .bonds = bonds};
    TAILQ_INIT(&signings->early);
    TAILQ_INIT(&signings->live);
    TAILQ_INIT(&signings->ended);
    TAILQ_INIT(&signings->steps);
    run_lanes_init(&signings->lanes);
}

/* ---- Birth and end ---- */

static int compare_names(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct run_name));
}

static struct signing *find(const struct signings *signings, const struct run_name *name)
{
    struct signing **found = tfind(name, &signings->by_name, compare_names);

    return found ? *found : NULL;
}

static bool is_live(const struct signing *signing)
{
    return signing && signing->stage != SIGNING_EARLY && signing->stage != SIGNING_ENDED;
}

static struct signing *find_live(const struct signings *signings, const struct run_name *name, uint64_t serial)
{
    struct signing *signing = find(signings, name);

    return is_live(signing) && signing->serial == serial ? signing : NULL;
}

static void set_due(struct signings *signings, struct signing *signing, uint64_t due_ms)
{
    signing->due_ms = due_ms;
    post_wake_at(signings->post, due_ms);
}

static uint64_t halfway(uint64_t now, uint64_t deadline_ms)
{
    return now + (deadline_ms - now + 1) / 2;
}

/* NULL if memory is short. */
static struct signing *find_or_add(struct signings *signings, const struct run_name *name)
{
    struct signing *found = find(signings, name);
    if (found)
        return found;

    AUTO_FREE struct signing *signing = calloc(1, sizeof *signing);
    if (!signing)
        return NULL;
    signing->name = *name;
    if (!tsearch(signing, &signings->by_name, compare_names))
        return NULL;
    TAILQ_INSERT_TAIL(&signings->early, signing, link);
    set_due(signings, signing, signings->post->now + JOINT_EARLY_MS);
    return TAKE(signing);
}

static void message_free(struct message *message)
{
    hermes_buffer_free(&message->body);
    free(message);
}

static struct message *pop(struct messages *messages)
{
    struct message *message = SLIST_FIRST(messages);

    if (message)
        SLIST_REMOVE_HEAD(messages, link);
    return message;
}

static struct message *message_from(const struct messages *messages, const struct peer *peer)
{
    struct message *message = SLIST_FIRST(messages);

    while (message && message->peer != peer)
        message = SLIST_NEXT(message, link);
    return message;
}

static struct message *message_new(const struct bond *from, struct hermes_bytes body, void *inbound)
{
    struct message *message = malloc(sizeof *message);

    if (message) {
        *message = (struct message){.peer = from->peer, .sharing = from->sharing->name, .inbound = inbound};
        write_bytes(&message->body, body);
    }
    return message;
}

static void turn_away(const struct signings *signings, const struct signing *signing, struct message *message,
                      enum peer_answer answer)
{
    bool same_sharing = signing->sharing && joint_name_equal(&signing->sharing->name, &message->sharing);
    const struct bond *bond = same_sharing ? held_sharing_bond(signing->sharing, &message->peer->name) : NULL;

    if (message->inbound)
        post_answer_member(signings->post, bond, message->inbound, &message->tag, answer);
    message_free(message);
}

static void forget(struct signings *signings, struct signing *signing)
{
    TAILQ_REMOVE(&signings->ended, signing, link);
    signings->ended_count--;
    tdelete(signing, &signings->by_name, compare_names);
    free(signing);
}

/* What is left answers peers that come late, and keeps the client from using the nonce again at once. */
static void close_down(struct signings *signings, struct signing *signing, enum peer_answer last_word)
{
    bool early = signing->stage == SIGNING_EARLY;

    for (struct message *message; (message = pop(&signing->round1));) {
        message->peer->early -= early;
        turn_away(signings, signing, message, last_word);
    }
    for (struct message *message; (message = pop(&signing->round2));)
        message_free(message);
    if (signing->place.lane)
        run_lanes_leave(&signings->lanes, &signing->place);
    run_free(TAKE(signing->run));
    if (signing->sharing) {
        signing->sharing->runs--;
        bonds_stop_needless(signings->bonds, signing->sharing);
        held_sharing_release(TAKE(signing->sharing));
    }

    TAILQ_REMOVE(early ? &signings->early : &signings->live, signing, link);
    signing->stage = SIGNING_ENDED;
    signing->last_word = last_word;
    signing->due_ms = signings->post->now + JOINT_EARLY_MS;
    TAILQ_INSERT_TAIL(&signings->ended, signing, link);
    if (++signings->ended_count > ENDED_LIMIT)
        forget(signings, TAILQ_FIRST(&signings->ended));
}

/* Only peers spoke of it, so the client may still use its nonce. */
static void drop_early(struct signings *signings, struct signing *signing)
{
    close_down(signings, signing, ANSWER_REFUSED);
    forget(signings, signing);
}

static void forget_old(struct signings *signings)
{
    TAILQ_FOREACH_REMOVING (signing, &signings->ended, link) {
        if (signing->due_ms > signings->post->now)
            break;
        forget(signings, signing);
    }
}

static void tell(const struct signings *signings, void *order, struct joint_outcome outcome)
{
    signings->post->io.finish(signings->post->io.context, order, &outcome);
}

static void end(struct signings *signings, struct signing *signing, enum joint_result result, index_set peers)
{
    enum peer_answer last_word = peers ? ANSWER_GAVE_UP : ANSWER_REFUSED;

    tell(signings, signing->order, (struct joint_outcome){.result = result, .peers = peers});
    close_down(signings, signing, result == JOINT_MISMATCH ? ANSWER_MISMATCH : last_word);
}

void signings_decline(struct signings *signings, const struct run_name *name)
{
    struct signing *signing = find_or_add(signings, name);

    if (signing && signing->stage == SIGNING_EARLY)
        close_down(signings, signing, ANSWER_REFUSED);
}

void signings_clear(struct signings *signings)
{
    TAILQ_FOREACH_REMOVING (signing, &signings->early, link)
        close_down(signings, signing, ANSWER_MISMATCH);
    TAILQ_FOREACH_REMOVING (signing, &signings->live, link)
        end(signings, signing, JOINT_MISMATCH, 0);
    TAILQ_FOREACH_REMOVING (signing, &signings->ended, link)
        forget(signings, signing);
}

/* ---- The rounds ---- */

static index_set awaited(const struct signing *signing)
{
    if (signing->stage == SIGNING_WAITING)
        return held_sharing_unpaired(signing->sharing, signing->peers);
    if (signing->stage == SIGNING_COMMITTED)
        return signing->peers & ~signing->have_round1 & ~signing->gave_up;
    return signing->stage == SIGNING_OPENED ? signing->peers & ~signing->have_round2 : 0;
}

index_set signings_awaited(const struct signings *signings, const struct run_name *name)
{
    const struct signing *signing = find(signings, name);

    return signing ? awaited(signing) : 0;
}

/* Moves the run, and the peers' messages if there are any, into a step. If memory is short, it ends the signing. */
static struct joint_step *step_for(struct signings *signings, struct signing *signing, enum step_kind kind,
                                   const struct messages *inputs)
{
    struct joint_step *step = joint_step_new(kind, signing->sharing, signing->peers, signing->serial);

    if (!step) {
        end(signings, signing, JOINT_FAILED, 0);
        return NULL;
    }
    step->name = signing->name;
    step->run = TAKE(signing->run);
    signing->stage++;
    FOR_EACH_INDEX (i, signing->peers) {
        const struct bond *bond = &signing->sharing->bonds[i];
        struct message *message = inputs ? message_from(inputs, bond->peer) : NULL;
        if (message) {
            step->in[i] = message->body;
            message->body = (struct hermes_buffer){0};
        }
        if (kind == STEP_ROUND1)
            post_begin_request(signings->post, &step->out[i], bond,
                               (struct peer_request){.kind = PEER_ROUND, .run = signing->name});
        if (kind == STEP_ROUND2)
            post_begin_reply(signings->post, &step->out[i]);
    }
    return step;
}

/* A peer that gave up because of a third is named only if this node has nothing against any other. */
static void advance(struct signings *signings, struct signing *signing)
{
    struct joint_step *step = NULL;

    if (signing->gave_up && (signing->have_round1 | signing->gave_up) == signing->peers)
        end(signings, signing, JOINT_UNREACHED, signing->gave_up);
    else if (signing->stage == SIGNING_COMMITTED && signing->have_round1 == signing->peers)
        step = step_for(signings, signing, STEP_ROUND2, &signing->round1);
    else if (signing->stage == SIGNING_OPENED && signing->have_round2 == signing->peers)
        step = step_for(signings, signing, STEP_ROUND3, &signing->round2);
    if (step)
        TAILQ_INSERT_TAIL(&signings->steps, step, link);
}

static index_set signer_bit(const struct signing *signing, const struct joint_name *peer)
{
    const struct bond *bond = held_sharing_bond(signing->sharing, peer);

    return bond ? index_bit(bond->index) & signing->peers : 0;
}

/* Takes the message into a live signing. Returns its sender if that is a signer with another sharing. */
static index_set take_round1(struct signings *signings, struct signing *signing, struct message *message)
{
    index_set sender = signer_bit(signing, &message->peer->name);

    if (!sender || !joint_name_equal(&message->sharing, &signing->sharing->name)) {
        turn_away(signings, signing, message, ANSWER_MISMATCH);
        return sender;
    }
    SLIST_INSERT_HEAD(&signing->round1, message, link);
    signing->have_round1 |= sender;
    if (signing->place.state == PLACE_QUEUED || signing->place.state == PLACE_LAPSED) {
        run_lanes_move(&signings->lanes, &signing->place, PLACE_CALLED);
        set_due(signings, signing, signing->deadline_ms);
    }
    return 0;
}

static bool is_ready(void *context, struct held_sharing *sharing, index_set peers)
{
    index_set unpaired = held_sharing_unpaired(sharing, peers);

    FOR_EACH_INDEX (i, unpaired)
        bond_await(context, &sharing->bonds[i]);
    return !unpaired;
}

static struct joint_outcome judge_request(const struct signings *signings, const struct joint_request *request,
                                          const struct held_sharing *sharing)
{
    index_set signers = request->signers;
    index_set barred = 0;

    if (!sharing || sharing->withdrawn || (signers & ~sharing->shape.members) ||
        index_count(signers) != sharing->shape.threshold || !(signers & index_bit(sharing->index)))
        return (struct joint_outcome){.result = JOINT_MISMATCH};
    if (request->input.size != P256_SCALAR_SIZE)
        return (struct joint_outcome){.result = JOINT_FAILED};
    if (request->deadline_ms <= signings->post->now)
        return (struct joint_outcome){.result = JOINT_EXPIRED};
    FOR_EACH_INDEX (i, signers & sharing->others)
        if (sharing->bonds[i].peer->barred_until_ms > signings->post->now)
            barred |= index_bit(i);
    return (struct joint_outcome){.result = barred ? JOINT_DEVIATED : JOINT_DONE, .peers = barred};
}

static void make_live(struct signings *signings, struct signing *signing, const struct joint_request *request,
                      struct held_sharing *sharing)
{
    uint64_t now = signings->post->now;
    struct messages early = signing->round1;
    index_set differing = 0;

    TAILQ_REMOVE(&signings->early, signing, link);
    TAILQ_INSERT_TAIL(&signings->live, signing, link);
    signing->stage = SIGNING_WAITING;
    signing->serial = ++signings->post->serials;
    signing->sharing = held_sharing_keep(sharing);
    sharing->runs++;
    memcpy(signing->input, request->input.data, sizeof signing->input);
    signing->deadline_ms = request->deadline_ms;

    /* A wait for a pairing is no sign of overload, so it may take until a lapsed run would end. */
    uint64_t due_ms = halfway(now, signing->deadline_ms);
    set_due(signings, signing, awaited(signing) ? halfway(due_ms, signing->deadline_ms) : due_ms);

    SLIST_INIT(&signing->round1);
    for (struct message *message; (message = pop(&early));) {
        message->peer->early--;
        differing |= take_round1(signings, signing, message);
    }
    if (differing)
        end(signings, signing, JOINT_MISMATCH, differing);
    else
        is_ready(signings->bonds, sharing, signing->peers);
}

void signings_begin(struct signings *signings, const struct joint_request *request, struct held_sharing *sharing,
                    void *order)
{
    forget_old(signings);

    struct signing *signing = find_or_add(signings, &request->name);
    if (!signing || signing->stage != SIGNING_EARLY) {
        tell(signings, order, (struct joint_outcome){.result = signing ? JOINT_REPEATED : JOINT_FAILED});
        return;
    }

    struct joint_outcome verdict = judge_request(signings, request, sharing);
    signing->order = order;
    if (verdict.result != JOINT_DONE) {
        end(signings, signing, verdict.result, verdict.peers);
        return;
    }
    signing->peers = request->signers & sharing->others;
    if (run_lanes_join(&signings->lanes, &signing->place, &request->name.client, sharing, signing->peers))
        make_live(signings, signing, request, sharing);
    else
        end(signings, signing, JOINT_SHED, 0);
}

/* The oldest goes, since a message whose request is really on its way waits only for a moment. */
static void drop_oldest_early(struct signings *signings, struct peer *peer)
{
    for (struct signing *signing = TAILQ_FIRST(&signings->early); signing; signing = TAILQ_NEXT(signing, link)) {
        struct message *message = message_from(&signing->round1, peer);
        if (!message)
            continue;
        SLIST_REMOVE(&signing->round1, message, message, link);
        peer->early--;
        turn_away(signings, signing, message, ANSWER_REFUSED);
        if (SLIST_EMPTY(&signing->round1))
            drop_early(signings, signing);
        return;
    }
}

/* The channel sends a request again when it has lost its link. The first body stands, and is answered only once. */
static void hear_again(const struct signings *signings, struct message *first, const struct tag *tag, void *inbound)
{
    void *spare = inbound;

    if (first->inbound && tag_equal(&first->tag, tag)) {
        spare = first->inbound;
        first->inbound = inbound;
    }
    post_answer(signings->post, spare, ANSWER_REFUSED);
}

static void add_round1(struct signings *signings, struct signing *signing, struct message *message)
{
    if (signing->stage == SIGNING_EARLY) {
        SLIST_INSERT_HEAD(&signing->round1, message, link);
        if (++message->peer->early > JOINT_EARLY_LIMIT)
            drop_oldest_early(signings, message->peer);
        return;
    }

    index_set differing = take_round1(signings, signing, message);
    if (differing)
        end(signings, signing, JOINT_MISMATCH, differing);
    else
        advance(signings, signing);
}

void signings_handle(struct signings *signings, const struct bond *from, const struct peer_request *request,
                     void *inbound)
{
    if (from->sharing->withdrawn && !is_live(find(signings, &request->run))) {
        post_answer(signings->post, inbound, ANSWER_MISMATCH);
        return;
    }

    struct signing *signing = find_or_add(signings, &request->run);
    if (!signing || signing->stage == SIGNING_ENDED) {
        post_answer_member(signings->post, from, inbound, &request->tag, signing ? signing->last_word : ANSWER_REFUSED);
        return;
    }

    struct message *message = message_from(&signing->round1, from->peer);
    if (message) {
        hear_again(signings, message, &request->tag, inbound);
        return;
    }
    message = message_new(from, request->body, inbound);
    if (!message) {
        post_answer(signings->post, inbound, ANSWER_REFUSED);
        return;
    }
    message->tag = request->tag;
    add_round1(signings, signing, message);
}

void signings_note_other_sharing(struct signings *signings, const struct run_name *name, const struct joint_name *from)
{
    struct signing *signing = find(signings, name);
    index_set sender = is_live(signing) ? signer_bit(signing, from) : 0;

    if (sender)
        end(signings, signing, JOINT_MISMATCH, sender);
}

void signings_hear(struct signings *signings, const struct joint_call *call, const struct peer_reply *reply)
{
    struct signing *signing = find_live(signings, &call->request.run, call->serial);
    if (!signing)
        return;

    const struct bond *from = held_sharing_bond(signing->sharing, &call->peer);
    index_set sender = index_bit(from->index);
    if (reply->answer == ANSWER_MISMATCH || reply->answer == ANSWER_REFUSED) {
        end(signings, signing, reply->answer == ANSWER_MISMATCH ? JOINT_MISMATCH : JOINT_UNREACHED, sender);
        return;
    }
    if (reply->answer == ANSWER_GAVE_UP) {
        signing->gave_up |= sender;
    } else {
        struct message *message = message_new(from, reply->body, NULL);
        if (!message) {
            end(signings, signing, JOINT_FAILED, 0);
            return;
        }
        SLIST_INSERT_HEAD(&signing->round2, message, link);
        signing->have_round2 |= sender;
    }
    advance(signings, signing);
}

struct joint_step *signings_next_later_round(struct signings *signings)
{
    for (struct joint_step *step; (step = TAILQ_FIRST(&signings->steps));) {
        TAILQ_REMOVE(&signings->steps, step, link);
        if (find_live(signings, &step->name, step->serial))
            return step;
        joint_step_free(step);
    }
    return NULL;
}

static hermes_status make_run(const struct signings *signings, struct signing *signing)
{
    const struct joint_io *io = &signings->post->io;
    AUTO_BUFFER struct hermes_buffer fresh = {.secret = true};
    struct pairing *pairings[RUN_SLOTS] = {0};
    struct signer self = held_sharing_signer(signing->sharing);
    struct run_request request = {
        .signers = signing->peers | index_bit(self.index),
        .client = ARRAY_BYTES(signing->name.client.bytes),
        .nonce = ARRAY_BYTES(signing->name.nonce),
        .digest = ARRAY_BYTES(signing->input),
    };

    FOR_EACH_INDEX (i, signing->peers) {
        struct bond *bond = &signing->sharing->bonds[i];
        pairings[i] = bond->pairing;
        bond->used = true;
    }
    io->fresh(io->context, &fresh);
    TRY(hermes_buffer_status(&fresh));

    hermes_status status = run_new(&signing->run, &self, &request, pairings, hermes_buffer_bytes(&fresh));
    hermes_secret_wipe_stack();
    return status;
}

static index_set clogged(const struct signing *signing)
{
    index_set peers = 0;

    FOR_EACH_INDEX (i, signing->peers)
        if (signing->sharing->bonds[i].peer->calls >= JOINT_CALL_LIMIT)
            peers |= index_bit(i);
    return peers;
}

struct joint_step *signings_next_first_round(struct signings *signings)
{
    for (struct place *place; (place = run_lanes_next(&signings->lanes, is_ready, signings->bonds));) {
        struct signing *signing = (struct signing *)((char *)place - offsetof(struct signing, place));
        set_due(signings, signing, signing->deadline_ms);
        if (clogged(signing)) {
            end(signings, signing, JOINT_UNREACHED, clogged(signing));
            continue;
        }
        if (make_run(signings, signing) != HERMES_OK) {
            end(signings, signing, JOINT_FAILED, 0);
            continue;
        }

        struct joint_step *step = step_for(signings, signing, STEP_ROUND1, NULL);
        if (!step)
            continue;
        FOR_EACH_INDEX (i, step->peers)
            memcpy(step->pairing_ids[i], pairing_id(step->sharing->bonds[i].pairing), PAIRING_ID_SIZE);
        return step;
    }
    return NULL;
}

static bool send_round1(const struct signings *signings, const struct signing *signing, struct joint_step *step)
{
    uint64_t deadline_ms = MAX(signing->deadline_ms, signings->post->now + JOINT_EARLY_MS) + CALL_SLACK_MS;
    struct joint_call call = {.request = {.kind = PEER_ROUND, .run = signing->name}, .serial = signing->serial};

    FOR_EACH_INDEX (i, signing->peers) {
        memcpy(call.pairing_id, step->pairing_ids[i], PAIRING_ID_SIZE);
        if (!post_send(signings->post, &signing->sharing->bonds[i], call, &step->out[i], deadline_ms))
            return false;
    }
    return true;
}

static void send_round2(const struct signings *signings, const struct signing *signing, struct joint_step *step)
{
    FOR_EACH_INDEX (i, signing->peers) {
        const struct bond *bond = &signing->sharing->bonds[i];
        struct message *message = message_from(&signing->round1, bond->peer);
        post_respond(signings->post, bond, TAKE(message->inbound), &message->tag, &step->out[i]);
    }
}

static enum joint_result result_of(enum run_fault fault)
{
    if (fault == RUN_FAULT_NONE || fault == RUN_FAULT_LOCAL)
        return JOINT_FAILED;
    if (fault == RUN_FAULT_CONTEXT || fault == RUN_FAULT_PAIRING || fault == RUN_FAULT_ECHO)
        return JOINT_MISMATCH;
    return JOINT_DEVIATED;
}

void signings_finish_step(struct signings *signings, struct joint_step *step)
{
    struct signing *signing = find_live(signings, &step->name, step->serial);

    if (!signing)
        return;
    if (!step->done) {
        end(signings, signing, result_of(step->failure.fault), step->failure.peers);
    } else if (signing->deadline_ms <= signings->post->now) {
        end(signings, signing, JOINT_EXPIRED, 0);
    } else if (step->kind == STEP_ROUND3) {
        tell(signings, signing->order, (struct joint_outcome){.partial = ARRAY_BYTES(step->partial)});
        close_down(signings, signing, ANSWER_REFUSED);
    } else if (step->kind == STEP_ROUND1 && !send_round1(signings, signing, step)) {
        end(signings, signing, JOINT_FAILED, 0);
    } else {
        if (step->kind == STEP_ROUND2)
            send_round2(signings, signing, step);
        signing->run = TAKE(step->run);
        signing->stage++;
        advance(signings, signing);
    }
}

/* ---- What ends runs from outside ---- */

void signings_lose_bond(struct signings *signings, const struct bond *bond, enum joint_result result)
{
    const struct held_sharing *sharing = bond->sharing;
    index_set peer = index_bit(bond->index);

    TAILQ_FOREACH_REMOVING (signing, &signings->live, link)
        if (signing->stage == SIGNING_WAITING && signing->sharing == sharing && (awaited(signing) & peer))
            end(signings, signing, result, peer);
}

void signings_lose_peer(struct signings *signings, const struct peer *peer)
{
    TAILQ_FOREACH_REMOVING (signing, &signings->live, link) {
        index_set signer = signer_bit(signing, &peer->name);
        if (signer)
            end(signings, signing, JOINT_DEVIATED, signer);
    }
}

void signings_lose_sharing(struct signings *signings, const struct held_sharing *sharing)
{
    TAILQ_FOREACH_REMOVING (signing, &signings->live, link) {
        if (signing->sharing != sharing)
            continue;
        signing->deadline_ms = MIN(signing->deadline_ms, signings->post->now + JOINT_LINGER_MS);
        set_due(signings, signing, MIN(signing->due_ms, signing->deadline_ms));
    }
}

/* After half of the client's patience a node no longer begins a run by itself, or under overload every run would begin
 * too late to end. It can still be called for a while, since a peer may just have begun it. */
static void fall_due(struct signings *signings, struct signing *signing)
{
    uint64_t now = signings->post->now;
    index_set peers = awaited(signing);

    if (signing->place.state == PLACE_QUEUED && !peers && signing->deadline_ms > now) {
        run_lanes_move(&signings->lanes, &signing->place, PLACE_LAPSED);
        set_due(signings, signing, halfway(now, signing->deadline_ms));
    } else if (signing->sharing->withdrawn) {
        end(signings, signing, JOINT_MISMATCH, 0);
    } else {
        end(signings, signing, peers ? JOINT_UNREACHED : JOINT_EXPIRED, peers);
    }
}

void signings_tick(struct signings *signings)
{
    struct post *post = signings->post;

    TAILQ_FOREACH_REMOVING (signing, &signings->early, link) {
        if (signing->due_ms > post->now) {
            post_wake_at(post, signing->due_ms);
            break;
        }
        drop_early(signings, signing);
    }
    TAILQ_FOREACH_REMOVING (signing, &signings->live, link) {
        if (signing->due_ms > post->now)
            post_wake_at(post, signing->due_ms);
        else
            fall_due(signings, signing);
    }
    forget_old(signings);
}
