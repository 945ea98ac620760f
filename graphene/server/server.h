/* The inside of the server. server.c keeps time and room, handshake.c answers PUB and RECON, session.c and call.c hold
 * what those lead to, and link.c and datagram.c are the two transports. */
#pragma once

#include "server/guard.h"
#include "wire/schedule.h"
#include "wire/suite.h"

enum {
    HANDSHAKES_PER_TICK = 8
};

/* Every session is in one queue, longest idle first. Room is made from the strangers and then the detached. */
enum session_queue {
    SESSIONS_PENDING,
    SESSIONS_STRANGERS,
    SESSIONS_DETACHED,
    SESSIONS_KEPT,
    SESSIONS_ENDING,
    SESSION_QUEUES
};

/* Likewise for streams, oldest first. */
enum link_queue {
    LINKS_GREETING,
    LINKS_HELD,
    LINKS_OPEN,
    LINKS_CLOSING,
    LINK_QUEUES
};

struct graphene_call {
    TAILQ_ENTRY(graphene_call) entry;
    struct graphene_session *session;
    uint32_t id;
    bool running;
    uint8_t code; /* of the ERR to repeat; zero if the response is cached */
    struct hermes_buffer response;
    struct graphene_evidence evidence;
};

/* The answer to a datagram that the client may send again. */
struct greeting_echo {
    uint8_t hash[GRAPHENE_HASH_SIZE]; /* of the greeting and its source */
    size_t size;
    uint8_t answer[];
};

struct graphene_session {
    uint8_t sid[GRAPHENE_SID_SIZE];
    struct graphene_server *server;
    TAILQ_ENTRY(graphene_session) entry;
    enum session_queue queue;
    enum graphene_reason reason; /* in SESSIONS_ENDING */
    bool admitted, kept, retired, ended;
    uint64_t used_ms, expires_ms;
    uint64_t lost_ms; /* when its latest stream ended */
    void *data;

    uint8_t *key; /* K_floor */
    uint32_t generation, floor;
    struct graphene_seal_state seal;
    struct graphene_link *link;       /* a stream, */
    const struct graphene_port *port; /* or a socket, or neither */
    struct hermes_address address;
    struct greeting_echo *echo;

    TAILQ_HEAD(call_list, graphene_call) calls; /* by id: those that run, and those not yet acknowledged */
    size_t running, cached, frame_limit;

    const struct graphene_record *record;
    struct graphene_witness witness;
    uint8_t kid[GRAPHENE_KID_SIZE];
    size_t dh_key_size;
    uint8_t dh_key[];
};

struct graphene_link {
    struct graphene_server *server;
    TAILQ_ENTRY(graphene_link) entry, turn;
    enum link_queue queue;
    bool awaits_turn;
    uint64_t since_ms;
    struct graphene_session *session; /* while greeting, the pending one that its PUB made */
    struct hermes_address address;
    size_t held_limit;
    struct hermes_buffer inbox;
    struct graphene_outbox outbox;
    void (*wake)(void *context);
    void *wake_context, *data;
};

/* What the rest of the server asks of datagram.c. */
struct server_udp {
    void (*send)(struct graphene_session *session, uint8_t type, const struct hermes_bytes *parts, size_t count);
    void (*forget_echo)(struct graphene_session *session);
    void (*resume)(struct graphene_server *server);
    void (*forget_port)(struct graphene_server *server, const struct graphene_port *port); /* all, for NULL */
};

typedef hermes_status link_opener_fn(struct graphene_link *link);

struct graphene_server {
    struct graphene_server_options options;
    const struct server_udp *udp;           /* NULL until the first datagram */
    const struct graphene_signing *signing; /* NULL unless the policy signs */
    const struct graphene_lookups *lookups; /* for the directory, if there is one */
    link_opener_fn *open_in_clear;          /* NULL above level CLEAR */
    struct graphene_extension extension;
    struct graphene_sealer sealer;
    struct graphene_delegation *delegation;
    uint8_t *memo;
    struct graphene_server_stats stats;

    void *sids, *echoes; /* trees of sessions and of their echoes */
    TAILQ_HEAD(, graphene_session) sessions[SESSION_QUEUES];
    TAILQ_HEAD(, graphene_link) links[LINK_QUEUES];
    size_t greeting_links;

    unsigned budget; /* handshakes until the next tick */
    TAILQ_HEAD(, graphene_link) turns;
    TAILQ_HEAD(, held_datagram) datagrams;
    size_t datagram_count;

    uint64_t sweep_ms;             /* a deadline, unlike the other times here, which are uptimes */
    struct hermes_buffer datagram; /* the one being sent */
    struct graphene_guard guard;
};

static inline uint64_t server_uptime(const struct graphene_server *server)
{
    return graphene_uptime_ms(server->options.clock);
}

static inline bool server_is_forked(const struct graphene_server *server)
{
    return !*server->sealer.canary;
}

static inline int compare_sids(const void *a, const void *b)
{
    return memcmp(a, b, GRAPHENE_SID_SIZE);
}

/* server.c */
void graphene_server_charge(struct graphene_server *server, const struct hermes_address *source);
HERMES_MUST_USE hermes_status graphene_server_check_source(struct graphene_server *server,
                                                           const struct hermes_address *source);
HERMES_MUST_USE hermes_status graphene_server_check_room(struct graphene_server *server);
void graphene_server_make_room(struct graphene_server *server);

/* Counts a handshake's failure, and writes its hint. */
void graphene_server_refuse(struct graphene_server *server, const struct hermes_address *source, hermes_status failure,
                            const struct graphene_frame *frame, struct hermes_buffer *out);

/* handshake.c. Each writes its ACK. A refused RECON is HERMES_ERR_NOT_FOUND, and a replayed one HERMES_ERR_EXISTS. */
HERMES_MUST_USE hermes_status graphene_server_read_pub(struct graphene_session **out, struct graphene_server *server,
                                                       const struct hermes_address *from, struct hermes_bytes body,
                                                       struct hermes_buffer *ack);

struct graphene_route {
    struct graphene_link *link;
    const struct graphene_port *port;
    const struct hermes_address *from;
};

/* On success the session is on the route, and the caller sends the ACK and then calls graphene_session_greeted. */
HERMES_MUST_USE hermes_status graphene_server_read_recon(struct graphene_session **out, struct graphene_server *server,
                                                         const struct graphene_route *route,
                                                         const struct graphene_frame *frame, struct hermes_buffer *ack);

/* session.c */
struct graphene_peer {
    const uint8_t *kid;
    struct hermes_bytes dh_key;
    const struct hermes_address *address;
};

/* Makes a pending session, if the admit callback agrees. import->key is NULL at level CLEAR. */
HERMES_MUST_USE hermes_status graphene_session_new(struct graphene_session **out, struct graphene_server *server,
                                                   const struct graphene_import *import,
                                                   const struct graphene_peer *peer);
void graphene_session_attach(struct graphene_session *session, const struct graphene_route *route);
void graphene_session_greeted(struct graphene_session *session);
void graphene_session_lose_link(struct graphene_session *session);
void graphene_session_touch(struct graphene_session *session);
void graphene_session_enqueue(struct graphene_session *session, enum session_queue queue);

/* Zero while it has a stream. Otherwise how long ago that ended or, with UDP, a datagram was last seen. */
uint64_t graphene_session_absence_ms(const struct graphene_session *session);

/* Why it must end now, or zero. */
enum graphene_reason graphene_session_verdict(const struct graphene_session *session, uint64_t now_ms);
void graphene_session_close(struct graphene_session *session, enum graphene_reason reason);
void graphene_session_send(struct graphene_session *session, uint8_t type, const struct hermes_bytes *parts,
                           size_t count);

/* call.c. Fails only if the frame is not authentic. */
HERMES_MUST_USE hermes_status graphene_session_read_request(struct graphene_session *session,
                                                            const struct graphene_frame *frame);
void graphene_session_raise_floor(struct graphene_session *session, uint32_t floor);
void graphene_session_drop_calls(struct graphene_session *session);

/* link.c */
HERMES_MUST_USE hermes_status graphene_link_open_in_clear(struct graphene_link *link);
void graphene_link_wake(struct graphene_link *link);
void graphene_link_enqueue(struct graphene_link *link, enum link_queue queue);
void graphene_link_resume(struct graphene_link *link);

/* Closes it and drops its output. The second is for a handshake that has had its time, and charges the source. */
void graphene_link_abort(struct graphene_link *link);
void graphene_link_evict(struct graphene_link *link);
