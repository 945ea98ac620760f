/* One attempt at a refresh, as its coordinator sees it. It lives in memory only, and there is no abort message. */
#pragma once

#include "internal.h"

/* A member of the old roster, the new one or both. */
struct peer {
    const struct member *member;
    index_set old_bit; /* zero where it is not a member */
    index_set new_bit;
    party_set party;
    bool awaited;
    bool polled;
    unsigned updates_sent;
    struct summary summary;
    char trouble[96];
    struct hermes_buffer dealing;
    struct readiness readiness;
    bool readiness_unjudged;
    struct ack ack;
    struct hermes_buffer proof; /* that of the ack */
};

struct attempt {
    uint64_t serial;
    enum request_type step; /* SYNC, PROPOSE, DEAL, PREPARE */
    uint64_t step_started;
    uint64_t deadline;
    bool is_retry;
    bool awaits_the_silent;
    bool poll_overdue;
    struct roster *old_roster; /* NULL if no certificate is known */
    struct roster *roster;
    index_set dealers_awaited;
    index_set done; /* receivers that have finished this step */

    /* What the steps have brought, in their order. */
    party_set excluded;
    struct scheme *scheme;
    struct header header;
    struct digest digest;
    struct offers offers;
    struct seats seats;
    struct dealing dealings[INDEX_MAX + 1];
    struct hermes_buffer commitments;
    struct sharing_id id;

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
void peer_in_trouble_with(struct peer *peer, const char *trouble, const struct member *other);

/* Ends the attempt. The reason, with each peer's trouble after it, is what status shows. */
HERMES_PRINTF(3, 4) void attempt_fail(struct node *node, struct slot *slot, const char *format, ...);

/* ---- poll.c ---- */

void poll_advance(struct node *node, struct slot *slot);

/* ---- coordinator.c ---- */

HERMES_MUST_USE hermes_status propose(struct node *node, struct slot *slot, party_set dealers, index_set receivers);
void coordinator_on_answer(struct node *node, struct slot *slot, struct peer *peer, hermes_status status,
                           struct hermes_reader *fields);
void coordinator_on_deadline(struct node *node, struct slot *slot);
