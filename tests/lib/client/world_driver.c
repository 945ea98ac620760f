/* Stands in for the two files of the client that do I/O, driver/pool.c and driver/wires.c. The tests against real nodes
 * cover those. */
#include <sys/param.h>

#include <hermes/clock.h>

#include "driver/pool.h"
#include "driver/wires.h"
#include "world.h"

/* ---- The network ---- */

/* A handshake, a query or a request on its way. */
struct flight {
    TAILQ_ENTRY(flight) entry;
    struct request *request;
    struct hermes_buffer message;
    struct operate_request parsed;
    uint64_t due_us;
};

struct wire {
    TAILQ_ENTRY(wire) entry;
    struct link *link;
    struct node *node;
    struct channel_key expected;
    uint64_t dialled_us;
    bool connected;
    TAILQ_HEAD(, flight) flights;
};

static struct flight *take_off(struct wire *wire, uint64_t due_us)
{
    struct flight *flight = calloc(1, sizeof *flight);

    require(flight, "out of memory");
    flight->due_us = due_us + (wire->node->manner == DOWN ? wire->node->refusal_ms * US_PER_MS : 0);
    TAILQ_INSERT_TAIL(&wire->flights, flight, entry);
    return flight;
}

static void flight_free(struct flight *flight)
{
    hermes_buffer_free(&flight->message);
    free(flight);
}
DEFINE_AUTO(struct flight, flight_free)

static hermes_status open_wire(struct transport *transport, struct link *link,
                               __attribute__((unused)) const struct view *view, const struct route *route)
{
    struct wire *wire = malloc(sizeof *wire);

    REQUIRE_MEMORY(wire);
    *wire = (struct wire){.link = link,
                          .node = &world.nodes[ntohs(route->id.address.v4.sin_port) - FIRST_PORT + 1],
                          .expected = route->id.node.channel,
                          .dialled_us = world.now_us};
    TAILQ_INIT(&wire->flights);
    TAILQ_INSERT_TAIL(&((struct wires *)transport)->all, wire, entry);
    link->wire = wire;
    world.open_channels++;
    ++*(link->is_query ? &wire->node->queries : &wire->node->dials);
    take_off(wire, world.now_us + (wire->node->leg_ms ?: world.dial_ms) * US_PER_MS);
    return HERMES_OK;
}

static hermes_status send_on_wire(__attribute__((unused)) struct transport *transport, struct request *request,
                                  struct hermes_bytes message)
{
    struct wire *wire = request->link->wire;
    struct node *node = wire->node;

    struct flight *flight = take_off(wire, world.now_us);

    flight->request = request;
    hermes_write(&flight->message, message.data, message.size);
    assert_ok(operate_request_parse(&flight->parsed, hermes_buffer_bytes(&flight->message)));
    world.most_in_flight = MAX(world.most_in_flight, request->number - request->link->newest_answered);

    bool is_run = run_begins(node, &flight->parsed);
    bool is_work = is_run || !flight->parsed.joint;
    node->requests += is_work;
    if (is_work)
        node->busy_until_us = MAX(node->busy_until_us, world.now_us) + node->work_us;
    if (node->manner != DOWN)
        flight->due_us = (is_work ? node->busy_until_us : world.now_us) + (1 + is_run) * node->latency_ms * US_PER_MS;
    if (node->drip_us && node->drips_until_us > world.now_us)
        flight->due_us = MAX(flight->due_us, node->drips_until_us + node->drip_us);
    node->drips_until_us = flight->due_us;
    return HERMES_OK;
}

static void close_wire(struct transport *transport, struct link *link)
{
    struct wire *wire = TAKE(link->wire);

    TAILQ_FOREACH_REMOVING (flight, &wire->flights, entry)
        flight_free(flight);
    TAILQ_REMOVE(&((struct wires *)transport)->all, wire, entry);
    world.open_channels--;
    free(wire);
}

void wires_init(struct wires *wires)
{
    *wires = (struct wires){.transport = {open_wire, send_on_wire, close_wire}};
    TAILQ_INIT(&wires->all);
}

hermes_status wires_watch(__attribute__((unused)) struct wires *wires)
{
    return HERMES_OK;
}

void wires_unwatch(__attribute__((unused)) struct wires *wires)
{
}

static bool is_held_up(const struct node *node, const struct flight *flight)
{
    if (!flight->request || node->manner == DOWN)
        return false;
    return flight->parsed.joint ? run_is_held_up(node, &flight->parsed) : node->manner == STUCK;
}

/* Only the answers to joint requests overtake each other. NULL if none will land. */
static struct flight *next_flight(const struct wire *wire)
{
    const struct node *node = wire->node;
    struct flight *next = NULL;
    struct flight *flight;

    if (node->manner == FROZEN || wire->dialled_us < node->forgets_before_us)
        return NULL;
    TAILQ_FOREACH (flight, &wire->flights, entry) {
        if (!is_held_up(node, flight) && (!next || flight->due_us < next->due_us))
            next = flight;
        if (!flight->parsed.joint)
            break;
    }
    return next;
}

static uint64_t due_us(const struct wire *wire)
{
    const struct flight *flight = next_flight(wire);

    return flight ? flight->due_us : HERMES_NEVER;
}

static struct wire *next_due(const struct wires *wires)
{
    struct wire *next = TAILQ_FIRST(&wires->all);
    struct wire *wire;

    TAILQ_FOREACH (wire, &wires->all, entry)
        next = due_us(wire) < due_us(next) ? wire : next;
    return next;
}

uint64_t wires_due_us(const struct wires *wires)
{
    return TAILQ_EMPTY(&wires->all) ? HERMES_NEVER : due_us(next_due(wires));
}

static void land(struct wire *wire)
{
    AUTO(flight_free) struct flight *flight = next_flight(wire);
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct link *link = wire->link;

    TAILQ_REMOVE(&wire->flights, flight, entry);
    if (wire->node->manner == DOWN) {
        link_failed(link, FAIL(HERMES_ERR_UNREACHABLE, "connection refused"));
    } else if (wire->node->leg_ms && !wire->connected) {
        wire->connected = true;
        link_stirred(link);
        take_off(wire, world.now_us + wire->node->leg_ms * US_PER_MS);
    } else if (link->is_query) {
        node_members(&reply, wire->node);
        link_opened(link, hermes_buffer_bytes(&reply));
    } else if (!channel_key_equal(&wire->expected, &wire->node->member.identity.channel)) {
        link_failed(link, FAIL(HERMES_ERR_VERIFY, "it has another identity"));
    } else if (flight->request) {
        node_reply(&reply, wire->node, hermes_buffer_bytes(&flight->message));
        request_answered(flight->request, HERMES_OK, hermes_buffer_bytes(&reply));
    } else {
        link_opened(link, hermes_buffer_bytes(&reply));
    }
}

hermes_status wires_wait(struct wires *wires, struct links *links, uint64_t until_us)
{
    world.now_us = MAX(world.now_us, MIN(until_us, wires_due_us(wires)));
    links->now_us = world.now_us;
    if (world.on_wait && until_us > 0)
        world.on_wait();
    while (wires_due_us(wires) <= world.now_us)
        land(next_due(wires));
    return HERMES_OK;
}

/* ---- The pool ---- */

struct client_pool {
    struct wires wires;
    struct engine engine;
    struct hashes hashes;
};

static void ignore_alarm(__attribute__((unused)) struct call *call)
{
}

hermes_status client_pool_new(struct client_pool **out, __attribute__((unused)) OSSL_LIB_CTX *library)
{
    *out = calloc(1, sizeof **out);
    REQUIRE_MEMORY(*out);
    wires_init(&(*out)->wires);
    engine_init(&(*out)->engine, &(*out)->wires.transport, ignore_alarm);
    return HERMES_OK;
}

void client_pool_free(struct client_pool *pool)
{
    if (!pool)
        return;
    engine_free(&pool->engine);
    hashes_clear(&pool->hashes);
    free(pool);
}

struct hashes *client_pool_hashes(struct client_pool *pool)
{
    return &pool->hashes;
}

struct engine *pool_enter(struct client_pool *pool)
{
    return &pool->engine;
}

void pool_leave(__attribute__((unused)) struct client_pool *pool)
{
}

static void wait_until(uint64_t until_us)
{
    assert_ok(wires_wait(&world.pool->wires, &world.pool->engine.links, until_us));
}

static void attend(struct call *call, uint8_t *y)
{
    struct engine *engine = &world.pool->engine;

    for (engine_run(engine, call); call->state == CALL_COMBINING; engine_run(engine, call)) {
        call_combine(call, y, HERMES_NEVER);
        engine_resume(engine, call);
    }
}

hermes_status pool_run(const struct errand *errand)
{
    CLEANUP(call_free) struct call call = {0};
    struct client_pool *usual = world.pool;

    world.pool = errand->key->pool; /* a signing test has its own */
    wait_until(0);
    engine_begin(&world.pool->engine, &call, errand->key, errand->operation, errand->x);
    for (attend(&call, errand->y); call.state != CALL_ENDED; attend(&call, errand->y))
        wait_until(call.alarm_us);
    world.pool = usual;
    if (call.notices.size > 0)
        errand->hooks->notice(NULL, (const char *)call.notices.data);
    return call_outcome(&call);
}

/* ---- Many calls at once ---- */

struct visitor {
    struct call call;
    struct hermes_buffer operation;
    uint8_t x[KEY_MAX_SIZE], y[KEY_MAX_SIZE], expected[KEY_MAX_SIZE];
    uint64_t begins_us;
    bool calling;
};

static void visitor_begin(struct visitor *visitor)
{
    *visitor = (struct visitor){.calling = true, .begins_us = world.now_us};

    struct operation operation = world_operation(visitor->x, visitor->expected);
    operation_write(&visitor->operation, &operation);
    engine_begin(&world.pool->engine, &visitor->call, world.key, hermes_buffer_bytes(&visitor->operation), visitor->x);
}

static void visitor_end(struct visitor *visitor, struct tally *tally)
{
    hermes_status status = call_outcome(&visitor->call);

    if (status == HERMES_OK)
        assert_memory_equal(visitor->y, visitor->expected, sizeof visitor->y);
    tally->by_status[status]++;
    tally->slowest_ms = MAX(tally->slowest_ms, (world.now_us - visitor->begins_us) / US_PER_MS);
    call_free(&visitor->call);
    hermes_buffer_free(&visitor->operation);
    visitor->calling = false;
    visitor->begins_us = world.now_us + (status == HERMES_OK ? 0 : RETRY_MS * US_PER_MS);
}

/* Returns when it must be attended to again. */
static uint64_t visitor_attend(struct visitor *visitor, struct tally *tally, uint64_t end_us)
{
    if (!visitor->calling && world.now_us >= end_us)
        return HERMES_NEVER;
    if (!visitor->calling && visitor->begins_us > world.now_us)
        return visitor->begins_us;
    if (!visitor->calling)
        visitor_begin(visitor);
    else if (visitor->call.alarm_us > world.now_us)
        return visitor->call.alarm_us;
    attend(&visitor->call, visitor->y);
    if (visitor->call.state == CALL_ENDED)
        visitor_end(visitor, tally);
    return 0; /* it may have given news to others */
}

struct tally world_crowd(unsigned count, uint64_t duration_ms)
{
    AUTO_FREE struct visitor *visitors = calloc(count, sizeof *visitors);
    uint64_t began_us = world.now_us;
    struct tally tally = {0};

    require(visitors, "out of memory");
    for (uint64_t next_us = 0; next_us != HERMES_NEVER;) {
        wait_until(next_us);
        engine_run(&world.pool->engine, NULL);
        next_us = HERMES_NEVER;
        for (unsigned i = 0; i < count; i++) {
            uint64_t due = visitor_attend(&visitors[i], &tally, began_us + duration_ms * US_PER_MS);

            next_us = MIN(next_us, due);
        }
    }
    tally.per_second = (uint64_t)tally.by_status[HERMES_OK] * US_PER_S / (world.now_us - began_us);
    return tally;
}

struct tally world_stream(unsigned per_second, uint64_t duration_ms, unsigned strangers, unsigned hang_up_ms)
{
    size_t count = per_second * duration_ms / 1000;
    AUTO_FREE struct visitor *visitors = calloc(count, sizeof *visitors);
    struct engine *engine = &world.pool->engine;
    uint64_t began_us = world.now_us;
    struct tally tally = {0};
    size_t first = 0;
    size_t begun = 0;

    require(visitors, "out of memory");
    for (uint64_t next_us = 0; next_us != HERMES_NEVER;) {
        wait_until(next_us);
        engine_run(engine, NULL);
        next_us = begun < count ? began_us + begun * US_PER_S / per_second : HERMES_NEVER;
        if (next_us <= world.now_us) {
            visitor_begin(&visitors[begun++]);
            engine_run(engine, NULL);
        }
        while (first < begun && !visitors[first].calling)
            first++;
        for (size_t i = first; i < begun; i++) {
            struct visitor *visitor = &visitors[i];
            bool stranger = i % (1 + strangers) != 0;
            uint64_t arrived_us = visitor->begins_us;
            uint64_t leaves_us = stranger ? arrived_us + hang_up_ms * US_PER_MS : HERMES_NEVER;

            if (!visitor->calling)
                continue;
            if (leaves_us <= world.now_us)
                engine_abort(engine, &visitor->call, FAIL(HERMES_ERR_INVALID, "abandoned"));

            uint64_t due = visitor_attend(visitor, stranger ? &(struct tally){0} : &tally, HERMES_NEVER);
            next_us = MIN(next_us, MIN(due, leaves_us));
            tally.waited += !visitor->calling && i >= count * 2 / 3 &&
                            world.now_us - arrived_us > DEADLINE_DEFAULT_MS * US_PER_MS / 4;
        }
    }
    tally.per_second = (uint64_t)tally.by_status[HERMES_OK] * US_PER_S / (world.now_us - began_us);
    return tally;
}
