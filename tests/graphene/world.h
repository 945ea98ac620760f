/* A client and a server joined in memory, with a clock that moves only when told and a wire that can misbehave. */
#pragma once

#include <hermes/bytes.h>
#include <hermes/clock.h>
#include <hermes/graphene.h>
#include <hermes/graphene_toolkit.h>

#include "unit.h"

#define PROTECT_POLICY ((struct graphene_policy){GRAPHENE_PROTECT, GRAPHENE_X25519, GRAPHENE_AES256_GCM, 0})

enum {
    MOST_HELD = 1024,
    START_DATE = 1800000000
};

struct outcome {
    bool ended;
    hermes_status status;
    char message[256];
    struct hermes_buffer payload, receipt;
};

struct world {
    /* Set before world_start, which fills in the rest of the options. */
    struct graphene_server_options server_options;
    struct graphene_client_options client_options;
    bool sodium; /* both ends come from the narrow constructors, so the client is a stranger */

    /* Faults, each counted from 1 over both directions, and off at 0. */
    size_t cut_before_byte, flip_byte, drop_datagram;
    unsigned loss_percent; /* of datagrams, and as many again are doubled or delayed */
    bool deaf;             /* nothing reaches the client */

    bool hold; /* the handler keeps calls rather than echoing them */
    struct graphene_call *held[MOST_HELD];
    size_t held_count, runs;
    struct hermes_buffer seen, request_receipt; /* all payloads that reached the handler; the last one's receipt */

    struct graphene_clock clock;
    struct graphene_identity *client_identity, *server_identity;
    struct graphene_directory *directory;
    struct graphene_server *server;
    struct graphene_channel *channel;
    struct graphene_link *link;
    struct graphene_port port;
    struct hermes_address address;
    bool up;
    size_t bytes, datagrams;
    struct hermes_buffer upstream, downstream; /* all that was sent */
    struct hermes_buffer replies, delayed;     /* datagrams on their way */
};

void world_start(struct world *world, struct graphene_policy policy);
void world_stop(struct world *world);
void world_restart_server(struct world *world);
void world_cut(struct world *world);
void world_wait(struct world *world, uint64_t ms);

/* Moves bytes until none is left. world_run also moves the clock, until no request is open. */
void world_settle(struct world *world);
void world_run(struct world *world);

uint64_t world_send(struct world *world, struct graphene_request request, struct outcome *outcome);

/* Runs one request, and checks that a success is an echo. */
hermes_status world_ask(struct world *world, struct graphene_request request);
hermes_status world_echo(struct world *world, const char *text);

/* Feeds a new stream to the server, and returns what it answers first: a hint's status, or HERMES_OK. */
hermes_status world_intrude(struct world *world, const char *source, struct hermes_bytes stream);

/* The frame with this index, which must exist. */
struct graphene_frame frame_at(const struct hermes_buffer *stream, size_t index);

void outcome_free(struct outcome *outcome);

#define WORLD CLEANUP(world_stop) struct world
#define OUTCOME CLEANUP(outcome_free) struct outcome
