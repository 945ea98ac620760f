/* What the node asks of the world: struct node_io. */
#include "control/internal.h"

#include <string.h>

#include <hermes/clock.h>
#include <hermes/flow.h>

#include "process.h"
#include "report/counters.h"
#include "report/log.h"

static hermes_status save(void *context, const struct key_id *key_id, struct hermes_bytes state, uint64_t *took_ms)
{
    struct control *control = context;
    uint64_t started_ms = hermes_now_ms();
    hermes_status status = state_save(control->options.store, key_id, state);

    *took_ms = hermes_now_ms() - started_ms;
    if (status != HERMES_OK) {
        count(&counters.failed_writes);
        log_warning("%s", hermes_error_message());
    }
    return status;
}

/* Goes to the event loop with the request, and comes back with the reply or the cause of the failure. */
struct errand {
    struct letter letter;
    struct control *control;
    struct node_call *call;
    struct outbound outbound;
    struct hermes_buffer reply;
    char *failure;
};

static void complete_errand(struct letter *letter)
{
    AUTO_FREE struct errand *errand = (struct errand *)letter;
    struct node *node = errand->control->node;

    if (node && errand->failure)
        node_fail(node, node_time_now(), errand->call, errand->failure);
    else if (node)
        node_complete(node, node_time_now(), errand->call, hermes_buffer_bytes(&errand->reply));
    hermes_buffer_free(&errand->reply);
    free(errand->failure);
}

static void on_errand_done(struct outbound *outbound, hermes_status status, struct hermes_bytes reply)
{
    struct errand *errand = (struct errand *)((char *)outbound - offsetof(struct errand, outbound));

    if (status == HERMES_OK) {
        hermes_write(&errand->reply, reply.data, reply.size);
        status = hermes_buffer_status(&errand->reply);
    }
    if (status != HERMES_OK)
        errand->failure = or_exit(strdup(hermes_error_message()));
    errand->letter.open = complete_errand;
    control_post_answer(errand->control, &errand->letter);
}

static void start_errand(struct letter *letter)
{
    struct errand *errand = (struct errand *)letter;

    dialer_send(errand->control->options.dialer, &errand->outbound);
}

static void send_request(void *context, struct node_call *call, const struct member *to, struct hermes_bytes request)
{
    struct control *control = context;
    struct errand *errand = NEW(struct errand);

    errand->letter.open = start_errand;
    errand->control = control;
    errand->call = call;
    errand->outbound.to = *to;
    errand->outbound.deadline_ms = hermes_now_ms() + control->options.timeout_ms;
    errand->outbound.done = on_errand_done;
    hermes_write(&errand->outbound.request, request.data, request.size);
    mailbox_post(control->options.mailbox, &errand->letter);
}

struct publication {
    struct letter letter;
    const struct control_options *options;
    struct key_state *state; /* one of these two */
    struct admins *admins;
};

static void open_publication(struct letter *letter)
{
    AUTO_FREE struct publication *publication = (struct publication *)letter;
    const struct control_options *options = publication->options;

    if (publication->state)
        keyring_set_key(options->keyring, publication->state);
    else
        keyring_set_admins(options->keyring, publication->admins);
    options->published(options->context, publication->state);
}

static void publish(struct control *control, struct key_state *state, struct admins *admins)
{
    struct publication *publication = NEW(struct publication);

    publication->letter.open = open_publication;
    publication->options = &control->options;
    publication->state = state;
    publication->admins = admins;
    mailbox_post(control->options.mailbox, &publication->letter);
}

static void publish_key(void *context, struct key_state *state)
{
    publish(context, key_state_keep(state), NULL);
}

static void publish_admins(void *context, struct admins *admins)
{
    publish(context, NULL, admins_keep(admins));
}

enum channel {
    TO_STEPS,
    TO_AUDIT,
    TO_LOG
};

static const struct {
    const char *name;
    enum channel channel;
} events[] = {
    [NODE_POLLING] = {"polling", TO_STEPS},     [NODE_PROPOSED] = {"proposed", TO_STEPS},
    [NODE_DEALT] = {"dealt", TO_STEPS},         [NODE_ASSEMBLED] = {"assembled", TO_STEPS},
    [NODE_PREPARED] = {"prepared", TO_STEPS},   [NODE_CERTIFIED] = {"certified", TO_STEPS},
    [NODE_COMMITTED] = {"committed", TO_STEPS}, [NODE_NEW_ADMINS] = {"admins", TO_AUDIT},
    [NODE_NEW_ROSTER] = {"roster", TO_AUDIT},   [NODE_NEW_POLICY] = {"policy", TO_AUDIT},
    [NODE_GRANTED] = {"grant", TO_AUDIT},       [NODE_REVOKED] = {"revoke", TO_AUDIT},
    [NODE_IMPORTED] = {"import", TO_AUDIT},     [NODE_GENERATED] = {"generate", TO_AUDIT},
    [NODE_DELETED] = {"delete", TO_AUDIT},      [NODE_REFRESH_FAILED] = {"refresh failed", TO_LOG},
    [NODE_ALARM] = {"alarm", TO_LOG},
};

_Static_assert(COUNT_OF(events) == NODE_ALARM + 1, "every kind of event needs a name");

static void report(void *context, const struct node_event *event)
{
    const struct control *control = context;
    const char *name = events[event->kind].name;
    const char *key = *event->key_name ? event->key_name : "-";

    if (event->kind == NODE_ALARM)
        count(&counters.alarms);
    switch (events[event->kind].channel) {
    case TO_STEPS:
        if (control->options.verbose)
            log_step("%s: key %s: %s", name, key, event->text);
        break;
    case TO_AUDIT:
        audit(event->text, "event=%s key=%s", name, key);
        break;
    case TO_LOG:
        log_warning("%s: key %s: %s", name, key, event->text);
        break;
    }
}

struct node_io node_io_for(struct control *control)
{
    return (struct node_io){
        .context = control,
        .save = save,
        .send = send_request,
        .publish_key = publish_key,
        .publish_admins = publish_admins,
        .report = report,
    };
}
