/* One piece of arithmetic, with all that it reads and writes, so that any thread can compute it. */
#pragma once

#include <keytype/run.h>

#include "joint/sharings.h"

enum step_kind {
    STEP_OFFER,
    STEP_ANSWER,
    STEP_CONFIRM,
    STEP_ACCEPT,
    STEP_ROUND1,
    STEP_ROUND2,
    STEP_ROUND3,
};

struct joint_step {
    TAILQ_ENTRY(joint_step) link;
    enum step_kind kind;
    struct held_sharing *sharing;
    index_set peers;
    uint64_t serial; /* of the run, or of the attempt at a pairing */
    struct run_name name;

    struct hermes_buffer fresh;
    struct pairing_draft *draft;
    struct run *run;
    uint8_t pairing_ids[RUN_SLOTS][PAIRING_ID_SIZE]; /* those of the run, in round 1 */
    struct hermes_buffer in[RUN_SLOTS];

    struct hermes_buffer out[RUN_SLOTS]; /* each begins with the head of its message */
    struct pairing *pairing;
    uint8_t partial[RUN_PARTIAL_SIZE];
    bool done;
    struct run_failure failure;
};

TAILQ_HEAD(steps, joint_step);

/* NULL if memory is short. */
struct joint_step *joint_step_new(enum step_kind kind, struct held_sharing *sharing, index_set peers, uint64_t serial);
void joint_step_free(struct joint_step *step);
DEFINE_AUTO(struct joint_step, joint_step_free)

static inline bool step_is_of_run(const struct joint_step *step)
{
    return step->kind >= STEP_ROUND1;
}

struct signer held_sharing_signer(const struct held_sharing *sharing);
