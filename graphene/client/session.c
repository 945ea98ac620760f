#include <sodium.h>
#include <stdio.h>

#include "client/channel.h"
#include "trust/record.h"

enum {
    QUICK_RETRIES = 2, /* a kept link that turns out dead, and then a session that the server has forgotten */
    LASTING_LINK_MS = 10 * SECOND_MS, /* one that was open this long was a success, even if nothing was answered */
    FIRST_PAUSE_MS = 10,
    MOST_DOUBLINGS = 7
};

static void forget_handshake(struct client_handshake *handshake)
{
    hermes_secret_free(handshake->noise);
    hermes_secret_free(handshake->link_key);
    graphene_dh_free(handshake->ephemeral);
    hermes_buffer_free(&handshake->greeting);
    *handshake = (struct client_handshake){0};
}

static void forget_session(struct graphene_channel *channel)
{
    struct client_session *session = &channel->session;

    hermes_secret_free(session->key);
    graphene_record_release(session->peer);
    graphene_witness_free(&session->witness);
    *session = (struct client_session){0};
    graphene_requests_orphan(channel);
}

static void forget_link(struct graphene_channel *channel)
{
    struct pending *pending;

    forget_handshake(&channel->handshake);
    graphene_seal_end(&channel->sealer, &channel->seal);
    TAILQ_FOREACH (pending, &channel->open, entry)
        pending->on_link = false;
}

void graphene_channel_drop_link(struct graphene_channel *channel)
{
    if (channel->state == LINK_NONE || channel->state == LINK_UNWANTED)
        return;
    channel->state = LINK_UNWANTED;
    forget_link(channel);
    graphene_outbox_free(&channel->outbox);
    if (!channel_can_resume(channel))
        forget_session(channel);
}

void graphene_channel_drop_session(struct graphene_channel *channel)
{
    graphene_channel_drop_link(channel);
    forget_session(channel);
}

void graphene_channel_give_up(struct graphene_channel *channel, hermes_status status)
{
    graphene_channel_drop_session(channel);
    graphene_requests_fail(channel, status);
}

void graphene_channel_set_back(struct graphene_channel *channel, hermes_status status)
{
    bool was_up = channel->state != LINK_NONE;
    bool passing = status == HERMES_ERR_BUSY || status == HERMES_ERR_STALE;

    if (channel->state == LINK_OPEN && channel_can_resume(channel) &&
        channel_now(channel) >= channel->opened_ms + LASTING_LINK_MS)
        channel->setbacks = 0;
    graphene_channel_drop_link(channel);
    if (!channel_has_requests(channel))
        return;
    snprintf(channel->cause, sizeof channel->cause, "%s", hermes_error_message());
    if (++channel->setbacks <= QUICK_RETRIES && was_up && !passing)
        return;
    if (passing || channel->options.keep_trying) {
        uint32_t pause = FIRST_PAUSE_MS << MIN(channel->setbacks, MOST_DOUBLINGS);
        channel->redial_ms = channel_now(channel) + pause / 2 + randombytes_uniform(pause / 2);
    } else {
        graphene_requests_fail(channel, status);
    }
}

hermes_status graphene_channel_adopt(struct graphene_channel *channel, const struct graphene_import *import)
{
    struct client_session *session = &channel->session;

    session->key = hermes_secret_alloc_wipe_on_fork(GRAPHENE_SESSION_KEY_SIZE);
    REQUIRE_MEMORY(session->key);
    memcpy(session->key, import->key, GRAPHENE_SESSION_KEY_SIZE);
    memcpy(session->sid, import->sid, sizeof session->sid);
    session->began_ms = session->used_ms = channel_uptime(channel);
    session->lifetime_ms =
        MAX(graphene_import_lifetime(import, channel->signing, clock_date(channel->options.clock)), 1);
    session->lifetime_ms *= SECOND_MS;
    session->peer = graphene_record_retain(import->peer);
    if (channel->signing)
        channel->signing->begin(&session->witness, import);
    return HERMES_OK;
}

/* Rolls the key up to the lowest id that is still open. */
void graphene_channel_acknowledge(struct graphene_channel *channel)
{
    struct client_session *session = &channel->session;
    uint32_t done = TAILQ_EMPTY(&channel->open) ? session->next_id : TAILQ_FIRST(&channel->open)->id;

    if (session->key)
        graphene_schedule_roll(session->key, done - session->done);
    session->done = done;
}

void graphene_channel_queue_greeting(struct graphene_channel *channel)
{
    write_bytes(&channel->outbox.frames, hermes_buffer_bytes(&channel->handshake.greeting));
    graphene_channel_start_retry(channel, &channel->handshake.retry);
}

static hermes_status send_greeting(struct graphene_channel *channel, enum link_state state)
{
    if (channel->udp)
        channel->udp->finish_greeting(channel);
    graphene_frame_end(&channel->handshake.greeting, 0);
    TRY(hermes_buffer_status(&channel->handshake.greeting));
    graphene_channel_queue_greeting(channel);
    channel->state = state;
    return hermes_buffer_status(&channel->outbox.frames);
}

static hermes_status send_pub(struct graphene_channel *channel)
{
    const struct graphene_client_options *options = &channel->options;
    struct client_handshake *handshake = &channel->handshake;
    AUTO_BUFFER struct hermes_buffer payload = {0};
    uint8_t policy[GRAPHENE_POLICY_SIZE];

    REQUIRE(options->identity, HERMES_ERR_NOT_FOUND, "there is no session, and no identity to start one with");
    write_bytes(&payload, ARRAY_BYTES(graphene_identity_record(options->identity)->kid));
    if (channel->signing) {
        TRY(channel->signing->refresh(&channel->delegation, options->policy.sig, options->identity,
                                      clock_date(options->clock)));
        write_bytes(&payload, channel->signing->encoded(channel->delegation));
    }
    TRY(hermes_buffer_status(&payload));

    handshake->noise = hermes_secret_alloc_wipe_on_fork(sizeof *handshake->noise);
    REQUIRE_MEMORY(handshake->noise);
    TRY(graphene_dh_ephemeral(&handshake->ephemeral, graphene_identity_dh_key(options->identity)));
    graphene_schedule_start(handshake->noise, options->policy, channel->sealer.cipher.type, options->identity,
                            options->server);

    struct hermes_buffer *out = &handshake->greeting;
    graphene_frame_begin(out, FRAME_PUB);
    graphene_policy_encode(policy, options->policy);
    write_bytes(out, ARRAY_BYTES(policy));
    TRY(graphene_noise_write_first(handshake->noise, out, handshake->ephemeral, hermes_buffer_bytes(&payload)));
    return send_greeting(channel, LINK_SHAKING);
}

static hermes_status send_recon(struct graphene_channel *channel)
{
    struct client_session *session = &channel->session;
    uint8_t nonce[LINK_NONCE_SIZE];
    uint8_t tag[GRAPHENE_TAG_SIZE];

    graphene_channel_acknowledge(channel);
    randombytes_buf(nonce, sizeof nonce);
    struct hermes_buffer *out = &channel->handshake.greeting;
    graphene_frame_begin(out, FRAME_RECON);
    write_bytes(out, ARRAY_BYTES(session->sid));
    hermes_write_u32(out, ++session->generation);
    hermes_write_u32(out, session->done);
    write_bytes(out, ARRAY_BYTES(nonce));
    TRY(hermes_buffer_status(out));

    uint8_t *link_key = channel->handshake.link_key = hermes_secret_alloc_wipe_on_fork(GRAPHENE_SESSION_KEY_SIZE);
    REQUIRE_MEMORY(link_key);
    TRY(graphene_seal_begin(&channel->seal));
    graphene_schedule_link_key(link_key, session->key, out->data + out->size - RECON_FIELDS_SIZE);
    graphene_schedule_client(tag, channel->seal.keys->send, channel->sealer.cipher.type, link_key);
    write_bytes(out, ARRAY_BYTES(tag));
    if (channel->options.single_link)
        hermes_secret_free(TAKE(session->key));
    return send_greeting(channel, LINK_OPENING);
}

static hermes_status greet(struct graphene_channel *channel)
{
    const struct graphene_record *server = channel->session.key ? channel->session.peer : channel->options.server;

    if (channel->options.directory && server)
        TRY_IN(channel->lookups->check(channel->options.directory, server->kid), "the server is not trusted");
    return channel->session.key ? send_recon(channel) : send_pub(channel);
}

void graphene_channel_greet(struct graphene_channel *channel)
{
    forget_link(channel);
    channel->state = LINK_OPEN;

    hermes_status status = channel_has_sessions(channel) ? greet(channel) : HERMES_OK;
    if (status == HERMES_ERR_STALE)
        graphene_channel_set_back(channel, status);
    else if (status != HERMES_OK)
        graphene_channel_give_up(channel, status);
}

/* Works on a copy, so that a forged datagram does not spoil the handshake. */
hermes_status graphene_channel_read_ack(struct graphene_channel *channel, struct hermes_bytes body)
{
    const struct graphene_client_options *options = &channel->options;
    AUTO_BUFFER struct hermes_buffer payload = {0};
    CLEANUP(graphene_witness_free) struct graphene_witness offered = {.signing = channel->signing};
    AUTO_SECRET struct graphene_handshake *work = hermes_secret_alloc_wipe_on_fork(sizeof *work);

    REQUIRE_MEMORY(work);
    work->noise = *channel->handshake.noise;
    REQUIRE(graphene_noise_read_second(&work->noise, &payload, body) == HERMES_OK, HERMES_ERR_VERIFY,
            "the server does not have the identity that was expected, or its answer was altered");

    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&payload));
    struct graphene_import import = {0};
    graphene_schedule_finish(&import, work);
    hermes_read(&in, import.sid, sizeof import.sid);
    import.lifetime_s = hermes_read_u32(&in);
    if (channel->signing)
        TRY(channel->signing->accept(&offered.peer, hermes_read_rest(&in), options->policy.sig, options->server,
                                     clock_date(options->clock)));
    TRY(hermes_reader_end(&in, "the server's handshake"));

    import.peer = options->server;
    import.own_delegation = channel->delegation;
    import.peer_delegation = offered.peer;
    TRY(graphene_channel_adopt(channel, &import));
    graphene_channel_greet(channel);
    return HERMES_OK;
}

hermes_status graphene_channel_read_recon_ack(struct graphene_channel *channel, struct hermes_bytes body)
{
    uint8_t tag[GRAPHENE_TAG_SIZE];

    REQUIRE(body.size == RECON_ACK_SIZE, HERMES_ERR_MALFORMED, "the server's acknowledgement has the wrong length");
    graphene_schedule_server(tag, channel->seal.keys->receive, channel->sealer.cipher.type, channel->handshake.link_key,
                             body.data);
    REQUIRE(sodium_memcmp(tag, body.data + LINK_NONCE_SIZE, sizeof tag) == 0, HERMES_ERR_VERIFY,
            "the server does not hold the session's key, or its answer was altered");
    forget_handshake(&channel->handshake);
    channel->state = LINK_OPEN;
    return HERMES_OK;
}
