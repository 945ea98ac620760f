/* Any k partials of one sharing combine. A partial costs a node far more than a handshake does, so the attempt dials
 * generously where it is in doubt, but asks only as many nodes as it needs, and one more for each that fails or is
 * late.
 */
#include <sys/param.h>

#include "engine/strategy.h"

static void ask(struct attempt *attempt, struct contact *contact)
{
    struct operate_request request = {.operation = attempt->order->operation};

    if (!contact->probe)
        request.wanted = answers_choose_sharing(attempt->answers, node_of(contact));
    contact_ask(attempt, contact, request);
}

static void on_reply(struct attempt *attempt, struct contact *contact)
{
    const struct answer *answer = answer_of(attempt, contact);
    uint64_t latency = attempt->now - contact->started;

    answers_take(attempt->answers, node_of(contact), contact->request->status,
                 hermes_buffer_bytes(&contact->request->reply));
    request_release(TAKE(contact->request));
    contact->state = CONTACT_ANSWERED;
    if (answer->outcome == OUTCOME_PARTIAL) {
        health_measured(contact->health, attempt->now, latency, contact->ahead, contact->probe);
        contact->queued = latency - MIN(latency, contact->health->least);
    }
    if (answer->status == HERMES_ERR_BUSY) {
        health_missed(contact->health);
        contact->queued = attempt->order->allowed_us;
    }
    if (answer->outcome != OUTCOME_REFUSED && answers_hint_at_newer_roster(attempt->answers, node_of(contact)))
        query_on_hint(attempt, contact);
}

static void take_news(struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        enum contact_event event = contact_advance(attempt, contact);

        if (event == EVENT_ANSWERED)
            on_reply(attempt, contact);
        else if (event == EVENT_CONNECTED && contact->probe)
            ask(attempt, contact);
    }
}

/* The route that has waited longest for another chance. NULL unless the operation can do well without it. */
static struct contact *probe_candidate(struct attempt *attempt)
{
    struct contact *candidate = NULL;
    node_set reachable = 0;
    unsigned chosen = 0;
    uint64_t slowest = 0;

    FOR_CONTACTS (contact, attempt) {
        node_set node = node_bit(node_of(contact));

        if ((reachable & node) || is_shunned(attempt, contact) || is_former(attempt, contact))
            continue;
        if (health_is_good(contact->health))
            reachable |= node;
        if (chosen < view_threshold(attempt->view)) {
            if (!health_is_good(contact->health))
                return NULL;
            chosen++;
            slowest = MAX(slowest, contact->health->latency);
        } else if (health_is_out_of_favour(contact->health, slowest) &&
                   (!candidate || contact->health->probe_at < candidate->health->probe_at)) {
            candidate = contact;
        }
    }
    return candidate;
}

/* A probe goes out first, so that a node that is as fast as the others answers before the operation ends. */
static void send_probe(struct attempt *attempt)
{
    struct contact *contact = probe_candidate(attempt);

    if (!contact || !health_claim_probe(contact->health, attempt->now))
        return;
    contact->probe = true;
    contact_open(attempt, contact);
    if (contact->state == CONTACT_READY)
        ask(attempt, contact);
}

/* The nodes that have a contact in some state. */
struct engagement {
    node_set asked; /* these two: on time, and no probes */
    node_set dialing;
    node_set open;
};

static struct engagement engagement_of(const struct attempt *attempt)
{
    struct engagement nodes = {0};

    FOR_CONTACTS (contact, attempt) {
        node_set node = node_bit(node_of(contact));

        if (!is_open(contact) || (contact->state == CONTACT_DIALING && answer_of(attempt, contact)->settled))
            continue;
        nodes.open |= node;
        if (!contact->probe && attempt->now < contact_late_at(attempt, contact))
            *(contact->state == CONTACT_ASKED ? &nodes.asked : &nodes.dialing) |= node;
    }
    return nodes;
}

static bool is_covered(const struct attempt *attempt)
{
    struct engagement nodes = engagement_of(attempt);

    return node_count_of(nodes.asked | nodes.dialing) >= answers_missing(attempt->answers);
}

/* The best contact in this state whose node is still to answer, and is not among `busy`. */
static struct contact *best_contact(struct attempt *attempt, enum contact_state state, node_set busy)
{
    FOR_CONTACTS (contact, attempt) {
        if (contact->state == state && !answer_of(attempt, contact)->settled && !(busy & node_bit(node_of(contact))))
            return contact;
    }
    return NULL;
}

static struct contact *contact_to_repeat(struct attempt *attempt, node_set busy)
{
    struct contact *best = NULL;

    FOR_CONTACTS (contact, attempt) {
        if (contact->state == CONTACT_ANSWERED && !(busy & node_bit(node_of(contact))) &&
            answers_have_more_from(attempt->answers, node_of(contact)) &&
            (!best || answer_of(attempt, contact)->redirections < answer_of(attempt, best)->redirections))
            best = contact;
    }
    return best;
}

static bool dials_in_doubt(const struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (contact->state == CONTACT_DIALING && !contact->probe && !health_is_good(contact->health))
            return true;
    }
    return false;
}

static bool is_dependable(const struct attempt *attempt, const struct contact *contact)
{
    return health_is_good(contact->health) && !is_shunned(attempt, contact) && !is_former(attempt, contact);
}

/* Takes one step towards `needed` requests that are on time. False if none is called for, or possible. */
static bool engage_one(struct attempt *attempt, unsigned needed)
{
    struct engagement nodes = engagement_of(attempt);
    unsigned engaged = node_count_of(nodes.asked | nodes.dialing);

    if (node_count_of(nodes.asked) >= needed)
        return false;

    struct contact *ready = best_contact(attempt, CONTACT_READY, nodes.asked);
    if (ready) {
        ask(attempt, ready);
        return true;
    }

    struct contact *unused = best_contact(attempt, CONTACT_UNUSED, nodes.open);
    if (engaged >= needed) {
        if (!unused || engaged >= needed + SPARE_DIALS || is_former(attempt, unused) || is_shunned(attempt, unused) ||
            !dials_in_doubt(attempt))
            return false;
        contact_open(attempt, unused);
        return true;
    }

    struct contact *behind = contact_to_repeat(attempt, nodes.open);
    if (behind && !(unused && (is_dependable(attempt, unused) || answer_of(attempt, behind)->redirections > 0))) {
        behind->probe = false;
        ask(attempt, behind);
        return true;
    }
    if (!unused) /* then another address of a node that is late */
        unused = best_contact(attempt, CONTACT_UNUSED, nodes.asked | nodes.dialing);
    if (unused)
        contact_open(attempt, unused);
    return unused != NULL;
}

/* There is no telling how many nodes are wrong, so after a wrong result every one is asked. */
static void engage(struct attempt *attempt)
{
    bool wrong = attempt->answers->combined != HERMES_ERR_NOT_FOUND;
    unsigned needed = wrong ? COMBINER_NODES : answers_missing(attempt->answers);

    while (engage_one(attempt, needed))
        continue;
}

static void start_round(struct attempt *attempt)
{
    bool ask_again = answers_may_settle(attempt->answers);

    contacts_begin_round(attempt);
    FOR_CONTACTS (contact, attempt) {
        if (contact->state == CONTACT_ANSWERED && ask_again && answers_reopen(attempt->answers, node_of(contact))) {
            contact->probe = false;
            ask(attempt, contact);
        }
    }
    engage(attempt);
}

static unsigned count_open(const struct attempt *attempt)
{
    unsigned count = 0;

    FOR_CONTACTS (contact, attempt)
        count += is_open(contact);
    return count;
}

static bool press_on(struct attempt *attempt)
{
    engage(attempt);
    if (is_covered(attempt))
        return true;

    contacts_count_on_probes(attempt);

    /* Nodes that are merely a little late are no reason to doubt the member list. */
    if (count_open(attempt) < answers_missing(attempt->answers) || attempt->now >= attempt->started + patience(attempt))
        query_everybody(attempt);
    if (attempt->now >= attempt->next_round)
        start_round(attempt);
    if (!is_covered(attempt) && (answers_may_settle(attempt->answers) || contacts_may_return(attempt)))
        contacts_plan_round(attempt);
    return contacts_give_hope(attempt) || attempt->answers->worth_combining;
}

static hermes_status prepare(struct attempt *attempt)
{
    return answers_expect_partials(attempt->answers, attempt->order->x, attempt->known->suspect);
}

static hermes_status combine(struct attempt *attempt, uint8_t *y, uint64_t until_ms)
{
    return answers_combine(attempt->answers, y, until_ms);
}

const struct strategy INDEPENDENT_PARTIALS = {
    .prepare = prepare,
    .begin = send_probe,
    .take_news = take_news,
    .is_covered = is_covered,
    .press_on = press_on,
    .combine = combine,
};
