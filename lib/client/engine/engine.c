#include "engine/engine.h"

#include <sys/param.h>

enum {
    ROUTES_MAX = 1024
};

void engine_init(struct engine *engine, struct transport *transport, void (*alarm_set)(struct call *call))
{
    *engine = (struct engine){.alarm_set = alarm_set};
    links_init(&engine->links, transport);
    TAILQ_INIT(&engine->admitted);
}

void engine_free(struct engine *engine)
{
    links_free(&engine->links);
    known_keys_free(TAKE(engine->keys));
}

void engine_set_time(struct engine *engine, uint64_t now_us)
{
    engine->links.now_us = now_us;
}

static void set_state(struct engine *engine, struct call *call, enum call_state state, uint64_t alarm_us)
{
    call->state = state;
    call->alarm_us = alarm_us;
    engine->alarm_set(call);
}

static void note_failure(struct call *call, hermes_status status)
{
    call->status = status;
    if (status != HERMES_OK)
        hermes_write_format(&call->problem, "%s", hermes_error_message());
}

static void admit_from(struct engine *engine, struct known_key *known)
{
    struct call *call;

    while (known->admitted < known->window && (call = TAILQ_FIRST(&known->queue))) {
        TAILQ_REMOVE(&known->queue, call, entry);
        TAILQ_INSERT_TAIL(&engine->admitted, call, entry);
        known->admitted++;
        known->calls++;
        call->has_place = true;
        call->state = CALL_WAITING;
        call->order.news = true;
    }
}

static void give_up_place(struct engine *engine, struct call *call, struct known_key *known)
{
    known->admitted -= call->has_place;
    call->has_place = false;
    admit_from(engine, known);
}

static void end(struct engine *engine, struct call *call)
{
    struct known_key *known = TAKE(call->known);

    if (call->state == CALL_QUEUED) {
        TAILQ_REMOVE(&known->queue, call, entry);
    } else {
        attempt_free(TAKE(call->attempt));
        TAILQ_REMOVE(&engine->admitted, call, entry);
        known->calls--;
        give_up_place(engine, call, known);
    }
    set_state(engine, call, CALL_ENDED, 0);
}

void engine_abort(struct engine *engine, struct call *call, hermes_status status)
{
    if (call->state == CALL_ENDED)
        return;
    note_failure(call, status);
    end(engine, call);
}

/* Any later, and the nodes' work for it would probably be in vain. */
static uint64_t last_admission_us(const struct call *call)
{
    uint64_t patience_us = order_patience_us(&call->order);

    return call->order.deadline_us - MIN(MAX(patience_us, 3 * call->known->took_us / 2), 3 * patience_us);
}

void engine_begin(struct engine *engine, struct call *call, struct client_key *key, struct hermes_bytes operation,
                  const uint8_t *x)
{
    struct order *order = &call->order;
    hermes_status status = known_key_get(&call->known, &engine->keys, key);

    if (status != HERMES_OK) {
        note_failure(call, status);
        set_state(engine, call, CALL_ENDED, 0);
        return;
    }
    if (TAILQ_EMPTY(&engine->admitted) && engine->links.health.count > ROUTES_MAX)
        links_free(&engine->links);
    links_tidy(&engine->links);

    *order = (struct order){.operation = operation, .x = x, .allowed_us = (uint64_t)key->file->deadline_ms * US_PER_MS};
    order->deadline_us = engine->links.now_us + order->allowed_us;
    TAILQ_INSERT_TAIL(&call->known->queue, call, entry);
    set_state(engine, call, CALL_QUEUED, last_admission_us(call));
    admit_from(engine, call->known);
}

static void advance(struct engine *engine, struct call *call)
{
    hermes_status status = HERMES_OK;

    call->order.news = false;
    if (!call->attempt)
        status = attempt_new(&call->attempt, &call->order, call->known, &engine->links);
    if (status != HERMES_OK) {
        engine_abort(engine, call, status);
        return;
    }
    switch (attempt_advance(call->attempt)) {
    case PROGRESS_WAITING:
        set_state(engine, call, CALL_WAITING, attempt_alarm_us(call->attempt));
        break;
    case PROGRESS_COMBINING:
        set_state(engine, call, CALL_COMBINING, 0);
        give_up_place(engine, call, call->known); /* its owner may be long in coming */
        break;
    case PROGRESS_OUTDATED:
        IGNORE(attempt_conclude(call->attempt, &call->notices)); /* the next attempt has the last word */
        attempt_free(TAKE(call->attempt));
        call->order.news = true;
        break;
    case PROGRESS_ENDED:
        note_failure(call, attempt_conclude(call->attempt, &call->notices));
        end(engine, call);
        break;
    }
}

/* Returns whether there was anything to do, which may have given news to calls that it had passed. */
static bool advance_all(struct engine *engine)
{
    bool all = engine->links.changed;
    bool any = false;

    engine->links.changed = false;
    TAILQ_FOREACH_REMOVING (call, &engine->admitted, entry) {
        if (call->state == CALL_WAITING && (all || call->order.news || call->alarm_us <= engine->links.now_us)) {
            advance(engine, call);
            any = true;
        }
    }
    return any;
}

void engine_run(struct engine *engine, struct call *own)
{
    while (advance_all(engine))
        continue;
    if (own && own->state == CALL_QUEUED && own->alarm_us <= engine->links.now_us)
        engine_abort(engine, own,
                     FAIL(HERMES_ERR_BUSY,
                          "key %s: the nodes cannot keep up; %u earlier operations still wait for them",
                          own->known->view->membership.roster->name, own->known->admitted));
}

void call_combine(struct call *call, uint8_t *y, uint64_t until_ms)
{
    note_failure(call, attempt_combine(call->attempt, y, until_ms));
}

void engine_resume(struct engine *engine, struct call *call)
{
    if (call->status != HERMES_OK) {
        end(engine, call);
        return;
    }
    call->state = CALL_WAITING;
    call->order.news = true;
}

hermes_status call_outcome(const struct call *call)
{
    if (call->status == HERMES_OK)
        return HERMES_OK;
    return FAIL(call->status, "%s", call->problem.data ? (const char *)call->problem.data : "out of memory");
}

void call_free(struct call *call)
{
    hermes_buffer_free(&call->problem);
    hermes_buffer_free(&call->notices);
}
