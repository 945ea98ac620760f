/* Gives a node that holds a key a run of requests and replies, as any peer could. Each is
 * sender (1) | kind (1) | message (field16), and the clock moves on between them. */
#include <hermes/reader.h>

#include "fuzz.h"
#include "seeded.h"
#include "world.h"

enum {
    KIND_REQUEST = 0,
    CALLS_MAX = 64
};

/* The node is taken out of the world, whose invariants hold only among honest peers. */
struct probe {
    struct node *node;
    struct node_call *calls[CALLS_MAX];
    size_t call_count;
};

static hermes_status save(__attribute__((unused)) void *context, __attribute__((unused)) const struct key_id *key_id,
                          __attribute__((unused)) struct hermes_bytes state, uint64_t *took_ms)
{
    *took_ms = 0;
    return HERMES_OK;
}

static void keep_call(void *context, struct node_call *call, __attribute__((unused)) const struct member *to,
                      __attribute__((unused)) struct hermes_bytes request)
{
    struct probe *probe = context;

    if (probe->call_count < CALLS_MAX)
        probe->calls[probe->call_count++] = call;
}

static void ignore_key(__attribute__((unused)) void *context, __attribute__((unused)) struct key_state *state)
{
}

static void ignore_admins(__attribute__((unused)) void *context, __attribute__((unused)) struct admins *admins)
{
}

static void ignore_event(__attribute__((unused)) void *context, __attribute__((unused)) const struct node_event *event)
{
}

static struct world *shared_world(void)
{
    static struct world *world;

    if (!world) {
        world = world_new(1, SHARING_THRESHOLD);
        admin_split(world, 0x07, 2, 2);
    }
    return world;
}

static void deliver(struct probe *probe, struct node_time now, struct hermes_reader *in)
{
    struct world *world = shared_world();
    unsigned sender = hermes_read_u8(in) % (MACHINES + 1);
    unsigned kind = hermes_read_u8(in);
    struct hermes_bytes message = hermes_read_field16(in);
    const struct secret_identity *from = sender < MACHINES ? &world->machines[sender].identity : &world->admin;
    AUTO_BUFFER struct hermes_buffer reply = {0};

    if (kind == KIND_REQUEST || probe->call_count == 0) {
        node_handle(probe->node, now, &from->public.channel, message, &reply);
        return;
    }

    struct node_call **place = &probe->calls[kind % probe->call_count];
    struct node_call *call = *place;
    *place = probe->calls[--probe->call_count];
    if (message.size > 0)
        node_complete(probe->node, now, call, message);
    else
        node_fail(probe->node, now, call, "unreachable");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct world *world = shared_world();
    const struct machine *machine = &world->machines[0];
    struct probe probe = {0};
    const struct node_io io = {&probe, save, keep_call, ignore_key, ignore_admins, ignore_event};
    struct node_time now = {.ms = 1, .unix_time = 1};

    seed_randomness(1);
    MUST(world, node_new(&probe.node, &machine->identity, &world->root.public.signing, TIMEOUT_MS, &io));
    MUST(world, node_load_admins(probe.node, hermes_buffer_bytes(&machine->disk.admins)));
    MUST(world, node_load_key(probe.node, hermes_buffer_bytes(&machine->disk.key)));
    for (struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size)); in.rest.size > 0 && !in.failed;) {
        node_tick(probe.node, now);
        deliver(&probe, now, &in);
        now.ms += TIMEOUT_MS / 8;
    }
    node_tick(probe.node, now);
    node_free(probe.node);
    return 0;
}
