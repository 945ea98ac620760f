/* The inside of a node. */
#pragma once

#include "protocol/party.h"

/* The keys of one exchange or rekeying, and the session that came with them. */
struct generation {
    struct ccbke_keys keys;
    uint8_t sid[GRAPHENE_SID_SIZE];
};

struct generations {
    struct generation current;
    struct generation pending; /* until the controller shows that it has these keys too */
    bool has_pending;
};

/* What a node keeps of a controller. */
struct association {
    TAILQ_ENTRY(association) by_use;
    uint8_t aid[CCBKE_ID_SIZE];
    struct ccbke_peer peer;
    uint64_t expires_ms;
    struct generations *secrets;

    uint64_t seq;                /* of the last K1 that was accepted */
    struct hermes_buffer k1, k2; /* that frame, and its answer */
};

struct ccbke_node {
    struct ccbke_party party;
    struct graphene_server *server;
    struct ccbke_node_options options;
    TAILQ_HEAD(association_list, association) associations; /* the latest first */
    size_t association_count;
};

/* Each appends the frame that answers. */
HERMES_MUST_USE hermes_status ccbke_node_take_r1(struct ccbke_node *node, struct graphene_link *link,
                                                 const struct graphene_frame *r1, struct hermes_buffer *r2);
HERMES_MUST_USE hermes_status ccbke_node_take_r3(struct ccbke_node *node, struct graphene_link *link,
                                                 const struct graphene_frame *r3, struct hermes_buffer *r4);
HERMES_MUST_USE hermes_status ccbke_node_take_k1(struct ccbke_node *node, struct graphene_link *link,
                                                 const struct graphene_frame *k1, struct hermes_buffer *k2);

/* Whether the directory trusts this peer, now, as a controller. */
HERMES_MUST_USE hermes_status ccbke_node_check_controller(const struct ccbke_node *node, const struct ccbke_peer *peer);

/* Ends a four-round exchange with a pending session and an association, which takes the peer. */
HERMES_MUST_USE hermes_status ccbke_node_associate(struct ccbke_node *node, struct graphene_link *link,
                                                   struct ccbke_exchange *exchange, struct ccbke_peer *peer,
                                                   struct graphene_import *session);
void ccbke_node_forget(struct ccbke_node *node, struct association *association);

/* A session has opened. True if it is one of this node's. */
bool ccbke_node_confirm(struct ccbke_node *node, const struct graphene_session *session);
