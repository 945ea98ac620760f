#include <stdio.h>

#include <hermes/file.h>

#include "commands/commands.h"

enum {
    TIMEOUT_MS = 30 * SECOND_MS
};

struct exchange {
    struct program *program;
    struct hermes_buffer response, receipt;
    hermes_status status;
    char *message;
};

static void exchange_free(struct exchange *exchange)
{
    hermes_buffer_free(&exchange->response);
    hermes_buffer_free(&exchange->receipt);
    free(exchange->message);
}

static hermes_status keep(struct exchange *exchange, const struct graphene_response *response)
{
    TRY(response->status);
    write_bytes(&exchange->response, response->payload);
    if (response->evidence)
        TRY(graphene_receipt_write(&exchange->receipt, response->evidence));
    return hermes_buffer_status(&exchange->response);
}

static void on_response(void *context, const struct graphene_response *response)
{
    struct exchange *exchange = context;

    exchange->status = keep(exchange, response);
    exchange->message = strdup(hermes_error_message());
    event_base_loopbreak(exchange->program->base);
}

static hermes_status read_input(struct hermes_buffer *out)
{
    for (size_t size = 1; size > 0;) {
        uint8_t *space = hermes_write_space(out, READ_SIZE);
        REQUIRE_MEMORY(space);
        size = fread(space, 1, READ_SIZE, stdin);
        hermes_buffer_truncate(out, out->size - READ_SIZE + size);
        REQUIRE(out->size <= GRAPHENE_FRAME_LIMIT, HERMES_ERR_LIMIT, "the request is over the limit of 2 MiB");
    }
    REQUIRE_ERRNO(!ferror(stdin), "cannot read the request");
    return HERMES_OK;
}

static hermes_status send_request(struct program *program)
{
    const struct options *options = &program->options;
    AUTO(graphene_client_free) struct graphene_client *client = NULL;
    AUTO_BUFFER struct hermes_buffer payload = {0};
    CLEANUP(exchange_free) struct exchange exchange = {program};

    TRY(read_input(&payload));
    TRY(program_find_server(program));
    TRY(program_new_client(&client, program));
    TRY(graphene_client_attach(client, program->base));

    struct graphene_request request = {.payload = hermes_buffer_bytes(&payload),
                                       .deadline_ms =
                                           hermes_now_ms() + (options->timeout_ms ? options->timeout_ms : TIMEOUT_MS),
                                       .idempotent = options->text[OPTION_IDEMPOTENT] != NULL,
                                       .borrowed = true,
                                       .done = on_response,
                                       .context = &exchange};
    TRY(graphene_client_send(client, &request, NULL));
    REQUIRE(event_base_dispatch(program->base) == 0 && exchange.message, HERMES_ERR_SYSTEM, "the event loop failed");
    REQUIRE(exchange.status != HERMES_ERR_TIMEOUT || hermes_now_ms() >= request.deadline_ms, exchange.status,
            "the server gave the request up at its time limit; it may have run in part");
    REQUIRE(exchange.status == HERMES_OK, exchange.status, "%s", exchange.message);
    TRY(hermes_file_write_all(STDOUT_FILENO, "the response", hermes_buffer_bytes(&exchange.response)));
    if (options->text[OPTION_RECEIPT])
        TRY(hermes_file_replace(options->text[OPTION_RECEIPT], hermes_buffer_bytes(&exchange.receipt),
                                PUBLIC_FILE_MODE));
    return HERMES_OK;
}

static const char *check(const struct options *options)
{
    if (options->text[OPTION_RECEIPT] && options->policy.sig == GRAPHENE_UNSIGNED)
        return "--receipt needs a policy that signs, such as --policy ed25519";
    return check_client_options(options);
}

int command_send(int argc, char **argv)
{
    static const struct command command = {
        "HOST:PORT",
        "Sends standard input as one request, and writes the response to standard output.",
        1,
        1,
        .optional = WITH(IDENTITY) | WITH(POLICY) | WITH(UDP) | WITH(SERVER) | WITH(SERVER_NAME) | WITH_KEYSERVER |
                    WITH(SERIAL_FILE) | WITH(TIMEOUT) | WITH(IDEMPOTENT) | WITH(RECEIPT),
        .check = check,
        .run = send_request};

    return program_run(&command, argc, argv);
}
