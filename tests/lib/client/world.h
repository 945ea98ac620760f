/* Scripted nodes with real shares of a toy key, on a simulated network and clock. Time passes only while the client
 * waits, so a test can tell exactly whom it asked and how long it took. */
#pragma once

#include <client/all_nodes.h>
#include <cluster/messages.h>

#include "fixture.h"

enum {
    NODES = 10,
    FIRST_PORT = 7001,
    DIAL_MS = 2,
    LATENCY_MS = 5,
    RETRY_MS = 50,
    EDITIONS_MAX = 512,
};

enum manner {
    HONEST,
    DOWN,    /* refuses connections */
    FROZEN,  /* accepts them, and says nothing */
    WRONG,   /* sends a partial with one bit changed */
    GARBLED, /* sends what is no reply */
    DENYING,
    OVERLOADED,
    HASTY,     /* gives no partial, and claims to have committed to the newest sharing */
    RESTLESS,  /* gives no partial, and claims a higher floor each time */
    INVENTIVE, /* labels its partial with a later sharing that needs only two nodes */
    STUCK,     /* completes handshakes, and answers no request */
};

/* One sharing of the key. */
struct edition {
    struct sharing *sharing;
    struct sharing_id id;
    struct roster *roster;
};

struct node {
    struct member member;
    enum manner manner;
    unsigned latency_ms;
    unsigned work_us; /* for each request, one after the other */
    uint64_t busy_until_us;
    unsigned drip_us; /* it answers the first request of a burst on time, and the rest this far apart */
    uint64_t drips_until_us;
    unsigned leg_ms;            /* if set, a dial is two such round trips, and the client must start the second */
    unsigned refusal_ms;        /* beyond the dial, while it is down */
    uint64_t forgets_before_us; /* older connections lead nowhere, as behind a firewall that has dropped them */

    index_set cut_from; /* peers that it cannot reach */
    bool snubs;         /* it turns one peer of each run away, who gives up and is named for that by the others */

    struct admins *admins;
    struct roster *roster;
    const struct edition *floor, *pending;

    unsigned dials, requests, queries;
    uint8_t last_input[KEY_MAX_SIZE];
};

struct world {
    uint64_t now_us;
    unsigned dial_ms;
    struct secret_identity root, admin;
    struct admins *admins;
    struct test_key *rsa; /* NULL if the nodes sign jointly */
    struct key_params params;
    unsigned runs;
    struct node nodes[NODES + 1]; /* n1 is nodes[1], and has index 1 */
    struct edition editions[EDITIONS_MAX];
    size_t edition_count;
    uint64_t roster_version;

    struct client_pool *pool;
    struct client_key *key;
    unsigned open_channels, notices;
    uint64_t most_in_flight; /* on one link */
    char notice[400];
    void (*on_wait)(void); /* may change the nodes in the middle of an operation */
};

extern struct world world;

/* Splits a key over n1 and on, and loads a key file that names them. */
void world_start(unsigned threshold, unsigned members, enum sharing_mode mode);
void world_start_joint(unsigned threshold, unsigned members);
int world_end(void **state);
#define WORLD_TEST(name) cmocka_unit_test_teardown(name, world_end)

/* As a new process would: the same file, and nothing learnt. */
void world_restart_client(void);

/* Another key file for the same key, in the same process. */
void world_new_credential(void);

/* These are the caller's to release. */
struct admins *world_admins(uint64_t version, const struct secret_identity *admin);
struct roster *world_roster(index_set members, unsigned threshold, const struct secret_identity *signer);
struct key_file *world_key_file(struct roster *roster);

/* A reshare, step by step. prepare keeps the roster if it is given none, and otherwise takes it over. */
const struct edition *world_newest(void);
void world_announce(struct roster *roster, index_set nodes);
void world_prepare(struct roster *roster);
void world_commit(index_set nodes);
void world_reshare(index_set members, unsigned threshold);

void world_set(index_set nodes, enum manner manner);
void world_pass_ms(uint64_t ms);
void world_reset_counts(void);
unsigned world_requests(void);
unsigned world_dials(void);
unsigned world_queries(void);

/* Signs a random digest, and checks a result against the whole key's. */
hermes_status world_sign(void);

/* Each must succeed. Returns how many milliseconds the slowest took. */
uint64_t world_sign_times(unsigned count);

/* For a 3-of-5 key: signs with each set of nodes a refresh ahead, and up to two down. */
void world_sign_whoever_committed(unsigned within_ms);

/* For a 2-of-3 key: signs at each step of changes to 3-of-5 and back. */
void world_sign_while_reshaping(unsigned within_ms);

struct tally {
    unsigned by_status[HERMES_ERR_UNKNOWN_OUTCOME + 1];
    uint64_t per_second; /* results */
    uint64_t slowest_ms;
    unsigned waited; /* over a quarter of the default deadline, in the last third of a stream */
};

/* So many callers sign again and again, and pause for RETRY_MS after a failure. Each result is checked. */
struct tally world_crowd(unsigned count, uint64_t duration_ms);

/* Callers arrive at a steady rate, whatever became of the earlier ones. Of every `1 + strangers`, all but one hang up
 * after `hang_up_ms`, and are not counted. */
struct tally world_stream(unsigned per_second, uint64_t duration_ms, unsigned strangers, unsigned hang_up_ms);

/* What a node answers, for world_driver.c. */
void node_reply(struct hermes_buffer *out, struct node *node, struct hermes_bytes request);
void node_members(struct hermes_buffer *out, const struct node *node);

const struct edition *edition_to_use(const struct node *node, const struct sharing_id *wanted);

/* The same for joint requests, in world_runs.c. There HASTY always claims a mismatch, RESTLESS accuses its peers,
 * INVENTIVE is caught deviating, and STUCK only says how runs stand. run_begins is false for that question. */
bool run_begins(struct node *node, const struct operate_request *request);
bool run_is_held_up(const struct node *node, const struct operate_request *request);
void run_reply(struct operate_reply *reply, uint8_t *partial, const struct node *node,
               const struct operate_request *request);

/* A random operation, with its input and the result to expect. */
struct operation world_operation(uint8_t *x, uint8_t *expected);

#define N(index) index_bit(index)
#define EVERYBODY first_members(NODES)
