/* Operations that wait for a worker. Clients take turns, so one that floods the node delays and loses only its own
 * requests. It has no lock and no clock. */
#pragma once

#include <cluster/identity.h>
#include <keytype/share.h>

#include "mailbox.h"

enum {
    QUEUE_LIMIT = 1024,
    BRIEF_US = 1000,
    BATCH_LIMIT = 8 /* the widest kernel's lanes; a larger batch costs the same for each and answers later */
};

enum job_outcome {
    JOB_DONE,
    JOB_FAILED,
    JOB_SHED,    /* there was no room, or no chance of an answer in time */
    JOB_EXPIRED, /* its deadline passed in the queue */
};

struct job {
    struct letter letter; /* posted once it has an outcome */
    struct channel_key client;
    uint64_t deadline_us;
    struct share *share;
    size_t size;    /* of the modulus */
    uint8_t *value; /* the input, and then the partial */
    enum job_outcome outcome;

    TAILQ_ENTRY(job) link;
    uint64_t turn;
};

struct queue {
    TAILQ_HEAD(jobs, job) jobs; /* by rising turn */
    size_t count;
    uint64_t turn;
    unsigned workers;
    double us_per_work; /* a moving average; 0 until the first batch */
};

struct batch {
    size_t count;
    struct job *jobs[BATCH_LIMIT]; /* all for one share */
};

void queue_init(struct queue *queue, unsigned workers);

/* Jobs that are given up, which may be this one or a later one of a greedier client, are added to ended. */
void queue_add(struct queue *queue, struct job *job, uint64_t now_us, struct letters *ended);

/* Takes the next job and what else waits for its share, up to limit in all. Expired jobs are added to ended. */
struct batch queue_take(struct queue *queue, size_t limit, uint64_t now_us, struct letters *ended);

/* Whether one job waits, which should take under BRIEF_US. Never so before the queue has learnt anything. */
bool queue_holds_one_brief_job(const struct queue *queue);

/* Tells the queue how long a batch took, from which it foresees waiting times. */
void queue_learn(struct queue *queue, const struct batch *batch, uint64_t took_us);
