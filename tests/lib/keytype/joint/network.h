/* Several nodes' engines in one process, with real arithmetic, a seeded order of events and a clock that the test
 * moves.
 *
 * Whatever a test does, it fails if one R meets two digests, if a node opens before every commitment has reached it or
 * opens twice, if a run has all its partials and no valid signature, or if a request is never ended. */
#pragma once

#include "unit.h"

#include "joint/steps.h"

enum {
    NODES_MAX = 5,
    EPOCHS_MAX = 8,
    PATIENCE_MS = 3000
};

enum exchange_state {
    EXCHANGE_SENT,
    EXCHANGE_HELD, /* by the receiver's engine */
    EXCHANGE_ANSWERED,
};

struct exchange {
    TAILQ_ENTRY(exchange) link;
    unsigned from, to;
    struct joint_call *call; /* NULL once nobody waits for the reply */
    enum exchange_state state;
    uint64_t deadline_ms;
    struct peer_request request; /* points into message */
    struct hermes_buffer message, reply;
    struct tag tag; /* of the request as it was sent */
};

/* What one node made of one request of a client. */
struct verdict {
    struct ticket *ticket;
    bool asked, ended;
    enum joint_result result;
    index_set peers;
    uint8_t partial[RUN_PARTIAL_SIZE];
    index_set heard; /* whose round 1 has reached the node */
    unsigned openings[NODES_MAX + 1];
};

struct ticket {
    SLIST_ENTRY(ticket) link;
    struct run_name name;
    index_set signers;
    unsigned epoch;
    uint8_t digest[P256_SCALAR_SIZE];
    struct verdict at[NODES_MAX + 1];
};

struct host {
    struct network *network;
    unsigned index;
    struct joint *joint;
    unsigned first_epoch, last_epoch; /* of the sharings that it holds */
    unsigned pairings, alarms;
    index_set accused;
    uint64_t draws;
};

struct network {
    struct sharing_shape shape;
    struct scheme *scheme;
    struct share *shares[EPOCHS_MAX][INDEX_MAX + 1];
    struct hermes_buffer commitments[EPOCHS_MAX];
    struct host hosts[NODES_MAX + 1];
    uint64_t now;
    TAILQ_HEAD(exchanges, exchange) exchanges;
    SLIST_HEAD(, ticket) tickets;
    unsigned ticket_count;

    /* For the test to set. */
    index_set frozen, dead;
    index_set expired; /* what is injected or tampered with in their names is tagged with a share of another epoch */
    bool stuck_generators;
    bool partials_may_be_wrong;
    bool (*delays)(const struct exchange *exchange);
    void (*tampers)(struct exchange *exchange); /* just before a message arrives; its tag is made anew */
};

/* Every node holds epoch 0. */
struct network *network_new(unsigned threshold, unsigned nodes, uint64_t seed);
void network_free(struct network *network);
DEFINE_AUTO(struct network, network_free)

struct joint_name node_name(unsigned index);
struct joint_name sharing_name(unsigned epoch);
extern const struct joint_name KEY_NAME;

void network_hold(struct network *network, unsigned node, unsigned first_epoch, unsigned last_epoch);
/* Gives the node another key, with the shares of epoch 0. */
void network_add_key(struct network *network, unsigned node, const struct joint_name *key);

void network_restart(struct network *network, unsigned node);

/* With a new nonce and digest. No node has been asked yet. */
struct ticket *network_ticket(struct network *network, unsigned client, index_set signers, unsigned epoch);
void network_ask(struct network *network, struct ticket *ticket, index_set nodes);

/* Lets one thing happen, chosen by lot. False if nothing can. */
bool network_stir(struct network *network);
void network_settle(struct network *network);

/* Moves the clock, and settles. network_tick only runs the timers. */
void network_wait(struct network *network, uint64_t ms);
void network_tick(struct network *network);

/* The next hop of an exchange that is not held. */
void network_deliver(struct network *network, struct exchange *exchange);

/* The link is lost. The caller hears of it, or the channel sends the request again. */
void network_lose(struct network *network, struct exchange *exchange);
void network_repeat(struct network *network, struct exchange *exchange);

/* A request that no engine made, without its tag. Returns the answer, or -1 if the node holds the request. */
int network_inject(struct network *network, unsigned from, unsigned to, struct hermes_bytes request);

/* The same. Unless it says otherwise, it is for KEY_NAME and epoch 0. */
int network_request(struct network *network, unsigned from, unsigned to, struct peer_request request);

/* Asks all signers, and settles. */
struct ticket *network_sign(struct network *network, index_set signers, unsigned epoch);

bool ticket_is_signed(const struct ticket *ticket);

#define assert_verdict(ticket, node, expected, named)            \
    do {                                                         \
        assert_true((ticket)->at[node].ended);                   \
        assert_int_equal((ticket)->at[node].result, (expected)); \
        assert_int_equal((ticket)->at[node].peers, (named));     \
    } while (0)

unsigned network_alarms(const struct network *network);
