/* The first byte chooses what is attacked, and the second the policy. The rest is pieces, each behind a u16 length. */
#include "client/channel.h"
#include "fuzz.h"
#include "seeded.h"
#include "trust/armor.h"
#include "trust/record.h"
#include "world.h"

enum target {
    RAW_TO_SERVER,
    RAW_TO_CLIENT,
    RAW_TO_RESUMING_CLIENT,
    SEALED_TO_SERVER, /* from an authenticated peer that sends what it likes */
    SEALED_TO_CLIENT,
    STORED_FORMATS,
    TARGETS
};

enum variant {
    UDP = 1,
    HOLD = 2,
    SINGLE_LINK = 4,
    QUERY = 8
};

static const char *const policies[] = {"chacha20-poly1305", "protect", "auth", "clear", "ed25519"};
static struct graphene_identity *identity;

/* The server's side of a session is sealed here with the client's own keys, turned round. */
static void seal_as_peer(struct world *world, bool to_server, struct hermes_bytes piece, struct hermes_buffer *out)
{
    struct graphene_channel *channel = world->channel;
    struct graphene_seal_state state = channel->seal;
    struct graphene_link_keys keys = {0};
    struct hermes_reader in = hermes_reader_of(piece);
    uint8_t type = hermes_read_u8(&in);

    if (channel->state != LINK_OPEN)
        return;
    if (!to_server && state.keys) {
        memcpy(keys.send, state.keys->receive, sizeof keys.send);
        state.keys = &keys;
        state.sent = state.received;
    }
    assert_ok(graphene_seal(&channel->sealer, to_server ? &channel->seal : &state, out, type, &in.rest, 1));
}

static void feed(struct world *world, enum target target, struct hermes_bytes piece)
{
    AUTO_BUFFER struct hermes_buffer sealed = {0};
    bool to_server = target == RAW_TO_SERVER || target == SEALED_TO_SERVER;

    if (target >= SEALED_TO_SERVER) {
        seal_as_peer(world, to_server, piece, &sealed);
        piece = hermes_buffer_bytes(&sealed);
    }
    if (!to_server)
        graphene_channel_receive(world->channel, piece);
    else if (world->client_options.udp)
        graphene_server_receive_datagram(world->server, &world->port, &world->address, piece);
    else if (world->link)
        graphene_link_receive(world->link, piece);
    graphene_server_tick(world->server);
}

static hermes_status echo_query(__attribute__((unused)) void *context,
                                __attribute__((unused)) const struct hermes_address *from, struct hermes_bytes request,
                                struct hermes_buffer *reply)
{
    write_bytes(reply, request);
    return HERMES_OK;
}

/* Much faster than a handshake. */
static void import_session(struct world *world)
{
    static const uint8_t key[GRAPHENE_SESSION_KEY_SIZE];
    struct graphene_import import = {.key = key, .lifetime_s = 600, .peer = graphene_identity_record(identity)};
    struct graphene_link *link = NULL;

    assert_ok(graphene_link_new(&link, world->server, &world->address, NULL, NULL));
    assert_ok(graphene_link_import(link, &import, NULL));
    assert_ok(graphene_channel_import(world->channel, &import));
    graphene_link_free(link);
}

static void attack_link(enum target target, uint8_t choice, struct hermes_reader in)
{
    struct graphene_policy policy;
    struct graphene_request request = {.payload = TEXT_BYTES("hello"), .idempotent = choice & HOLD};
    WORLD world = {
        .client_identity = graphene_identity_retain(identity),
        .server_identity = graphene_identity_retain(identity),
        .server_options = {.query = echo_query, .behind_front_end = true, .single_link = choice & SINGLE_LINK},
        .client_options = {.single_link = choice & SINGLE_LINK,
                           .plain_query = (choice & QUERY) && target == RAW_TO_CLIENT},
        .hold = (choice & HOLD) || target == SEALED_TO_CLIENT};

    assert_ok(graphene_policy_parse(policies[(choice >> 4) % COUNT_OF(policies)], &policy));
    world.client_options.udp = (choice & UDP) && policy.level >= GRAPHENE_PROTECT && !world.client_options.plain_query;
    world_start(&world, policy);
    if (target != RAW_TO_CLIENT && policy.level > GRAPHENE_CLEAR && policy.sig == GRAPHENE_UNSIGNED)
        import_session(&world);
    for (int i = 0; i < 3; i++)
        assert_ok(graphene_channel_send(world.channel, &request, NULL));
    if (target == RAW_TO_SERVER)
        assert_ok(graphene_link_new(&world.link, world.server, &world.address, NULL, NULL));
    else if (target < SEALED_TO_SERVER)
        graphene_channel_link_up(world.channel);
    else
        world_settle(&world);
    while (in.rest.size > 0 && !in.failed)
        feed(&world, target, hermes_read_field16(&in));
    world.clock.now_ms += 60000;
    graphene_server_tick(world.server);
    graphene_channel_tick(world.channel);
}

static void attack_formats(struct hermes_bytes bytes)
{
    const struct graphene_record *own = graphene_identity_record(identity);
    AUTO(graphene_record_release) const struct graphene_record *record = NULL;
    AUTO(graphene_identity_release) struct graphene_identity *decoded = NULL;
    AUTO(graphene_delegation_release) struct graphene_delegation *delegation = NULL;
    AUTO_BUFFER struct hermes_buffer object = {0};
    AUTO_FREE char *text = strndup(bytes.size ? (const char *)bytes.data : "", bytes.size);
    struct graphene_directory *directory = NULL;
    struct graphene_receipt receipt = {0};
    struct graphene_policy policy;

    if (graphene_record_decode(&record, bytes) == HERMES_OK) {
        graphene_record_encode(&object, record);
        assert_true(same_bytes(hermes_buffer_bytes(&object), bytes));
    }
    IGNORE(graphene_armor_parse(&object, "record", bytes));
    IGNORE(graphene_identity_decode(&decoded, bytes));
    IGNORE(graphene_delegation_decode(&delegation, bytes, own));
    IGNORE(graphene_policy_parse(text, &policy));
    assert_ok(graphene_directory_new(&directory, &(struct graphene_directory_options){.authority = own}));
    assert_ok(graphene_directory_pin(directory, own));
    IGNORE(graphene_directory_set_status(directory, bytes, NULL, 0));
    IGNORE(graphene_receipt_verify(&receipt, bytes, directory));
    graphene_record_release(receipt.signer);
    graphene_directory_free(directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t seed[GRAPHENE_RAW_KEY_SIZE] = {1};
    struct hermes_reader in = hermes_reader_of(HERMES_BYTES(data, MIN(size, 3 * MOST_HELD)));
    enum target target = hermes_read_u8(&in) % TARGETS;
    uint8_t choice = hermes_read_u8(&in);

    seed_randomness(0);
    if (!identity)
        assert_ok(graphene_identity_from_raw(&identity, "peer", seed, seed));
    if (target == STORED_FORMATS)
        attack_formats(in.rest);
    else
        attack_link(target, choice, in);
    return 0;
}
