#include "engine/attempt.h"

#include <sys/param.h>

#include <hermes/clock.h>

#include "engine/strategy.h"

DEFINE_AUTO(struct attempt, attempt_free)

hermes_status attempt_new(struct attempt **out, struct order *order, struct known_key *known, struct links *links)
{
    size_t count = known->view->route_count;
    AUTO(attempt_free) struct attempt *attempt = calloc(1, sizeof *attempt + count * sizeof *attempt->contacts);

    REQUIRE_MEMORY(attempt);
    *attempt = (struct attempt){
        .strategy = key_signs_jointly(&known->view->membership.roster->params) ? &JOINT_RUNS : &INDEPENDENT_PARTIALS,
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
    TRY(answers_new(&attempt->answers, attempt->view));
    TRY(attempt->strategy->prepare(attempt));
    TRY(contacts_rank(attempt));
    *out = TAKE(attempt);
    return HERMES_OK;
}

void attempt_free(struct attempt *attempt)
{
    if (!attempt)
        return;
    if (attempt->strategy->release)
        attempt->strategy->release(attempt);
    contacts_hang_up(attempt);
    answers_free(attempt->answers);
    view_release(attempt->view);
    free(attempt);
}

/* False if too few nodes are up, and it is not yet time to try the others. */
static bool begin(struct attempt *attempt)
{
    attempt->begun = true;
    if (contacts_need_trial(attempt))
        return contacts_begin_trial(attempt);
    attempt->strategy->begin(attempt);
    return true;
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
    if (answers->combined != HERMES_OK)
        attempt->strategy->take_news(attempt);
    queries_advance(attempt);
    if (answers->combined == HERMES_OK)
        return lingers(attempt) ? PROGRESS_WAITING : PROGRESS_ENDED;
    if (answers->worth_combining && !searching)
        return PROGRESS_COMBINING;
    if (attempt->now >= attempt->order->deadline_us)
        return PROGRESS_ENDED;
    if (is_outdated(attempt) && !attempt->strategy->is_covered(attempt))
        return PROGRESS_OUTDATED;
    if (!attempt->strategy->press_on(attempt) && !is_querying(attempt) && attempt->next_round == HERMES_NEVER)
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
    if (attempt->strategy->alarm)
        alarm = MIN(alarm, attempt->strategy->alarm(attempt));
    return MIN(alarm, contacts_alarm(attempt));
}

hermes_status attempt_combine(struct attempt *attempt, uint8_t *y, uint64_t until_ms)
{
    return attempt->strategy->combine(attempt, y, until_ms);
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

/* Only the nodes that gave the result count, or one that always says that it is busy could close the window. */
static void pace(const struct attempt *attempt, node_set helpful, bool timed_out)
{
    const struct order *order = attempt->order;
    uint64_t queued = timed_out ? order->allowed_us : 0;

    FOR_CONTACTS (contact, attempt) {
        if (!helpful || (helpful & node_bit(node_of(contact))))
            queued = MAX(queued, contact->queued);
    }
    if (helpful)
        attempt->known->took_us = attempt->now - attempt->started;
    known_key_pace(attempt->known, queued, patience(attempt) / 2,
                   attempt->started > order->deadline_us - order->allowed_us);
}

hermes_status attempt_conclude(struct attempt *attempt, struct hermes_buffer *notices)
{
    struct conduct conduct = answers_conduct(attempt->answers);
    bool solved = attempt->answers->combined == HERMES_OK;
    bool timed_out = attempt->now >= attempt->order->deadline_us;

    if (attempt->strategy->conclude)
        attempt->strategy->conclude(attempt);
    if (!is_outdated(attempt))
        known_key_judge(attempt->known, conduct, attempt->now);
    pace(attempt, conduct.helpful, timed_out);
    contacts_record(attempt, !solved && !is_outdated(attempt));
    FOR_CONTACTS (contact, attempt) {
        if (solved && contact->state == CONTACT_ANSWERED && (conduct.wrong & node_bit(node_of(contact))) &&
            health_claim_notice(contact->health, attempt->now))
            give_notice(attempt, contact, notices);
    }
    return solved ? HERMES_OK : answers_explain(attempt->answers, timed_out);
}
