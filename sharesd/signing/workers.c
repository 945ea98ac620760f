#include "signing/workers.h"

#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>
#include <keytype/rsa.h>

#include "config.h"
#include "process.h"
#include "report/counters.h"
#include "report/log.h"

/* Fewer jobs than this gain nothing from a vector kernel's lanes, and finish sooner on idle workers. */
enum {
    WORTH_A_BATCH = 4
};

struct workers {
    struct mailbox *mailbox;
    struct event *wake;
    unsigned count;
    pthread_t threads[WORKERS_MAX];

    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct queue queue;
    struct letters chores;
    unsigned idle;
    bool stopping;
};

DEFINE_AUTO(struct workers, workers_stop)

static void compute(const struct batch *batch, struct letters *ended)
{
    uint8_t results[BATCH_LIMIT][KEY_MAX_SIZE];
    uint8_t *partials[BATCH_LIMIT];
    const uint8_t *inputs[BATCH_LIMIT];

    for (size_t i = 0; i < batch->count; i++) {
        inputs[i] = batch->jobs[i]->value;
        partials[i] = results[i];
    }
    bool done = share_apply(batch->jobs[0]->share, partials, inputs, batch->count) == HERMES_OK;
    if (!done)
        log_warning("cannot apply a share: %s", hermes_error_message());
    hermes_secret_wipe_stack();
    observe(&counters.batch_sizes, batch->count);

    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (done)
            memcpy(job->value, results[i], job->size);
        job->outcome = done ? JOB_DONE : JOB_FAILED;
        STAILQ_INSERT_TAIL(ended, &job->letter, link);
    }
}

/* Starts and ends with the mutex held. */
static void work_once(struct workers *workers)
{
    struct letters ended = STAILQ_HEAD_INITIALIZER(ended);
    size_t limit = workers->idle > 0 && workers->queue.count < WORTH_A_BATCH ? 1 : BATCH_LIMIT;
    uint64_t start = hermes_now_us();
    struct batch batch = queue_take(&workers->queue, limit, start, &ended);

    if (workers->queue.count > 0)
        pthread_cond_signal(&workers->has_work);
    if (batch.count > 0) {
        pthread_mutex_unlock(&workers->mutex);
        compute(&batch, &ended);
        pthread_mutex_lock(&workers->mutex);
        queue_learn(&workers->queue, &batch, hermes_now_us() - start);
    }
    pthread_mutex_unlock(&workers->mutex);
    mailbox_post_all(workers->mailbox, &ended);
    pthread_mutex_lock(&workers->mutex);
}

/* Likewise. */
static void do_chore(struct workers *workers)
{
    struct chore *chore = (struct chore *)STAILQ_FIRST(&workers->chores);

    STAILQ_REMOVE_HEAD(&workers->chores, link);
    if (workers->queue.count > 0)
        pthread_cond_signal(&workers->has_work);
    pthread_mutex_unlock(&workers->mutex);
    chore->compute(chore);
    mailbox_post(workers->mailbox, &chore->letter);
    pthread_mutex_lock(&workers->mutex);
}

static void *run(void *context)
{
    struct workers *workers = context;

    pthread_mutex_lock(&workers->mutex);
    while (!workers->stopping) {
        if (workers->queue.count > 0)
            work_once(workers);
        if (!STAILQ_EMPTY(&workers->chores)) {
            do_chore(workers);
        } else if (workers->queue.count == 0 && !workers->stopping) {
            workers->idle++;
            condition_wait_until(&workers->has_work, &workers->mutex, HERMES_NEVER);
            workers->idle--;
        }
    }
    pthread_mutex_unlock(&workers->mutex);
    return NULL;
}

/* Waking a worker, and being woken by it, would add a good part to a brief job. So an idle node does that one here. */
static void on_wake(__attribute__((unused)) evutil_socket_t fd, __attribute__((unused)) short what, void *context)
{
    struct workers *workers = context;

    pthread_mutex_lock(&workers->mutex);
    bool here = workers->idle == workers->count && queue_holds_one_brief_job(&workers->queue);
    if (here)
        work_once(workers);
    pthread_mutex_unlock(&workers->mutex);
    if (!here)
        pthread_cond_signal(&workers->has_work);
}

hermes_status workers_start(struct workers **out, unsigned count, struct event_base *base, struct mailbox *mailbox)
{
    AUTO(workers_stop) struct workers *workers = NEW(struct workers);

    workers->mailbox = mailbox;
    workers->wake = or_exit(event_new(base, -1, 0, on_wake, workers));
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->has_work, NULL);
    queue_init(&workers->queue, count);
    STAILQ_INIT(&workers->chores);
    for (; workers->count < count; workers->count++)
        TRY(thread_start(&workers->threads[workers->count], "worker", run, workers));
    *out = TAKE(workers);
    return HERMES_OK;
}

void workers_stop(struct workers *workers)
{
    struct letters ended = STAILQ_HEAD_INITIALIZER(ended);

    if (!workers)
        return;
    pthread_mutex_lock(&workers->mutex);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->mutex);
    for (unsigned i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    queue_take(&workers->queue, BATCH_LIMIT, HERMES_NEVER, &ended);
    STAILQ_CONCAT(&ended, &workers->chores);
    mailbox_post_all(workers->mailbox, &ended);
    event_free(workers->wake);
    free(workers);
}

unsigned workers_count(const struct workers *workers)
{
    return workers->count;
}

bool workers_are_idle(struct workers *workers)
{
    pthread_mutex_lock(&workers->mutex);
    bool idle = workers->idle == workers->count && workers->queue.count == 0 && STAILQ_EMPTY(&workers->chores);
    pthread_mutex_unlock(&workers->mutex);
    return idle;
}

void workers_submit_chore(struct workers *workers, struct chore *chore)
{
    pthread_mutex_lock(&workers->mutex);
    STAILQ_INSERT_TAIL(&workers->chores, &chore->letter, link);
    pthread_mutex_unlock(&workers->mutex);
    pthread_cond_signal(&workers->has_work);
}

void workers_submit(struct workers *workers, struct job *job)
{
    struct letters ended = STAILQ_HEAD_INITIALIZER(ended);

    pthread_mutex_lock(&workers->mutex);
    queue_add(&workers->queue, job, hermes_now_us(), &ended);
    pthread_mutex_unlock(&workers->mutex);
    if (!STAILQ_EMPTY(&ended))
        mailbox_post_all(workers->mailbox, &ended);

    /* A worker is woken once the loop has read the requests that are there already. It waits for no others. */
    event_active(workers->wake, 0, 0);
}
