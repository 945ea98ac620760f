/* Whom to ask, and when. A partial costs a node far more than a handshake does, so the client dials generously where it
 * is in doubt, but asks only as many nodes as it needs, and one more for each that fails or is late. */
#include <sodium.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "attempt.h"

enum {
    SPARE_DIALS = 2,
    THRESHOLD_MIN = 2,
    ROUND_PAUSE_US = 10 * US_PER_MS, /* doubles each round */
    ROUND_DOUBLINGS_MAX = 4,
    FORMER_SHIFT = 48, /* these two outweigh any health */
    SHUNNED_SHIFT = 49,
};

static int compare_contacts(const void *a, const void *b)
{
    const struct contact *first = a;
    const struct contact *second = b;

    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return first->route < second->route ? -1 : 1; /* a node's addresses in the order given */
}

static bool is_shunned(const struct attempt *attempt, const struct contact *contact)
{
    return (attempt->known.shunned & node_bit(contact->route->node)) != 0;
}

static bool is_former(const struct attempt *attempt, const struct contact *contact)
{
    return attempt->view->nodes[contact->route->node].former;
}

static bool is_dependable(const struct attempt *attempt, const struct contact *contact)
{
    return health_is_good(&contact->health) && !is_shunned(attempt, contact) && !is_former(attempt, contact);
}

void choice_rank(struct attempt *attempt)
{
    uint8_t luck[COMBINER_NODES];

    randombytes_buf(luck, attempt->view->node_count);
    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];

        contact->route = &attempt->view->routes[i];
        contact->health = pool_health(attempt->pool, &contact->route->id);
        contact->rank = health_rank(&contact->health, luck[contact->route->node]) |
                        (uint64_t)is_former(attempt, contact) << FORMER_SHIFT |
                        (uint64_t)is_shunned(attempt, contact) << SHUNNED_SHIFT;
    }
    qsort(attempt->contacts, attempt->contact_count, sizeof *attempt->contacts, compare_contacts);
}

static unsigned threshold_of(const struct attempt *attempt)
{
    unsigned threshold = attempt->view->membership.roster->threshold; /* zero if the key was deleted */

    return threshold > THRESHOLD_MIN ? threshold : THRESHOLD_MIN;
}

unsigned choice_missing(const struct attempt *attempt)
{
    unsigned partials = 0;

    for (unsigned node = 0; node < attempt->view->node_count; node++)
        partials += attempt->answers[node].outcome == OUTCOME_PARTIAL;

    /* The combiner goes by the thresholds that replies claim, and a low one would have us ask node after node. */
    unsigned claimed = attempt->has_partials ? combiner_missing(attempt->combiner) : 0;
    return partials + claimed < threshold_of(attempt) ? threshold_of(attempt) - partials : claimed;
}

/* The route that has waited longest for another chance. NULL unless the operation can do well without it. */
static struct contact *probe_candidate(const struct attempt *attempt)
{
    struct contact *candidate = NULL;
    node_set reachable = 0;
    unsigned chosen = 0;
    uint64_t slowest = 0;

    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];
        node_set node = node_bit(contact->route->node);

        if ((reachable & node) || is_shunned(attempt, contact) || is_former(attempt, contact))
            continue;
        if (health_is_good(&contact->health))
            reachable |= node;
        if (chosen < threshold_of(attempt)) {
            if (!health_is_good(&contact->health))
                return NULL;
            chosen++;
            slowest = contact->health.latency > slowest ? contact->health.latency : slowest;
        } else if (health_is_out_of_favour(&contact->health, slowest) &&
                   (!candidate || contact->health.probe_at < candidate->health.probe_at)) {
            candidate = contact;
        }
    }
    return candidate;
}

/* A probe goes out first, so that a node that is as fast as the others answers before the operation ends. */
void choice_probe(struct attempt *attempt)
{
    struct contact *contact = probe_candidate(attempt);

    if (!contact || contact->health.probe_at > attempt->now ||
        !pool_record(attempt->pool, &contact->route->id, HEALTH_CLAIM_PROBE, 0))
        return;
    contact->probe = true;
    contact_open(attempt, contact);
    if (contact->state == CONTACT_READY)
        contact_ask(attempt, contact, NULL);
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

    for (size_t i = 0; i < attempt->contact_count; i++) {
        const struct contact *contact = &attempt->contacts[i];
        node_set node = node_bit(contact->route->node);

        if (!contact_is_open(contact) || (contact->state == CONTACT_DIALING && answer_of(attempt, contact)->settled))
            continue;
        nodes.open |= node;
        if (!contact->probe && attempt->now < contact->hedge_at)
            *(contact->state == CONTACT_ASKED ? &nodes.asked : &nodes.dialing) |= node;
    }
    return nodes;
}

static unsigned count_of(node_set nodes)
{
    return (unsigned)__builtin_popcountll(nodes);
}

bool choice_is_covered(const struct attempt *attempt)
{
    struct engagement nodes = engagement_of(attempt);

    return count_of(nodes.asked | nodes.dialing) >= choice_missing(attempt);
}

static node_set reporters_of(const struct attempt *attempt, const struct sharing_id *floor)
{
    node_set nodes = 0;

    for (unsigned node = 0; node < attempt->view->node_count; node++) {
        if (answer_has_floor(&attempt->answers[node]) && sharing_id_compare(&attempt->answers[node].floor, floor) == 0)
            nodes |= node_bit(node);
    }
    return nodes;
}

/* The floor to name to a node: the most reported one above its own that it has not been asked for. A node stores a new
 * share before anybody commits to it, so one that is behind most likely holds it. NULL if there is none. */
static const struct sharing_id *floor_to_try(const struct attempt *attempt, const struct answer *answer)
{
    const struct sharing_id *best = NULL;
    unsigned best_count = 0;

    for (unsigned node = 0; node < attempt->view->node_count; node++) {
        const struct sharing_id *floor = &attempt->answers[node].floor;

        if (!answer_has_floor(&attempt->answers[node]) || sharing_id_compare(floor, &answer->floor) <= 0)
            continue;

        node_set reporters = reporters_of(attempt, floor);
        unsigned count = count_of(reporters);
        if (reporters & answer->floors_tried)
            continue;
        if (!best || count > best_count || (count == best_count && sharing_id_compare(floor, best) > 0)) {
            best = floor;
            best_count = count;
        }
    }
    return best;
}

/* A node's own floor comes second at the latest, or liars could spend all its turns on stalled sharings. */
static void ask(struct attempt *attempt, struct contact *contact)
{
    struct answer *answer = answer_of(attempt, contact);
    bool own_floor_is_due = answer_has_floor(answer) && !answer->own_floor_tried;
    const struct sharing_id *wanted = own_floor_is_due ? NULL : floor_to_try(attempt, answer);

    if (wanted) {
        answer->floors_tried |= reporters_of(attempt, wanted);
        answer->redirections++;
    } else {
        answer->own_floor_tried = true;
    }
    contact_ask(attempt, contact, wanted);
}

/* The best contact in this state whose node is still to answer, and is not among `busy`. */
static struct contact *best_contact(const struct attempt *attempt, enum contact_state state, node_set busy)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];

        if (contact->state == state && !answer_of(attempt, contact)->settled &&
            !(busy & node_bit(contact->route->node)))
            return contact;
    }
    return NULL;
}

/* The floors that others report may be lies. So a node is in the end also asked for its own, and liars who keep raising
 * theirs get no more turns than there are nodes. */
static bool has_more_to_give(const struct attempt *attempt, const struct answer *answer)
{
    return answer_has_floor(answer) && answer->redirections <= attempt->view->node_count &&
           (!answer->own_floor_tried || floor_to_try(attempt, answer));
}

static struct contact *contact_to_repeat(const struct attempt *attempt, node_set busy)
{
    struct contact *best = NULL;

    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];
        const struct answer *answer = answer_of(attempt, contact);

        if (contact->state == CONTACT_ANSWERED && !(busy & node_bit(contact->route->node)) &&
            has_more_to_give(attempt, answer) &&
            (!best || answer->redirections < answer_of(attempt, best)->redirections))
            best = contact;
    }
    return best;
}

static bool dials_in_doubt(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        const struct contact *contact = &attempt->contacts[i];

        if (contact->state == CONTACT_DIALING && !contact->probe && !health_is_good(&contact->health))
            return true;
    }
    return false;
}

/* Takes one step towards `needed` requests that are on time. False if none is called for, or possible. */
static bool engage_one(struct attempt *attempt, unsigned needed)
{
    struct engagement nodes = engagement_of(attempt);
    unsigned engaged = count_of(nodes.asked | nodes.dialing);

    if (count_of(nodes.asked) >= needed)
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

void choice_engage(struct attempt *attempt)
{
    /* There is no telling how many nodes are wrong, so after a wrong result every one is asked. */
    bool wrong = attempt->combined == HERMES_ERR_VERIFY || attempt->combined == HERMES_ERR_TIMEOUT;
    unsigned needed = wrong ? COMBINER_NODES : choice_missing(attempt);

    while (engage_one(attempt, needed))
        continue;
}

/* Enough nodes answer, but not from one sharing: a switch is under way, or some are catching up. */
static bool sharings_may_settle(const struct attempt *attempt)
{
    unsigned answering = 0;

    for (unsigned node = 0; node < attempt->view->node_count; node++)
        answering += answer_has_floor(&attempt->answers[node]) && !attempt->view->nodes[node].former;
    return attempt->combined == HERMES_ERR_NOT_FOUND && answering >= threshold_of(attempt);
}

/* During a rolling restart, one node may have come back by the time that the next fails. A cluster that is down must
 * not hold up the server, though, so beyond one more try this is done only while waiting for a late node anyway.
 * A redial is no such wait, or each would be the reason for the next. */
static bool nodes_may_return(const struct attempt *attempt)
{
    node_set awaited = 0;
    bool any_failed = false;

    for (size_t i = 0; i < attempt->contact_count; i++) {
        const struct contact *contact = &attempt->contacts[i];

        any_failed |= contact->state == CONTACT_FAILED && !answer_of(attempt, contact)->settled;
        if (contact_is_open(contact) && !contact->has_failed)
            awaited |= node_bit(contact->route->node);
    }
    return any_failed && (attempt->rounds == 0 || (awaited & engagement_of(attempt).open) != 0);
}

static void start_round(struct attempt *attempt)
{
    bool ask_again = sharings_may_settle(attempt);

    attempt->rounds++;
    attempt->next_round = HERMES_NEVER;
    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];
        struct answer *answer = answer_of(attempt, contact);

        if (contact->state == CONTACT_FAILED) {
            contact->state = CONTACT_UNUSED;
            contact->probe = false;
        } else if (contact->state == CONTACT_ANSWERED && ask_again && answer_has_floor(answer)) {
            contact->state = CONTACT_READY;
            contact->probe = false;
            answer->settled = false;
            answer->floors_tried = 0;
            answer->redirections = 0;
            ask(attempt, contact);
        }
    }
    choice_engage(attempt);
}

void choice_next_round(struct attempt *attempt)
{
    if (attempt->now >= attempt->next_round)
        start_round(attempt);
    if (attempt->next_round == HERMES_NEVER && !choice_is_covered(attempt) &&
        (sharings_may_settle(attempt) || nodes_may_return(attempt))) {
        unsigned doublings = attempt->rounds < ROUND_DOUBLINGS_MAX ? attempt->rounds : ROUND_DOUBLINGS_MAX;

        attempt->next_round = attempt->now + ((uint64_t)ROUND_PAUSE_US << doublings);
    }
}
