#include "attempt.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

enum {
    SEARCH_SLICE_MS = 5 /* of trying subsets, before looking for more replies */
};

void attempt_free(struct attempt *attempt)
{
    for (size_t i = 0; attempt->contacts && i < attempt->contact_count; i++) {
        link_free(attempt->contacts[i].query);
        if (attempt->contacts[i].link)
            pool_park_link(attempt->pool, attempt->contacts[i].link);
    }
    combiner_free(attempt->combiner);
    free(attempt->contacts);
    free(attempt->answers);
    free(attempt->watched);
    free(attempt->fds);
    view_release(attempt->known.view);
    attempt->call->attempt = NULL;
}

static hermes_status attempt_start(struct attempt *attempt, struct client_call *call)
{
    *attempt = (struct attempt){
        .call = call,
        .pool = call->key->pool,
        .combined = HERMES_ERR_NOT_FOUND,
        .next_round = HERMES_NEVER,
    };
    call->attempt = attempt;
    TRY(pool_recall(&attempt->known, call->key));
    attempt->view = attempt->known.view;
    attempt->contact_count = attempt->view->route_count;
    attempt->contacts = calloc(attempt->contact_count, sizeof *attempt->contacts);
    attempt->answers = calloc(attempt->view->node_count, sizeof *attempt->answers);
    attempt->watched = calloc(2 * attempt->contact_count, sizeof(struct link *));
    attempt->fds = calloc(2 * attempt->contact_count, sizeof *attempt->fds);
    REQUIRE(attempt->contacts && attempt->answers && attempt->watched && attempt->fds, HERMES_ERR_MEMORY,
            "out of memory");
    TRY(combiner_new(&attempt->combiner, attempt->view->scheme, call->x));
    attempt->now = hermes_now_us();
    choice_rank(attempt);
    return HERMES_OK;
}

static void consider(uint64_t *soonest, uint64_t time, uint64_t now)
{
    if (time > now && time < *soonest)
        *soonest = time;
}

/* When there is something to do even if no node stirs. */
static uint64_t next_alarm(const struct attempt *attempt)
{
    uint64_t alarm = attempt->call->deadline;

    if (attempt->combined == HERMES_ERR_TIMEOUT)
        return 0;
    consider(&alarm, attempt->next_round, attempt->now);
    consider(&alarm, attempt->call->started + call_patience(attempt->call), attempt->now);
    for (size_t i = 0; i < attempt->contact_count; i++) {
        if (contact_is_open(&attempt->contacts[i])) {
            consider(&alarm, attempt->contacts[i].hedge_at, attempt->now);
            consider(&alarm, attempt->contacts[i].redial_at, attempt->now);
        }
    }
    return alarm;
}

static hermes_status wait_for_nodes(struct attempt *attempt, uint64_t until)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        const struct contact *contact = &attempt->contacts[i];

        attempt->watched[2 * i] = attempt->combined == HERMES_OK ? NULL : contact->link;
        attempt->watched[2 * i + 1] = contact->query;
    }
    TRY(links_wait(attempt->watched, attempt->fds, 2 * attempt->contact_count, until, attempt->call->hooks,
                   attempt->call));
    attempt->now = hermes_now_us();
    for (size_t i = 0; i < attempt->contact_count; i++) {
        if (attempt->combined != HERMES_OK)
            contact_advance(attempt, &attempt->contacts[i]);
        query_advance(attempt, &attempt->contacts[i]);
    }
    return HERMES_OK;
}

static unsigned open_contacts(const struct attempt *attempt)
{
    unsigned count = 0;

    for (size_t i = 0; i < attempt->contact_count; i++)
        count += contact_is_open(&attempt->contacts[i]);
    return count;
}

static bool is_querying(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        if (attempt->contacts[i].query)
            return true;
    }
    return false;
}

/* Sends what is to be sent. Returns false if there is nothing left to wait for. */
static bool press_on(struct attempt *attempt)
{
    choice_engage(attempt);
    if (choice_is_covered(attempt))
        return true;

    /* Nodes that are merely a little late are no reason to doubt the member list. */
    if (open_contacts(attempt) < choice_missing(attempt) ||
        attempt->now >= attempt->call->started + call_patience(attempt->call))
        query_everybody(attempt);
    choice_next_round(attempt);
    return open_contacts(attempt) > 0 || is_querying(attempt) || attempt->next_round != HERMES_NEVER ||
           attempt->combined == HERMES_ERR_TIMEOUT;
}

static hermes_status combine(struct attempt *attempt)
{
    hermes_status status =
        combiner_solve(attempt->combiner, attempt->call->y, attempt->now / US_PER_MS + SEARCH_SLICE_MS);

    attempt->combined = status;
    if (status == HERMES_ERR_NOT_FOUND || status == HERMES_ERR_VERIFY || status == HERMES_ERR_TIMEOUT)
        return HERMES_OK;
    return status;
}

/* A process that stays must not lose track of the members, so it waits a moment for a list that is on its way. One that
 * signs once and exits has no use for it. */
static void linger(struct attempt *attempt)
{
    uint64_t until = attempt->linger_until < attempt->call->deadline ? attempt->linger_until : attempt->call->deadline;

    while (attempt->known.used_before && !attempt->outdated && is_querying(attempt) && attempt->now < until) {
        if (wait_for_nodes(attempt, until) != HERMES_OK)
            return;
    }
}

/* Succeeds whether or not there is a result; attempt->combined tells. */
static hermes_status attempt_run(struct attempt *attempt)
{
    choice_probe(attempt);
    while (attempt->now < attempt->call->deadline) {
        if ((attempt->outdated && !choice_is_covered(attempt)) || !press_on(attempt))
            break;
        TRY(wait_for_nodes(attempt, next_alarm(attempt)));
        TRY(combine(attempt));
        if (attempt->combined == HERMES_OK) {
            linger(attempt);
            break;
        }
    }
    return HERMES_OK;
}

hermes_status call_run(struct client_call *call)
{
    for (;;) {
        CLEANUP(attempt_free) struct attempt attempt;

        TRY(attempt_start(&attempt, call));
        hermes_status status = attempt_run(&attempt);
        verdict_record(&attempt);
        if (status != HERMES_OK || attempt.combined == HERMES_OK)
            return status;
        if (!attempt.outdated || attempt.now >= call->deadline)
            return verdict_explain(&attempt);
    }
}
