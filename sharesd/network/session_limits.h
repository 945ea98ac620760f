/* Inbound sessions, and how much room each may take.
 *
 * The handshake admits any key, since a new node has to hear from admins and members that it does not know yet. Until
 * some signed object names it, a peer is a guest: guests are few and short-lived. */
#pragma once

#include <hermes/graphene_server.h>

#include "keyring.h"
#include "mailbox.h"

enum {
    GUESTS_MAX = 64,
    GUEST_LIFETIME_MS = 30 * 1000,
    CLUSTER_SESSIONS_MAX = 256,        /* of one admin or node; each sub-share on its way takes one */
    OBJECTS_FRAME_LIMIT = 1024 * 1024, /* room for the largest key's objects, which make a guest known */
    CLIENT_FRAME_LIMIT = 64 * 1024
};

struct session_limits;

/* Of max_sessions, the clients can keep three quarters from being dropped for room, and an admin or node an eighth. */
struct session_limits *session_limits_new(struct event_base *base, const struct keyring *keyring, size_t max_sessions);

/* After every session has ended. */
void session_limits_free(struct session_limits *limits);

void session_limits_enter(struct session_limits *limits, struct graphene_session *session);
void session_limits_leave(struct session_limits *limits, struct graphene_session *session);

/* Judges a session anew, at each of its requests, and returns its peer's standing. */
enum standing session_limits_judge(struct session_limits *limits, struct graphene_session *session);

/* Promotes the guests that the keyring now knows, and ends those that are too many or have stayed too long. */
void session_limits_review(struct session_limits *limits);

/* The same, and also demotes the sessions of those who were revoked or removed. Call it once a second. */
void session_limits_sweep(struct session_limits *limits);

struct channel_key session_peer(const struct graphene_session *session);
