#include "client/channel.h"

enum {
    SMOOTHING = 8
};

static void time_round_trip(struct graphene_channel *channel, const struct retry *retry)
{
    uint64_t sample = channel->heard_ms - retry->sent_ms + 1;
    uint64_t known = channel->round_trip_ms ? channel->round_trip_ms : sample;

    if (retry->count == 1) /* otherwise nobody knows which copy was answered */
        channel->round_trip_ms = ((SMOOTHING - 1) * known + sample + SMOOTHING / 2) / SMOOTHING;
}

static void answer(struct graphene_channel *channel, struct pending *pending, const struct graphene_response *response)
{
    time_round_trip(channel, &pending->retry);
    channel->session.used_ms = channel_uptime(channel);
    channel->setbacks = 0;
    channel->cause[0] = '\0';
    graphene_pending_answer(pending, response);
}

static hermes_status explain_refusal(uint8_t code)
{
    REQUIRE(code != ERR_RESULT_GONE, HERMES_ERR_STALE, "the request ran, but the server no longer has its response");
    REQUIRE(code != HERMES_ERR_LIMIT, HERMES_ERR_LIMIT, "the request or its response is over a limit of the server");
    REQUIRE(code != HERMES_ERR_BUSY, HERMES_ERR_BUSY, "the server is too busy for the request");
    return FAIL(graphene_status_from_wire(code), "the server refused the request (status %u)", code);
}

static hermes_status read_result(struct graphene_channel *channel, uint8_t type, struct hermes_reader in)
{
    uint32_t id = hermes_read_u32(&in);
    uint8_t code = type == FRAME_ERR ? hermes_read_u8(&in) : 0;
    struct pending *pending = TAILQ_FIRST(&channel->open);

    TRY(hermes_reader_status(&in, "a response"));
    while (pending && pending->id != id)
        pending = TAILQ_NEXT(pending, entry);
    if (!pending) /* cancelled, or answered before */
        return HERMES_OK;
    if (type == FRAME_ERR) {
        answer(channel, pending, &(struct graphene_response){.status = explain_refusal(code)});
        return HERMES_OK;
    }

    const struct client_session *session = &channel->session;
    CLEANUP(graphene_evidence_free) struct graphene_evidence evidence = {0};
    struct graphene_message message = {id, in.rest, pending->payload_hash};
    if (session->witness.peer)
        TRY(channel->signing->check(&session->witness, session->peer, &message, &evidence));
    answer(
        channel, pending,
        &(struct graphene_response){.payload = message.payload, .evidence = session->witness.peer ? &evidence : NULL});
    return HERMES_OK;
}

static void read_expiry(struct graphene_channel *channel, uint8_t reason)
{
    if (reason == REASON_DISTRUSTED) {
        graphene_channel_give_up(channel, FAIL(HERMES_ERR_DENIED, "the server no longer trusts this identity"));
    } else if (reason == REASON_TOO_LARGE) {
        graphene_channel_give_up(channel, FAIL(HERMES_ERR_LIMIT, "a request is over the server's limit"));
    } else {
        hermes_error_set("the server ended the session%s", reason == REASON_OVERLOAD ? " to make room" : "");
        graphene_channel_drop_session(channel);
        graphene_channel_set_back(channel, HERMES_ERR_UNREACHABLE);
    }
}

static hermes_status read_sealed(struct graphene_channel *channel, const struct graphene_frame *frame)
{
    AUTO(graphene_sealer_wipe) struct graphene_sealer *sealer = &channel->sealer;
    struct hermes_reader in = {0};

    TRY(graphene_open(sealer, &channel->seal, frame, &in.rest));
    if (frame->type == FRAME_EXP)
        read_expiry(channel, hermes_read_u8(&in));
    else if (graphene_channel_check_trust(channel) != HERMES_OK) /* it may have been revoked while it worked */
        graphene_channel_give_up(channel, HERMES_ERR_DENIED);
    else
        return read_result(channel, frame->type, in);
    return HERMES_OK;
}

static hermes_status read_reply(struct graphene_channel *channel, struct hermes_bytes body)
{
    struct pending *pending = TAILQ_FIRST(&channel->open);
    struct hermes_reader in = hermes_reader_of(body);
    uint8_t code = hermes_read_u8(&in);

    REQUIRE(pending && !in.failed, HERMES_ERR_MALFORMED, "the server's reply fits no query");
    graphene_pending_move(pending, NULL, NULL);
    graphene_channel_drop_link(channel);
    answer(channel, pending,
           &(struct graphene_response){.status = code ? explain_refusal(code) : HERMES_OK, .payload = in.rest});
    return HERMES_OK;
}

static void read_hint(struct graphene_channel *channel, const struct graphene_frame *frame)
{
    hermes_status status = graphene_hint_status(frame);
    bool keyed = channel->state == LINK_OPEN && channel_has_sessions(channel);

    if (status == HERMES_ERR_NOT_FOUND) {
        if (!channel->session.peer || !same_bytes(frame->body, ARRAY_BYTES(channel->session.sid)))
            return;
        graphene_channel_drop_session(channel);
        graphene_channel_set_back(channel, HERMES_ERR_UNREACHABLE);
    } else if (keyed) { /* a server that holds the keys would have used them */
        if (!channel->udp)
            graphene_channel_set_back(channel, FAIL(HERMES_ERR_VERIFY, "a message fails its authentication"));
    } else if (status == HERMES_ERR_BUSY) {
        graphene_channel_set_back(channel, status);
    } else {
        graphene_channel_give_up(channel, status);
    }
}

hermes_status graphene_channel_read_frame(struct graphene_channel *channel, const struct graphene_frame *frame)
{
    bool is_query = channel->options.plain_query;

    channel->heard_ms = channel_now(channel);
    switch (frame->type) {
    case FRAME_ERR_HINT:
    case FRAME_EXP_HINT:
        read_hint(channel, frame);
        return HERMES_OK;
    case FRAME_ACK:
        if (channel->state != LINK_SHAKING)
            break;
        return graphene_channel_read_ack(channel, frame->body);
    case FRAME_RECON_ACK:
        if (channel->state != LINK_OPENING)
            break;
        channel->opened_ms = channel->heard_ms;
        channel->cookies = 0;
        return graphene_channel_read_recon_ack(channel, frame->body);
    case FRAME_RES:
    case FRAME_ERR:
    case FRAME_EXP:
        if (channel->state != LINK_OPEN || is_query)
            break;
        return read_sealed(channel, frame);
    case FRAME_REPLY:
        if (!is_query)
            break;
        return read_reply(channel, frame->body);
    default:
        break;
    }
    return FAIL(HERMES_ERR_MALFORMED, "the peer does not speak Graphene");
}

static hermes_status parse_frame(const struct graphene_channel *channel, struct graphene_frame *frame,
                                 struct hermes_bytes bytes)
{
    size_t limit = channel->options.plain_query ? 1 + GRAPHENE_QUERY_REPLY_LIMIT : channel->options.frame_limit;
    hermes_status status =
        graphene_frame_parse(frame, bytes, channel_is_greeting(channel) ? GRAPHENE_HANDSHAKE_LIMIT : limit);

    REQUIRE(status == HERMES_OK ||
                (channel->state == LINK_OPEN && (bytes.data[0] == FRAME_RES || bytes.data[0] == FRAME_REPLY)),
            HERMES_ERR_MALFORMED, "the peer does not speak Graphene");
    return status;
}

size_t graphene_channel_read_stream(void *context, struct hermes_bytes bytes)
{
    struct graphene_channel *channel = context;
    struct hermes_reader in = hermes_reader_of(bytes);

    for (uint64_t link = channel->links; link == channel->links && channel_is_listening(channel);) {
        struct graphene_frame frame;
        hermes_status status = parse_frame(channel, &frame, in.rest);
        if (status == HERMES_OK && frame.whole.size == 0)
            return bytes.size - in.rest.size;
        if (status == HERMES_OK)
            status = graphene_channel_read_frame(channel, &frame);

        /* Damage to a link that has a session is mended by a new link. Anything else would only happen again. */
        if (status == HERMES_OK)
            hermes_read_view(&in, frame.whole.size);
        else if (channel->session.peer && status != HERMES_ERR_LIMIT)
            graphene_channel_set_back(channel, status);
        else
            graphene_channel_give_up(channel, status);
    }
    return bytes.size;
}
