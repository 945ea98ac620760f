#include "probe.h"

#include "seeded.h"

static hermes_status save(__attribute__((unused)) void *context, __attribute__((unused)) const struct key_id *key_id,
                          __attribute__((unused)) struct hermes_bytes state, uint64_t *took_ms)
{
    *took_ms = 0;
    return HERMES_OK;
}

static void keep_call(void *context, struct node_call *call, const struct member *to, struct hermes_bytes request)
{
    struct probe *probe = context;

    if (probe->call_count == CALLS_MAX)
        return;

    struct probe_call *kept = &probe->calls[probe->call_count++];
    *kept = (struct probe_call){call, to->identity.channel};
    hermes_write(&kept->request, request.data, request.size);
}

static void ignore_key(__attribute__((unused)) void *context, __attribute__((unused)) struct key_state *state)
{
}

static void ignore_admins(__attribute__((unused)) void *context, __attribute__((unused)) struct admins *admins)
{
}

static void note_event(void *context, const struct node_event *event)
{
    struct probe *probe = context;

    probe->events |= 1U << event->kind;
}

struct world *probe_world(void)
{
    struct world *world = cluster(THREE, 2, 3);

    machine_stop(&world->machines[0]);
    return world;
}

void probe_start(struct probe *probe, struct world *world)
{
    const struct machine *machine = &world->machines[0];
    const struct node_io io = {probe, save, keep_call, ignore_key, ignore_admins, note_event};

    *probe = (struct probe){world, .now = {.ms = 1, .unix_time = 1}};
    seed_randomness(1);
    MUST(world, node_new(&probe->node, &machine->identity, &world->root.public.signing, TIMEOUT_MS, &io));
    MUST(world, node_load_admins(probe->node, hermes_buffer_bytes(&machine->disk.admins)));
    MUST(world, node_load_key(probe->node, hermes_buffer_bytes(&machine->disk.key)));
    node_tick(probe->node, probe->now);
}

void probe_stop(struct probe *probe)
{
    while (probe->call_count > 0)
        hermes_buffer_free(&probe->calls[--probe->call_count].request);
    node_free(probe->node);
}

static void answer_call(struct probe *probe, struct probe_call *place, struct hermes_bytes message)
{
    struct node_call *call = place->call;

    hermes_buffer_free(&place->request);
    *place = probe->calls[--probe->call_count];
    if (message.size > 0)
        node_complete(probe->node, probe->now, call, message);
    else
        node_fail(probe->node, probe->now, call, "unreachable");
}

void probe_step(struct probe *probe, struct hermes_reader *in, struct hermes_buffer *reply)
{
    struct world *world = probe->world;
    unsigned sender = hermes_read_u8(in) % (SENDER_ADMIN + 1);
    unsigned kind = hermes_read_u8(in);
    struct hermes_bytes message = hermes_read_field16(in);
    const struct secret_identity *from = sender == SENDER_ADMIN ? &world->admin : &world->machines[sender].identity;

    probe->now.ms += TIMEOUT_MS / 8;
    seed_randomness(probe->now.ms);
    if (kind == KIND_REQUEST || probe->call_count == 0)
        node_handle(probe->node, probe->now, &from->public.channel, message, reply);
    else
        answer_call(probe, &probe->calls[(kind - 1) % probe->call_count], message);
    node_tick(probe->node, probe->now);
}

unsigned probe_run(struct world *world, struct hermes_bytes steps)
{
    struct probe probe;

    probe_start(&probe, world);
    for (struct hermes_reader in = hermes_reader_of(steps); in.rest.size > 0 && !in.failed;) {
        AUTO_BUFFER struct hermes_buffer reply = {0};
        probe_step(&probe, &in, &reply);
    }
    probe_stop(&probe);
    return probe.events;
}
