#include "server/server.h"

#include "trust/record.h"

enum {
    CACHE_LIMIT = 256 * 1024,
    MAX_SESSIONS = 65536,
    MAX_PENDING = 4096,
    HANDSHAKE_MS = 10 * SECOND_MS,
    IDLE_MS = 5 * 60 * SECOND_MS,
    LIFETIME_MS = 60 * 60 * SECOND_MS,
    SWEEP_MS = SECOND_MS,
    SWEEPS_PER_TIMEOUT = 4,
    SHED_GRACE_MS = SECOND_MS /* a handshake younger than this is likely to be honest */
};

DEFINE_AUTO(struct graphene_server, graphene_server_free)

static hermes_status check_options(const struct graphene_server_options *options)
{
    TRY(graphene_policy_check(options->policy));
    TRY(graphene_limits_check(MAX(options->frame_limit, options->response_limit), options->datagram_limit));
    REQUIRE(options->handle, HERMES_ERR_INVALID, "a server needs a handler");
    REQUIRE(options->lifetime_ms <= LIFETIME_MS, HERMES_ERR_INVALID, "a session lasts an hour at most");
    if (options->policy.level == GRAPHENE_CLEAR)
        return HERMES_OK;
    REQUIRE(options->identity, HERMES_ERR_INVALID, "a server needs an identity");
    REQUIRE(!options->admit_strangers || options->policy.sig == GRAPHENE_UNSIGNED, HERMES_ERR_INVALID,
            "a stranger's signatures cannot be checked, so a policy that signs cannot admit strangers");
    return graphene_record_check_group(graphene_identity_record(options->identity), options->policy);
}

static void fill_defaults(struct graphene_server_options *options)
{
    OR_DEFAULT(options->cache_limit, CACHE_LIMIT);
    OR_DEFAULT(options->frame_limit, GRAPHENE_FRAME_LIMIT);
    OR_DEFAULT(options->response_limit, GRAPHENE_FRAME_LIMIT);
    OR_DEFAULT(options->datagram_limit, GRAPHENE_DATAGRAM_LIMIT);
    OR_DEFAULT(options->max_sessions, MAX_SESSIONS);
    OR_DEFAULT(options->max_pending, MAX_PENDING);
    OR_DEFAULT(options->handshake_ms, HANDSHAKE_MS);
    OR_DEFAULT(options->idle_ms, IDLE_MS);
    OR_DEFAULT(options->lifetime_ms, LIFETIME_MS);
}

static hermes_status server_new(struct graphene_server **out, const struct graphene_server_options *options,
                                const struct graphene_suite *suite, link_opener_fn *open_in_clear)
{
    TRY(check_options(options));
    AUTO(graphene_server_free) struct graphene_server *server = calloc(1, sizeof *server);
    REQUIRE_MEMORY(server);

    for (size_t i = 0; i < SESSION_QUEUES; i++)
        TAILQ_INIT(&server->sessions[i]);
    for (size_t i = 0; i < LINK_QUEUES; i++)
        TAILQ_INIT(&server->links[i]);
    TAILQ_INIT(&server->turns);
    TAILQ_INIT(&server->datagrams);
    server->options = *options;
    server->signing = options->policy.sig == GRAPHENE_UNSIGNED ? NULL : suite->signing;
    server->lookups = suite->lookups;
    server->open_in_clear = open_in_clear;
    server->budget = HANDSHAKES_PER_TICK;
    fill_defaults(&server->options);
    graphene_identity_retain(options->identity);
    TRY(graphene_sealer_init(&server->sealer, suite->levels[options->policy.level],
                             suite->algorithms->ciphers[options->policy.aead]));
    server->memo = hermes_secret_alloc_wipe_on_fork(GRAPHENE_NOISE_MEMO_SIZE);
    REQUIRE_MEMORY(server->memo);
    graphene_guard_init(&server->guard);
    *out = TAKE(server);
    return HERMES_OK;
}

hermes_status graphene_server_new(struct graphene_server **out, const struct graphene_server_options *options)
{
    return server_new(out, options, &graphene_full_suite,
                      options->policy.level == GRAPHENE_CLEAR ? graphene_link_open_in_clear : NULL);
}

hermes_status graphene_server_new_sodium(struct graphene_server **out, const struct graphene_server_options *options)
{
    TRY(graphene_sodium_suite_check(options->policy, options->directory));
    return server_new(out, options, &graphene_sodium_suite, NULL);
}

void graphene_server_forget_port(struct graphene_server *server, const struct graphene_port *port)
{
    if (server->udp)
        server->udp->forget_port(server, port);
}

void graphene_server_free(struct graphene_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < SESSION_QUEUES; i++)
        TAILQ_FOREACH_REMOVING (session, &server->sessions[i], entry)
            if (i != SESSIONS_ENDING)
                graphene_session_enqueue(session, SESSIONS_ENDING);
    while (!TAILQ_EMPTY(&server->sessions[SESSIONS_ENDING]))
        graphene_session_close(TAILQ_FIRST(&server->sessions[SESSIONS_ENDING]), REASON_ENDED);
    graphene_server_forget_port(server, NULL);
    hermes_buffer_free(&server->datagram);
    hermes_secret_free(server->memo);
    graphene_sealer_free(&server->sealer);
    if (server->signing)
        server->signing->release(server->delegation);
    graphene_identity_release(server->options.identity);
    free(server);
}

void graphene_server_extend(struct graphene_server *server, const struct graphene_extension *extension)
{
    server->extension = *extension;
}

struct graphene_server_stats graphene_server_stats(const struct graphene_server *server)
{
    return server->stats;
}

void graphene_server_charge(struct graphene_server *server, const struct hermes_address *source)
{
    if (!server->options.behind_front_end)
        graphene_guard_charge(&server->guard, source, server_uptime(server));
}

hermes_status graphene_server_check_source(struct graphene_server *server, const struct hermes_address *source)
{
    REQUIRE(graphene_guard_allows(&server->guard, source, server_uptime(server)), HERMES_ERR_BUSY,
            "too many handshakes from this address have failed");
    return HERMES_OK;
}

void graphene_server_refuse(struct graphene_server *server, const struct hermes_address *source, hermes_status failure,
                            const struct graphene_frame *frame, struct hermes_buffer *out)
{
    const uint8_t *sid = frame ? graphene_frame_sid(frame) : NULL;

    if (failure == HERMES_ERR_BUSY) {
        server->stats.throttled++;
    } else {
        server->stats.refused++;
        graphene_server_charge(server, source);
    }
    if (sid && (failure == HERMES_ERR_NOT_FOUND || failure == HERMES_ERR_EXISTS))
        graphene_hint_write_expired(out, sid);
    else
        graphene_hint_write(out, failure);
}

static struct graphene_session *least_valuable(const struct graphene_server *server)
{
    struct graphene_session *stranger = TAILQ_FIRST(&server->sessions[SESSIONS_STRANGERS]);

    return stranger ? stranger : TAILQ_FIRST(&server->sessions[SESSIONS_DETACHED]);
}

hermes_status graphene_server_check_room(struct graphene_server *server)
{
    REQUIRE(server->stats.sessions < server->options.max_sessions || least_valuable(server), HERMES_ERR_BUSY,
            "the server has all the sessions that it may");
    return HERMES_OK;
}

void graphene_server_make_room(struct graphene_server *server)
{
    if (server->stats.sessions >= server->options.max_sessions && least_valuable(server))
        graphene_session_close(least_valuable(server), REASON_OVERLOAD);
}

static struct graphene_link *first_older(const struct graphene_server *server, enum link_queue queue, uint64_t age_ms)
{
    struct graphene_link *link = TAILQ_FIRST(&server->links[queue]);

    return link && link->since_ms + age_ms <= server_uptime(server) ? link : NULL;
}

bool graphene_server_shed(struct graphene_server *server)
{
    struct graphene_link *link = first_older(server, LINKS_CLOSING, SHED_GRACE_MS);
    struct graphene_session *stranger = TAILQ_FIRST(&server->sessions[SESSIONS_STRANGERS]);

    if (!link)
        link = first_older(server, LINKS_GREETING, SHED_GRACE_MS);
    if (!link)
        link = first_older(server, LINKS_HELD, SHED_GRACE_MS);
    if (link) {
        graphene_link_evict(link);
        return true;
    }
    while (stranger && !stranger->link)
        stranger = TAILQ_NEXT(stranger, entry);
    if (stranger)
        graphene_session_close(stranger, REASON_OVERLOAD);
    return stranger != NULL;
}

/* Judges all before ending any, since an ended callback may end others. */
static void sweep_sessions(struct graphene_server *server, uint64_t now)
{
    struct graphene_session *ending;

    for (size_t i = 0; i < SESSIONS_ENDING; i++) {
        TAILQ_FOREACH_REMOVING (session, &server->sessions[i], entry) {
            session->reason = graphene_session_verdict(session, now);
            if (session->reason && i == SESSIONS_PENDING)
                graphene_server_charge(server, &session->address);
            if (session->reason)
                graphene_session_enqueue(session, SESSIONS_ENDING);
        }
    }
    while ((ending = TAILQ_FIRST(&server->sessions[SESSIONS_ENDING])))
        graphene_session_close(ending, ending->reason);
}

static void sweep_links(struct graphene_server *server)
{
    struct graphene_link *link;

    TAILQ_FOREACH_REMOVING (closing, &server->links[LINKS_CLOSING], entry)
        if (closing->since_ms + server->options.handshake_ms <= server_uptime(server))
            graphene_link_abort(closing);
    while ((link = first_older(server, LINKS_GREETING, server->options.handshake_ms)))
        graphene_link_evict(link);
    while ((link = first_older(server, LINKS_HELD, server->options.idle_ms)))
        graphene_link_abort(link);
    TAILQ_FOREACH (link, &server->links[LINKS_OPEN], entry) {
        if (link->inbox.size == 0)
            hermes_buffer_free(&link->inbox);
        if (link->outbox.frames.size == 0)
            graphene_outbox_free(&link->outbox);
    }
}

uint64_t graphene_server_deadline(const struct graphene_server *server)
{
    if (!TAILQ_EMPTY(&server->turns) || !TAILQ_EMPTY(&server->datagrams))
        return 0;
    return server->stats.links + server->stats.sessions + server->stats.pending > 0 ? server->sweep_ms : HERMES_NEVER;
}

void graphene_server_tick(struct graphene_server *server)
{
    const struct graphene_server_options *options = &server->options;
    uint64_t now = clock_now(options->clock);

    for (server->budget = HANDSHAKES_PER_TICK;
         server->budget > 0 && server->datagram_count + !TAILQ_EMPTY(&server->turns) > 0;) {
        if (!TAILQ_EMPTY(&server->turns))
            graphene_link_resume(TAILQ_FIRST(&server->turns));
        if (server->budget > 0 && server->datagram_count > 0)
            server->udp->resume(server);
    }
    if (now < server->sweep_ms)
        return;
    server->sweep_ms = now + 1 + MIN(SWEEP_MS, MIN(options->handshake_ms, options->idle_ms) / SWEEPS_PER_TIMEOUT);
    sweep_links(server);
    sweep_sessions(server, server_uptime(server));
}
