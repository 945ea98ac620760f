#include "client/channel.h"

#include "trust/record.h"

enum {
    IDLE_MS = 4 * 60 * SECOND_MS
};

DEFINE_AUTO(struct graphene_channel, graphene_channel_free)

static hermes_status check_options(const struct graphene_client_options *options)
{
    TRY(graphene_policy_check(options->policy));
    TRY(graphene_limits_check(options->frame_limit, options->datagram_limit));
    REQUIRE(!options->udp || (options->policy.level >= GRAPHENE_PROTECT && !options->plain_query), HERMES_ERR_INVALID,
            "UDP needs the level protect or encrypt");
    if (!options->identity || options->plain_query || options->policy.level == GRAPHENE_CLEAR)
        return HERMES_OK;
    REQUIRE(options->server, HERMES_ERR_INVALID, "a client needs the server's record");
    TRY(graphene_record_check_group(graphene_identity_record(options->identity), options->policy));
    return graphene_record_check_group(options->server, options->policy);
}

static hermes_status channel_new(struct graphene_channel **out, const struct graphene_client_options *options,
                                 const struct graphene_suite *suite, const struct channel_udp *udp)
{
    TRY(check_options(options));
    AUTO(graphene_channel_free) struct graphene_channel *channel = calloc(1, sizeof *channel);
    REQUIRE_MEMORY(channel);

    TAILQ_INIT(&channel->waiting);
    TAILQ_INIT(&channel->open);
    TAILQ_INIT(&channel->ended);
    channel->options = *options;
    channel->udp = udp;
    channel->signing = options->policy.sig == GRAPHENE_UNSIGNED ? NULL : suite->signing;
    channel->lookups = suite->lookups;
    graphene_identity_retain(options->identity);
    graphene_record_retain(options->server);
    OR_DEFAULT(channel->options.idle_ms, IDLE_MS);
    OR_DEFAULT(channel->options.frame_limit, GRAPHENE_FRAME_LIMIT);
    OR_DEFAULT(channel->options.datagram_limit, GRAPHENE_DATAGRAM_LIMIT);
    TRY(graphene_sealer_init(&channel->sealer, suite->levels[options->policy.level],
                             suite->algorithms->ciphers[options->policy.aead]));
    *out = TAKE(channel);
    return HERMES_OK;
}

hermes_status graphene_channel_new(struct graphene_channel **out, const struct graphene_client_options *options)
{
    return channel_new(out, options, &graphene_full_suite, options->udp ? &graphene_channel_udp : NULL);
}

hermes_status graphene_channel_new_sodium(struct graphene_channel **out, const struct graphene_client_options *options)
{
    TRY(graphene_sodium_suite_check(options->policy, options->directory));
    REQUIRE(!options->udp, HERMES_ERR_INVALID, "this constructor makes no client for UDP");
    return channel_new(out, options, &graphene_sodium_suite, NULL);
}

static void forget_delegation(struct graphene_channel *channel)
{
    if (channel->signing)
        channel->signing->release(TAKE(channel->delegation));
}

void graphene_channel_free(struct graphene_channel *channel)
{
    if (!channel)
        return;
    graphene_requests_forget(channel);
    graphene_channel_drop_session(channel);
    channel->freed = true;
    if (channel->dispatching)
        return;
    hermes_buffer_free(&channel->inbox);
    graphene_sealer_free(&channel->sealer);
    forget_delegation(channel);
    graphene_identity_release(channel->options.identity);
    graphene_record_release(channel->options.server);
    free(channel);
}

bool graphene_channel_notice_fork(struct graphene_channel *channel)
{
    if (*channel->sealer.canary)
        return false;
    *channel->sealer.canary = true;
    graphene_requests_forget(channel);
    graphene_channel_drop_session(channel);
    forget_delegation(channel);
    channel->redial_ms = 0;
    return true;
}

hermes_status graphene_channel_send(struct graphene_channel *channel, const struct graphene_request *request,
                                    uint64_t *ticket)
{
    graphene_channel_notice_fork(channel);
    TRY(graphene_channel_check_size(channel, request->payload.size));
    AUTO_FREE struct pending *pending = calloc(1, sizeof *pending);
    REQUIRE_MEMORY(pending);

    pending->request = *request;
    pending->copy.secret = true;
    if (!request->borrowed && request->payload.size > 0) {
        write_bytes(&pending->copy, request->payload);
        TRY(hermes_buffer_status(&pending->copy));
        pending->request.payload = hermes_buffer_bytes(&pending->copy);
    }
    OR_DEFAULT(pending->request.deadline_ms, channel_now(channel) + REQUEST_MS);
    channel->due_ms = MIN(channel_has_requests(channel) ? channel->due_ms : HERMES_NEVER, pending->request.deadline_ms);
    pending->ticket = ++channel->tickets;
    if (ticket)
        *ticket = pending->ticket;
    graphene_pending_move(TAKE(pending), &channel->waiting, NULL);
    graphene_channel_advance(channel);
    return HERMES_OK;
}

static bool cancel_in(struct pending_list *list, uint64_t ticket)
{
    struct pending *pending;

    TAILQ_FOREACH (pending, list, entry) {
        if (pending->ticket == ticket) {
            graphene_pending_free(pending);
            return true;
        }
    }
    return false;
}

void graphene_channel_cancel(struct graphene_channel *channel, uint64_t ticket)
{
    graphene_channel_notice_fork(channel);
    if (cancel_in(&channel->open, ticket)) {
        if (channel->options.plain_query)
            graphene_channel_drop_link(channel);
    } else if (!cancel_in(&channel->ended, ticket)) {
        cancel_in(&channel->waiting, ticket);
    }
    graphene_channel_advance(channel);
}

void graphene_channel_reset(struct graphene_channel *channel)
{
    graphene_channel_notice_fork(channel);
    hermes_error_set("the session was reset");
    graphene_channel_drop_session(channel);
    forget_delegation(channel);
    channel->redial_ms = 0;
}

hermes_status graphene_channel_import(struct graphene_channel *channel, const struct graphene_import *import)
{
    TRY(graphene_import_check(import, channel->options.policy));
    graphene_channel_reset(channel);
    TRY(graphene_channel_adopt(channel, import));
    channel->session.imported = true;
    return HERMES_OK;
}

bool graphene_channel_is_ready(struct graphene_channel *channel)
{
    return (channel->state == LINK_OPENING || channel->state == LINK_OPEN) && !graphene_channel_needs_renewal(channel);
}

bool graphene_channel_wants_link(struct graphene_channel *channel)
{
    graphene_channel_notice_fork(channel);
    if (channel->state != LINK_NONE)
        return channel->state != LINK_UNWANTED;
    return channel_has_requests(channel) && channel->redial_ms == 0;
}

void graphene_channel_link_up(struct graphene_channel *channel)
{
    graphene_channel_notice_fork(channel);
    if (channel->state != LINK_NONE)
        return;
    if (graphene_channel_needs_renewal(channel))
        graphene_channel_drop_session(channel);
    channel->links++;
    graphene_channel_greet(channel);
    graphene_channel_advance(channel);
}

void graphene_channel_link_down(struct graphene_channel *channel, const char *cause)
{
    if (graphene_channel_wants_link(channel))
        graphene_channel_set_back(channel, FAIL(HERMES_ERR_UNREACHABLE, "%s", cause ? cause : "the link was lost"));
    channel->state = LINK_NONE;
    hermes_buffer_free(&channel->inbox);
}

/* Runs the callbacks that are due, any of which may have freed the channel. */
static void finish_dispatch(struct graphene_channel *channel)
{
    graphene_channel_advance(channel);
    graphene_requests_deliver(channel);
    channel->dispatching = false;
    if (channel->freed)
        graphene_channel_free(channel);
    else if (!channel_has_requests(channel))
        graphene_channel_advance(channel);
}

/* The inbox is taken out of reach of the callbacks, which may end the link. */
static void receive_stream(struct graphene_channel *channel, struct hermes_bytes input)
{
    struct hermes_buffer inbox = channel->inbox;
    uint64_t link = channel->links;

    channel->inbox = (struct hermes_buffer){0};
    hermes_status status = graphene_inbox_feed(&inbox, input, graphene_channel_read_stream, channel);
    if (status != HERMES_OK)
        graphene_channel_give_up(channel, status);
    if (link == channel->links && channel->state != LINK_NONE)
        channel->inbox = inbox;
    else
        hermes_buffer_free(&inbox);
}

void graphene_channel_receive(struct graphene_channel *channel, struct hermes_bytes input)
{
    graphene_channel_notice_fork(channel);
    channel->dispatching = true;
    if (channel->udp)
        channel->udp->receive(channel, input);
    else
        receive_stream(channel, input);
    finish_dispatch(channel);
}

struct hermes_bytes graphene_channel_output(struct graphene_channel *channel)
{
    graphene_channel_notice_fork(channel);
    struct hermes_bytes waiting = graphene_outbox_waiting(&channel->outbox);
    return channel->udp ? channel->udp->first_datagram(waiting) : waiting;
}

void graphene_channel_sent(struct graphene_channel *channel, size_t size)
{
    graphene_channel_notice_fork(channel);
    bool was_full = graphene_outbox_waiting(&channel->outbox).size >= OUTBOX_HIGH_WATER;
    graphene_outbox_sent(&channel->outbox, size);
    if (was_full)
        graphene_channel_advance(channel);
}

static uint64_t greeting_due(const struct graphene_channel *channel)
{
    return channel->udp && channel_is_greeting(channel) ? channel->handshake.retry.due_ms : HERMES_NEVER;
}

uint64_t graphene_channel_deadline(struct graphene_channel *channel)
{
    graphene_channel_notice_fork(channel);
    if (!TAILQ_EMPTY(&channel->ended))
        return 0;
    if (!channel_has_requests(channel))
        return HERMES_NEVER;
    return MIN(MIN(channel->due_ms, greeting_due(channel)), channel->redial_ms ? channel->redial_ms : HERMES_NEVER);
}

void graphene_channel_tick(struct graphene_channel *channel)
{
    uint64_t now = channel_now(channel);

    graphene_channel_notice_fork(channel);
    channel->dispatching = true;
    if (channel->redial_ms <= now)
        channel->redial_ms = 0;
    graphene_requests_expire(channel);
    if (channel->udp && greeting_due(channel) <= now)
        channel->udp->repeat_greeting(channel);
    finish_dispatch(channel);
}
