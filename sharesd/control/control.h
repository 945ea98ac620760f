/* The one thread that calls the node. It blocks on the disk, so that the event loop and signing never do.
 * All but the last three functions belong on the event loop. */
#pragma once

#include <hermes/graphene_server.h>

#include "keyring.h"
#include "network/dialer.h"
#include "report/snapshot.h"
#include "storage/state.h"

struct control;

/* What these point to must outlive the control thread's last letter. */
struct control_options {
    struct store *store;
    const struct self *self;
    struct mailbox *mailbox;
    struct dialer *dialer;
    uint32_t timeout_ms;
    bool verbose;
    struct keyring *keyring;                                         /* takes what the node publishes */
    void (*published)(void *context, const struct key_state *state); /* after each change to it; NULL for the admins */
    void *context;
};

HERMES_MUST_USE hermes_status control_new(struct control **out, const struct control_options *options);

/* Loads the node from the store, before the thread starts. It is published through the mailbox. */
HERMES_MUST_USE hermes_status control_load(struct control *control);
HERMES_MUST_USE hermes_status control_start(struct control *control);

/* Ends the thread after its current step, and refuses the requests that still wait. */
void control_stop(struct control *control);

/* After control_stop, and once the mailbox and the dialer are gone. */
void control_free(struct control *control);

/* Ends the call, now or later. What the request changes is published before its reply is sent. */
void control_handle(struct control *control, struct graphene_call *call, const struct channel_key *peer,
                    enum standing standing, enum request_type type, struct hermes_bytes request);

/* As node_suspect. */
void control_suspect(struct control *control, const struct key_id *key_id, const struct channel_key *peer);

size_t control_in_flight(const struct control *control);

/* NULL if the thread has not got round to it by the deadline. */
struct snapshot *control_snapshot(struct control *control, uint64_t deadline_ms);

/* How long its current step has taken so far. */
uint64_t control_busy_ms(const struct control *control);

/* Whether it has lately kept a peer waiting for longer than a step of a refresh may take. */
bool control_is_behind(const struct control *control);
