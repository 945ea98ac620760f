#include "keyserver/counter.h"

#include <hermes/cli.h>

#include "server/server.h"
#include "shares.h"

enum {
    MOST_WAITING = 4096
};

struct ticket {
    struct claim claim;
    struct graphene_call *call;
    struct hermes_buffer request; /* may hold a token */
};

struct counter {
    struct registry *registry;
    const struct graphene_record *authority;
    struct shares queue;
    struct event *turn;
};

static void ticket_free(struct ticket *ticket)
{
    shares_release(&ticket->claim);
    hermes_buffer_free(&ticket->request);
    free(ticket);
}

DEFINE_AUTO(struct ticket, ticket_free)

/* Replies to a peer that does not read would pile up in memory. */
static bool is_listening(const struct graphene_call *call)
{
    const struct graphene_session *session = graphene_call_session(call);

    return session && session->link && graphene_link_wants_input(session->link);
}

static void answer(const struct counter *counter, const struct ticket *ticket)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    registry_answer(counter->registry, counter->authority, hermes_buffer_bytes(&ticket->request), &reply);
    if (reply.failure != HERMES_OK) {
        graphene_call_refuse(ticket->call, reply.failure);
        return;
    }
    if (reply.data[0] == HERMES_ERR_SYSTEM)
        cli_warn("%s", hermes_error_message());
    graphene_call_respond(ticket->call, hermes_buffer_bytes(&reply));
}

/* One answer between two turns of the loop, in which others join the queue. */
static EVENT_CALLBACK(on_turn)
{
    struct counter *counter = context;
    struct ticket *ticket = shares_next_in_turn(&counter->queue);

    if (is_listening(ticket->call))
        answer(counter, ticket);
    else
        graphene_call_refuse(ticket->call, HERMES_ERR_BUSY);
    ticket_free(ticket);
    if (!TAILQ_EMPTY(&counter->queue.holders))
        graphene_timer_set(counter->turn, 0);
}

static hermes_status enqueue(struct counter *counter, struct graphene_call *call, struct hermes_bytes payload)
{
    AUTO(ticket_free) struct ticket *ticket = calloc(1, sizeof *ticket);

    REQUIRE_MEMORY(ticket);
    ticket->call = call;
    ticket->request.secret = true;
    write_bytes(&ticket->request, payload);
    TRY(hermes_buffer_status(&ticket->request));
    TRY(shares_take(&counter->queue, graphene_call_session(call), &ticket->claim, ticket));
    ticket = NULL;
    graphene_timer_set(counter->turn, 0);
    return HERMES_OK;
}

/* Even refusals take time, so whoever asks past its share has to shake hands again, and that is rationed. */
void counter_handle(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    struct graphene_session *session = graphene_call_session(call);
    hermes_status status = enqueue(context, call, payload);

    if (status == HERMES_OK)
        return;
    graphene_call_refuse(call, status);
    graphene_session_charge(session);
    graphene_session_end(session);
}

hermes_status counter_new(struct counter **out, struct event_base *base, struct registry *registry,
                          const struct graphene_record *authority)
{
    AUTO_FREE struct counter *counter = malloc(sizeof *counter);

    REQUIRE_MEMORY(counter);
    *counter = (struct counter){registry, authority, .turn = evtimer_new(base, on_turn, counter)};
    REQUIRE_MEMORY(counter->turn);
    shares_init(&counter->queue, MOST_WAITING, "waiting requests");
    *out = TAKE(counter);
    return HERMES_OK;
}

void counter_free(struct counter *counter)
{
    if (!counter)
        return;
    for (struct ticket *ticket; (ticket = shares_next_in_turn(&counter->queue)); ticket_free(ticket))
        graphene_call_refuse(ticket->call, HERMES_ERR_UNREACHABLE);
    event_free(counter->turn);
    free(counter);
}
