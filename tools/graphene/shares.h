/* Divides something scarce among clients. A client may take one more as long as it holds fewer than are free, so one
 * alone gets half, the next half of the rest, and so on. The last eighth goes only to clients that hold none. A client
 * is an identity or, if it has none, an address. */
#pragma once

#include "common.h"

/* A member of whatever was taken. All zeros while nothing is. */
struct claim {
    TAILQ_ENTRY(claim) entry;
    struct holder *holder;
    void *item;
};

struct holder {
    uint8_t key[GRAPHENE_KID_SIZE];
    TAILQ_ENTRY(holder) entry;
    struct shares *shares;
    TAILQ_HEAD(, claim) claims; /* oldest first, and never empty */
    size_t count;
};

/* It owns no memory once all claims are released. */
struct shares {
    const char *what; /* a plural, for messages */
    size_t free, reserve;
    void *tree;
    TAILQ_HEAD(, holder) holders;
};

void shares_init(struct shares *shares, size_t capacity, const char *what);

/* As many as this process may have descriptors for, and no more than most. */
size_t shares_fit_descriptors(size_t most, size_t descriptors_each);

/* NULL if the session's client holds nothing. */
struct holder *shares_find(const struct shares *shares, const struct graphene_session *session);

/* Both are HERMES_ERR_BUSY if the session's client has its share. */
HERMES_MUST_USE hermes_status shares_check(const struct shares *shares, const struct graphene_session *session);
HERMES_MUST_USE hermes_status shares_take(struct shares *shares, const struct graphene_session *session,
                                          struct claim *claim, void *item);
void shares_release(struct claim *claim);

/* Returns the item of the first holder's oldest claim, or NULL, and sends that holder to the back. */
void *shares_next_in_turn(struct shares *shares);
