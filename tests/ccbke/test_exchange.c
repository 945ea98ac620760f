/* Exchanges that go well: agreement, cost, suites and exported keys. */
#include "protocol/merkle.h"
#include "world.h"

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, KEY_SIZE);
}

TEST(every_node_agrees_and_all_keys_differ)
{
    static const size_t sizes[] = {1, 2, 3, 257, 1000};
    static uint8_t keys[1000][KEY_SIZE];

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        WORLD *world = world_of(sizes[i]);
        assert_ok(ccbke_key(world->controller));
        assert_all_agreed(world);
        for (size_t node = 0; node < sizes[i]; node++)
            memcpy(keys[node], world->hosts[node].key, KEY_SIZE);
        qsort(keys, sizes[i], KEY_SIZE, compare_keys);
        for (size_t node = 1; node < sizes[i]; node++)
            assert_memory_not_equal(keys[node - 1], keys[node], KEY_SIZE);
    }
}

static void assert_work(struct world *world, uint64_t keys, uint64_t agreements, uint64_t signatures, uint64_t checks)
{
    struct ccbke_stats stats = ccbke_controller_stats(world->controller);

    assert_int_equal(stats.key_generations, keys);
    assert_int_equal(stats.agreements, agreements);
    assert_int_equal(stats.signatures, signatures);
    assert_int_equal(stats.verifications, checks);
    assert_all_agreed(world);
}

TEST(each_mode_does_the_stated_work_with_the_same_nodes)
{
    const uint64_t n = 260;
    WORLD *world = world_of(n);

    assert_ok(ccbke_key(world->controller));
    assert_work(world, 1, n, 2, n);
    assert_ok(ccbke_rekey(world->controller));
    assert_work(world, 1 + 1, n + n, 2, n);

    world->options.wave = 1;
    world_control(world, NULL);
    assert_ok(ccbke_key(world->controller));
    assert_work(world, 1, n, n, n);

    world->options.wave = 0;
    world->options.one_to_one = true;
    world_control(world, NULL);
    assert_ok(ccbke_key(world->controller));
    assert_work(world, n, n, n, n);
}

static unsigned signer_calls;

static hermes_status sign_elsewhere(void *identity, struct hermes_bytes message, struct hermes_buffer *signature)
{
    struct graphene_signer signer = graphene_identity_signer(identity);

    signer_calls++;
    return signer.sign(signer.context, message, signature);
}

TEST(a_signer_is_called_once_a_wave)
{
    WORLD *world = world_of(20);
    AUTO(graphene_identity_release) struct graphene_identity *token = TAKE(world->options.credentials.identity);

    world->options.credentials.signer = (struct graphene_signer){sign_elsewhere, token};
    world->options.wave = 7;
    world_control(world, NULL);
    assert_ok(ccbke_key(world->controller));
    assert_int_equal(signer_calls, 3);
    assert_all_agreed(world);
}

TEST(every_suite_keys_and_rekeys)
{
    static const struct {
        const char *policy;
        enum graphene_sig keys;
    } suites[] = {{"auth", GRAPHENE_ED25519},
                  {"protect,p256,aes128-gcm,ecdsa", GRAPHENE_ECDSA_P256},
                  {"modp14,aes192-gcm", GRAPHENE_RSA_PSS},
                  {"modp15,chacha20-poly1305,ed25519", GRAPHENE_ED25519}};

    for (size_t i = 0; i < COUNT_OF(suites); i++) {
        WORLD *world = world_new(suites[i].keys == GRAPHENE_RSA_PSS ? 1 : 9, suites[i].policy, suites[i].keys);
        assert_ok(ccbke_key(world->controller));
        assert_all_agreed(world);
        assert_ok(ccbke_rekey(world->controller));
        assert_all_agreed(world);
        assert_int_equal(ccbke_controller_stats(world->controller).signatures, 1);
    }
}

static size_t sizes[UINT8_MAX + 1];

static void measure(struct host *host, struct hermes_buffer *frame)
{
    (void)host;
    sizes[frame->data[0]] = frame->size;
}

TEST(frames_have_the_documented_sizes)
{
    WORLD *world = world_of(4);
    AUTO_BUFFER struct hermes_buffer node = {0};
    AUTO_BUFFER struct hermes_buffer controller = {0};

    graphene_record_encode(&node, world->hosts[0].credentials.record);
    graphene_record_encode(&controller, world->options.credentials.record);
    world->tap = measure;
    assert_ok(ccbke_key(world->controller));
    assert_ok(ccbke_rekey(world->controller));
    assert_int_equal(sizes[CCBKE_R1], 58);
    assert_int_equal(sizes[CCBKE_R2], 68);
    assert_int_equal(sizes[CCBKE_R3], 126 + 2 * WAVE_BYTES + controller.size);
    assert_int_equal(sizes[CCBKE_R4], 134 + node.size);
    assert_int_equal(sizes[CCBKE_K1], 76);
    assert_int_equal(sizes[CCBKE_K2], 64);
}

TEST(exported_keys_depend_on_label_and_size)
{
    WORLD *world = world_of(1);
    uint8_t first[CCBKE_MAX_EXPORT_SIZE + 1], second[CCBKE_MAX_EXPORT_SIZE];

    assert_fails(ccbke_export(world->controller, 0, "a", first, 32), HERMES_ERR_NOT_FOUND, "not been keyed");
    assert_ok(ccbke_key(world->controller));
    assert_ok(ccbke_export(world->controller, 0, "a", first, 32));
    assert_ok(ccbke_export(world->controller, 0, "b", second, 32));
    assert_memory_not_equal(first, second, 32);
    assert_ok(ccbke_export(world->controller, 0, "a", second, 64));
    assert_memory_not_equal(first, second, 32);
    assert_fails(ccbke_export(world->controller, 0, "a", first, 15), HERMES_ERR_INVALID, "16 to 64");
    assert_fails(ccbke_export(world->controller, 0, "a", first, 65), HERMES_ERR_INVALID, "16 to 64");
    assert_fails(ccbke_export(world->controller, 1, "a", first, 32), HERMES_ERR_INVALID, "no node number 1");
}

TEST(bad_options_are_refused)
{
    WORLD *world = world_of(1);
    struct ccbke_controller_options options[5] = {[0 ... 4] = world->options};
    static const char *const causes[] = {"at most 10000 ms", "at most 256", "clear", "whom to trust", "not belong"};
    struct ccbke_controller *controller;

    options[0].timeout_ms = CCBKE_MAX_TIMEOUT_MS + 1;
    options[1].wave = CCBKE_MAX_WAVE + 1;
    options[2].credentials.policy.level = GRAPHENE_CLEAR;
    options[3].credentials.directory = NULL;
    options[4].credentials.record = world->hosts[0].credentials.record;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_fails(ccbke_controller_new(&controller, &options[i]), i < 2 ? HERMES_ERR_LIMIT : HERMES_ERR_INVALID,
                     causes[i]);
}

TEST(each_path_leads_from_its_own_leaf_only)
{
    static struct ccbke_tree tree;
    uint8_t space[CCBKE_MAX_HEIGHT * GRAPHENE_HASH_SIZE], hash[GRAPHENE_HASH_SIZE];

    for (tree.leaves = 1; tree.leaves <= CCBKE_MAX_WAVE; tree.leaves += tree.leaves == 69 ? 186 : 1) {
        randombytes_buf(tree.hashes, tree.leaves * GRAPHENE_HASH_SIZE);
        const uint8_t *root = ccbke_tree_build(&tree);
        for (size_t i = 0; i < tree.leaves; i++) {
            struct hermes_bytes path = ccbke_tree_path(&tree, i, space);
            memcpy(hash, tree.hashes[i], sizeof hash);
            assert_ok(ccbke_tree_climb(hash, i, tree.leaves, path));
            assert_memory_equal(hash, root, sizeof hash);
            memcpy(hash, tree.hashes[(i + 1) % tree.leaves], sizeof hash);
            assert_ok(ccbke_tree_climb(hash, i, tree.leaves, path));
            assert_true(tree.leaves == 1 || memcmp(hash, root, sizeof hash) != 0);
        }
    }
    assert_fails(ccbke_tree_climb(hash, 2, 2, NO_BYTES), HERMES_ERR_MALFORMED, "no wave has");
    assert_fails(ccbke_tree_climb(hash, 0, 1, ARRAY_BYTES(hash)), HERMES_ERR_MALFORMED, "path");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_node_agrees_and_all_keys_differ),
                                       cmocka_unit_test(each_mode_does_the_stated_work_with_the_same_nodes),
                                       cmocka_unit_test(a_signer_is_called_once_a_wave),
                                       cmocka_unit_test(every_suite_keys_and_rekeys),
                                       cmocka_unit_test(frames_have_the_documented_sizes),
                                       cmocka_unit_test(exported_keys_depend_on_label_and_size),
                                       cmocka_unit_test(bad_options_are_refused),
                                       cmocka_unit_test(each_path_leads_from_its_own_leaf_only)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
