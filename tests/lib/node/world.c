#include "world.h"

#include <stdio.h>

#include <hermes/clock.h>

#include "node/state_edit.h"
#include "seeded.h"
#include <cluster/wire.h>

/* A call from one node to another, shared by its request, replies and timeout. */
struct exchange {
    unsigned references;
    struct machine *from;
    struct machine *to;
    struct channel_key expected; /* of the machine at that address */
    unsigned incarnation;
    struct node_call *call; /* NULL once it is completed */
};

struct event {
    struct event *next;
    uint64_t at;
    enum {
        ARRIVAL,
        REPLY,
        FAILURE
    } kind;
    struct exchange *exchange;
    struct hermes_buffer message;
};

static struct node_time time_of(const struct world *world)
{
    return (struct node_time){world->now, unix_time_of(world)};
}

static struct event *post(struct world *world, uint64_t delay, int kind, struct exchange *exchange,
                          struct hermes_bytes message)
{
    struct event *event = calloc(1, sizeof *event);
    struct event **place = &world->events;

    if (!event)
        abort();
    *event = (struct event){.at = world->now + delay, .kind = kind, .exchange = exchange};
    hermes_write(&event->message, message.data, message.size);
    exchange->references++;
    while (*place && (*place)->at <= event->at)
        place = &(*place)->next;
    event->next = *place;
    *place = event;
    return event;
}

static void event_free(struct event *event)
{
    if (--event->exchange->references == 0)
        free(event->exchange);
    hermes_buffer_free(&event->message);
    free(event);
}

static uint64_t latency(const struct machine *from)
{
    const struct world *world = from->world;
    uint64_t blocked = from->busy_until > world->now ? from->busy_until - world->now : 0;

    return blocked + 1 + randombytes_uniform(chance(world->weather.long_delay) ? 3 * TIMEOUT_MS : LATENCY_MAX_MS);
}

static bool gets_through(const struct world *world, const struct exchange *exchange)
{
    return exchange->from->side == exchange->to->side && !chance(world->weather.loss);
}

/* A dying node runs on to the end of its call, but nothing that it does has any effect. */
static bool dies_now(struct machine *machine)
{
    if (machine->crash_countdown > 0 && --machine->crash_countdown == 0)
        machine->dying = true;
    return machine->dying;
}

static void write_key(struct machine *machine, struct hermes_bytes bytes)
{
    struct world *world = machine->world;
    struct key_state *state;

    MUST(world, key_state_decode(&state, &world->root.public.signing, bytes));
    if (machine->number < MACHINES)
        check_write(machine, state);

    const struct key_state *last = machine->disk.state;
    machine->shares_gained +=
        last && last->floor && key_state_active(state) && state->floor->id.epoch > last->floor->id.epoch;
    key_state_release(machine->disk.state);
    machine->disk.state = state;
    if (state->floor)
        watch_certificate(world, state->floor->encoded);
}

static hermes_status save(void *context, const struct key_id *key_id, struct hermes_bytes bytes, uint64_t *took_ms)
{
    struct machine *machine = context;
    struct hermes_buffer *file = key_id ? &machine->disk.key : &machine->disk.admins;
    uint64_t now = machine->world->now;

    *took_ms = machine->write_ms;
    machine->busy_until = (machine->busy_until > now ? machine->busy_until : now) + machine->write_ms;
    if (key_id && !key_id_equal(key_id, &machine->world->key_id))
        return HERMES_OK;
    REQUIRE(!machine->dying, HERMES_ERR_SYSTEM, "crashed");
    REQUIRE(!machine->disk_full, HERMES_ERR_SYSTEM, "no space left on device");

    bool fails = dies_now(machine) || chance(machine->world->weather.failed_save);
    if (!fails || chance(500)) {
        if (key_id)
            write_key(machine, bytes);
        hermes_buffer_truncate(file, 0);
        hermes_write(file, bytes.data, bytes.size);
        machine->disk_in_doubt = key_id ? fails : machine->disk_in_doubt;
    }
    REQUIRE(!fails, HERMES_ERR_SYSTEM, "input/output error");
    return HERMES_OK;
}

static void transmit(struct machine *from, struct node_call *call, const struct member *to, struct hermes_bytes request)
{
    struct world *world = from->world;
    struct exchange *exchange = malloc(sizeof *exchange);
    enum request_type type;

    if (!exchange)
        abort();
    MUST(world, request_type_of(&type, request));
    *exchange = (struct exchange){0, from, machine_of(world, to), to->identity.channel, from->incarnation, call};
    post(world, TIMEOUT_MS, FAILURE, exchange, (struct hermes_bytes){0});

    for (unsigned copies = chance(world->weather.repeat) ? 2 : 1; copies > 0; copies--) {
        struct event *event = post(world, latency(from), ARRIVAL, exchange, request);
        if (type == REQUEST_SUBSHARE && chance(world->weather.corrupt_subshare))
            event->message.data[request.size - 1 - randombytes_uniform(16)] ^= 1 << randombytes_uniform(8);
    }
}

void world_send(struct machine *from, const struct member *to, struct hermes_bytes request)
{
    transmit(from, NULL, to, request);
}

static void send_request(void *context, struct node_call *call, const struct member *to, struct hermes_bytes request)
{
    struct machine *machine = context;
    struct world *world = machine->world;
    struct hermes_reader in;
    enum request_type type;

    MUST(world, request_open(&in, &type, request));
    if (dies_now(machine))
        return;
    if (type == REQUEST_SYNC)
        watch_certificate(world, sync_read(&in).bundle.certificate);
    transmit(machine, call, to, request);
}

static void publish_key(void *context, struct key_state *state)
{
    struct machine *machine = context;

    if (!key_id_equal(&state->roster->key_id, &machine->world->key_id))
        return;
    key_state_release(machine->published);
    machine->published = key_state_keep(state);
}

static void publish_admins(__attribute__((unused)) void *context, __attribute__((unused)) struct admins *admins)
{
}

static void note_event(void *context, const struct node_event *event)
{
    struct machine *machine = context;

    machine->alarms += event->kind == NODE_ALARM;
    if (getenv("SIMULATION_TRACE"))
        printf("%8.3f node%u %s\n", (double)machine->world->now / 1000, machine->number, event->text);
}

static void settle(struct machine *machine)
{
    machine->wake_at = node_tick(machine->node, time_of(machine->world));
    check_blame(machine);
    if (machine->dying) {
        machine->world->crashes++;
        machine_stop(machine);
    }
    check_durability(machine->world);
}

void machine_start(struct machine *machine)
{
    struct world *world = machine->world;
    const struct node_io io = {machine, save, send_request, publish_key, publish_admins, note_event};

    if (machine->node)
        return;
    machine->disk_in_doubt = false;
    MUST(world, node_new(&machine->node, &machine->identity, &world->root.public.signing, TIMEOUT_MS, &io));
    if (machine->disk.admins.size > 0)
        MUST(world, node_load_admins(machine->node, hermes_buffer_bytes(&machine->disk.admins)));
    if (machine->disk.key.size > 0)
        MUST(world, node_load_key(machine->node, hermes_buffer_bytes(&machine->disk.key)));
    settle(machine);
}

void machine_stop(struct machine *machine)
{
    node_free(TAKE(machine->node));
    key_state_release(TAKE(machine->published));
    machine->incarnation++;
    machine->crash_countdown = 0;
    machine->dying = false;
    machine->busy_until = 0;
    machine->wake_at = HERMES_NEVER;
}

void disk_clear(struct disk *disk)
{
    hermes_buffer_free(&disk->admins);
    hermes_buffer_free(&disk->key);
    key_state_release(TAKE(disk->state));
}

void disk_copy(struct disk *to, const struct disk *from)
{
    disk_clear(to);
    hermes_write(&to->admins, from->admins.data, from->admins.size);
    hermes_write(&to->key, from->key.data, from->key.size);
    to->state = key_state_keep(from->state);
}

hermes_status machine_ask(struct machine *machine, const struct secret_identity *from,
                          const struct hermes_buffer *request, struct hermes_buffer *reply)
{
    struct hermes_bytes message = hermes_buffer_bytes(request);
    struct hermes_reader fields;
    enum request_type type;

    REQUIRE(machine->node, HERMES_ERR_UNREACHABLE, "connection refused");
    hermes_status status = node_handle(machine->node, time_of(machine->world), &from->public.channel, message, reply);
    bool sent = !dies_now(machine);
    if (sent && status == HERMES_OK && request_type_of(&type, message) == HERMES_OK && type == REQUEST_PREPARE)
        check_ack(machine, hermes_buffer_bytes(reply));
    settle(machine);
    REQUIRE(sent, HERMES_ERR_UNREACHABLE, "connection reset");
    return reply_open(&fields, hermes_buffer_bytes(reply));
}

hermes_status world_deliver(struct machine *from, struct machine *to, struct hermes_buffer *request,
                            struct hermes_buffer *reply)
{
    if (to->world->meddle)
        return to->world->meddle(from, to, request, reply);
    return machine_ask(to, &from->identity, request, reply);
}

static void arrive(struct world *world, struct event *event)
{
    struct exchange *exchange = event->exchange;
    AUTO_BUFFER struct hermes_buffer reply = {0};

    if (!gets_through(world, exchange))
        return;
    bool answered = channel_key_equal(&exchange->expected, &exchange->to->identity.public.channel) &&
                    world_deliver(exchange->from, exchange->to, &event->message, &reply) != HERMES_ERR_UNREACHABLE;
    if (gets_through(world, exchange))
        post(world, latency(exchange->to), answered ? REPLY : FAILURE, exchange, hermes_buffer_bytes(&reply));
}

static void end_call(struct world *world, const struct event *event)
{
    struct exchange *exchange = event->exchange;
    struct machine *caller = exchange->from;
    struct node_call *call = TAKE(exchange->call);

    if (!call || caller->incarnation != exchange->incarnation)
        return;
    if (event->kind == REPLY)
        node_complete(caller->node, time_of(world), call, hermes_buffer_bytes(&event->message));
    else
        node_fail(caller->node, time_of(world), call, "unreachable");
    settle(caller);
}

void world_run(struct world *world, uint64_t ms)
{
    for (uint64_t end = world->now + ms;;) {
        struct machine *first = &world->machines[0];
        for (unsigned m = 1; m <= MACHINES; m++)
            first = world->machines[m].wake_at < first->wake_at ? &world->machines[m] : first;

        struct event *event = world->events && world->events->at <= first->wake_at ? world->events : NULL;
        uint64_t at = event ? event->at : first->wake_at;
        if (at > end) {
            world->now = end;
            return;
        }
        world->now = at > world->now ? at : world->now;
        if (!event) {
            settle(first);
            continue;
        }
        world->events = event->next;
        if (event->kind == ARRIVAL)
            arrive(world, event);
        else
            end_call(world, event);
        event_free(event);
    }
}

struct world *world_new(uint64_t seed, enum sharing_mode mode)
{
    struct world *world = calloc(1, sizeof *world);

    if (!world)
        abort();
    seed_randomness(seed);
    world->seed = seed;
    world->now = 1000;
    admin_set_up(world, mode);
    for (unsigned m = 0; m < MACHINES; m++) {
        world->machines[m] = (struct machine){.world = world, .number = m};
        identity_generate(&world->machines[m].identity);
        machine_start(&world->machines[m]);
    }
    world->machines[MACHINES] = (struct machine){.world = world, .number = MACHINES, .wake_at = HERMES_NEVER};
    return world;
}

void world_turn_to_new_key(struct world *world)
{
    FOR_EACH_MACHINE (machine, world, ALL) {
        key_state_release(TAKE(machine->published));
        key_state_release(TAKE(machine->disk.state));
    }
    certificate_release(TAKE(world->highest));
    admin_make_key(world, world->params.mode);
}

void world_free(struct world *world)
{
    while (world->events) {
        struct event *event = world->events;
        world->events = event->next;
        event_free(event);
    }
    for (unsigned m = 0; m <= MACHINES; m++) {
        machine_stop(&world->machines[m]);
        disk_clear(&world->machines[m].disk);
    }
    admins_release(world->admins);
    roster_release(world->roster);
    policy_release(world->policy);
    scheme_release(world->scheme);
    certificate_release(world->highest);
    free(world);
}
