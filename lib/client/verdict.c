/* What an attempt leaves behind: health for the pool, a notice for the log, a reason for the caller. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <hermes/flow.h>

#include "attempt.h"

enum {
    NOTICE_SIZE = 320,
    DETAILS_SIZE = 400, /* no new cause is begun past this, so that servers' log lines hold the message */
};

static void record_contact(struct attempt *attempt, struct contact *contact)
{
    const struct route_id *route = &contact->route->id;

    if (contact_is_open(contact) && (contact->probe || attempt->now >= contact->hedge_at))
        pool_record(attempt->pool, route, HEALTH_MISSED, 0);
    /* A probe that had to dial first never had a fair chance. */
    if (contact->state == CONTACT_DIALING || (contact->state == CONTACT_ASKED && contact->probe && contact->handshake))
        pool_record(attempt->pool, route, HEALTH_UNFINISHED, 0);
    if (contact->query && !attempt->outdated && attempt->now >= attempt->linger_until)
        pool_record(attempt->pool, route, HEALTH_QUERY_WASTED, 0);
}

static struct conduct conduct_of(const struct attempt *attempt)
{
    struct conduct conduct = {0};
    const struct sharing_id *winner = NULL;

    if (attempt->combined == HERMES_OK) {
        conduct.helpful = combiner_used(attempt->combiner);
        winner = &attempt->answers[__builtin_ctzll(conduct.helpful)].sharing;
        IGNORE(combiner_blame(attempt->combiner, &conduct.wrong)); /* only a hint, and the result stands */
    }
    for (unsigned node = 0; node < attempt->view->node_count; node++) {
        const struct answer *answer = &attempt->answers[node];
        bool apart = answer->outcome == OUTCOME_PARTIAL && winner && sharing_id_compare(&answer->sharing, winner) != 0;
        bool refused = answer->outcome == OUTCOME_REFUSED && answer->status != HERMES_ERR_BUSY;

        if (answer->outcome == OUTCOME_WRONG)
            conduct.wrong |= node_bit(node);
        else if (apart || refused || answer->outcome == OUTCOME_NO_SHARE)
            conduct.unhelpful |= node_bit(node);
    }
    return conduct;
}

static void give_notice(const struct attempt *attempt, const struct contact *contact)
{
    const struct client_hooks *hooks = attempt->call->hooks;
    char address[HERMES_ADDRESS_TEXT_SIZE];
    char line[NOTICE_SIZE];

    if (!hooks || !hooks->notice || !pool_record(attempt->pool, &contact->route->id, HEALTH_CLAIM_NOTICE, 0))
        return;
    snprintf(line, sizeof line, "key %s: node %s (%s) is suspected of a wrong partial; the other nodes gave the result",
             attempt->view->membership.roster->name, attempt->view->nodes[contact->route->node].member.name,
             hermes_address_format(&contact->route->id.address, address));
    hooks->notice(hooks->context, line);
}

void verdict_record(struct attempt *attempt)
{
    struct conduct conduct = conduct_of(attempt);

    pool_judge(attempt->call->key, attempt->view, conduct);
    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];

        if (attempt->combined == HERMES_OK && contact->state == CONTACT_ANSWERED &&
            (conduct.wrong & node_bit(contact->route->node)))
            give_notice(attempt, contact);
        record_contact(attempt, contact);
    }
}

static bool is_awaited(const struct attempt *attempt, unsigned node)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        if (attempt->contacts[i].route->node == node && contact_is_open(&attempt->contacts[i]))
            return true;
    }
    return false;
}

/* Says what came of a node. Returns false if it was not tried, or is a former member that had nothing to give. */
static bool describe(char text[PROBLEM_SIZE], const struct attempt *attempt, unsigned node)
{
    const struct answer *answer = &attempt->answers[node];

    if (answer->outcome == OUTCOME_PARTIAL)
        snprintf(text, PROBLEM_SIZE, "answered for epoch %" PRIu64, answer->sharing.epoch);
    else if (answer->outcome != OUTCOME_NONE)
        snprintf(text, PROBLEM_SIZE, "%s", answer->problem);
    else if (is_awaited(attempt, node))
        snprintf(text, PROBLEM_SIZE, "no answer in %" PRIu32 " ms", attempt->call->key->file->deadline_ms);
    else
        return false;
    return answer->outcome == OUTCOME_PARTIAL || !attempt->view->nodes[node].former;
}

/* Appends "n1, n2: cause" for the first of these nodes and all that fared the same, and returns the others. */
static node_set write_group(struct hermes_buffer *out, const struct attempt *attempt, node_set nodes)
{
    char cause[PROBLEM_SIZE] = "";
    char other[PROBLEM_SIZE];

    for (unsigned node = 0; node < attempt->view->node_count; node++) {
        bool first = cause[0] == '\0';

        if (!(nodes & node_bit(node)) || !describe(other, attempt, node) || (!first && strcmp(cause, other) != 0))
            continue;
        hermes_write_format(out, "%s%s", !first ? ", " : out->size ? "; " : "", attempt->view->nodes[node].member.name);
        memcpy(cause, other, sizeof cause);
        nodes &= ~node_bit(node);
    }
    if (cause[0] == '\0')
        return 0;
    hermes_write_format(out, ": %s", cause);
    return nodes;
}

static void write_details(struct hermes_buffer *out, const struct attempt *attempt)
{
    node_set failed = 0;
    node_set answered = 0;

    for (unsigned node = 0; node < attempt->view->node_count; node++)
        *(attempt->answers[node].outcome == OUTCOME_PARTIAL ? &answered : &failed) |= node_bit(node);
    while (failed && out->size < DETAILS_SIZE)
        failed = write_group(out, attempt, failed);
    while (answered && out->size < DETAILS_SIZE)
        answered = write_group(out, attempt, answered);
    hermes_write_format(out, "%s", failed || answered ? "; and more" : "");
}

/* The cause that the administrator most needs to act on. */
static hermes_status status_of(const struct attempt *attempt)
{
    static const hermes_status BY_WEIGHT[] = {HERMES_ERR_DENIED, HERMES_ERR_BUSY, HERMES_ERR_VERIFY};

    for (size_t i = 0; i < COUNT_OF(BY_WEIGHT); i++) {
        for (unsigned node = 0; node < attempt->view->node_count; node++) {
            if (attempt->answers[node].status == BY_WEIGHT[i] && !attempt->view->nodes[node].former)
                return BY_WEIGHT[i];
        }
    }
    return attempt->now >= attempt->call->deadline ? HERMES_ERR_TIMEOUT : HERMES_ERR_UNREACHABLE;
}

hermes_status verdict_explain(const struct attempt *attempt)
{
    const struct roster *roster = attempt->view->membership.roster;
    AUTO_BUFFER struct hermes_buffer details = {0};

    REQUIRE(roster->count > 0, HERMES_ERR_NOT_FOUND, "key %s has been deleted from its nodes", roster->name);
    write_details(&details, attempt);
    TRY(hermes_buffer_status(&details));
    if (attempt->combined != HERMES_ERR_NOT_FOUND)
        return FAIL(HERMES_ERR_VERIFY, "key %s: a node sent a wrong partial, and too few others are left: %s",
                    roster->name, (const char *)details.data);
    return FAIL(status_of(attempt), "key %s needs %u of %zu nodes: %s", roster->name, roster->threshold, roster->count,
                (const char *)details.data);
}
