/* A server and its client in one program.
 *
 *     cc hello.c $(pkg-config --cflags --libs hermes-graphene) && ./a.out */
#include <stdio.h>
#include <stdlib.h>

#include <event2/event.h>
#include <hermes/graphene.h>

static void check(hermes_status status)
{
    if (status != HERMES_OK) {
        fprintf(stderr, "%s\n", hermes_error_message());
        exit(1);
    }
}

static void greet(void *context, struct graphene_call *call, struct hermes_bytes request)
{
    const struct graphene_record *peer = graphene_session_record(graphene_call_session(call));

    (void)context;
    printf("%s says: %.*s\n", peer->name, (int)request.size, (const char *)request.data);
    graphene_call_respond(call, HERMES_BYTES("welcome", 7));
}

static void show(void *base, const struct graphene_response *response)
{
    check(response->status);
    printf("the server says: %.*s\n", (int)response->payload.size, (const char *)response->payload.data);
    event_base_loopbreak(base);
}

int main(void)
{
    struct event_base *base = event_base_new();
    struct graphene_identity *alice, *shop;
    struct graphene_directory *customers;
    struct graphene_server *server;
    struct graphene_listener *listener;
    struct graphene_client *client;
    struct hermes_address address;

    /* Separate programs use graphene_identity_load and graphene_record_load. */
    check(graphene_identity_generate(&alice, "alice", GRAPHENE_ED25519, GRAPHENE_X25519));
    check(graphene_identity_generate(&shop, "shop", GRAPHENE_ED25519, GRAPHENE_X25519));

    struct graphene_server_options serving = {.policy = GRAPHENE_POLICY_DEFAULT, .identity = shop, .handle = greet};
    check(graphene_directory_new(&customers, NULL));
    check(graphene_directory_pin(customers, graphene_identity_record(alice)));
    serving.directory = customers;
    check(graphene_server_new(&server, &serving));
    check(hermes_address_parse("127.0.0.1:0", &address));
    check(graphene_listen(&listener, base, server, &address));

    struct graphene_client_options calling = {.policy = GRAPHENE_POLICY_DEFAULT,
                                              .identity = alice,
                                              .server = graphene_identity_record(shop),
                                              .addresses = graphene_listener_address(listener),
                                              .address_count = 1};
    struct graphene_request request = {.payload = HERMES_BYTES("hello", 5), .done = show, .context = base};
    check(graphene_client_new(&client, &calling));
    check(graphene_client_attach(client, base));
    check(graphene_client_send(client, &request, NULL));
    event_base_dispatch(base);

    graphene_client_free(client);
    graphene_listener_free(listener);
    graphene_server_free(server);
    graphene_directory_free(customers);
    graphene_identity_release(alice);
    graphene_identity_release(shop);
    event_base_free(base);
    return 0;
}
