#include "network/service.h"

#include <sys/param.h>

#include <hermes/flow.h>

#include "network/reply.h"
#include "process.h"

enum {
    SESSIONS_MAX = 65536,
    PENDING_MAX = 4096
};

static void on_request(void *context, struct graphene_call *call, struct hermes_bytes request)
{
    struct service *service = context;
    struct graphene_session *session = graphene_call_session(call);
    struct caller caller = {.key = session_peer(session), .address = *graphene_session_address(session)};
    enum standing standing = session_limits_judge(service->limits, session);
    enum request_type type;
    hermes_status status = request_type_of(&type, request);

    if (status != HERMES_OK)
        reply_failure(call, status);
    else if (type == REQUEST_JOINT) /* also while draining, for the runs that are open */
        cosigner_handle(service->signer->cosigner, call, &caller.key, request);
    else if (service->draining)
        reply_failure(call, FAIL(HERMES_ERR_BUSY, "the node is stopping"));
    else if (type == REQUEST_OPERATE)
        signer_handle(service->signer, call, &caller, request);
    else
        control_handle(service->control, call, &caller.key, standing, type, request);
}

static hermes_status on_query(void *context, __attribute__((unused)) const struct hermes_address *from,
                              struct hermes_bytes request, struct hermes_buffer *reply)
{
    const struct keyring *keyring = ((struct service *)context)->keyring;
    struct key_id key_id;

    TRY(members_request_parse(&key_id, request));
    const struct served_key *key = keyring_find(keyring, &key_id);
    REQUIRE(key && keyring->admins, HERMES_ERR_NOT_FOUND, "the node does not know this key");

    const struct roster *newest = key->state->roster;
    const struct roster *in_force = key->state->floor_roster;
    struct bundle bundle = {.admins = keyring->admins->envelope.encoded, .roster = newest->envelope.encoded};
    if (in_force && stamp_compare(&in_force->envelope.stamp, &newest->envelope.stamp) != 0)
        bundle.floor_roster = in_force->envelope.encoded;
    members_reply_write(reply, &bundle);
    return hermes_buffer_status(reply);
}

static hermes_status on_admit(void *context, struct graphene_session *session)
{
    session_limits_enter(((struct service *)context)->limits, session);
    return HERMES_OK;
}

static void on_ended(void *context, struct graphene_session *session)
{
    session_limits_leave(((struct service *)context)->limits, session);
}

hermes_status service_open(struct service *service, struct event_base *base, struct graphene_identity *identity)
{
    /* A quarter of the descriptors stays for the disk, metrics and calls to peers. */
    size_t quarter = process_descriptor_limit() / 4;
    struct graphene_server_options options = {
        .policy = GRAPHENE_POLICY_SODIUM,
        .identity = identity,
        .admit_strangers = true,
        .context = service,
        .handle = on_request,
        .admit = on_admit,
        .ended = on_ended,
        .query = on_query,
        .single_link = true,
        .no_response_cache = true,
        .frame_limit = OBJECTS_FRAME_LIMIT,
        .max_sessions = (uint32_t)MIN(2 * quarter, SESSIONS_MAX),
        .max_pending = (uint32_t)MIN(quarter, PENDING_MAX),
    };

    service->limits = session_limits_new(base, service->keyring, options.max_sessions);
    return graphene_server_new_sodium(&service->server, &options);
}

void service_sweep(struct service *service)
{
    struct graphene_server_stats stats = graphene_server_stats(service->server);

    counters.refused_handshakes = stats.refused;
    counters.throttled_handshakes = stats.throttled;
    session_limits_sweep(service->limits);
    signer_sweep(service->signer);
}

void service_close(struct service *service)
{
    graphene_server_free(TAKE(service->server));
    session_limits_free(TAKE(service->limits));
}
