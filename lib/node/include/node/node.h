/* A node's part in keeping keys: what it stores, when it refreshes, and what it tells its peers.
 *
 * It has no sockets, clock or disk. The caller brings requests, replies and the time, and carries out struct node_io.
 * One thread makes all calls. Saves and exponentiations block that thread, so signing belongs on others, which work
 * from the published key_state. */
#pragma once

#include <cluster/messages.h>
#include <node/key_state.h>

enum {
    NODE_KEYS_MAX = 10000,
    NODE_DEFAULT_TIMEOUT_MS = 3000,
    NODE_GENERATION_MS = 120000, /* from its pledge until it wipes a key that was not settled */
};

struct node;

/* One request to a peer, from node_io.send until node_complete. */
struct node_call;

enum node_event_kind {
    /* Steps of a refresh, for debugging. */
    NODE_POLLING,
    NODE_PROPOSED, /* it accepted a proposal */
    NODE_DEALT,
    NODE_ASSEMBLED, /* it has its new share, in memory only */
    NODE_PREPARED,  /* the share is on disk and the ack not yet sent */
    NODE_CERTIFIED, /* it made the certificate, and has not yet stored or sent it */
    NODE_COMMITTED,
    /* Changes made by admins, for the audit log. */
    NODE_NEW_ADMINS,
    NODE_NEW_ROSTER,
    NODE_NEW_POLICY,
    NODE_GRANTED, /* a client is new in that policy, or has new terms */
    NODE_REVOKED,
    NODE_IMPORTED,
    NODE_GENERATED,
    NODE_DELETED,
    /* Trouble. */
    NODE_REFRESH_FAILED,
    NODE_ALARM,
};

struct node_event {
    enum node_event_kind kind;
    const char *key_name; /* "" where no key is concerned */
    const char *text;     /* one line without secrets; names the signing admin where there is one */
};

/* No callback may call back into the node. */
struct node_io {
    void *context;

    /* Replaces what is stored for a key, or the admin list and the ballots if key_id is NULL. The bytes are secret.
     * Returns once they are durable and the old ones erased. After a failure or a crash, either the old or the new must
     * remain. Sets *took_ms in any case. */
    hermes_status (*save)(void *context, const struct key_id *key_id, struct hermes_bytes state, uint64_t *took_ms);

    /* Dials out to a member. Copy what you need, and answer later with exactly one node_complete, within the timeout.
     */
    void (*send)(void *context, struct node_call *call, const struct member *to, struct hermes_bytes request);

    /* From here on, sign and authorise with these. Keep them, and release the ones they replace. */
    void (*publish_key)(void *context, struct key_state *state);
    void (*publish_admins)(void *context, struct admins *admins);

    void (*report)(void *context, const struct node_event *event);
};

struct node_time {
    uint64_t ms; /* monotonic */
    uint64_t unix_time;
};

/* The identity must outlive the node. timeout_ms is what each step of a refresh may take. */
HERMES_MUST_USE hermes_status node_new(struct node **out, const struct secret_identity *identity,
                                       const struct signing_key *root, uint32_t timeout_ms, const struct node_io *io);

/* Also ends the calls that are still open, which must not be completed afterwards. */
void node_free(struct node *node);

/* Give back what was saved, the admin list first, before any other call. A key that fails to load is as good as lost
 * on this node, which will find that it has lost its seat. */
HERMES_MUST_USE hermes_status node_load_admins(struct node *node, struct hermes_bytes saved);
HERMES_MUST_USE hermes_status node_load_key(struct node *node, struct hermes_bytes saved);

/* Answers any request but OPERATE from an authenticated peer, whoever that is. Always writes a reply, and returns the
 * status that it carries. */
hermes_status node_handle(struct node *node, struct node_time now, const struct channel_key *peer,
                          struct hermes_bytes request, struct hermes_buffer *reply);

/* Ends a call with the peer's reply, or with the failure of the transport and its description. */
void node_complete(struct node *node, struct node_time now, struct node_call *call, struct hermes_bytes reply);
void node_fail(struct node *node, struct node_time now, struct node_call *call, const char *why);

/* The peer has failed a check of joint signing. The key's findings name it as suspected for an hour. */
void node_suspect(struct node *node, struct node_time now, const struct key_id *key_id, const struct channel_key *peer);

/* Does what is due, and returns the time at which to call again, or HERMES_NEVER. Call it after every other call too.
 */
uint64_t node_tick(struct node *node, struct node_time now);

/* One key as this node sees it, for metrics. Peers count as of the latest poll or commit. */
struct key_health {
    const struct key_state *state;
    bool paused;
    bool storage_failing;
    bool storage_slow; /* the node's latest write, of any key, took longer than a step of a refresh may */
    struct key_findings findings;
    unsigned holders;  /* known to hold the floor's sharing */
    unsigned unerased; /* members that missed its commit, and so may hold an older share */
    uint64_t commits;
    uint64_t failed_refreshes;
};

size_t node_key_count(const struct node *node);
struct key_health node_key_health(const struct node *node, size_t position);
