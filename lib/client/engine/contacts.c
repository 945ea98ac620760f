#include "engine/contacts.h"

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
    ROUND_PAUSE = 10 * US_PER_MS, /* doubles each round */
    ROUND_DOUBLINGS_MAX = 4,
    LINGER_MIN = 100 * US_PER_MS,
    LINGER_LATENCIES = 4, /* a query takes two round trips */
    FORMER_SHIFT = 48,    /* these two outweigh any health */
    SHUNNED_SHIFT = 49,
};

/* ---- Fetching the member list. The query is plain, since the node's identity may have changed. ---- */

static void query(struct attempt *attempt, struct contact *contact)
{
    contact->queried = true;
    contact->query = link_get_query(attempt->links, attempt->view, contact->route);
}

void query_on_hint(struct attempt *attempt, struct contact *contact)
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

void query_everybody(struct attempt *attempt)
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

void queries_advance(struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt)
        query_advance(attempt, contact);
}

bool is_querying(const struct attempt *attempt)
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

/* A route that used to refuse at once, and does so no more, is given its time. So are all once one has come back. */
static uint64_t write_off_at(const struct attempt *attempt, const struct contact *contact)
{
    if (!contact->on_trial || !contact->health->outage.silent)
        return HERMES_NEVER;
    FOR_CONTACTS (other, attempt) {
        if (other->on_trial && !is_down(attempt, other))
            return HERMES_NEVER;
    }
    return attempt->trial_ends;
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

bool contacts_need_trial(const struct attempt *attempt)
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
uint64_t contact_late_at(const struct attempt *attempt, const struct contact *contact)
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
    if (attempt->joint) /* a run may rightly be silent, since it waits for other nodes */
        return MAX(link->owing_since_us, contact->started) + MAX(2 * contact->delay, patience(attempt));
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
    if (status != HERMES_ERR_UNREACHABLE) { /* somebody is there, perhaps the node's successor */
        contact->health->outage.down = false;
        query_on_hint(attempt, contact);
    }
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

void contact_open(struct attempt *attempt, struct contact *contact)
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

hermes_status request_encode(struct hermes_buffer *out, const struct attempt *attempt, struct operate_request request)
{
    request.key_id = attempt->view->membership.roster->key_id;
    request.patience_ms = (uint32_t)((attempt->order->deadline_us - attempt->now) / US_PER_MS) + 1;
    operate_request_write(out, &request);
    return hermes_buffer_status(out);
}

void contact_ask(struct attempt *attempt, struct contact *contact, struct operate_request request)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    hermes_status status = request_encode(&message, attempt, request);

    contact->started = attempt->now;
    if (status != HERMES_OK) {
        fail(attempt, contact, status, hermes_error_message());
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
}

static void redial(struct attempt *attempt, struct contact *contact)
{
    if (link_is_live(contact->link))
        link_drop(contact->link);
    if (contact->state == CONTACT_ASKED)
        answers_reopen(attempt->answers, node_of(contact));
    connect_to(attempt, contact);
}

enum contact_event contact_advance(struct attempt *attempt, struct contact *contact)
{
    const struct link *link = contact->link;

    if (contact->state == CONTACT_READY && !link_is_live(link)) {
        hang_up(contact);
        contact->state = CONTACT_UNUSED;
    }
    if (!is_open(contact))
        return EVENT_NONE;
    if (contact->request && contact->request->answered)
        return EVENT_ANSWERED;
    if (link->state == LINK_FAILED && (contact->request || contact->state == CONTACT_DIALING))
        fail(attempt, contact, link->status, link->problem);
    else if (attempt->now >= attempt->order->deadline_us)
        return EVENT_NONE;
    else if (attempt->now >= write_off_at(attempt, contact))
        write_off(attempt, contact);
    else if (link->state == LINK_OPEN && contact->state == CONTACT_DIALING)
        on_connected(attempt, contact);
    else if (!link_is_live(link) || attempt->now >= dead_at(attempt, contact))
        redial(attempt, contact);
    return contact->state == CONTACT_READY ? EVENT_CONNECTED : EVENT_NONE;
}

/* ---- All of them ---- */

static int compare_contacts(const void *a, const void *b)
{
    const struct contact *first = a;
    const struct contact *second = b;

    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return first->route < second->route ? -1 : 1; /* a node's addresses in the order given */
}

hermes_status contacts_rank(struct attempt *attempt)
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

void contacts_hang_up(struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        hang_up(contact);
        link_release(contact->query);
    }
}

bool contacts_begin_trial(struct attempt *attempt)
{
    bool on_trial = join_trial(attempt);

    FOR_CONTACTS (contact, attempt) {
        if (is_down(attempt, contact))
            contact_open(attempt, contact);
    }
    return on_trial;
}

void contacts_count_on_probes(struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (is_open(contact) && contact->probe && is_down(attempt, contact) && join_trial(attempt)) {
            contact->probe = false;
            contact->on_trial = true;
        }
    }
}

/* A probe of a silent route that is down is not worth one. */
bool contacts_give_hope(const struct attempt *attempt)
{
    FOR_CONTACTS (contact, attempt) {
        if (is_open(contact) && !(contact->probe && is_down(attempt, contact) && contact->health->outage.silent))
            return true;
    }
    return false;
}

/* During a rolling restart, one node may have come back by the time that the next fails. A cluster that is down must
 * not hold up the server, though, so beyond one more try this is done only while waiting for a late node anyway.
 * A redial is no such wait, or each would be the reason for the next. */
bool contacts_may_return(const struct attempt *attempt)
{
    bool awaits = false;
    bool any_failed = false;

    FOR_CONTACTS (contact, attempt) {
        any_failed |=
            contact->state == CONTACT_FAILED && !answer_of(attempt, contact)->settled && !is_down(attempt, contact);
        awaits |= is_open(contact) && !contact->has_failed &&
                  !(contact->state == CONTACT_DIALING && answer_of(attempt, contact)->settled);
    }
    return any_failed && (attempt->rounds == 0 || awaits);
}

void contacts_plan_round(struct attempt *attempt)
{
    if (attempt->next_round == HERMES_NEVER)
        attempt->next_round = attempt->now + ((uint64_t)ROUND_PAUSE << MIN(attempt->rounds, ROUND_DOUBLINGS_MAX));
}

void contacts_begin_round(struct attempt *attempt)
{
    attempt->rounds++;
    attempt->next_round = HERMES_NEVER;
    FOR_CONTACTS (contact, attempt) {
        if (contact->state == CONTACT_FAILED) {
            contact->state = CONTACT_UNUSED;
            contact->probe = false;
        }
    }
}

uint64_t contacts_alarm(const struct attempt *attempt)
{
    uint64_t alarm = HERMES_NEVER;

    FOR_CONTACTS (contact, attempt) {
        if (!is_open(contact))
            continue;
        if (contact_late_at(attempt, contact) > attempt->now)
            alarm = MIN(alarm, contact_late_at(attempt, contact));
        alarm = MIN(alarm, MIN(dead_at(attempt, contact), write_off_at(attempt, contact)));
    }
    return alarm;
}

static void record_contact(const struct attempt *attempt, const struct contact *contact)
{
    struct health *health = contact->health;
    bool awaited = is_open(contact) && !(contact->request && contact->request->answered);

    if (awaited && (contact->probe || attempt->now >= contact_late_at(attempt, contact)))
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
    tried = health_timed_out(contact->health, attempt->now, tried, patience(attempt));
    if (attempt->now - tried >= attempt->order->allowed_us / 2)
        health_went_down(contact->health, attempt->now, tried, attempt->now - tried, NULL);
    snprintf(silence, sizeof silence, "no answer in %" PRIu64 " ms", attempt->order->allowed_us / US_PER_MS);
    if (answer->outcome == OUTCOME_NONE)
        answers_unreached(attempt->answers, node_of(contact), HERMES_ERR_TIMEOUT, silence);
}

void contacts_record(struct attempt *attempt, bool failed)
{
    FOR_CONTACTS (contact, attempt) {
        record_contact(attempt, contact);
        if (failed)
            record_absence(attempt, contact);
    }
}
