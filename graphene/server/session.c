#include "server/server.h"

static uint64_t *counter_of(struct graphene_server *server, enum session_queue queue)
{
    if (queue == SESSIONS_ENDING)
        return NULL;
    return queue == SESSIONS_PENDING ? &server->stats.pending : &server->stats.sessions;
}

static void dequeue(struct graphene_session *session)
{
    uint64_t *counter = counter_of(session->server, session->queue);

    TAILQ_REMOVE(&session->server->sessions[session->queue], session, entry);
    if (counter)
        --*counter;
}

static void enqueue(struct graphene_session *session, enum session_queue queue)
{
    uint64_t *counter = counter_of(session->server, queue);

    session->queue = queue;
    TAILQ_INSERT_TAIL(&session->server->sessions[queue], session, entry);
    if (counter)
        ++*counter;
}

void graphene_session_enqueue(struct graphene_session *session, enum session_queue queue)
{
    dequeue(session);
    enqueue(session, queue);
}

static bool is_open(const struct graphene_session *session)
{
    return session->queue != SESSIONS_PENDING && session->queue != SESSIONS_ENDING;
}

static void rank(struct graphene_session *session)
{
    enum session_queue trusted = session->link ? SESSIONS_KEPT : SESSIONS_DETACHED;

    graphene_session_enqueue(session, session->kept ? trusted : SESSIONS_STRANGERS);
}

void graphene_session_touch(struct graphene_session *session)
{
    session->used_ms = server_uptime(session->server);
    if (is_open(session))
        rank(session);
}

static hermes_status admit(struct graphene_session *session, const struct graphene_import *import)
{
    struct graphene_server *server = session->server;

    REQUIRE(!graphene_server_find_session(server, session->sid), HERMES_ERR_EXISTS, "the session exists already");
    REQUIRE_MEMORY(tsearch(session, &server->sids, compare_sids));
    if (import->key) {
        session->key = hermes_secret_alloc_wipe_on_fork(GRAPHENE_SESSION_KEY_SIZE);
        REQUIRE_MEMORY(session->key);
        memcpy(session->key, import->key, GRAPHENE_SESSION_KEY_SIZE);
    }

    hermes_status status = server->options.admit ? server->options.admit(server->options.context, session) : HERMES_OK;
    session->admitted = status == HERMES_OK;
    return status == HERMES_OK || status == HERMES_ERR_BUSY ? status : HERMES_ERR_DENIED;
}

static void drop_oldest_pending(struct graphene_server *server)
{
    struct graphene_session *oldest = TAILQ_FIRST(&server->sessions[SESSIONS_PENDING]);

    graphene_server_charge(server, &oldest->address);
    graphene_session_close(oldest, REASON_OVERLOAD);
}

hermes_status graphene_session_new(struct graphene_session **out, struct graphene_server *server,
                                   const struct graphene_import *import, const struct graphene_peer *peer)
{
    const struct graphene_server_options *options = &server->options;
    uint64_t lifetime_ms =
        (uint64_t)graphene_import_lifetime(import, server->signing, clock_date(options->clock)) * SECOND_MS;
    struct graphene_session *session = calloc(1, sizeof *session + peer->dh_key.size);

    REQUIRE_MEMORY(session);
    if (server->stats.pending >= options->max_pending)
        drop_oldest_pending(server);
    memcpy(session->sid, import->sid, sizeof session->sid);
    session->server = server;
    session->used_ms = server_uptime(server);
    session->expires_ms = import->key ? session->used_ms + MIN(lifetime_ms, options->lifetime_ms) : HERMES_NEVER;
    session->address = *peer->address;
    session->frame_limit = options->frame_limit;
    session->record = graphene_record_retain(import->peer);
    session->kept = import->peer != NULL;
    if (import->key) {
        memcpy(session->kid, peer->kid, sizeof session->kid);
        memcpy(session->dh_key, peer->dh_key.data, peer->dh_key.size);
        session->dh_key_size = peer->dh_key.size;
    }
    if (server->signing)
        server->signing->begin(&session->witness, import);
    TAILQ_INIT(&session->calls);
    enqueue(session, SESSIONS_PENDING);

    hermes_status status = admit(session, import);
    if (status != HERMES_OK) {
        graphene_session_close(session, REASON_ENDED);
        return status;
    }
    *out = session;
    return HERMES_OK;
}

/* Returns the stream that it was on, if any. */
static struct graphene_link *detach(struct graphene_session *session)
{
    struct graphene_link *link = TAKE(session->link);

    if (link)
        link->session = NULL;
    session->port = NULL;
    graphene_seal_end(&session->server->sealer, &session->seal);
    if (session->echo)
        session->server->udp->forget_echo(session);
    return link;
}

void graphene_session_attach(struct graphene_session *session, const struct graphene_route *route)
{
    struct graphene_link *older = detach(session);

    if (older && older != route->link)
        graphene_link_abort(older);
    session->link = route->link;
    session->port = route->port;
    session->address = *route->from;
    if (!route->link)
        return;
    if (route->link->session) /* a pending one that this stream made and then passed over */
        detach(route->link->session);
    route->link->session = session;
    graphene_link_enqueue(route->link, LINKS_OPEN);
}

/* Making room runs the ended callback, which may end this session too. */
void graphene_session_greeted(struct graphene_session *session)
{
    struct graphene_server *server = session->server;
    uint8_t sid[GRAPHENE_SID_SIZE];

    if (is_open(session)) {
        server->stats.reconnections++;
        graphene_session_touch(session);
        return;
    }
    memcpy(sid, session->sid, sizeof sid);
    graphene_server_make_room(server);
    if (!graphene_server_find_session(server, sid))
        return;
    server->stats.handshakes++;
    session->used_ms = server_uptime(server);
    rank(session);
    if (server->extension.session_opened)
        server->extension.session_opened(server->extension.context, session);
}

void graphene_session_lose_link(struct graphene_session *session)
{
    struct graphene_server *server = session->server;

    detach(session);
    session->lost_ms = server_uptime(server);
    if (server->options.single_link || !session->key) {
        if (session->queue == SESSIONS_PENDING)
            graphene_server_charge(server, &session->address);
        graphene_session_close(session, REASON_ENDED);
    } else if (is_open(session)) {
        rank(session);
    }
}

uint64_t graphene_session_absence_ms(const struct graphene_session *session)
{
    uint64_t since_ms = session->port ? session->used_ms : session->lost_ms;

    return session->link ? 0 : MAX(server_uptime(session->server) - since_ms, 1);
}

enum graphene_reason graphene_session_verdict(const struct graphene_session *session, uint64_t now_ms)
{
    const struct graphene_server_options *options = &session->server->options;
    uint32_t patience = session->queue == SESSIONS_PENDING ? options->handshake_ms : options->idle_ms;

    if (now_ms >= session->expires_ms || (session->running == 0 && now_ms >= session->used_ms + patience))
        return REASON_EXPIRED;
    if (session->record && options->directory &&
        session->server->lookups->recheck(options->directory, session->record) != HERMES_OK)
        return REASON_DISTRUSTED;
    return 0;
}

void graphene_session_send(struct graphene_session *session, uint8_t type, const struct hermes_bytes *parts,
                           size_t count)
{
    struct graphene_server *server = session->server;
    struct graphene_link *link = session->link;

    if (session->port) {
        server->udp->send(session, type, parts, count);
    } else if (link && link->queue == LINKS_OPEN) {
        if (graphene_seal(&server->sealer, &session->seal, &link->outbox.frames, type, parts, count) != HERMES_OK)
            graphene_link_close(link);
        graphene_link_wake(link);
    }
}

void graphene_session_close(struct graphene_session *session, enum graphene_reason reason)
{
    struct graphene_server *server = session->server;
    uint8_t code = (uint8_t)reason;

    if (session->ended)
        return;
    session->ended = true;
    graphene_session_send(session, FRAME_EXP, GRAPHENE_PARTS(HERMES_BYTES(&code, 1)));
    struct graphene_link *link = detach(session);
    if (link && link->queue == LINKS_GREETING)
        graphene_hint_write(&link->outbox.frames, HERMES_ERR_BUSY);
    if (link)
        graphene_link_close(link);

    if (graphene_server_find_session(server, session->sid) == session)
        tdelete(session, &server->sids, compare_sids);
    dequeue(session);
    session->queue = SESSIONS_ENDING;
    graphene_session_drop_calls(session);
    hermes_secret_free(TAKE(session->key));
    if (session->admitted && server->options.ended)
        server->options.ended(server->options.context, session);
    graphene_witness_free(&session->witness);
    graphene_record_release(session->record);
    free(session);
}

void graphene_session_end(struct graphene_session *session)
{
    graphene_session_close(session, REASON_ENDED);
}

void graphene_session_retire(struct graphene_session *session)
{
    session->retired = true;
    if (session->running == 0)
        graphene_session_close(session, REASON_ENDED);
}

void graphene_session_charge(struct graphene_session *session)
{
    graphene_server_charge(session->server, &session->address);
}

void graphene_session_keep(struct graphene_session *session)
{
    session->kept = true;
    if (is_open(session))
        rank(session);
}

struct graphene_session *graphene_server_find_session(struct graphene_server *server,
                                                      const uint8_t sid[GRAPHENE_SID_SIZE])
{
    return tree_find(&server->sids, sid, compare_sids);
}

const uint8_t *graphene_session_sid(const struct graphene_session *session)
{
    return session->sid;
}

const struct graphene_record *graphene_session_record(const struct graphene_session *session)
{
    return session->record;
}

struct hermes_bytes graphene_session_dh_key(const struct graphene_session *session)
{
    return HERMES_BYTES(session->dh_key, session->dh_key_size);
}

const uint8_t *graphene_session_kid(const struct graphene_session *session)
{
    return session->kid;
}

const struct hermes_address *graphene_session_address(const struct graphene_session *session)
{
    return &session->address;
}

void graphene_session_set_data(struct graphene_session *session, void *data)
{
    session->data = data;
}

void *graphene_session_data(const struct graphene_session *session)
{
    return session->data;
}

void graphene_session_set_frame_limit(struct graphene_session *session, size_t limit)
{
    session->frame_limit = limit;
}
