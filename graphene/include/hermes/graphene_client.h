/* A client of one server, on a non-blocking socket that the caller polls. It starts no thread, opens no file, raises no
 * signal, resolves no name and needs under 12 KiB of stack with GRAPHENE_POLICY_SODIUM. It connects when there is a
 * request, keeps the link, and reconnects by itself. A request runs at most once unless it is marked idempotent.
 *
 * Drive it in one of three ways: graphene_client_call; graphene_client_pollfd, _deadline and _step; or
 * graphene_client_attach in graphene_event.h.
 *
 * After fork() the child may go on using or free a client that no other thread was inside. Its first call closes the
 * inherited socket without sending anything and forgets the parent's requests, with no callbacks. If the
 * program closes the socket between two calls, the client leaves that number alone and connects again. */
#pragma once

#include <poll.h>

#include <hermes/address.h>
#include <hermes/graphene_directory.h>

HERMES_BEGIN_API

struct graphene_client;
struct graphene_evidence;

struct graphene_client_options {
    struct graphene_policy policy;
    struct graphene_identity *identity;   /* not needed for CLEAR or plain_query */
    const struct graphene_record *server; /* likewise */
    struct graphene_directory *directory; /* if set, the server must stay trusted there */

    const struct hermes_address *addresses; /* of the one server; tried in turn, from the last that worked */
    size_t address_count;
    uint32_t dial_timeout_ms; /* before the next address is tried; default 1000 */
    bool udp;                 /* needs PROTECT or ENCRYPT */

    bool plain_query; /* requests go to the server's query callback, unauthenticated, each on its own connection */
    bool single_link; /* the server ends sessions with their link, so do not try to resume one */
    bool one_shot;    /* close the link whenever no request is open, and keep the session */
    bool keep_trying; /* redial until the deadline; by default requests fail once every address has refused */

    uint32_t idle_ms;                   /* start a new session after this long unused; default 4 min */
    size_t frame_limit;                 /* in both directions; default GRAPHENE_FRAME_LIMIT */
    size_t datagram_limit;              /* default GRAPHENE_DATAGRAM_LIMIT */
    const struct graphene_clock *clock; /* not copied */
};

/* How a request ended. After a failure hermes_error_message() gives the cause, and status is one of:
 *   HERMES_ERR_UNREACHABLE      no connection, or it was lost
 *   HERMES_ERR_VERIFY           the server does not hold the identity that was expected, or a message was altered
 *   HERMES_ERR_DENIED           the server does not admit this client, or the directory does not trust the server
 *   HERMES_ERR_VERSION          the server has another policy
 *   HERMES_ERR_LIMIT            the request or response is too large
 *   HERMES_ERR_MALFORMED        the peer does not speak Graphene
 *   HERMES_ERR_STALE            the request ran, but its response was lost and the server no longer has it
 *   HERMES_ERR_TIMEOUT          the deadline passed, perhaps while the server was busy; the request may have run
 *   HERMES_ERR_UNKNOWN_OUTCOME  it was sent and is not idempotent, and then one of the first six happened
 * or whatever the server's handler refused it with. Refusals during a handshake are not authenticated. */
struct graphene_response {
    hermes_status status;
    struct hermes_bytes payload;              /* in secret memory, and wiped when the callback returns */
    const struct graphene_evidence *evidence; /* for graphene_receipt_write; NULL unless the policy signs */
};

/* Called once for each request that is not cancelled, and only from graphene_client_step or _call. It may send, cancel,
 * reset, or free the client. */
typedef void graphene_response_fn(void *context, const struct graphene_response *response);

struct graphene_request {
    struct hermes_bytes payload;
    uint64_t deadline_ms; /* default: 30 s from now; may be HERMES_NEVER */
    bool idempotent;      /* may be sent again in a new session, such as after a server's restart */
    bool borrowed;        /* the payload stays valid until the request ends, so it need not be copied */
    bool connect_only;    /* send nothing: succeed as soon as a request could go out */
    graphene_response_fn *done;
    void *context;
};

/* Touches no socket. */
HERMES_MUST_USE hermes_status graphene_client_new(struct graphene_client **out,
                                                  const struct graphene_client_options *options);

/* The same for GRAPHENE_POLICY_SODIUM on TCP without a directory, and HERMES_ERR_INVALID for anything else. A program
 * that makes no other kind of client or server need not contain the rest of Graphene. */
HERMES_MUST_USE hermes_status graphene_client_new_sodium(struct graphene_client **out,
                                                         const struct graphene_client_options *options);

/* Open requests end without their callbacks. Keys and buffers are wiped. */
void graphene_client_free(struct graphene_client *client);

/* Sends at once if there is a link, and otherwise starts to dial. If this fails there will be no callback. ticket may
 * be NULL, and is never zero. */
HERMES_MUST_USE hermes_status graphene_client_send(struct graphene_client *client,
                                                   const struct graphene_request *request, uint64_t *ticket);

/* The request may still run, but its response is dropped. The link stays usable. An ended ticket is ignored. */
void graphene_client_cancel(struct graphene_client *client, uint64_t ticket);

/* What to wait for; ask again after every other call. The descriptor is -1 while there is none, as poll() allows. */
struct pollfd graphene_client_pollfd(struct graphene_client *client);

/* When to step even without an event. HERMES_NEVER if no request is open: an idle client needs no attention. */
uint64_t graphene_client_deadline(struct graphene_client *client);

/* Does what can be done without blocking, and runs callbacks. revents is from poll(), and may be 0. */
void graphene_client_step(struct graphene_client *client, short revents);

/* Whether a request would go out at once, as far as the client knows. */
bool graphene_client_is_connected(struct graphene_client *client);

/* Sends, waits and appends the response's payload. The request's done and context are not used. Not for use inside a
 * callback. If the directory has a graphene_keys that has not subscribed, the call also asks it for revocations, first
 * and while it waits, whenever the last question is 10 s old. Without the status that it needs, the call sends nothing
 * and is HERMES_ERR_DENIED. */
HERMES_MUST_USE hermes_status graphene_client_call(struct graphene_client *client,
                                                   const struct graphene_request *request,
                                                   struct hermes_buffer *response);

/* Forgets the link and the session; open requests fare as if both were lost. Call it in a VM that has been cloned. */
void graphene_client_reset(struct graphene_client *client);

HERMES_END_API
