/* bench_delay ROUND_TRIP_MS FROM TO [FROM TO]...: relays connections from one loopback port to another, as a network
 * with that round trip would. Each chunk is stamped when it arrives and sent on half a round trip later, so any number
 * can be under way. Prints "ready" once it listens. It holds whatever it is sent, so it is for requests, not for bulk.
 */
#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>

#include <hermes/cli.h>
#include <hermes/clock.h>

#include "loopback.h"
#include "measure.h"

enum {
    ROUTES_MAX = 16,
    CHUNK_MAX_SIZE = 65536,
};

struct chunk {
    STAILQ_ENTRY(chunk) next;
    uint64_t due_us;
    size_t size; /* 0 for the end of the stream */
    size_t sent;
    uint8_t bytes[];
};

/* One direction of a connection. */
struct lane {
    struct connection *connection;
    int from, to;
    struct event *readable, *writable, *timer;
    STAILQ_HEAD(, chunk) under_way;
    bool ended;
};

struct connection {
    struct lane out, back;
    uint64_t established_us; /* when TCP's own handshake would have let the client send */
};

static struct event_base *base;
static uint64_t one_way_us;

static void lane_close(struct lane *lane)
{
    event_free(lane->readable);
    event_free(lane->writable);
    event_free(lane->timer);
    for (struct chunk *chunk = STAILQ_FIRST(&lane->under_way), *following; chunk; chunk = following) {
        following = STAILQ_NEXT(chunk, next);
        free(chunk);
    }
}

static void lane_end(struct lane *lane)
{
    struct connection *connection = lane->connection;

    lane->ended = true;
    shutdown(lane->to, SHUT_WR);
    if (connection->out.ended && connection->back.ended) {
        lane_close(&connection->out);
        lane_close(&connection->back);
        close(lane->from);
        close(lane->to);
        free(connection);
    }
}

static void wake_in(struct lane *lane, uint64_t us)
{
    struct timeval wait = {.tv_sec = (time_t)(us / 1000000), .tv_usec = (suseconds_t)(us % 1000000)};

    INSIST(event_add(lane->timer, &wait) == 0);
}

/* Sends what is due. What a peer that has gone cannot take is dropped: the other lane brings the news. */
static void release(evutil_socket_t unused, short what, void *context)
{
    struct lane *lane = context;

    (void)unused, (void)what;
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(&lane->under_way));) {
        uint64_t now_us = hermes_now_us();

        if (chunk->due_us > now_us) {
            wake_in(lane, chunk->due_us - now_us);
            return;
        }
        if (chunk->size == 0) {
            lane_end(lane);
            return;
        }
        ssize_t sent = send(lane->to, chunk->bytes + chunk->sent, chunk->size - chunk->sent, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN) {
            INSIST(event_add(lane->writable, NULL) == 0);
            return;
        }
        chunk->sent = sent < 0 ? chunk->size : chunk->sent + (size_t)sent;
        if (chunk->sent == chunk->size) {
            STAILQ_REMOVE_HEAD(&lane->under_way, next);
            free(chunk);
        }
    }
}

static void take_in(evutil_socket_t from, short what, void *context)
{
    static uint8_t bytes[CHUNK_MAX_SIZE];
    struct lane *lane = context;
    uint64_t now_us = hermes_now_us(), established_us = lane->connection->established_us;
    ssize_t received = recv(from, bytes, sizeof bytes, 0);

    (void)what;
    if (received < 0 && errno == EAGAIN)
        return;
    size_t size = received > 0 ? (size_t)received : 0;
    struct chunk *chunk = calloc(1, sizeof *chunk + size);

    INSIST(chunk);
    chunk->due_us = (now_us > established_us ? now_us : established_us) + one_way_us;
    chunk->size = size;
    memcpy(chunk->bytes, bytes, size);
    if (size == 0)
        event_del(lane->readable);
    if (STAILQ_EMPTY(&lane->under_way))
        wake_in(lane, chunk->due_us - now_us);
    STAILQ_INSERT_TAIL(&lane->under_way, chunk, next);
}

static void lane_open(struct lane *lane, struct connection *connection, int from, int to)
{
    *lane = (struct lane){
        .connection = connection,
        .from = from,
        .to = to,
        .readable = event_new(base, from, EV_READ | EV_PERSIST, take_in, lane),
        .writable = event_new(base, to, EV_WRITE, release, lane),
        .timer = evtimer_new(base, release, lane),
    };
    STAILQ_INIT(&lane->under_way);
    INSIST(lane->readable && lane->writable && lane->timer && event_add(lane->readable, NULL) == 0);
}

static void accepted(struct evconnlistener *listener, evutil_socket_t near, struct sockaddr *peer, int size, void *to)
{
    struct connection *connection = malloc(sizeof *connection);
    int far = loopback_dial(to);

    (void)listener, (void)peer, (void)size;
    INSIST(connection);
    send_without_waiting(near);
    connection->established_us = hermes_now_us() + 2 * one_way_us;
    lane_open(&connection->out, connection, near, far);
    lane_open(&connection->back, connection, far, near);
}

int main(int argc, char **argv)
{
    static struct sockaddr_in targets[ROUTES_MAX];
    int routes = (argc - 2) / 2;

    if (routes < 1 || routes > ROUTES_MAX || argc % 2 != 0) {
        fprintf(stderr, "usage: bench_delay ROUND_TRIP_MS FROM TO [FROM TO]...\n");
        return 2;
    }
    one_way_us = (uint64_t)(strtod(argv[1], NULL) * 1000 / 2);
    cli_raise_descriptor_limit();

    struct event_config *config = event_config_new();
    INSIST(config && event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME) == 0);
    base = event_base_new_with_config(config);
    INSIST(base);
    event_config_free(config);

    for (int i = 0; i < routes; i++) {
        struct sockaddr_in from = loopback_address(argv[2 + 2 * i]);

        targets[i] = loopback_address(argv[3 + 2 * i]);
        INSIST(evconnlistener_new_bind(base, accepted, &targets[i], LEV_OPT_REUSEABLE, SOMAXCONN,
                                       (struct sockaddr *)&from, sizeof from));
    }
    puts("ready");
    fflush(stdout);
    return event_base_dispatch(base) != 0;
}
