#include "signing/signer.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <cluster/messages.h>
#include <hermes/clock.h>
#include <hermes/flow.h>

#include "network/reply.h"
#include "process.h"

enum {
    PATIENCE_LIMIT_MS = 60 * 1000, /* also how long a waiting request can keep an old share in memory */
    FINGERPRINT_SIZE = 8
};

_Static_assert((int)RUN_NONCE_SIZE == JOINT_NONCE_SIZE, "a request names a run");

struct task {
    struct job job;
    struct signer *signer;
    const struct served_key *key; /* the keyring never drops one */
    struct graphene_call *call;
    struct request_facts facts;
    uint64_t arrived_us;
    struct operate_reply reply;
    uint8_t value[];
};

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

static void audit_request(struct signer *signer, const struct request_facts *facts, struct request_outcome outcome)
{
    usage_log_add(&signer->usage, facts, &outcome, hermes_unix_time());
}

void signer_sweep(struct signer *signer)
{
    usage_log_sweep(&signer->usage, hermes_unix_time());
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

static void succeed(const struct task *task)
{
    respond(task->call, &task->reply);
    count(&counters.operations[task->facts.use]);
    observe(&counters.latencies_us, hermes_now_us() - task->arrived_us);
    audit_request(task->signer, &task->facts, (struct request_outcome){"ok", .used_share = true});
}

static void fail(const struct task *task)
{
    reply_failure(task->call, FAIL(HERMES_ERR_SYSTEM, "the node could not apply its share"));
    audit_request(task->signer, &task->facts, (struct request_outcome){"failed", .used_share = true});
}

static void shed(const struct task *task, enum shed reason)
{
    reply_failure(task->call, FAIL(HERMES_ERR_BUSY, "the node is overloaded"));
    count(&counters.shed[reason]);
    audit_request(task->signer, &task->facts, (struct request_outcome){.result = "shed"});
}

static void deny(struct signer *signer, struct graphene_call *call, const struct request_facts *facts,
                 const struct decision *decision, hermes_status status)
{
    const char *reason = decision->revoked ? "revoked" : denial_names[decision->denial];

    count(&counters.denials[decision->denial]);
    audit_request(signer, facts, (struct request_outcome){"denied", reason, .detail = hermes_error_message()});
    reply_failure(call, status);
}

static void on_outcome(struct letter *letter)
{
    AUTO(task_free) struct task *task = (struct task *)letter;

    task->signer->in_flight--;
    if (task->job.outcome == JOB_DONE)
        succeed(task);
    else if (task->job.outcome == JOB_FAILED)
        fail(task);
    else
        shed(task, task->job.outcome == JOB_SHED ? SHED_OVERLOAD : SHED_DEADLINE);
}

static void set_back(struct task *task, enum setback setback, index_set peers)
{
    size_t kind = setback - SETBACK_MISMATCH;

    task->reply.setback = setback;
    task->reply.peers = peers;
    respond(task->call, &task->reply);
    count(&counters.setbacks[kind]);
    audit_request(task->signer, &task->facts, (struct request_outcome){.result = setback_names[kind]});
}

/* The floor may have risen during the run, and a client that is set back needs the new one. */
static void describe_key(struct operate_reply *reply, const struct key_state *state)
{
    reply->roster_version = state->roster->envelope.stamp.version;
    reply->floor = key_state_floor(state);
}

void signer_finish_run(void *order, const struct joint_outcome *outcome)
{
    AUTO(task_free) struct task *task = order;

    task->signer->in_flight--;
    describe_key(&task->reply, task->key->state);
    task->reply.partial = outcome->partial;
    switch (outcome->result) {
    case JOINT_DONE:
        succeed(task);
        break;
    case JOINT_MISMATCH:
        set_back(task, SETBACK_MISMATCH, outcome->peers);
        break;
    case JOINT_UNREACHED:
        set_back(task, SETBACK_UNREACHED, outcome->peers);
        break;
    case JOINT_DEVIATED:
        set_back(task, SETBACK_DEVIATED, outcome->peers);
        break;
    case JOINT_SHED:
    case JOINT_EXPIRED:
        shed(task, outcome->result == JOINT_SHED ? SHED_OVERLOAD : SHED_DEADLINE);
        break;
    case JOINT_REPEATED:
        deny(task->signer, task->call, &task->facts, &(struct decision){.denial = DENIAL_INVALID},
             FAIL(HERMES_ERR_EXISTS, "this client has already used the nonce"));
        break;
    case JOINT_FAILED:
        fail(task);
        break;
    }
}

struct order {
    struct graphene_call *call;
    const struct caller *caller;
    struct operate_request request;
    struct operation operation;
    struct request_facts facts;
};

static struct run_name run_name_of(const struct order *order)
{
    struct run_name name = {.client = joint_name_of(order->caller->key.bytes)};

    memcpy(name.nonce, order->request.nonce, sizeof name.nonce);
    return name;
}

/* Fills in all but the partial, and returns the share that the request is for, or NULL. */
static const struct record *begin_reply(struct operate_reply *reply, const struct order *order,
                                        const struct key_state *state)
{
    const struct record *record = key_state_record(state, &order->request.wanted) ?: key_state_active(state);

    *reply = (struct operate_reply){.joint = order->request.joint};
    describe_key(reply, state);
    if (record) {
        reply->sharing = record->id;
        reply->threshold = record->threshold;
        reply->index = record->index;
    }
    return record;
}

static uint64_t deadline_us_of(const struct task *task, const struct order *order)
{
    uint32_t patience_ms = order->request.patience_ms;

    if (patience_ms == 0 || patience_ms > PATIENCE_LIMIT_MS)
        patience_ms = PATIENCE_LIMIT_MS;
    return task->arrived_us + (uint64_t)patience_ms * 1000;
}

static void submit_job(const struct signer *signer, struct task *task, const struct order *order,
                       const struct record *record, size_t size)
{
    task->reply.partial = HERMES_BYTES(task->value, size);
    task->job = (struct job){
        .letter.open = on_outcome,
        .client = order->caller->key,
        .deadline_us = deadline_us_of(task, order),
        .share = share_keep(record->share), /* a refresh may commit before its turn comes */
        .size = size,
        .value = task->value,
    };
    workers_submit(signer->workers, &task->job);
}

static void begin_run(const struct signer *signer, struct task *task, const struct order *order,
                      const struct record *record, size_t size)
{
    struct joint_request request = {
        .name = run_name_of(order),
        .key = joint_name_of(order->request.key_id.bytes),
        .sharing = joint_name_of(record->id.hash),
        .signers = order->request.signers,
        .input = HERMES_BYTES(task->value, size),
        .deadline_ms = deadline_us_of(task, order) / 1000,
    };

    cosigner_begin(signer->cosigner, &request, task);
}

static void decline(const struct signer *signer, const struct order *order)
{
    struct run_name name = run_name_of(order);

    if (order->request.joint)
        cosigner_decline(signer->cosigner, &name);
}

/* Ends the call unless it fails. */
static hermes_status carry_out(struct signer *signer, const struct order *order, const struct served_key *key)
{
    const struct key_params *params = &key->state->roster->params;
    AUTO(task_free) struct task *task = or_exit(calloc(1, sizeof *task + params->size));

    task->signer = signer;
    task->key = key;
    task->call = order->call;
    task->facts = order->facts;
    task->arrived_us = hermes_now_us();
    TRY(operation_input(task->value, &order->operation, params, &signer->hashes));
    REQUIRE(order->request.joint == key_signs_jointly(params), HERMES_ERR_INVALID, "the nodes of this key sign %s",
            order->request.joint ? "each alone" : "together, and the request names no signers");

    const struct record *record = begin_reply(&task->reply, order, key->state);
    if (!record) {
        respond(order->call, &task->reply);
        decline(signer, order);
        count(&counters.no_share);
        audit_request(signer, &order->facts, (struct request_outcome){.result = "no-share"});
        return HERMES_OK;
    }
    signer->in_flight++;
    if (order->request.joint)
        begin_run(signer, TAKE(task), order, record, params->size);
    else
        submit_job(signer, TAKE(task), order, record, params->size);
    return HERMES_OK;
}

static bool is_inquiry(const struct operate_request *request)
{
    return request->joint && request->signers == 0;
}

/* A run goes by its client's key, so nobody learns of another's. */
static hermes_status answer_inquiry(const struct signer *signer, const struct order *order)
{
    const struct served_key *key = keyring_find(signer->keyring, &order->request.key_id);
    struct run_name name = run_name_of(order);
    struct operate_reply reply;

    REQUIRE(key, HERMES_ERR_NOT_FOUND, "the node does not know this key");
    REQUIRE(access_may_ask(key, signer->keyring->admins, order->caller), HERMES_ERR_DENIED,
            "this client may not sign with the key");
    begin_reply(&reply, order, key->state);
    reply.peers = cosigner_awaited(signer->cosigner, &name);
    reply.setback = reply.peers ? SETBACK_AWAITING : SETBACK_NONE;
    respond(order->call, &reply);
    return HERMES_OK;
}

static void handle_operation(struct signer *signer, struct order *order)
{
    const struct caller *caller = order->caller;
    enum permission needed = operation_permission(&order->operation);
    struct decision decision;
    hermes_status status = access_decide(&decision, signer->keyring, caller, &order->request.key_id, needed);

    if (decision.grant)
        address_watch_note(signer->addresses, decision.key_name, decision.grant, &caller->address);
    request_facts_read(&order->facts, &caller->key, &order->request, &order->operation);
    if (decision.client)
        order->facts.asker = decision.revoked ? ASKER_REVOKED : ASKER_GRANTED;
    name_or_fingerprint(order->facts.key, decision.key_name, order->request.key_id.bytes);
    name_or_fingerprint(order->facts.client, decision.client, caller->key.bytes);
    if (status == HERMES_OK) {
        status = carry_out(signer, order, decision.key);
        if (status == HERMES_OK)
            return;
        decision.denial = status == HERMES_ERR_DENIED ? DENIAL_OPERATION : DENIAL_INVALID;
    }
    deny(signer, order->call, &order->facts, &decision, status);
    if (decision.key)
        decline(signer, order);
}

void signer_handle(struct signer *signer, struct graphene_call *call, const struct caller *caller,
                   struct hermes_bytes message)
{
    struct order order = {.call = call, .caller = caller, .facts.from = caller->address};
    hermes_status status = operate_request_parse(&order.request, message);

    if (status == HERMES_OK && is_inquiry(&order.request)) {
        status = answer_inquiry(signer, &order);
        if (status != HERMES_OK)
            reply_failure(call, status);
        return;
    }
    if (status == HERMES_OK)
        status = operation_parse(&order.operation, order.request.operation);
    if (status == HERMES_OK) {
        handle_operation(signer, &order);
        return;
    }
    count(&counters.denials[DENIAL_INVALID]);
    reply_failure(call, status);
    decline(signer, &order);
}

void signer_clear(struct signer *signer)
{
    usage_log_clear(&signer->usage);
    hashes_clear(&signer->hashes);
}
