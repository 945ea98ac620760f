/* The inside of the client's engine. channel.c is its interface, requests.c keeps the requests, session.c makes and
 * loses sessions and links, traffic.c sends on them, replies.c receives and datagram.c adds what UDP needs. */
#pragma once

#include "wire/schedule.h"
#include "wire/suite.h"

enum {
    CAUSE_SIZE = 200,
    REQUEST_MS = 30 * SECOND_MS
};

enum link_state {
    LINK_NONE,
    LINK_SHAKING, /* PUB has been sent */
    LINK_OPENING, /* RECON has been sent, and requests may follow it */
    LINK_OPEN,
    LINK_UNWANTED /* until the driver reports it down */
};

/* When to send a datagram again. */
struct retry {
    uint64_t sent_ms, due_ms;
    unsigned count;
};

struct pending {
    TAILQ_ENTRY(pending) entry;
    struct pending_list *list;
    uint64_t ticket;
    struct graphene_request request;
    struct hermes_buffer copy; /* of a payload that is not borrowed */

    uint32_t id;
    bool on_link;
    struct retry retry;
    struct hermes_buffer trailer;
    uint8_t payload_hash[GRAPHENE_HASH_SIZE];

    hermes_status status;
    char *message;
};

TAILQ_HEAD(pending_list, pending);

struct client_session {
    uint8_t *key; /* K_done; NULL if there is no session */
    uint8_t sid[GRAPHENE_SID_SIZE];
    uint32_t generation, done, next_id;
    uint64_t began_ms, used_ms; /* uptimes */
    uint64_t lifetime_ms;
    bool imported;
    const struct graphene_record *peer;
    struct graphene_witness witness;
};

struct client_handshake {
    struct graphene_noise *noise;
    struct graphene_dh_key *ephemeral;
    uint8_t *link_key;
    struct hermes_buffer greeting; /* the PUB or RECON, for sending again */
    struct retry retry;
};

/* Where UDP differs from a stream. */
struct channel_udp {
    void (*finish_greeting)(struct graphene_channel *channel);
    void (*schedule)(const struct graphene_channel *channel, struct retry *retry, uint64_t now_ms);
    void (*receive)(struct graphene_channel *channel, struct hermes_bytes datagram);
    struct hermes_bytes (*first_datagram)(struct hermes_bytes waiting);
    void (*repeat_greeting)(struct graphene_channel *channel);
};

extern const struct channel_udp graphene_channel_udp;

struct graphene_channel {
    struct graphene_client_options options;
    const struct channel_udp *udp;          /* NULL on a stream */
    const struct graphene_signing *signing; /* NULL unless the policy signs */
    const struct graphene_lookups *lookups; /* for the directory, if there is one */
    struct graphene_sealer sealer;
    struct graphene_delegation *delegation;
    struct client_session session;

    enum link_state state;
    uint64_t links; /* counts them */
    struct client_handshake handshake;
    struct graphene_seal_state seal;
    struct hermes_buffer inbox;
    struct graphene_outbox outbox;
    uint64_t opened_ms, heard_ms, round_trip_ms;
    uint8_t cookie[COOKIE_SIZE];
    unsigned cookies; /* acted on at once, since the greeting's timer last ran */

    struct pending_list waiting; /* for an id */
    struct pending_list open;    /* sent in this session, by id */
    struct pending_list ended;   /* for their callback */
    uint64_t tickets;
    uint64_t due_ms; /* no request's timer is earlier */

    unsigned setbacks; /* since the last success */
    uint64_t redial_ms;
    char cause[CAUSE_SIZE]; /* of the last setback */

    bool dispatching, freed;
};

static inline bool channel_has_requests(const struct graphene_channel *channel)
{
    return !TAILQ_EMPTY(&channel->waiting) || !TAILQ_EMPTY(&channel->open);
}

static inline bool channel_has_sessions(const struct graphene_channel *channel)
{
    return !channel->options.plain_query && channel->options.policy.level > GRAPHENE_CLEAR;
}

static inline bool channel_can_resume(const struct graphene_channel *channel)
{
    return channel_has_sessions(channel) && !channel->options.single_link;
}

static inline bool channel_is_greeting(const struct graphene_channel *channel)
{
    return channel->state == LINK_SHAKING || channel->state == LINK_OPENING;
}

static inline bool channel_is_listening(const struct graphene_channel *channel)
{
    return channel->state != LINK_NONE && channel->state != LINK_UNWANTED;
}

static inline uint64_t channel_now(const struct graphene_channel *channel)
{
    return clock_now(channel->options.clock);
}

static inline uint64_t channel_uptime(const struct graphene_channel *channel)
{
    return graphene_uptime_ms(channel->options.clock);
}

/* channel.c */
HERMES_MUST_USE hermes_status graphene_channel_new_sodium(struct graphene_channel **out,
                                                          const struct graphene_client_options *options);

/* True once in a forked child, which has then forgotten the parent's link, session and requests. */
bool graphene_channel_notice_fork(struct graphene_channel *channel);
bool graphene_channel_is_ready(struct graphene_channel *channel);

/* requests.c. Wherever a status is given, the thread's error message goes with it. */
void graphene_pending_move(struct pending *pending, struct pending_list *list, struct pending *before);
void graphene_pending_free(struct pending *pending);
void graphene_pending_end(struct graphene_channel *channel, struct pending *pending, hermes_status status);
void graphene_pending_answer(struct pending *pending, const struct graphene_response *response);
void graphene_requests_fail(struct graphene_channel *channel, hermes_status status);
void graphene_requests_orphan(struct graphene_channel *channel);
void graphene_requests_expire(struct graphene_channel *channel);
void graphene_requests_deliver(struct graphene_channel *channel);
void graphene_requests_forget(struct graphene_channel *channel);

/* session.c */
HERMES_MUST_USE hermes_status graphene_channel_adopt(struct graphene_channel *channel,
                                                     const struct graphene_import *import);
void graphene_channel_greet(struct graphene_channel *channel);
void graphene_channel_queue_greeting(struct graphene_channel *channel);
HERMES_MUST_USE hermes_status graphene_channel_read_ack(struct graphene_channel *channel, struct hermes_bytes body);
HERMES_MUST_USE hermes_status graphene_channel_read_recon_ack(struct graphene_channel *channel,
                                                              struct hermes_bytes body);
void graphene_channel_acknowledge(struct graphene_channel *channel);
void graphene_channel_drop_link(struct graphene_channel *channel);
void graphene_channel_drop_session(struct graphene_channel *channel);

/* Both drop the link. The first tries again if that is worth it; the second fails every request. */
void graphene_channel_set_back(struct graphene_channel *channel, hermes_status status);
void graphene_channel_give_up(struct graphene_channel *channel, hermes_status status);

/* traffic.c */
HERMES_MUST_USE hermes_status graphene_channel_check_size(const struct graphene_channel *channel, size_t size);
HERMES_MUST_USE hermes_status graphene_channel_check_trust(const struct graphene_channel *channel);
void graphene_channel_start_retry(struct graphene_channel *channel, struct retry *retry);
void graphene_channel_advance(struct graphene_channel *channel);
bool graphene_channel_needs_renewal(const struct graphene_channel *channel);

/* replies.c */
size_t graphene_channel_read_stream(void *context, struct hermes_bytes bytes);
HERMES_MUST_USE hermes_status graphene_channel_read_frame(struct graphene_channel *channel,
                                                          const struct graphene_frame *frame);
