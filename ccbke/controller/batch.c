#include "controller/controller.h"

enum {
    BATCH_SIZE = 4096, /* a larger roster takes several, so that each key lives no longer than a timeout */
    WAVE_MS = 25
};

static void batch_free(struct batch *batch)
{
    graphene_dh_free(batch->x);
    hermes_buffer_free(&batch->r1);
    free(batch);
}

DEFINE_AUTO(struct batch, batch_free)

static hermes_status batch_new(struct batch **out, struct ccbke_controller *controller, bool rekeying)
{
    struct graphene_policy policy = controller->party.own.policy;
    AUTO(batch_free) struct batch *batch = calloc(1, sizeof *batch);

    REQUIRE_MEMORY(batch);
    TAILQ_INIT(&batch->wave);
    TRY(graphene_dh_generate(&batch->x, policy.dh));
    controller->stats.key_generations++;
    if (!rekeying) {
        randombytes_buf(batch->id, sizeof batch->id);
        ccbke_r1_write(&batch->r1, policy, &(struct ccbke_hello){ARRAY_BYTES(batch->id), graphene_dh_public(batch->x)});
        TRY(hermes_buffer_status(&batch->r1));
    }
    *out = TAKE(batch);
    return HERMES_OK;
}

static void watch(struct ccbke_controller *controller, struct batch *batch)
{
    if (!batch->is_watched)
        TAILQ_INSERT_TAIL(&controller->watched, batch, watched);
    batch->is_watched = true;
}

void ccbke_batch_leave(struct member *member)
{
    struct batch *batch = TAKE(member->batch);

    if (!batch)
        return;
    if (member->state == IN_WAVE) {
        TAILQ_REMOVE(&batch->wave, member, in_line);
        batch->wave_size--;
    } else if (--batch->asked == 0) {
        watch(member->controller, batch);
    }
}

void ccbke_batch_join_wave(struct member *member)
{
    struct batch *batch = member->batch;

    if (batch->wave_size++ == 0)
        batch->wave_deadline_ms = ccbke_party_now(&member->controller->party) + WAVE_MS;
    batch->asked--;
    ccbke_member_enter(member, IN_WAVE);
    TAILQ_INSERT_TAIL(&batch->wave, member, in_line);
    watch(member->controller, batch);
}

static bool can_rekey(const struct member *member)
{
    const struct ccbke_party *party = &member->controller->party;

    return member->peer.record && ccbke_party_uptime(party) < member->expires_ms &&
           ccbke_party_can_rekey(party, &member->peer);
}

/* *batch is made if it is NULL. */
static hermes_status ask(struct member *member, struct batch **batch)
{
    if (!*batch)
        TRY(batch_new(batch, member->controller, member->rekeying));
    member->batch = *batch;
    member->batch->asked++;
    return member->rekeying ? ccbke_rekey_ask(member) : ccbke_exchange_ask(member);
}

/* A retry is a batch of one, so a node that fails never gets a second try at the same key. */
void ccbke_batches_start(struct ccbke_controller *controller)
{
    struct batch *shared[2] = {0}; /* for four rounds, and for two */
    struct member *member;

    if (controller->in_flight >= BATCH_SIZE)
        return;
    for (size_t started = 0; started < BATCH_SIZE && (member = TAILQ_FIRST(&controller->due)); started++) {
        struct batch *own = NULL;
        member->rekeying &= can_rekey(member);
        ccbke_member_enter(member, ASKED);

        bool alone = member->retries > 0 || controller->options.one_to_one;
        hermes_status status = ask(member, alone ? &own : &shared[member->rekeying]);
        if (status != HERMES_OK)
            ccbke_member_fail(member, status);
    }
}

/* The answer has been checked, so the value is where its format puts it. */
static struct hermes_bytes value_of(const struct member *member, enum graphene_dh dh)
{
    size_t size = graphene_dh_public_size(dh);
    size_t offset = member->rekeying ? GRAPHENE_HEADER_SIZE : member->inbox.size - size;

    return HERMES_BYTES(member->inbox.data + offset, size);
}

static hermes_status agree(const struct batch *batch, enum graphene_dh dh, struct graphene_dh_job *jobs, size_t count,
                           uint8_t *results)
{
    const struct member *member = TAILQ_FIRST(&batch->wave);

    REQUIRE_MEMORY(results);
    for (size_t i = 0; i < count; i++, member = TAILQ_NEXT(member, in_line))
        jobs[i] = (struct graphene_dh_job){value_of(member, dh), results + i * graphene_dh_shared_size(dh)};
    return graphene_dh_agree_batch(batch->x, jobs, count);
}

static void close_wave(struct ccbke_controller *controller, struct batch *batch)
{
    enum graphene_dh dh = controller->party.own.policy.dh;
    size_t count = MIN(batch->wave_size, controller->options.wave), valid = 0;
    AUTO_SECRET uint8_t *results = hermes_secret_alloc_wipe_on_fork(count * graphene_dh_shared_size(dh));
    struct graphene_dh_job jobs[CCBKE_MAX_WAVE];
    struct agreed wave[CCBKE_MAX_WAVE];
    hermes_status of_all = agree(batch, dh, jobs, count, results);

    controller->stats.agreements += count;
    for (size_t i = 0; i < count; i++) {
        struct member *member = TAILQ_FIRST(&batch->wave);
        hermes_status status = of_all;
        ccbke_batch_leave(member);
        if (status == HERMES_OK && jobs[i].status != HERMES_OK)
            status = FAIL(HERMES_ERR_VERIFY, "the node's Diffie-Hellman value is not valid");
        else if (status == HERMES_OK && member->rekeying)
            status = ccbke_rekey_finish(member, HERMES_BYTES(jobs[i].shared, graphene_dh_shared_size(dh)));
        else if (status == HERMES_OK)
            wave[valid++] = (struct agreed){member, {jobs[i].shared, graphene_dh_shared_size(dh)}};
        if (status != HERMES_OK)
            ccbke_member_fail(member, status);
    }
    if (valid > 0)
        ccbke_exchange_answer_wave(controller, batch, wave, valid);
}

static uint64_t deadline_of(const struct ccbke_controller *controller, const struct batch *batch)
{
    bool at_once = batch->asked == 0 || batch->wave_size == 0 || batch->wave_size >= controller->options.wave;

    return at_once ? 0 : batch->wave_deadline_ms;
}

void ccbke_batches_step(struct ccbke_controller *controller)
{
    uint64_t now = ccbke_party_now(&controller->party);

    for (struct batch *batch = TAILQ_FIRST(&controller->watched), *next; batch; batch = next) {
        while (batch->wave_size > 0 && deadline_of(controller, batch) <= now)
            close_wave(controller, batch);
        next = TAILQ_NEXT(batch, watched);
        if (batch->wave_size > 0)
            continue;
        TAILQ_REMOVE(&controller->watched, batch, watched);
        batch->is_watched = false;
        if (batch->asked == 0)
            batch_free(batch);
    }
}

uint64_t ccbke_batches_deadline(const struct ccbke_controller *controller)
{
    uint64_t earliest = controller->in_flight < BATCH_SIZE && !TAILQ_EMPTY(&controller->due) ? 0 : HERMES_NEVER;
    const struct batch *batch;

    TAILQ_FOREACH (batch, &controller->watched, watched)
        earliest = MIN(earliest, deadline_of(controller, batch));
    return earliest;
}
