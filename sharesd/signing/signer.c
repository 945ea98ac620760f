#include "signing/signer.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <cluster/messages.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "network/reply.h"
#include "process.h"
#include "report/log.h"

enum {
    PATIENCE_LIMIT_MS = 60 * 1000, /* also how long a waiting request can keep an old share in memory */
    STRANGER_REFUSALS_PER_SECOND = 10,
    CLIENT_REFUSALS_PER_SECOND = 100,
    FINGERPRINT_SIZE = 8
};

/* Who asked for what, for the audit line. */
struct subject {
    char key[NAME_SIZE];
    char client[NAME_SIZE];
    struct hermes_address from;
    enum use use;
};

struct task {
    struct job job;
    struct signer *signer;
    struct graphene_call *call;
    struct subject subject;
    uint64_t arrived_us;
    struct operate_reply reply;
    uint8_t value[];
};

static enum use use_of(enum permission permission)
{
    if (permission == ALLOW_DECRYPT)
        return USE_DECRYPT;
    return permission == ALLOW_TLS ? USE_TLS : USE_SIGN;
}

/* What has no name goes by '#' and its first bytes, which no name can look like. */
static void name_or_fingerprint(char out[NAME_SIZE], const char *name, const uint8_t *bytes)
{
    if (name) {
        snprintf(out, NAME_SIZE, "%s", name);
        return;
    }
    out[0] = '#';
    sodium_bin2hex(out + 1, NAME_SIZE - 1, bytes, FINGERPRINT_SIZE);
}

static void audit_operation(const struct subject *subject, const char *result, const char *detail)
{
    char from[HERMES_ADDRESS_TEXT_SIZE];

    audit(detail, "event=%s key=%s client=%s from=%s result=%s", use_names[subject->use], subject->key, subject->client,
          hermes_address_format(&subject->from, from), result);
}

/* A refusal costs nothing to earn, and must not push the lines of what was allowed out of the audit log. */
static bool may_list_refusal(struct signer *signer, bool known)
{
    bool listed = known ? signer->refusals.clients++ < CLIENT_REFUSALS_PER_SECOND
                        : signer->refusals.strangers++ < STRANGER_REFUSALS_PER_SECOND;

    signer->refusals.unlisted += !listed;
    return listed;
}

void signer_sweep(struct signer *signer)
{
    if (signer->refusals.unlisted > 0)
        audit(NULL, "event=unlisted refusals=%u", signer->refusals.unlisted);
    memset(&signer->refusals, 0, sizeof signer->refusals);
}

static void respond(struct graphene_call *call, const struct operate_reply *reply)
{
    AUTO_BUFFER struct hermes_buffer message = {0};

    operate_reply_write(&message, reply);
    reply_send(call, &message);
}

static void task_free(struct task *task)
{
    share_release(task->job.share);
    free(task);
}

DEFINE_AUTO(struct task, task_free)

static void on_outcome(struct letter *letter)
{
    AUTO(task_free) struct task *task = (struct task *)letter;

    task->signer->in_flight--;
    switch (task->job.outcome) {
    case JOB_DONE:
        respond(task->call, &task->reply);
        count(&counters.operations[task->subject.use]);
        observe(&counters.latencies_us, hermes_now_us() - task->arrived_us);
        audit_operation(&task->subject, "ok", NULL);
        break;
    case JOB_FAILED:
        reply_failure(task->call, FAIL(HERMES_ERR_SYSTEM, "the node could not apply its share"));
        audit_operation(&task->subject, "failed", NULL);
        break;
    case JOB_SHED:
    case JOB_EXPIRED:
        reply_failure(task->call, FAIL(HERMES_ERR_BUSY, "the node is overloaded"));
        count(&counters.shed[task->job.outcome == JOB_SHED ? SHED_OVERLOAD : SHED_DEADLINE]);
        if (may_list_refusal(task->signer, true))
            audit_operation(&task->subject, "shed", NULL);
        break;
    }
}

struct order {
    struct graphene_call *call;
    const struct caller *caller;
    struct operate_request request;
    struct operation operation;
    struct subject subject;
};

static void prepare(struct task *task, const struct order *order, const struct record *record, size_t size)
{
    uint32_t patience_ms = order->request.patience_ms;

    if (patience_ms == 0 || patience_ms > PATIENCE_LIMIT_MS)
        patience_ms = PATIENCE_LIMIT_MS;
    task->reply.sharing = record->id;
    task->reply.threshold = record->threshold;
    task->reply.index = record->index;
    task->reply.partial = HERMES_BYTES(task->value, size);
    task->job = (struct job){
        .letter.open = on_outcome,
        .client = order->caller->key,
        .deadline_us = task->arrived_us + (uint64_t)patience_ms * 1000,
        .share = share_keep(record->share), /* a refresh may commit before its turn comes */
        .size = size,
        .value = task->value,
    };
}

/* Ends the call unless it fails. */
static hermes_status carry_out(struct signer *signer, const struct order *order, const struct key_state *state)
{
    const struct key_params *params = &state->roster->params;
    AUTO(task_free) struct task *task = or_exit(calloc(1, sizeof *task + params->size));

    task->signer = signer;
    task->call = order->call;
    task->subject = order->subject;
    task->arrived_us = hermes_now_us();
    task->reply.roster_version = state->roster->envelope.stamp.version;
    task->reply.floor = key_state_floor(state);
    TRY(operation_input(task->value, &order->operation, params, &signer->hashes));

    const struct record *record = key_state_record(state, &order->request.wanted);
    if (!record)
        record = key_state_active(state);
    if (record) {
        prepare(task, order, record, params->size);
        signer->in_flight++;
        workers_submit(signer->workers, &TAKE(task)->job);
    } else {
        respond(order->call, &task->reply);
        count(&counters.no_share);
        if (may_list_refusal(signer, true))
            audit_operation(&order->subject, "no-share", NULL);
    }
    return HERMES_OK;
}

static hermes_status order_parse(struct order *order, struct hermes_bytes message)
{
    TRY(operate_request_parse(&order->request, message));
    return operation_parse(&order->operation, order->request.operation);
}

void signer_handle(struct signer *signer, struct graphene_call *call, const struct caller *caller,
                   struct hermes_bytes message)
{
    struct order order = {.call = call, .caller = caller, .subject.from = caller->address};
    struct decision decision;
    hermes_status status = order_parse(&order, message);

    if (status != HERMES_OK) {
        count(&counters.denials[DENIAL_INVALID]);
        reply_failure(call, status);
        return;
    }

    enum permission needed = operation_permission(&order.operation);
    status = access_decide(&decision, signer->keyring, caller, &order.request.key_id, needed);
    if (decision.grant)
        address_watch_note(signer->addresses, decision.key_name, decision.grant, &caller->address);
    order.subject.use = use_of(needed);
    name_or_fingerprint(order.subject.key, decision.key_name, order.request.key_id.bytes);
    name_or_fingerprint(order.subject.client, decision.client, caller->key.bytes);
    if (status == HERMES_OK) {
        status = carry_out(signer, &order, decision.key->state);
        if (status == HERMES_OK)
            return;
        decision.denial = status == HERMES_ERR_DENIED ? DENIAL_OPERATION : DENIAL_INVALID;
    }
    count(&counters.denials[decision.denial]);
    if (may_list_refusal(signer, decision.client != NULL))
        audit_operation(&order.subject, "denied", hermes_error_message());
    reply_failure(call, status);
}

void signer_clear(struct signer *signer)
{
    signer_sweep(signer);
    hashes_clear(&signer->hashes);
}
