/* The simulated network. Time passes only when nothing else can happen. */
#include "world.h"

enum {
    FIRST_RELAY_PORT = 60000
};

struct wire {
    TAILQ_ENTRY(wire) next;
    struct ccbke_stream *stream; /* NULL once hung up */
    struct graphene_link *link;  /* NULL once closed */
    struct host *host;
    struct hermes_buffer outgoing;
};

struct wiring {
    struct ccbke_network network;
    struct world *world;
};

static struct graphene_link *new_link(struct host *host)
{
    struct graphene_link *link = NULL;
    struct hermes_address from;

    assert_ok(hermes_address_parse("127.0.0.1:9", &from));
    assert_ok(graphene_link_new(&link, host->server, &from, NULL, NULL));
    return link;
}

static size_t send_bytes(struct ccbke_stream *stream, struct hermes_bytes bytes)
{
    struct wire *wire = stream->connection;

    stream->network->bytes_sent += bytes.size;
    write_bytes(&wire->outgoing, bytes);
    return wire->outgoing.size;
}

static hermes_status dial(struct ccbke_network *network, struct ccbke_stream *stream, const struct ccbke_entry *to,
                          struct hermes_bytes first)
{
    struct world *world = ((struct wiring *)network)->world;
    size_t port = ntohs(to->address.v4.sin_port);
    struct host *host = port >= FIRST_RELAY_PORT ? &world->relays[port - FIRST_RELAY_PORT] : &world->hosts[port - 1];

    REQUIRE(host->server, HERMES_ERR_UNREACHABLE, "%s: refused", to->place);
    struct wire *wire = malloc(sizeof *wire);
    require(wire, "out of memory");
    *wire = (struct wire){.stream = stream, .link = new_link(host), .host = host};
    TAILQ_INSERT_TAIL(&world->wires, wire, next);
    stream->connection = wire;
    network->connections++;
    send_bytes(stream, first);
    return HERMES_OK;
}

static void hang_up(struct ccbke_stream *stream)
{
    struct wire *wire = TAKE(stream->connection);

    wire->stream = NULL;
}

static void tap(struct wire *wire, struct hermes_buffer *bytes)
{
    if (wire->host->world->tap)
        wire->host->world->tap(wire->host, bytes);
}

static bool carry_out(struct wire *wire)
{
    if (!wire->link || wire->outgoing.size == 0 || !graphene_link_wants_input(wire->link))
        return false;
    tap(wire, &wire->outgoing);
    graphene_link_receive(wire->link, hermes_buffer_bytes(&wire->outgoing));
    hermes_buffer_free(&wire->outgoing);
    return true;
}

static bool carry_back(struct wire *wire)
{
    AUTO_BUFFER struct hermes_buffer bytes = {0};

    if (!wire->link || graphene_link_output(wire->link).size == 0)
        return false;
    write_bytes(&bytes, graphene_link_output(wire->link));
    graphene_link_sent(wire->link, bytes.size);
    tap(wire, &bytes);
    if (wire->stream && bytes.size > 0) {
        wire->stream->network->bytes_received += bytes.size;
        wire->stream->received(wire->stream->owner, hermes_buffer_bytes(&bytes));
    }
    return true;
}

static void wire_free(struct world *world, struct wire *wire)
{
    TAILQ_REMOVE(&world->wires, wire, next);
    graphene_link_free(wire->link);
    hermes_buffer_free(&wire->outgoing);
    free(wire);
}

static bool close_if_over(struct world *world, struct wire *wire)
{
    struct ccbke_stream *stream = wire->stream;

    if (stream && wire->link && !graphene_link_is_closed(wire->link))
        return false;
    if (stream) {
        hang_up(stream);
        hermes_error_set("the connection was closed");
        stream->lost(stream->owner);
    }
    wire_free(world, wire);
    return true;
}

static bool tick(const struct host *host)
{
    bool due = host->server && graphene_server_deadline(host->server) <= host->world->clock.now_ms;

    if (due)
        graphene_server_tick(host->server);
    return due;
}

static hermes_status wait_for_events(struct ccbke_network *network, uint64_t ms)
{
    struct world *world = ((struct wiring *)network)->world;
    bool busy = false;

    for (size_t i = 0; i < world->count + MAX_RELAYS; i++)
        busy |= tick(i < world->count ? &world->hosts[i] : &world->relays[i - world->count]);
    for (struct wire *wire = TAILQ_FIRST(&world->wires), *next; wire; wire = next) {
        busy |= carry_out(wire);
        busy |= carry_back(wire);
        next = TAILQ_NEXT(wire, next);
        busy |= close_if_over(world, wire);
    }
    require(busy || ms < HOUR_MS, "the controller would wait for ever");
    if (!busy)
        world_pass(world, ms);
    return HERMES_OK;
}

static void network_free(struct ccbke_network *network)
{
    free(network);
}

struct ccbke_network *world_network(struct world *world)
{
    struct wiring *wiring = malloc(sizeof *wiring);

    require(wiring, "out of memory");
    *wiring = (struct wiring){{dial, send_bytes, hang_up, wait_for_events, network_free}, world};
    return &wiring->network;
}

void world_cut_wires(struct world *world, const struct host *host)
{
    for (struct wire *wire = TAILQ_FIRST(&world->wires), *next; wire; wire = next) {
        if (wire->host == host)
            graphene_link_free(TAKE(wire->link));
        next = TAILQ_NEXT(wire, next);
        if (!wire->link && !wire->stream)
            wire_free(world, wire);
    }
}

void world_inject(struct world *world, struct hermes_bytes bytes)
{
    struct ccbke_stream *stream = TAILQ_LAST(&world->wires, wire_list)->stream;

    stream->received(stream->owner, bytes);
}

void host_poke(struct host *host, struct hermes_bytes bytes, struct hermes_buffer *reply)
{
    struct graphene_link *link = new_link(host);

    graphene_server_tick(host->server);
    graphene_link_receive(link, bytes);
    write_bytes(reply, graphene_link_output(link));
    graphene_link_free(link);
}
