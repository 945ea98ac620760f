/* An authority, a controller, nodes and relays in one process, on simulated wires and a simulated clock. */
#pragma once

#include "controller/controller.h"
#include "net/relay.h"
#include "unit.h"

enum {
    MAX_RELAYS = 4,
    KEY_SIZE = 32,
    TIMEOUT_MS = 5000,
    HOUR_MS = 60 * 60 * 1000,
    FRAME_RECON = 3,
    FRAME_RECON_ACK = 0x42,
    WAVE_BYTES = 32 /* in R3, for each level of the tree */
};

/* Node i is called "n<i>" and has port 1 + i. Relay i has port 60000 + i. */
struct host {
    struct world *world;
    char name[16];
    struct ccbke_credentials credentials;
    struct graphene_server *server; /* NULL while it is down */
    struct ccbke_node *node;
    struct ccbke_relay *relay;
    struct ccbke_roster *children;

    unsigned keyed, requests;
    uint8_t key[KEY_SIZE]; /* exported when it was last keyed */
    char refusal[256];     /* why it last refused a frame */
    uint64_t settled_ms;
    struct graphene_call *held; /* a request that says "hold" is left unanswered */
};

struct world {
    struct graphene_clock clock;
    struct graphene_policy policy;
    struct graphene_identity *authority;
    struct graphene_directory *nodes_trust, *controller_trusts;
    struct hermes_buffer revoked; /* kids, in order */
    struct host *hosts, relays[MAX_RELAYS];
    size_t count;

    struct ccbke_controller_options options;
    struct ccbke_roster *roster;
    struct ccbke_controller *controller;

    /* Sees what is about to pass to or from a host, and may change or empty it. In an exchange that is one frame. */
    void (*tap)(struct host *host, struct hermes_buffer *bytes);
    TAILQ_HEAD(wire_list, wire) wires;
};

/* Everybody has a record from the authority, and nobody has met. */
struct world *world_new(size_t nodes, const char *policy, enum graphene_sig keys);
struct world *world_of(size_t nodes);
void world_free(struct world *world);

DEFINE_AUTO(struct world, world_free)
#define WORLD AUTO(world_free) struct world

/* Replaces the credentials with new ones, issued by that authority. */
void world_enrol(struct world *world, struct ccbke_credentials *credentials, const char *name, uint32_t roles,
                 struct graphene_identity *authority);
void world_revoke(struct world *world, const struct ccbke_credentials *who);
void world_pass(struct world *world, uint64_t ms);

void host_stop(struct host *host);
void host_restart(struct host *host);
void world_add_relay(struct world *world, size_t index, const char *children);

/* Makes the controller anew from world->options. With no roster, it lists every node at its own address. */
void world_control(struct world *world, const char *roster);

/* Both ends export the same key, and a request is answered by that node. The first takes the node's place in the roster
 * to be its number. */
void assert_agreed(struct world *world, size_t node);
void assert_all_agreed(struct world *world);

/* ---- wires.c ---- */

struct ccbke_network *world_network(struct world *world);
void world_cut_wires(struct world *world, const struct host *host);

/* Hands bytes to whoever dialled last, as if the host had sent them. */
void world_inject(struct world *world, struct hermes_bytes bytes);

/* Sends bytes to a host on a connection of their own, and appends what comes back. */
void host_poke(struct host *host, struct hermes_bytes bytes, struct hermes_buffer *reply);
