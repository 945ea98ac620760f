/* The sharings that a node holds, and what it has with each other member. */
#pragma once

#include <sys/queue.h>

#include <keytype/pairing.h>

#include "joint/messages.h"

/* Another node, whatever keys they share. It stays for as long as the engine does. */
struct peer {
    struct joint_name name;
    uint64_t barred_until_ms;
    unsigned early;                            /* its messages that wait for a client's request */
    unsigned calls;                            /* this node's requests that it has yet to answer */
    uint64_t begun_until_ms, offered_until_ms; /* as in a bond, for the extra offers of all bonds */
};

enum bond_stage {
    BOND_IDLE,
    BOND_PACED,    /* it wants to begin, and must wait until due_ms */
    BOND_BUSY,     /* a step or a call is under way */
    BOND_ANSWERED, /* it waits for the confirmation until due_ms */
};

/* The pairing with one member for one sharing, and the making of the next. */
struct bond {
    struct held_sharing *sharing;
    unsigned index;
    struct peer *peer;       /* NULL if the index is no other member's */
    struct tag_key *tag_key; /* NULL until it is needed */
    struct pairing *pairing;
    bool used;        /* some run has begun with it */
    uint64_t awaited; /* the serial at which a run first waited for the next pairing, or 0 */

    enum bond_stage stage;
    uint64_t attempt; /* steps and calls of another attempt are stale */
    bool asking;      /* a PEER_ASK is under way */
    void *inbound;    /* the peer's request that waits for this attempt */
    struct tag inbound_tag;
    struct pairing_draft *draft;
    struct pairing *unconfirmed; /* the peer has yet to say that it has this too */
    uint8_t ticket[TICKET_SIZE];
    uint64_t due_ms;
    TAILQ_ENTRY(bond) timed;
    uint64_t begun_until_ms, offered_until_ms; /* up to when the attempts of each side have used their rate */
    unsigned offers;                           /* made or taken */
};

struct held_sharing {
    LIST_ENTRY(held_sharing) of_key, of_node;
    unsigned references;
    unsigned runs;  /* open or waiting */
    bool withdrawn; /* only runs and steps still keep it */
    struct joint_name key, name;
    uint64_t since_ms;
    struct scheme *scheme;
    struct share *share;
    unsigned index;
    struct sharing_shape shape;
    struct hermes_buffer commitments;
    index_set others;
    struct bond bonds[]; /* by index */
};

LIST_HEAD(sharing_list, held_sharing);

/* Start from {0}. */
struct sharings {
    void *keys; /* search trees */
    void *peers;
    struct sharing_list all;
};

bool joint_name_equal(const struct joint_name *a, const struct joint_name *b);

/* The one reference is the caller's. */
HERMES_MUST_USE hermes_status sharings_add(struct held_sharing **out, struct sharings *sharings, uint64_t now,
                                           const struct joint_name *key, const struct joint_sharing *given);

/* After the last sharing has been released. */
void sharings_clear(struct sharings *sharings);

/* These find withdrawn ones too, the newest first. NULL if there is none. */
struct held_sharing *sharings_first(const struct sharings *sharings, const struct joint_name *key);
struct held_sharing *sharings_find(const struct sharings *sharings, const struct joint_name *key,
                                   const struct joint_name *name);

struct held_sharing *held_sharing_keep(struct held_sharing *sharing);
void held_sharing_release(struct held_sharing *sharing); /* accepts NULL */

/* A run may still pair up after a commit, or nodes that need longer for that than a refresh period would never sign. */
static inline bool held_sharing_may_pair(const struct held_sharing *sharing)
{
    return !sharing->withdrawn || sharing->runs > 0;
}

/* Whether it has this name and these members. */
bool held_sharing_is(const struct held_sharing *sharing, const struct joint_sharing *given);

/* NULL if that is no other member, or if sharing is NULL. */
struct bond *held_sharing_bond(struct held_sharing *sharing, const struct joint_name *peer);

/* NULL if memory is short. */
const struct tag_key *bond_tag_key(const struct bond *bond);

/* Those of the peers with which it has no pairing. */
index_set held_sharing_unpaired(const struct held_sharing *sharing, index_set peers);
