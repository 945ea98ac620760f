/* Requests, each run at most once: a session remembers every id from its floor up. */
#include <endian.h>

#include "server/server.h"

enum {
    MOST_RUNNING = 2 * GRAPHENE_WINDOW, /* calls that the client has cancelled go on running */
    LONGEST_JUMP = 4 * GRAPHENE_WINDOW, /* each step costs a hash */
    RECONNECT_MS = 5 * SECOND_MS,
    DATAGRAM_SILENCE_MS = 16 * SECOND_MS /* a client that waits asks again within 4 s */
};

static void call_free(struct graphene_call *call)
{
    struct graphene_session *session = call->session;

    if (session) {
        TAILQ_REMOVE(&session->calls, call, entry);
        session->cached -= call->response.size;
    }
    hermes_buffer_free(&call->response);
    graphene_evidence_free(&call->evidence);
    free(call);
}

void graphene_session_raise_floor(struct graphene_session *session, uint32_t floor)
{
    session->floor = floor;
    TAILQ_FOREACH_REMOVING (call, &session->calls, entry) {
        if (call->id >= floor)
            break;
        if (!call->running)
            call_free(call);
    }
}

void graphene_session_drop_calls(struct graphene_session *session)
{
    TAILQ_FOREACH_REMOVING (call, &session->calls, entry) {
        if (call->running) {
            TAILQ_REMOVE(&session->calls, call, entry);
            call->session = NULL;
        } else {
            call_free(call);
        }
    }
}

static void send_result(struct graphene_session *session, uint32_t id, uint8_t code, struct hermes_bytes payload,
                        struct hermes_bytes trailer)
{
    uint32_t number = htobe32(id);

    graphene_session_send(
        session, code ? FRAME_ERR : FRAME_RES,
        GRAPHENE_PARTS(HERMES_BYTES(&number, sizeof number), code ? HERMES_BYTES(&code, 1) : payload, trailer));
}

static void remember(struct graphene_call *call, struct hermes_bytes payload, struct hermes_bytes trailer)
{
    struct graphene_session *session = call->session;
    const struct graphene_server_options *options = &session->server->options;
    bool may_be_asked_again = session->key || session->port;

    call->code = ERR_RESULT_GONE;
    if (options->no_response_cache || !may_be_asked_again ||
        session->cached + payload.size + trailer.size > options->cache_limit)
        return;
    write_bytes(&call->response, payload);
    write_bytes(&call->response, trailer);
    session->cached += call->response.size;
    if (call->response.failure == HERMES_OK)
        call->code = 0;
}

static bool is_awaited(const struct graphene_call *call)
{
    return call->session && call->id >= call->session->floor;
}

bool graphene_call_is_wanted(const struct graphene_call *call)
{
    return is_awaited(call) &&
           graphene_session_absence_ms(call->session) < (call->session->port ? DATAGRAM_SILENCE_MS : RECONNECT_MS);
}

static void finish(struct graphene_call *call, uint8_t code, struct hermes_bytes payload, struct hermes_bytes trailer)
{
    struct graphene_session *session = call->session;

    call->running = false;
    if (is_awaited(call)) {
        send_result(session, call->id, code, payload, trailer);
        call->code = code;
        if (code == 0)
            remember(call, payload, trailer);
        graphene_evidence_free(&call->evidence);
    } else {
        call_free(call);
    }
    if (!session)
        return;
    session->used_ms = server_uptime(session->server);
    if (--session->running == 0 && session->retired)
        graphene_session_close(session, REASON_ENDED);
}

void graphene_call_refuse(struct graphene_call *call, hermes_status status)
{
    finish(call, (uint8_t)graphene_status_from_wire((uint8_t)status), NO_BYTES, NO_BYTES);
}

static hermes_status prepare_response(const struct graphene_call *call, struct hermes_bytes payload,
                                      struct hermes_buffer *trailer)
{
    const struct graphene_session *session = call->session;
    const struct graphene_server_options *options = &session->server->options;
    struct graphene_message message = {call->id, payload, call->evidence.payload_hash};
    uint8_t hash[GRAPHENE_HASH_SIZE];

    if (session->witness.own)
        TRY(session->witness.signing->sign(&session->witness, &message, clock_date(options->clock), trailer, hash));

    size_t size = RES_PREFIX_SIZE + payload.size + trailer->size +
                  graphene_seal_overhead(&session->server->sealer, session->port != NULL);
    bool fits =
        session->port ? GRAPHENE_HEADER_SIZE + size <= options->datagram_limit : size <= options->response_limit;
    return fits ? HERMES_OK : HERMES_ERR_LIMIT;
}

void graphene_call_respond(struct graphene_call *call, struct hermes_bytes payload)
{
    AUTO_BUFFER struct hermes_buffer trailer = {0};
    hermes_status status = is_awaited(call) ? prepare_response(call, payload, &trailer) : HERMES_OK;

    if (status == HERMES_OK)
        finish(call, 0, payload, hermes_buffer_bytes(&trailer));
    else
        graphene_call_refuse(call, status);
}

struct graphene_session *graphene_call_session(const struct graphene_call *call)
{
    return call->session;
}

const struct graphene_evidence *graphene_call_evidence(const struct graphene_call *call)
{
    return call->evidence.receipt.size > 0 ? &call->evidence : NULL;
}

static void run(struct graphene_call *call, struct hermes_bytes payload)
{
    struct graphene_session *session = call->session;
    struct graphene_server *server = session->server;
    struct graphene_message message = {.id = call->id, .payload = payload};
    hermes_status status = ++session->running > MOST_RUNNING ? HERMES_ERR_BUSY : HERMES_OK;

    if (status == HERMES_OK && session->witness.peer)
        status = session->witness.signing->check(&session->witness, session->record, &message, &call->evidence);
    if (status != HERMES_OK) {
        graphene_call_refuse(call, status);
        return;
    }
    server->stats.requests++;
    server->options.handle(server->options.context, call, message.payload);
}

/* Returns why the session must end, or zero. */
static enum graphene_reason take_request(struct graphene_session *session, struct hermes_reader in)
{
    uint32_t id = hermes_read_u32(&in);
    uint8_t lag = hermes_read_u8(&in);
    uint32_t done = id - lag;

    if (in.failed || lag > id || (done > session->floor && done - session->floor > LONGEST_JUMP))
        return REASON_PROTOCOL;
    if (id < session->floor)
        return 0;
    graphene_session_touch(session);
    if (done > session->floor) {
        if (session->key)
            graphene_schedule_roll(session->key, done - session->floor);
        graphene_session_raise_floor(session, done);
    }

    struct graphene_call *earlier = TAILQ_LAST(&session->calls, call_list);
    while (earlier && earlier->id > id)
        earlier = TAILQ_PREV(earlier, call_list, entry);
    if (earlier && earlier->id == id) {
        if (!earlier->running)
            send_result(session, id, earlier->code, hermes_buffer_bytes(&earlier->response), NO_BYTES);
        return 0;
    }

    struct graphene_call *call = malloc(sizeof *call);
    if (!call)
        return REASON_OVERLOAD;
    *call = (struct graphene_call){.session = session, .id = id, .running = true, .response.secret = true};
    if (earlier)
        TAILQ_INSERT_AFTER(&session->calls, earlier, call, entry);
    else
        TAILQ_INSERT_HEAD(&session->calls, call, entry);
    run(call, in.rest);
    return 0;
}

hermes_status graphene_session_read_request(struct graphene_session *session, const struct graphene_frame *frame)
{
    AUTO(graphene_sealer_wipe) struct graphene_sealer *sealer = &session->server->sealer;
    struct hermes_reader in = {0};

    TRY(graphene_open(sealer, &session->seal, frame, &in.rest));
    enum graphene_reason reason = graphene_session_verdict(session, server_uptime(session->server));
    bool too_large = frame->body.size > session->frame_limit ||
                     (session->port && frame->whole.size > session->server->options.datagram_limit);
    if (!reason)
        reason = too_large ? REASON_TOO_LARGE : take_request(session, in);
    if (reason)
        graphene_session_close(session, reason);
    return HERMES_OK;
}
