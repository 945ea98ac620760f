#include "joint/steps.h"

#include <pthread.h>

#include <hermes/bytes.h>

#include "type.h"

enum {
    BRIEF_PEERS = 2
};

/* No verdict of check 2 may be given between a failed one and the retirement of its pairing. */
static pthread_mutex_t verdicts = PTHREAD_MUTEX_INITIALIZER;

struct signer held_sharing_signer(const struct held_sharing *sharing)
{
    return (struct signer){
        .key = scheme_params(sharing->scheme),
        .sharing = ARRAY_BYTES(sharing->name.bytes),
        .index = sharing->index,
        .share = sharing->share->p256,
    };
}

struct joint_step *joint_step_new(enum step_kind kind, struct held_sharing *sharing, index_set peers, uint64_t serial)
{
    struct joint_step *step = calloc(1, sizeof *step);

    if (!step)
        return NULL;
    step->kind = kind;
    step->sharing = held_sharing_keep(sharing);
    step->peers = peers;
    step->serial = serial;
    step->fresh.secret = true;
    step->failure.fault = RUN_FAULT_LOCAL;
    FOR_EACH_INDEX (i, peers) /* the messages of a pairing carry its zero seed */
        step->in[i].secret = step->out[i].secret = !step_is_of_run(step);
    return step;
}

void joint_step_free(struct joint_step *step)
{
    FOR_EACH_INDEX (i, step->peers) {
        hermes_buffer_free(&step->in[i]);
        hermes_buffer_free(&step->out[i]);
    }
    hermes_buffer_free(&step->fresh);
    pairing_draft_free(step->draft);
    pairing_release(step->pairing);
    run_free(step->run);
    held_sharing_release(step->sharing);
    free(step);
}

bool joint_step_is_brief(const struct joint_step *step)
{
    return step_is_of_run(step) && index_count(step->peers) <= BRIEF_PEERS;
}

static hermes_status compute_pairing(struct joint_step *step)
{
    struct signer self = held_sharing_signer(step->sharing);
    unsigned peer = index_after(step->peers, 0);
    struct hermes_bytes fresh = hermes_buffer_bytes(&step->fresh);
    struct hermes_bytes in = hermes_buffer_bytes(&step->in[peer]);
    struct hermes_buffer *out = &step->out[peer];

    if (step->kind == STEP_OFFER)
        return pairing_offer(&step->draft, out, &self, peer, fresh);
    if (step->kind == STEP_ANSWER)
        return pairing_answer(&step->draft, out, &self, peer, fresh, in);
    if (step->kind == STEP_CONFIRM)
        return pairing_confirm(&step->pairing, out, step->draft, in);
    return pairing_accept(&step->pairing, step->draft, in);
}

static hermes_status judge(struct run *run)
{
    pthread_mutex_lock(&verdicts);
    hermes_status status = run_judge(run);
    pthread_mutex_unlock(&verdicts);
    return status;
}

static hermes_status compute_round(struct joint_step *step)
{
    struct hermes_bytes in[RUN_SLOTS] = {0};

    FOR_EACH_INDEX (i, step->peers)
        in[i] = hermes_buffer_bytes(&step->in[i]);
    if (step->kind == STEP_ROUND1)
        return run_commit(step->run, step->out);
    if (step->kind == STEP_ROUND3)
        return run_finish(step->run, step->partial, in);
    TRY(run_receive(step->run, in));
    TRY(judge(step->run));
    return run_open(step->run, step->out);
}

/* A message that was cut short here for want of memory must not be held against its sender. */
static bool has_inputs(const struct joint_step *step)
{
    FOR_EACH_INDEX (i, step->peers)
        if (step->in[i].failure != HERMES_OK)
            return false;
    return step->fresh.failure == HERMES_OK;
}

void joint_step_compute(struct joint_step *step)
{
    if (!has_inputs(step))
        return;

    hermes_status status = step_is_of_run(step) ? compute_round(step) : compute_pairing(step);
    step->done = status == HERMES_OK;
    if (step_is_of_run(step))
        step->failure = run_failure(step->run);
    else if (status == HERMES_ERR_MALFORMED || status == HERMES_ERR_VERIFY)
        step->failure = (struct run_failure){.fault = RUN_FAULT_FORM, .peers = step->peers, .blamed = step->peers};
    hermes_secret_wipe_stack();
}
