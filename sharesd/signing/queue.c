#include "signing/queue.h"

static const double LEARNING_RATE = 0.125;

void queue_init(struct queue *queue, unsigned workers)
{
    *queue = (struct queue){.workers = workers};
    TAILQ_INIT(&queue->jobs);
}

/* An exponentiation's cost grows with the cube of the modulus. */
static double work_of(const struct job *job)
{
    double size = (double)job->size;

    return size * size * size;
}

static void unlink_job(struct queue *queue, struct job *job)
{
    TAILQ_REMOVE(&queue->jobs, job, link);
    queue->count--;
}

static void give_up(struct job *job, enum job_outcome outcome, struct letters *ended)
{
    job->outcome = outcome;
    STAILQ_INSERT_TAIL(ended, &job->letter, link);
}

/* A client has one job in each turn. */
static uint64_t next_turn(const struct queue *queue, const struct channel_key *client)
{
    for (const struct job *job = TAILQ_LAST(&queue->jobs, jobs); job; job = TAILQ_PREV(job, jobs, link))
        if (channel_key_equal(&job->client, client))
            return job->turn + 1;
    return queue->turn + 1;
}

void queue_add(struct queue *queue, struct job *job, uint64_t now_us, struct letters *ended)
{
    struct job *later = TAILQ_FIRST(&queue->jobs);
    double work_ahead = 0;

    job->turn = next_turn(queue, &job->client);
    for (; later && later->turn <= job->turn; later = TAILQ_NEXT(later, link))
        work_ahead += work_of(later);
    if (now_us + (uint64_t)(work_ahead * queue->us_per_work / queue->workers) > job->deadline_us) {
        give_up(job, JOB_SHED, ended);
        return;
    }

    if (later)
        TAILQ_INSERT_BEFORE(later, job, link);
    else
        TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    if (++queue->count > QUEUE_LIMIT) {
        struct job *last = TAILQ_LAST(&queue->jobs, jobs);
        unlink_job(queue, last);
        give_up(last, JOB_SHED, ended);
    }
}

struct batch queue_take(struct queue *queue, size_t limit, uint64_t now_us, struct letters *ended)
{
    struct batch batch = {0};
    struct job *next = NULL;

    for (struct job *job = TAILQ_FIRST(&queue->jobs); job && batch.count < limit; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->deadline_us < now_us) {
            unlink_job(queue, job);
            give_up(job, JOB_EXPIRED, ended);
        } else if (batch.count == 0 || job->share == batch.jobs[0]->share) {
            unlink_job(queue, job);
            batch.jobs[batch.count++] = job;
        }
    }
    if (batch.count > 0)
        queue->turn = batch.jobs[0]->turn;
    return batch;
}

bool queue_holds_one_brief_job(const struct queue *queue)
{
    return queue->count == 1 && queue->us_per_work > 0 &&
           work_of(TAILQ_FIRST(&queue->jobs)) * queue->us_per_work < BRIEF_US;
}

void queue_learn(struct queue *queue, const struct batch *batch, uint64_t took_us)
{
    double sample = (double)took_us / (work_of(batch->jobs[0]) * (double)batch->count);

    if (queue->us_per_work == 0)
        queue->us_per_work = sample;
    if (sample > 2 * queue->us_per_work) /* one pause of the VM must not look like overload */
        sample = 2 * queue->us_per_work;
    queue->us_per_work += LEARNING_RATE * (sample - queue->us_per_work);
}
