/* A stream through the front end: its first frame chooses the instance, and then bytes are copied both ways. */
#include <errno.h>

#include "event/front_end.h"

enum {
    ACCEPTS_PER_TURN = 32,
    DIAL_MS = SECOND_MS,
    HANDSHAKE_MS = 10 * SECOND_MS
};

struct side {
    int fd;
    struct event *event;
    struct graphene_outbox outbox; /* on its way to this side */
};

struct relay {
    TAILQ_ENTRY(relay) entry;
    struct graphene_front_end *front_end;
    struct hermes_address from;
    struct side client, server;
    struct event *timer;
    struct instance *instance;
    size_t dials;
    uint8_t first_type, sid[GRAPHENE_SID_SIZE];
    bool dialing, answered, open;

    uint8_t header[GRAPHENE_HEADER_SIZE]; /* of the instance's current frame, until the link is open */
    size_t header_size, body_left;
};

static void side_close(struct side *side)
{
    graphene_event_free(TAKE(side->event));
    close_at_exit(&side->fd);
    side->fd = -1;
}

static void relay_free(struct relay *relay)
{
    struct graphene_front_end *front_end = relay->front_end;

    side_close(&relay->client);
    side_close(&relay->server);
    graphene_outbox_free(&relay->client.outbox);
    graphene_outbox_free(&relay->server.outbox);
    graphene_event_free(relay->timer);
    TAILQ_REMOVE(relay->open ? &front_end->open : &front_end->greeting, relay, entry);
    front_end->relay_count--;
    free(relay);
}

static void charge_and_free(struct relay *relay)
{
    graphene_guard_charge(&relay->front_end->guard, &relay->from, graphene_uptime_ms(NULL));
    relay_free(relay);
}

static const uint8_t *wanted_sid(const struct relay *relay)
{
    return relay->first_type == FRAME_RECON ? relay->sid : NULL;
}

/* A session whose instance is gone is gone too. Everybody else may try again. */
static void turn_away(struct relay *relay, const uint8_t *lost_sid)
{
    AUTO_BUFFER struct hermes_buffer hint = {0};

    if (lost_sid)
        graphene_hint_write_expired(&hint, lost_sid);
    else
        graphene_hint_write(&hint, HERMES_ERR_BUSY);
    send(relay->client.fd, hint.data, hint.size, MSG_NOSIGNAL);
    relay_free(relay);
}

static EVENT_CALLBACK(on_side);

/* Nothing is read from a side until the other has taken all that came before. */
static bool watch(struct relay *relay, struct side *side, const struct side *other)
{
    bool routed = relay->instance != NULL;
    bool reads = other->outbox.frames.size == 0 || !routed;
    bool writes = side->outbox.frames.size > 0;
    short wanted = (short)(EV_PERSIST | (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));

    if (side->fd < 0 || (side->event && event_get_events(side->event) == wanted))
        return true;
    graphene_event_free(side->event);
    side->event = event_new(relay->front_end->base, side->fd, wanted, on_side, relay);
    return side->event && event_add(side->event, NULL) == 0;
}

static void watch_both(struct relay *relay)
{
    if (!watch(relay, &relay->client, &relay->server) || !watch(relay, &relay->server, &relay->client))
        relay_free(relay);
}

static void dial(struct relay *relay)
{
    struct graphene_front_end *front_end = relay->front_end;
    const uint8_t *sid = wanted_sid(relay);

    side_close(&relay->server);
    while (relay->dials++ < (sid ? 1 : front_end->instance_count)) {
        relay->instance = sid ? graphene_front_end_home(front_end, sid) : graphene_front_end_next(front_end);
        if (!relay->instance)
            break;
        relay->server.fd = graphene_socket_dial(SOCK_STREAM, &relay->instance->address);
        if (relay->server.fd >= 0) {
            relay->dialing = true;
            graphene_timer_set(relay->timer, hermes_now_ms() + DIAL_MS);
            watch_both(relay);
            return;
        }
        if (graphene_socket_is_exhausted(errno)) {
            sid = NULL;
            break;
        }
        graphene_instance_mark_dead(relay->instance);
    }
    turn_away(relay, sid);
}

static void dial_another(struct relay *relay)
{
    graphene_instance_mark_dead(relay->instance);
    dial(relay);
}

static void route(struct relay *relay)
{
    const struct hermes_buffer *start = &relay->server.outbox.frames;
    struct graphene_frame frame;

    if (start->size == 0)
        return;
    relay->first_type = start->data[0];
    if (relay->first_type != FRAME_REQ) { /* with the whole frame sent on, silence is the instance's fault */
        hermes_status status = graphene_frame_parse(&frame, hermes_buffer_bytes(start), 1 + GRAPHENE_QUERY_LIMIT);
        if (status == HERMES_OK && frame.whole.size == 0)
            return;
        if (status != HERMES_OK || (relay->first_type == FRAME_RECON && !graphene_frame_sid(&frame))) {
            charge_and_free(relay);
            return;
        }
        if (relay->first_type == FRAME_RECON)
            memcpy(relay->sid, graphene_frame_sid(&frame), sizeof relay->sid);
    }
    if (relay->first_type == FRAME_RECON ||
        graphene_guard_allows(&relay->front_end->guard, &relay->from, graphene_uptime_ms(NULL)))
        dial(relay);
    else
        turn_away(relay, NULL);
}

static void mark_open(struct relay *relay)
{
    TAILQ_REMOVE(&relay->front_end->greeting, relay, entry);
    TAILQ_INSERT_TAIL(&relay->front_end->open, relay, entry);
    relay->open = true;
    event_del(relay->timer);
}

/* The handshake has succeeded once the instance sends something other than the ACK to a PUB, or a hint. */
static void follow_handshake(struct relay *relay, struct hermes_bytes bytes)
{
    relay->answered = true;
    for (size_t i = 0; i < bytes.size && !relay->open; i++) {
        if (relay->body_left > 0) {
            relay->body_left--;
            continue;
        }
        relay->header[relay->header_size++] = bytes.data[i];
        if (relay->header_size < sizeof relay->header)
            continue;

        struct hermes_reader in = hermes_reader_of(ARRAY_BYTES(relay->header));
        relay->header_size = 0;
        relay->body_left = hermes_read_u32(&in) & GRAPHENE_MAX_FRAME_LIMIT;
        if (relay->header[0] != FRAME_ACK && relay->header[0] != FRAME_ERR_HINT && relay->header[0] != FRAME_EXP_HINT)
            mark_open(relay);
    }
}

/* A failed write is left for reading to find, after the side's last words. */
static void flush(struct side *side)
{
    struct hermes_bytes waiting = graphene_outbox_waiting(&side->outbox);
    ssize_t sent = send(side->fd, waiting.data, waiting.size, MSG_NOSIGNAL);

    if (!graphene_socket_would_block(sent))
        graphene_outbox_sent(&side->outbox, sent < 0 ? waiting.size : (size_t)sent);
    if (side->outbox.frames.size == 0)
        graphene_outbox_free(&side->outbox);
}

/* False when the side has gone. */
static bool copy(struct relay *relay, struct side *from, struct side *to)
{
    uint8_t *input = relay->front_end->input;
    ssize_t size = recv(from->fd, input, READ_SIZE, 0);

    if (size <= 0)
        return graphene_socket_would_block(size);
    if (from == &relay->server)
        follow_handshake(relay, HERMES_BYTES(input, (size_t)size));
    hermes_write(&to->outbox.frames, input, (size_t)size);
    if (to->outbox.frames.failure != HERMES_OK)
        return false;
    if (to->fd >= 0)
        flush(to);
    return true;
}

static bool finish_dialing(struct relay *relay)
{
    int error = 0;

    if (getsockopt(relay->server.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0 || error != 0)
        return false;
    relay->dialing = false;
    graphene_timer_set(relay->timer, hermes_now_ms() + HANDSHAKE_MS);
    if (relay->first_type == FRAME_REQ) /* level CLEAR has no handshake */
        mark_open(relay);
    return true;
}

static EVENT_CALLBACK(on_side)
{
    struct relay *relay = context;
    struct side *side = fd == relay->client.fd ? &relay->client : &relay->server;
    struct side *other = fd == relay->client.fd ? &relay->server : &relay->client;

    if (relay->dialing && !finish_dialing(relay)) {
        dial_another(relay);
        return;
    }
    if (what & EV_WRITE)
        flush(side);
    if ((what & EV_READ) && !copy(relay, side, other)) {
        if (relay->instance && !relay->open)
            charge_and_free(relay);
        else
            relay_free(relay);
    } else if (relay->instance) {
        watch_both(relay);
    } else {
        route(relay);
    }
}

static EVENT_CALLBACK(on_timeout)
{
    struct relay *relay = context;

    if (relay->dialing) {
        dial_another(relay);
    } else if (relay->instance && !relay->answered) {
        graphene_instance_mark_dead(relay->instance);
        turn_away(relay, wanted_sid(relay));
    } else {
        charge_and_free(relay);
    }
}

static void relay_new(struct graphene_front_end *front_end, int fd, const struct hermes_address *from)
{
    struct relay *relay = malloc(sizeof *relay);

    if (!relay) {
        close(fd);
        return;
    }
    *relay = (struct relay){.front_end = front_end, .from = *from, .client.fd = fd, .server.fd = -1};
    relay->timer = evtimer_new(front_end->base, on_timeout, relay);
    TAILQ_INSERT_TAIL(&front_end->greeting, relay, entry);
    if (++front_end->relay_count > front_end->max_connections && TAILQ_FIRST(&front_end->greeting) != relay)
        charge_and_free(TAILQ_FIRST(&front_end->greeting));
    if (!relay->timer || front_end->relay_count > front_end->max_connections) {
        turn_away(relay, NULL);
        return;
    }
    graphene_timer_set(relay->timer, hermes_now_ms() + HANDSHAKE_MS);
    watch_both(relay);
}

EVENT_CALLBACK(graphene_relays_accept)
{
    struct graphene_front_end *front_end = context;
    struct hermes_address from;
    int accepted = 0;

    for (int i = 0; i < ACCEPTS_PER_TURN && (accepted = graphene_socket_accept(fd, &from)) >= 0; i++)
        relay_new(front_end, accepted, &from);
    if (accepted < 0 && graphene_socket_is_exhausted(errno)) {
        event_del(front_end->streams);
        graphene_timer_set(front_end->pause, hermes_now_ms() + ACCEPT_PAUSE_MS);
    }
}

void graphene_relays_free(struct graphene_front_end *front_end)
{
    TAILQ_FOREACH_REMOVING (relay, &front_end->greeting, entry)
        relay_free(relay);
    TAILQ_FOREACH_REMOVING (relay, &front_end->open, entry)
        relay_free(relay);
}
