/* The inside of a controller. Each node of the roster is a member, in one of these states:
 *
 *   UNKEYED, or KEYED -> DRAINING -> DUE -> ASKED -> IN_WAVE -> [PROVING] -> CONFIRMING -> KEYED
 *                                     ^-- BACKING_OFF <-- a failure --> UNKEYED, once no retry is left */
#pragma once

#include "net/network.h"
#include "protocol/party.h"

enum member_state {
    UNKEYED,
    KEYED,
    DRAINING,    /* its open requests must end first */
    DUE,         /* waits for a place in a batch */
    ASKED,       /* has been sent R1 or K1 */
    IN_WAVE,     /* its R2 or K2 is in the inbox */
    PROVING,     /* has been sent R3 */
    CONFIRMING,  /* has been sent RECON */
    BACKING_OFF, /* before a retry */
};

struct member_secrets {
    struct ccbke_exchange exchange;
    struct ccbke_keys keys;
};

struct member {
    struct ccbke_controller *controller;
    const struct ccbke_entry *entry;
    struct ccbke_stream stream;
    enum member_state state;
    uint64_t deadline_ms;
    hermes_status failure; /* the latest, and its message */
    char *cause;

    /* The attempt that is under way. */
    unsigned retries;
    bool rekeying;
    struct batch *batch;
    TAILQ_ENTRY(member) in_line; /* among those that are due, or in a wave */
    struct hermes_buffer inbox, k1;

    /* The association, once there is a peer. */
    struct ccbke_peer peer;
    struct member_secrets *secrets;
    uint8_t aid[CCBKE_ID_SIZE];
    uint64_t seq, expires_ms;

    /* The session. */
    struct graphene_channel *channel;
    bool link_is_up, confirmation_ended, needs_pump;
    TAILQ_ENTRY(member) to_pump;
    LIST_HEAD(, call) calls;
};

TAILQ_HEAD(member_list, member);

/* Members that share one Diffie-Hellman key. It ends, and the key is wiped, when the last has answered or failed. */
struct batch {
    struct graphene_dh_key *x;
    uint8_t id[CCBKE_ID_SIZE];
    struct hermes_buffer r1; /* empty when rekeying */
    size_t asked;            /* members that have yet to answer */

    struct member_list wave;
    size_t wave_size;
    uint64_t wave_deadline_ms;
    bool is_watched;
    TAILQ_ENTRY(batch) watched;
};

struct ccbke_controller {
    struct ccbke_controller_options options;
    struct ccbke_party party;
    struct ccbke_stats stats;
    bool *in_parent; /* false in a forked child */
    bool is_waiting;

    struct ccbke_network *network;
    struct ccbke_network **tunnels; /* one for each relay */
    struct member *members;
    size_t count, tunnel_count;

    size_t keying;    /* members that are neither UNKEYED nor KEYED */
    size_t in_flight; /* those from ASKED to CONFIRMING */
    size_t open_calls;
    uint64_t next_deadline_ms; /* no member's is earlier */
    struct member_list due, to_pump;
    TAILQ_HEAD(, batch) watched; /* those that have a wave, or nobody left to answer */
};

/* ccbke_controller_new on any network. It takes the network, even if this fails. */
HERMES_MUST_USE hermes_status ccbke_controller_on(struct ccbke_controller **out, struct ccbke_network *network,
                                                  const struct ccbke_controller_options *options);

/* ---- member.c: states, deadlines and retries. ---- */

void ccbke_member_init(struct member *member, struct ccbke_controller *controller, const struct ccbke_entry *entry,
                       struct ccbke_network *network);
void ccbke_member_free(struct member *member);

/* Starts keying, unless that is under way. */
void ccbke_member_start(struct member *member, bool rekeying);

/* A state in which the node must answer gets its deadline. */
void ccbke_member_enter(struct member *member, enum member_state state);
void ccbke_member_set_deadline(struct member *member, uint64_t deadline_ms);
void ccbke_member_deadline_passed(struct member *member);

/* Keeps the thread's message. */
void ccbke_member_note(struct member *member, hermes_status status);

/* These end the attempt. */
void ccbke_member_fail(struct member *member, hermes_status status);
void ccbke_member_succeed(struct member *member);

/* ---- batch.c: the shared key, and waves of answers. ---- */

void ccbke_batches_start(struct ccbke_controller *controller);

/* Answers the waves that are ready, and frees the batches that have ended. */
void ccbke_batches_step(struct ccbke_controller *controller);

/* When one of those two will have work. */
uint64_t ccbke_batches_deadline(const struct ccbke_controller *controller);
void ccbke_batch_join_wave(struct member *member);
void ccbke_batch_leave(struct member *member);

/* ---- exchange.c and rekey.c: the rounds. ---- */

/* A member of a wave, whose answer has a valid Diffie-Hellman value. */
struct agreed {
    struct member *member;
    struct hermes_bytes shared;
};

HERMES_MUST_USE hermes_status ccbke_exchange_ask(struct member *member);
HERMES_MUST_USE hermes_status ccbke_exchange_take_r2(struct member *member, const struct graphene_frame *r2);
void ccbke_exchange_answer_wave(struct ccbke_controller *controller, const struct batch *batch,
                                const struct agreed *wave, size_t count);
HERMES_MUST_USE hermes_status ccbke_exchange_take_r4(struct member *member, const struct graphene_frame *r4);

HERMES_MUST_USE hermes_status ccbke_rekey_ask(struct member *member);
HERMES_MUST_USE hermes_status ccbke_rekey_take_k2(struct member *member, const struct graphene_frame *k2);
HERMES_MUST_USE hermes_status ccbke_rekey_finish(struct member *member, struct hermes_bytes shared);

/* ---- session.c: the Graphene session that an exchange ends in. ---- */

/* Derives the keys, and sends RECON. */
HERMES_MUST_USE hermes_status ccbke_session_start(struct member *member, struct graphene_import *session);

/* Leaves the stream open. Open requests end without their callbacks. */
void ccbke_session_end(struct member *member);

HERMES_MUST_USE hermes_status ccbke_session_send(struct member *member, const struct graphene_request *request);
void ccbke_session_receive(struct member *member, struct hermes_bytes bytes);
void ccbke_session_link_lost(struct member *member);

/* Has the session's timers run and its output sent, by the next ccbke_sessions_pump. */
void ccbke_session_wake(struct member *member);
void ccbke_sessions_pump(struct ccbke_controller *controller);
