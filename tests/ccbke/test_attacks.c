/* Bad values, altered and replayed frames, and peers who are not to be trusted. Node 1 is the one that suffers. */
#include <openssl/bn.h>

#include "world.h"

static int target; /* the type of frame to tamper with */
static struct hermes_buffer kept;

static bool is_victim(const struct host *host, const struct hermes_buffer *frame)
{
    return host == &host->world->hosts[1] && frame->data[0] == target;
}

/* Returns why. The message is then the victim's. */
static hermes_status key_all_but_the_victim(struct world *world)
{
    world->hosts[1].keyed = 0;
    world_pass(world, 1000); /* or the victim would start to turn the controller's address away */
    hermes_status status = ccbke_key(world->controller);
    assert_non_null(strstr(hermes_error_message(), "nodes failed; n1: "));
    assert_int_equal(world->hosts[1].keyed, 0);
    for (size_t i = 0; i < world->count; i++)
        if (i != 1)
            assert_agreed(world, i);
    assert_int_not_equal(status, HERMES_ERR_BUSY);
    assert_int_equal(ccbke_status(world->controller, 1), status);
    return status;
}

static void replace_value(struct host *host, struct hermes_buffer *frame)
{
    if (is_victim(host, frame))
        memcpy(frame->data + frame->size - kept.size, kept.data, kept.size);
}

static void assert_value_refused(struct world *world, const uint8_t *value)
{
    hermes_write(&kept, value, graphene_dh_public_size(world->policy.dh));
    world->tap = replace_value;
    target = CCBKE_R2;
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_VERIFY, "Diffie-Hellman value is not valid");
    target = CCBKE_R1;
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_VERIFY, "identity");
    hermes_buffer_free(&kept);
}

TEST(points_of_low_order_fail_only_their_sender)
{
    static const char *const points[] = {"0000000000000000000000000000000000000000000000000000000000000000",
                                         "0100000000000000000000000000000000000000000000000000000000000000",
                                         "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
                                         "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
                                         "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f"};
    WORLD *world = world_of(3);
    uint8_t point[32];

    for (size_t i = 0; i < COUNT_OF(points); i++) {
        assert_int_equal(sodium_hex2bin(point, sizeof point, points[i], 2 * sizeof point, NULL, NULL, NULL), 0);
        assert_value_refused(world, point);
    }
}

TEST(points_off_the_curve_fail_only_their_sender)
{
    WORLD *world = world_new(3, "p256", GRAPHENE_ED25519);

    assert_value_refused(world, (uint8_t[33]){2, [32] = 1}); /* no point has x = 1 */
    assert_value_refused(world, (uint8_t[33]){0});
}

TEST(values_outside_the_subgroup_fail_only_their_sender)
{
    WORLD *world = world_new(3, "modp14", GRAPHENE_ED25519);
    BIGNUM *number = BN_get_rfc3526_prime_2048(NULL);
    uint8_t value[256] = {0};

    assert_value_refused(world, value);
    value[255] = 1;
    assert_value_refused(world, value);
    for (int i = 0; i < 3; i++) { /* p, p - 1, and p - 2, which is no square because 2 is one and -1 is not */
        assert_int_equal(BN_bn2binpad(number, value, sizeof value), sizeof value);
        assert_value_refused(world, value);
        assert_true(BN_sub_word(number, 1));
    }
    BN_free(number);
}

static size_t position, target_size;

static void flip(struct host *host, struct hermes_buffer *frame)
{
    if (!is_victim(host, frame))
        return;
    target_size = MAX(target_size, frame->size);
    frame->data[position % frame->size] ^= (uint8_t)(1 << position % 8);
}

TEST(a_change_to_any_byte_gives_no_session)
{
    WORLD *world = world_of(2);

    world->tap = flip;
    for (target = CCBKE_R1; target <= CCBKE_R4; target++)
        for (position = 0, target_size = 1; position < target_size; position++)
            key_all_but_the_victim(world);
    assert_true(target_size > 200);
    world->tap = NULL;
    assert_ok(ccbke_key(world->controller));
}

static void keep(const struct hermes_buffer *frame)
{
    hermes_buffer_free(&kept);
    write_bytes(&kept, hermes_buffer_bytes(frame));
}

static void substitute(struct host *host, struct hermes_buffer *frame)
{
    if (!is_victim(host, frame))
        return;
    hermes_buffer_free(frame);
    write_bytes(frame, hermes_buffer_bytes(&kept));
}

static void record(struct host *host, struct hermes_buffer *frame)
{
    if (is_victim(host, frame))
        keep(frame);
}

TEST(a_frame_from_an_earlier_batch_gives_no_session)
{
    WORLD *world = world_of(2);

    for (target = CCBKE_R1; target <= CCBKE_R4; target++) {
        world->tap = record;
        assert_ok(ccbke_key(world->controller));
        world->tap = substitute;
        assert_int_equal(key_all_but_the_victim(world), HERMES_ERR_VERIFY);
    }
    hermes_buffer_free(&kept);
}

static void copy_from_neighbour(struct host *host, struct hermes_buffer *frame)
{
    if (host == host->world->hosts && frame->data[0] == target)
        keep(frame);
    substitute(host, frame);
}

/* With R2 this is a node that copies another's Y, which must not cost its owner anything. */
TEST(another_nodes_frame_gives_no_session)
{
    WORLD *world = world_of(3);

    world->tap = copy_from_neighbour;
    for (target = CCBKE_R2; target <= CCBKE_R4; target++)
        assert_int_equal(key_all_but_the_victim(world), HERMES_ERR_VERIFY);
    hermes_buffer_free(&kept);
}

/* As one who has the keys of an exchange, but not the controller's signing key, would: seals a genuine R3 anew. */
static void reseal_neighbours_proof(struct host *host, struct hermes_buffer *frame)
{
    const struct member *member = &host->world->controller->members[host - host->world->hosts];
    struct graphene_frame parsed;

    if (frame->data[0] != CCBKE_R3)
        return;
    struct ccbke_exchange exchange = member->secrets->exchange;
    memcpy(exchange.h, exchange.th, sizeof exchange.h);
    if (host == host->world->hosts) {
        assert_ok(graphene_frame_parse(&parsed, hermes_buffer_bytes(frame), GRAPHENE_HANDSHAKE_LIMIT));
        assert_ok(ccbke_exchange_open(&exchange, &kept, GRAPHENE_AES256_GCM, CCBKE_CONTROLLER, &parsed));
    } else {
        hermes_buffer_free(frame);
        assert_ok(
            ccbke_exchange_seal(&exchange, frame, GRAPHENE_AES256_GCM, CCBKE_CONTROLLER, hermes_buffer_bytes(&kept)));
    }
}

TEST(another_nodes_path_and_signature_are_no_use)
{
    WORLD *world = world_of(2);

    world->tap = reseal_neighbours_proof;
    assert_int_equal(key_all_but_the_victim(world), HERMES_ERR_VERIFY);
    assert_non_null(strstr(world->hosts[1].refusal, "the signature is wrong"));
    hermes_buffer_free(&kept);
}

TEST(a_valid_node_at_anothers_address_is_refused)
{
    WORLD *world = world_of(3);

    world_control(world, "n0 127.0.0.1:1\n n1 127.0.0.1:3\n n2 127.0.0.1:3");
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_VERIFY, "identity that was expected");
    assert_int_equal(world->hosts[2].keyed, 1);
}

/* It gets past its own check of the name by calling itself n1, and then shows its real record. */
TEST(a_valid_node_cannot_pose_as_another)
{
    WORLD *world = world_of(2);
    struct host *impostor = &world->hosts[1];

    world_enrol(world, &impostor->credentials, "n7", 0, world->authority);
    host_restart(impostor);
    ((char *)impostor->credentials.record->name)[1] = '1';
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_DENIED, "the node at this address is \"n7\"");
}

TEST(a_node_without_the_key_of_its_record_is_refused)
{
    WORLD *world = world_of(2);
    struct ccbke_credentials thief = world->hosts[1].credentials;
    struct ccbke_node *node;

    thief.identity = NULL;
    thief.signer = graphene_identity_signer(world->hosts[0].credentials.identity);
    assert_ok(ccbke_node_new(&node, world->hosts[1].server, &(struct ccbke_node_options){thief}));
    ccbke_node_free(world->hosts[1].node);
    world->hosts[1].node = node;
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_VERIFY, "the signature is wrong");
}

TEST(foreign_revoked_and_differently_configured_nodes_are_refused)
{
    WORLD *world = world_of(3);
    struct host *victim = &world->hosts[1];

    world_revoke(world, &victim->credentials);
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_DENIED, "\"n1\" is revoked");

    world_enrol(world, &victim->credentials, "n1", 0, world->hosts[0].credentials.identity);
    host_restart(victim);
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_DENIED, "not from the authority");

    victim->credentials.policy.level = GRAPHENE_PROTECT;
    host_restart(victim);
    assert_fails(key_all_but_the_victim(world), HERMES_ERR_VERSION, "another policy");
    assert_int_equal(ccbke_controller_stats(world->controller).connections, 3 * 3); /* none was retried */
}

static void forbid_r4(struct host *host, struct hermes_buffer *frame)
{
    (void)host;
    assert_int_not_equal(frame->data[0], CCBKE_R4);
}

static void assert_controller_refused(struct world *world, const char *cause)
{
    world_control(world, NULL);
    assert_fails(ccbke_key(world->controller), HERMES_ERR_DENIED, "2 of 2 nodes failed");
    require(strstr(world->hosts[1].refusal, cause), "%s", world->hosts[1].refusal);
}

TEST(nodes_show_nothing_to_a_controller_that_is_not_trusted)
{
    WORLD *world = world_of(2);
    struct ccbke_credentials *controller = &world->options.credentials;

    world->tap = forbid_r4;
    world_revoke(world, controller);
    assert_controller_refused(world, "is revoked");
    world_enrol(world, controller, "controller", GRAPHENE_ROLE_ADMIN, world->authority);
    assert_controller_refused(world, "lacks the controller role");
    world_enrol(world, controller, "controller", GRAPHENE_ROLE_CONTROLLER, world->hosts[0].credentials.identity);
    assert_controller_refused(world, "not from the authority");
}

static void repeat(struct host *host, struct hermes_buffer *frame)
{
    if (!is_victim(host, frame))
        return;
    keep(frame);
    write_bytes(frame, hermes_buffer_bytes(&kept));
}

TEST(one_connection_takes_one_first_or_second_round)
{
    WORLD *world = world_of(2);

    world->tap = repeat;
    for (target = CCBKE_R1; target <= CCBKE_R2; target++)
        assert_int_equal(key_all_but_the_victim(world), HERMES_ERR_MALFORMED);
    hermes_buffer_free(&kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(points_of_low_order_fail_only_their_sender),
                                       cmocka_unit_test(points_off_the_curve_fail_only_their_sender),
                                       cmocka_unit_test(values_outside_the_subgroup_fail_only_their_sender),
                                       cmocka_unit_test(a_change_to_any_byte_gives_no_session),
                                       cmocka_unit_test(a_frame_from_an_earlier_batch_gives_no_session),
                                       cmocka_unit_test(another_nodes_frame_gives_no_session),
                                       cmocka_unit_test(another_nodes_path_and_signature_are_no_use),
                                       cmocka_unit_test(a_valid_node_at_anothers_address_is_refused),
                                       cmocka_unit_test(a_valid_node_cannot_pose_as_another),
                                       cmocka_unit_test(a_node_without_the_key_of_its_record_is_refused),
                                       cmocka_unit_test(foreign_revoked_and_differently_configured_nodes_are_refused),
                                       cmocka_unit_test(nodes_show_nothing_to_a_controller_that_is_not_trusted),
                                       cmocka_unit_test(one_connection_takes_one_first_or_second_round)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
