/* What the nodes have said to one request: which sharing to ask each for next, whether the partials give a result, who
 * misbehaved, and what to tell the user. Nodes are positions in the view. */
#pragma once

#include <cluster/messages.h>

#include <client/all_nodes.h>

#include "engine/view.h"

enum outcome {
    OUTCOME_NONE,
    OUTCOME_UNREACHED, /* at every address that was tried */
    OUTCOME_REFUSED,
    OUTCOME_WRONG,
    OUTCOME_NO_SHARE,
    OUTCOME_PARTIAL,
    OUTCOME_HOLDER, /* of a key that signs jointly: it has a share, and `problem` may tell of a run */
};

/* The last that was heard of a node. */
struct answer {
    enum outcome outcome;
    bool settled; /* it is not to be asked again in this round, except for a newer sharing */
    hermes_status status;
    char problem[PROBLEM_SIZE];
    uint64_t roster_version;
    struct sharing_id floor;
    struct sharing_id sharing;
    node_set floors_tried; /* the nodes whose floors it has been asked for */
    unsigned redirections; /* how often a floor has been named to it in this round */
    bool own_floor_tried;
};

struct answers {
    const struct view *view;
    struct combiner *combiner; /* NULL for a key that signs jointly */
    node_set suspect;
    unsigned partials;
    bool worth_combining;
    hermes_status combined; /* what combiner_solve last said */
    node_set used, blamed;  /* once there is a result */
    bool had_wrong_result;  /* of a joint run */
    struct answer of[];
};

/* Helpful nodes are forgiven what they did before. */
struct conduct {
    node_set helpful;
    node_set unhelpful;
    node_set wrong;
};

/* The view must outlive them. */
HERMES_MUST_USE hermes_status answers_new(struct answers **out, const struct view *view);

/* Comes before answers_take. Subsets without the suspects are tried first. */
HERMES_MUST_USE hermes_status answers_expect_partials(struct answers *answers, const uint8_t *x, node_set suspect);
void answers_free(struct answers *answers); /* accepts NULL */

/* Changes nothing for a node that has answered at another address. */
void answers_unreached(struct answers *answers, unsigned node, hermes_status status, const char *problem);

/* `status` is that of the request. */
void answers_take(struct answers *answers, unsigned node, hermes_status status, struct hermes_bytes reply);

/* The same for any joint request. Returns whether the node has a share; *parsed then points into the reply. */
bool answers_take_joint(struct answers *answers, unsigned node, hermes_status status, struct hermes_bytes reply,
                        struct operate_reply *parsed);
void answers_note_setback(struct answers *answers, unsigned node, enum setback setback, node_set peers);
void answers_note_wrong_result(struct answers *answers, node_set signers);
void answers_forget_no_share(struct answers *answers, unsigned node);

/* The arithmetic, until a time of hermes_now_ms. Writes y if `combined` becomes HERMES_OK. */
HERMES_MUST_USE hermes_status answers_combine(struct answers *answers, uint8_t *y, uint64_t until_ms);

/* How many more nodes should be asked. */
unsigned answers_missing(const struct answers *answers);

/* Whether a node that has answered might give a partial of another sharing. */
bool answers_have_more_from(const struct answers *answers, unsigned node);

/* The sharing to name in the request that is about to go to a node; all zero for its own. */
struct sharing_id answers_choose_sharing(struct answers *answers, unsigned node);

/* Enough nodes answer, but not from one sharing: a switch is under way, or some are catching up. */
bool answers_may_settle(const struct answers *answers);

/* Lets a node be asked afresh. False if it has not said which sharing it has. */
bool answers_reopen(struct answers *answers, unsigned node);

bool answers_hint_at_newer_roster(const struct answers *answers, unsigned node);

struct conduct answers_conduct(const struct answers *answers);

/* Why there is no result. */
HERMES_MUST_USE hermes_status answers_explain(const struct answers *answers, bool timed_out);
