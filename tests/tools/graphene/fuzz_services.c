/* Requests to the key server and to the far end of a tunnel, each behind a u16 length. The first byte chooses which. */
#include "fuzz.h"
#include "keyserver/registry.h"
#include "services/services.h"
#include "wire/frame.h"

#define MUST(call) ((call) == HERMES_OK ? (void)0 : abort())

enum {
    MOST_REQUESTS = 16
};

static struct registry *registry;
static struct graphene_identity *authority;
static struct event_base *base;
static char target[HERMES_ADDRESS_TEXT_SIZE];
static int target_fd;

static void set_up(void)
{
    static const uint8_t seed[GRAPHENE_RAW_KEY_SIZE] = {1};
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    struct hermes_address address;
    uint8_t token[TOKEN_SIZE];

    MUST(graphene_identity_from_raw(&authority, "peer", seed, seed));
    MUST(registry_open(&registry, ":memory:", true, authority));
    MUST(registry_invite(registry, &(struct invitation){"peer"}, token));
    MUST(registry_enrol(&record, registry, token, graphene_identity_record(authority)));
    MUST(hermes_address_parse("127.0.0.1:0", &address));
    MUST(graphene_socket_bind(&target_fd, SOCK_STREAM, &address));
    hermes_address_format(&address, target);
    base = event_base_new();
}

static void forward(void *forwarder, struct graphene_call *call, struct hermes_bytes payload)
{
    forwarder_handle(forwarder, call, payload);
}

static void attack_forwarder(struct hermes_reader in)
{
    struct graphene_server_options options = {.policy = {GRAPHENE_CLEAR, GRAPHENE_X25519, GRAPHENE_AES256_GCM},
                                              .handle = forward};
    AUTO(graphene_server_free) struct graphene_server *server = NULL;
    struct forwarder *forwarder = NULL;
    struct graphene_link *link = NULL;
    struct hermes_address from = {.any.sa_family = AF_INET};

    MUST(forwarder_new(&forwarder, base, target));
    options.context = forwarder;
    MUST(graphene_server_new(&server, &options));
    MUST(graphene_link_new(&link, server, &from, NULL, NULL));
    for (uint32_t id = 0; id < MOST_REQUESTS && in.rest.size > 0; id++) {
        AUTO_BUFFER struct hermes_buffer frame = {0};
        graphene_frame_begin(&frame, FRAME_REQ);
        hermes_write_u32(&frame, id);
        hermes_write_u8(&frame, (uint8_t)id);
        write_bytes(&frame, hermes_read_field16(&in));
        graphene_frame_end(&frame, 0);
        graphene_link_receive(link, hermes_buffer_bytes(&frame));
        event_base_loop(base, EVLOOP_NONBLOCK);
    }
    graphene_link_free(link);
    forwarder_free(forwarder);
    for (int fd; (fd = graphene_socket_accept(target_fd, &from)) >= 0;)
        close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct hermes_buffer reply = {0};
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, size));

    if (!registry)
        set_up();
    if (hermes_read_u8(&in) % 2)
        attack_forwarder(in);
    else
        registry_answer(registry, graphene_identity_record(authority), hermes_read_field16(&in), &reply);
    return 0;
}
