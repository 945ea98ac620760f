#include "internal.h"

#include <hermes/array.h>

struct node_call {
    TAILQ_ENTRY(node_call) link;
    struct slot *slot;
    uint64_t attempt_serial;
    struct channel_key peer;
    enum request_type type;
    struct hermes_bytes own_request; /* only in a call to itself */
};

static struct channel_key *find_silent(const struct node *node, const struct channel_key *peer)
{
    for (size_t i = 0; i < node->silent_count; i++)
        if (channel_key_equal(&node->silent[i], peer))
            return &node->silent[i];
    return NULL;
}

bool peer_silent(const struct node *node, const struct channel_key *peer)
{
    return find_silent(node, peer) != NULL;
}

void peer_heard(struct node *node, const struct channel_key *peer)
{
    struct channel_key *entry = find_silent(node, peer);

    if (entry)
        *entry = node->silent[--node->silent_count];
}

static void peer_fell_silent(struct node *node, const struct channel_key *peer)
{
    if (peer_silent(node, peer))
        return;

    struct channel_key *silent = ARRAY_APPEND(node->silent, node->silent_count);
    if (silent)
        *silent = *peer;
}

void call_send(struct node *node, struct slot *slot, const struct member *to, enum request_type type,
               struct hermes_bytes request)
{
    bool own = channel_key_equal(&to->identity.channel, own_key(node));
    struct node_call *call = malloc(sizeof *call + (own ? request.size : 0));

    if (!call)
        return;
    *call = (struct node_call){
        .slot = slot, .attempt_serial = attempt_serial(slot), .peer = to->identity.channel, .type = type};
    if (own) {
        call->own_request = HERMES_BYTES(memcpy(call + 1, request.data, request.size), request.size);
        TAILQ_INSERT_TAIL(&node->own_calls, call, link);
    } else {
        TAILQ_INSERT_TAIL(&node->calls, call, link);
        node->io.send(node->io.context, call, to, request);
    }
}

static bool for_running_attempt(const struct node_call *call)
{
    return call->attempt_serial != 0 && call->attempt_serial == attempt_serial(call->slot);
}

/* A peer's news is welcome even after the attempt that asked for it. */
static hermes_status finish_sync(struct node *node, const struct node_call *call, struct hermes_reader *fields)
{
    struct sync theirs = sync_read(fields);

    TRY(hermes_reader_end(fields, "its reply"));
    IGNORE(absorb(node, &call->slot->id, &theirs.bundle, &call->peer)); /* its summary shows that it differs from us */
    slot_note_peer(call->slot, &call->peer, &theirs.summary);
    if (for_running_attempt(call))
        attempt_on_summary(node, call->slot, &call->peer, &theirs.summary);
    return HERMES_OK;
}

static void finish(struct node *node, const struct node_call *call, struct hermes_bytes reply)
{
    struct hermes_reader fields;
    hermes_status status = reply_open(&fields, reply);

    if (status == HERMES_OK && call->type == REQUEST_SYNC) {
        status = finish_sync(node, call, &fields);
        if (status == HERMES_OK)
            return;
    }
    if (for_running_attempt(call))
        attempt_on_answer(node, call->slot, &call->peer, call->type, status, &fields);
}

void node_complete(struct node *node, struct node_time now, struct node_call *call, struct hermes_bytes reply)
{
    node->now = now;
    TAILQ_REMOVE(&node->calls, call, link);
    peer_heard(node, &call->peer);
    finish(node, call, reply);
    free(call);
}

void node_fail(struct node *node, struct node_time now, struct node_call *call, const char *why)
{
    node->now = now;
    TAILQ_REMOVE(&node->calls, call, link);
    peer_fell_silent(node, &call->peer);
    slot_note_peer(call->slot, &call->peer, NULL);
    if (for_running_attempt(call))
        attempt_on_answer(node, call->slot, &call->peer, call->type, FAIL(HERMES_ERR_UNREACHABLE, "%s", why), NULL);
    free(call);
}

bool calls_answer_own(struct node *node)
{
    struct node_call *call = TAILQ_FIRST(&node->own_calls);
    AUTO_BUFFER struct hermes_buffer reply = {0};

    if (!call)
        return false;
    TAILQ_REMOVE(&node->own_calls, call, link);
    node_handle(node, node->now, own_key(node), call->own_request, &reply);
    finish(node, call, hermes_buffer_bytes(&reply));
    free(call);
    return true;
}

void calls_free(struct node *node)
{
    TAILQ_CONCAT(&node->calls, &node->own_calls, link);
    for (struct node_call *call = TAILQ_FIRST(&node->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        free(call);
    }
    free(node->silent);
}
