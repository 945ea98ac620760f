/* Honest signers: OpenSSL accepts what they make, the bytes stay fixed, and repeated randomness repeats nothing else.
 */
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <sodium.h>

#include "signers.h"

DEFINE_AUTO(EVP_PKEY, EVP_PKEY_free)
DEFINE_AUTO(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
DEFINE_AUTO(ECDSA_SIG, ECDSA_SIG_free)

static const char order_hex[] = "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551";

static bool openssl_accepts(struct key_params *key, struct hermes_bytes digest, const uint8_t *signature)
{
    char curve[] = "P-256";
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve, strlen(curve)),
                           OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, key->point, sizeof key->point),
                           OSSL_PARAM_END};
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *loader = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    AUTO(EVP_PKEY_free) EVP_PKEY *loaded = NULL;
    AUTO(ECDSA_SIG_free) ECDSA_SIG *pair = ECDSA_SIG_new();
    uint8_t der[80];
    uint8_t *end = der;

    assert_true(EVP_PKEY_fromdata_init(loader) == 1 &&
                EVP_PKEY_fromdata(loader, &loaded, EVP_PKEY_PUBLIC_KEY, params) == 1);
    assert_true(ECDSA_SIG_set0(pair, BN_bin2bn(signature, 32, NULL), BN_bin2bn(signature + 32, 32, NULL)));
    assert_true(i2d_ECDSA_SIG(pair, &end) > 0);
    AUTO(EVP_PKEY_CTX_free) EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new_from_pkey(NULL, loaded, NULL);
    assert_int_equal(EVP_PKEY_verify_init(verifier), 1);
    return EVP_PKEY_verify(verifier, der, (size_t)(end - der), digest.data, digest.size) == 1;
}

static void sign(uint8_t signature[P256_SIGNATURE_SIZE], struct signing *signing)
{
    signing_commit_all(signing, "fresh");
    signing_open_all(signing);
    signing_finish_all(signing);
    assert_ok(signing_sum(signature, signing));
    assert_true(openssl_accepts(&signing->members->key, signing->request.digest, signature));
    assert_true(signature[P256_SCALAR_SIZE] < 0x80);
}

TEST(every_set_of_k_members_signs)
{
    static const struct {
        unsigned threshold, members, sets;
    } shapes[] = {{1, 2, 2}, {2, 3, 3}, {3, 3, 1}, {3, 5, 10}};

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const index_set all = (1U << shapes[i].members) - 1;
        AUTO(members_free) struct members *members = members_new(shapes[i].threshold, all);
        uint8_t signature[P256_SIGNATURE_SIZE];
        unsigned sets = 0;

        for (index_set set = 1; set <= all; set++) {
            if (index_count(set) == shapes[i].threshold) {
                AUTO(signing_free) struct signing *signing = signing_new(members, set);
                sign(signature, signing);
                sets++;
            }
        }
        assert_int_equal(sets, shapes[i].sets);
    }
}

TEST(digests_of_zero_and_of_n_and_above_are_signed)
{
    AUTO(members_free) struct members *members = members_new(2, 3);
    AUTO(signing_free) struct signing *signing = signing_new(members, 3);
    uint8_t signature[P256_SIGNATURE_SIZE];

    memset(signing->digest, 0, sizeof signing->digest);
    sign(signature, signing);
    assert_int_equal(sodium_hex2bin(signing->digest, 32, order_hex, 64, NULL, NULL, NULL), 0);
    sign(signature, signing);
    memset(signing->digest, 0xff, sizeof signing->digest);
    sign(signature, signing);
    signing->digest[0] = 0;
    assert_false(openssl_accepts(&members->key, signing->request.digest, signature));
}

static void assert_digest(struct hermes_bytes bytes, const char *expected)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1];

    crypto_hash_sha256(digest, bytes.data, bytes.size);
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, digest, sizeof digest), expected);
}

/* The digests come from a separate implementation in Python. Nodes that differ here cannot sign together. */
TEST(the_messages_are_the_known_ones)
{
    static const char *const pairing_digests[] = {
        "469fde13c3b6fb734cd8d2afd6e9157deb1924868168554d3087f5e032acacb4",
        "c84199672b6598336a7675dffa4b63fd50db7bf3f91d76ddd44b24810f3bedf2",
        "4641689f8f0a1b47db1be1ee460554685c0a5bf2b37b24078aa114fcc70d13c5",
    };
    const index_set set = index_bit(1) | index_bit(2) | index_bit(32);
    AUTO(members_free) struct members *members = members_new(3, set);
    struct hermes_buffer messages[3] = {0};
    uint8_t signature[P256_SIGNATURE_SIZE];

    members_pair(members, 1, 2, "fresh", messages);
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        assert_digest(hermes_buffer_bytes(&messages[i]), pairing_digests[i]);
        hermes_buffer_free(&messages[i]);
    }
    AUTO(signing_free) struct signing *signing = signing_new(members, set);
    sign(signature, signing);
    assert_digest(hermes_buffer_bytes(&signing->round1[2][32]),
                  "3cc67edee92813a8d80a57240a5d1e18edb74b2540ac9025c609acd0f518715e");
    assert_digest(hermes_buffer_bytes(&signing->round2[2][32]),
                  "e6a7fcc0cf5c7a52af656405b03b0586fe909f9e5065d7436a513007fafaed5d");
    assert_digest(ARRAY_BYTES(signing->partials[2]),
                  "4d631ad612698d79c4ea8d3d466a2b6c6b283d71e9a50f6022b036133a0169f8");
    assert_digest(ARRAY_BYTES(signature), "30e0a9dc1c72b3d7f5d6dafddd122554ff380fc3237c1c88936a4710ac7ef1b1");
}

enum change {
    CHANGE_NOTHING,
    CHANGE_DIGEST,
    CHANGE_NONCE,
    CHANGE_CLIENT,
    CHANGE_SET,
    CHANGE_PAIRING,
    CHANGES,
};

/* Copies of the nodes with stuck generators, and a client that varies what it can. */
TEST(with_stuck_generators_a_nonce_returns_only_in_an_identical_run)
{
    AUTO(members_free) struct members *members = members_new(2, 7);
    struct point nonces[CHANGES];
    uint8_t partial[RUN_PARTIAL_SIZE];
    uint8_t signature[P256_SIGNATURE_SIZE];

    for (enum change change = CHANGE_NOTHING; change < CHANGES; change++) {
        struct hermes_buffer messages[3] = {0};

        if (change == CHANGE_PAIRING)
            members_pair(members, 2, 1, "fresh", messages);
        for (size_t i = 0; i < COUNT_OF(messages); i++)
            hermes_buffer_free(&messages[i]);
        AUTO(signing_free) struct signing *signing = signing_new(members, change == CHANGE_SET ? 5 : 3);
        signing->digest[31] ^= change == CHANGE_DIGEST;
        signing->request.nonce.size -= change == CHANGE_NONCE;
        signing->request.client.size -= change == CHANGE_CLIENT;
        sign(signature, signing);
        memcpy(partial, signing->partials[1], sizeof partial);
        sign(signature, signing);
        assert_memory_equal(partial, signing->partials[1], sizeof partial);
        nonces[change] = round2_of(signing, 1, change == CHANGE_SET ? 3 : 2)->opening.nonce_point;
        for (enum change earlier = CHANGE_NOTHING; earlier < change; earlier++)
            assert_false(point_equal(&nonces[earlier], &nonces[change]));
    }
}

/* Member 1 is a copy that repeats its seed, whether it was taken before its run or in the middle. */
TEST(one_fresh_signer_makes_the_nonce_and_the_masks_fresh)
{
    AUTO(members_free) struct members *members = members_new(2, 3);
    AUTO(signing_free) struct signing *first = signing_new(members, 3);
    AUTO(signing_free) struct signing *second = signing_new(members, 3);
    uint8_t signature[P256_SIGNATURE_SIZE];

    sign(signature, first);
    signing_commit(second, 1, "fresh");
    signing_commit(second, 2, "fresher");
    signing_open_all(second);
    signing_finish_all(second);
    assert_memory_equal(round1_of(first, 1, 2), round1_of(second, 1, 2), RUN_ROUND1_SIZE);
    assert_memory_not_equal(first->partials[1], second->partials[1], P256_POINT_SIZE);
    assert_memory_not_equal(round2_of(first, 2, 1)->psi, round2_of(second, 2, 1)->psi, P256_SCALAR_SIZE);
    assert_false(point_equal(&round2_of(first, 1, 2)->opening.key_point, &round2_of(second, 1, 2)->opening.key_point));
}

TEST(known_randomness_gives_nothing_away_without_the_share)
{
    AUTO(members_free) struct members *members = members_new(2, 3);
    AUTO(signing_free) struct signing *signing = signing_new(members, 3);
    AUTO_BUFFER struct hermes_buffer offers = {0};
    struct pledge pledges[2];

    for (size_t i = 0; i < 2; i++) {
        AUTO(pairing_draft_free) struct pairing_draft *draft = NULL;

        members->shares[1] = scalar_of(1 + i);
        assert_ok(pairing_offer(&draft, &offers, &members->signers[1], 2, NO_BYTES));
        signing_commit(signing, 1, "");
        pledges[i] = round1_of(signing, 1, 2)->pledge;
    }
    assert_memory_not_equal(offers.data, offers.data + PAIRING_OFFER_SIZE, DERIVED_SIZE);
    assert_memory_not_equal(pledges[0].salt, pledges[1].salt, DERIVED_SIZE);
}

static void *sign_in_thread(void *signing)
{
    signing_commit_all(signing, "fresh");
    FOR_EACH_INDEX (i, 3)
        if (signing_open(signing, i) != HERMES_OK)
            return NULL;
    return signing_finish(signing, 1) == HERMES_OK && signing_finish(signing, 2) == HERMES_OK ? signing : NULL;
}

TEST(runs_share_a_pairing_across_threads)
{
    AUTO(members_free) struct members *members = members_new(2, 3);
    struct signing *signings[4];
    pthread_t threads[COUNT_OF(signings)];
    uint8_t signature[P256_SIGNATURE_SIZE];

    for (size_t i = 0; i < COUNT_OF(signings); i++) {
        signings[i] = signing_new(members, 3);
        signings[i]->digest[0] = (uint8_t)i;
    }
    for (size_t i = 0; i < COUNT_OF(signings); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sign_in_thread, signings[i]), 0);
    for (size_t i = 0; i < COUNT_OF(signings); i++) {
        void *result;

        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
        assert_ok(signing_sum(signature, signings[i]));
        signing_free(signings[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_share_a_pairing_across_threads),
        cmocka_unit_test(every_set_of_k_members_signs),
        cmocka_unit_test(digests_of_zero_and_of_n_and_above_are_signed),
        cmocka_unit_test(the_messages_are_the_known_ones),
        cmocka_unit_test(with_stuck_generators_a_nonce_returns_only_in_an_identical_run),
        cmocka_unit_test(one_fresh_signer_makes_the_nonce_and_the_masks_fresh),
        cmocka_unit_test(known_randomness_gives_nothing_away_without_the_share),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
