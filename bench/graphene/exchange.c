/* One request and its echo, again and again. The contenders take turns, so that noise falls on all alike. */
#include <pthread.h>
#include <sys/wait.h>

#include "bench.h"
#include "event/loop.h"

enum {
    TURNS = 20,
    PATIENCE_MS = 10 * SECOND_MS
};

struct entrant {
    struct pair *pair;
    bool on_sockets, connected;
    struct pipe up, down;
    int listening;
    struct hermes_address address;
    clockid_t server_clock;

    size_t runs;
    double *server_us, *client_us, *round_trip_us; /* of each run */
    double server_total_us, client_total_us;       /* over sockets, where the ends overlap */
};

size_t wire_send(struct wire *wire, const void *data, size_t size)
{
    ssize_t sent = (ssize_t)size;

    if (wire->fd >= 0)
        sent = send(wire->fd, data, size, MSG_NOSIGNAL);
    else
        hermes_write(&wire->out->bytes, data, size);
    sent = MAX(sent, 0);
    wire->blocked = (size_t)sent < size;
    wire->traffic += (size_t)sent;
    return (size_t)sent;
}

size_t wire_receive(struct wire *wire, void *data, size_t size)
{
    if (wire->fd >= 0) {
        ssize_t got = recv(wire->fd, data, size, 0);
        wire->ended = got <= 0 && !graphene_socket_would_block(got);
        size = (size_t)MAX(got, 0);
    } else if ((size = MIN(size, wire->in->bytes.size - wire->in->taken)) > 0) {
        memcpy(data, wire->in->bytes.data + wire->in->taken, size);
        if ((wire->in->taken += size) == wire->in->bytes.size)
            wire->in->taken = wire->in->bytes.size = 0;
    }
    wire->traffic += size;
    return size;
}

static void await(const struct wire *wire, int timeout_ms)
{
    INSIST(poll(&(struct pollfd){wire->fd, wire->blocked ? POLLOUT : POLLIN}, 1, timeout_ms) == 1);
}

static void *serve(void *context)
{
    struct entrant *entrant = context;
    struct end *server = &entrant->pair->server;

    for (;;) {
        struct hermes_address from;
        await(&(struct wire){.fd = entrant->listening}, -1);
        server->wire = (struct wire){.fd = graphene_socket_accept(entrant->listening, &from)};
        server->open(server);
        for (server->pump(server); !server->wire.ended; server->pump(server))
            await(&server->wire, -1);
        server->close(server);
        close(server->wire.fd);
    }
    return NULL;
}

static void *run_loop(void *base)
{
    event_base_dispatch(base);
    return NULL;
}

static void start_server(struct entrant *entrant, bool behind_front_end)
{
    struct graphene_front_end *front_end = NULL;
    struct graphene_front_end_options options = {.instances = &entrant->address, .instance_count = 1};
    pthread_t thread;

    MUST(hermes_address_parse("127.0.0.1:0", &options.address));
    entrant->address = options.address;
    MUST(graphene_socket_bind(&entrant->listening, SOCK_STREAM, &entrant->address));
    INSIST(pthread_create(&thread, NULL, serve, entrant) == 0 &&
           pthread_getcpuclockid(thread, &entrant->server_clock) == 0);
    if (!behind_front_end)
        return;

    struct event_base *base = event_base_new();
    MUST(graphene_front_end_new(&front_end, base, &options));
    entrant->address = *graphene_front_end_address(front_end);
    INSIST(pthread_create(&thread, NULL, run_loop, base) == 0);
}

static void run_on_sockets(struct entrant *entrant)
{
    struct end *client = &entrant->pair->client;

    entrant->pair->ask(entrant->pair);
    if (!entrant->connected) {
        client->wire.fd = graphene_socket_dial(SOCK_STREAM, &entrant->address);
        client->open(client);
    }
    while (!client->pump(client))
        await(&client->wire, PATIENCE_MS);
    if (!entrant->pair->keeps_open) {
        client->close(client);
        close(client->wire.fd);
    }
}

/* Returns the server's time. Nothing here waits, so the wall clock, which is cheap to read, gives CPU time. */
static double run_in_memory(struct entrant *entrant)
{
    struct end *client = &entrant->pair->client;
    struct end *server = &entrant->pair->server;
    double server_us = 0;
    bool opened = entrant->connected;

    entrant->pair->ask(entrant->pair);
    if (!opened)
        client->open(client);
    for (int flights = 0; !client->pump(client); flights++, opened = true) {
        double start = wall_us();
        if (!opened)
            server->open(server);
        server->pump(server);
        server_us += wall_us() - start;
        INSIST(flights < 10);
    }
    if (entrant->pair->keeps_open)
        return server_us;
    client->close(client);

    double start = wall_us();
    server->close(server);
    return server_us + wall_us() - start;
}

static double server_cpu_us(const struct entrant *entrant)
{
    struct timespec now = {0};

    if (entrant->on_sockets)
        clock_gettime(entrant->server_clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void run_until(struct entrant *entrant, size_t runs)
{
    entrant->client_total_us -= cpu_us();
    entrant->server_total_us -= server_cpu_us(entrant);
    for (size_t run = entrant->runs; run < runs; run = ++entrant->runs) {
        double start = wall_us();
        if (entrant->on_sockets)
            run_on_sockets(entrant);
        else
            entrant->server_us[run] = run_in_memory(entrant);
        entrant->client_us[run] = wall_us() - start - entrant->server_us[run];
        entrant->round_trip_us[run] = entrant->pair->answered_us - start;
        entrant->connected = entrant->pair->keeps_open;
    }
    entrant->client_total_us += cpu_us();
    entrant->server_total_us += server_cpu_us(entrant);
}

static void enter(struct entrant *entrant, const char *transport, const char *name, struct hermes_bytes payload,
                  size_t runs)
{
    char *rest = strdup(name);
    const char *protocol = strsep(&rest, ":");
    const char *variant = strsep(&rest, ":");

    INSIST(protocol && rest);
    struct pair *pair = entrant->pair =
        (strcmp(protocol, "tls") == 0 ? tls_pair_new : graphene_pair_new)(variant, rest, payload);
    pair->client.pair = pair->server.pair = pair;
    pair->client.wire = (struct wire){-1, &entrant->down, &entrant->up};
    pair->server.wire = (struct wire){-1, &entrant->up, &entrant->down};
    INSIST((entrant->server_us = calloc(3 * runs, sizeof(double))));
    entrant->client_us = entrant->server_us + runs;
    entrant->round_trip_us = entrant->client_us + runs;
    entrant->on_sockets = strcmp(transport, "memory") != 0;
    if (entrant->on_sockets)
        start_server(entrant, strcmp(transport, "front-end") == 0);
}

void measure_exchanges(const char *transport, size_t size, size_t runs, size_t warm_ups, char **names, size_t count)
{
    struct entrant *entrants = calloc(count, sizeof *entrants);
    uint8_t *payload = malloc(size);

    INSIST(entrants && payload && runs > 0);
    memset(payload, 'x', size);
    for (struct entrant *entrant = entrants; entrant < entrants + count; entrant++) {
        enter(entrant, transport, names[entrant - entrants], HERMES_BYTES(payload, size), MAX(runs, warm_ups));
        run_until(entrant, warm_ups);
        entrant->runs = entrant->pair->client.wire.traffic = 0;
        entrant->server_total_us = entrant->client_total_us = 0;
    }
    for (size_t turn = 1; turn <= TURNS; turn++)
        for (size_t i = 0; i < count; i++)
            run_until(&entrants[i], runs * turn / TURNS);
    for (size_t i = 0; i < count; i++) {
        struct entrant *entrant = &entrants[i];
        printf("%s\"%s\": {\"server_us\": %.3f, \"client_us\": %.3f, \"round_trip_us\": %.3f, \"bytes\": %.1f}",
               i ? ",\n" : "{", names[i],
               entrant->on_sockets ? entrant->server_total_us / (double)runs : median(entrant->server_us, runs),
               entrant->on_sockets ? entrant->client_total_us / (double)runs : median(entrant->client_us, runs),
               median(entrant->round_trip_us, runs), (double)entrant->pair->client.wire.traffic / (double)runs);
    }
    printf("}\n");
}

/* The client runs in a child, which alone touches the payload, so that this process holds only what the server does. */
void measure_footprint(size_t size, size_t runs, const char *name)
{
    static struct entrant entrant;
    AUTO_FREE uint8_t *payload = malloc(size);
    int status = 0;

    INSIST(payload);
    enter(&entrant, "sockets", name, HERMES_BYTES(payload, size), runs);
    pid_t client = fork();
    if (client == 0) {
        memset(payload, 'x', size);
        run_until(&entrant, runs);
        _exit(0);
    }
    INSIST(client > 0 && waitpid(client, &status, 0) == client && status == 0);
    printf("{\"peak_bytes\": %zu}\n", memory_of(getpid(), "VmHWM:"));
}
