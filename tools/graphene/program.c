#include "program.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>

enum {
    KID_HINT_SIZE = 4
};

hermes_status resolve_first(const char *text, struct hermes_address *out)
{
    return hermes_address_resolve(text, out, 1, &(size_t){0});
}

static hermes_status resolve_all(const char *text, struct addresses *out)
{
    return hermes_address_resolve(text, out->all, COUNT_OF(out->all), &out->count);
}

hermes_status print_record(const struct graphene_record *record)
{
    AUTO_BUFFER struct hermes_buffer line = {0};

    graphene_record_format(&line, record);
    TRY(hermes_buffer_status(&line));
    fwrite(line.data, 1, line.size, stdout);
    return HERMES_OK;
}

void print_row(const struct graphene_record *record, bool revoked)
{
    char kid[2 * GRAPHENE_KID_SIZE + 1];
    bool expired = record->not_after && record->not_after < hermes_unix_time();

    printf("%s\t%s\t0x%08" PRIx32 "\t%s\n", sodium_bin2hex(kid, sizeof kid, record->kid, sizeof record->kid),
           revoked   ? "revoked"
           : expired ? "expired"
                     : "valid",
           record->roles, record->name);
}

static hermes_status load_pins(struct program *program)
{
    return graphene_directory_load_pins(program->directory, program->options.trust.values,
                                        program->options.trust.count);
}

/* The default file is named after the authority, since each counts for itself. */
static hermes_status open_keys(struct program *program, const struct graphene_record *authority)
{
    const char *const *text = program->options.text;
    AUTO_BUFFER struct hermes_buffer serial_path = {0};
    struct addresses addresses;
    char hint[2 * KID_HINT_SIZE + 1];

    sodium_bin2hex(hint, sizeof hint, authority->kid, KID_HINT_SIZE);
    if (text[OPTION_SERIAL_FILE])
        hermes_write_format(&serial_path, "%s", text[OPTION_SERIAL_FILE]);
    else if (text[OPTION_IDENTITY])
        hermes_write_format(&serial_path, "%s.serial-%s", text[OPTION_IDENTITY], hint);
    TRY(hermes_buffer_status(&serial_path));
    TRY(resolve_all(text[OPTION_KEYSERVER], &addresses));
    return graphene_keys_new(&program->keys,
                             &(struct graphene_keys_options){.directory = program->directory,
                                                             .addresses = addresses.all,
                                                             .address_count = addresses.count,
                                                             .timeout_ms = program->options.timeout_ms,
                                                             .serial_path = (const char *)serial_path.data});
}

static hermes_status program_open(struct program *program)
{
    const char *const *text = program->options.text;
    AUTO(graphene_record_release) const struct graphene_record *authority = NULL;

    program->base = event_base_new();
    REQUIRE_MEMORY(program->base);
    if (text[OPTION_IDENTITY]) {
        TRY(graphene_identity_load(&program->identity, text[OPTION_IDENTITY]));
        cli_warn_if_exposed(text[OPTION_IDENTITY]);
    }
    if (text[OPTION_AUTHORITY])
        TRY(graphene_record_load(&authority, text[OPTION_AUTHORITY]));
    TRY(graphene_directory_new(&program->directory, &(struct graphene_directory_options){.authority = authority}));
    TRY(load_pins(program));
    return authority && text[OPTION_KEYSERVER] ? open_keys(program, authority) : HERMES_OK;
}

static void program_close(struct program *program)
{
    graphene_keys_free(program->keys);
    graphene_directory_free(program->directory);
    graphene_identity_release(program->identity);
    graphene_record_release(program->peer);
    if (program->base)
        event_base_free(program->base);
}

int program_run(const struct command *command, int argc, char **argv)
{
    CLEANUP(program_close) struct program program = {0};

    options_parse(&program.options, command, argc, argv);
    hermes_status status = program_open(&program);
    return cli_finish(status == HERMES_OK ? command->run(&program) : status);
}

static void on_refreshed(void *context, hermes_status status)
{
    struct program *program = context;
    const char *failure = status == HERMES_OK ? "" : hermes_error_message();

    if (strncmp(failure, program->keys_failure, sizeof program->keys_failure - 1) == 0)
        return;
    snprintf(program->keys_failure, sizeof program->keys_failure, "%s", failure);
    if (status == HERMES_OK)
        cli_note("the revocations are fresh again");
    else
        cli_warn("cannot refresh the revocations, so enrolled peers will soon be turned away: %s",
                 program->keys_failure);
}

hermes_status program_subscribe(struct program *program)
{
    struct graphene_subscription subscription = {program->options.refresh_ms, on_refreshed, program};

    return program->keys ? graphene_keys_subscribe(program->keys, program->base, &subscription) : HERMES_OK;
}

const char *check_client_options(const struct options *options)
{
    const char *const *text = options->text;

    if (options->policy.level == GRAPHENE_CLEAR)
        return text[OPTION_SERVER] || text[OPTION_SERVER_NAME] ? "the level clear cannot check who the server is"
                                                               : NULL;
    if (!text[OPTION_IDENTITY])
        return "--identity is required";
    if (!text[OPTION_SERVER] == !text[OPTION_SERVER_NAME])
        return "give either --server or --server-name";
    if (text[OPTION_SERVER_NAME] && !text[OPTION_KEYSERVER])
        return "--server-name needs --keyserver";
    return text[OPTION_SERVER] && text[OPTION_AUTHORITY] ? "with a key server, give --server-name and not --server"
                                                         : NULL;
}

hermes_status program_find_server(struct program *program)
{
    const char *const *text = program->options.text;

    TRY(resolve_all(program->options.words[0], &program->peer_addresses));
    if (text[OPTION_SERVER]) {
        TRY(graphene_record_load(&program->peer, text[OPTION_SERVER]));
        return graphene_directory_pin(program->directory, program->peer);
    }
    if (!text[OPTION_SERVER_NAME])
        return HERMES_OK;
    TRY(graphene_keys_lookup(&program->peer, program->keys, text[OPTION_SERVER_NAME]));
    return graphene_keys_refresh(program->keys);
}

hermes_status program_new_client(struct graphene_client **out, const struct program *program)
{
    return graphene_client_new(out,
                               &(struct graphene_client_options){.policy = program->options.policy,
                                                                 .identity = program->identity,
                                                                 .server = program->peer,
                                                                 .directory = program->directory,
                                                                 .addresses = program->peer_addresses.all,
                                                                 .address_count = program->peer_addresses.count,
                                                                 .udp = program->options.text[OPTION_UDP] != NULL});
}

static EVENT_CALLBACK(on_signal)
{
    struct program *program = context;

    if (fd != SIGHUP)
        event_base_loopbreak(program->base);
    else if (program->options.trust.count > 0 && load_pins(program) != HERMES_OK)
        cli_warn("the trusted records stay as they were: %s", hermes_error_message());
}

static hermes_status catch_signal(struct event **out, struct program *program, int number)
{
    *out = evsignal_new(program->base, number, on_signal, program);
    REQUIRE(*out && event_add(*out, NULL) == 0, HERMES_ERR_SYSTEM, "cannot catch signals");
    return HERMES_OK;
}

hermes_status program_loop(struct program *program, const struct hermes_address *listening)
{
    AUTO(event_free) struct event *terminate = NULL;
    AUTO(event_free) struct event *interrupt = NULL;
    AUTO(event_free) struct event *hang_up = NULL;
    char text[HERMES_ADDRESS_TEXT_SIZE];

    cli_raise_descriptor_limit();
    TRY(catch_signal(&terminate, program, SIGTERM));
    TRY(catch_signal(&interrupt, program, SIGINT));
    TRY(catch_signal(&hang_up, program, SIGHUP));
    cli_note("listening on %s", hermes_address_format(listening, text));
    REQUIRE(event_base_dispatch(program->base) >= 0, HERMES_ERR_SYSTEM, "the event loop failed");
    return HERMES_OK;
}

hermes_status program_serve(struct program *program, const struct graphene_server_options *options,
                            const struct graphene_extension *extension)
{
    AUTO(graphene_server_free) struct graphene_server *server = NULL;
    AUTO(graphene_listener_free) struct graphene_listener *streams = NULL;
    AUTO(graphene_listener_free) struct graphene_listener *datagrams = NULL;
    struct hermes_address address;

    TRY(resolve_first(program->options.text[OPTION_LISTEN], &address));
    TRY(graphene_server_new(&server, options));
    if (extension)
        graphene_server_extend(server, extension);
    TRY(graphene_listen(&streams, program->base, server, &address));
    if (program->options.text[OPTION_UDP])
        TRY(graphene_listen_udp(&datagrams, program->base, server, graphene_listener_address(streams)));
    return program_loop(program, graphene_listener_address(streams));
}
