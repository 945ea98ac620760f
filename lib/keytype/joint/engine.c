/* The interface of joint.h: it finds out whom and what each event concerns, and passes it to bonds or signings. */
#include <hermes/clock.h>

#include "joint/signings.h"

enum {
    RUNS_PER_PAIRING_STEP = 8 /* they take about as long */
};

struct joint {
    struct post post;
    struct sharings sharings;
    struct bonds bonds;
    struct signings signings;
    unsigned runs_due;       /* that may begin before the next step of a pairing */
    uint64_t quiet_until_ms; /* for alarms that name nobody */
};

hermes_status joint_new(struct joint **out, const struct joint_io *io)
{
    AUTO_FREE struct joint *joint = calloc(1, sizeof *joint);

    REQUIRE_MEMORY(joint);
    TRY(post_init(&joint->post, io));
    bonds_init(&joint->bonds, &joint->post);
    signings_init(&joint->signings, &joint->post, &joint->bonds);
    *out = TAKE(joint);
    return HERMES_OK;
}

void joint_forget(struct joint *joint, uint64_t now)
{
    joint->post.now = now;
    for (struct held_sharing *sharing = LIST_FIRST(&joint->sharings.all); sharing;
         sharing = LIST_NEXT(sharing, of_node))
        FOR_EACH_INDEX (i, sharing->others)
            bond_wipe(&joint->bonds, &sharing->bonds[i]);
    signings_clear(&joint->signings);

    /* Every step that waits is stale now, so these free them all. */
    signings_next_later_round(&joint->signings);
    bonds_next_step(&joint->bonds);
}

void joint_free(struct joint *joint)
{
    if (!joint)
        return;
    joint_forget(joint, joint->post.now);
    while (!LIST_EMPTY(&joint->sharings.all))
        held_sharing_release(LIST_FIRST(&joint->sharings.all));
    sharings_clear(&joint->sharings);
    free(joint);
}

/* ---- Sharings ---- */

/* Two nodes that signed with a sharing that they still have will likely sign with the next, and should not wait then.
 */
static bool signed_lately(const struct bond *bond)
{
    for (struct held_sharing *older = LIST_NEXT(bond->sharing, of_key); older; older = LIST_NEXT(older, of_key)) {
        const struct bond *former = held_sharing_bond(older, &bond->peer->name);
        if (former && former->used)
            return true;
    }
    return false;
}

static hermes_status hold(struct joint *joint, const struct joint_name *key, const struct joint_sharing *given)
{
    struct held_sharing *sharing = sharings_find(&joint->sharings, key, &given->name);

    if (sharing && !sharing->withdrawn && held_sharing_is(sharing, given))
        return HERMES_OK;
    TRY(sharings_add(&sharing, &joint->sharings, joint->post.now, key, given));
    FOR_EACH_INDEX (i, sharing->others)
        if (signed_lately(&sharing->bonds[i]))
            bond_want(&joint->bonds, &sharing->bonds[i]);
    return HERMES_OK;
}

static bool is_among(const struct held_sharing *sharing, const struct joint_sharing *given, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (held_sharing_is(sharing, &given[i]))
            return true;
    return false;
}

static void withdraw(struct joint *joint, struct held_sharing *sharing)
{
    sharing->withdrawn = true;
    bonds_stop_needless(&joint->bonds, sharing);
    signings_lose_sharing(&joint->signings, sharing);
    held_sharing_release(sharing);
}

hermes_status joint_set_key(struct joint *joint, uint64_t now, const struct joint_name *key,
                            const struct joint_sharing *sharings, size_t count)
{
    hermes_status status = HERMES_OK;

    joint->post.now = now;
    for (size_t i = 0; i < count && status == HERMES_OK; i++)
        status = hold(joint, key, &sharings[i]);
    for (struct held_sharing *sharing = sharings_first(&joint->sharings, key), *next; sharing; sharing = next) {
        next = LIST_NEXT(sharing, of_key);
        if (!sharing->withdrawn && !is_among(sharing, sharings, count))
            withdraw(joint, sharing);
    }
    return status;
}

/* ---- Clients ---- */

void joint_begin(struct joint *joint, uint64_t now, const struct joint_request *request, void *order)
{
    joint->post.now = now;
    signings_begin(&joint->signings, request, sharings_find(&joint->sharings, &request->key, &request->sharing), order);
}

void joint_decline(struct joint *joint, uint64_t now, const struct run_name *name)
{
    joint->post.now = now;
    signings_decline(&joint->signings, name);
}

index_set joint_awaited(const struct joint *joint, const struct run_name *name)
{
    return signings_awaited(&joint->signings, name);
}

/* ---- Peers ---- */

void joint_handle(struct joint *joint, uint64_t now, const struct joint_name *from, struct hermes_bytes request,
                  void *inbound)
{
    struct peer_request parsed;
    struct tag tag;

    joint->post.now = now;
    if (!tag_split(&tag, &request) || peer_request_parse(&parsed, request) != HERMES_OK) {
        post_answer(&joint->post, inbound, ANSWER_REFUSED);
        return;
    }
    parsed.tag = tag;

    struct held_sharing *sharing = sharings_find(&joint->sharings, &parsed.key, &parsed.sharing);
    struct bond *bond = held_sharing_bond(sharing, from);
    if (!sharing && parsed.kind == PEER_ROUND)
        signings_note_other_sharing(&joint->signings, &parsed.run, from);
    if (!sharing || (!held_sharing_may_pair(sharing) && parsed.kind != PEER_ROUND))
        post_answer(&joint->post, inbound, ANSWER_MISMATCH);
    else if (!bond || bond->peer->barred_until_ms > now || !post_is_from(bond, NULL, request, &tag))
        post_answer(&joint->post, inbound, ANSWER_REFUSED);
    else if (parsed.kind == PEER_ROUND)
        signings_handle(&joint->signings, bond, &parsed, inbound);
    else
        bond_handle(&joint->bonds, bond, &parsed, inbound);
}

static void hear(struct joint *joint, const struct joint_call *call, struct hermes_bytes message)
{
    struct held_sharing *sharing = sharings_find(&joint->sharings, &call->request.key, &call->request.sharing);
    struct bond *bond = held_sharing_bond(sharing, &call->peer);
    struct peer_reply reply = post_read_reply(bond, call, message);

    if (call->request.kind == PEER_ROUND) {
        if (bond && reply.answer == ANSWER_MISMATCH)
            bond_compare(bond, call, reply.body);
        signings_hear(&joint->signings, call, &reply);
    } else if (bond && held_sharing_may_pair(sharing)) {
        enum joint_result result = bond_hear(&joint->bonds, bond, call, &reply);
        if (result != JOINT_DONE)
            signings_lose_bond(&joint->signings, bond, result);
    }
}

void joint_complete(struct joint *joint, uint64_t now, struct joint_call *call, struct hermes_bytes reply)
{
    joint->post.now = now;
    call->callee->calls--;
    hear(joint, call, reply);
    free(call);
}

void joint_fail(struct joint *joint, uint64_t now, struct joint_call *call)
{
    joint_complete(joint, now, call, (struct hermes_bytes){0});
}

/* ---- Arithmetic ---- */

/* Pairings and new runs share the time about equally, so that neither starves the other. */
struct joint_step *joint_next_step(struct joint *joint, uint64_t now)
{
    joint->post.now = now;

    struct joint_step *step = signings_next_later_round(&joint->signings);
    if (step)
        return step;
    if (joint->runs_due == 0)
        step = bonds_next_step(&joint->bonds);
    if (!step)
        step = signings_next_first_round(&joint->signings);
    if (!step)
        step = bonds_next_step(&joint->bonds);
    if (step && !step_is_of_run(step))
        joint->runs_due = RUNS_PER_PAIRING_STEP;
    else if (step && joint->runs_due > 0)
        joint->runs_due--;
    return step;
}

static void bar(struct joint *joint, struct bond *bond, const char *check)
{
    const struct joint_io *io = &joint->post.io;
    struct peer *peer = bond->peer;

    if (peer->barred_until_ms <= joint->post.now)
        io->alarm(io->context, &bond->sharing->key, &peer->name, check);
    peer->barred_until_ms = joint->post.now + JOINT_BAR_MS;
    bond_wipe(&joint->bonds, bond);
    signings_lose_peer(&joint->signings, peer);
}

/* This holds even if the step's run has ended meanwhile. */
static void act_on_failure(struct joint *joint, const struct joint_step *step)
{
    const struct joint_io *io = &joint->post.io;
    const char *check = step_is_of_run(step) ? run_fault_name(step->failure.fault) : "pairing";

    FOR_EACH_INDEX (i, step->failure.blamed)
        bar(joint, &step->sharing->bonds[i], check);
    if (step->failure.fault == RUN_FAULT_SUM && joint->quiet_until_ms <= joint->post.now) {
        joint->quiet_until_ms = joint->post.now + JOINT_BAR_MS;
        io->alarm(io->context, &step->sharing->key, NULL, check);
    }
}

void joint_step_finish(struct joint *joint, uint64_t now, struct joint_step *step)
{
    joint->post.now = now;
    if (!step->done)
        act_on_failure(joint, step);

    struct bond *bond = step_is_of_run(step) ? NULL : bond_of_step(step);
    if (step_is_of_run(step))
        signings_finish_step(&joint->signings, step);
    else if (bond && bond_finish_step(&joint->bonds, bond, step) != JOINT_DONE)
        signings_lose_bond(&joint->signings, bond, JOINT_FAILED);
    joint_step_free(step);
}

uint64_t joint_tick(struct joint *joint, uint64_t now)
{
    joint->post.now = now;
    if (joint->post.due_ms <= now) {
        joint->post.due_ms = HERMES_NEVER;
        bonds_tick(&joint->bonds);
        signings_tick(&joint->signings);
    }
    return joint->post.due_ms;
}
