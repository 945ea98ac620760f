/* The life of a contact: dialling, asking, and making sense of the reply. */
#include <stdio.h>

#include <hermes/clock.h>
#include <hermes/flow.h>
#include <threshold/messages.h>

#include "attempt.h"
#include "partial.h"
#include "refusal.h"

enum {
    /* Guesses, for a process that has not yet seen the node. */
    UNKNOWN_DIAL_US = 100 * US_PER_MS,
    UNKNOWN_PARTIAL_US = 25 * US_PER_MS,

    DIAL_HEDGE_FACTOR = 3, /* a dial takes two round trips and some arithmetic */
};

/* However slow the node has been, a hedge must leave time for the next one to answer. */
static void set_hedge(const struct attempt *attempt, struct contact *contact, uint64_t delay)
{
    uint64_t patience = call_patience(attempt->call);

    contact->hedge_at = contact->started + (delay < patience ? delay : patience);
}

static uint64_t dial_delay(const struct attempt *attempt, const struct contact *contact)
{
    if (attempt->fastest_handshake > 0)
        return DIAL_HEDGE_FACTOR * attempt->fastest_handshake;
    return contact->health.latency > 0 ? DIAL_HEDGE_FACTOR * health_hedge_delay(&contact->health) : UNKNOWN_DIAL_US;
}

static void conclude(struct answer *answer, enum outcome outcome, hermes_status status, const char *problem)
{
    answer->outcome = outcome;
    answer->settled = outcome != OUTCOME_UNREACHED;
    answer->status = status;
    snprintf(answer->problem, sizeof answer->problem, "%s", problem);
}

static void fail(struct attempt *attempt, struct contact *contact, hermes_status status, const char *problem)
{
    struct answer *answer = answer_of(attempt, contact);

    if (!answer->settled)
        conclude(answer, OUTCOME_UNREACHED, status, problem);
    contact->state = CONTACT_FAILED;
    contact->has_failed = true;
    link_free(TAKE(contact->link));
    pool_record(attempt->pool, &contact->route->id, HEALTH_MISSED, 0);
    if (status == HERMES_ERR_UNREACHABLE)
        pool_drop_links(attempt->pool, &contact->route->id);
    else /* somebody is there, perhaps the node's successor */
        query_on_hint(attempt, contact);
}

static void dial(struct attempt *attempt, struct contact *contact)
{
    hermes_status status = contact->link ? HERMES_OK : link_new(&contact->link, attempt->view, contact->route);

    if (status != HERMES_OK) {
        fail(attempt, contact, status, hermes_error_message());
        return;
    }
    contact->state = CONTACT_DIALING;
    contact->started = hermes_now_us();
    /* A dial that an earlier operation began may have been cut off long ago. */
    contact->redial_at =
        contact->link->state == LINK_DIALING ? contact->started + call_patience(attempt->call) : HERMES_NEVER;
    set_hedge(attempt, contact, dial_delay(attempt, contact));
    link_dial(contact->link);
}

void contact_open(struct attempt *attempt, struct contact *contact)
{
    contact->link = pool_take_link(attempt->pool, &contact->route->id, &attempt->view->client);
    contact->handshake = 0;
    if (contact->link && contact->link->state == LINK_IDLE && link_is_connected(contact->link))
        contact->state = CONTACT_READY;
    else
        dial(attempt, contact);
}

void contact_ask(struct attempt *attempt, struct contact *contact, const struct sharing_id *wanted)
{
    AUTO_BUFFER struct hermes_buffer message = {0};
    struct operate_request request = {
        .key_id = attempt->view->membership.roster->key_id,
        .wanted = wanted ? *wanted : (struct sharing_id){0},
        .patience_ms = (uint32_t)hermes_ms_until(attempt->call->deadline / US_PER_MS) + 1,
        .operation = hermes_buffer_bytes(&attempt->call->operation),
    };

    operate_request_write(&message, &request);
    if (hermes_buffer_status(&message) != HERMES_OK) {
        fail(attempt, contact, message.failure, hermes_error_message());
        return;
    }

    uint64_t delay = contact->health.latency > 0 ? health_hedge_delay(&contact->health)
                                                 : 2 * contact->handshake + UNKNOWN_PARTIAL_US;
    uint64_t patience = call_patience(attempt->call);
    contact->state = CONTACT_ASKED;
    contact->started = hermes_now_us();
    set_hedge(attempt, contact, delay);
    contact->redial_at =
        contact->handshake ? HERMES_NEVER : contact->started + (2 * delay > patience ? 2 * delay : patience);
    link_ask(contact->link, hermes_buffer_bytes(&message));
}

static void on_connected(struct attempt *attempt, struct contact *contact)
{
    bool whole_dial = contact->redial_at == HERMES_NEVER;

    contact->state = CONTACT_READY;
    contact->handshake = attempt->now - contact->started + 1;
    if (whole_dial && attempt->fastest_handshake == 0) {
        attempt->fastest_handshake = contact->handshake;
        for (size_t i = 0; i < attempt->contact_count; i++) {
            if (attempt->contacts[i].state == CONTACT_DIALING)
                set_hedge(attempt, &attempt->contacts[i], dial_delay(attempt, &attempt->contacts[i]));
        }
    }
    if (contact->probe)
        contact_ask(attempt, contact, NULL);
}

static void on_partial(struct attempt *attempt, struct contact *contact, const struct operate_reply *reply)
{
    unsigned node = contact->route->node;
    bool suspect = (attempt->known.suspect & node_bit(node)) != 0;
    hermes_status status = partial_add(attempt->combiner, attempt->view, node, suspect, reply);

    if (status != HERMES_OK) {
        conclude(answer_of(attempt, contact), OUTCOME_WRONG, HERMES_ERR_VERIFY, hermes_error_message());
        return;
    }
    conclude(answer_of(attempt, contact), OUTCOME_PARTIAL, HERMES_OK, "");
    attempt->has_partials = true;
    pool_record(attempt->pool, &contact->route->id, contact->probe ? HEALTH_PROBE_ANSWERED : HEALTH_ANSWERED,
                attempt->now - contact->started);
}

static void on_reply(struct attempt *attempt, struct contact *contact)
{
    struct answer *answer = answer_of(attempt, contact);
    struct operate_reply reply;
    hermes_status status = operate_reply_parse(&reply, hermes_buffer_bytes(&contact->link->reply));

    contact->state = CONTACT_ANSWERED;
    if (status != HERMES_OK) {
        refusal_name_key(attempt->view->membership.roster->name);
        conclude(answer, OUTCOME_REFUSED, status, hermes_error_message());
        return;
    }
    if (sharing_id_compare(&answer->floor, &reply.floor) != 0) {
        for (size_t node = 0; node < attempt->view->node_count; node++)
            attempt->answers[node].floors_tried &= ~node_bit(contact->route->node);
    }
    answer->roster_version = reply.roster_version;
    answer->floor = reply.floor;
    answer->sharing = reply.sharing;
    answer->own_floor_tried |= reply.partial.size == 0 || sharing_id_compare(&reply.sharing, &reply.floor) == 0;
    if (reply.partial.size == 0)
        conclude(answer, OUTCOME_NO_SHARE, HERMES_ERR_NOT_FOUND, "no share");
    else
        on_partial(attempt, contact, &reply);
    if (reply.roster_version > attempt->view->membership.roster->envelope.stamp.version)
        query_on_hint(attempt, contact);
}

/* A firewall that has forgotten a connection swallows what is sent on it, and then the route's other links are lost
 * too. */
static void redial(struct attempt *attempt, struct contact *contact)
{
    link_free(TAKE(contact->link));
    pool_drop_links(attempt->pool, &contact->route->id);
    dial(attempt, contact);
}

void contact_advance(struct attempt *attempt, struct contact *contact)
{
    if (!contact_is_open(contact))
        return;
    if (contact->link->state != LINK_ENDED) {
        if (attempt->now >= contact->redial_at)
            redial(attempt, contact);
        return;
    }

    contact->link->state = LINK_IDLE;
    if (contact->link->status == HERMES_OK)
        (contact->state == CONTACT_DIALING ? on_connected : on_reply)(attempt, contact);
    else if (contact->state == CONTACT_DIALING && contact->redial_at != HERMES_NEVER)
        redial(attempt, contact);
    else
        fail(attempt, contact, contact->link->status, contact->link->problem);
}
