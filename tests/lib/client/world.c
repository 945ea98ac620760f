#include "world.h"

#include <stdio.h>

#include "seeded.h"

enum {
    TOY_BITS = 512
};

struct world world;

struct admins *world_admins(uint64_t version, const struct secret_identity *admin)
{
    struct admin entry = {.name = "admin", .role = ROLE_ADMIN, .identity = admin->public};
    struct admins draft = {.envelope.stamp.version = version, .count = 1, .entries = &entry};
    struct admins *admins = NULL;

    assert_ok(admins_sign(&admins, &draft, &world.root));
    return admins;
}

struct roster *world_roster(index_set members, unsigned threshold, const struct secret_identity *signer)
{
    struct member list[NODES];
    struct roster draft = {
        .name = "web",
        .params = world.rsa ? world.rsa->params : world.params,
        .threshold = threshold,
        .quorum = threshold,
        .refresh_ms = REFRESH_MIN_MS,
        .members = list,
    };
    struct roster *roster = NULL;

    foreach(index, members) list[draft.count++] = world.nodes[index].member;
    assert_ok(object_next_version(&world.roster_version, world.admins, world.roster_version, 0));
    draft.envelope.stamp.version = world.roster_version;
    assert_ok(roster_sign(&roster, &draft, &world.root.public.signing, signer));
    return roster;
}

struct key_file *world_key_file(struct roster *roster)
{
    struct secret_identity identity;
    struct key_file draft = {
        .root = world.root.public.signing,
        .membership = {.admins = world.admins, .roster = roster},
        .client = "www",
        .identity = &identity,
        .permissions = ALLOW_SIGN,
    };
    struct key_file *file = NULL;

    identity_generate(&identity);
    assert_ok(key_file_new(&file, &draft));
    return file;
}

static void stop_client(void)
{
    client_key_release(TAKE(world.key));
    client_pool_free(TAKE(world.pool));
    assert_int_equal(world.open_channels, 0);
}

void world_restart_client(void)
{
    struct key_file *file = NULL;

    if (world.key)
        assert_ok(key_file_new(&file, client_key_file(world.key)));
    else
        file = world_key_file(world_newest()->roster);
    stop_client();
    assert_ok(client_pool_new(&world.pool, NULL));
    assert_ok(client_key_new(&world.key, world.pool, file));
}

void world_new_credential(void)
{
    client_key_release(world.key);
    assert_ok(client_key_new(&world.key, world.pool, world_key_file(world_newest()->roster)));
}

const struct edition *world_newest(void)
{
    return &world.editions[world.edition_count - 1];
}

void world_announce(struct roster *roster, index_set nodes)
{
    foreach(index, nodes)
    {
        struct node *node = &world.nodes[index];
        struct roster *old = node->roster;

        node->roster = roster_keep(roster);
        roster_release(old);
        admins_release(node->admins);
        node->admins = admins_keep(world.admins);
    }
}

void world_prepare(struct roster *roster)
{
    const struct edition *parent = world.edition_count ? world_newest() : NULL;

    require(world.edition_count < EDITIONS_MAX && (roster || parent), "no room for a sharing, or no roster");
    struct edition *edition = &world.editions[world.edition_count];
    edition->roster = roster ? roster : roster_keep(parent->roster);
    edition->id = (struct sharing_id){edition->roster->envelope.stamp.version, world.edition_count++, {1}};

    index_set members = roster_indices(edition->roster);
    if (world.rsa)
        edition->sharing = parent ? sharing_reshare(parent->sharing, members, edition->roster->threshold)
                                  : sharing_split(world.rsa, members, edition->roster->threshold);
    world_announce(edition->roster, members | (parent ? roster_indices(parent->roster) : 0));
    foreach(index, members) world.nodes[index].pending = edition;
}

void world_commit(index_set nodes)
{
    foreach(index, nodes)
    {
        world.nodes[index].floor = world_newest();
        world.nodes[index].pending = NULL;
    }
}

void world_reshare(index_set members, unsigned threshold)
{
    index_set former = world.edition_count ? roster_indices(world_newest()->roster) : 0;

    world_prepare(world_roster(members, threshold, &world.admin));
    world_commit(members | former);
}

static void node_init(struct node *node, unsigned index)
{
    struct secret_identity identity;

    identity_generate(&identity);
    *node = (struct node){.member = {.index = index, .identity = identity.public}, .latency_ms = LATENCY_MS};
    snprintf(node->member.name, NAME_SIZE, "n%u", index);
    snprintf(node->member.addresses, ADDRESS_LIST_SIZE, "127.0.0.1:%u", FIRST_PORT + index - 1);
    memcpy(node->member.resolved, node->member.addresses, ADDRESS_LIST_SIZE);
}

static void start(unsigned threshold, unsigned members, struct test_key *rsa, const struct key_params *params)
{
    world = (struct world){.now_us = 1000000000, .dial_ms = DIAL_MS, .rsa = rsa, .params = *params};
    identity_generate(&world.root);
    identity_generate(&world.admin);
    world.admins = world_admins(1, &world.admin);
    for (unsigned index = 1; index <= NODES; index++)
        node_init(&world.nodes[index], index);
    world_reshare(first_members(members), threshold);
    world_restart_client();
}

void world_start(unsigned threshold, unsigned members, enum sharing_mode mode)
{
    seed_randomness(threshold * NODES + members);
    struct test_key *rsa = key_toy(TOY_BITS, 2, 65537, mode, INDEX_DEFAULT_LIMIT);

    start(threshold, members, rsa, &rsa->params);
}

void world_start_joint(unsigned threshold, unsigned members)
{
    static const char GENERATOR[] = "046b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
                                    "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5";
    struct key_params params = {KEY_P256, SHARING_THRESHOLD, INDEX_DEFAULT_LIMIT, P256_SCALAR_SIZE};

    seed_randomness(threshold * NODES + members);
    assert_int_equal(sodium_hex2bin(params.point, P256_POINT_SIZE, GENERATOR, strlen(GENERATOR), NULL, NULL, NULL), 0);
    start(threshold, members, NULL, &params);
}

int world_end(__attribute__((unused)) void **state)
{
    stop_client();
    for (unsigned index = 1; index <= NODES; index++) {
        roster_release(world.nodes[index].roster);
        admins_release(world.nodes[index].admins);
    }
    for (size_t i = 0; i < world.edition_count; i++) {
        if (world.rsa)
            sharing_free(world.editions[i].sharing);
        roster_release(world.editions[i].roster);
    }
    admins_release(world.admins);
    if (world.rsa)
        key_free(world.rsa);
    return 0;
}

void world_set(index_set nodes, enum manner manner)
{
    foreach(index, nodes) world.nodes[index].manner = manner;
}

void world_pass_ms(uint64_t ms)
{
    world.now_us += ms * 1000;
}

void world_reset_counts(void)
{
    world.runs = 0;
    foreach(index, EVERYBODY) world.nodes[index].dials = world.nodes[index].requests = world.nodes[index].queries = 0;
}

#define TOTAL(field)                                                 \
    ({                                                               \
        unsigned total = 0;                                          \
        foreach(index, EVERYBODY) total += world.nodes[index].field; \
        total;                                                       \
    })

unsigned world_requests(void)
{
    return TOTAL(requests);
}

unsigned world_dials(void)
{
    return TOTAL(dials);
}

unsigned world_queries(void)
{
    return TOTAL(queries);
}

static void take_notice(__attribute__((unused)) void *context, const char *line)
{
    world.notices++;
    snprintf(world.notice, sizeof world.notice, "%s", line);
}

struct operation world_operation(uint8_t *x, uint8_t *expected)
{
    static uint8_t digest[32];
    struct operation operation = {world.rsa ? OPERATION_PKCS1 : OPERATION_ECDSA, HASH_SHA256,
                                  .data = {digest, sizeof digest}};

    randombytes_buf(digest, sizeof digest);
    assert_ok(operation_input(x, &operation, &world.params, client_pool_hashes(world.pool)));
    if (world.rsa)
        expected_root(expected, world.rsa, x);
    else
        memcpy(mempcpy(expected, x, P256_SCALAR_SIZE), x, P256_SCALAR_SIZE);
    return operation;
}

hermes_status world_sign(void)
{
    static const uint8_t UNTOUCHED[KEY_MAX_SIZE];
    uint8_t x[KEY_MAX_SIZE];
    uint8_t expected[KEY_MAX_SIZE] = {0};
    uint8_t signature[KEY_MAX_SIZE] = {0};
    struct operation operation = world_operation(x, expected);

    hermes_status status = client_sign(world.key, &operation, signature, &(struct client_hooks){.notice = take_notice});
    assert_memory_equal(signature, status == HERMES_OK ? expected : UNTOUCHED, sizeof signature);
    return status;
}

uint64_t world_sign_times(unsigned count)
{
    uint64_t slowest_us = 0;

    for (unsigned i = 0; i < count; i++) {
        uint64_t start_us = world.now_us;

        assert_ok(world_sign());
        if (world.now_us - start_us > slowest_us)
            slowest_us = world.now_us - start_us;
    }
    return slowest_us / 1000;
}

void world_sign_whoever_committed(unsigned within_ms)
{
    for (index_set committed = 0; committed < N(6); committed++) {
        for (unsigned down = 0; down <= 2; down++) {
            world_prepare(NULL);
            world_commit(committed);
            world_set(random_subset(first_members(5), down), DOWN);
            assert_in_range(world_sign_times(2), 0, within_ms);
            world_set(EVERYBODY, HONEST);
            world_commit(first_members(5));
        }
    }
}

void world_sign_while_reshaping(unsigned within_ms)
{
    static const struct sharing_shape SHAPES[] = {{0x1f, 3}, {0x07, 2}};

    for (unsigned i = 0; i < 40; i++) {
        index_set committed = 0;

        world_prepare(world_roster(SHAPES[i % 2].members, SHAPES[i % 2].threshold, &world.admin));
        while (committed != first_members(5)) {
            if (i >= 20)
                world_restart_client();
            assert_in_range(world_sign_times(2), 0, within_ms);
            committed |= random_subset(first_members(5) & ~committed, 1);
            world_commit(committed);
        }
    }
}

const struct edition *edition_to_use(const struct node *node, const struct sharing_id *wanted)
{
    if (node->pending && sharing_id_compare(&node->pending->id, wanted) == 0)
        return node->pending;
    return node->floor && roster_at(node->floor->roster, node->member.index) ? node->floor : NULL;
}

static void falsify(struct operate_reply *reply, enum manner manner)
{
    struct sharing_id invented = {reply->roster_version + 1, world.now_us + world_requests(), {1}};

    if (manner == HASTY || manner == RESTLESS) {
        *reply = (struct operate_reply){.roster_version = reply->roster_version,
                                        .floor = manner == HASTY ? world_newest()->id : invented};
    } else if (manner == INVENTIVE) {
        reply->sharing = invented;
        reply->threshold = 2;
    }
}

static hermes_status operate(struct hermes_buffer *out, struct node *node, struct hermes_bytes message)
{
    struct operate_request request;
    struct operation operation;
    uint8_t partial[KEY_MAX_SIZE];

    REQUIRE(node->manner != DENYING, HERMES_ERR_DENIED, "this client is not granted");
    REQUIRE(node->manner != OVERLOADED, HERMES_ERR_BUSY, "the node is overloaded");
    REQUIRE(node->roster && node->roster->count > 0, HERMES_ERR_NOT_FOUND, "no such key");
    assert_ok(operate_request_parse(&request, message));
    if (request.operation.size > 0) {
        assert_ok(operation_parse(&operation, request.operation));
        assert_ok(operation_input(node->last_input, &operation, &world.params, client_pool_hashes(world.pool)));
    }

    const struct edition *edition = edition_to_use(node, &request.wanted);
    struct operate_reply reply = {
        .roster_version = node->roster->envelope.stamp.version,
        .floor = node->floor ? node->floor->id : (struct sharing_id){0},
    };
    if (edition) {
        reply.sharing = edition->id;
        reply.threshold = edition->roster->threshold;
        reply.index = node->member.index;
    }
    if (edition && request.joint) {
        run_reply(&reply, partial, node, &request);
    } else if (edition) {
        reply.partial = sharing_reply(edition->sharing, reply.index, node->last_input, partial).value;
        partial[reply.partial.size - 1] ^= node->manner == WRONG;
    }
    if (!request.joint)
        falsify(&reply, node->manner);
    operate_reply_write(out, &reply);
    return HERMES_OK;
}

void node_reply(struct hermes_buffer *out, struct node *node, struct hermes_bytes request)
{
    hermes_status status = operate(out, node, request);

    if (status != HERMES_OK)
        failure_reply_write(out, status);
    if (node->manner == GARBLED)
        hermes_buffer_truncate(out, out->size / 2);
}

void node_members(struct hermes_buffer *out, const struct node *node)
{
    if (!node->roster) {
        failure_reply_write(out, FAIL(HERMES_ERR_NOT_FOUND, "no such key"));
        return;
    }

    struct bundle bundle = {.admins = node->admins->envelope.encoded, .roster = node->roster->envelope.encoded};
    if (node->floor && node->floor->roster != node->roster)
        bundle.floor_roster = node->floor->roster->envelope.encoded;
    members_reply_write(out, &bundle);
}
