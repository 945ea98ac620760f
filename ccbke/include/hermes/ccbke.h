/* CCBKE: one controller agrees on a separate key with each of many nodes. Each key starts a Graphene session, and gives
 * keys for other systems. docs/ccbke.md is the manual.
 *
 * The conventions of graphene.h hold. A roster never changes; everything else serves one thread at a time. */
#pragma once

#include <hermes/graphene.h>
#include <hermes/graphene_toolkit.h>

HERMES_BEGIN_API

enum {
    CCBKE_MAX_NODES = 65536,
    CCBKE_MAX_WAVE = 256,
    CCBKE_MAX_TIMEOUT_MS = 10000,
    CCBKE_MIN_EXPORT_SIZE = 16,
    CCBKE_MAX_EXPORT_SIZE = 64
};

/* Who this end is, and whom it trusts. */
struct ccbke_credentials {
    struct graphene_policy policy; /* AUTH or above */
    struct graphene_identity *identity;
    const struct graphene_record *record; /* from the authority, shown to peers; not needed if they all pin it */
    struct graphene_signer signer;        /* with a record, replaces the identity: for a key held elsewhere */
    struct graphene_directory *directory; /* not copied */
    const struct graphene_clock *clock;   /* not copied */
};

/* ---- The roster: lines of "[relay] NAME HOST:PORT" or "[relay] NAME via RELAY". ---- */

struct ccbke_roster;

/* These resolve host names, so they may block. A name that does not resolve fails only its own node, when dialled. */
HERMES_MUST_USE hermes_status ccbke_roster_parse(struct ccbke_roster **out, struct hermes_bytes text);
HERMES_MUST_USE hermes_status ccbke_roster_load(struct ccbke_roster **out, const char *path);
void ccbke_roster_free(struct ccbke_roster *roster);

/* Nodes are numbered from 0 in the order of their lines. Relays are not counted. */
size_t ccbke_roster_count(const struct ccbke_roster *roster);
const char *ccbke_roster_name(const struct ccbke_roster *roster, size_t node);

/* ---- The controller. It does not survive fork(): a child has none of its keys, and every call fails there. ---- */

struct ccbke_controller;

struct ccbke_controller_options {
    struct ccbke_credentials credentials; /* nodes must know it by a record with GRAPHENE_ROLE_CONTROLLER */
    const struct ccbke_roster *roster;    /* not copied */
    struct event_base *base;              /* which waiting calls run, with pauses of 4 ms; default: its own */

    uint32_t timeout_ms; /* for each answer of a node; default 5 s */
    uint32_t wave;       /* nodes that may share a signature; default CCBKE_MAX_WAVE */
    bool one_to_one;     /* share nothing: a Diffie-Hellman key and a signature for each node */

    /* Optional. A node has its new keys, or has failed for good, as ccbke_status says; others may still be under way.
     * This and the callbacks of requests may call anything but ccbke_key, _rekey, _wait and _controller_free. */
    void (*settled)(void *context, size_t node);
    void *context;
};

/* Touches no socket. HERMES_ERR_LIMIT if the process may not open a descriptor for each connection. */
HERMES_MUST_USE hermes_status ccbke_controller_new(struct ccbke_controller **out,
                                                   const struct ccbke_controller_options *options);

/* Open requests end without their callbacks. */
void ccbke_controller_free(struct ccbke_controller *controller);

/* Runs the four rounds with every node, and waits as ccbke_wait does. If any has failed, so does the call, with the
 * status of the first; the others are keyed all the same. */
HERMES_MUST_USE hermes_status ccbke_key(struct ccbke_controller *controller);

/* The same in two rounds and with no signatures. A node that has no keys, or has lost them, gets the four rounds. A
 * node's open requests end first. */
HERMES_MUST_USE hermes_status ccbke_rekey(struct ccbke_controller *controller);

/* As ccbke_rekey for one node, without waiting. Nodes named between two waits share a batch. */
HERMES_MUST_USE hermes_status ccbke_start_rekey(struct ccbke_controller *controller, size_t node);

/* HERMES_OK if the node is keyed and still trusted, HERMES_ERR_BUSY while it is being keyed, and otherwise why not. */
HERMES_MUST_USE hermes_status ccbke_status(const struct ccbke_controller *controller, size_t node);

/* A key that only this node can also derive. Each label and size gives another, and so does each rekeying. */
HERMES_MUST_USE hermes_status ccbke_export(const struct ccbke_controller *controller, size_t node, const char *label,
                                           uint8_t *key, size_t size);

/* Queues a request in a keyed node's session, as graphene_client_send does. Requests fail once the session has
 * ended, by default after an hour or five idle minutes, until the node is rekeyed. */
HERMES_MUST_USE hermes_status ccbke_send(struct ccbke_controller *controller, size_t node,
                                         const struct graphene_request *request);

/* Works until no request is open and no node is being keyed, or else until the deadline: HERMES_ERR_TIMEOUT. Call
 * it again soon after that: only a waiting call ends a batch and wipes its key. */
HERMES_MUST_USE hermes_status ccbke_wait(struct ccbke_controller *controller, uint64_t deadline_ms);

/* Totals so far. Checks of records and delegations are not counted. */
struct ccbke_stats {
    uint64_t key_generations, agreements, signatures, verifications;
    uint64_t connections, bytes_sent, bytes_received;
};

struct ccbke_stats ccbke_controller_stats(const struct ccbke_controller *controller);

/* ---- A node: a Graphene server that controllers can key. Their requests reach the server's handler. ---- */

struct ccbke_node;

struct ccbke_node_options {
    struct ccbke_credentials credentials; /* with the server's policy and directory */

    /* Optional. A controller has confirmed new keys. */
    void (*keyed)(void *context, struct graphene_session *session);

    /* Optional. An exchange has failed, as hermes_error_message() says. Strangers can cause this. */
    void (*refused)(void *context, const struct hermes_address *from);
    void *context;
};

HERMES_MUST_USE hermes_status ccbke_node_new(struct ccbke_node **out, struct graphene_server *server,
                                             const struct ccbke_node_options *options);

/* Free the server first. */
void ccbke_node_free(struct ccbke_node *node);

/* The node's side of ccbke_export. HERMES_ERR_NOT_FOUND unless the session holds a controller's latest keys. */
HERMES_MUST_USE hermes_status ccbke_node_export(const struct ccbke_node *node, const struct graphene_session *session,
                                                const char *label, uint8_t *key, size_t size);

/* Wipes keys that have expired or whose controller is revoked. They are refused anyway; call it about once a minute. */
void ccbke_node_expire(struct ccbke_node *node);

/* ---- A relay: carries many nodes' streams over one connection. It takes no part in the cryptography. ---- */

struct ccbke_relay;

/* Listens on the address, and dials only the entries of children, which is not copied. */
HERMES_MUST_USE hermes_status ccbke_relay_new(struct ccbke_relay **out, struct event_base *base,
                                              const struct hermes_address *address,
                                              const struct ccbke_roster *children);
const struct hermes_address *ccbke_relay_address(const struct ccbke_relay *relay);
void ccbke_relay_free(struct ccbke_relay *relay);

HERMES_END_API
