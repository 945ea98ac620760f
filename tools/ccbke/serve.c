/* ccbke node and ccbke relay. */
#include "commands.h"
#include "handlers.h"
#include "message.h"

enum {
    OPTION_LISTEN = FIRST_OWN_OPTION,
    OPTION_HANDLER,
    OPTION_EXPORT,

    TIDY_S = 1
};

/* What the node does for one order. Nothing else can be asked of it. */
struct duty {
    enum order_kind kind;
    const char *name, *value;
};

struct service {
    struct setup setup;
    const char *listen;
    struct duty duties[MAX_REPEATS];
    size_t duty_count;

    struct graphene_server *server;
    struct graphene_listener *listener;
    struct ccbke_node *node;
    struct handlers *handlers;
    struct ccbke_relay *relay;
};

static void service_free(struct service *service)
{
    ccbke_relay_free(service->relay);
    graphene_listener_free(service->listener);
    graphene_server_free(service->server);
    handlers_free(service->handlers);
    ccbke_node_free(service->node);
    setup_free(&service->setup);
}

static const char *find_duty(const struct service *service, enum order_kind kind, const char *name)
{
    for (const struct duty *duty = service->duties; duty < service->duties + service->duty_count; duty++)
        if (duty->kind == kind && strcmp(duty->name, name) == 0)
            return duty->value;
    return NULL;
}

static hermes_status export_key(struct service *service, struct graphene_call *call, const char *label,
                                const char *path)
{
    AUTO_SECRET uint8_t *key = hermes_secret_alloc(EXPORTED_KEY_SIZE);

    REQUIRE_MEMORY(key);
    TRY(ccbke_node_export(service->node, graphene_call_session(call), label, key, EXPORTED_KEY_SIZE));
    TRY(key_save(key, path));
    cli_note("wrote a new key to %s", path);
    reply_done(call);
    return HERMES_OK;
}

static hermes_status obey(struct service *service, struct graphene_call *call, struct hermes_bytes payload)
{
    struct order order;

    TRY(order_read(&order, payload));
    if (order.kind == ORDER_PING) {
        reply_done(call);
        return HERMES_OK;
    }

    const char *value = find_duty(service, order.kind, order.name);
    REQUIRE(value, HERMES_ERR_NOT_FOUND, "the node has no %s \"%s\"",
            order.kind == ORDER_RUN ? "--handler" : "--export", order.name);
    if (order.kind == ORDER_RUN)
        return handlers_run(service->handlers, value, order.data, call);
    return export_key(service, call, order.name, value);
}

static void on_call(void *service, struct graphene_call *call, struct hermes_bytes payload)
{
    if (obey(service, call, payload) != HERMES_OK) {
        cli_warn("%s", hermes_error_message());
        reply_failure(call);
    }
}

/* A trusted peer could also start a session with Graphene's own handshake. */
static hermes_status admit(void *service, struct graphene_session *session)
{
    (void)service;
    REQUIRE(graphene_session_record(session)->roles & GRAPHENE_ROLE_CONTROLLER, HERMES_ERR_DENIED,
            "only controllers are admitted");
    return HERMES_OK;
}

static void on_keyed(void *service, struct graphene_session *session)
{
    (void)service;
    cli_note("keyed by %s", graphene_session_record(session)->name);
}

static void on_refused(void *service, const struct hermes_address *from)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];

    (void)service;
    cli_warn("refused %s: %s", hermes_address_format(from, text), hermes_error_message());
}

static void on_tidy(int fd, short events, void *context)
{
    struct service *service = context;

    (void)fd, (void)events;
    ccbke_node_expire(service->node);
    handlers_drop_orphans(service->handlers);
}

static hermes_status where_to_listen(struct hermes_address *out, const struct service *service)
{
    size_t count;

    return hermes_address_resolve(service->listen, out, 1, &count);
}

static hermes_status serve(struct service *service, const struct hermes_address *address)
{
    char text[HERMES_ADDRESS_TEXT_SIZE];

    TRY(setup_signals(&service->setup));
    cli_note("listening on %s", hermes_address_format(address, text));
    return setup_idle(&service->setup, HERMES_NEVER);
}

static hermes_status run_node(struct service *service)
{
    const struct ccbke_credentials *own = &service->setup.options.credentials;
    struct hermes_address address;

    TRY(where_to_listen(&address, service));
    TRY(setup_identity(&service->setup));
    TRY(handlers_new(&service->handlers, service->setup.base));
    TRY(graphene_server_new(&service->server, &(struct graphene_server_options){.policy = own->policy,
                                                                                .identity = own->identity,
                                                                                .directory = own->directory,
                                                                                .cache_limit = GRAPHENE_FRAME_LIMIT,
                                                                                .handle = on_call,
                                                                                .admit = admit,
                                                                                .context = service}));
    TRY(ccbke_node_new(&service->node, service->server, &(struct ccbke_node_options){*own, on_keyed, on_refused}));
    TRY(graphene_listen(&service->listener, service->setup.base, service->server, &address));

    AUTO(event_free) struct event *tidying = event_new(service->setup.base, -1, EV_PERSIST, on_tidy, service);
    REQUIRE(tidying && event_add(tidying, &(struct timeval){TIDY_S}) == 0, HERMES_ERR_SYSTEM, "cannot set a timer");
    return serve(service, graphene_listener_address(service->listener));
}

static hermes_status run_relay(struct service *service)
{
    struct hermes_address address;

    TRY(where_to_listen(&address, service));
    TRY(ccbke_roster_load(&service->setup.roster, service->setup.roster_path));
    TRY(setup_loop(&service->setup));
    TRY(ccbke_relay_new(&service->relay, service->setup.base, &address, service->setup.roster));
    return serve(service, ccbke_relay_address(service->relay));
}

static void add_duty(struct argp_state *state, enum order_kind kind, char *text)
{
    struct service *service = state->input;
    const char *name = strsep(&text, "=");

    if (!text || !*text || !*name || strlen(name) >= MESSAGE_NAME_SIZE)
        argp_error(state, "write %s", kind == ORDER_RUN ? "--handler NAME=COMMAND" : "--export LABEL=FILE");
    if (find_duty(service, kind, name))
        argp_error(state, "\"%s\" is given twice", name);
    if (service->duty_count == MAX_REPEATS)
        argp_error(state, "a node has at most %d handlers and exports", MAX_REPEATS);
    service->duties[service->duty_count++] = (struct duty){kind, name, text};
}

static error_t parse_listen(int key, const char *text, struct argp_state *state)
{
    struct service *service = state->input;

    if (key == OPTION_LISTEN)
        service->listen = text;
    else if (key == ARGP_KEY_END && !service->listen)
        argp_error(state, "--listen is needed");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static error_t parse_node(int key, char *text, struct argp_state *state)
{
    struct service *service = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &service->setup;
    else if (key == OPTION_HANDLER || key == OPTION_EXPORT)
        add_duty(state, key == OPTION_HANDLER ? ORDER_RUN : ORDER_EXPORT, text);
    else
        return parse_listen(key, text, state);
    return 0;
}

static error_t parse_relay(int key, char *text, struct argp_state *state)
{
    struct service *service = state->input;

    if (key == ARGP_KEY_ARG && !service->setup.roster_path)
        service->setup.roster_path = text;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name the roster of children");
    else
        return parse_listen(key, text, state);
    return 0;
}

int command_node(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"listen", OPTION_LISTEN, "HOST:PORT", 0, "Where controllers reach this node"},
        {"handler", OPTION_HANDLER, "NAME=COMMAND", 0, "A shell command that turns a block into its result"},
        {"export", OPTION_EXPORT, "LABEL=FILE", 0, "Where to write the key of this label"},
        {0}};
    static const struct argp argp = {options, parse_node, NULL, "Waits to be keyed, until SIGTERM.", identity_children};
    CLEANUP(service_free) struct service service = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &service);
    return cli_finish(run_node(&service));
}

int command_relay(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"listen", OPTION_LISTEN, "HOST:PORT", 0, "Where controllers reach this relay"}, {0}};
    static const struct argp argp = {options, parse_relay, "ROSTER",
                                     "Connects controllers to the children in ROSTER, until SIGTERM."};
    CLEANUP(service_free) struct service service = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &service);
    return cli_finish(run_relay(&service));
}
