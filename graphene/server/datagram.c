/* The server's end of UDP. Until a cookie has proved an address, it stores nothing and sends no more than it got. */
#include "server/server.h"

/* A PUB that waits for its turn. */
struct held_datagram {
    TAILQ_ENTRY(held_datagram) entry;
    const struct graphene_port *port;
    struct hermes_address from;
    size_t size;
    uint8_t bytes[];
};

static void send_datagram(struct graphene_server *server, const struct graphene_port *port,
                          const struct hermes_address *to)
{
    if (server->datagram.failure == HERMES_OK && server->datagram.size > 0)
        port->send(port->context, to, hermes_buffer_bytes(&server->datagram));
    server->datagram.size = 0;
    server->datagram.failure = HERMES_OK;
}

static void send_sealed(struct graphene_session *session, uint8_t type, const struct hermes_bytes *parts, size_t count)
{
    struct graphene_server *server = session->server;

    if (graphene_seal(&server->sealer, &session->seal, &server->datagram, type, parts, count) == HERMES_OK)
        send_datagram(server, session->port, &session->address);
}

static void hash_greeting(uint8_t hash[GRAPHENE_HASH_SIZE], const struct hermes_address *from, struct hermes_bytes body)
{
    uint8_t address[ADDRESS_KEY_SIZE];

    graphene_address_key(address, from);
    graphene_hash(hash, GRAPHENE_PARTS(ARRAY_BYTES(address), body));
}

static void forget_echo(struct graphene_session *session)
{
    tdelete(session->echo, &session->server->echoes, compare_hashes);
    free(TAKE(session->echo));
}

/* Without memory for it, a repeated greeting is treated as a new one. */
static void keep_echo(struct graphene_session *session, const uint8_t *hash, struct hermes_bytes answer)
{
    session->echo = malloc(sizeof *session->echo + answer.size);
    if (!session->echo)
        return;
    memcpy(session->echo->hash, hash, sizeof session->echo->hash);
    memcpy(session->echo->answer, answer.data, answer.size);
    session->echo->size = answer.size;
    tsearch(session->echo, &session->server->echoes, compare_hashes);
}

static hermes_status hold(struct graphene_server *server, const struct graphene_route *route, struct hermes_bytes bytes)
{
    REQUIRE(server->datagram_count < server->options.max_pending, HERMES_ERR_BUSY, "too many handshakes are waiting");
    struct held_datagram *held = malloc(sizeof *held + bytes.size);
    REQUIRE_MEMORY(held);

    *held = (struct held_datagram){.port = route->port, .from = *route->from, .size = bytes.size};
    memcpy(held->bytes, bytes.data, bytes.size);
    TAILQ_INSERT_TAIL(&server->datagrams, held, entry);
    server->datagram_count++;
    return HERMES_OK;
}

static hermes_status read_pub(struct graphene_session **out, struct graphene_server *server,
                              const struct graphene_route *route, const struct graphene_frame *frame,
                              struct hermes_buffer *answer)
{
    TRY(graphene_server_check_source(server, route->from));
    if (server->budget == 0)
        return hold(server, route, frame->whole);
    server->budget--;
    return graphene_server_read_pub(out, server, route->from, frame->body, answer);
}

static hermes_status read_recon(struct graphene_session **out, struct graphene_server *server,
                                const struct graphene_route *route, const struct graphene_frame *frame,
                                struct hermes_buffer *answer)
{
    TRY(graphene_server_read_recon(out, server, route, frame, answer));
    graphene_seal_use_datagrams(&(*out)->seal, (*out)->sid);
    return HERMES_OK;
}

/* The answer has a buffer of its own, because a handshake may end another session, which sends a datagram too. */
static void read_greeting(struct graphene_server *server, const struct graphene_route *route,
                          struct graphene_frame frame)
{
    AUTO_BUFFER struct hermes_buffer answer = {0};
    struct graphene_session *session = NULL;
    uint8_t hash[GRAPHENE_HASH_SIZE];

    frame.body.size -= COOKIE_SIZE;
    hash_greeting(hash, route->from, frame.body);
    const struct greeting_echo *echo = tree_find(&server->echoes, hash, compare_hashes);
    if (echo) {
        route->port->send(route->port->context, route->from, HERMES_BYTES(echo->answer, echo->size));
        return;
    }

    hermes_status status = frame.type == FRAME_PUB ? read_pub(&session, server, route, &frame, &answer)
                                                   : read_recon(&session, server, route, &frame, &answer);
    if (status == HERMES_ERR_EXISTS) /* a hint would make the client give up a session that is well */
        return;
    if (status != HERMES_OK)
        graphene_server_refuse(server, route->from, status, &frame, &answer);
    if (answer.size > 0 && answer.failure == HERMES_OK) {
        route->port->send(route->port->context, route->from, hermes_buffer_bytes(&answer));
        if (session)
            keep_echo(session, hash, hermes_buffer_bytes(&answer));
    }
    if (session && frame.type == FRAME_RECON)
        graphene_session_greeted(session);
}

static bool is_on_route(const struct graphene_session *session, const struct graphene_route *route)
{
    uint8_t known[ADDRESS_KEY_SIZE];
    uint8_t seen[ADDRESS_KEY_SIZE];

    graphene_address_key(known, &session->address);
    graphene_address_key(seen, route->from);
    return session->port == route->port && memcmp(known, seen, sizeof known) == 0;
}

static void offer_cookie(struct graphene_server *server, const struct graphene_route *route)
{
    graphene_guard_write_cookie(&server->guard, route->from, &server->datagram, server_uptime(server));
    send_datagram(server, route->port, route->from);
}

static void read_request(struct graphene_server *server, const struct graphene_route *route,
                         const struct graphene_frame *frame)
{
    const uint8_t *sid = graphene_frame_sid(frame);
    struct graphene_session *session = graphene_server_find_session(server, sid);

    if (!session) {
        graphene_hint_write_expired(&server->datagram, sid);
        send_datagram(server, route->port, route->from);
    } else if (!is_on_route(session, route)) {
        offer_cookie(server, route);
    } else {
        IGNORE(
            graphene_session_read_request(session, frame)); /* anybody can send a datagram, so a bad one is dropped */
    }
}

static void read_datagram(struct graphene_server *server, const struct graphene_port *port,
                          const struct hermes_address *from, struct hermes_bytes datagram)
{
    const struct graphene_server_options *options = &server->options;
    struct graphene_route route = {.port = port, .from = from};
    struct graphene_frame frame;

    if (server_is_forked(server) || options->policy.level < GRAPHENE_PROTECT || datagram.size < COOKIE_HINT_SIZE ||
        !graphene_frame_parse_datagram(&frame, datagram))
        return;
    if (frame.type == FRAME_REQ)
        read_request(server, &route, &frame);
    if ((frame.type != FRAME_PUB && frame.type != FRAME_RECON) || frame.body.size > GRAPHENE_HANDSHAKE_LIMIT)
        return;
    if (options->behind_front_end || graphene_guard_has_cookie(&server->guard, from, &frame, server_uptime(server)))
        read_greeting(server, &route, frame);
    else
        offer_cookie(server, &route);
}

static struct held_datagram *release(struct graphene_server *server, struct held_datagram *held)
{
    TAILQ_REMOVE(&server->datagrams, held, entry);
    server->datagram_count--;
    return held;
}

static void resume(struct graphene_server *server)
{
    AUTO_FREE struct held_datagram *held = release(server, TAILQ_FIRST(&server->datagrams));

    read_datagram(server, held->port, &held->from, HERMES_BYTES(held->bytes, held->size));
}

/* The sessions stay until they are resumed elsewhere or fall idle. */
static void forget_port(struct graphene_server *server, const struct graphene_port *port)
{
    struct graphene_session *session;

    TAILQ_FOREACH_REMOVING (held, &server->datagrams, entry)
        if (!port || held->port == port)
            free(release(server, held));
    for (size_t i = 0; i < SESSION_QUEUES; i++)
        TAILQ_FOREACH (session, &server->sessions[i], entry)
            if (session->port == port)
                session->port = NULL;
}

/* The only way into this file, so a program that receives no datagrams does not contain it. */
void graphene_server_receive_datagram(struct graphene_server *server, const struct graphene_port *port,
                                      const struct hermes_address *from, struct hermes_bytes datagram)
{
    static const struct server_udp udp = {send_sealed, forget_echo, resume, forget_port};

    server->udp = &udp;
    read_datagram(server, port, from, datagram);
}
