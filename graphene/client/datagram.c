/* The client's end of UDP: cookies, and when to send again. */
#include <sodium.h>

#include "client/channel.h"

enum {
    FIRST_RETRY_MS = 200,
    LEAST_RETRY_MS = 20,
    MOST_RETRY_MS = 3000,
    MOST_DOUBLINGS = 8,
    ROUND_TRIPS_PER_RETRY = 3,
    COOKIES_PER_RETRY = 3,
    LEAST_LINK_AGE_MS = 200
};

/* A greeting ends with the cookie. A RECON has also made the link's keys, which will seal datagrams. */
static void finish_greeting(struct graphene_channel *channel)
{
    write_bytes(&channel->handshake.greeting, ARRAY_BYTES(channel->cookie));
    if (channel->seal.keys)
        graphene_seal_use_datagrams(&channel->seal, channel->session.sid);
}

static void schedule_retry(const struct graphene_channel *channel, struct retry *retry, uint64_t now_ms)
{
    uint64_t wait = channel->round_trip_ms ? ROUND_TRIPS_PER_RETRY * channel->round_trip_ms : FIRST_RETRY_MS;

    wait = MIN(MAX(wait, LEAST_RETRY_MS) << MIN(retry->count - 1, MOST_DOUBLINGS), MOST_RETRY_MS);
    retry->due_ms = now_ms + wait + randombytes_uniform((uint32_t)wait / 4);
}

/* A new cookie may mean a new address, from which the server would take a RECON that it has seen for a replay. */
static void greet_again(struct graphene_channel *channel)
{
    uint8_t *sent = channel->handshake.greeting.data + channel->handshake.greeting.size - COOKIE_SIZE;
    bool moved = memcmp(sent, channel->cookie, COOKIE_SIZE) != 0;

    if (moved && channel->state == LINK_OPENING && channel_can_resume(channel)) {
        graphene_channel_greet(channel);
    } else {
        memcpy(sent, channel->cookie, COOKIE_SIZE);
        graphene_channel_queue_greeting(channel);
    }
}

static void repeat_greeting(struct graphene_channel *channel)
{
    channel->cookies = 0;
    greet_again(channel);
}

/* On an open link a cookie means that the server sees another address now, or has lost the link. */
static void take_cookie(struct graphene_channel *channel, const uint8_t *cookie)
{
    bool is_new = memcmp(channel->cookie, cookie, COOKIE_SIZE) != 0;

    channel->heard_ms = channel_now(channel);
    memcpy(channel->cookie, cookie, COOKIE_SIZE);
    if (channel->state == LINK_OPEN) {
        if (channel->heard_ms < channel->opened_ms + LEAST_LINK_AGE_MS)
            return;
        if (channel_can_resume(channel))
            graphene_channel_greet(channel);
        else
            graphene_channel_set_back(channel, FAIL(HERMES_ERR_UNREACHABLE, "the server has lost the link"));
    } else if (is_new && channel->cookies++ < COOKIES_PER_RETRY) {
        channel->handshake.retry.count = 0;
        greet_again(channel);
    }
}

static void read_datagram(struct graphene_channel *channel, struct hermes_bytes datagram)
{
    struct graphene_frame frame;

    if (!channel_is_listening(channel) || !graphene_frame_parse_datagram(&frame, datagram))
        return;
    if (graphene_hint_cookie(&frame))
        take_cookie(channel, graphene_hint_cookie(&frame));
    else /* anybody can send a datagram, so a bad one is dropped */
        IGNORE(graphene_channel_read_frame(channel, &frame));
}

static struct hermes_bytes first_datagram(struct hermes_bytes waiting)
{
    struct graphene_frame frame;

    return graphene_frame_parse(&frame, waiting, GRAPHENE_MAX_FRAME_LIMIT) == HERMES_OK ? frame.whole : waiting;
}

const struct channel_udp graphene_channel_udp = {finish_greeting, schedule_retry, read_datagram, first_datagram,
                                                 repeat_greeting};
