/* One attempt at a refresh, as its coordinator sees it. It lives in memory only, and there is no abort message. */
#pragma once

#include "internal.h"

/* A member of the old roster, the new one or both. */
struct peer {
    const struct member *member;
    index_set old_bit; /* zero where it is not a member */
    index_set new_bit;
    bool awaited;
    bool polled;
    unsigned updates_sent;
    struct summary summary;
    char trouble[96];
    struct hermes_buffer value; /* its test value, once it is ready */
    uint8_t signature[SIGNATURE_SIZE];
};

struct attempt {
    uint64_t serial;
    enum request_type step; /* SYNC, PROPOSE, DEAL, PREPARE */
    uint64_t step_started;
    uint64_t deadline;
    bool poll_overdue;
    struct roster *old_roster; /* NULL if no certificate is known */
    struct roster *roster;
    struct header header;
    struct sharing_id id;
    index_set done; /* receivers that have finished this step */
    size_t count;
    struct peer peers[];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): name is a declarator */
#define FOR_EACH_PEER(name, attempt) \
    for (struct peer *name = (attempt)->peers; (name) < (attempt)->peers + (attempt)->count; (name)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- attempt.c ---- */

HERMES_MUST_USE hermes_status attempt_new(struct node *node, struct slot *slot);
void attempt_begin_step(struct node *node, struct slot *slot, enum request_type step);
struct peer *attempt_peer(struct attempt *attempt, const struct channel_key *key);
bool attempt_awaits_anybody(struct attempt *attempt);

/* Stops awaiting the peer. Only the first trouble is kept. */
void peer_in_trouble(struct peer *peer, const char *trouble);

/* Ends the attempt. The reason, with each peer's trouble after it, is what status shows. */
HERMES_PRINTF(3, 4) void attempt_fail(struct node *node, struct slot *slot, const char *format, ...);

/* ---- poll.c ---- */

void poll_advance(struct node *node, struct slot *slot);

/* ---- coordinator.c ---- */

void propose(struct node *node, struct slot *slot, index_set dealers, index_set receivers);
