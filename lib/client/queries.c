/* Fetching the member list during an operation. The query is plain, since the node's identity may have changed; what
 * it brings is signed. */
#include <hermes/flow.h>

#include "attempt.h"

enum {
    LINGER_MIN_US = 100 * US_PER_MS,
    LINGER_LATENCIES = 4, /* a query takes two round trips */
};

static void start(struct attempt *attempt, struct contact *contact)
{
    contact->queried = true;
    IGNORE(link_new_query(&contact->query, attempt->view, contact->route)); /* the operation may succeed without it */
}

void query_on_hint(struct attempt *attempt, struct contact *contact)
{
    if (contact->query || attempt->outdated || attempt->now < contact->health.query_at)
        return;
    start(attempt, contact);

    uint64_t wait = LINGER_MIN_US + LINGER_LATENCIES * (attempt->now - attempt->call->started);
    attempt->linger_until = attempt->now + wait;
}

static bool may_have_news(const struct attempt *attempt, const struct contact *contact)
{
    const struct answer *answer = answer_of(attempt, contact);

    if (answer->outcome == OUTCOME_PARTIAL)
        return answer->roster_version > attempt->view->membership.roster->envelope.stamp.version;
    return answer->status != HERMES_ERR_BUSY &&
           !(contact->state == CONTACT_FAILED && answer->status == HERMES_ERR_UNREACHABLE);
}

void query_everybody(struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->contact_count; i++) {
        struct contact *contact = &attempt->contacts[i];

        if (!contact->queried && may_have_news(attempt, contact))
            start(attempt, contact);
    }
}

static hermes_status learn(const struct attempt *attempt, const struct link *query)
{
    const struct membership *known = &attempt->view->membership;
    CLEANUP(membership_release) struct membership offer = {0};
    CLEANUP(membership_release) struct membership merged = membership_keep(known);

    TRY(query->status);
    TRY(membership_verify(&offer, known, &attempt->call->key->file->root, hermes_buffer_bytes(&query->reply)));
    membership_merge(&merged, &offer);
    REQUIRE(!membership_equal(&merged, known), HERMES_ERR_STALE, "the member list is not newer");
    return pool_adopt(attempt->call->key, &offer);
}

void query_advance(struct attempt *attempt, struct contact *contact)
{
    if (!contact->query || contact->query->state != LINK_ENDED)
        return;
    if (learn(attempt, contact->query) == HERMES_OK) {
        attempt->outdated = true;
    } else {
        pool_record(attempt->pool, &contact->route->id, HEALTH_QUERY_WASTED, 0);
        health_record(&contact->health, HEALTH_QUERY_WASTED, attempt->now, 0);
    }
    link_free(TAKE(contact->query));
}
