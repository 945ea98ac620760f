/* This node's part in one proposal, as a dealer, a receiver or both. It lives in memory only, and ends with any change
 * of floor or roster; so while it lasts, the slot's two rosters are the ones that its header names. */
#pragma once

#include "internal.h"

struct part {
    LIST_ENTRY(part) link;
    struct header header;
    struct digest digest;
    struct scheme *scheme;
    uint64_t serial; /* rises with each proposal of its coordinator */
    uint64_t proposed_at;
    uint64_t deadline;

    struct hermes_buffer own_dealing; /* empty until it has dealt */

    struct offer offer;
    uint8_t *box_secret; /* NULL unless it is waiting for sub-shares */
    uint64_t report_at;  /* when it stops waiting */
    index_set heard;
    struct received {
        struct hermes_buffer dealing;
        struct hermes_buffer opened;
        struct signed_subshare subshare; /* points into those two */
    } from[INDEX_MAX + 1];
    struct record record; /* once it has a share that fits */
};

/* ---- participant.c ---- */

HERMES_MUST_USE hermes_status part_find(struct part **out, const struct step *step);

/* Opens a step that only the coordinator of a proposal may send. */
HERMES_MUST_USE hermes_status coordinator_step_open(struct step *step, const struct node *node,
                                                    struct request *request);

/* ---- receiver.c ---- */

HERMES_MUST_USE hermes_status receiver_offer(struct node *node, struct slot *slot, struct part *part);

/* Tells the coordinator what has come of the sub-shares heard so far, and takes no more. */
void receiver_report(struct node *node, struct slot *slot, struct part *part);

void receiver_wipe(struct part *part);
