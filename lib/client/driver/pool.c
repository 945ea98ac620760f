/* There is no thread of our own, so those who wait must read the links for each other.
 *
 * Each call sleeps on a timer, which others set off when it has something to do. One of the sleepers, the reader, also
 * wakes for the links. A paused coroutine runs only when its own thread gets round to it, so the coroutines of each
 * thread have a reader of their own, and so have the threads that block. */
#include "driver/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include <hermes/clock.h>

#include "driver/wires.h"

enum {
    SEARCH_SLICE_MS = 5, /* of trying subsets, before looking for more replies */
    NS_PER_US = 1000,
    READERS_MAX = 64, /* Linux lets a socket wake a hundred event loops through two epoll descriptors */
    BLOCKING = 0,     /* the circle of the threads that block */
};

/* Lives in memory that a forked child finds zeroed, and a mutex of zeros is an unlocked one. A module must not use
 * pthread_atfork in its host. */
struct gate {
    pthread_mutex_t mutex;
    bool entered_by_this_process;
    int cancel_state; /* of the thread that is inside */
};

struct client_call {
    struct call call;
    struct errand errand;
    struct client_pool *pool;
    unsigned forks;   /* the pool's, when it began */
    pthread_t circle; /* those who share a reader */
    int timer;
    uint64_t timer_us;
    bool asleep, reads;
    TAILQ_ENTRY(client_call) among_all;
    LIST_ENTRY(client_call) among_readers;
};

struct client_pool {
    struct gate *gate;
    atomic_bool changing; /* a child that finds this set was forked while another thread was inside */
    unsigned forks;
    struct hashes hashes;

    struct wires wires;
    struct engine engine;
    TAILQ_HEAD(, client_call) calls; /* the newest first */
    LIST_HEAD(, client_call) readers;
    bool short_of_readers; /* some circle may have had to do without one */
};

/* ---- Sleeping and waking ---- */

/* It cannot fail with a timer and a time that are valid. The extra nanosecond is there because zero means never. */
static void set_timer(struct client_call *call, uint64_t at_us)
{
    uint64_t now_us = call->pool->engine.links.now_us;
    uint64_t in_us = at_us - MIN(at_us, now_us);
    struct itimerspec once = {.it_value = {(time_t)(in_us / US_PER_S), (long)(in_us % US_PER_S) * NS_PER_US + 1}};

    timerfd_settime(call->timer, 0, &once, NULL);
    call->timer_us = at_us;
}

static void wake_by(struct client_call *call, uint64_t at_us)
{
    if (call->asleep && at_us < call->timer_us)
        set_timer(call, at_us);
}

static void on_alarm_set(struct call *call)
{
    wake_by((struct client_call *)call, call->alarm_us);
}

static pthread_t circle_of(const struct client_hooks *hooks)
{
    return hooks && hooks->wait ? pthread_self() : BLOCKING;
}

static bool wants_reader(struct client_pool *pool, pthread_t circle)
{
    const struct client_call *reader;
    size_t count = 0;

    LIST_FOREACH (reader, &pool->readers, among_readers) {
        if (pthread_equal(reader->circle, circle))
            return false;
        count++;
    }
    pool->short_of_readers |= count >= READERS_MAX;
    return circle == BLOCKING || count < READERS_MAX;
}

static void make_reader(struct client_call *call)
{
    call->reads = true;
    LIST_INSERT_HEAD(&call->pool->readers, call, among_readers);
}

static void mark_awake(struct client_call *call)
{
    if (call->reads)
        LIST_REMOVE(call, among_readers);
    call->reads = call->asleep = false;
}

/* For a call that is not going back to sleep. The newest sleeper is likely to stay longest. */
static void hand_over(struct client_call *call)
{
    struct client_pool *pool = call->pool;
    bool vacant = pool->short_of_readers || wants_reader(pool, call->circle);
    struct client_call *other = vacant ? TAILQ_FIRST(&pool->calls) : NULL;
    uint64_t due_us = wires_due_us(&pool->wires);

    while (other && !(other->asleep && wants_reader(pool, other->circle)))
        other = TAILQ_NEXT(other, among_all);
    if (other) {
        make_reader(other);
        wake_by(other, 0);
    }
    LIST_FOREACH (other, &pool->readers, among_readers)
        wake_by(other, due_us);
}

static hermes_status block(struct pollfd *fds, size_t count)
{
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool woke = poll(fds, count, -1) >= 0 || errno == EINTR;
    pthread_setcancelstate(cancel_state, NULL);
    REQUIRE_ERRNO(woke, "cannot wait for the nodes");
    return HERMES_OK;
}

/* Lets go of the lock meanwhile. */
static hermes_status doze(struct client_call *call)
{
    struct client_pool *pool = call->pool;
    const struct client_hooks *hooks = call->errand.hooks;

    if (call->timer < 0)
        call->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    REQUIRE_ERRNO(call->timer >= 0, "cannot create a timer to wait for the nodes");

    uint64_t until_us = MIN(call->call.alarm_us, wires_due_us(&pool->wires));
    if (until_us != call->timer_us || until_us <= pool->engine.links.now_us)
        set_timer(call, until_us);
    call->circle = circle_of(hooks);
    if (wants_reader(pool, call->circle))
        make_reader(call);
    call->asleep = true;

    struct pollfd fds[] = {{.fd = call->timer, .events = POLLIN}, {.fd = pool->wires.epoll, .events = POLLIN}};
    size_t count = call->reads ? 2 : 1;
    pool_leave(pool);
    hermes_status status = hooks && hooks->wait ? hooks->wait(hooks->context, call, fds, count) : block(fds, count);
    pool_enter(pool);
    if (call->forks == pool->forks)
        mark_awake(call);
    return status;
}

/* ---- A call ---- */

static void take_turn(struct client_pool *pool, struct call *own)
{
    do {
        engine_set_time(&pool->engine, hermes_now_us());
        wires_read(&pool->wires);
        engine_run(&pool->engine, own);
    } while (wires_due_us(&pool->wires) == 0);
}

static void combine(struct client_call *call)
{
    hand_over(call);
    pool_leave(call->pool);
    call_combine(&call->call, call->errand.y, hermes_now_ms() + SEARCH_SLICE_MS);
    engine_resume(pool_enter(call->pool), &call->call);
}

static hermes_status arrive(struct client_call *call)
{
    struct client_pool *pool = call->pool;
    const struct errand *errand = &call->errand;

    engine_set_time(&pool->engine, hermes_now_us());
    if (TAILQ_EMPTY(&pool->calls))
        TRY(wires_watch(&pool->wires));
    TAILQ_INSERT_HEAD(&pool->calls, call, among_all);
    call->forks = pool->forks;
    call->circle = circle_of(errand->hooks);
    wires_read(&pool->wires); /* a node may have come back since the last call */
    engine_begin(&pool->engine, &call->call, errand->key, errand->operation, errand->x);
    engine_run(&pool->engine, &call->call);
    return HERMES_OK;
}

/* `status` is for a call that has not ended by itself. */
static void depart(struct client_call *call, hermes_status status)
{
    struct client_pool *pool = call->pool;

    if (call->call.state != CALL_ENDED) {
        engine_set_time(&pool->engine, hermes_now_us());
        engine_abort(&pool->engine, &call->call, status);
        engine_run(&pool->engine, NULL);
    }
    close_at_exit(&call->timer);
    TAILQ_REMOVE(&pool->calls, call, among_all);
    hand_over(call);
    if (TAILQ_EMPTY(&pool->calls)) {
        wires_unwatch(&pool->wires);
        pool->short_of_readers = false;
    }
}

static hermes_status drive(struct client_call *call)
{
    hermes_status status = HERMES_OK;

    TRY(arrive(call));
    while (status == HERMES_OK && call->call.state != CALL_ENDED) {
        if (call->call.state == CALL_COMBINING)
            combine(call);
        else
            status = doze(call);
        REQUIRE(call->forks == call->pool->forks, HERMES_ERR_INVALID,
                "the operation was begun before a fork, and belongs to the parent");
        if (status == HERMES_OK)
            take_turn(call->pool, &call->call);
    }
    depart(call, status);
    return call_outcome(&call->call);
}

static void client_call_free(struct client_call *call)
{
    if (call->forks == call->pool->forks) /* otherwise it may be half changed */
        call_free(&call->call);
    free(call);
}

static void give_notices(const struct client_call *call)
{
    const struct client_hooks *hooks = call->errand.hooks;
    const struct hermes_buffer *lines = &call->call.notices;

    for (size_t at = 0; hooks && hooks->notice && lines->failure == HERMES_OK && at < lines->size;) {
        hooks->notice(hooks->context, (const char *)lines->data + at);
        at += strlen((const char *)lines->data + at) + 1;
    }
}

hermes_status pool_run(const struct errand *errand)
{
    struct client_call *call = malloc(sizeof *call);

    REQUIRE_MEMORY(call);
    *call = (struct client_call){.errand = *errand, .pool = errand->key->pool, .timer = -1};
    pool_enter(call->pool);
    hermes_status status = drive(call);
    pool_leave(call->pool);
    if (status == HERMES_OK)
        give_notices(call);
    client_call_free(call);
    return status;
}

void client_call_abandon(struct client_call *call)
{
    pool_enter(call->pool);
    if (call->forks == call->pool->forks) {
        mark_awake(call);
        depart(call, FAIL(HERMES_ERR_INVALID, "the operation was abandoned"));
    }
    pool_leave(call->pool);
    call->errand.release(call->errand.owned);
    client_call_free(call);
}

/* ---- The pool ---- */

static void start_afresh(struct client_pool *pool)
{
    wires_init(&pool->wires);
    engine_init(&pool->engine, &pool->wires.transport, on_alarm_set);
    TAILQ_INIT(&pool->calls);
    LIST_INIT(&pool->readers);
}

hermes_status client_pool_new(struct client_pool **out, OSSL_LIB_CTX *library)
{
    REQUIRE(sodium_init() >= 0, HERMES_ERR_SYSTEM, "cannot start libsodium");
    AUTO_FREE struct client_pool *pool = calloc(1, sizeof *pool);
    REQUIRE_MEMORY(pool);
    pool->gate = hermes_secret_alloc_wipe_on_fork(sizeof *pool->gate);
    REQUIRE_MEMORY(pool->gate);
    pool->gate->entered_by_this_process = true;
    pool->hashes.library = library;
    start_afresh(pool);
    *out = TAKE(pool);
    return HERMES_OK;
}

void client_pool_free(struct client_pool *pool)
{
    if (!pool)
        return;
    engine_free(pool_enter(pool));
    pool_leave(pool);
    hashes_clear(&pool->hashes);
    hermes_secret_free(pool->gate);
    free(pool);
}

struct hashes *client_pool_hashes(struct client_pool *pool)
{
    return &pool->hashes;
}

/* The parent's links are no use to a child, but what it has learnt is. If it was in the middle of something, the child
 * leaves that untouched and starts afresh. */
static void inherit(struct client_pool *pool, bool torn)
{
    if (!torn)
        links_drop_all(&pool->engine.links);
    if (torn || !TAILQ_EMPTY(&pool->calls))
        start_afresh(pool);
    pool->forks++;
    pool->gate->entered_by_this_process = true;
}

/* A thread that was cancelled inside would stop all others for ever. */
struct engine *pool_enter(struct client_pool *pool)
{
    pthread_mutex_lock(&pool->gate->mutex);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &pool->gate->cancel_state);

    bool torn = atomic_exchange(&pool->changing, true);
    if (!pool->gate->entered_by_this_process)
        inherit(pool, torn);
    return &pool->engine;
}

void pool_leave(struct client_pool *pool)
{
    int cancel_state = pool->gate->cancel_state;

    atomic_store_explicit(&pool->changing, false, memory_order_release);
    pthread_mutex_unlock(&pool->gate->mutex);
    pthread_setcancelstate(cancel_state, NULL);
}
