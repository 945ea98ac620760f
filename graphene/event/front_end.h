/* The inside of the front end. relay.c carries streams and flow.c datagrams. */
#pragma once

#include "event/loop.h"
#include "server/guard.h"

struct instance {
    struct hermes_address address;
    uint64_t dead_until_ms;
};

struct graphene_front_end {
    struct event_base *base;
    struct hermes_address address;
    int stream_fd, datagram_fd;
    struct event *streams, *datagrams, *pause;

    TAILQ_HEAD(relay_list, relay) greeting, open;           /* oldest first */
    TAILQ_HEAD(flow_list, flow) greeting_flows, open_flows; /* longest idle first */
    void *flow_tree;
    size_t relay_count, flow_count, max_connections;

    struct graphene_guard guard;
    uint8_t input[READ_SIZE];
    size_t turn, instance_count;
    struct instance instances[];
};

/* The next one in turn that is not known to be dead, or else just the next. */
struct instance *graphene_front_end_next(struct graphene_front_end *front_end);

/* The one that has this session, or NULL if there is none. It may be marked dead: a stranger can provoke that, so only
 * a client's own failure to reach it ends that client's session. */
struct instance *graphene_front_end_home(struct graphene_front_end *front_end, const uint8_t sid[GRAPHENE_SID_SIZE]);
void graphene_instance_mark_dead(struct instance *instance);

EVENT_CALLBACK(graphene_relays_accept);
void graphene_relays_free(struct graphene_front_end *front_end);
EVENT_CALLBACK(graphene_flows_receive);
void graphene_flows_free(struct graphene_front_end *front_end);
