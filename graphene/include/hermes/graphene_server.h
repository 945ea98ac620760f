/* The server: sessions, admission and requests. It does no I/O; graphene_listen in graphene_event.h gives it sockets.
 *
 * Every call here belongs on the thread that drives the server. A server does not survive fork(): in the child it
 * refuses all work. */
#pragma once

#include <hermes/address.h>
#include <hermes/graphene_directory.h>

HERMES_BEGIN_API

struct graphene_server;
struct graphene_evidence;

/* Valid from the admit callback until the ended callback returns. */
struct graphene_session;

/* One request, which must be ended by exactly one graphene_call_respond or _refuse, in the handler or at any time
 * later. That is safe even when its link, session or server has gone. */
struct graphene_call;

struct graphene_server_options {
    struct graphene_policy policy;
    struct graphene_identity *identity;   /* not needed for CLEAR */
    struct graphene_directory *directory; /* the clients */
    bool admit_strangers;                 /* also those without a record, known only by graphene_session_dh_key */
    void *context;                        /* for the callbacks */

    /* The payload is in secret memory, and wiped when the handler returns. */
    void (*handle)(void *context, struct graphene_call *call, struct hermes_bytes payload);

    /* Optional. Sees each new session that the directory allows, before any request; a failure refuses it. The first
     * message of a handshake can be replayed, so only a request shows that the peer is really there. */
    hermes_status (*admit)(void *context, struct graphene_session *session);

    /* Optional. Called once for each session that was admitted, also from graphene_server_free. */
    void (*ended)(void *context, struct graphene_session *session);

    /* Optional. Answers a plain query from anybody, on TCP, by appending up to GRAPHENE_QUERY_REPLY_LIMIT bytes. After
     * a failure the client gets the status and no text. */
    hermes_status (*query)(void *context, const struct hermes_address *from, struct hermes_bytes request,
                           struct hermes_buffer *reply);

    bool single_link;       /* sessions end with their link */
    bool no_response_cache; /* a response lost with its link is not repeated; the client gets HERMES_ERR_STALE */
    size_t cache_limit;     /* bytes of unacknowledged responses kept for a session; default 256 KiB */
    size_t frame_limit;     /* of a new session's requests; default GRAPHENE_FRAME_LIMIT */
    size_t response_limit;  /* of a response's frame; default GRAPHENE_FRAME_LIMIT */
    size_t datagram_limit;  /* default GRAPHENE_DATAGRAM_LIMIT */

    uint32_t max_sessions; /* default 65,536 */
    uint32_t max_pending;  /* unfinished handshakes; past it the oldest is dropped; default 4,096 */
    uint32_t handshake_ms; /* time to finish one; default 10 s */
    uint32_t idle_ms;      /* default 5 min */
    uint32_t lifetime_ms;  /* default and most: 1 h */

    uint16_t instance;     /* this server's number behind a front end */
    bool behind_front_end; /* leave cookies and limits per address to it; nobody else must reach this server */
    const struct graphene_clock *clock; /* not copied */
};

HERMES_MUST_USE hermes_status graphene_server_new(struct graphene_server **out,
                                                  const struct graphene_server_options *options);

/* The same for GRAPHENE_POLICY_SODIUM without a directory, and HERMES_ERR_INVALID for anything else. A program that
 * makes no other kind of client or server need not contain the rest of Graphene. */
HERMES_MUST_USE hermes_status graphene_server_new_sodium(struct graphene_server **out,
                                                         const struct graphene_server_options *options);

/* Free its listeners first. Not for use inside a callback. */
void graphene_server_free(struct graphene_server *server);

struct graphene_server_stats {
    uint64_t links, sessions, pending;            /* now */
    uint64_t handshakes, reconnections, requests; /* accepted so far; a session's first link is no reconnection */
    uint64_t refused, throttled;                  /* handshakes that failed; that were turned away as too many */
    uint64_t key_agreements;                      /* first messages that cost Diffie-Hellman work */
};

struct graphene_server_stats graphene_server_stats(const struct graphene_server *server);

/* NULL once the session has ended. At level CLEAR each connection has a session, with no keys and no record. */
struct graphene_session *graphene_call_session(const struct graphene_call *call);

/* Whether slow work on it is still worth doing. False once its session has ended or the client's next request shows
 * that it was cancelled, and while the client has had no link for 5 s, or over UDP has been silent for 16 s. */
bool graphene_call_is_wanted(const struct graphene_call *call);

/* For graphene_receipt_write, until the call ends. NULL unless the policy signs. */
const struct graphene_evidence *graphene_call_evidence(const struct graphene_call *call);

/* These free the call. A response that is too large reaches the client as HERMES_ERR_LIMIT. */
void graphene_call_respond(struct graphene_call *call, struct hermes_bytes payload);
void graphene_call_refuse(struct graphene_call *call, hermes_status status);

/* NULL for a stranger. */
const struct graphene_record *graphene_session_record(const struct graphene_session *session);

/* The static key that the handshake proved. */
struct hermes_bytes graphene_session_dh_key(const struct graphene_session *session);

/* GRAPHENE_KID_SIZE bytes. A stranger's kid is only its claim. */
const uint8_t *graphene_session_kid(const struct graphene_session *session);

/* Of the latest link. */
const struct hermes_address *graphene_session_address(const struct graphene_session *session);

void graphene_session_set_data(struct graphene_session *session, void *data);
void *graphene_session_data(const struct graphene_session *session);

/* Applies from the next frame. A larger frame ends the session before anything is allocated for it. */
void graphene_session_set_frame_limit(struct graphene_session *session, size_t limit);

/* When sessions or descriptors run out, strangers are dropped to make room, longest idle first. This exempts one. */
void graphene_session_keep(struct graphene_session *session);

/* Counts the handshake against its address as if it had failed. For a server that admits strangers, where anybody can
 * finish one. It may be called from admit. */
void graphene_session_charge(struct graphene_session *session);

/* Tells the client, closes the link once earlier responses are out, wipes the keys and runs the ended callback. It may
 * be called from a handler, but not from admit. */
void graphene_session_end(struct graphene_session *session);

HERMES_END_API
