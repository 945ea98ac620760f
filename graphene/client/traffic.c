#include <endian.h>

#include "client/channel.h"

enum {
    OLD_FRACTION = 8,   /* with this part of its lifetime left, a session is replaced at the next quiet moment */
    SPENT_FRACTION = 64 /* and with this part, requests wait for that moment */
};

#define LAST_ID (UINT32_MAX - GRAPHENE_WINDOW)

hermes_status graphene_channel_check_size(const struct graphene_channel *channel, size_t size)
{
    const struct graphene_client_options *options = &channel->options;
    size_t limit = options->udp ? options->datagram_limit : options->frame_limit;
    size_t overhead = REQ_PREFIX_SIZE + graphene_seal_overhead(&channel->sealer, options->udp) +
                      (options->udp ? GRAPHENE_HEADER_SIZE : 0);
    size_t most = options->plain_query ? GRAPHENE_QUERY_LIMIT : limit - MIN(limit, overhead);

    REQUIRE(size <= most, HERMES_ERR_LIMIT, "a request of %zu bytes is over the limit of %zu%s", size, most,
            options->udp ? " for a datagram" : "");
    return HERMES_OK;
}

void graphene_channel_start_retry(struct graphene_channel *channel, struct retry *retry)
{
    uint64_t now = channel_now(channel);

    if (retry->count++ == 0)
        retry->sent_ms = now;
    if (channel->udp)
        channel->udp->schedule(channel, retry, now);
}

/* A session that was imported cannot be replaced without an identity, so it is used to its end. */
static bool is_near_end(const struct graphene_channel *channel, unsigned fraction)
{
    const struct client_session *session = &channel->session;
    uint64_t end = session->began_ms + session->lifetime_ms - session->lifetime_ms / fraction;

    return session->next_id >= LAST_ID ||
           (session->peer && channel->options.identity && channel_uptime(channel) >= end);
}

bool graphene_channel_needs_renewal(const struct graphene_channel *channel)
{
    const struct client_session *session = &channel->session;
    bool idle = session->peer && channel->options.identity &&
                channel_uptime(channel) >= session->used_ms + channel->options.idle_ms;

    return TAILQ_EMPTY(&channel->open) && (idle || is_near_end(channel, OLD_FRACTION));
}

static hermes_status transmit(struct graphene_channel *channel, struct pending *pending)
{
    const uint8_t version = QUERY_VERSION;
    struct hermes_buffer *out = &channel->outbox.frames;

    pending->on_link = true;
    graphene_channel_start_retry(channel, &pending->retry);
    if (channel->udp)
        channel->due_ms = MIN(channel->due_ms, pending->retry.due_ms);
    if (channel->options.plain_query) {
        graphene_frame_write(out, FRAME_QUERY, GRAPHENE_PARTS(HERMES_BYTES(&version, 1), pending->request.payload));
        return hermes_buffer_status(out);
    }

    uint32_t id = htobe32(pending->id);
    uint8_t lag = (uint8_t)(pending->id - channel->session.done);
    return graphene_seal(&channel->sealer, &channel->seal, out, FRAME_REQ,
                         GRAPHENE_PARTS(HERMES_BYTES(&id, sizeof id), HERMES_BYTES(&lag, 1), pending->request.payload,
                                        hermes_buffer_bytes(&pending->trailer)));
}

static hermes_status assign_id(struct graphene_channel *channel, struct pending *pending)
{
    struct client_session *session = &channel->session;
    struct graphene_message message = {.id = session->next_id, .payload = pending->request.payload};

    hermes_buffer_free(&pending->trailer);
    if (session->witness.own) {
        TRY(channel->signing->sign(&session->witness, &message, clock_date(channel->options.clock), &pending->trailer,
                                   pending->payload_hash));
        TRY_IN(graphene_channel_check_size(channel, message.payload.size + pending->trailer.size),
               "with its signature");
    }
    pending->id = session->next_id++;
    pending->retry = (struct retry){0};
    session->used_ms = channel_uptime(channel);
    graphene_pending_move(pending, &channel->open, NULL);
    return HERMES_OK;
}

static bool has_room(const struct graphene_channel *channel)
{
    return graphene_outbox_waiting(&channel->outbox).size < OUTBOX_HIGH_WATER;
}

static bool may_open_request(const struct graphene_channel *channel)
{
    uint32_t window = channel->options.plain_query ? 1 : GRAPHENE_WINDOW;

    return channel->session.next_id - channel->session.done < window && !is_near_end(channel, SPENT_FRACTION) &&
           !graphene_seal_is_worn(&channel->seal);
}

hermes_status graphene_channel_check_trust(const struct graphene_channel *channel)
{
    if (channel->options.directory && channel->session.peer)
        TRY_IN(channel->lookups->recheck(channel->options.directory, channel->session.peer),
               "the server is not trusted");
    return HERMES_OK;
}

static hermes_status send_requests(struct graphene_channel *channel)
{
    const struct client_session *session = &channel->session;

    TRY(graphene_channel_check_trust(channel));
    graphene_channel_acknowledge(channel);
    for (struct pending *open = TAILQ_FIRST(&channel->open); open && has_room(channel); open = TAILQ_NEXT(open, entry))
        if (!open->on_link)
            TRY(transmit(channel, open));

    /* A handshake on this very stream has shown that the server is there. */
    bool proven = channel->state == LINK_OPEN || (session->generation == 1 && !session->imported && !channel->udp);
    TAILQ_FOREACH_REMOVING (pending, &channel->waiting, entry) {
        if (pending->request.connect_only) {
            if (proven)
                graphene_pending_end(channel, pending, HERMES_OK);
            continue;
        }
        if (!has_room(channel) || !may_open_request(channel))
            break;

        hermes_status status = assign_id(channel, pending);
        if (status == HERMES_OK)
            TRY(transmit(channel, pending));
        else
            graphene_pending_end(channel, pending, status);
    }
    return HERMES_OK;
}

/* Follows every change: sends what can be sent, and lets go of a link or session that has served its time. */
void graphene_channel_advance(struct graphene_channel *channel)
{
    if (!channel_has_requests(channel)) {
        channel->setbacks = 0;
        channel->cause[0] = '\0';
        graphene_channel_acknowledge(channel);
        if (channel->options.one_shot && TAILQ_EMPTY(&channel->ended) && !channel->dispatching)
            graphene_channel_drop_link(channel);
        return;
    }
    if (graphene_channel_needs_renewal(channel))
        graphene_channel_drop_session(channel);
    if (TAILQ_EMPTY(&channel->open) && graphene_seal_is_worn(&channel->seal))
        graphene_channel_drop_link(channel);
    if (channel->state != LINK_OPENING && channel->state != LINK_OPEN)
        return;

    hermes_status status = send_requests(channel);
    if (status != HERMES_OK)
        graphene_channel_give_up(channel, status == HERMES_ERR_STALE ? HERMES_ERR_DENIED : status);
}
