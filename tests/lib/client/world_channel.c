/* Stands in for the clock, for ppoll and for Graphene's client. The tests in Python cover the real ones. */
#include <hermes/clock.h>
#include <hermes/graphene_client.h>

#include "world.h"

uint64_t __wrap_hermes_now_us(void);
uint64_t __wrap_hermes_now_ms(void);
int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const void *signals);

uint64_t __wrap_hermes_now_us(void)
{
    return world.now_us;
}

uint64_t __wrap_hermes_now_ms(void)
{
    return world.now_us / 1000;
}

int __wrap_ppoll(__attribute__((unused)) struct pollfd *fds, __attribute__((unused)) nfds_t count,
                 const struct timespec *timeout, __attribute__((unused)) const void *signals)
{
    world.now_us += (uint64_t)timeout->tv_sec * 1000000 + (uint64_t)timeout->tv_nsec / 1000;
    if (world.on_wait)
        world.on_wait();
    return 0;
}

/* A record is just the node's channel key, and the client's identity is never looked at. */
hermes_status graphene_record_from_raw(const struct graphene_record **out, __attribute__((unused)) const char *name,
                                       __attribute__((unused)) const uint8_t ed25519[GRAPHENE_RAW_KEY_SIZE],
                                       const uint8_t x25519[GRAPHENE_RAW_KEY_SIZE])
{
    struct graphene_record *record = calloc(1, sizeof *record);

    REQUIRE_MEMORY(record);
    memcpy(record->kid, x25519, GRAPHENE_RAW_KEY_SIZE);
    *out = record;
    return HERMES_OK;
}

void graphene_record_release(const struct graphene_record *record)
{
    free((void *)(uintptr_t)record); /* NOLINT(performance-no-int-to-ptr): drops the const */
}

hermes_status graphene_identity_from_raw(struct graphene_identity **out, __attribute__((unused)) const char *name,
                                         __attribute__((unused)) const uint8_t ed25519_seed[GRAPHENE_RAW_KEY_SIZE],
                                         __attribute__((unused)) const uint8_t x25519_scalar[GRAPHENE_RAW_KEY_SIZE])
{
    *out = NULL;
    return HERMES_OK;
}

void graphene_identity_release(__attribute__((unused)) struct graphene_identity *identity)
{
}

struct graphene_client {
    struct node *node;
    bool plain_query;
    struct channel_key expected;
    uint64_t dialled_us; /* 0 without a connection */
    bool connected;

    struct graphene_request request; /* open while it has a callback */
    struct hermes_buffer payload;
    uint64_t due_ms;
};

hermes_status graphene_client_new(struct graphene_client **out, const struct graphene_client_options *options)
{
    struct graphene_client *client = calloc(1, sizeof *client);

    REQUIRE_MEMORY(client);
    client->node = &world.nodes[ntohs(options->addresses->v4.sin_port) - FIRST_PORT + 1];
    client->plain_query = options->plain_query;
    if (options->server)
        memcpy(client->expected.bytes, options->server->kid, PUBLIC_KEY_SIZE);
    world.open_channels++;
    *out = client;
    return HERMES_OK;
}

void graphene_client_free(struct graphene_client *client)
{
    if (!client)
        return;
    world.open_channels--;
    hermes_buffer_free(&client->payload);
    free(client);
}

hermes_status graphene_client_send(struct graphene_client *client, const struct graphene_request *request,
                                   uint64_t *ticket)
{
    struct node *node = client->node;
    bool asks = !request->connect_only && !client->plain_query;

    require(!client->request.done, "a link must serve one request at a time");
    client->request = *request;
    hermes_buffer_truncate(&client->payload, 0);
    hermes_write(&client->payload, request->payload.data, request->payload.size);
    client->due_ms = hermes_now_ms() + (client->connected ? 0 : DIAL_MS);
    if (node->manner == DOWN)
        client->due_ms += node->refusal_ms;
    else if (asks)
        client->due_ms += node->latency_ms;
    if (client->dialled_us == 0) {
        client->dialled_us = world.now_us;
        ++*(client->plain_query ? &node->queries : &node->dials);
    }
    node->requests += asks;
    *ticket = 1;
    return HERMES_OK;
}

void graphene_client_cancel(struct graphene_client *client, __attribute__((unused)) uint64_t ticket)
{
    client->request.done = NULL;
}

struct pollfd graphene_client_pollfd(__attribute__((unused)) struct graphene_client *client)
{
    return (struct pollfd){.fd = -1};
}

uint64_t graphene_client_deadline(struct graphene_client *client)
{
    bool silent = client->node->manner == FROZEN || client->dialled_us < client->node->forgets_before_us;

    return client->request.done && !silent ? client->due_ms : HERMES_NEVER;
}

static hermes_status answer(struct hermes_buffer *out, struct graphene_client *client)
{
    struct node *node = client->node;

    REQUIRE(node->manner != DOWN, HERMES_ERR_UNREACHABLE, "connection refused");
    if (client->plain_query) {
        node_members(out, node);
        return HERMES_OK;
    }
    REQUIRE(channel_key_equal(&client->expected, &node->member.identity.channel), HERMES_ERR_VERIFY,
            "it has another identity");
    if (!client->request.connect_only)
        node_reply(out, node, hermes_buffer_bytes(&client->payload));
    return HERMES_OK;
}

void graphene_client_step(struct graphene_client *client, __attribute__((unused)) short revents)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};

    if (!client->request.done || graphene_client_deadline(client) > hermes_now_ms())
        return;

    struct graphene_response response = {.status = answer(&reply, client)};
    response.payload = hermes_buffer_bytes(&reply);
    client->connected = response.status == HERMES_OK;
    if (!client->connected)
        client->dialled_us = 0;
    TAKE(client->request.done)(client->request.context, &response);
}

bool graphene_client_is_connected(struct graphene_client *client)
{
    return client->connected;
}
