/* A peer's request on its way to the node, and the reply on its way back. */
#include "control/internal.h"

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "network/reply.h"
#include "process.h"
#include "report/counters.h"

enum {
    BEHIND_TIMEOUTS = 20 /* by default a minute, within which a peer tries again */
};

struct request {
    struct letter letter;
    struct control *control;
    struct graphene_call *call;
    struct channel_key peer;
    struct lane *lane;
    enum request_type type;
    size_t size;
    uint64_t arrived_ms;
    bool modest; /* so if it is served late, its sender is not to blame */
    struct hermes_buffer message;
    struct hermes_buffer reply;
};

/* On the event loop. */
static void send_reply(struct letter *letter)
{
    AUTO_FREE struct request *request = (struct request *)letter;
    struct control *control = request->control;

    reply_send(request->call, &request->reply);
    hermes_buffer_free(&request->reply);
    control->in_flight--;
    pthread_mutex_lock(&control->mutex);
    lanes_release(&control->requests, request->lane, request->size);
    pthread_mutex_unlock(&control->mutex);
}

static bool is_late(const struct request *request, uint64_t now_ms)
{
    return request->arrived_ms + request->control->options.timeout_ms < now_ms;
}

/* A step of a refresh whose caller has given up would only deepen the backlog. An admin's change is never too late. */
static bool is_stale(const struct request *request, uint64_t now_ms)
{
    bool step_of_refresh = request->type >= REQUEST_PROPOSE && request->type <= REQUEST_PREPARE;

    return step_of_refresh && is_late(request, now_ms);
}

/* On the control thread. */
static void serve(struct letter *letter)
{
    struct request *request = (struct request *)letter;
    struct control *control = request->control;
    struct node_time now = node_time_now();

    /* Polls count too: a node that misses them is never sent a step. */
    if (request->modest && is_late(request, now.ms))
        control->behind_until = now.ms + (uint64_t)BEHIND_TIMEOUTS * control->options.timeout_ms;
    if (!control->node) {
        failure_reply_write(&request->reply, FAIL(HERMES_ERR_BUSY, "the node is stopping"));
    } else if (is_stale(request, now.ms)) {
        failure_reply_write(&request->reply, FAIL(HERMES_ERR_BUSY, "the node is behind with its work"));
        count(&counters.shed[SHED_CONTROL]);
    } else {
        node_handle(control->node, now, &request->peer, hermes_buffer_bytes(&request->message), &request->reply);
    }
    hermes_buffer_free(&request->message);
    request->letter.open = send_reply;
    mailbox_post(control->options.mailbox, &request->letter);
}

static bool enqueue(struct control *control, struct request *request, enum standing standing)
{
    pthread_mutex_lock(&control->mutex);
    request->lane = lanes_push(&control->requests, standing, &request->peer, &request->letter, request->size);
    bool admitted = request->lane != NULL;
    request->modest = admitted && lane_is_modest_peer(request->lane);
    pthread_mutex_unlock(&control->mutex);
    pthread_cond_signal(&control->has_work);
    return admitted;
}

void control_handle(struct control *control, struct graphene_call *call, const struct channel_key *peer,
                    enum standing standing, enum request_type type, struct hermes_bytes request)
{
    struct request *queued = NEW(struct request);

    *queued = (struct request){
        .letter.open = serve,
        .control = control,
        .call = call,
        .peer = *peer,
        .type = type,
        .size = request.size,
        .arrived_ms = hermes_now_ms(),
        .message.secret = type == REQUEST_IMPORT,
    };
    hermes_write(&queued->message, request.data, request.size);
    if (queued->message.failure == HERMES_OK && enqueue(control, queued, standing)) {
        control->in_flight++;
        return;
    }
    hermes_buffer_free(&queued->message);
    free(queued);
    count(&counters.shed[SHED_CONTROL]);
    reply_failure(call, FAIL(HERMES_ERR_BUSY, "the node has too many requests waiting"));
}

size_t control_in_flight(const struct control *control)
{
    return control->in_flight;
}
