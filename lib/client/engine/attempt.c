/* A partial costs a node far more than a handshake does. So an attempt dials generously where it is in doubt, but asks
 * only as many nodes as it needs, and one more for each that fails or is late. Times are in microseconds. */
#include "engine/attempt.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>

#include <hermes/clock.h>

enum {
    /* Guesses, for a process that has not yet seen the node. */
    UNKNOWN_DIAL = 100 * US_PER_MS,
    UNKNOWN_PARTIAL = 25 * US_PER_MS,

    DIAL_HEDGE_FACTOR = 3, /* a dial takes two round trips and some arithmetic */
    DIAL_MAX = 8 * US_PER_S,
    SPARE_DIALS = 2,
    ROUND_PAUSE = 10 * US_PER_MS, /* doubles each round */
    ROUND_DOUBLINGS_MAX = 4,
    LINGER_MIN = 100 * US_PER_MS,
    LINGER_LATENCIES = 4, /* a query takes two round trips */
    FORMER_SHIFT = 48,    /* these two outweigh any health */
    SHUNNED_SHIFT = 49,
};

enum contact_state {
    CONTACT_UNUSED,
    CONTACT_DIALING,
    CONTACT_READY, /* connected, and held in reserve */
    CONTACT_ASKED,
    CONTACT_ANSWERED,
    CONTACT_FAILED,
    CONTACT_WRITTEN_OFF, /* its route is down, and has had its chance */
};

/* One for each route. */
struct contact {
    const struct route *route;
    struct health *health;
    uint64_t rank;
    enum contact_state state;
    struct link *link;
    struct request *request;
    bool probe;      /* only to see whether the node is back; nothing counts on it */
    bool has_failed; /* in any round */
    bool on_trial;
    uint64_t first_tried;
    uint64_t started;   /* the dial or the request */
    uint64_t delay;     /* after which it is late */
    uint64_t handshake; /* how long that took; 0 on a kept link */
    uint64_t failed_after;
    unsigned ahead; /* the requests that were pending on the route when it asked */

    struct link *query;
    bool queried;
};

struct attempt {
    struct order *order;
    struct known_key *known;
    struct links *links;
    struct view *view;
    struct answers *answers;
    node_set shunned;
    bool may_linger, begun;
    uint64_t queued; /* the longest that a request waited at a node; all the time allowed if one was turned away */

    uint64_t now, started;
    uint64_t fastest_handshake; /* 0 before the first */
    unsigned rounds;
    uint64_t next_round;
    uint64_t linger_until; /* for a member list, once the result is there */
    uint64_t trial_ends;   /* 0 until it has joined one */
    bool began_trial;

    size_t count;
    struct contact contacts[]; /* best first */
};

/* NOLINTNEXTLINE(*-macro-parentheses) */
#define FOR_CONTACTS(contact, attempt) \
    for (__auto_type contact = (attempt)->contacts; contact < (attempt)->contacts + (attempt)->count; contact++)

DEFINE_AUTO(struct attempt, attempt_free)

static unsigned node_of(const struct contact *contact)
{
    return contact->route->node;
}

static const struct answer *answer_of(const struct attempt *attempt, const struct contact *contact)
{
    return &attempt->answers->of[node_of(contact)];
}

static bool is_open(const struct contact *contact)
{
    return contact->state == CONTACT_DIALING || contact->state == CONTACT_ASKED;
}

static bool is_shunned(const struct attempt *attempt, const struct contact *contact)
{
    return (attempt->shunned & node_bit(node_of(contact))) != 0;
}

static bool is_former(const struct attempt *attempt, const struct contact *contact)
{
    return attempt->view->nodes[node_of(contact)].former;
}

static bool is_down(const struct attempt *attempt, const struct contact *contact)
{
    return health_is_down(contact->health, attempt->order->allowed_us);
}

static bool is_outdated(const struct attempt *attempt)
{
    return attempt->view != attempt->known->view;
}

static uint64_t patience(const struct attempt *attempt)
{
    return order_patience_us(attempt->order);
}

/* ---- Fetching the member list. The query is plain, since the node's identity may have changed. ---- */

static void query(struct attempt *attempt, struct contact *contact)
{
    contact->queried = true;
    contact->query = link_get_query(attempt->links, attempt->view, contact->route);
}

static void query_on_hint(struct attempt *attempt, struct contact *contact)
{
    if (contact->query || is_outdated(attempt) || attempt->now < contact->health->query_at)
        return;
    query(attempt, contact);
    attempt->linger_until = attempt->now + LINGER_MIN + LINGER_LATENCIES * (attempt->now - attempt->started);
}

static bool may_have_news(const struct attempt *attempt, const struct contact *contact)
{
    const struct answer *answer = answer_of(attempt, contact);

    if (answer->outcome == OUTCOME_PARTIAL)
        return answers_hint_at_newer_roster(attempt->answers, node_of(contact));
    return answer->status != HERMES_ERR_BUSY && !is_down(attempt, contact) &&
           !(contact->state == CONTACT_FAILED && answer->status == HERMES_ERR_UNREACHABLE);
}

static void query_everybody(struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (!contact->queried && may_have_news(attempt, contact))
            query(attempt, contact);
    }
}

static void query_advance(struct attempt *attempt, struct contact *contact)
{
    const struct link *link = contact->query;

    if (!link || link_is_live(link))
        return;
    if (!is_outdated(attempt) &&
        (link->state != LINK_ANSWERED ||
         known_key_learn_members(attempt->known, hermes_buffer_bytes(&link->reply)) != HERMES_OK))
        health_query_wasted(contact->health, attempt->now);
    link_release(TAKE(contact->query));
}

static bool is_querying(const struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (contact->query && !is_down(attempt, contact))
            return true;
    }
    return false;
}

/* ---- Routes that are down ---- */

/* Whether the attempt may wait for them now. One trial serves them all, and whoever else comes meanwhile. */
static bool join_trial(struct attempt *attempt)
{
    uint64_t now = attempt->now;
    uint64_t running_until = 0;
    uint64_t new_until = 0;

    if (attempt->trial_ends)
        return now < attempt->trial_ends;
    FOR_CONTACTS (contact, attempt) {
        const struct outage *outage = &contact->health->outage;

        if (is_down(attempt, contact) && now < outage->trial_ends)
            running_until = MAX(running_until, outage->trial_ends);
        else if (is_down(attempt, contact) && now >= outage->next_trial)
            new_until = MAX(new_until, MIN(health_trial_end(contact->health, now), attempt->order->deadline_us));
    }
    attempt->began_trial = new_until > 0 && running_until == 0;
    attempt->trial_ends = attempt->began_trial ? new_until : running_until;
    FOR_CONTACTS (contact, attempt) {
        if (attempt->began_trial && is_down(attempt, contact))
            health_begin_trial(contact->health, now, new_until);
    }
    return attempt->trial_ends > 0;
}

static void hang_up(struct contact *contact)
{
    request_release(TAKE(contact->request));
    link_release(TAKE(contact->link));
}

static void write_off(struct attempt *attempt, struct contact *contact)
{
    const struct outage *outage = &contact->health->outage;
    char silence[PROBLEM_SIZE];

    hang_up(contact);
    contact->state = CONTACT_WRITTEN_OFF;
    snprintf(silence, sizeof silence, "no answer for %" PRIu64 " s",
             (attempt->now - outage->since + US_PER_S / 2) / US_PER_S);
    if (outage->problem[0])
        answers_unreached(attempt->answers, node_of(contact), HERMES_ERR_UNREACHABLE, outage->problem);
    else
        answers_unreached(attempt->answers, node_of(contact), HERMES_ERR_TIMEOUT, silence);
}

/* A route that used to refuse at once, and does so no more, is given its time. */
static uint64_t write_off_at(const struct attempt *attempt, const struct contact *contact)
{
    return contact->on_trial && is_down(attempt, contact) && contact->health->outage.silent ? attempt->trial_ends
                                                                                            : HERMES_NEVER;
}

static bool has_enough_up(const struct attempt *attempt, const struct roster *roster)
{
    node_set up = 0;

    FOR_CONTACTS (contact, attempt) {
        const struct member *member = &attempt->view->nodes[node_of(contact)].member;

        if (roster && !is_down(attempt, contact) && roster_find(roster, &member->identity.channel))
            up |= node_bit(node_of(contact));
    }
    return roster && node_count_of(up) >= roster->threshold;
}

static bool needs_routes_that_are_down(const struct attempt *attempt)
{
    const struct membership *membership = &attempt->view->membership;
    bool any = false;

    FOR_CONTACTS (contact, attempt)
        any |= is_down(attempt, contact);
    return any && !has_enough_up(attempt, membership->roster) && !has_enough_up(attempt, membership->floor_roster);
}

/* ---- The life of a contact ---- */

/* A node that is working through the requests ahead of this one is not late. But however slow it has been, a hedge must
 * leave time for the next one to answer. */
static uint64_t late_at(const struct attempt *attempt, const struct contact *contact)
{
    uint64_t moved_up = contact->request ? request_moved_up_us(contact->request) : 0;

    return MIN(MAX(contact->started, moved_up) + contact->delay, contact->started + patience(attempt));
}

/* When a silent link is taken for dead. A firewall may have forgotten a kept one, but a new one is given its time. */
static uint64_t dead_at(const struct attempt *attempt, const struct contact *contact)
{
    const struct link *link = contact->link;

    if (link->state == LINK_OPENING)
        return link->owing_since_us + MIN(attempt->order->allowed_us, DIAL_MAX);
    if (link->newest_answered == 0 && link->owing_since_us == link->opened_us)
        return link->owing_since_us + attempt->order->allowed_us;
    return link->owing_since_us + MAX(2 * contact->delay, patience(attempt));
}

static uint64_t dial_delay(const struct attempt *attempt, const struct contact *contact)
{
    if (attempt->fastest_handshake > 0)
        return DIAL_HEDGE_FACTOR * attempt->fastest_handshake;
    return contact->health->latency > 0 ? DIAL_HEDGE_FACTOR * health_hedge_delay(contact->health) : UNKNOWN_DIAL;
}

static void fail(struct attempt *attempt, struct contact *contact, hermes_status status, const char *problem)
{
    answers_unreached(attempt->answers, node_of(contact), status, problem);
    hang_up(contact);
    contact->state = CONTACT_FAILED;
    contact->has_failed = true;
    contact->failed_after = attempt->now - contact->started;
    health_missed(contact->health);
    if (status != HERMES_ERR_UNREACHABLE) /* somebody is there, perhaps the node's successor */
        query_on_hint(attempt, contact);
}

/* Leaves the contact ready if the process has an open link, and otherwise dialling or failed. */
static void connect_to(struct attempt *attempt, struct contact *contact)
{
    hang_up(contact);
    contact->started = attempt->now;
    contact->link = link_get(attempt->links, attempt->view, contact->route);
    if (!contact->link) {
        fail(attempt, contact, HERMES_ERR_MEMORY, "out of memory");
        return;
    }
    contact->state = contact->link->state == LINK_OPEN ? CONTACT_READY : CONTACT_DIALING;
    contact->delay = dial_delay(attempt, contact);
    contact->handshake = 0;
}

static void open_contact(struct attempt *attempt, struct contact *contact)
{
    contact->on_trial = !contact->probe && is_down(attempt, contact);
    if (contact->on_trial && !join_trial(attempt)) {
        write_off(attempt, contact);
        return;
    }
    if (contact->first_tried == 0)
        contact->first_tried = attempt->now;
    connect_to(attempt, contact);
}

static void ask(struct attempt *attempt, struct contact *contact)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct operate_request request = {
        .key_id = attempt->view->membership.roster->key_id,
        .patience_ms = (uint32_t)((attempt->order->deadline_us - attempt->now) / US_PER_MS) + 1,
        .operation = attempt->order->operation,
    };

    if (!contact->probe)
        request.wanted = answers_choose_sharing(attempt->answers, node_of(contact));
    contact->started = attempt->now;
    operate_request_write(&message, &request);
    if (hermes_buffer_status(&message) != HERMES_OK) {
        fail(attempt, contact, message.failure, hermes_error_message());
        return;
    }
    contact->state = CONTACT_ASKED;
    contact->ahead = contact->health->pending;
    contact->delay =
        contact->health->latency > 0 ? health_hedge_delay(contact->health) : 2 * contact->handshake + UNKNOWN_PARTIAL;
    contact->request = link_ask(contact->link, hermes_buffer_bytes(&message), &attempt->order->news);
}

static void on_connected(struct attempt *attempt, struct contact *contact)
{
    contact->state = CONTACT_READY;
    contact->handshake = attempt->now - contact->started + 1;
    if (contact->link->dialled_us == contact->started && attempt->fastest_handshake == 0) {
        attempt->fastest_handshake = contact->handshake;
        FOR_CONTACTS (other, attempt) {
            if (other->state == CONTACT_DIALING)
                other->delay = dial_delay(attempt, other);
        }
    }
    if (contact->probe)
        ask(attempt, contact);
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
        attempt->queued = MAX(attempt->queued, latency - MIN(latency, contact->health->least));
    }
    if (answer->status == HERMES_ERR_BUSY)
        attempt->queued = attempt->order->allowed_us;
    if (answer->outcome != OUTCOME_REFUSED && answers_hint_at_newer_roster(attempt->answers, node_of(contact)))
        query_on_hint(attempt, contact);
}

static void redial(struct attempt *attempt, struct contact *contact)
{
    if (link_is_live(contact->link))
        link_drop(contact->link);
    if (contact->state == CONTACT_ASKED)
        answers_reopen(attempt->answers, node_of(contact));
    connect_to(attempt, contact);
}

static void contact_advance(struct attempt *attempt, struct contact *contact)
{
    const struct link *link = contact->link;

    if (contact->state == CONTACT_READY && !link_is_live(link)) {
        hang_up(contact);
        contact->state = CONTACT_UNUSED;
    }
    if (!is_open(contact))
        return;
    if (contact->request && contact->request->answered)
        on_reply(attempt, contact);
    else if (link->state == LINK_FAILED && (contact->request || contact->state == CONTACT_DIALING))
        fail(attempt, contact, link->status, link->problem);
    else if (attempt->now >= attempt->order->deadline_us)
        return;
    else if (attempt->now >= write_off_at(attempt, contact))
        write_off(attempt, contact);
    else if (link->state == LINK_OPEN && contact->state == CONTACT_DIALING)
        on_connected(attempt, contact);
    else if (!link_is_live(link) || attempt->now >= dead_at(attempt, contact))
        redial(attempt, contact);
}

/* ---- Whom to ask ---- */

static int compare_contacts(const void *a, const void *b)
{
    const struct contact *first = a;
    const struct contact *second = b;

    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return first->route < second->route ? -1 : 1; /* a node's addresses in the order given */
}

static hermes_status rank_contacts(struct attempt *attempt)
{
    uint8_t luck[COMBINER_NODES];

    randombytes_buf(luck, attempt->view->node_count);
    FOR_CONTACTS (contact, attempt) {
        contact->route = &attempt->view->routes[contact - attempt->contacts];
        contact->health = health_of(&attempt->links->health, &contact->route->id);
        REQUIRE_MEMORY(contact->health);
        contact->rank = health_rank(contact->health, luck[node_of(contact)]) |
                        (uint64_t)is_former(attempt, contact) << FORMER_SHIFT |
                        (uint64_t)is_shunned(attempt, contact) << SHUNNED_SHIFT;
    }
    qsort(attempt->contacts, attempt->count, sizeof *attempt->contacts, compare_contacts);
    return HERMES_OK;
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
    open_contact(attempt, contact);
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
        if (!contact->probe && attempt->now < late_at(attempt, contact))
            *(contact->state == CONTACT_ASKED ? &nodes.asked : &nodes.dialing) |= node;
    }
    return nodes;
}

/* Whether enough contacts are open and on time to give a result. */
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
        open_contact(attempt, unused);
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
        open_contact(attempt, unused);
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

/* ---- Further rounds, once nobody is left to ask ---- */

/* During a rolling restart, one node may have come back by the time that the next fails. A cluster that is down must
 * not hold up the server, though, so beyond one more try this is done only while waiting for a late node anyway.
 * A redial is no such wait, or each would be the reason for the next. */
static bool nodes_may_return(const struct attempt *attempt)
{
    node_set awaited = 0;
    bool any_failed = false;

    FOR_CONTACTS (contact, attempt) {
        any_failed |=
            contact->state == CONTACT_FAILED && !answer_of(attempt, contact)->settled && !is_down(attempt, contact);
        if (is_open(contact) && !contact->has_failed)
            awaited |= node_bit(node_of(contact));
    }
    return any_failed && (attempt->rounds == 0 || (awaited & engagement_of(attempt).open) != 0);
}

static void start_round(struct attempt *attempt)
{
    bool ask_again = answers_may_settle(attempt->answers);

    attempt->rounds++;
    attempt->next_round = HERMES_NEVER;
    FOR_CONTACTS (contact, attempt) {
        if (contact->state == CONTACT_FAILED) {
            contact->state = CONTACT_UNUSED;
            contact->probe = false;
        } else if (contact->state == CONTACT_ANSWERED && ask_again &&
                   answers_reopen(attempt->answers, node_of(contact))) {
            contact->probe = false;
            ask(attempt, contact);
        }
    }
    engage(attempt);
}

static void plan_round(struct attempt *attempt)
{
    if (attempt->now >= attempt->next_round)
        start_round(attempt);
    if (attempt->next_round == HERMES_NEVER && !is_covered(attempt) &&
        (answers_may_settle(attempt->answers) || nodes_may_return(attempt)))
        attempt->next_round = attempt->now + ((uint64_t)ROUND_PAUSE << MIN(attempt->rounds, ROUND_DOUBLINGS_MAX));
}

/* ---- The whole ---- */

hermes_status attempt_new(struct attempt **out, struct order *order, struct known_key *known, struct links *links)
{
    size_t count = known->view->route_count;
    AUTO(attempt_free) struct attempt *attempt = calloc(1, sizeof *attempt + count * sizeof *attempt->contacts);

    REQUIRE_MEMORY(attempt);
    *attempt = (struct attempt){
        .order = order,
        .known = known,
        .links = links,
        .view = view_keep(known->view),
        .shunned = known_key_shunned(known, links->now_us),
        .may_linger = known->used_before,
        .started = links->now_us,
        .next_round = HERMES_NEVER,
        .count = count,
    };
    known->used_before = true;
    TRY(answers_new(&attempt->answers, attempt->view, order->x, known->suspect));
    TRY(rank_contacts(attempt));
    *out = TAKE(attempt);
    return HERMES_OK;
}

void attempt_free(struct attempt *attempt)
{
    if (!attempt)
        return;
    FOR_CONTACTS (contact, attempt) {
        hang_up(contact);
        link_release(contact->query);
    }
    answers_free(attempt->answers);
    view_release(attempt->view);
    free(attempt);
}

/* False if too few nodes are up, and it is not yet time to try the others. */
static bool begin(struct attempt *attempt)
{
    attempt->begun = true;
    if (!needs_routes_that_are_down(attempt)) {
        send_probe(attempt);
        return true;
    }

    bool on_trial = join_trial(attempt);
    FOR_CONTACTS (contact, attempt) {
        if (is_down(attempt, contact))
            open_contact(attempt, contact);
    }
    return on_trial;
}

static unsigned count_open(const struct attempt *attempt)
{
    unsigned count = 0;

    FOR_CONTACTS (contact, attempt)
        count += is_open(contact);
    return count;
}

/* A probe of a silent route that is down is not worth a wait. */
static bool has_hope(const struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (is_open(contact) && !(contact->probe && is_down(attempt, contact) && contact->health->outage.silent))
            return true;
    }
    return is_querying(attempt) || attempt->next_round != HERMES_NEVER || attempt->answers->worth_combining;
}

/* Sends what is to be sent. Returns false if there is nothing left to wait for. */
static bool press_on(struct attempt *attempt)
{
    engage(attempt);
    if (is_covered(attempt))
        return true;

    /* Nodes that are merely a little late are no reason to doubt the member list. */
    if (count_open(attempt) < answers_missing(attempt->answers) || attempt->now >= attempt->started + patience(attempt))
        query_everybody(attempt);
    plan_round(attempt);
    return has_hope(attempt);
}

/* A process that stays must not lose track of the members, so it waits a moment for a list that is on its way. One that
 * signs once and exits has no use for it. */
static bool lingers(const struct attempt *attempt)
{
    return attempt->may_linger && !is_outdated(attempt) && is_querying(attempt) &&
           attempt->now < MIN(attempt->linger_until, attempt->order->deadline_us);
}

enum progress attempt_advance(struct attempt *attempt)
{
    const struct answers *answers = attempt->answers;
    bool searching = answers->combined == HERMES_ERR_TIMEOUT;

    attempt->now = attempt->links->now_us;
    if (!attempt->begun && (attempt->now >= attempt->order->deadline_us || !begin(attempt)))
        return PROGRESS_ENDED;
    FOR_CONTACTS (contact, attempt) {
        if (answers->combined != HERMES_OK)
            contact_advance(attempt, contact);
        query_advance(attempt, contact);
    }
    if (answers->combined == HERMES_OK)
        return lingers(attempt) ? PROGRESS_WAITING : PROGRESS_ENDED;
    if (answers->worth_combining && !searching)
        return PROGRESS_COMBINING;
    if (attempt->now >= attempt->order->deadline_us)
        return PROGRESS_ENDED;
    if (is_outdated(attempt) && !is_covered(attempt))
        return PROGRESS_OUTDATED;
    if (!press_on(attempt))
        return PROGRESS_ENDED;
    return searching ? PROGRESS_COMBINING : PROGRESS_WAITING;
}

static void consider(uint64_t *soonest, uint64_t time, uint64_t now)
{
    if (time > now && time < *soonest)
        *soonest = time;
}

uint64_t attempt_alarm_us(const struct attempt *attempt)
{
    uint64_t alarm = attempt->order->deadline_us;
    uint64_t now = attempt->now;

    if (attempt->answers->combined == HERMES_OK)
        return MIN(alarm, attempt->linger_until);
    consider(&alarm, attempt->next_round, now);
    consider(&alarm, attempt->started + patience(attempt), now);
    FOR_CONTACTS (contact, attempt) {
        if (is_open(contact)) {
            consider(&alarm, late_at(attempt, contact), now);
            alarm = MIN(alarm, MIN(dead_at(attempt, contact), write_off_at(attempt, contact)));
        }
    }
    return alarm;
}

hermes_status attempt_combine(struct attempt *attempt, uint8_t *y, uint64_t until_ms)
{
    return answers_combine(attempt->answers, y, until_ms);
}

/* ---- What it leaves behind ---- */

static void record_contact(const struct attempt *attempt, const struct contact *contact)
{
    struct health *health = contact->health;
    bool awaited = is_open(contact) && !(contact->request && contact->request->answered);

    if (awaited && (contact->probe || attempt->now >= late_at(attempt, contact)))
        health_missed(health);
    /* A probe that had to dial first never had a fair chance, so the next operation carries on with its link. */
    if (contact->state == CONTACT_DIALING || (contact->state == CONTACT_ASKED && contact->probe && contact->handshake))
        health->probe_at = attempt->now;
    if (contact->query && !is_outdated(attempt) && attempt->now >= attempt->linger_until)
        health_query_wasted(health, attempt->now);
    if (attempt->began_trial && health->outage.trial_ends == attempt->trial_ends)
        health_end_trial(health, attempt->now);
}

/* For an attempt that has failed. */
static void record_absence(struct attempt *attempt, const struct contact *contact)
{
    const struct answer *answer = answer_of(attempt, contact);
    uint64_t tried = MAX(contact->first_tried, contact->health->heard);
    char silence[PROBLEM_SIZE];

    if (contact->state == CONTACT_FAILED && answer->status == HERMES_ERR_UNREACHABLE &&
        contact->health->heard <= contact->started)
        health_went_down(contact->health, attempt->now, tried, contact->failed_after, answer->problem);
    if (!is_open(contact))
        return;
    if (attempt->now - tried >= attempt->order->allowed_us / 2)
        health_went_down(contact->health, attempt->now, tried, attempt->now - tried, NULL);
    snprintf(silence, sizeof silence, "no answer in %" PRIu64 " ms", attempt->order->allowed_us / US_PER_MS);
    if (answer->outcome == OUTCOME_NONE)
        answers_unreached(attempt->answers, node_of(contact), HERMES_ERR_TIMEOUT, silence);
}

static void give_notice(const struct attempt *attempt, const struct contact *contact, struct hermes_buffer *notices)
{
    char address[HERMES_ADDRESS_TEXT_SIZE];

    hermes_write_format(notices,
                        "key %s: node %s (%s) is suspected of a wrong partial; the other nodes gave the result",
                        attempt->view->membership.roster->name, attempt->view->nodes[node_of(contact)].member.name,
                        hermes_address_format(&contact->route->id.address, address));
    hermes_write_u8(notices, 0);
}

hermes_status attempt_conclude(struct attempt *attempt, struct hermes_buffer *notices)
{
    struct conduct conduct = answers_conduct(attempt->answers);
    bool solved = attempt->answers->combined == HERMES_OK;
    bool timed_out = attempt->now >= attempt->order->deadline_us;

    if (!is_outdated(attempt))
        known_key_judge(attempt->known, conduct, attempt->now);
    known_key_pace(attempt->known, timed_out ? attempt->order->allowed_us : attempt->queued, patience(attempt) / 2);
    FOR_CONTACTS (contact, attempt) {
        record_contact(attempt, contact);
        if (!solved && !is_outdated(attempt))
            record_absence(attempt, contact);
        if (solved && contact->state == CONTACT_ANSWERED && (conduct.wrong & node_bit(node_of(contact))) &&
            health_claim_notice(contact->health, attempt->now))
            give_notice(attempt, contact, notices);
    }
    return solved ? HERMES_OK : answers_explain(attempt->answers, timed_out);
}
