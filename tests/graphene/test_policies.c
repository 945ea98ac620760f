/* Suites and levels: what each carries, costs, hides and refuses. */
#include "seeded.h"
#include "world.h"

enum {
    MEGABYTE = 1024 * 1024
};

static void round_trip_sizes(struct world *world, size_t largest)
{
    static uint8_t payload[MEGABYTE];
    const size_t sizes[] = {0, 1, 100, largest};

    randombytes_buf(payload, GRAPHENE_DATAGRAM_LIMIT);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(world_ask(world, (struct graphene_request){.payload = {payload, sizes[i]}}));
        if (i == 1)
            world_cut(world);
    }
    assert_int_equal(world->runs, COUNT_OF(sizes));
}

/* One server and client to a group and root algorithm, since RSA keys are slow to make. */
static void try_suites(enum graphene_dh dh, enum graphene_sig sig)
{
    WORLD keys = {0};

    world_start(&keys, (struct graphene_policy){GRAPHENE_ENCRYPT, dh, GRAPHENE_AES256_GCM, sig});
    for (enum graphene_level level = sig ? GRAPHENE_PROTECT : GRAPHENE_CLEAR; level <= GRAPHENE_ENCRYPT; level++) {
        for (enum graphene_aead aead = GRAPHENE_AES256_GCM; aead <= (sig ? GRAPHENE_AES256_GCM : GRAPHENE_AES192_GCM);
             aead++) {
            for (int udp = 0; udp <= (level >= (sig ? GRAPHENE_ENCRYPT : GRAPHENE_PROTECT)); udp++) {
                WORLD world = {.client_options.udp = udp,
                               .client_identity = graphene_identity_retain(keys.client_identity),
                               .server_identity = graphene_identity_retain(keys.server_identity)};
                world_start(&world, (struct graphene_policy){level, dh, aead, sig});
                round_trip_sizes(&world, udp ? 800 : MEGABYTE);
            }
        }
    }
}

TEST(every_suite_and_level_carries_nothing_to_a_megabyte)
{
    for (enum graphene_dh dh = GRAPHENE_X25519; dh <= GRAPHENE_MODP15; dh++) {
        try_suites(dh, GRAPHENE_UNSIGNED);
        try_suites(dh, GRAPHENE_ED25519);
        try_suites(dh, GRAPHENE_ECDSA_P256);
    }
    try_suites(GRAPHENE_MODP15, GRAPHENE_RSA_PSS);
}

TEST(any_difference_of_policy_is_refused)
{
    const char *const policies[] = {"encrypt",           "clear",  "auth", "protect", "aes128-gcm",
                                    "chacha20-poly1305", "ed25519"};

    for (size_t i = 0; i < COUNT_OF(policies) * COUNT_OF(policies); i++) {
        WORLD world = {0};
        struct graphene_policy policy;
        bool same = i / COUNT_OF(policies) == i % COUNT_OF(policies);

        assert_ok(graphene_policy_parse(policies[i / COUNT_OF(policies)], &world.client_options.policy));
        assert_ok(graphene_policy_parse(policies[i % COUNT_OF(policies)], &policy));
        world_start(&world, policy);
        assert_int_equal(world_ask(&world, (struct graphene_request){.idempotent = true}),
                         same ? HERMES_OK : HERMES_ERR_VERSION);
        assert_int_equal(world.runs, same);
    }
}

TEST(the_narrow_constructors_put_the_same_bytes_on_the_wire)
{
    WORLD ordinary = {0};
    WORLD narrow = {.sodium = true};

    seed_randomness(2);
    world_start(&ordinary, GRAPHENE_POLICY_SODIUM);
    round_trip_sizes(&ordinary, GRAPHENE_DATAGRAM_LIMIT);
    seed_randomness(2);
    world_start(&narrow, GRAPHENE_POLICY_SODIUM);
    round_trip_sizes(&narrow, GRAPHENE_DATAGRAM_LIMIT);
    assert_true(same_bytes(hermes_buffer_bytes(&narrow.upstream), hermes_buffer_bytes(&ordinary.upstream)));
    assert_true(same_bytes(hermes_buffer_bytes(&narrow.downstream), hermes_buffer_bytes(&ordinary.downstream)));
    assert_int_equal(world_intrude(&narrow, "127.0.0.2:1", HERMES_BYTES("\4\0\0\5\0\0\0\0\0", 9)), HERMES_ERR_VERSION);
}

TEST(the_narrow_constructors_refuse_what_they_lack)
{
    const char *const policies[] = {"aes256-gcm", "chacha20-poly1305,protect", "chacha20-poly1305,p256",
                                    "chacha20-poly1305,ed25519"};
    WORLD world = {0};
    struct graphene_client *client = NULL;
    struct graphene_server *server = NULL;

    world_start(&world, GRAPHENE_POLICY_SODIUM);
    struct graphene_client_options dialling = world.client_options;
    struct graphene_server_options serving = world.server_options;
    dialling.udp = true;
    assert_fails(graphene_client_new_sodium(&client, &dialling), HERMES_ERR_INVALID, "UDP");
    dialling.directory = world.directory;
    assert_fails(graphene_client_new_sodium(&client, &dialling), HERMES_ERR_INVALID, "no directory");
    assert_fails(graphene_server_new_sodium(&server, &serving), HERMES_ERR_INVALID, "no directory");
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        assert_ok(graphene_policy_parse(policies[i], &serving.policy));
        dialling.policy = serving.policy;
        assert_fails(graphene_client_new_sodium(&client, &dialling), HERMES_ERR_INVALID, "GRAPHENE_POLICY_SODIUM");
        assert_fails(graphene_server_new_sodium(&server, &serving), HERMES_ERR_INVALID, "GRAPHENE_POLICY_SODIUM");
    }
}

TEST(a_policy_rewritten_in_transit_fails_the_handshake)
{
    WORLD world = {.client_options.policy = PROTECT_POLICY};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_fails(world_echo(&world, "hello"), HERMES_ERR_VERSION, "another policy");
    graphene_policy_encode(world.upstream.data + GRAPHENE_HEADER_SIZE, GRAPHENE_POLICY_DEFAULT);
    assert_int_equal(world_intrude(&world, "127.0.0.2:1", frame_at(&world.upstream, 0).whole), HERMES_ERR_VERIFY);
}

TEST(frames_have_their_documented_sizes)
{
    const struct {
        const char *policy;
        bool udp;
        size_t up[3], down[3];
    } cases[] = {
        {"encrypt", false, {137, 52, 25}, {64, 36, 24}},
        {"protect", false, {137, 52, 25}, {64, 36, 24}},
        {"auth", false, {137, 52, 9}, {64, 36, 8}},
        {"encrypt", true, {137 + 16, 52 + 16, 25 + 16}, {64, 36, 24 + 16}},
        {"ed25519", false, {137 + 147, 52, 25 + 72}, {64 + 147, 36, 24 + 72}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WORLD world = {.client_options.udp = cases[i].udp};
        struct graphene_policy policy;

        assert_ok(graphene_policy_parse(cases[i].policy, &policy));
        world_start(&world, policy);
        assert_ok(world_echo(&world, ""));
        for (size_t frame = 0; frame < 3; frame++) { /* UDP starts with a cookie */
            assert_int_equal(frame_at(&world.upstream, frame + cases[i].udp).whole.size, cases[i].up[frame]);
            assert_int_equal(frame_at(&world.downstream, frame + cases[i].udp).whole.size, cases[i].down[frame]);
        }
    }
}

TEST(payloads_show_below_encrypt_and_bend_below_protect)
{
    for (enum graphene_level level = GRAPHENE_CLEAR; level <= GRAPHENE_ENCRYPT; level++) {
        const char *text = "pay 100 to alice";
        WORLD world = {0};

        world_start(&world, (struct graphene_policy){level, GRAPHENE_X25519, GRAPHENE_AES256_GCM, 0});
        assert_ok(world_echo(&world, text));
        assert_int_equal(memmem(world.upstream.data, world.upstream.size, text, strlen(text)) != NULL,
                         level < GRAPHENE_ENCRYPT);
        assert_int_equal(memmem(world.downstream.data, world.downstream.size, text, strlen(text)) != NULL,
                         level < GRAPHENE_ENCRYPT);

        world.flip_byte = world.bytes + GRAPHENE_HEADER_SIZE + 10;
        assert_int_equal(world_echo(&world, text) == HERMES_OK, level >= GRAPHENE_PROTECT);
        assert_int_equal(memcmp(world.seen.data + strlen(text), text, strlen(text)) == 0, level >= GRAPHENE_PROTECT);
    }
}

/* The request may still succeed, but only by being sent again. */
TEST(no_flipped_bit_is_accepted)
{
    for (int variant = 0; variant < 4; variant++) {
        size_t clean_bytes = 0;

        for (size_t byte = 0; byte <= clean_bytes; byte++) {
            WORLD world = {.flip_byte = byte, .client_options.udp = variant / 2};
            world_start(&world, variant % 2 ? PROTECT_POLICY : GRAPHENE_POLICY_SODIUM);

            hermes_status status = world_echo(&world, "hello");
            clean_bytes = byte == 0 ? world.bytes : clean_bytes;
            assert_int_not_equal(status, HERMES_ERR_INVALID);
            assert_true(world.runs == 0 || (world.runs == 1 && memcmp(world.seen.data, "hello", 5) == 0));

            bool unauthenticated = variant / 2 && byte <= 153; /* the PUB that only fetches a cookie */
            require(byte == 0 || unauthenticated || status != HERMES_OK || world.bytes > clean_bytes,
                    "a change to byte %zu went unnoticed", byte);
        }
    }
}

TEST(what_is_too_large_is_refused_and_the_next_request_works)
{
    static const uint8_t large[2000];
    struct graphene_request request = {.payload = {large, sizeof large}, .idempotent = true};
    WORLD server_limit = {.server_options.frame_limit = 1000};
    WORLD response_limit = {.server_options.response_limit = 1000};
    WORLD datagram = {.client_options.udp = true};
    WORLD bolder_client = {.client_options = {.udp = true, .datagram_limit = 4000}};

    world_start(&server_limit, GRAPHENE_POLICY_DEFAULT);
    assert_fails(world_ask(&server_limit, request), HERMES_ERR_LIMIT, "over the server's limit");
    assert_int_equal(server_limit.runs, 0);
    assert_ok(world_echo(&server_limit, "small"));

    world_start(&response_limit, GRAPHENE_POLICY_DEFAULT);
    assert_fails(world_ask(&response_limit, request), HERMES_ERR_LIMIT, "response is over");
    assert_ok(world_echo(&response_limit, "small"));

    world_start(&datagram, GRAPHENE_POLICY_DEFAULT);
    assert_fails(graphene_channel_send(datagram.channel, &request, NULL), HERMES_ERR_LIMIT,
                 "limit of 1159 for a datagram");
    assert_ok(world_ask(&datagram, (struct graphene_request){.payload = {large, 1159}}));

    world_start(&bolder_client, GRAPHENE_POLICY_DEFAULT);
    assert_fails(world_ask(&bolder_client, request), HERMES_ERR_LIMIT, "over the server's limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_suite_and_level_carries_nothing_to_a_megabyte),
        cmocka_unit_test(any_difference_of_policy_is_refused),
        cmocka_unit_test(the_narrow_constructors_put_the_same_bytes_on_the_wire),
        cmocka_unit_test(the_narrow_constructors_refuse_what_they_lack),
        cmocka_unit_test(a_policy_rewritten_in_transit_fails_the_handshake),
        cmocka_unit_test(frames_have_their_documented_sizes),
        cmocka_unit_test(payloads_show_below_encrypt_and_bend_below_protect),
        cmocka_unit_test(no_flipped_bit_is_accepted),
        cmocka_unit_test(what_is_too_large_is_refused_and_the_next_request_works),
    };

    seed_randomness(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
