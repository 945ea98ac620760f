/* The near end of tunnels. Each connection has a session of its own, so that a front end spreads them and a slow one
 * holds up no other. One READ and one WRITE are open at a time. */
#include <errno.h>
#include <sodium.h>

#include "commands/commands.h"
#include "services/services.h"

struct tunnel {
    struct program *program;
    struct event *acceptable, *pause;
    LIST_HEAD(, connection) connections;
};

struct connection {
    LIST_ENTRY(connection) entry;
    struct graphene_client *client;
    uint8_t id[TUNNEL_ID_SIZE];
    int fd;
    struct event *readable, *writable;
    struct hermes_buffer outgoing, incoming;
    bool opened, sent_all, received_all, delivered_all;
};

static void connection_free(struct connection *connection)
{
    graphene_client_free(connection->client);
    graphene_event_free(connection->readable);
    graphene_event_free(connection->writable);
    if (connection->fd >= 0)
        close_broken(connection->fd);
    hermes_buffer_free(&connection->outgoing);
    hermes_buffer_free(&connection->incoming);
    LIST_REMOVE(connection, entry);
    free(connection);
}

static hermes_status ask(struct connection *connection, enum tunnel_operation operation, struct hermes_bytes data,
                         graphene_response_fn *done)
{
    AUTO_BUFFER struct hermes_buffer payload = {0};

    hermes_write_u8(&payload, TUNNEL_VERSION);
    hermes_write_u8(&payload, (uint8_t)operation);
    write_bytes(&payload, ARRAY_BYTES(connection->id));
    write_bytes(&payload, data);
    TRY(hermes_buffer_status(&payload));

    struct graphene_request request = {.payload = hermes_buffer_bytes(&payload),
                                       .idempotent = operation == TUNNEL_OPEN,
                                       .done = done,
                                       .context = connection};
    return graphene_client_send(connection->client, &request, NULL);
}

static void on_closed(void *context, __attribute__((unused)) const struct graphene_response *response)
{
    connection_free(context);
}

/* Follows every step. After the end, answers that are still on their way are ignored. */
static void go_on(struct connection *connection, hermes_status status)
{
    uint8_t whole = status == HERMES_OK;

    if (connection->fd < 0 || (whole && !(connection->sent_all && connection->delivered_all)))
        return;
    if (!whole)
        cli_warn("a connection %s: %s", connection->opened ? "broke" : "failed", hermes_error_message());
    event_del(connection->readable);
    event_del(connection->writable);
    if (whole)
        close(connection->fd);
    else
        close_broken(connection->fd);
    connection->fd = -1;
    if (!connection->opened || ask(connection, TUNNEL_CLOSE, HERMES_BYTES(&whole, 1), on_closed) != HERMES_OK)
        connection_free(connection);
}

static graphene_response_fn on_read, on_written;

static hermes_status deliver(struct connection *connection)
{
    struct hermes_buffer *incoming = &connection->incoming;
    ssize_t sent = incoming->size > 0 ? send(connection->fd, incoming->data, incoming->size, MSG_NOSIGNAL) : 0;

    REQUIRE_ERRNO(sent >= 0 || graphene_socket_would_block(sent), "cannot write to the local program");
    hermes_buffer_consume(incoming, (size_t)MAX(sent, 0));
    if (incoming->size > 0) {
        event_add(connection->writable, NULL);
        return HERMES_OK;
    }
    if (!connection->received_all)
        return ask(connection, TUNNEL_READ, NO_BYTES, on_read);
    shutdown(connection->fd, SHUT_WR);
    connection->delivered_all = true;
    return HERMES_OK;
}

static hermes_status take_read(struct connection *connection, const struct graphene_response *response)
{
    struct hermes_reader in = hermes_reader_of(response->payload);

    TRY(response->status);
    connection->received_all = hermes_read_bool(&in);
    TRY(hermes_reader_status(&in, "the tunnel's data"));
    write_bytes(&connection->incoming, in.rest);
    TRY(hermes_buffer_status(&connection->incoming));
    return deliver(connection);
}

static void on_read(void *context, const struct graphene_response *response)
{
    if (((struct connection *)context)->fd >= 0)
        go_on(context, take_read(context, response));
}

static void on_finished(void *context, const struct graphene_response *response)
{
    ((struct connection *)context)->sent_all = true;
    go_on(context, response->status);
}

static hermes_status forward(struct connection *connection)
{
    struct hermes_buffer *outgoing = &connection->outgoing;

    if (outgoing->size == 0) {
        uint8_t *space = hermes_write_space(outgoing, READ_SIZE);
        REQUIRE_MEMORY(space);
        ssize_t size = recv(connection->fd, space, READ_SIZE, 0);
        hermes_buffer_truncate(outgoing, (size_t)MAX(size, 0));
        if (size == 0)
            return ask(connection, TUNNEL_FINISH, NO_BYTES, on_finished);
        REQUIRE_ERRNO(size > 0 || graphene_socket_would_block(size), "cannot read from the local program");
    }
    if (outgoing->size > 0)
        return ask(connection, TUNNEL_WRITE, hermes_buffer_bytes(outgoing), on_written);
    event_add(connection->readable, NULL);
    return HERMES_OK;
}

/* OPEN is answered as a WRITE of nothing. */
static hermes_status take_written(struct connection *connection, const struct graphene_response *response)
{
    struct hermes_reader in = hermes_reader_of(response->payload);

    TRY(response->status);
    hermes_buffer_consume(&connection->outgoing, hermes_read_u32(&in));
    TRY_IN(hermes_reader_end(&in, "the tunnel's answer"), "the server does not run with --forward");
    TRY(forward(connection));
    if (connection->opened)
        return HERMES_OK;
    connection->opened = true;
    return deliver(connection);
}

static void on_written(void *context, const struct graphene_response *response)
{
    if (((struct connection *)context)->fd >= 0)
        go_on(context, take_written(context, response));
}

static EVENT_CALLBACK(on_local)
{
    go_on(context, what & EV_READ ? forward(context) : deliver(context));
}

static hermes_status start(struct connection *connection, const struct program *program)
{
    connection->readable = event_new(program->base, connection->fd, EV_READ, on_local, connection);
    connection->writable = event_new(program->base, connection->fd, EV_WRITE, on_local, connection);
    REQUIRE_MEMORY(connection->readable ? connection->writable : NULL);
    randombytes_buf(connection->id, sizeof connection->id);
    TRY(program_new_client(&connection->client, program));
    TRY(graphene_client_attach(connection->client, program->base));
    return ask(connection, TUNNEL_OPEN, NO_BYTES, on_written);
}

static EVENT_CALLBACK(on_acceptable)
{
    struct tunnel *tunnel = context;
    struct hermes_address from;
    AUTO_CLOSE int accepted = graphene_socket_accept(fd, &from);

    if (accepted < 0 && graphene_socket_is_exhausted(errno)) {
        event_del(tunnel->acceptable);
        graphene_timer_set(tunnel->pause, hermes_now_ms() + ACCEPT_PAUSE_MS);
    }

    struct connection *connection = accepted < 0 ? NULL : calloc(1, sizeof *connection);
    if (!connection)
        return;
    connection->fd = accepted;
    accepted = -1;
    LIST_INSERT_HEAD(&tunnel->connections, connection, entry);
    if (start(connection, tunnel->program) != HERMES_OK) {
        cli_warn("a connection failed: %s", hermes_error_message());
        connection_free(connection);
    }
}

static EVENT_CALLBACK(on_pause_over)
{
    event_add(((struct tunnel *)context)->acceptable, NULL);
}

static void tunnel_close(struct tunnel *tunnel)
{
    for (struct connection *next = LIST_FIRST(&tunnel->connections), *connection; (connection = next);) {
        next = LIST_NEXT(connection, entry);
        connection_free(connection);
    }
    graphene_event_free(tunnel->acceptable);
    graphene_event_free(tunnel->pause);
}

/* Connections that are open keep their client, which ends them when it sees the revocation. */
static void on_renewed(void *context, const struct graphene_record *record)
{
    struct program *program = context;
    char kid[2 * GRAPHENE_KID_SIZE + 1];

    graphene_record_release(program->peer);
    program->peer = graphene_record_retain(record);
    cli_note("\"%s\" has new keys, with kid %s", record->name,
             sodium_bin2hex(kid, sizeof kid, record->kid, sizeof record->kid));
}

static hermes_status run(struct program *program)
{
    AUTO(graphene_client_free) struct graphene_client *trial = NULL;
    AUTO_CLOSE int fd = -1;
    CLEANUP(tunnel_close) struct tunnel tunnel = {program};
    struct hermes_address address;

    TRY(program_find_server(program));
    TRY(program_new_client(&trial, program)); /* so that keys that do not fit the policy are reported now */
    TRY(program_subscribe(program));
    if (program->options.text[OPTION_SERVER_NAME])
        TRY(graphene_keys_follow(program->keys, program->peer, on_renewed, program));
    TRY(resolve_first(program->options.text[OPTION_LISTEN], &address));
    TRY(graphene_socket_bind(&fd, SOCK_STREAM, &address));
    tunnel.acceptable = event_new(program->base, fd, EV_READ | EV_PERSIST, on_acceptable, &tunnel);
    tunnel.pause = evtimer_new(program->base, on_pause_over, &tunnel);
    REQUIRE(tunnel.acceptable && tunnel.pause && event_add(tunnel.acceptable, NULL) == 0, HERMES_ERR_MEMORY,
            "out of memory");
    return program_loop(program, &address);
}

int command_tunnel(int argc, char **argv)
{
    static const struct command command = {
        "HOST:PORT",
        "Carries each TCP connection made to --listen to the 'graphene serve --forward' at HOST:PORT. Whoever can "
        "reach --listen speaks as the identity, so keep it on loopback.",
        1,
        1,
        WITH(LISTEN),
        WITH(IDENTITY) | WITH(POLICY) | WITH(SERVER) | WITH(SERVER_NAME) | WITH_KEYSERVER | WITH(REFRESH) |
            WITH(SERIAL_FILE),
        check_client_options,
        run};

    return program_run(&command, argc, argv);
}
