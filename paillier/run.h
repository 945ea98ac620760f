/* The inside of the provider's run. run.c holds the barriers, and the other run_ files the steps. */
#pragma once

#include "compare.h"
#include "message.h"

struct run_seat {
    bool due;
    bool absent;
    bool answered;
    struct hermes_buffer answer; /* its body, for the current step */
    struct join join;            /* set from KEY on */

    uint8_t rows; /* given so far */
    uint32_t row; /* whose value it is ranking */
    uint8_t mask[MASK_SIZE];
};

struct paillier_run {
    struct description description;
    struct paillier_trust trust;
    const struct paillier_threshold *threshold_key;
    enum paillier_step step;
    struct run_seat *seats; /* in secret memory, for the rows and masks */

    struct hermes_buffer joins;
    struct hermes_buffer sealed_key; /* the leader's answer */
    struct paillier_public *run_key;
    struct hermes_buffer submissions;
    struct paillier_comparer *comparer;
    uint8_t totals[MAX_CIPHERTEXT_SIZE];
    struct hermes_buffer proposal; /* what members agree to: the totals, or under a threshold key the submissions */
    struct hermes_buffer evidence; /* that they have agreed */
};

static inline const struct paillier_public *run_public_key(const struct paillier_run *run)
{
    return run->run_key ? run->run_key : paillier_threshold_public(run->threshold_key);
}

struct run_step {
    /* Appends the body of a request. */
    hermes_status (*request)(struct paillier_run *run, size_t seat, struct hermes_buffer *out);
    hermes_status (*check)(const struct paillier_run *run, size_t seat, struct hermes_bytes answer);

    /* For the steps that wait for enough answers. The others need all, or find stand-ins. */
    bool (*has_enough_answers)(const struct paillier_run *run);

    /* Uses the answers, and begins the next step. */
    hermes_status (*finish)(struct paillier_run *run);
};

extern const struct run_step paillier_step_join, paillier_step_key, paillier_step_submit, paillier_step_rank,
    paillier_step_agree, paillier_step_open;

/* Forgets the answers, and makes every seat due. */
void paillier_run_begin(struct paillier_run *run, enum paillier_step step);

/* Joins the answers of all seats, or fails with HERMES_ERR_TIMEOUT. */
HERMES_MUST_USE hermes_status paillier_run_collect(const struct paillier_run *run, struct hermes_buffer *out);

/* Fills each seat's join from run->joins. */
HERMES_MUST_USE hermes_status paillier_run_index_joins(struct paillier_run *run);

HERMES_MUST_USE hermes_status paillier_run_begin_ranking(struct paillier_run *run);
