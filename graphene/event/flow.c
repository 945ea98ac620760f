/* Datagrams through the front end. Each session of an address that has shown a cookie gets a socket towards its
 * instance. A PUB names no session yet, so an address's handshakes share one flow, until a RECON takes it over. */
#include "event/front_end.h"

enum {
    SILENCE_MS = 2 * SECOND_MS,
    HANDSHAKE_MS = 10 * SECOND_MS,
    IDLE_MS = 5 * 60 * SECOND_MS
};

struct flow_key {
    uint8_t address[ADDRESS_KEY_SIZE];
    bool has_sid;
    uint8_t sid[GRAPHENE_SID_SIZE];
};

struct flow {
    struct flow_key key;
    TAILQ_ENTRY(flow) entry;
    struct graphene_front_end *front_end;
    struct hermes_address from;
    struct instance *instance;
    int fd;
    struct event *event;
    uint64_t began_ms;
    bool answered, open;
};

static int compare_flow_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct flow_key));
}

static struct flow_key key_of(const struct hermes_address *from, const uint8_t *sid)
{
    struct flow_key key = {.has_sid = sid != NULL};

    graphene_address_key(key.address, from);
    if (sid)
        memcpy(key.sid, sid, sizeof key.sid);
    return key;
}

static struct flow_list *list_of(const struct flow *flow)
{
    return flow->open ? &flow->front_end->open_flows : &flow->front_end->greeting_flows;
}

static void flow_free(struct flow *flow)
{
    struct graphene_front_end *front_end = flow->front_end;

    if (flow->answered && !flow->open)
        graphene_guard_charge(&front_end->guard, &flow->from, graphene_uptime_ms(NULL));
    tdelete(flow, &front_end->flow_tree, compare_flow_keys);
    TAILQ_REMOVE(list_of(flow), flow, entry);
    front_end->flow_count--;
    graphene_event_free(flow->event);
    close_at_exit(&flow->fd);
    free(flow);
}

/* The client's session is out of reach, so it is told to make another. */
static void give_up(struct flow *flow)
{
    AUTO_BUFFER struct hermes_buffer hint = {0};

    if (flow->key.has_sid) {
        graphene_hint_write_expired(&hint, flow->key.sid);
        graphene_socket_send(flow->front_end->datagram_fd, &flow->from, hermes_buffer_bytes(&hint));
    }
    flow_free(flow);
}

static void bury(struct flow *flow)
{
    graphene_instance_mark_dead(flow->instance);
    give_up(flow);
}

/* Anybody with a cookie can make up session ids, so flows that no instance has accepted go first. */
static void make_room(struct graphene_front_end *front_end)
{
    struct flow *flow = TAILQ_FIRST(&front_end->greeting_flows);

    if (front_end->flow_count > 0)
        flow_free(flow ? flow : TAILQ_FIRST(&front_end->open_flows));
}

static bool keep(struct flow *flow, bool open)
{
    TAILQ_REMOVE(list_of(flow), flow, entry);
    flow->open = open;
    TAILQ_INSERT_TAIL(list_of(flow), flow, entry);
    return event_add(flow->event, &(struct timeval){.tv_sec = (open ? IDLE_MS : HANDSHAKE_MS) / SECOND_MS}) == 0;
}

static EVENT_CALLBACK(on_instance)
{
    struct flow *flow = context;
    struct graphene_front_end *front_end = flow->front_end;
    bool open = flow->open, refused = false;

    for (int i = 0; i < DATAGRAMS_PER_TURN && (what & EV_READ); i++) {
        ssize_t size = recv(fd, front_end->input, READ_SIZE, 0);
        if (graphene_socket_would_block(size))
            break;
        if (size <= 0) {
            bury(flow);
            return;
        }
        flow->answered = true;
        open |= flow->key.has_sid && front_end->input[0] == FRAME_RECON_ACK;
        refused |=
            flow->key.has_sid && (front_end->input[0] == FRAME_EXP_HINT || front_end->input[0] == FRAME_ERR_HINT);
        graphene_socket_send(front_end->datagram_fd, &flow->from, HERMES_BYTES(front_end->input, (size_t)size));
    }
    /* A refused flow ends at once, or one cookie and made-up session ids could hold every descriptor. */
    if (!(what & EV_READ) || (open ? !keep(flow, true) : refused))
        flow_free(flow);
}

static struct flow *flow_new(struct graphene_front_end *front_end, const struct hermes_address *from,
                             const uint8_t *sid, struct instance *instance)
{
    if (front_end->flow_count >= front_end->max_connections)
        make_room(front_end);

    struct flow *flow = malloc(sizeof *flow);
    if (!flow)
        return NULL;
    *flow = (struct flow){.front_end = front_end, .from = *from, .instance = instance, .began_ms = hermes_now_ms()};
    flow->key = key_of(from, sid);
    TAILQ_INSERT_TAIL(list_of(flow), flow, entry);
    front_end->flow_count++;
    flow->fd = graphene_socket_dial(SOCK_DGRAM, &instance->address);
    flow->event = flow->fd < 0 ? NULL : event_new(front_end->base, flow->fd, EV_READ | EV_PERSIST, on_instance, flow);
    if (flow->event && keep(flow, false) && tsearch(flow, &front_end->flow_tree, compare_flow_keys))
        return flow;
    flow_free(flow);
    make_room(front_end); /* the client will ask again, and find a descriptor then */
    return NULL;
}

static struct flow *find_flow(struct graphene_front_end *front_end, const struct hermes_address *from,
                              const uint8_t *sid)
{
    struct flow_key key = key_of(from, sid);
    struct flow *flow = tree_find(&front_end->flow_tree, &key, compare_flow_keys);

    if (!flow || flow->answered || hermes_now_ms() < flow->began_ms + SILENCE_MS)
        return flow;
    if (flow->key.has_sid) /* a healthy instance is silent too, if the RECON is a replay */
        give_up(flow);
    else
        bury(flow);
    return NULL;
}

static struct flow *start_session_flow(struct graphene_front_end *front_end, const struct hermes_address *from,
                                       const uint8_t *sid, struct instance *home)
{
    struct flow *flow = find_flow(front_end, from, NULL);

    if (!flow || !flow->answered || flow->instance != home)
        return flow_new(front_end, from, sid, home);
    tdelete(flow, &front_end->flow_tree, compare_flow_keys);
    flow->key = key_of(from, sid);
    if (tsearch(flow, &front_end->flow_tree, compare_flow_keys))
        return flow;
    flow_free(flow);
    return NULL;
}

/* Returns the flow to send the frame on, or writes a hint. */
static struct flow *route(struct graphene_front_end *front_end, const struct hermes_address *from,
                          const struct graphene_frame *frame, struct hermes_buffer *hint)
{
    uint64_t now = graphene_uptime_ms(NULL);
    const uint8_t *sid = graphene_frame_sid(frame);
    struct flow *flow = find_flow(front_end, from, sid);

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
    if (frame->type == FRAME_PUB && flow) /* or one address could ask for ever */
        graphene_guard_charge(&front_end->guard, from, now);
    if (flow)
        return flow;
    if (!sid)
        return flow_new(front_end, from, NULL, graphene_front_end_next(front_end));

    struct instance *home = graphene_front_end_home(front_end, sid);
    if (home)
        return start_session_flow(front_end, from, sid, home);
    graphene_hint_write_expired(hint, sid);
    return NULL;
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
    while (front_end->flow_count > 0)
        make_room(front_end);
}
