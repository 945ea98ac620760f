/* The server's end of a stream. */
#include "server/server.h"

void graphene_link_wake(struct graphene_link *link)
{
    if (link->wake)
        link->wake(link->wake_context);
}

static void dequeue(struct graphene_link *link)
{
    TAILQ_REMOVE(&link->server->links[link->queue], link, entry);
    link->server->greeting_links -= link->queue == LINKS_GREETING;
}

static void enqueue(struct graphene_link *link, enum link_queue queue)
{
    link->queue = queue;
    link->since_ms = server_uptime(link->server);
    TAILQ_INSERT_TAIL(&link->server->links[queue], link, entry);
    link->server->greeting_links += queue == LINKS_GREETING;
}

void graphene_link_enqueue(struct graphene_link *link, enum link_queue queue)
{
    dequeue(link);
    enqueue(link, queue);
}

static void give_up_turn(struct graphene_link *link)
{
    if (link->awaits_turn)
        TAILQ_REMOVE(&link->server->turns, link, turn);
    link->awaits_turn = false;
}

/* Its session stays until the link is freed, so that closing runs no callback. */
void graphene_link_close(struct graphene_link *link)
{
    give_up_turn(link);
    if (link->queue != LINKS_CLOSING)
        graphene_link_enqueue(link, LINKS_CLOSING);
    graphene_link_wake(link);
}

void graphene_link_abort(struct graphene_link *link)
{
    graphene_outbox_free(&link->outbox);
    graphene_link_close(link);
}

void graphene_link_evict(struct graphene_link *link)
{
    if (link->queue != LINKS_GREETING || link->outbox.frames.size > 0) {
        graphene_link_abort(link);
        return;
    }
    if (!link->awaits_turn && !link->session) /* a pending session is charged when it ends */
        graphene_server_charge(link->server, &link->address);
    graphene_server_refuse(link->server, &link->address, HERMES_ERR_BUSY, NULL, &link->outbox.frames);
    graphene_link_close(link);
}

static void refuse(struct graphene_link *link, hermes_status failure, const struct graphene_frame *frame)
{
    graphene_server_refuse(link->server, &link->address, failure, frame, &link->outbox.frames);
    graphene_link_close(link);
}

static void start_greeting(struct graphene_link *link)
{
    struct graphene_server *server = link->server;

    enqueue(link, LINKS_GREETING);
    if (server->greeting_links > server->options.max_pending)
        graphene_link_evict(TAILQ_FIRST(&server->links[LINKS_GREETING]));
}

hermes_status graphene_link_new(struct graphene_link **out, struct graphene_server *server,
                                const struct hermes_address *from, void (*wake)(void *context), void *context)
{
    REQUIRE(!server_is_forked(server), HERMES_ERR_INVALID, "a server does not survive fork()");
    struct graphene_link *link = malloc(sizeof *link);
    REQUIRE_MEMORY(link);

    *link = (struct graphene_link){.server = server, .address = *from, .wake = wake, .wake_context = context};
    server->stats.links++;
    start_greeting(link);
    *out = link;
    return HERMES_OK;
}

void graphene_link_free(struct graphene_link *link)
{
    if (!link)
        return;

    struct graphene_server *server = link->server;
    link->wake = NULL;
    if (link->data && link->queue == LINKS_GREETING) /* an extension's exchange, abandoned halfway */
        graphene_server_charge(server, &link->address);
    if (link->data && server->extension.link_freed)
        server->extension.link_freed(server->extension.context, link);
    if (link->session)
        graphene_session_lose_link(link->session);
    give_up_turn(link);
    dequeue(link);
    server->stats.links--;
    hermes_buffer_free(&link->inbox);
    graphene_outbox_free(&link->outbox);
    free(link);
}

static hermes_status answer_query(struct graphene_link *link, struct hermes_bytes body)
{
    const struct graphene_server_options *options = &link->server->options;
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct hermes_reader in = hermes_reader_of(body);

    REQUIRE(hermes_read_u8(&in) == QUERY_VERSION && options->query, HERMES_ERR_VERSION, "no such query is served");
    hermes_status status = options->query(options->context, &link->address, in.rest, &reply);
    if (status == HERMES_OK)
        status = reply.size > GRAPHENE_QUERY_REPLY_LIMIT ? HERMES_ERR_LIMIT : reply.failure;

    uint8_t code = (uint8_t)status;
    graphene_frame_write(&link->outbox.frames, FRAME_REPLY,
                         GRAPHENE_PARTS(HERMES_BYTES(&code, 1), code ? NO_BYTES : hermes_buffer_bytes(&reply)));
    graphene_link_close(link);
    return HERMES_OK;
}

static hermes_status read_pub(struct graphene_link *link, struct hermes_bytes body)
{
    REQUIRE(!link->session && link->queue == LINKS_GREETING, HERMES_ERR_MALFORMED, "a stream has one handshake");
    TRY(graphene_server_read_pub(&link->session, link->server, &link->address, body, &link->outbox.frames));
    link->session->link = link;
    return HERMES_OK;
}

static hermes_status read_recon(struct graphene_link *link, const struct graphene_frame *frame)
{
    struct graphene_route route = {.link = link, .from = &link->address};
    struct graphene_session *session = NULL;

    TRY(graphene_server_read_recon(&session, link->server, &route, frame, &link->outbox.frames));
    graphene_session_greeted(session);
    return HERMES_OK;
}

static bool is_for_extension(const struct graphene_server *server, uint8_t type)
{
    return server->extension.frame && type >= GRAPHENE_FIRST_EXTENSION && type <= GRAPHENE_LAST_EXTENSION;
}

/* A RECON is let through even from a source in debt: it is cheap, and may be an honest neighbour's. */
static hermes_status read_greeting(struct graphene_link *link, const struct graphene_frame *frame)
{
    struct graphene_server *server = link->server;

    if (frame->type != FRAME_RECON)
        TRY(graphene_server_check_source(server, &link->address));
    if (frame->type == FRAME_QUERY)
        return answer_query(link, frame->body);
    REQUIRE(server->options.policy.level > GRAPHENE_CLEAR, HERMES_ERR_VERSION, "the client has another policy");
    if (frame->type == FRAME_PUB)
        return read_pub(link, frame->body);
    if (frame->type == FRAME_RECON)
        return read_recon(link, frame);
    REQUIRE(is_for_extension(server, frame->type), HERMES_ERR_MALFORMED, "the peer does not speak Graphene");
    return server->extension.frame(server->extension.context, link, frame);
}

hermes_status graphene_link_open_in_clear(struct graphene_link *link)
{
    struct graphene_server *server = link->server;
    struct graphene_import import = {0};
    struct graphene_session *session = NULL;

    TRY(graphene_server_check_room(server));
    graphene_server_propose(server, import.sid, &import.lifetime_s);
    TRY(graphene_session_new(&session, server, &import, &(struct graphene_peer){.address = &link->address}));
    graphene_session_attach(session, &(struct graphene_route){.link = link, .from = &link->address});
    graphene_session_greeted(session);
    return HERMES_OK;
}

/* A stream that starts with REQ is at level CLEAR. */
static hermes_status open_without_handshake(struct graphene_link *link)
{
    REQUIRE(link->server->open_in_clear, HERMES_ERR_VERSION, "the client has another policy");
    return link->server->open_in_clear(link);
}

static bool take_turn(struct graphene_link *link)
{
    struct graphene_server *server = link->server;

    if (server->budget > 0) {
        server->budget--;
        return true;
    }
    link->awaits_turn = true;
    TAILQ_INSERT_TAIL(&server->turns, link, turn);
    return false;
}

/* This and the next return the size of the frame that they have dealt with, or zero. */
static size_t read_before_session(struct graphene_link *link, struct hermes_bytes bytes)
{
    size_t limit = bytes.data[0] == FRAME_QUERY ? 1 + GRAPHENE_QUERY_LIMIT : GRAPHENE_HANDSHAKE_LIMIT;
    struct graphene_frame frame;

    if (graphene_frame_parse(&frame, bytes, link->queue == LINKS_HELD ? link->held_limit : limit) != HERMES_OK) {
        refuse(link, HERMES_ERR_MALFORMED, NULL);
        return 0;
    }
    if (frame.whole.size == 0 || (frame.type != FRAME_RECON && !take_turn(link)))
        return 0;
    if (link->queue == LINKS_HELD)
        graphene_link_enqueue(link, LINKS_HELD);

    hermes_status status = read_greeting(link, &frame);
    if (status != HERMES_OK)
        refuse(link, status, &frame);
    graphene_link_wake(link);
    return frame.whole.size;
}

static size_t read_in_session(struct graphene_link *link, struct hermes_bytes bytes)
{
    struct graphene_frame frame;

    if (bytes.data[0] != FRAME_REQ) {
        graphene_link_close(link);
        return 0;
    }
    if (graphene_frame_parse(&frame, bytes, link->session->frame_limit) != HERMES_OK) {
        graphene_session_close(link->session, REASON_TOO_LARGE);
        return 0;
    }
    if (frame.whole.size > 0 && graphene_session_read_request(link->session, &frame) != HERMES_OK)
        graphene_link_close(link);
    return frame.whole.size;
}

/* Saves a rekeying the cost of a connection. To the session it is a lost link, which a forger could cause anyway. */
static void start_over(struct graphene_link *link)
{
    graphene_session_lose_link(link->session);
    dequeue(link);
    start_greeting(link);
}

static bool has_room(const struct graphene_link *link)
{
    return graphene_outbox_waiting(&link->outbox).size < OUTBOX_HIGH_WATER;
}

bool graphene_link_wants_input(const struct graphene_link *link)
{
    return link->queue != LINKS_CLOSING && !link->awaits_turn && has_room(link);
}

static size_t read_frames(void *context, struct hermes_bytes bytes)
{
    struct graphene_link *link = context;
    struct hermes_reader in = hermes_reader_of(bytes);

    while (in.rest.size > 0 && graphene_link_wants_input(link)) {
        if (link->queue != LINKS_OPEN && in.rest.data[0] == FRAME_REQ) {
            hermes_status status = open_without_handshake(link);
            if (status != HERMES_OK)
                refuse(link, status, NULL);
            continue;
        }
        if (link->queue == LINKS_OPEN && is_for_extension(link->server, in.rest.data[0])) {
            start_over(link);
            continue;
        }

        size_t used = link->queue == LINKS_OPEN ? read_in_session(link, in.rest) : read_before_session(link, in.rest);
        if (used == 0)
            break;
        hermes_read_view(&in, used);
    }
    return link->queue == LINKS_CLOSING ? bytes.size : bytes.size - in.rest.size;
}

void graphene_link_receive(struct graphene_link *link, struct hermes_bytes input)
{
    if (server_is_forked(link->server) || graphene_inbox_feed(&link->inbox, input, read_frames, link) != HERMES_OK)
        graphene_link_abort(link);
}

void graphene_link_resume(struct graphene_link *link)
{
    give_up_turn(link);
    graphene_link_receive(link, NO_BYTES);
    graphene_link_wake(link);
}

struct hermes_bytes graphene_link_output(const struct graphene_link *link)
{
    return link->outbox.frames.failure == HERMES_OK ? graphene_outbox_waiting(&link->outbox) : NO_BYTES;
}

void graphene_link_sent(struct graphene_link *link, size_t size)
{
    bool was_full = !has_room(link);

    graphene_outbox_sent(&link->outbox, size);
    if (was_full && graphene_link_wants_input(link))
        graphene_link_resume(link);
}

bool graphene_link_is_closed(const struct graphene_link *link)
{
    return link->outbox.frames.failure != HERMES_OK || (link->queue == LINKS_CLOSING && link->outbox.frames.size == 0);
}

void graphene_link_write(struct graphene_link *link, struct hermes_bytes frames)
{
    if (link->queue == LINKS_CLOSING)
        return;
    write_bytes(&link->outbox.frames, frames);
    graphene_link_wake(link);
}

void graphene_link_hold(struct graphene_link *link, size_t frame_limit)
{
    link->held_limit = frame_limit;
    if (link->queue == LINKS_GREETING)
        graphene_link_enqueue(link, LINKS_HELD);
}

void graphene_link_set_data(struct graphene_link *link, void *data)
{
    link->data = data;
}

void *graphene_link_data(const struct graphene_link *link)
{
    return link->data;
}

const struct hermes_address *graphene_link_address(const struct graphene_link *link)
{
    return &link->address;
}
