#include "commands/commands.h"
#include "services/services.h"

enum {
    MOST_SESSIONS = 65536
};

struct service {
    const struct options *options;
    struct shares seats;
    struct runner *runner;
    struct forwarder *forwarder;
};

static void service_close(struct service *service)
{
    runner_free(service->runner);
    forwarder_free(service->forwarder);
}

static void handle(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    struct service *service = context;

    if (service->runner)
        runner_handle(service->runner, call, payload);
    else if (service->forwarder)
        forwarder_handle(service->forwarder, call, payload);
    else
        graphene_call_respond(call, payload);
}

static bool is_allowed(const struct repeated *allowed, const struct graphene_session *session)
{
    for (size_t i = 0; i < allowed->count; i++)
        if (strcmp(allowed->values[i], graphene_session_record(session)->name) == 0)
            return true;
    return allowed->count == 0;
}

static hermes_status admit(void *context, struct graphene_session *session)
{
    struct service *service = context;

    return is_allowed(&service->options->allow, session) ? seats_admit(&service->seats, session) : HERMES_ERR_DENIED;
}

static void opened(void *context, struct graphene_session *session)
{
    seats_take(&((struct service *)context)->seats, session);
}

static void ended(__attribute__((unused)) void *context, struct graphene_session *session)
{
    seats_leave(session);
}

static hermes_status serve(struct program *program)
{
    const struct options *options = &program->options;
    CLEANUP(service_close) struct service service = {options};

    shares_init(&service.seats, shares_fit_descriptors(MOST_SESSIONS, options->text[OPTION_FORWARD] ? 2 : 1),
                "sessions");
    if (options->word_count > 0)
        TRY(runner_new(&service.runner, program->base, options));
    if (options->text[OPTION_FORWARD])
        TRY(forwarder_new(&service.forwarder, program->base, options->text[OPTION_FORWARD]));
    if (options->policy.level < GRAPHENE_PROTECT)
        cli_warn("at this level anybody on the path can read and alter messages%s",
                 options->policy.level == GRAPHENE_CLEAR ? ", and anybody may connect" : "");
    TRY(program_subscribe(program));
    return program_serve(program,
                         &(struct graphene_server_options){.policy = options->policy,
                                                           .identity = program->identity,
                                                           .directory = program->directory,
                                                           .context = &service,
                                                           .handle = handle,
                                                           .admit = admit,
                                                           .ended = ended,
                                                           .cache_limit = service.forwarder ? TUNNEL_CACHE_LIMIT : 0,
                                                           .instance = options->instance,
                                                           .behind_front_end = options->text[OPTION_INSTANCE] != NULL},
                         &(struct graphene_extension){.session_opened = opened, .context = &service});
}

static const char *check(const struct options *options)
{
    const char *const *text = options->text;
    bool names_clients = text[OPTION_TRUST] || text[OPTION_AUTHORITY];

    if ((text[OPTION_ECHO] != NULL) + (text[OPTION_FORWARD] != NULL) + (options->word_count > 0) != 1)
        return "give one of --echo, --forward and a command";
    if (options->word_count == 0 && (text[OPTION_TIME_LIMIT] || text[OPTION_MAX_COMMANDS]))
        return "--time-limit and --max-commands are for a command";
    if (options->policy.level == GRAPHENE_CLEAR)
        return names_clients || text[OPTION_ALLOW] ? "the level clear cannot check who a client is" : NULL;
    if (!text[OPTION_IDENTITY])
        return "--identity is required";
    if (text[OPTION_AUTHORITY] && !text[OPTION_KEYSERVER])
        return "--authority needs --keyserver";
    return names_clients ? NULL : "say who may connect, with --trust or --authority";
}

int command_serve(int argc, char **argv)
{
    static const struct command command = {
        "[-- COMMAND...]",
        "Answers requests until SIGTERM; SIGHUP reads the --trust files again. COMMAND runs once for each request, "
        "which is its standard input, with the client's name in GRAPHENE_PEER and its roles in GRAPHENE_ROLES. Its "
        "output is the response, unless it fails. It is ended, with its children, at the time limit or when its client "
        "has gone.",
        0,
        SIZE_MAX,
        WITH(LISTEN),
        WITH(IDENTITY) | WITH(POLICY) | WITH(UDP) | WITH(TRUST) | WITH(ALLOW) | WITH_KEYSERVER | WITH(REFRESH) |
            WITH(SERIAL_FILE) | WITH(ECHO) | WITH(FORWARD) | WITH(INSTANCE) | WITH(TIME_LIMIT) | WITH(MAX_COMMANDS),
        check,
        serve};

    return program_run(&command, argc, argv);
}
