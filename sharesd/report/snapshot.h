/* The health of the keys that a node has a part in, and the keys that it knows to be deleted, at one moment. It holds
 * no share, so it may be kept. */
#pragma once

#include <node/node.h>

enum key_figure {
    FIGURE_THRESHOLD,
    FIGURE_MEMBERS,
    FIGURE_HOLDERS,
    FIGURE_SPARE,
    FIGURE_HELD,
    FIGURE_EPOCH,
    FIGURE_EPOCH_AGE,
    FIGURE_EPOCH_DATE,
    FIGURE_ROSTER_VERSION,
    FIGURE_PERIOD,
    FIGURE_PAUSED,
    FIGURE_COMMITS,
    FIGURE_FAILED_REFRESHES,
    FIGURE_UNERASED,
    FIGURE_PENDING,
    FIGURE_STORAGE_FAILING,
    KEY_FIGURES
};

struct key_snapshot {
    struct roster *roster;
    struct policy *policy; /* may be NULL */
    char own_name[NAME_SIZE];
    struct key_findings findings;
    double figures[KEY_FIGURES];
};

struct snapshot {
    bool storage_slow;
    size_t deletion_count;
    struct roster **deletions;
    size_t count;
    struct key_snapshot keys[];
};

/* On the node's thread. */
struct snapshot *snapshot_take(const struct node *node, const struct channel_key *self);
void snapshot_free(struct snapshot *snapshot);
