/* The blocking call. No loop runs meanwhile, so it also keeps the directory's status fresh. */
#include <errno.h>
#include <stdio.h>

#include "client/channel.h"
#include "client/socket.h"

enum {
    STATUS_CHECK_MS = SECOND_MS
};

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

static hermes_status keep_fresh(struct graphene_channel *channel, uint64_t deadline_ms)
{
    struct graphene_directory *directory = channel->options.directory;
    const struct graphene_record *server = channel->session.peer ? channel->session.peer : channel->options.server;
    enum status_need need = STATUS_WELCOME;

    if (!directory || !server || !channel_has_sessions(channel))
        return HERMES_OK;
    if (channel->lookups->check(directory, server->kid) == HERMES_ERR_STALE) {
        bool has_grace = graphene_channel_is_ready(channel) && graphene_channel_check_trust(channel) == HERMES_OK;
        need = has_grace ? STATUS_OVERDUE : STATUS_REQUIRED;
    }
    REQUIRE(channel->lookups->refresh(directory, need, deadline_ms) == HERMES_OK || channel->options.keep_trying,
            HERMES_ERR_DENIED, "cannot tell whether the server is revoked: %s", hermes_error_message());
    return HERMES_OK;
}

static int patience_ms(struct graphene_client *client)
{
    int ms = hermes_ms_until(graphene_client_deadline(client));

    return graphene_client_channel(client)->options.directory ? MIN(ms, STATUS_CHECK_MS) : ms;
}

hermes_status graphene_client_call(struct graphene_client *client, const struct graphene_request *request,
                                   struct hermes_buffer *response)
{
    struct graphene_channel *channel = graphene_client_channel(client);
    struct outcome outcome = {.response = response};
    struct graphene_request own = *request;
    uint64_t ticket;

    own.borrowed = true;
    own.done = keep_outcome;
    own.context = &outcome;
    OR_DEFAULT(own.deadline_ms, channel_now(channel) + REQUEST_MS);
    TRY(keep_fresh(channel, own.deadline_ms));
    TRY(graphene_client_send(client, &own, &ticket));
    while (!outcome.ended) {
        struct pollfd wanted = graphene_client_pollfd(client);
        if (poll(&wanted, 1, patience_ms(client)) < 0 && errno != EINTR) {
            hermes_status status = FAIL_ERRNO("cannot wait for the server");
            graphene_client_cancel(client, ticket);
            return status;
        }
        IGNORE(keep_fresh(channel, own.deadline_ms)); /* the channel judges by the status that it finds */
        graphene_client_step(client, wanted.revents);
    }
    REQUIRE(outcome.status == HERMES_OK, outcome.status, "%s", outcome.message);
    return HERMES_OK;
}
