/* Making pairings. The member with the lower index offers, and the other can only ask it to, so no two offers cross.
 *
 * A function that returns a result gives JOINT_DONE, or why the runs that wait for this pairing are to give up. */
#pragma once

#include "joint/post.h"
#include "joint/steps.h"

struct bonds {
    struct post *post;
    struct steps steps;
    TAILQ_HEAD(, bond) timed;
};

void bonds_init(struct bonds *bonds, struct post *post);

/* Sees to it that there will be a pairing, unless there is one. */
void bond_want(struct bonds *bonds, struct bond *bond);

/* The same, for a run that waits for it. */
void bond_await(struct bonds *bonds, struct bond *bond);

/* Ends the sharing's attempts if it may no longer pair up. Call it before releasing such a sharing. */
void bonds_stop_needless(struct bonds *bonds, struct held_sharing *sharing);

/* Ends the attempt that is under way, and drops the pairing. */
void bond_wipe(struct bonds *bonds, struct bond *bond);

void bond_handle(struct bonds *bonds, struct bond *bond, const struct peer_request *request, void *inbound);
enum joint_result bond_hear(struct bonds *bonds, struct bond *bond, const struct joint_call *call,
                            const struct peer_reply *reply);

/* A round was answered with a mismatch. Drops the pairing if the peer has another, or none. */
void bond_compare(struct bond *bond, const struct joint_call *call, struct hermes_bytes peers_id);

/* Pairings for which runs wait go first, the oldest first, and each sharing gets k - 1 before any gets more.
 * NULL if there is no step. */
struct joint_step *bonds_next_step(struct bonds *bonds);

/* The bond whose attempt the step is part of, or NULL if that has ended. */
struct bond *bond_of_step(const struct joint_step *step);
enum joint_result bond_finish_step(struct bonds *bonds, struct bond *bond, struct joint_step *step);

void bonds_tick(struct bonds *bonds);
