/* Who gets in, for how long, and what can be proved afterwards. */
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "crypto/sign.h"
#include "seeded.h"
#include "world.h"

DEFINE_AUTO(const struct graphene_record, graphene_record_release)
DEFINE_AUTO(struct graphene_identity, graphene_identity_release)

#define RECORD AUTO(graphene_record_release) const struct graphene_record
#define IDENTITY AUTO(graphene_identity_release) struct graphene_identity

static const uint8_t nonce[GRAPHENE_NONCE_SIZE] = {1};
static const struct graphene_request repeatable = {.idempotent = true};

static void assert_kept_out(struct world *world, hermes_status status)
{
    size_t runs = world->runs;

    assert_int_equal(world_ask(world, repeatable), status);
    assert_int_equal(world->runs, runs);
}

static void pin_client(struct world *world, uint32_t roles, uint64_t not_before, uint64_t not_after)
{
    struct graphene_record fields = *graphene_identity_record(world->client_identity);
    RECORD *record = NULL;

    fields.roles = roles;
    fields.not_before = not_before;
    fields.not_after = not_after;
    assert_ok(graphene_record_new(&record, &fields));
    assert_ok(graphene_directory_pin(world->directory, record));
}

static hermes_status admit_admins(__attribute__((unused)) void *context, struct graphene_session *session)
{
    return graphene_session_record(session)->roles & GRAPHENE_ROLE_ADMIN ? HERMES_OK : HERMES_ERR_DENIED;
}

TEST(unknown_untimely_and_unauthorised_clients_reach_no_handler)
{
    WORLD world = {.server_options.admit = admit_admins};

    world_start(&world, GRAPHENE_POLICY_DEFAULT);
    assert_kept_out(&world, HERMES_ERR_DENIED);
    pin_client(&world, GRAPHENE_ROLE_ADMIN, START_DATE + 100, 0);
    assert_kept_out(&world, HERMES_ERR_DENIED);
    pin_client(&world, GRAPHENE_ROLE_ADMIN, 0, START_DATE + 100);
    assert_ok(world_echo(&world, "in time"));
    world.clock.unix_time += 101;
    assert_kept_out(&world, HERMES_ERR_DENIED);
    pin_client(&world, GRAPHENE_ROLE_ADMIN, 0, 0);
    assert_ok(world_echo(&world, "renewed"));
    assert_ok(graphene_directory_load_pins(world.directory, NULL, 0));
    assert_kept_out(&world, HERMES_ERR_DENIED);
    assert_kept_out(&world, HERMES_ERR_DENIED);
}

TEST(the_right_keys_under_another_name_are_refused)
{
    const uint8_t seed[GRAPHENE_RAW_KEY_SIZE] = {7};
    IDENTITY *other = NULL;
    WORLD wrong_server = {0};
    WORLD wrong_client = {0};

    assert_ok(graphene_identity_from_raw(&other, "other", seed, seed));
    assert_ok(graphene_identity_from_raw(&wrong_server.server_identity, "server", seed, seed));
    wrong_server.client_options.server = graphene_identity_record(other);
    world_start(&wrong_server, GRAPHENE_POLICY_DEFAULT);
    assert_kept_out(&wrong_server, HERMES_ERR_VERIFY);

    assert_ok(graphene_identity_from_raw(&wrong_client.client_identity, "client", seed, seed));
    assert_ok(graphene_directory_new(&wrong_client.directory, NULL));
    assert_ok(graphene_directory_pin(wrong_client.directory, graphene_identity_record(other)));
    world_start(&wrong_client, GRAPHENE_POLICY_DEFAULT);
    assert_kept_out(&wrong_client, HERMES_ERR_DENIED);
}

TEST(values_outside_the_group_are_refused)
{
    for (enum graphene_dh dh = GRAPHENE_X25519; dh <= GRAPHENE_MODP15; dh++) {
        uint8_t bad[4][GRAPHENE_MAX_DH_SIZE] = {0};
        uint8_t shared[GRAPHENE_MAX_DH_SIZE];
        size_t size = graphene_dh_public_size(dh);
        struct graphene_dh_key *key = NULL;
        WORLD world = {0};

        bad[1][dh == GRAPHENE_X25519 ? 0 : size - 1] = 1;
        memset(bad[2], 0xff, size);
        if (dh == GRAPHENE_X25519) { /* p - 1 */
            bad[2][0] = 0xec;
            bad[2][size - 1] = 0x7f;
        } else if (dh == GRAPHENE_P256) { /* no point has x = 1 */
            bad[3][0] = 2;
            bad[3][size - 1] = 1;
        } else { /* p - 2 is not a square */
            BIGNUM *prime = dh == GRAPHENE_MODP14 ? BN_get_rfc3526_prime_2048(NULL) : BN_get_rfc3526_prime_3072(NULL);
            assert_true(BN_sub_word(prime, 2) && BN_bn2binpad(prime, bad[3], (int)size));
            BN_free(prime);
        }
        assert_ok(graphene_dh_generate(&key, dh));
        world_start(&world, (struct graphene_policy){GRAPHENE_ENCRYPT, dh, GRAPHENE_AES256_GCM, 0});
        assert_ok(world_echo(&world, "good"));
        for (size_t i = 0; i < COUNT_OF(bad); i++) {
            assert_fails(graphene_dh_agree(key, HERMES_BYTES(bad[i], size), shared), HERMES_ERR_VERIFY, "not valid");
            memcpy(world.upstream.data + GRAPHENE_HEADER_SIZE + 16 + GRAPHENE_POLICY_SIZE, bad[i], size);
            assert_int_equal(world_intrude(&world, "127.0.0.2:1", frame_at(&world.upstream, 0).whole),
                             HERMES_ERR_VERIFY);
        }
        graphene_dh_free(key);
    }
}

static void start_with_authority(struct world *world, struct graphene_identity **authority)
{
    RECORD *issued = NULL;

    assert_ok(graphene_identity_generate(authority, "keys", GRAPHENE_ED25519, GRAPHENE_X25519));
    assert_ok(graphene_directory_new(
        &world->directory, &(struct graphene_directory_options){.authority = graphene_identity_record(*authority),
                                                                .least_serial = 5,
                                                                .clock = &world->clock}));
    world_start(world, GRAPHENE_POLICY_DEFAULT);

    const struct graphene_record *own = graphene_identity_record(world->client_identity);
    assert_int_equal(graphene_directory_add(world->directory, own), HERMES_ERR_VERIFY);
    assert_ok(graphene_record_issue(&issued, own, graphene_identity_signer(*authority)));
    assert_ok(graphene_directory_add(world->directory, issued));
}

static hermes_status offer(struct world *world, struct graphene_identity *signer, struct graphene_status status,
                           const uint8_t *asked, uint64_t age_ms)
{
    AUTO_BUFFER struct hermes_buffer encoded = {0};

    assert_ok(graphene_status_issue(&encoded, &status, graphene_identity_signer(signer)));
    return graphene_directory_set_status(world->directory, hermes_buffer_bytes(&encoded), asked,
                                         world->clock.now_ms - age_ms);
}

TEST(old_misdirected_forged_and_lower_status_is_refused)
{
    IDENTITY *authority = NULL;
    WORLD world = {0};
    struct graphene_status good = {.nonce = {1}, .serial = 7};

    start_with_authority(&world, &authority);
    assert_fails(offer(&world, authority, good, nonce, 60000), HERMES_ERR_STALE, "too old");
    assert_fails(offer(&world, authority, (struct graphene_status){{2}, 7}, nonce, 0), HERMES_ERR_VERIFY,
                 "another question");
    assert_fails(offer(&world, authority, good, NULL, 0), HERMES_ERR_VERIFY, "another question");
    assert_fails(offer(&world, world.client_identity, good, nonce, 0), HERMES_ERR_VERIFY, "signature");
    assert_fails(offer(&world, authority, (struct graphene_status){{1}, 4}, nonce, 0), HERMES_ERR_STALE, "serial 4");
    assert_fails(offer(&world, authority, (struct graphene_status){{0}, 7, START_DATE}, NULL, 0), HERMES_ERR_STALE,
                 "too old");
    assert_kept_out(&world, HERMES_ERR_TIMEOUT);
    assert_ok(offer(&world, authority, good, nonce, 0));
    assert_ok(world_echo(&world, "fresh"));
    assert_fails(offer(&world, authority, (struct graphene_status){{1}, 6}, nonce, 0), HERMES_ERR_STALE, "serial 6");
}

TEST(revocation_ends_a_live_session_at_once)
{
    IDENTITY *authority = NULL;
    WORLD world = {0};
    struct graphene_status status = {.nonce = {1}, .serial = 7};

    start_with_authority(&world, &authority);
    assert_ok(offer(&world, authority, status, nonce, 0));
    assert_ok(world_echo(&world, "trusted"));
    status.revoked = HERMES_BYTES(graphene_identity_record(world.client_identity)->kid, GRAPHENE_KID_SIZE);
    assert_ok(offer(&world, authority, status, nonce, 0));
    assert_kept_out(&world, HERMES_ERR_DENIED);
    assert_int_equal(graphene_server_stats(world.server).sessions, 0);
    assert_kept_out(&world, HERMES_ERR_DENIED);

    status.serial++;
    status.revoked = HERMES_BYTES(graphene_identity_record(authority)->kid, GRAPHENE_KID_SIZE);
    assert_fails(offer(&world, authority, status, nonce, 0), HERMES_ERR_STALE, "takes back the revocation");
    assert_kept_out(&world, HERMES_ERR_DENIED);
}

TEST(an_open_link_outlives_the_status_by_ten_minutes)
{
    IDENTITY *authority = NULL;
    WORLD world = {0};

    start_with_authority(&world, &authority);
    assert_ok(offer(&world, authority, (struct graphene_status){{1}, 7}, nonce, 0));
    for (int minute = 0; minute < 11; minute++) {
        assert_ok(world_echo(&world, "still here"));
        if (minute > 0)
            assert_int_equal(world_intrude(&world, "127.0.0.2:1", frame_at(&world.upstream, 0).whole), HERMES_ERR_BUSY);
        world_wait(&world, 60000);
    }
    assert_int_equal(graphene_server_stats(world.server).sessions, 0);
}

static void assert_receipt(struct hermes_buffer *encoded, const struct graphene_directory *directory,
                           const char *signer)
{
    struct graphene_receipt receipt;
    uint8_t hash[GRAPHENE_HASH_SIZE];

    assert_ok(graphene_receipt_verify(&receipt, hermes_buffer_bytes(encoded), directory));
    crypto_generichash(hash, sizeof hash, (const uint8_t *)"order", 5, NULL, 0);
    assert_memory_equal(receipt.payload_hash, hash, sizeof hash);
    assert_string_equal(receipt.signer->name, signer);
    assert_int_equal(receipt.is_response, strcmp(signer, "server") == 0);
    assert_int_equal(receipt.time, START_DATE);
    graphene_record_release(receipt.signer);
    for (size_t i = 0; i < encoded->size; i++) {
        encoded->data[i] ^= (uint8_t)(1 << i % 8);
        assert_int_not_equal(graphene_receipt_verify(&receipt, hermes_buffer_bytes(encoded), directory), HERMES_OK);
        encoded->data[i] ^= (uint8_t)(1 << i % 8);
    }
}

TEST(receipts_verify_offline_and_fail_if_any_byte_changes)
{
    for (enum graphene_sig sig = GRAPHENE_ED25519; sig <= GRAPHENE_RSA_PSS; sig++) {
        WORLD world = {0};
        OUTCOME outcome = {0};
        struct graphene_receipt receipt;

        world_start(&world, (struct graphene_policy){GRAPHENE_ENCRYPT, GRAPHENE_X25519, GRAPHENE_AES256_GCM, sig});
        world_send(&world, (struct graphene_request){.payload = TEXT_BYTES("order")}, &outcome);
        world_run(&world);
        assert_receipt(&world.request_receipt, world.directory, "client");
        assert_fails(graphene_receipt_verify(&receipt, hermes_buffer_bytes(&outcome.receipt), world.directory),
                     HERMES_ERR_DENIED, "not pinned");
        assert_ok(graphene_directory_pin(world.directory, graphene_identity_record(world.server_identity)));
        assert_receipt(&outcome.receipt, world.directory, "server");
    }
}

static hermes_status check_plain_openssl_signature(const struct graphene_signing_key *key, int salt_size)
{
    CLEANUP(graphene_verifier_free) struct graphene_verifier verifier = {0};
    static const char message[] = "label\0data";
    uint8_t signature[GRAPHENE_MAX_SIGNATURE_SIZE];
    size_t size = sizeof signature;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context = NULL;

    assert_true(EVP_DigestSignInit(digest, &context, EVP_sha256(), NULL, key->openssl) > 0 &&
                EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
                EVP_PKEY_CTX_set_rsa_pss_saltlen(context, salt_size) > 0 &&
                EVP_DigestSign(digest, signature, &size, (const uint8_t *)message, sizeof message - 1) > 0);
    EVP_MD_CTX_free(digest);
    assert_ok(
        graphene_verifier_init(&verifier, &graphene_all_algorithms, key->sig, hermes_buffer_bytes(&key->public_key)));
    return graphene_verifier_check(&verifier, "label", TEXT_BYTES("data"), HERMES_BYTES(signature, size));
}

TEST(rsa_signatures_are_pss_with_a_salt_of_32_bytes)
{
    CLEANUP(graphene_signing_key_free) struct graphene_signing_key key = {0};

    assert_ok(graphene_signing_key_init(&key, &graphene_all_algorithms, GRAPHENE_RSA_PSS, HERMES_BYTES(NULL, 0)));
    assert_ok(check_plain_openssl_signature(&key, 32));
    assert_int_equal(check_plain_openssl_signature(&key, 20), HERMES_ERR_VERIFY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_untimely_and_unauthorised_clients_reach_no_handler),
        cmocka_unit_test(the_right_keys_under_another_name_are_refused),
        cmocka_unit_test(values_outside_the_group_are_refused),
        cmocka_unit_test(old_misdirected_forged_and_lower_status_is_refused),
        cmocka_unit_test(revocation_ends_a_live_session_at_once),
        cmocka_unit_test(an_open_link_outlives_the_status_by_ten_minutes),
        cmocka_unit_test(receipts_verify_offline_and_fail_if_any_byte_changes),
        cmocka_unit_test(rsa_signatures_are_pss_with_a_salt_of_32_bytes),
    };

    seed_randomness(3);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
