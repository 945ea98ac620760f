/* Keys three nodes, asks each a question, and checks that both ends export the same key. All run in this process.
 *
 *     cc greet.c $(pkg-config --cflags --libs hermes-ccbke) */
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hermes/ccbke.h>
#include <hermes/clock.h>

enum {
    NODES = 3
};

struct host {
    struct graphene_server *server;
    struct graphene_listener *listener;
    struct ccbke_node *node;
    uint8_t key[32];
};

static void check(hermes_status status)
{
    if (status != HERMES_OK) {
        fprintf(stderr, "%s\n", hermes_error_message());
        exit(1);
    }
}

/* Both ends pin records here. With an authority, a directory needs only the authority's record. */
static struct ccbke_credentials enrol(struct graphene_directory *directory, const char *name, uint32_t roles)
{
    struct ccbke_credentials credentials = {.policy = GRAPHENE_POLICY_DEFAULT, .directory = directory};
    const struct graphene_record *record;

    check(graphene_identity_generate(&credentials.identity, name, GRAPHENE_ED25519, GRAPHENE_X25519));
    struct graphene_record fields = *graphene_identity_record(credentials.identity);
    fields.roles = roles;
    check(graphene_record_new(&record, &fields));
    check(graphene_directory_pin(directory, record));
    graphene_record_release(record);
    return credentials;
}

static void answer(void *context, struct graphene_call *call, struct hermes_bytes question)
{
    struct host *host = context;

    check(ccbke_node_export(host->node, graphene_call_session(call), "example", host->key, sizeof host->key));
    graphene_call_respond(call, question);
}

/* Adds the node's line to the roster. */
static void start_node(struct host *host, struct event_base *base, struct graphene_directory *directory,
                       const char *name, struct hermes_buffer *roster)
{
    struct ccbke_credentials own = enrol(directory, name, 0);
    struct hermes_address address;
    char text[HERMES_ADDRESS_TEXT_SIZE];

    check(graphene_server_new(&host->server, &(struct graphene_server_options){own.policy, own.identity, directory,
                                                                               .context = host, .handle = answer}));
    check(ccbke_node_new(&host->node, host->server, &(struct ccbke_node_options){.credentials = own}));
    graphene_identity_release(own.identity);
    check(hermes_address_parse("127.0.0.1:0", &address));
    check(graphene_listen(&host->listener, base, host->server, &address));
    hermes_write_format(roster, "%s %s\n", name,
                        hermes_address_format(graphene_listener_address(host->listener), text));
}

static void print_answer(void *name, const struct graphene_response *response)
{
    check(response->status);
    printf("%s says %.*s\n", (const char *)name, (int)response->payload.size, (const char *)response->payload.data);
}

int main(void)
{
    static char names[NODES][8] = {"ash", "birch", "cedar"};
    struct ccbke_controller_options options = {.base = event_base_new()};
    struct graphene_directory *directory;
    struct ccbke_controller *controller;
    struct ccbke_roster *roster;
    struct hermes_buffer lines = {0};
    struct host hosts[NODES];
    uint8_t key[32];

    check(graphene_directory_new(&directory, NULL));
    for (size_t i = 0; i < NODES; i++)
        start_node(&hosts[i], options.base, directory, names[i], &lines);
    check(ccbke_roster_parse(&roster, hermes_buffer_bytes(&lines)));

    options.credentials = enrol(directory, "controller", GRAPHENE_ROLE_CONTROLLER);
    options.roster = roster;
    check(ccbke_controller_new(&controller, &options));
    check(ccbke_key(controller));
    check(ccbke_rekey(controller));
    for (size_t i = 0; i < NODES; i++)
        check(ccbke_send(
            controller, i,
            &(struct graphene_request){HERMES_BYTES("hello", 5), .done = print_answer, .context = names[i]}));
    check(ccbke_wait(controller, HERMES_NEVER));

    for (size_t i = 0; i < NODES; i++) {
        check(ccbke_export(controller, i, "example", key, sizeof key));
        printf("%s has %s key\n", names[i], memcmp(key, hosts[i].key, sizeof key) == 0 ? "the same" : "another");
        graphene_listener_free(hosts[i].listener);
        graphene_server_free(hosts[i].server);
        ccbke_node_free(hosts[i].node);
    }
    ccbke_controller_free(controller);
    graphene_identity_release(options.credentials.identity);
    ccbke_roster_free(roster);
    hermes_buffer_free(&lines);
    graphene_directory_free(directory);
    event_base_free(options.base);
    return 0;
}
