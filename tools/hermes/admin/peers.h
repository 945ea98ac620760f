/* Links to the nodes, and rounds of requests that go to all of them at once. */
#pragma once

#include <cluster/messages.h>

enum {
    TROUBLE_SIZE = 256,
    LISTED_MAX = 100000 /* ten times what a node may hold, since deleted keys are listed too */
};

struct peer_request;

struct peer {
    struct member member;
    hermes_status failure;      /* once set, its requests are dropped, so that a dead node costs one timeout */
    char trouble[TROUBLE_SIZE]; /* the failure, or else the latest request that it refused */

    /* What it has said, as of its latest answer. */
    bool greeted;
    bool has_ballot; /* the command's ballot is the highest that it has accepted */
    bool listed;
    struct stamp admins;
    size_t key_count;
    struct list_entry *keys; /* by rising id */
    bool outdated;           /* it runs release 0.1.0 */
    bool knows_p256;         /* it has shown that it does */
    bool more_findings;
    size_t findings_count;
    struct key_findings *findings; /* by rising id */

    struct graphene_client *client;
    struct peer_request *requests;
    size_t queued, sent, open;
};

/* A failure counts as the peer's refusal of that request. It may not queue requests. */
typedef hermes_status reply_fn(void *context, struct peer *peer, void *subject, struct hermes_bytes reply);

struct peers {
    struct graphene_identity *identity;
    uint32_t timeout_ms;
    size_t count;
    struct peer **all;
};

HERMES_MUST_USE hermes_status peers_start(struct peers *peers, const struct secret_identity *identity,
                                          uint32_t timeout_ms);
void peers_clear(struct peers *peers);

/* Adds a node unless it is there, and resolves its host names. New addresses are tried if the old ones have failed. */
HERMES_MUST_USE hermes_status peers_add(struct peers *peers, const struct member *member);

/* The same, but goes over to new addresses even if the old ones work. */
HERMES_MUST_USE hermes_status peers_redirect(struct peers *peers, const struct member *member);

/* NULL if there is none. */
struct peer *peers_find(const struct peers *peers, const struct channel_key *identity);

/* Takes over the request's bytes. */
HERMES_MUST_USE hermes_status peer_queue(struct peer *peer, void *subject, struct hermes_buffer *request);

/* Sends what is queued, and returns when each request is answered or its peer has failed. */
HERMES_MUST_USE hermes_status peers_run(struct peers *peers, reply_fn *on_reply, void *context);

/* Marks it as failed, with this thread's error message. */
void peer_fail(struct peer *peer, hermes_status failure);

/* Gives another chance to the peers that answered at first and then dropped their link, as a restart does. */
void peers_revive(struct peers *peers);

/* Whether it has listed its keys and still answers. Accepts NULL. */
bool peer_is_up(const struct peer *peer);

/* What it last said of a key, even if it has failed since. NULL if it does not know the key, or peer is NULL. */
const struct summary *peer_summary(const struct peer *peer, const struct key_id *id);
HERMES_MUST_USE hermes_status peer_note_summary(struct peer *peer, const struct key_id *id,
                                                const struct summary *summary);
