/* Both ends without sockets, for other event loops, other transports and simulations: bytes in, bytes out, and a clock.
 */
#pragma once

#include <hermes/graphene_client.h>
#include <hermes/graphene_server.h>

HERMES_BEGIN_API

/* ---- The client's engine. It behaves as graphene_client.h says, but leaves the addresses in its options alone. ----
 *
 * After each call: if it does not want the link that it has, close that and report it down; if it wants one and has
 * none, make one and report it up; then send its output. Callbacks run only from _receive and _tick. */
struct graphene_channel;

HERMES_MUST_USE hermes_status graphene_channel_new(struct graphene_channel **out,
                                                   const struct graphene_client_options *options);
void graphene_channel_free(struct graphene_channel *channel);

HERMES_MUST_USE hermes_status graphene_channel_send(struct graphene_channel *channel,
                                                    const struct graphene_request *request, uint64_t *ticket);
void graphene_channel_cancel(struct graphene_channel *channel, uint64_t ticket);
void graphene_channel_reset(struct graphene_channel *channel);

bool graphene_channel_wants_link(struct graphene_channel *channel);
void graphene_channel_link_up(struct graphene_channel *channel);

/* The link has closed, or could not be made. The cause goes into the messages of requests that fail for it. */
void graphene_channel_link_down(struct graphene_channel *channel, const char *cause);

/* Any piece of a stream, or one datagram. */
void graphene_channel_receive(struct graphene_channel *channel, struct hermes_bytes input);

/* What is waiting to be sent, or with UDP the next datagram. Valid until the next call. */
struct hermes_bytes graphene_channel_output(struct graphene_channel *channel);
void graphene_channel_sent(struct graphene_channel *channel, size_t size);

uint64_t graphene_channel_deadline(struct graphene_channel *channel);
void graphene_channel_tick(struct graphene_channel *channel);

/* ---- The server's end of one stream. ---- */
struct graphene_link;

/* wake says that the link has new output, has closed or wants input again. It may come from any call into the server,
 * and must not call back into it: note it, and act afterwards. It may be NULL. */
HERMES_MUST_USE hermes_status graphene_link_new(struct graphene_link **out, struct graphene_server *server,
                                                const struct hermes_address *from, void (*wake)(void *context),
                                                void *context);

/* When the stream has gone, or the link has closed, and before the server is freed. Not for use inside one of the
 * server's callbacks. */
void graphene_link_free(struct graphene_link *link);

/* Stop reading while this is false, or memory is not bounded. */
bool graphene_link_wants_input(const struct graphene_link *link);
void graphene_link_receive(struct graphene_link *link, struct hermes_bytes input);

/* Reporting bytes as sent may run handlers that were waiting for room. */
struct hermes_bytes graphene_link_output(const struct graphene_link *link);
void graphene_link_sent(struct graphene_link *link, size_t size);

/* True once nothing more will be read or sent. */
bool graphene_link_is_closed(const struct graphene_link *link);

/* ---- The server's datagrams and timers. ---- */

/* One socket. send must not call back into the server. */
struct graphene_port {
    void (*send)(void *context, const struct hermes_address *to, struct hermes_bytes datagram);
    void *context;
};

/* The server keeps the pointer to the port until it is told to forget it. */
void graphene_server_receive_datagram(struct graphene_server *server, const struct graphene_port *port,
                                      const struct hermes_address *from, struct hermes_bytes datagram);
void graphene_server_forget_port(struct graphene_server *server, const struct graphene_port *port);

/* Only a few handshakes are computed between two ticks, so that a loop gets back to its established links. While more
 * are waiting the deadline is in the past. */
uint64_t graphene_server_deadline(const struct graphene_server *server);
void graphene_server_tick(struct graphene_server *server);

/* Closes the least valuable stream, when descriptors have run out. False if every one is worth keeping. */
bool graphene_server_shed(struct graphene_server *server);

HERMES_END_API
