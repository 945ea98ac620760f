/* Graphene on a libevent loop: listeners, clients and the front end. Free each before its event base. */
#pragma once

#include <hermes/graphene_client.h>
#include <hermes/graphene_server.h>

HERMES_BEGIN_API

struct event_base;
struct graphene_listener;

/* Serves TCP, or UDP, with the server's flood protection. A server may have several listeners on one base. */
HERMES_MUST_USE hermes_status graphene_listen(struct graphene_listener **out, struct event_base *base,
                                              struct graphene_server *server, const struct hermes_address *address);
HERMES_MUST_USE hermes_status graphene_listen_udp(struct graphene_listener **out, struct event_base *base,
                                                  struct graphene_server *server, const struct hermes_address *address);

/* Where it is bound, with the port that was chosen if it was given as 0. */
const struct hermes_address *graphene_listener_address(const struct graphene_listener *listener);

/* Closes its connections too. Not for use inside one of the server's callbacks. */
void graphene_listener_free(struct graphene_listener *listener);

/* From now on the loop steps the client: use graphene_client_send, _cancel and _free as before. An attached client does
 * not survive fork(), because the loop does not. */
HERMES_MUST_USE hermes_status graphene_client_attach(struct graphene_client *client, struct event_base *base);

/* The front end holds no keys. It gives new sessions to its instances in turn, passing over dead ones, and returns each
 * reconnection to the instance that has the session. */
struct graphene_front_end;

struct graphene_front_end_options {
    struct hermes_address address;
    const struct hermes_address *instances; /* the server at index i has the option instance = i */
    size_t instance_count;
    bool udp;                 /* as well as TCP, on the same ports */
    uint32_t max_connections; /* default 16,384 */
};

HERMES_MUST_USE hermes_status graphene_front_end_new(struct graphene_front_end **out, struct event_base *base,
                                                     const struct graphene_front_end_options *options);
const struct hermes_address *graphene_front_end_address(const struct graphene_front_end *front_end);
void graphene_front_end_free(struct graphene_front_end *front_end);

HERMES_END_API
