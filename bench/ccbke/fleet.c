#include "fleet.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <hermes/cli.h>
#include <hermes/file.h>

enum {
    CROWD = 32,
    GATHER_US = 4000,
    DESCRIPTION_LIMIT = 256 * 1024 * 1024
};

/* As in the paper, RSA goes with the finite fields. */
static struct graphene_identity *new_identity(const char *name, enum graphene_dh dh)
{
    struct graphene_identity *identity;

    MUST(graphene_identity_generate(&identity, name, dh == GRAPHENE_X25519 ? GRAPHENE_ED25519 : GRAPHENE_RSA_PSS, dh));
    return identity;
}

static const struct graphene_record *new_record(struct graphene_identity *identity, const char *name, uint32_t roles)
{
    struct graphene_record fields = *graphene_identity_record(identity);
    const struct graphene_record *record;

    fields.name = name;
    fields.roles = roles;
    MUST(graphene_record_new(&record, &fields));
    return record;
}

static void acknowledge(void *context, struct graphene_call *call, struct hermes_bytes payload)
{
    (void)context, (void)payload;
    graphene_call_respond(call, HERMES_BYTES(NULL, 0));
}

/* Appends where it listens, and its record. */
static void start_node(struct event_base *base, const struct ccbke_credentials *own, struct graphene_identity *identity,
                       struct hermes_buffer *description)
{
    AUTO_BUFFER struct hermes_buffer record = {0};
    struct hermes_address address;
    struct graphene_server *server;
    struct graphene_listener *listener;
    struct ccbke_node *node;

    MUST(hermes_address_parse("127.0.0.1:0", &address));
    MUST(graphene_server_new(
        &server, &(struct graphene_server_options){own->policy, identity, own->directory, .handle = acknowledge}));
    MUST(ccbke_node_new(&node, server, &(struct ccbke_node_options){*own}));
    MUST(graphene_listen(&listener, base, server, &address));
    tls_listen(base, &address);
    graphene_record_encode(&record, own->record);
    hermes_write(description, graphene_listener_address(listener), sizeof address);
    hermes_write(description, &address, sizeof address);
    hermes_write_field16(description, hermes_buffer_bytes(&record));
}

/* Thousands of RSA keys would take minutes to make, so those nodes share one. The controller loads it for each. */
static void run_nodes(const struct fleet *fleet, int to_parent)
{
    struct ccbke_credentials own = {.policy = fleet->controller.policy};
    struct event_base *base = event_base_new();
    struct graphene_identity *identity = NULL;
    struct hermes_buffer description = {0};
    char name[32];

    INSIST(base && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    MUST(graphene_directory_new(&own.directory, NULL));
    MUST(graphene_directory_pin(own.directory, fleet->controller.record));
    for (size_t i = 0; i < fleet->count; i++) {
        snprintf(name, sizeof name, "node%zu", i);
        if (!identity || own.policy.dh == GRAPHENE_X25519)
            identity = new_identity(name, own.policy.dh);
        own.record = new_record(identity, name, 0);
        own.signer = graphene_identity_signer(identity);
        start_node(base, &own, identity, &description);
    }
    MUST(hermes_file_write_all(to_parent, "the pipe", hermes_buffer_bytes(&description)));
    close(to_parent);
    event_base_dispatch(base);
}

static void learn_nodes(struct fleet *fleet, int from_child)
{
    AUTO_BUFFER struct hermes_buffer description = {0};
    AUTO_BUFFER struct hermes_buffer roster = {0};
    char text[HERMES_ADDRESS_TEXT_SIZE];

    snprintf(text, sizeof text, "/dev/fd/%d", from_child);
    MUST(hermes_file_read(text, DESCRIPTION_LIMIT, &description));
    struct hermes_reader in = hermes_reader_of(hermes_buffer_bytes(&description));
    for (struct fleet_node *node = fleet->nodes; node < fleet->nodes + fleet->count; node++) {
        hermes_read(&in, &node->address, sizeof node->address);
        hermes_read(&in, &node->tls_address, sizeof node->tls_address);
        MUST(graphene_record_decode(&node->record, hermes_read_field16(&in)));
        MUST(graphene_directory_pin(fleet->controller.directory, node->record));
        hermes_write_format(&roster, "%s %s\n", node->record->name, hermes_address_format(&node->address, text));
    }
    MUST(ccbke_roster_parse(&fleet->roster, hermes_buffer_bytes(&roster)));
}

void fleet_start(struct fleet *fleet, struct graphene_policy policy, size_t count)
{
    struct rlimit limit;
    int ends[2];

    INSIST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    MUST(limit.rlim_max > 4 * count + 32 ? HERMES_OK
                                         : FAIL(HERMES_ERR_LIMIT, "raise ulimit -n above %zu", 4 * count + 32));
    MUST(cli_raise_limit(RLIMIT_NOFILE));

    *fleet = (struct fleet){.controller = {policy, new_identity("controller", policy.dh)}, .count = count};
    fleet->controller.record = new_record(fleet->controller.identity, "controller", GRAPHENE_ROLE_CONTROLLER);
    MUST(graphene_directory_new(&fleet->controller.directory, NULL));
    tls_prepare();
    INSIST(pipe(ends) == 0);
    fleet->child = fork();
    INSIST(fleet->child >= 0);
    if (fleet->child == 0) {
        run_nodes(fleet, ends[1]);
        _exit(1);
    }
    close(ends[1]);
    fleet->base = event_base_new();
    fleet->nodes = calloc(count, sizeof *fleet->nodes);
    INSIST(fleet->base && fleet->nodes);
    learn_nodes(fleet, ends[0]);
    close(ends[0]);
}

void fleet_wait(const struct fleet *fleet, const size_t *unfinished)
{
    for (size_t before = *unfinished; *unfinished > 0;) {
        if (*unfinished >= CROWD && before - *unfinished < CROWD)
            usleep(GATHER_US);
        before = *unfinished;
        event_base_loop(fleet->base, EVLOOP_ONCE);
    }
}

void fleet_stop(struct fleet *fleet)
{
    kill(fleet->child, SIGKILL);
    waitpid(fleet->child, NULL, 0);
}
