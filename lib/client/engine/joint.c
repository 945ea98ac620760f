/* The signers are named first, and work out their partials together in a run. A run that fails is replaced by one among
 * other nodes, and one that is late gets a rival; the first signature wins.
 *
 * A signer that waits for a frozen peer is as silent as that peer. So a contact's own request is here always the
 * question of how a run stands, which a node answers at once: it tells who is alive, and whom each waits for. */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <hermes/clock.h>

#include "engine/strategy.h"

enum {
    RUNS_AT_ONCE = 3,
    UNKNOWN_RUN = 200 * US_PER_MS, /* the first one may have to pair the nodes up */
    RUN_WORK = 2 * US_PER_MS,      /* added to a round trip, so that nodes on one network rank alike */
    TRIAL_ROUND_TRIPS = 6,
    ROUNDS_AFTER_SETBACKS = 2,
    EXCUSES_MAX = 8,
    SLOW_FACTOR = 4,

    /* How long later operations avoid the nodes of a dispute. */
    AVOID_SLOW = 2 * US_PER_S,
    AVOID_BRIEFLY = 5 * US_PER_S,
    AVOID_DEVIANTS = 30 * US_PER_S,

    /* Each weight is above any sum of those before it. */
    WEIGHT_EARLIER = 1,
    WEIGHT_BLAMED = 1 << 8,  /* in this attempt; both may be honest, if one gave up because of a third */
    WEIGHT_FAILED = 1 << 16, /* in this attempt; such a set is named again only in a new round */
    WEIGHT_BARRED = 1 << 24,
    WEIGHT_LATE, /* barred while a late run among them may still end */
};

struct signer {
    struct contact *contact;
    struct request *request;
    bool heard;
    struct operate_reply reply; /* points into the request */
};

struct run {
    node_set nodes; /* none while the place is free */
    const struct roster *roster;
    uint8_t nonce[RUN_NONCE_SIZE];
    uint64_t started, delay;
    bool late, spoilt, mismatched;
    unsigned count;
    struct signer signers[INDEX_MAX];
};

struct joint {
    struct run runs[RUNS_AT_ONCE];
    struct run *finished; /* it has all its partials */
    uint64_t finished_after;
    struct disputes disputes;
    const struct roster *roster;        /* whose indices and threshold the next run uses */
    uint64_t link_lost[COMBINER_NODES]; /* when; 0 for never */
    unsigned mismatches;
    bool may_settle, may_repeat;
    uint64_t trial_ends;
};

/* NOLINTBEGIN(*-macro-parentheses) */
#define FOR_RUNS(run, joint) for (__auto_type run = (joint)->runs; run < (joint)->runs + RUNS_AT_ONCE; run++)
#define FOR_SIGNERS(signer, run) \
    for (__auto_type signer = (run)->signers; signer < (run)->signers + (run)->count; signer++)
/* NOLINTEND(*-macro-parentheses) */

/* ---- Rosters ---- */

static const struct roster *roster_numbered(const struct view *view, uint64_t version)
{
    const struct roster *floor = view->membership.floor_roster;

    return floor && floor->envelope.stamp.version == version ? floor : view->membership.roster;
}

/* 0 if the node is no member. */
static unsigned index_in(const struct attempt *attempt, const struct roster *roster, unsigned node)
{
    const struct member *member = roster_find(roster, &attempt->view->nodes[node].member.identity.channel);

    return member ? member->index : 0;
}

static unsigned threshold_of(const struct attempt *attempt)
{
    return MAX(attempt->joint->roster->threshold, 2); /* that of a deleted key is zero */
}

/* Of those that a signer names, the ones that are in its run. */
static node_set nodes_named(const struct attempt *attempt, const struct run *run, const struct operate_reply *reply)
{
    node_set nodes = 0;

    FOR_SIGNERS (signer, run) {
        if (reply->peers & index_bit(index_in(attempt, run->roster, node_of(signer->contact))))
            nodes |= node_bit(node_of(signer->contact));
    }
    return nodes;
}

/* ---- Runs ---- */

static void run_end(struct run *run)
{
    FOR_SIGNERS (signer, run)
        request_release(signer->request);
    *run = (struct run){0};
}

static void dispute(struct attempt *attempt, node_set nodes, uint32_t weight, uint64_t avoid_for)
{
    disputes_add(&attempt->joint->disputes, (struct dispute){nodes, HERMES_NEVER, weight});
    if (!is_outdated(attempt) && avoid_for > 0)
        disputes_add(&attempt->known->disputes, (struct dispute){nodes, attempt->now + avoid_for, WEIGHT_EARLIER});
}

/* A node stores a new share before anybody commits to it, so the highest floor of honest signers suits them all. */
static struct sharing_id sharing_to_name(const struct attempt *attempt, node_set signers)
{
    struct sharing_id highest = {0};

    for (unsigned node = 0; node < attempt->view->node_count; node++) {
        const struct sharing_id *floor = &attempt->answers->of[node].floor;

        if ((signers & node_bit(node)) && sharing_id_compare(floor, &highest) > 0)
            highest = *floor;
    }
    return highest;
}

static bool is_trusted(const struct attempt *attempt, const struct contact *contact)
{
    const struct health *health = contact->health;

    return (health->misses == 0 && !is_down(attempt, contact)) ||
           answer_of(attempt, contact)->outcome == OUTCOME_HOLDER;
}

static bool may_sign(const struct attempt *attempt, const struct contact *contact)
{
    enum outcome outcome = answer_of(attempt, contact)->outcome;

    return outcome != OUTCOME_REFUSED && outcome != OUTCOME_NO_SHARE &&
           index_in(attempt, attempt->joint->roster, node_of(contact)) != 0;
}

static bool is_usable(const struct attempt *attempt, const struct contact *contact)
{
    bool connected = contact->state == CONTACT_READY ||
                     (contact->state == CONTACT_ASKED && attempt->now < contact_late_at(attempt, contact));

    return connected && contact->link->state == LINK_OPEN && is_trusted(attempt, contact) && may_sign(attempt, contact);
}

static struct run *place_for_run(struct joint *joint)
{
    struct run *oldest = joint->runs;

    FOR_RUNS (run, joint)
        oldest = run->started < oldest->started ? run : oldest;
    run_end(oldest);
    return oldest;
}

static void run_start(struct attempt *attempt, node_set nodes)
{
    struct joint *joint = attempt->joint;
    const struct health *runs = &attempt->known->runs;
    struct run *run = place_for_run(joint);
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct operate_request request = {
        .wanted = sharing_to_name(attempt, nodes), .operation = attempt->order->operation, .joint = true};

    FOR_CONTACTS (contact, attempt) {
        if (!(nodes & ~run->nodes & node_bit(node_of(contact))) || !is_usable(attempt, contact))
            continue;
        run->nodes |= node_bit(node_of(contact));
        run->signers[run->count++].contact = contact;
        request.signers |= index_bit(index_in(attempt, joint->roster, node_of(contact)));
    }
    run->roster = joint->roster;
    run->started = attempt->now;
    run->delay = runs->latency > 0 ? health_hedge_delay(runs) : UNKNOWN_RUN + 2 * attempt->fastest_handshake;
    randombytes_buf(run->nonce, sizeof run->nonce);
    memcpy(request.nonce, run->nonce, sizeof request.nonce);

    bool encoded = request_encode(&message, attempt, request) == HERMES_OK;
    FOR_SIGNERS (signer, run)
        signer->request =
            encoded ? link_ask(signer->contact->link, hermes_buffer_bytes(&message), &attempt->order->news) : NULL;
    attempt->order->news |= !encoded;
}

static uint64_t run_late_at(const struct attempt *attempt, const struct run *run)
{
    uint64_t moved_up = HERMES_NEVER;

    FOR_SIGNERS (signer, run) {
        if (!signer->heard)
            moved_up = MIN(moved_up, signer->request ? request_moved_up_us(signer->request) : 0);
    }
    return MIN(MAX(run->started, MIN(moved_up, attempt->now)) + run->delay, run->started + patience(attempt));
}

static void on_setback(struct attempt *attempt, struct run *run, const struct signer *signer)
{
    node_set named = nodes_named(attempt, run, &signer->reply);
    node_set nodes = named ? named | node_bit(node_of(signer->contact)) : run->nodes;

    answers_note_setback(attempt->answers, node_of(signer->contact), signer->reply.setback, named);
    if (signer->reply.setback == SETBACK_MISMATCH) {
        run->mismatched = true;
    } else if (signer->reply.setback == SETBACK_DEVIATED) {
        dispute(attempt, nodes, WEIGHT_BARRED, AVOID_DEVIANTS);
    } else {
        dispute(attempt, nodes, WEIGHT_BLAMED, AVOID_BRIEFLY);
        dispute(attempt, run->nodes, WEIGHT_FAILED, 0);
    }
}

static void take_reply(struct attempt *attempt, struct run *run, struct signer *signer)
{
    const struct request *request = signer->request;
    unsigned node = node_of(signer->contact);

    signer->heard = true;
    if (!request || !request->answered) { /* its link has gone, as it does when a node restarts */
        if (attempt->joint->link_lost[node] != 0 && attempt->joint->link_lost[node] <= run->started)
            dispute(attempt, node_bit(node), WEIGHT_FAILED, 0);
        attempt->joint->link_lost[node] = attempt->now;
    } else if (answers_take_joint(attempt->answers, node, request->status, hermes_buffer_bytes(&request->reply),
                                  &signer->reply)) {
        if (signer->reply.partial.size > 0)
            return;
        on_setback(attempt, run, signer);
    } else if (answer_of(attempt, signer->contact)->status == HERMES_ERR_BUSY) {
        health_missed(signer->contact->health);
        signer->contact->queued = attempt->order->allowed_us;
    }
    run->spoilt = true;
}

/* The next run goes by the roster of the highest floor that these signers report. A mismatch is held against them
 * unless that explains it, or an epoch switch might; a floor may be a lie, so there are only so many excuses. */
static void learn_from(struct attempt *attempt, const struct run *run)
{
    struct joint *joint = attempt->joint;
    struct sharing_id floor = sharing_to_name(attempt, run->nodes);

    if (floor.roster_version != 0)
        joint->roster = roster_numbered(attempt->view, floor.roster_version);
    if (!run->mismatched)
        return;
    disputes_lift(&joint->disputes, run->nodes, WEIGHT_LATE);

    bool excused = joint->roster != run->roster ? joint->mismatches < EXCUSES_MAX : joint->mismatches == 0;
    if (!excused)
        dispute(attempt, run->nodes, WEIGHT_FAILED, AVOID_BRIEFLY);
    joint->mismatches++;
    joint->may_settle = true;
}

static void run_advance(struct attempt *attempt, struct run *run)
{
    struct joint *joint = attempt->joint;
    unsigned heard = 0;

    FOR_SIGNERS (signer, run) {
        if (!signer->heard && (!signer->request || !signer->request->link))
            take_reply(attempt, run, signer);
        heard += signer->heard;
    }
    if (!run->spoilt && heard == run->count && !joint->finished) {
        joint->finished = run;
        joint->finished_after = attempt->now - run->started;
        attempt->answers->worth_combining = true;
    }
    /* After a mismatch, the next run needs the floors of all. */
    if (!run->spoilt || (run->mismatched && heard < run->count && !run->late))
        return;
    learn_from(attempt, run);
    run_end(run);
}

/* ---- Asking how things stand ---- */

static void enquire(struct attempt *attempt, struct contact *contact, const struct run *run)
{
    struct operate_request request = {.joint = true};

    if (run)
        memcpy(request.nonce, run->nonce, sizeof request.nonce);
    contact_ask(attempt, contact, request);
}

static void on_standing(struct attempt *attempt, struct contact *contact)
{
    const struct request *request = contact->request;
    node_set node = node_bit(node_of(contact));
    struct operate_reply reply;

    if (answers_take_joint(attempt->answers, node_of(contact), request->status, hermes_buffer_bytes(&request->reply),
                           &reply)) {
        health_measured(contact->health, attempt->now, attempt->now - contact->started + RUN_WORK, 0, true);
        FOR_RUNS (run, attempt->joint) {
            node_set awaited = reply.setback == SETBACK_AWAITING ? nodes_named(attempt, run, &reply) : 0;

            if (!run->late || !(run->nodes & node) || !awaited)
                continue;
            answers_note_setback(attempt->answers, node_of(contact), reply.setback, awaited);
            if (!is_outdated(attempt))
                disputes_add(&attempt->known->disputes,
                             (struct dispute){awaited | node, attempt->now + AVOID_BRIEFLY, WEIGHT_EARLIER});
        }
    }
    request_release(TAKE(contact->request));
    contact->state = CONTACT_READY;
    contact->probe = false;
}

static void on_late(struct attempt *attempt, struct run *run)
{
    run->late = true;
    attempt->order->news |= run->spoilt;
    disputes_add(&attempt->joint->disputes,
                 (struct dispute){run->nodes, run->started + 2 * patience(attempt), WEIGHT_LATE});
    FOR_SIGNERS (signer, run) {
        signer->contact->probe = false;
        if (!signer->heard && signer->contact->state == CONTACT_READY)
            enquire(attempt, signer->contact, run);
    }
}

static bool names_unknown_roster(const struct attempt *attempt, const struct contact *contact)
{
    const struct answer *answer = answer_of(attempt, contact);

    return answer->outcome == OUTCOME_HOLDER &&
           roster_numbered(attempt->view, answer->floor.roster_version)->envelope.stamp.version !=
               answer->floor.roster_version;
}

static void take_news(struct attempt *attempt)
{
    struct joint *joint = attempt->joint;

    if (joint->finished && !attempt->answers->worth_combining) { /* its partials gave no signature */
        dispute(attempt, joint->finished->nodes, WEIGHT_BARRED, AVOID_DEVIANTS);
        answers_note_wrong_result(attempt->answers, joint->finished->nodes);
        run_end(TAKE(joint->finished));
    }
    FOR_CONTACTS (contact, attempt) {
        enum contact_event event = contact_advance(attempt, contact);

        if (event == EVENT_ANSWERED)
            on_standing(attempt, contact);
        else if (event == EVENT_CONNECTED && contact->probe)
            enquire(attempt, contact, NULL);
    }
    FOR_RUNS (run, joint) {
        if (run->nodes)
            run_advance(attempt, run);
    }
    FOR_CONTACTS (contact, attempt) {
        if (!contact->queried && contact->state == CONTACT_READY &&
            (answers_hint_at_newer_roster(attempt->answers, node_of(contact)) ||
             names_unknown_roster(attempt, contact)))
            query_on_hint(attempt, contact);
    }
}

/* ---- Finding signers ---- */

static struct candidates candidates_of(const struct attempt *attempt)
{
    struct candidates candidates = {0};
    node_set listed = 0;

    FOR_CONTACTS (contact, attempt) {
        if (is_usable(attempt, contact) && !(listed & node_bit(node_of(contact)))) {
            listed |= node_bit(node_of(contact));
            candidates.nodes[candidates.count++] = (uint8_t)node_of(contact);
        }
    }
    return candidates;
}

static struct choice choose(const struct attempt *attempt)
{
    static const struct disputes NONE;
    const struct disputes *const lists[] = {&attempt->joint->disputes,
                                            is_outdated(attempt) ? &NONE : &attempt->known->disputes};

    return choose_signers(candidates_of(attempt), threshold_of(attempt), lists, attempt->now);
}

static bool is_on_its_way(const struct attempt *attempt, const struct contact *contact)
{
    return is_open(contact) && !contact->probe && attempt->now < contact_late_at(attempt, contact);
}

static node_set nodes_where(const struct attempt *attempt,
                            bool (*holds)(const struct attempt *attempt, const struct contact *contact))
{
    node_set nodes = 0;

    FOR_CONTACTS (contact, attempt)
        nodes |= holds(attempt, contact) && may_sign(attempt, contact) ? node_bit(node_of(contact)) : 0;
    return nodes;
}

/* A node that has lately been missed must show that it is back before a run depends on it. */
static void look_at(struct attempt *attempt, struct contact *contact)
{
    if (contact->state != CONTACT_READY || !may_sign(attempt, contact))
        return;
    contact->probe = is_trusted(attempt, contact);
    if (!contact->probe || health_claim_probe(contact->health, attempt->now))
        enquire(attempt, contact, NULL);
    else
        contact->probe = false;
}

/* Opens contacts until so many nodes are usable or on their way, and a few more while dials are in doubt. */
static void gather(struct attempt *attempt, unsigned wanted)
{
    unsigned spare = 0;

    FOR_CONTACTS (contact, attempt) {
        node_set engaged = nodes_where(attempt, is_usable) | nodes_where(attempt, is_on_its_way);

        if (contact->state == CONTACT_UNUSED && may_sign(attempt, contact) && !(engaged & node_bit(node_of(contact))) &&
            node_count_of(engaged) < wanted + spare)
            contact_open(attempt, contact);
        if (contact->state == CONTACT_DIALING && !contact->probe && !health_is_good(contact->health))
            spare = SPARE_DIALS;
        look_at(attempt, contact);
    }
}

/* While the members change, the roster in use may rest on a lie, or have too few nodes for a run to learn from. So the
 * other one takes over if it offers more. A mismatch is then no longer excused, or a liar could keep undoing this. */
static struct choice try_other_roster(struct attempt *attempt, struct choice present)
{
    const struct membership *membership = &attempt->view->membership;
    struct joint *joint = attempt->joint;
    const struct roster *roster = joint->roster;

    if (!membership->floor_roster || (present.signers && present.weight < WEIGHT_FAILED))
        return present;
    joint->roster = roster == membership->roster ? membership->floor_roster : membership->roster;
    gather(attempt, COMBINER_NODES);

    struct choice other = choose(attempt);
    if (other.signers && (!present.signers || other.weight < present.weight)) {
        joint->mismatches = EXCUSES_MAX;
        return other;
    }
    joint->roster = roster;
    return present;
}

/* ---- Nodes that answer, but cannot sign together ---- */

static void explain_outage(struct attempt *attempt)
{
    char problem[PROBLEM_SIZE];

    snprintf(problem, sizeof problem, "no run among them has ended for %" PRIu64 " s; can they reach each other?",
             (attempt->now - attempt->known->runs.outage.since + US_PER_S / 2) / US_PER_S);
    for (unsigned node = 0; node < attempt->view->membership.roster->count; node++)
        answers_unreached(attempt->answers, node, HERMES_ERR_TIMEOUT, problem);
}

/* As for a route that is down: see struct outage. */
static bool may_wait_for_runs(struct attempt *attempt)
{
    struct health *runs = &attempt->known->runs;
    struct joint *joint = attempt->joint;

    if (!health_is_down(runs, attempt->order->allowed_us))
        return true;
    if (joint->trial_ends == 0 && attempt->now >= runs->outage.next_trial) {
        uint64_t ends = health_trial_end(runs, attempt->now);

        FOR_CONTACTS (contact, attempt)
            ends = MAX(ends, attempt->now + TRIAL_ROUND_TRIPS * contact->health->latency);
        health_begin_trial(runs, attempt->now, MIN(ends, attempt->order->deadline_us));
    }
    if (joint->trial_ends == 0)
        joint->trial_ends = runs->outage.trial_ends;
    if (attempt->now < joint->trial_ends)
        return true;
    explain_outage(attempt);
    attempt->next_round = HERMES_NEVER;
    return false;
}

/* ---- The strategy ---- */

static hermes_status prepare(struct attempt *attempt)
{
    attempt->joint = calloc(1, sizeof *attempt->joint);
    REQUIRE_MEMORY(attempt->joint);
    attempt->joint->roster = roster_numbered(attempt->view, attempt->known->signing_roster);
    return HERMES_OK;
}

/* Those that it uses are looked at anyway. */
static void probe_one_left_out(struct attempt *attempt)
{
    struct contact *due = NULL;
    unsigned good = 0;

    FOR_CONTACTS (contact, attempt) {
        if (!may_sign(attempt, contact))
            continue;
        if (good < threshold_of(attempt) && !health_is_good(contact->health))
            return;
        if (++good > threshold_of(attempt) && (!due || contact->health->probe_at < due->health->probe_at))
            due = contact;
    }
    if (!due || !health_claim_probe(due->health, attempt->now))
        return;
    due->probe = true;
    contact_open(attempt, due);
    if (due->state == CONTACT_READY)
        enquire(attempt, due, NULL);
}

static bool is_covered(const struct attempt *attempt)
{
    FOR_RUNS (run, attempt->joint) {
        if (run->nodes && !run->late && attempt->now < run_late_at(attempt, run))
            return true;
    }
    return false;
}

static bool has_runs(const struct joint *joint)
{
    FOR_RUNS (run, joint) {
        if (run->nodes)
            return true;
    }
    return false;
}

static void start_round(struct attempt *attempt)
{
    contacts_begin_round(attempt);
    attempt->joint->may_repeat = true;
    attempt->joint->may_settle = false;
    for (unsigned node = 0; node < attempt->view->node_count; node++)
        answers_forget_no_share(attempt->answers, node);
}

static bool wants_round(const struct attempt *attempt, struct choice choice)
{
    if (choice.signers && choice.weight < WEIGHT_BARRED)
        return attempt->joint->may_settle || has_runs(attempt->joint) || attempt->rounds < ROUNDS_AFTER_SETBACKS;
    return (!choice.signers && answers_may_settle(attempt->answers)) || contacts_may_return(attempt);
}

static bool press_on(struct attempt *attempt)
{
    struct joint *joint = attempt->joint;

    if (!may_wait_for_runs(attempt))
        return false;
    if (is_covered(attempt))
        return true;
    FOR_RUNS (run, joint) {
        if (run->nodes && !run->late)
            on_late(attempt, run);
    }
    if (attempt->now >= attempt->next_round)
        start_round(attempt);

    gather(attempt, threshold_of(attempt));
    struct choice choice = choose(attempt);
    if (choice.weight > 0 || has_runs(joint)) {
        gather(attempt, COMBINER_NODES);
        choice = choose(attempt);
    }
    /* Those on their way may make a better choice, or say who holds up a run. */
    if (nodes_where(attempt, is_on_its_way) && (!choice.signers || choice.weight > 0 || has_runs(joint)))
        return true;
    if (!has_runs(joint))
        choice = try_other_roster(attempt, choice);
    if (choice.signers && choice.weight < (joint->may_repeat ? WEIGHT_BARRED : WEIGHT_FAILED)) {
        joint->may_repeat &= choice.weight < WEIGHT_FAILED;
        run_start(attempt, choice.signers);
        return true;
    }

    contacts_count_on_probes(attempt);
    if (!has_runs(joint) || attempt->now >= attempt->started + patience(attempt))
        query_everybody(attempt);
    if (wants_round(attempt, choice))
        contacts_plan_round(attempt);
    return has_runs(joint) || contacts_give_hope(attempt);
}

static uint64_t alarm_of(const struct attempt *attempt)
{
    const struct joint *joint = attempt->joint;
    uint64_t alarm = joint->trial_ends > attempt->now ? joint->trial_ends : HERMES_NEVER;

    FOR_RUNS (run, joint) {
        uint64_t due = run->late ? run->started + 2 * patience(attempt) : run_late_at(attempt, run);

        if (run->nodes && due > attempt->now)
            alarm = MIN(alarm, due);
    }
    return alarm;
}

static hermes_status combine(struct attempt *attempt, uint8_t *y, __attribute__((unused)) uint64_t until_ms)
{
    const struct run *run = attempt->joint->finished;
    struct hermes_bytes partials[INDEX_MAX];

    FOR_SIGNERS (signer, run)
        partials[signer - run->signers] = signer->reply.partial;

    hermes_status status = joint_combine(y, attempt->view->scheme, attempt->order->x, partials, run->count);
    attempt->answers->worth_combining = false;
    if (status == HERMES_OK) {
        attempt->answers->combined = HERMES_OK;
        attempt->answers->used = run->nodes;
    }
    return status == HERMES_ERR_MEMORY || status == HERMES_ERR_SYSTEM ? status : HERMES_OK;
}

/* A signer can answer every enquiry at once and still drag out its runs. Overload slows all sets alike, so a set is
 * avoided if it is much slower than another has lately been. */
static void judge_speed(struct attempt *attempt)
{
    const struct joint *joint = attempt->joint;
    struct known_key *known = attempt->known;

    if (joint->finished_after <= known->quickest_run_us || attempt->now >= known->quickest_until_us) {
        known->quickest_run_us = joint->finished_after;
        known->quickest_until_us = attempt->now + AVOID_SLOW;
    }

    uint64_t slow = SLOW_FACTOR * (known->quickest_run_us + RUN_WORK);
    disputes_settle(&known->disputes, joint->finished->nodes);
    FOR_RUNS (run, joint) {
        if (run->nodes && attempt->now - run->started > slow)
            disputes_add(&known->disputes, (struct dispute){run->nodes, attempt->now + AVOID_SLOW, WEIGHT_EARLIER});
    }
}

static void conclude(struct attempt *attempt)
{
    const struct joint *joint = attempt->joint;
    struct known_key *known = attempt->known;

    if (attempt->answers->combined == HERMES_OK) {
        health_heard(&known->runs, attempt->now);
        health_measured(&known->runs, attempt->now, joint->finished_after, known->admitted, false);
        FOR_SIGNERS (signer, joint->finished)
            signer->contact->queued = joint->finished_after - MIN(joint->finished_after, known->runs.least);
        known->signing_roster = joint->finished->signers[0].reply.sharing.roster_version;
        if (!is_outdated(attempt))
            judge_speed(attempt);
    } else if (has_runs(joint) && choose(attempt).signers) {
        uint64_t since = health_timed_out(&known->runs, attempt->now, attempt->started, patience(attempt));

        if (attempt->now - since >= attempt->order->allowed_us / 2)
            health_went_down(&known->runs, attempt->now, since, attempt->now - since, NULL);
    }
}

static void release(struct attempt *attempt)
{
    if (!attempt->joint)
        return;
    FOR_RUNS (run, attempt->joint)
        run_end(run);
    free(attempt->joint);
}

const struct strategy JOINT_RUNS = {
    .prepare = prepare,
    .begin = probe_one_left_out,
    .take_news = take_news,
    .is_covered = is_covered,
    .press_on = press_on,
    .alarm = alarm_of,
    .combine = combine,
    .conclude = conclude,
    .release = release,
};
