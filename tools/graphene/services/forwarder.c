/* The far end of tunnels. It buffers nothing: a READ waits for data, and a WRITE says how much the socket took. */
#include <endian.h>
#include <errno.h>

#include "server/server.h"
#include "services/services.h"

enum {
    MOST_STREAMS = 32768,
    SWEEP_MS = SECOND_MS,
    GONE_MS = 30 * SECOND_MS, /* by then the near end's requests have timed out */
    LONGEST_PAUSE_MS = 10 * 60 * SECOND_MS
};

/* A stream belongs to an identity and not to a session, so that it outlives the session's hour. */
struct stream_key {
    uint8_t kid[GRAPHENE_KID_SIZE], id[TUNNEL_ID_SIZE];
};

struct waiter {
    struct graphene_call *call;
    struct event *event;
    unsigned passed;
};

struct stream {
    struct stream_key key;
    struct forwarder *forwarder;
    int fd;
    bool connected;
    struct waiter reader, writer; /* an OPEN waits as the writer */
    struct claim claim;
    TAILQ_ENTRY(stream) entry;

    uint8_t sid[GRAPHENE_SID_SIZE]; /* of the latest request */
    uint64_t asked_ms;              /* its uptime */
    bool paused;                    /* its session has outlasted it by GONE_MS, so the local program is not reading */
};

struct forwarder {
    struct event_base *base;
    struct hermes_address target;
    struct graphene_server *server;
    struct event *sweep;
    struct shares shares;
    void *streams;
    TAILQ_HEAD(, stream) by_age; /* of the latest request, oldest first */
    uint8_t reply[1 + READ_SIZE];
};

DEFINE_AUTO(struct forwarder, forwarder_free)

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct stream_key));
}

static void stream_free(struct stream *stream, bool whole)
{
    struct waiter *waiters[] = {&stream->reader, &stream->writer};

    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        graphene_event_free(waiters[i]->event);
        if (waiters[i]->call)
            graphene_call_refuse(waiters[i]->call, HERMES_ERR_UNREACHABLE);
    }
    if (whole)
        close(stream->fd);
    else
        close_broken(stream->fd);
    tdelete(stream, &stream->forwarder->streams, compare_keys);
    TAILQ_REMOVE(&stream->forwarder->by_age, stream, entry);
    shares_release(&stream->claim);
    free(stream);
}

static void park(struct waiter *waiter, struct graphene_call *call)
{
    waiter->call = call;
    waiter->passed = 0;
    graphene_timer_set(waiter->event, hermes_now_ms() + TUNNEL_POLL_MS);
}

static void answer_read(struct stream *stream, struct graphene_call *call, bool may_wait)
{
    uint8_t *reply = stream->forwarder->reply;
    ssize_t size = recv(stream->fd, reply + 1, READ_SIZE, 0);
    bool nothing_yet = graphene_socket_would_block(size);

    reply[0] = size == 0;
    if (nothing_yet && may_wait)
        park(&stream->reader, call);
    else if (size >= 0 || nothing_yet)
        graphene_call_respond(call, HERMES_BYTES(reply, 1 + (size_t)MAX(size, 0)));
    else
        graphene_call_refuse(call, HERMES_ERR_UNREACHABLE);
}

static void report_written(struct graphene_call *call, size_t size)
{
    uint32_t count = htobe32((uint32_t)size);

    graphene_call_respond(call, HERMES_BYTES(&count, sizeof count));
}

static void answer_write(struct stream *stream, struct graphene_call *call, struct hermes_bytes data)
{
    ssize_t sent = send(stream->fd, data.data, data.size, MSG_NOSIGNAL);

    if (graphene_socket_would_block(sent))
        park(&stream->writer, call);
    else if (sent >= 0)
        report_written(call, (size_t)sent);
    else
        graphene_call_refuse(call, HERMES_ERR_UNREACHABLE);
}

static EVENT_CALLBACK(on_readable)
{
    struct stream *stream = context;

    event_del(stream->reader.event);
    answer_read(stream, TAKE(stream->reader.call), false);
}

static void warn_unreachable(const struct forwarder *forwarder, int error)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];

    cli_warn("cannot connect to %s: %s", hermes_address_format(&forwarder->target, text), strerror(error));
}

static EVENT_CALLBACK(on_writable)
{
    struct stream *stream = context;
    int error = ETIMEDOUT;

    event_del(stream->writer.event);
    if (!stream->connected && (what & EV_WRITE))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    stream->connected |= error == 0;
    if (stream->connected) {
        report_written(TAKE(stream->writer.call), 0);
        return;
    }
    warn_unreachable(stream->forwarder, error);
    stream_free(stream, false);
}

/* A session may end of old age during a pause, and the stream then goes on in the next. */
static bool is_abandoned(struct stream *stream, uint64_t quiet_ms)
{
    const struct graphene_session *session = graphene_server_find_session(stream->forwarder->server, stream->sid);

    stream->paused |= session != NULL;
    return quiet_ms >= LONGEST_PAUSE_MS ||
           (session ? graphene_session_absence_ms(session) >= GONE_MS : !stream->paused);
}

static EVENT_CALLBACK(on_sweep)
{
    struct forwarder *forwarder = context;
    uint64_t now = graphene_uptime_ms(NULL);

    TAILQ_FOREACH_REMOVING (stream, &forwarder->by_age, entry) {
        if (now - stream->asked_ms < GONE_MS)
            break;
        if (is_abandoned(stream, now - stream->asked_ms))
            stream_free(stream, false);
    }
}

static void note_request(struct stream *stream, const struct graphene_session *session)
{
    struct forwarder *forwarder = stream->forwarder;

    forwarder->server = session->server;
    memcpy(stream->sid, session->sid, sizeof stream->sid);
    stream->asked_ms = graphene_uptime_ms(NULL);
    stream->paused = false;
    TAILQ_REMOVE(&forwarder->by_age, stream, entry);
    TAILQ_INSERT_TAIL(&forwarder->by_age, stream, entry);
}

static hermes_status stream_new(struct stream **out, struct forwarder *forwarder, const struct stream_key *key,
                                const struct graphene_session *session)
{
    TRY(shares_check(&forwarder->shares, session));
    AUTO_FREE struct stream *fresh = malloc(sizeof *fresh);
    REQUIRE_MEMORY(fresh);
    *fresh = (struct stream){*key, forwarder, graphene_socket_dial(SOCK_STREAM, &forwarder->target)};
    if (fresh->fd < 0) {
        warn_unreachable(forwarder, errno);
        return HERMES_ERR_UNREACHABLE;
    }

    struct stream *stream = TAKE(fresh);
    TAILQ_INSERT_TAIL(&forwarder->by_age, stream, entry);
    stream->reader.event = event_new(forwarder->base, stream->fd, EV_READ, on_readable, stream);
    stream->writer.event = event_new(forwarder->base, stream->fd, EV_WRITE, on_writable, stream);
    if (!stream->reader.event || !stream->writer.event ||
        shares_take(&forwarder->shares, session, &stream->claim, stream) != HERMES_OK ||
        !tsearch(stream, &forwarder->streams, compare_keys)) {
        stream_free(stream, false);
        return HERMES_ERR_MEMORY;
    }
    *out = stream;
    return HERMES_OK;
}

static void pass(struct waiter *waiter)
{
    if (waiter->call && ++waiter->passed == TUNNEL_PATIENCE)
        event_active(waiter->event, EV_TIMEOUT, 0);
}

static hermes_status operate(struct stream *stream, struct graphene_call *call, uint8_t operation,
                             struct hermes_bytes data)
{
    struct waiter *own = operation == TUNNEL_READ ? &stream->reader : &stream->writer;

    note_request(stream, graphene_call_session(call));
    if (operation == TUNNEL_CLOSE) {
        stream_free(stream, data.size > 0 && data.data[0]);
        graphene_call_respond(call, NO_BYTES);
        return HERMES_OK;
    }
    REQUIRE(!own->call && (stream->connected || operation == TUNNEL_OPEN), HERMES_ERR_INVALID,
            "a request is out of turn");
    pass(own == &stream->reader ? &stream->writer : &stream->reader);
    if (operation == TUNNEL_OPEN) {
        park(own, call);
    } else if (operation == TUNNEL_READ) {
        answer_read(stream, call, true);
    } else if (operation == TUNNEL_WRITE) {
        answer_write(stream, call, data);
    } else {
        shutdown(stream->fd, SHUT_WR);
        report_written(call, 0);
    }
    return HERMES_OK;
}

static hermes_status handle(struct forwarder *forwarder, struct graphene_call *call, struct hermes_bytes payload)
{
    struct hermes_reader in = hermes_reader_of(payload);
    uint8_t version = hermes_read_u8(&in);
    uint8_t operation = hermes_read_u8(&in);
    struct stream_key key;

    memcpy(key.kid, graphene_session_kid(graphene_call_session(call)), sizeof key.kid);
    hermes_read(&in, key.id, sizeof key.id);
    REQUIRE(!in.failed && version == TUNNEL_VERSION && operation >= TUNNEL_OPEN && operation <= TUNNEL_CLOSE,
            HERMES_ERR_MALFORMED, "not a tunnel's request");

    struct stream *stream = tree_find(&forwarder->streams, &key, compare_keys);
    if (!stream && operation == TUNNEL_OPEN)
        TRY(stream_new(&stream, forwarder, &key, graphene_call_session(call)));
    REQUIRE(stream, HERMES_ERR_NOT_FOUND, "there is no such stream");
    return operate(stream, call, operation, in.rest);
}

void forwarder_handle(struct forwarder *forwarder, struct graphene_call *call, struct hermes_bytes payload)
{
    hermes_status status = handle(forwarder, call, payload);

    if (status != HERMES_OK)
        graphene_call_refuse(call, status);
}

hermes_status forwarder_new(struct forwarder **out, struct event_base *base, const char *target)
{
    AUTO(forwarder_free) struct forwarder *forwarder = calloc(1, sizeof *forwarder);

    REQUIRE_MEMORY(forwarder);
    forwarder->base = base;
    TAILQ_INIT(&forwarder->by_age);
    shares_init(&forwarder->shares, shares_fit_descriptors(MOST_STREAMS, 2), "streams");
    TRY(resolve_first(target, &forwarder->target));
    forwarder->sweep = event_new(base, -1, EV_PERSIST, on_sweep, forwarder);
    REQUIRE(forwarder->sweep && event_add(forwarder->sweep, &(struct timeval){.tv_sec = SWEEP_MS / SECOND_MS}) == 0,
            HERMES_ERR_MEMORY, "out of memory");
    *out = TAKE(forwarder);
    return HERMES_OK;
}

void forwarder_free(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    TAILQ_FOREACH_REMOVING (stream, &forwarder->by_age, entry)
        stream_free(stream, false);
    graphene_event_free(forwarder->sweep);
    free(forwarder);
}
