/* The blocking call, on top of the client's public interface. */
#include <errno.h>
#include <stdio.h>

#include "client/channel.h"

struct outcome {
    struct hermes_buffer *response;
    bool ended;
    hermes_status status;
    char message[2 * CAUSE_SIZE]; /* the rest of the step may set another */
};

static void keep_outcome(void *context, const struct graphene_response *response)
{
    struct outcome *outcome = context;

    outcome->ended = true;
    outcome->status = response->status;
    if (response->status == HERMES_OK && outcome->response) {
        write_bytes(outcome->response, response->payload);
        outcome->status = hermes_buffer_status(outcome->response);
    }
    if (outcome->status != HERMES_OK)
        snprintf(outcome->message, sizeof outcome->message, "%s", hermes_error_message());
}

hermes_status graphene_client_call(struct graphene_client *client, const struct graphene_request *request,
                                   struct hermes_buffer *response)
{
    struct outcome outcome = {.response = response};
    struct graphene_request own = *request;
    uint64_t ticket;

    own.borrowed = true;
    own.done = keep_outcome;
    own.context = &outcome;
    TRY(graphene_client_send(client, &own, &ticket));
    while (!outcome.ended) {
        struct pollfd wanted = graphene_client_pollfd(client);
        if (poll(&wanted, 1, hermes_ms_until(graphene_client_deadline(client))) < 0 && errno != EINTR) {
            hermes_status status = FAIL_ERRNO("cannot wait for the server");
            graphene_client_cancel(client, ticket);
            return status;
        }
        graphene_client_step(client, wanted.revents);
    }
    REQUIRE(outcome.status == HERMES_OK, outcome.status, "%s", outcome.message);
    return HERMES_OK;
}
