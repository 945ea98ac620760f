/* Drives the engine of keytype/joint.h: it gives it the keyring's shares, links to peers, workers and a timer.
 * It runs on the event loop. */
#pragma once

#include <hermes/graphene_server.h>
#include <keytype/joint.h>

#include "keyring.h"
#include "signing/workers.h"

struct cosigner;

/* What these point to must outlive it, but for the workers and the mailbox, which go before cosigner_free. */
struct cosigner_options {
    struct event_base *base;
    struct graphene_identity *identity;
    struct mailbox *mailbox;
    struct workers *workers;
    const struct keyring *keyring;
    void (*finish)(void *order, const struct joint_outcome *outcome);
    void (*barred)(void *context, const struct key_id *key_id, const struct channel_key *peer);
    void *context;
};

HERMES_MUST_USE hermes_status cosigner_new(struct cosigner **out, const struct cosigner_options *options);

/* Fails the calls to peers, now and from now on. Call it while the mailbox is still there. */
void cosigner_stop(struct cosigner *cosigner);

/* Ends the runs that are open. */
void cosigner_free(struct cosigner *cosigner);

/* Call it whenever the key's state has changed. */
void cosigner_follow(struct cosigner *cosigner, const struct key_state *state);

/* As joint_begin, joint_decline and joint_awaited. */
void cosigner_begin(struct cosigner *cosigner, const struct joint_request *request, void *order);
void cosigner_decline(struct cosigner *cosigner, const struct run_name *name);
index_set cosigner_awaited(const struct cosigner *cosigner, const struct run_name *name);

/* A request of type REQUEST_JOINT. Ends the call, now or later. */
void cosigner_handle(struct cosigner *cosigner, struct graphene_call *call, const struct channel_key *peer,
                     struct hermes_bytes request);

/* Call it once a second. */
void cosigner_sweep(struct cosigner *cosigner);

/* For a key id, a sharing's hash or a channel key. */
struct joint_name joint_name_of(const uint8_t bytes[JOINT_NAME_SIZE]);
