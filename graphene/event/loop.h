/* Sockets and timers on libevent, for the adapters in this folder. */
#pragma once

#include <event2/event.h>

#include <hermes/graphene_event.h>

#include "common.h"

enum {
    READ_SIZE = 64 * 1024,
    ACCEPT_PAUSE_MS = 20,
    DATAGRAMS_PER_TURN = 64
};

/* Declares a libevent callback, which sees fd, what and context. */
#define EVENT_CALLBACK(name) \
    void name(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *context)

/* Accepts NULL. */
void graphene_event_free(struct event *event);

/* The deadline may be HERMES_NEVER. */
void graphene_timer_set(struct event *timer, uint64_t deadline_ms);

/* Adds or deletes an event that has no timeout. */
void graphene_event_want(struct event *event, bool wanted);

/* Binds a non-blocking socket, listens if it is a stream, and fills in the port. errno tells why it failed. */
HERMES_MUST_USE hermes_status graphene_socket_bind(int *out, int type, struct hermes_address *address);

/* Both return -1 with errno set, or a non-blocking socket. The connection of the first may still be under way. */
int graphene_socket_dial(int type, const struct hermes_address *to);
int graphene_socket_accept(int listening, struct hermes_address *from);
bool graphene_socket_is_exhausted(int error);
bool graphene_socket_would_block(ssize_t result);

/* Datagrams are answered from the address that they were sent to, as long as the socket is bound to just one. */
ssize_t graphene_socket_receive(int fd, uint8_t buffer[READ_SIZE], struct hermes_address *from);
void graphene_socket_send(int fd, const struct hermes_address *to, struct hermes_bytes datagram);
