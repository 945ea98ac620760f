/* The first byte chooses what the rest is given to. */
#include "controller/tunnel.h"
#include "fuzz.h"
#include "message.h"
#include "protocol/merkle.h"
#include "world.h"

static struct hermes_bytes input;

static struct world *the_world(void)
{
    static struct world *world;

    if (!world) {
        world = world_of(1);
        world_add_relay(world, 0, "n0 127.0.0.1:1");
    }
    world_pass(world, 100); /* so that the hosts forgive the last input */
    world_cut_wires(world, world->hosts);
    return world;
}

static void as_roster(void)
{
    struct ccbke_roster *roster;

    if (ccbke_roster_read(&roster, input) == HERMES_OK)
        ccbke_roster_free(roster);
}

/* These arrive under a seal or a tag that the fuzzer could not make. */
static void as_protected_contents(void)
{
    uint8_t hash[GRAPHENE_HASH_SIZE] = {0};
    struct graphene_import session;
    struct hermes_bytes view;
    struct ccbke_r3 r3;

    if (ccbke_r3_read(&r3, input) == HERMES_OK)
        IGNORE(ccbke_tree_climb(hash, r3.index, r3.leaves, r3.path));
    IGNORE(ccbke_r4_read(&r3.proof, &session, input));
    IGNORE(ccbke_k2_read(&view, &session, GRAPHENE_X25519, input));
    IGNORE(order_read(&(struct order){0}, input));
    IGNORE(reply_read(&view, &(struct graphene_response){.payload = input}));
}

static void poke(struct host *host)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    host_poke(host, input, &reply);
}

static void as_stream_to_node(void)
{
    poke(the_world()->hosts);
}

static void as_stream_to_relay(void)
{
    poke(the_world()->relays);
}

static void answer_controller(const char *roster)
{
    struct world *world = the_world();

    world_control(world, roster);
    struct ccbke_controller *controller = world->controller;
    struct member *member = controller->members;
    ccbke_member_start(member, false);
    ccbke_batches_start(controller);
    memset(member->batch->id, 0, sizeof member->batch->id); /* so that an R2 can name it */
    if (controller->tunnel_count > 0)
        ccbke_tunnel_flush(controller->tunnels[0]);

    world_inject(world, input);
    ccbke_batches_step(controller);
    require(member->state != KEYED && member->state != CONFIRMING, "made-up bytes have keyed a node");
    ccbke_controller_free(TAKE(world->controller));
    world_cut_wires(world, world->relays);
}

static void as_stream_from_node(void)
{
    answer_controller("n0 127.0.0.1:1");
}

static void as_stream_from_relay(void)
{
    answer_controller("relay r 127.0.0.1:60000\n n0 via r");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const uses[])(void) = {as_roster,          as_protected_contents, as_stream_to_node,
                                         as_stream_to_relay, as_stream_from_node,   as_stream_from_relay};

    if (size > 1) {
        input = HERMES_BYTES(data + 1, size - 1);
        uses[data[0] % COUNT_OF(uses)]();
    }
    return 0;
}
