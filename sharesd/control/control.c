#include "control/internal.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"

DEFINE_AUTO(struct control, control_free)

struct node_time node_time_now(void)
{
    return (struct node_time){.ms = hermes_now_ms(), .unix_time = hermes_unix_time()};
}

hermes_status control_new(struct control **out, const struct control_options *options)
{
    AUTO(control_free) struct control *control = NEW(struct control);
    struct node_io io = node_io_for(control);

    control->options = *options;
    pthread_mutex_init(&control->mutex, NULL);
    pthread_cond_init(&control->has_work, NULL);
    pthread_cond_init(&control->has_snapshot, NULL);
    lanes_init(&control->requests);
    STAILQ_INIT(&control->answers);
    TRY(node_new(&control->node, &options->self->identity, &options->self->root, options->timeout_ms, &io));
    *out = TAKE(control);
    return HERMES_OK;
}

hermes_status control_load(struct control *control)
{
    hermes_status status = state_load_node(control->node, control->options.store);

    hermes_secret_wipe_stack();
    return status;
}

/* Answers go first: they finish work that has begun, where requests start more. */
static struct letter *next_letter(struct control *control)
{
    struct letter *answer = STAILQ_FIRST(&control->answers);

    if (!answer)
        return lanes_pop(&control->requests);
    STAILQ_REMOVE_HEAD(&control->answers, link);
    return answer;
}

/* Starts and ends with the mutex held. Returns when the node is due again. */
static uint64_t step(struct control *control, struct letter *letter)
{
    bool snapshot_wanted = control->snapshot_wanted;

    pthread_mutex_unlock(&control->mutex);
    control->step_started = hermes_now_ms();
    if (letter)
        letter->open(letter);
    uint64_t due = node_tick(control->node, node_time_now());
    hermes_secret_wipe_stack();
    struct snapshot *snapshot =
        snapshot_wanted ? snapshot_take(control->node, &control->options.self->identity.public.channel) : NULL;
    control->step_started = 0;
    pthread_mutex_lock(&control->mutex);

    if (snapshot) {
        snapshot_free(control->snapshot);
        control->snapshot = snapshot;
        control->snapshot_wanted = false;
        pthread_cond_broadcast(&control->has_snapshot);
    }
    return due;
}

static void *run(void *context)
{
    struct control *control = context;
    uint64_t due = 0;

    pthread_mutex_lock(&control->mutex);
    while (!control->stopping) {
        struct letter *letter = next_letter(control);
        if (letter || control->snapshot_wanted || due <= hermes_now_ms())
            due = step(control, letter);
        else
            condition_wait_until(&control->has_work, &control->mutex, due);
    }
    pthread_mutex_unlock(&control->mutex);
    return NULL;
}

hermes_status control_start(struct control *control)
{
    TRY(thread_start(&control->thread, "control", run, control));
    control->running = true;
    return HERMES_OK;
}

static void open_remaining(struct control *control)
{
    for (struct letter *letter = next_letter(control); letter; letter = next_letter(control))
        letter->open(letter);
}

void control_stop(struct control *control)
{
    if (!control)
        return;
    pthread_mutex_lock(&control->mutex);
    control->stopping = true;
    pthread_cond_signal(&control->has_work);
    pthread_mutex_unlock(&control->mutex);
    if (control->running)
        pthread_join(control->thread, NULL);
    control->running = false;
    if (control->node)
        node_free(TAKE(control->node));
    open_remaining(control);
}

void control_free(struct control *control)
{
    if (!control)
        return;
    control_stop(control);
    snapshot_free(control->snapshot);
    free(control);
}

void control_post_answer(struct control *control, struct letter *answer)
{
    pthread_mutex_lock(&control->mutex);
    STAILQ_INSERT_TAIL(&control->answers, answer, link);
    pthread_mutex_unlock(&control->mutex);
    pthread_cond_signal(&control->has_work);
}

struct suspicion {
    struct letter letter;
    struct control *control;
    struct key_id key_id;
    struct channel_key peer;
};

static void open_suspicion(struct letter *letter)
{
    AUTO_FREE struct suspicion *suspicion = (struct suspicion *)letter;

    if (suspicion->control->node)
        node_suspect(suspicion->control->node, node_time_now(), &suspicion->key_id, &suspicion->peer);
}

void control_suspect(struct control *control, const struct key_id *key_id, const struct channel_key *peer)
{
    struct suspicion *suspicion = NEW(struct suspicion);

    *suspicion = (struct suspicion){{.open = open_suspicion}, control, *key_id, *peer};
    control_post_answer(control, &suspicion->letter);
}

struct snapshot *control_snapshot(struct control *control, uint64_t deadline_ms)
{
    pthread_mutex_lock(&control->mutex);
    snapshot_free(TAKE(control->snapshot)); /* it came too late for the last caller */
    control->snapshot_wanted = true;
    pthread_cond_signal(&control->has_work);
    while (!control->snapshot && hermes_now_ms() < deadline_ms)
        condition_wait_until(&control->has_snapshot, &control->mutex, deadline_ms);
    struct snapshot *snapshot = TAKE(control->snapshot);
    pthread_mutex_unlock(&control->mutex);
    return snapshot;
}

uint64_t control_busy_ms(const struct control *control)
{
    uint64_t started = control->step_started;

    return started ? hermes_now_ms() - started : 0;
}

bool control_is_behind(const struct control *control)
{
    return hermes_now_ms() < control->behind_until;
}
