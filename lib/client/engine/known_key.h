/* What a process has learnt through one key file. It outlives the key objects, which Postfix makes for every handshake.
 */
#pragma once

#include <hermes/list.h>

#include "engine/answers.h"
#include "engine/health.h"
#include "engine/key.h"
#include "engine/signers.h"

enum {
    WINDOW_MIN = 8,
    WINDOW_FIRST = 32,
    WINDOW_MAX = 128, /* half of what a link carries, since some nodes are asked twice */
};

struct known_key {
    struct known_key *next;
    struct client_key *key;
    struct view *view;
    bool used_before;
    uint64_t shunned_until_us[COMBINER_NODES];
    node_set suspect;          /* they have been suspected of a wrong partial */
    uint8_t *rejection_secret; /* NULL until it is needed */

    /* For a key whose nodes sign jointly. */
    struct disputes disputes;
    struct health runs;                          /* as if they were one route */
    uint64_t quickest_run_us, quickest_until_us; /* of those lately */
    uint64_t signing_roster;                     /* the version of the last run's */

    unsigned window; /* how many calls may be with the nodes at once */
    unsigned admitted;
    unsigned calls;           /* those, and the ones that have given up their place */
    uint64_t took_us;         /* the last attempt that had a result */
    TAILQ_HEAD(, call) queue; /* the calls that wait for their turn */
};

/* Finds or makes the entry, and moves it to the front of the list. It may forget another that has no calls. */
HERMES_MUST_USE hermes_status known_key_get(struct known_key **out, struct known_key **list, struct client_key *key);
void known_keys_free(struct known_key *list);

/* Takes from a node's reply to a query whatever is signed and newer. HERMES_ERR_STALE if that is nothing. */
HERMES_MUST_USE hermes_status known_key_learn_members(struct known_key *known, struct hermes_bytes reply);

/* The nodes that lately refused this key, had no current share of it, or were wrong. */
node_set known_key_shunned(const struct known_key *known, uint64_t now_us);
void known_key_judge(struct known_key *known, struct conduct conduct, uint64_t now_us);

/* After an operation whose requests queued this long at the nodes: narrows the window if that is over the limit, and
 * widens it if calls wait here while the nodes have room. */
void known_key_pace(struct known_key *known, uint64_t queued_us, uint64_t limit_us, bool waited_here);
