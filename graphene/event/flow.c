/* Datagrams through the front end. Each client address that has shown a cookie gets a socket towards its instance. */
#include "event/front_end.h"

enum {
    SILENCE_MS = 2 * SECOND_MS,
    HANDSHAKE_MS = 10 * SECOND_MS,
    IDLE_MS = 5 * 60 * SECOND_MS
};

struct flow {
    uint8_t key[ADDRESS_KEY_SIZE];
    TAILQ_ENTRY(flow) entry;
    struct graphene_front_end *front_end;
    struct hermes_address from;
    struct instance *instance;
    int fd;
    struct event *event;
    uint64_t began_ms;
    uint8_t sid[GRAPHENE_SID_SIZE]; /* of the last RECON */
    bool has_sid, answered, open;
};

static void flow_free(struct flow *flow)
{
    struct graphene_front_end *front_end = flow->front_end;

    if (flow->answered && !flow->open)
        graphene_guard_charge(&front_end->guard, &flow->from, hermes_now_ms());
    tdelete(flow, &front_end->flow_tree, compare_address_keys);
    TAILQ_REMOVE(&front_end->flows, flow, entry);
    front_end->flow_count--;
    graphene_event_free(flow->event);
    close_at_exit(&flow->fd);
    free(flow);
}

/* The client's session is out of reach, so it is told to make another. */
static void give_up(struct flow *flow)
{
    AUTO_BUFFER struct hermes_buffer hint = {0};

    if (flow->has_sid) {
        graphene_hint_write_expired(&hint, flow->sid);
        graphene_socket_send(flow->front_end->datagram_fd, &flow->from, hermes_buffer_bytes(&hint));
    }
    flow_free(flow);
}

static void bury(struct flow *flow)
{
    graphene_instance_mark_dead(flow->instance);
    give_up(flow);
}

static bool keep_for(struct flow *flow, int ms)
{
    TAILQ_REMOVE(&flow->front_end->flows, flow, entry);
    TAILQ_INSERT_TAIL(&flow->front_end->flows, flow, entry);
    return event_add(flow->event, &(struct timeval){.tv_sec = ms / SECOND_MS}) == 0;
}

static EVENT_CALLBACK(on_instance)
{
    struct flow *flow = context;
    struct graphene_front_end *front_end = flow->front_end;

    for (int i = 0; i < DATAGRAMS_PER_TURN && (what & EV_READ); i++) {
        ssize_t size = recv(fd, front_end->input, READ_SIZE, 0);
        if (graphene_socket_would_block(size))
            break;
        if (size <= 0) {
            bury(flow);
            return;
        }
        flow->answered = true;
        flow->open |= front_end->input[0] == FRAME_RECON_ACK;
        graphene_socket_send(front_end->datagram_fd, &flow->from, HERMES_BYTES(front_end->input, (size_t)size));
    }
    if (!(what & EV_READ) || (flow->open && !keep_for(flow, IDLE_MS)))
        flow_free(flow);
}

static struct flow *flow_new(struct graphene_front_end *front_end, const struct hermes_address *from,
                             struct instance *instance)
{
    if (front_end->flow_count >= front_end->max_connections)
        flow_free(TAILQ_FIRST(&front_end->flows));

    struct flow *flow = malloc(sizeof *flow);
    if (!flow)
        return NULL;
    *flow = (struct flow){.front_end = front_end, .from = *from, .instance = instance, .began_ms = hermes_now_ms()};
    graphene_address_key(flow->key, from);
    TAILQ_INSERT_TAIL(&front_end->flows, flow, entry);
    front_end->flow_count++;
    flow->fd = graphene_socket_dial(SOCK_DGRAM, &instance->address);
    flow->event = flow->fd < 0 ? NULL : event_new(front_end->base, flow->fd, EV_READ | EV_PERSIST, on_instance, flow);
    if (flow->event && keep_for(flow, HANDSHAKE_MS) && tsearch(flow, &front_end->flow_tree, compare_address_keys))
        return flow;
    flow_free(flow);
    if (front_end->flow_count > 0) /* the client will ask again, and find a descriptor then */
        flow_free(TAILQ_FIRST(&front_end->flows));
    return NULL;
}

static struct flow *find_flow(struct graphene_front_end *front_end, const struct hermes_address *from)
{
    uint8_t key[ADDRESS_KEY_SIZE];

    graphene_address_key(key, from);
    struct flow *flow = tree_find(&front_end->flow_tree, key, compare_address_keys);
    if (!flow || flow->answered || hermes_now_ms() < flow->began_ms + SILENCE_MS)
        return flow;
    if (flow->has_sid) /* a healthy instance is silent too, if the RECON is a replay */
        give_up(flow);
    else
        bury(flow);
    return NULL;
}

/* A PUB stays with a handshake that is under way, whose instance may have the answer ready. */
static struct instance *choose(struct graphene_front_end *front_end, const struct flow *flow, const uint8_t *sid)
{
    if (sid)
        return graphene_front_end_home(front_end, sid);
    return flow && !flow->open ? flow->instance : graphene_front_end_next(front_end);
}

/* Returns the flow to send the frame on, or writes a hint. */
static struct flow *route(struct graphene_front_end *front_end, const struct hermes_address *from,
                          const struct graphene_frame *frame, struct hermes_buffer *hint)
{
    uint64_t now = hermes_now_ms();
    struct flow *flow = find_flow(front_end, from);
    const uint8_t *sid = graphene_frame_sid(frame);

    if (frame->type == FRAME_REQ && flow)
        return flow;
    if (frame->type == FRAME_REQ || !graphene_guard_has_cookie(&front_end->guard, from, frame, now)) {
        graphene_guard_write_cookie(&front_end->guard, from, hint, now);
        return NULL;
    }
    if (frame->type == FRAME_PUB && !graphene_guard_allows(&front_end->guard, from, now)) {
        graphene_hint_write(hint, HERMES_ERR_BUSY);
        return NULL;
    }
    if (frame->type == FRAME_PUB && flow && !flow->open) /* or one address could ask for ever */
        graphene_guard_charge(&front_end->guard, from, now);

    struct instance *instance = choose(front_end, flow, sid);
    if (!instance) {
        graphene_hint_write_expired(hint, sid);
        return NULL;
    }
    if (flow && flow->instance == instance && (sid || !flow->open))
        return flow;
    if (flow)
        flow_free(flow);
    return flow_new(front_end, from, instance);
}

static void forward(struct graphene_front_end *front_end, const struct hermes_address *from,
                    struct hermes_bytes datagram)
{
    AUTO_BUFFER struct hermes_buffer hint = {0};
    struct graphene_frame frame;

    if (datagram.size < COOKIE_HINT_SIZE || !graphene_frame_parse_datagram(&frame, datagram) ||
        (frame.type != FRAME_PUB && !graphene_frame_sid(&frame)) ||
        (frame.type != FRAME_REQ && frame.body.size > GRAPHENE_HANDSHAKE_LIMIT))
        return;

    struct flow *flow = route(front_end, from, &frame, &hint);
    if (flow && frame.type == FRAME_RECON) {
        memcpy(flow->sid, graphene_frame_sid(&frame), sizeof flow->sid);
        flow->has_sid = true;
    }
    ssize_t sent = flow ? send(flow->fd, datagram.data, datagram.size, 0) : 0;
    if (sent < 0 && !graphene_socket_would_block(sent))
        bury(flow);
    if (hint.size > 0)
        graphene_socket_send(front_end->datagram_fd, from, hermes_buffer_bytes(&hint));
}

EVENT_CALLBACK(graphene_flows_receive)
{
    struct graphene_front_end *front_end = context;
    struct hermes_address from;
    ssize_t size;

    for (int i = 0; i < DATAGRAMS_PER_TURN && (size = graphene_socket_receive(fd, front_end->input, &from)) >= 0; i++)
        forward(front_end, &from, HERMES_BYTES(front_end->input, (size_t)size));
}

void graphene_flows_free(struct graphene_front_end *front_end)
{
    TAILQ_FOREACH_REMOVING (flow, &front_end->flows, entry)
        flow_free(flow);
}
