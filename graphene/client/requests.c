#include <stdio.h>

#include "client/channel.h"

void graphene_pending_move(struct pending *pending, struct pending_list *list, struct pending *before)
{
    if (pending->list)
        TAILQ_REMOVE(pending->list, pending, entry);
    pending->list = list;
    if (before)
        TAILQ_INSERT_BEFORE(before, pending, entry);
    else if (list)
        TAILQ_INSERT_TAIL(list, pending, entry);
}

void graphene_pending_free(struct pending *pending)
{
    graphene_pending_move(pending, NULL, NULL);
    hermes_buffer_free(&pending->copy);
    hermes_buffer_free(&pending->trailer);
    free(pending->message);
    free(pending);
}

void graphene_pending_end(struct graphene_channel *channel, struct pending *pending, hermes_status status)
{
    pending->status = status;
    pending->message = status == HERMES_OK ? NULL : strdup(hermes_error_message());
    graphene_pending_move(pending, &channel->ended, NULL);
}

void graphene_pending_answer(struct pending *pending, const struct graphene_response *response)
{
    struct graphene_request request = pending->request;

    graphene_pending_free(pending);
    if (request.done)
        request.done(request.context, response);
}

static void end_all(struct graphene_channel *channel, struct pending_list *list, hermes_status status)
{
    TAILQ_FOREACH_REMOVING (pending, list, entry)
        graphene_pending_end(channel, pending, status);
}

/* Their session is lost: what may be repeated goes back to the head of the queue. */
void graphene_requests_orphan(struct graphene_channel *channel)
{
    struct pending *head = TAILQ_FIRST(&channel->waiting);
    char cause[CAUSE_SIZE];

    TAILQ_FOREACH_REMOVING (pending, &channel->open, entry)
        if (pending->request.idempotent)
            graphene_pending_move(pending, &channel->waiting, head);
    if (TAILQ_EMPTY(&channel->open))
        return;
    snprintf(cause, sizeof cause, "%s", hermes_error_message());
    end_all(channel, &channel->open,
            FAIL(HERMES_ERR_UNKNOWN_OUTCOME, "the request may or may not have run: %s", cause));
    hermes_error_set("%s", cause);
}

void graphene_requests_fail(struct graphene_channel *channel, hermes_status status)
{
    graphene_requests_orphan(channel);
    end_all(channel, &channel->waiting, status);
    channel->setbacks = 0;
    channel->redial_ms = 0;
    channel->cause[0] = '\0';
}

/* True if one ended without a sign of life from the server since it was sent. */
static bool expire_list(struct graphene_channel *channel, struct pending_list *list, uint64_t now)
{
    bool silent = false;

    TAILQ_FOREACH_REMOVING (pending, list, entry) {
        if (pending->request.deadline_ms <= now) {
            silent |= list == &channel->open ? channel->heard_ms < pending->retry.sent_ms : channel->state != LINK_OPEN;
            graphene_pending_end(channel, pending,
                                 FAIL(HERMES_ERR_TIMEOUT, "the server did not answer in time%s%s",
                                      channel->cause[0] ? ": " : "", channel->cause));
            continue;
        }
        channel->due_ms = MIN(channel->due_ms, pending->request.deadline_ms);
        if (list != &channel->open || !channel->udp)
            continue;
        if (pending->retry.due_ms <= now)
            pending->on_link = false;
        else
            channel->due_ms = MIN(channel->due_ms, pending->retry.due_ms);
    }
    return silent;
}

/* A server that lost power closes nothing, so a silent link is given up unless that would cost another request. */
void graphene_requests_expire(struct graphene_channel *channel)
{
    uint64_t now = channel_now(channel);

    if (now < channel->due_ms)
        return;
    channel->due_ms = HERMES_NEVER;

    bool was_open = !TAILQ_EMPTY(&channel->open);
    bool silent = expire_list(channel, &channel->open, now);
    silent |= expire_list(channel, &channel->waiting, now);
    bool query_over = channel->options.plain_query && was_open && TAILQ_EMPTY(&channel->open);
    if (query_over || (silent && !channel_has_requests(channel)))
        graphene_channel_drop_link(channel);
}

/* Leaves requests that the callbacks make for the next tick, so that one that always fails cannot hold up the loop. */
void graphene_requests_deliver(struct graphene_channel *channel)
{
    uint64_t last_ticket = channel->tickets;
    struct pending *pending;

    while ((pending = TAILQ_FIRST(&channel->ended)) && pending->ticket <= last_ticket) {
        if (pending->status != HERMES_OK)
            hermes_error_set("%s", pending->message ? pending->message : "out of memory");
        graphene_pending_answer(pending, &(struct graphene_response){.status = pending->status});
    }
}

void graphene_requests_forget(struct graphene_channel *channel)
{
    struct pending_list *lists[] = {&channel->waiting, &channel->open, &channel->ended};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        TAILQ_FOREACH_REMOVING (pending, lists[i], entry)
            graphene_pending_free(pending);
}
