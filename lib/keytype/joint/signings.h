/* A signing is all that a node knows of one run, from the first word of it until a while after its end. */
#pragma once

#include "joint/bonds.h"
#include "joint/lanes.h"

TAILQ_HEAD(signing_list, signing);

struct signings {
    struct post *post;
    struct bonds *bonds;
    void *by_name;             /* a search tree */
    struct signing_list early; /* only peers have spoken of these. Each list has the oldest first */
    struct signing_list live;
    struct signing_list ended;
    unsigned ended_count;
    struct run_lanes lanes;
    struct steps steps; /* of rounds 2 and 3 */
};

void signings_init(struct signings *signings, struct post *post, struct bonds *bonds);

/* Ends and forgets them all. */
void signings_clear(struct signings *signings);

/* The sharing is NULL if the node does not hold it. */
void signings_begin(struct signings *signings, const struct joint_request *request, struct held_sharing *sharing,
                    void *order);
void signings_decline(struct signings *signings, const struct run_name *name);
index_set signings_awaited(const struct signings *signings, const struct run_name *name);

/* A member's round 1, and its reply to this node's. */
void signings_handle(struct signings *signings, const struct bond *from, const struct peer_request *request,
                     void *inbound);
void signings_hear(struct signings *signings, const struct joint_call *call, const struct peer_reply *reply);

/* Somebody sent round 1 with a sharing that this node lacks. If that is a signer, the run cannot succeed.
 * No tag can be checked, but only those who could end the run anyway know its random name. */
void signings_note_other_sharing(struct signings *signings, const struct run_name *name, const struct joint_name *from);

/* Each gives NULL if there is none. */
struct joint_step *signings_next_later_round(struct signings *signings);
struct joint_step *signings_next_first_round(struct signings *signings);
void signings_finish_step(struct signings *signings, struct joint_step *step);

/* These end the runs that wait for a pairing which failed, and the runs with a peer that deviated. */
void signings_lose_bond(struct signings *signings, const struct bond *bond, enum joint_result result);
void signings_lose_peer(struct signings *signings, const struct peer *peer);

/* The sharing has been withdrawn. */
void signings_lose_sharing(struct signings *signings, const struct held_sharing *sharing);

void signings_tick(struct signings *signings);
