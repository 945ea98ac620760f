#include "controller/controller.h"

/* A caller's open request. */
struct call {
    LIST_ENTRY(call) siblings;
    struct member *member;
    graphene_response_fn *done;
    void *context;
};

void ccbke_session_wake(struct member *member)
{
    if (!member->channel || member->needs_pump)
        return;
    member->needs_pump = true;
    TAILQ_INSERT_TAIL(&member->controller->to_pump, member, to_pump);
}

static void leave_pump_line(struct member *member)
{
    if (member->needs_pump)
        TAILQ_REMOVE(&member->controller->to_pump, member, to_pump);
    member->needs_pump = false;
}

static void call_free(struct call *call)
{
    call->member->controller->open_calls--;
    LIST_REMOVE(call, siblings);
    free(call);
}

void ccbke_session_end(struct member *member)
{
    leave_pump_line(member);
    graphene_channel_free(TAKE(member->channel));
    while (!LIST_EMPTY(&member->calls))
        call_free(LIST_FIRST(&member->calls));
    member->link_is_up = member->confirmation_ended = false;
}

/* The outcome is acted on in the pump, where the channel may be freed. */
static void on_confirmation(void *context, const struct graphene_response *response)
{
    struct member *member = context;

    ccbke_member_note(member, response->status);
    member->confirmation_ended = true;
}

hermes_status ccbke_session_start(struct member *member, struct graphene_import *session)
{
    const struct ccbke_credentials *own = &member->controller->party.own;

    ccbke_exchange_finish(&member->secrets->exchange, &member->secrets->keys, session);
    ccbke_peer_describe(&member->peer, session);
    TRY(graphene_channel_new(&member->channel, &(struct graphene_client_options){
                                                   .policy = own->policy,
                                                   .directory = own->directory,
                                                   .clock = own->clock,
                                               }));
    TRY(graphene_channel_import(member->channel, session));
    TRY(graphene_channel_send(
        member->channel,
        &(struct graphene_request){
            .connect_only = true, .deadline_ms = HERMES_NEVER, .done = on_confirmation, .context = member},
        NULL));
    ccbke_member_enter(member, CONFIRMING);
    ccbke_session_wake(member);
    return HERMES_OK;
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct call ended = *(struct call *)context;

    call_free(context);
    if (ended.done)
        ended.done(ended.context, response);
}

hermes_status ccbke_session_send(struct member *member, const struct graphene_request *request)
{
    AUTO_FREE struct call *call = malloc(sizeof *call);
    struct graphene_request wrapped = *request;

    REQUIRE_MEMORY(call);
    *call = (struct call){.member = member, .done = request->done, .context = request->context};
    wrapped.done = on_response;
    wrapped.context = call;
    TRY(graphene_channel_send(member->channel, &wrapped, NULL));
    LIST_INSERT_HEAD(&member->calls, call, siblings);
    call = NULL;
    member->controller->open_calls++;
    ccbke_session_wake(member);
    return HERMES_OK;
}

void ccbke_session_receive(struct member *member, struct hermes_bytes bytes)
{
    graphene_channel_receive(member->channel, bytes);
    ccbke_session_wake(member);
}

void ccbke_session_link_lost(struct member *member)
{
    member->link_is_up = false;
    graphene_channel_link_down(member->channel, hermes_error_message());
    ccbke_session_wake(member);
}

/* The first link goes on in the stream of the exchange. */
static void move_bytes(struct member *member)
{
    struct graphene_channel *channel = member->channel;
    bool wanted = graphene_channel_wants_link(channel);

    if (member->link_is_up && !wanted) {
        stream_hang_up(&member->stream);
        hermes_error_set("the link was closed");
        ccbke_session_link_lost(member);
    }
    if (!wanted)
        return;
    if (!member->link_is_up)
        graphene_channel_link_up(channel);
    member->link_is_up = true;

    for (struct hermes_bytes output; (output = graphene_channel_output(channel)).size > 0;) {
        if (member->stream.connection) {
            stream_send(&member->stream, output);
        } else if (stream_dial(&member->stream, member->entry, output) != HERMES_OK) {
            ccbke_session_link_lost(member);
            return;
        }
        graphene_channel_sent(channel, output.size);
    }
}

static void pump(struct member *member)
{
    if (graphene_channel_deadline(member->channel) <= ccbke_party_now(&member->controller->party))
        graphene_channel_tick(member->channel);
    move_bytes(member);

    bool confirmation_ended = member->confirmation_ended;
    member->confirmation_ended = false;
    if (member->state != CONFIRMING)
        ccbke_member_set_deadline(member, graphene_channel_deadline(member->channel));
    if (confirmation_ended && member->failure == HERMES_OK) {
        ccbke_member_succeed(member);
    } else if (confirmation_ended) {
        ccbke_member_fail(member, FAIL(member->failure, "%s", member->cause ? member->cause : "out of memory"));
    } else if (member->state == DRAINING && LIST_EMPTY(&member->calls)) {
        ccbke_session_end(member);
        ccbke_member_enter(member, DUE);
    }
}

void ccbke_sessions_pump(struct ccbke_controller *controller)
{
    for (struct member *member; (member = TAILQ_FIRST(&controller->to_pump));) {
        leave_pump_line(member);
        pump(member);
    }
}
