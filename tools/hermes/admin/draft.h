/* The next roster of a key, while it is put together. */
#pragma once

#include "admin/cluster.h"

/* What the command line asks for. Zero or NULL keeps what the key has, or takes the default. */
struct shape {
    unsigned threshold;
    unsigned quorum;
    uint32_t refresh_ms;
    const char *nodes;
};

enum {
    OPTION_THRESHOLD = OPTION_OWN,
    OPTION_NODES,
    OPTION_REFRESH,
    OPTION_QUORUM,
    OPTION_AFTER_SHAPE,
};

// clang-format off
#define SHAPE_OPTIONS                                                                                      \
    {"threshold", OPTION_THRESHOLD, "K", 0, "how many nodes it takes to use the key; at least 2"},         \
    {"nodes", OPTION_NODES, "A,B,C", 0, "the nodes that hold it"},                                         \
    {"refresh", OPTION_REFRESH, "TIME", 0, "how often they renew the shares; at least 1s (at first 60s)"}, \
    {"quorum", OPTION_QUORUM, "Q", 0, "how many must store new shares before the old ones are erased "     \
                                      "(at first a majority, and K+1 if there are that many)"}
// clang-format on

error_t shape_parse_option(struct shape *shape, int key, const char *text, const struct argp_state *state);

/* roster.members is set by draft_finish, so a draft may be moved until then. */
struct draft {
    struct roster roster;
    struct member members[INDEX_MAX];
};

/* Starts as a copy. */
void draft_from(struct draft *draft, const struct roster *roster);

/* NULL if there is none. */
struct member *draft_member_named(struct draft *draft, const char *name);

void draft_remove(struct draft *draft, const struct member *member);

/* Makes the members exactly the recorded nodes in a list, or all of them if it is NULL. */
HERMES_MUST_USE hermes_status draft_choose(struct draft *draft, const struct cluster *cluster, const char *names);

/* Settles the numbers and the indices, or says why no such key can exist. `previous` may be NULL. */
HERMES_MUST_USE hermes_status draft_finish(struct draft *draft, const struct cluster *cluster,
                                           const struct shape *shape, const struct roster *previous);

/* Whether a finished draft says what a roster does. */
bool draft_matches(const struct draft *draft, const struct roster *roster);

/* "2 of n1, n2, n3", as a line of results. */
void roster_describe(struct hermes_buffer *out, const struct roster *roster);
